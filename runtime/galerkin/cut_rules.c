#include "runtime/galerkin/cut_rules.h"

#include <math.h>
#include <string.h>

// Smaller pieces, relative to the side of their part, come from rounding at a tangency.
static constexpr double MIN_PIECE_FRACTION = 1e-9;

CutRule integrate_part(Arena *arena, const PatchTree *tree, const TreeNode *leaf,
                       const LeafPart *part, int point_count) {
    CutBox cut = {tree->map->gauss, part->box, leaf->cuts, leaf->cut_count, point_count, true};
    CutRule rule = cut_box_integrate(arena, &cut, -1);
    int count = 0;
    for (const CutNode *line = rule.nodes; line < rule.nodes + rule.count; line += point_count)
        if (cut_get_signs(leaf->cuts, leaf->cut_count, line[point_count / 2].x) == part->signs) {
            memmove(rule.nodes + count, line, (size_t)point_count * sizeof *line);
            count += point_count;
        }
    if (count == 0) {
        rule.nodes[count] = (CutNode){.weight = part->volume};
        memcpy(rule.nodes[count++].x, part->point, sizeof part->point);
    }
    return (CutRule){rule.nodes, count};
}

static int find_part(const TreeNode *leaf, uint32_t signs) {
    for (int i = 0; leaf && i < leaf->part_count; i++)
        if (leaf->parts[i].signs == signs)
            return i;
    return -1;
}

static void add_piece(Arena *arena, const PatchTree *tree, const LeafPart *part, SurfacePiece piece,
                      SurfacePieceList *list) {
    double measure = 0, thinnest = INFINITY;
    for (int i = 0; i < piece.rule.count; i++)
        measure += piece.rule.nodes[i].weight;
    for (int axis = 0; axis < tree->map->axis_count; axis++) {
        measure /= box_get_width(&part->box, axis);
        thinnest = fmin(thinnest, box_get_width(&part->box, axis));
    }
    if (measure * (piece.axis < 0 ? thinnest : box_get_width(&part->box, piece.axis)) >
        MIN_PIECE_FRACTION)
        ARENA_PUSH(arena, SurfacePiece, list->items, list->count) = piece;
}

static SurfacePiece allocate_piece(Arena *arena, CutRule all, int axis, int neighbour,
                                   AxisBox box) {
    return (SurfacePiece){.rule = {ARENA_ARRAY(arena, CutNode, all.count), 0},
                          .normals =
                              arena_alloc(arena, (size_t)all.count, sizeof(double[MAX_PATCH_AXES])),
                          .axis = axis,
                          .neighbour = neighbour,
                          .box = box};
}

// Narrows `box` across `normal_axis`. False if nothing is left.
static bool intersect_boxes(AxisBox *box, const AxisBox *other, int normal_axis, int axis_count) {
    for (int axis = 0; axis < axis_count; axis++) {
        if (axis == normal_axis)
            continue;
        box->low[axis] = fmax(box->low[axis], other->low[axis]);
        box->high[axis] = fmin(box->high[axis], other->high[axis]);
        if (box_get_width(box, axis) <= 0)
            return false;
    }
    return true;
}

SurfacePieceList integrate_inner_surfaces(Arena *arena, const PatchTree *tree, const TreeNode *leaf,
                                          int part, int point_count) {
    SurfacePieceList list = {0};
    const LeafPart *own = &leaf->parts[part];
    for (int k = 0; k < leaf->cut_count; k++) {
        int neighbour = find_part(leaf, own->signs ^ 1U << k);
        if (neighbour >= 0 && neighbour < part)
            continue;
        CutBox cut = {tree->map->gauss, own->box, leaf->cuts, leaf->cut_count, point_count, true};
        if (neighbour >= 0 &&
            !intersect_boxes(&cut.box, &leaf->parts[neighbour].box, -1, tree->map->axis_count))
            continue;
        CutRule all = cut_box_integrate_surface(arena, &cut, k);
        SurfacePiece piece = allocate_piece(arena, all, -1, neighbour, own->box);
        for (const CutNode *node = all.nodes; node < all.nodes + all.count; node++) {
            if ((cut_get_signs(leaf->cuts, leaf->cut_count, node->x) ^ own->signs) & ~(1U << k))
                continue;
            double *normal = piece.normals[piece.rule.count], square = 0;
            piece.rule.nodes[piece.rule.count++] = *node;
            for (int axis = 0; axis < tree->map->axis_count; axis++) {
                normal[axis] = implicit_differentiate(&leaf->cuts[k], node->x, axis);
                square += normal[axis] * normal[axis];
            }
            for (int axis = 0; axis < tree->map->axis_count; axis++)
                normal[axis] /= own->signs >> k & 1U ? -sqrt(square) : sqrt(square);
        }
        add_piece(arena, tree, own, piece, &list);
    }
    return list;
}

// The cuts of `leaf`, and then those of `other`, which is moved by `shift` across a periodic end.
static int list_cuts(const TreeNode *leaf, const TreeNode *other, int axis, double shift,
                     ImplicitSurface *surfaces) {
    int count = 0;
    for (int k = 0; k < leaf->cut_count; k++)
        surfaces[count++] = leaf->cuts[k];
    for (int k = 0; other && k < other->cut_count; k++, count++) {
        surfaces[count] = other->cuts[k];
        surfaces[count].box.low[axis] += shift;
        surfaces[count].box.high[axis] += shift;
    }
    return count;
}

SurfacePieceList integrate_shared_side(Arena *arena, const PatchTree *tree, LeafPair pair, int side,
                                       int part, int point_count) {
    const TreeNode *leaf = pair.leaves[side], *other = pair.leaves[!side];
    const LeafPart *own = &leaf->parts[part];
    int axis = pair.axis, axis_count = tree->map->axis_count;
    double position = side ? leaf->box.low[axis] : leaf->box.high[axis];
    double shift = other ? position - (side ? other->box.high : other->box.low)[axis] : 0;
    ImplicitSurface *surfaces = ARENA_ARRAY(arena, ImplicitSurface, 2 * MAX_LEAF_CUTS);
    SurfacePieceList list = {0};
    int part_count = other ? other->part_count : 0;
    bool is_covered = part_count > 0 && !leaf_is_cut(other);
    for (int neighbour = is_covered ? 0 : -1; neighbour < (side ? 0 : part_count); neighbour++) {
        CutBox cut = {tree->map->gauss, own->box,
                      surfaces,         list_cuts(leaf, other, axis, shift, surfaces),
                      point_count,      true};
        cut.box.low[axis] = cut.box.high[axis] = position;
        if (other &&
            !intersect_boxes(&cut.box, neighbour < 0 ? &other->box : &other->parts[neighbour].box,
                             axis, axis_count))
            continue;
        CutRule all = cut_box_integrate(arena, &cut, -1);
        SurfacePiece piece = allocate_piece(arena, all, axis, neighbour, cut.box);
        for (const CutNode *node = all.nodes; node < all.nodes + all.count; node++) {
            uint32_t signs = cut_get_signs(surfaces, cut.surface_count, node->x);
            if ((signs & ((1U << leaf->cut_count) - 1)) != own->signs ||
                find_part(other, signs >> leaf->cut_count) != neighbour)
                continue;
            piece.normals[piece.rule.count][axis] = side ? -1 : 1;
            piece.rule.nodes[piece.rule.count++] = *node;
        }
        piece.fills_box = cut.surface_count == 0;
        add_piece(arena, tree, own, piece, &list);
    }
    return list;
}
