#include "runtime/patches/leaf_geometry.h"
#include "support/assume.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    MAX_ANALYSED_SURFACES = 40, // with more, a node is split without a test of which ones matter
    MAX_ANALYSED_CURVES = 8,
    PREFERRED_CUT_COUNT = 2,
};

// A plane becomes a split once it separates regions on this fraction of a node's cross-section.
static constexpr double MIN_ALIGNED_FRACTION = 0.2;

// The cosine of the largest angle between a cut's normal and its mean within a leaf. With three
// axes it admits an octant of a sphere.
static const double MIN_NORMAL_COSINES[MAX_PATCH_AXES] = {0.64, 0.64, 0.55};

// Below this relative size a leaf may hold a vertex with up to MAX_LEAF_CUTS surfaces.
static constexpr double VERTEX_SIZE = 1.0 / 128;

// The region of a quadrature node with a smaller part of a leaf's volume may be rounding error.
static constexpr double MIN_CLASSIFIED_FRACTION = 1e-7;

typedef struct {
    PatchTree *tree;
    TreeNode *node;
    Arena scratch;
    ImplicitSurface *surfaces; // those that may vanish in the node
    const SurfaceCandidate **sources;
    int count;
} NodeAnalysis;

static const NodeSplit NO_SPLIT = {-1, 0};

static bool overlaps_node(const RegionMap *map, const SurfaceCandidate *candidate,
                          const AxisBox *box) {
    for (int axis = 0; axis < map->axis_count; axis++) {
        double magnitude = fmax(fabs(box->low[axis]), fabs(box->high[axis]));
        double margin = 4 * DBL_EPSILON * magnitude +
                        (map->axis_count > 1 ? 1e-9 * box_get_width(box, axis) : 0);
        bool is_normal = axis == candidate->axis;
        if ((is_normal ? candidate->position : candidate->bounds.high[axis]) <=
                box->low[axis] + margin ||
            (is_normal ? candidate->position : candidate->bounds.low[axis]) >=
                box->high[axis] - margin)
            return false;
    }
    return true;
}

// A level that is no polynomial stays a candidate, since a smaller box may reveal its zeros.
static void fit_candidates(NodeAnalysis *analysis) {
    const RegionMap *map = analysis->tree->map;
    TreeNode *node = analysis->node;
    int count = node->parent ? node->parent->candidate_count : map->candidate_count;
    int *kept = ARENA_ARRAY(&analysis->scratch, int, count);
    analysis->surfaces = ARENA_ARRAY(&analysis->scratch, ImplicitSurface, count);
    analysis->sources = ARENA_ARRAY(&analysis->scratch, const SurfaceCandidate *, count);
    for (int i = 0; i < count; i++) {
        int index = node->parent ? node->parent->candidates[i] : i;
        const SurfaceCandidate *candidate = &map->candidates[index];
        if (!overlaps_node(map, candidate, &node->box))
            continue;
        bool may_vanish = implicit_fit(&analysis->scratch, map->axis_count, &node->box,
                                       candidate->degree, candidate->function, candidate->context,
                                       &analysis->surfaces[analysis->count]);
        if (may_vanish || candidate->degree < 0 || candidate->axis >= 0)
            kept[node->candidate_count++] = index;
        if (may_vanish || candidate->axis >= 0)
            analysis->sources[analysis->count++] = candidate;
    }
    node->candidates = ARENA_COPY(&analysis->tree->arena, int, kept, node->candidate_count);
}

static void remove_surface(NodeAnalysis *analysis, int index) {
    analysis->count--;
    analysis->surfaces[index] = analysis->surfaces[analysis->count];
    analysis->sources[index] = analysis->sources[analysis->count];
}

static bool separates_regions(const NodeAnalysis *analysis, const double *point,
                              const double *gradient) {
    FacetSample facet = {0};
    memcpy(facet.point, point, sizeof facet.point);
    facet_set_sides(analysis->tree->map, &facet, &analysis->node->box, gradient);
    return regions_classify(analysis->tree->map, facet.sides[0]) !=
           regions_classify(analysis->tree->map, facet.sides[1]);
}

// The fraction of the node's cross-section on which plane `index` separates regions.
static double measure_plane(NodeAnalysis *analysis, int index) {
    const SurfaceCandidate *plane = analysis->sources[index];
    if (plane->is_required || analysis->tree->map->axis_count == 1)
        return 1;
    CutBox cut = {analysis->tree->map->gauss,
                  analysis->node->box,
                  analysis->surfaces,
                  analysis->count,
                  2,
                  false};
    cut.box.low[plane->axis] = cut.box.high[plane->axis] = plane->position;
    CutRule rule = cut_box_integrate(&analysis->scratch, &cut, -1);
    double gradient[MAX_PATCH_AXES] = {0}, total = 0, separating = 0;
    gradient[plane->axis] = 1;
    for (int i = 0; i < rule.count; i++) {
        total += rule.nodes[i].weight;
        separating +=
            separates_regions(analysis, rule.nodes[i].x, gradient) ? rule.nodes[i].weight : 0;
    }
    return separating / total;
}

static double get_offset(const NodeAnalysis *analysis, const SurfaceCandidate *plane) {
    const AxisBox *box = &analysis->node->box;
    return fabs(plane->position - box_get_centre(box, plane->axis)) /
           box_get_width(box, plane->axis);
}

// Along the longest axis that a surface depends on, at a plane if one is near the middle.
static NodeSplit bisect(const NodeAnalysis *analysis) {
    const PatchTree *tree = analysis->tree;
    const AxisBox *box = &analysis->node->box;
    unsigned axes = 0;
    for (int i = 0; i < analysis->count; i++)
        axes |= analysis->surfaces[i].axes;
    if (axes & first_axes(tree->map->domain->space_count))
        axes |= (unsigned)first_axes(tree->map->domain->space_count);
    NodeSplit split = NO_SPLIT;
    for (int axis = 0; axis < tree->map->axis_count; axis++)
        if ((axes >> axis & 1U) && tree_can_split(tree, analysis->node, axis) &&
            (split.axis < 0 || tree_get_relative_width(tree, box, axis) >
                                   tree_get_relative_width(tree, box, split.axis)))
            split = (NodeSplit){axis, box_get_centre(box, axis)};
    double best_offset = 0.25;
    for (int i = 0; i < analysis->count && split.axis >= 0; i++) {
        const SurfaceCandidate *plane = analysis->sources[i];
        if (plane->axis == split.axis && get_offset(analysis, plane) < best_offset) {
            best_offset = get_offset(analysis, plane);
            split.position = plane->position;
        }
    }
    return split;
}

// Removes the planes that separate nothing. A split is required while any other is left.
static NodeSplit align_with_planes(NodeAnalysis *analysis) {
    bool is_crowded = analysis->count > MAX_ANALYSED_SURFACES, has_plane = false;
    NodeSplit split = NO_SPLIT;
    double best_offset = INFINITY;
    for (int i = analysis->count; i-- > 0;) {
        const SurfaceCandidate *plane = analysis->sources[i];
        if (plane->axis < 0 || get_offset(analysis, plane) >= best_offset)
            continue;
        bool is_skipped = is_crowded && !plane->is_required && analysis->tree->map->axis_count > 1;
        double fraction = is_skipped ? DBL_MIN : measure_plane(analysis, i);
        has_plane |= fraction > 0;
        if (fraction >= MIN_ALIGNED_FRACTION) {
            split = (NodeSplit){plane->axis, plane->position};
            best_offset = get_offset(analysis, plane);
        } else if (fraction == 0) {
            remove_surface(analysis, i);
        }
    }
    return has_plane && split.axis < 0 ? bisect(analysis) : split;
}

typedef enum { CUT_IRRELEVANT, CUT_FLAT, CUT_CURVED } CutShape;

static CutShape analyse_cut(NodeAnalysis *analysis, int index) {
    const ImplicitSurface *surface = &analysis->surfaces[index];
    const AxisBox *box = &analysis->node->box;
    CutBox cut = {analysis->tree->map->gauss, *box, analysis->surfaces, analysis->count, 4, false};
    CutRule rule = cut_box_integrate_surface(&analysis->scratch, &cut, index);
    ASSUME(surface->axis_count >= 1 && surface->axis_count <= MAX_PATCH_AXES);
    double mean[MAX_PATCH_AXES] = {0}, norm = 0;
    bool is_relevant = false;
    for (int i = 0; i < rule.count; i++) {
        double *x = rule.nodes[i].x, gradient[MAX_PATCH_AXES] = {0}, length = 0;
        for (int axis = 0; axis < surface->axis_count; axis++)
            gradient[axis] = implicit_differentiate(surface, x, axis);
        is_relevant = is_relevant || separates_regions(analysis, x, gradient);
        for (int axis = 0; axis < surface->axis_count; axis++)
            length = hypot(length, gradient[axis] * analysis->tree->lengths[axis]);
        for (int axis = 0; axis < surface->axis_count; axis++) {
            x[axis] = gradient[axis] * analysis->tree->lengths[axis] / length; // now the normal
            mean[axis] += x[axis] * rule.nodes[i].weight;
        }
    }
    for (int axis = 0; axis < surface->axis_count; axis++)
        norm = hypot(norm, mean[axis]);
    for (int i = 0; i < rule.count && is_relevant; i++) {
        const double *normal = rule.nodes[i].x;
        if (normal[0] * mean[0] + normal[1] * mean[1] + normal[2] * mean[2] <=
            MIN_NORMAL_COSINES[surface->axis_count - 1] * norm)
            return CUT_CURVED;
    }
    return is_relevant ? CUT_FLAT : CUT_IRRELEVANT;
}

// Removes the surfaces that separate nothing. Returns whether the rest suit a leaf.
static bool select_cuts(NodeAnalysis *analysis) {
    if (analysis->count > MAX_ANALYSED_SURFACES)
        return false;
    for (int i = analysis->count; i-- > 0;) {
        if (analysis->sources[i]->axis < 0 && !analysis->surfaces[i].is_accurate &&
            analysis->surfaces[i].error > analysis->sources[i]->tolerance)
            return false;
        bool is_repeated = analysis->sources[i]->axis >= 0;
        for (int j = 0; j < i && !is_repeated; j++)
            is_repeated = analysis->sources[j]->axis < 0 &&
                          implicit_are_equal(&analysis->surfaces[i], &analysis->surfaces[j]);
        if (is_repeated)
            remove_surface(analysis, i);
    }
    if (analysis->count > MAX_ANALYSED_CURVES)
        return false;
    CutShape shapes[MAX_ANALYSED_CURVES];
    for (int i = 0; i < analysis->count; i++) {
        shapes[i] = analyse_cut(analysis, i);
        if (shapes[i] == CUT_CURVED)
            return false;
    }
    for (int i = analysis->count; i-- > 0;)
        if (shapes[i] == CUT_IRRELEVANT)
            remove_surface(analysis, i);
    return analysis->count <= PREFERRED_CUT_COUNT ||
           tree_get_relative_size(analysis->tree, &analysis->node->box) < VERTEX_SIZE;
}

static LeafPart *find_or_add_part(Arena *arena, LeafPart **parts, int *count, uint32_t signs) {
    for (int i = 0; i < *count; i++)
        if ((*parts)[i].signs == signs)
            return &(*parts)[i];
    return &ARENA_PUSH(arena, LeafPart, *parts, *count);
}

// A surface that is tangent to a side meets it with an error of the root of the rounding level.
static void widen_to_sides(AxisBox *box, const AxisBox *leaf) {
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++) {
        double tolerance = 1e-6 * box_get_width(box, axis);
        box->low[axis] =
            box->low[axis] - leaf->low[axis] < tolerance ? leaf->low[axis] : box->low[axis];
        box->high[axis] =
            leaf->high[axis] - box->high[axis] < tolerance ? leaf->high[axis] : box->high[axis];
    }
}

// Each axis in turn is the outermost of a rule, whose pieces then give the parts' extents along it.
// False if points with the same signs lie in different regions, as on both sides of a lens.
static bool find_parts(NodeAnalysis *analysis) {
    const RegionMap *map = analysis->tree->map;
    TreeNode *node = analysis->node;
    CutBox cut = {map->gauss, node->box, analysis->surfaces, analysis->count, 2, false};
    LeafPart *parts = nullptr;
    double largest_weights[1 << MAX_LEAF_CUTS] = {0};
    int count = 0;
    bool is_uniform = true;
    double min_weight = MIN_CLASSIFIED_FRACTION;
    for (int axis = 0; axis < map->axis_count; axis++)
        min_weight *= box_get_width(&node->box, axis);
    for (int axis = 0; axis < map->axis_count; axis++) {
        CutRule rule = cut_box_integrate(&analysis->scratch, &cut, axis);
        for (const CutNode *point = rule.nodes; point < rule.nodes + rule.count; point++) {
            uint32_t signs = cut_get_signs(cut.surfaces, cut.surface_count, point->x);
            LeafPart *part = find_or_add_part(&analysis->scratch, &parts, &count, signs);
            bool is_first = box_get_width(&part->box, axis) == 0;
            part->signs = signs;
            part->volume += point->weight / map->axis_count;
            part->box.low[axis] =
                is_first ? point->span[0] : fmin(part->box.low[axis], point->span[0]);
            part->box.high[axis] =
                is_first ? point->span[1] : fmax(part->box.high[axis], point->span[1]);
            RegionKey region = regions_classify(map, point->x);
            is_uniform &=
                region == part->region || fmin(point->weight, largest_weights[signs]) < min_weight;
            if (point->weight > largest_weights[signs]) {
                largest_weights[signs] = point->weight;
                part->region = region;
                memcpy(part->point, point->x, sizeof part->point);
            }
        }
    }
    node->parts = ARENA_ARRAY(&analysis->tree->arena, LeafPart, count);
    for (int i = 0; i < count; i++) {

        widen_to_sides(&parts[i].box, &node->box);
        double fraction = parts[i].volume;
        for (int axis = 0; axis < map->axis_count; axis++)
            fraction *= (box_get_width(&parts[i].box, axis) > 0) / box_get_width(&node->box, axis);
        if (parts[i].region != REGION_OUTSIDE && fraction > 1e-14)
            node->parts[node->part_count++] = parts[i];
    }
    return is_uniform;
}

NodeSplit leaf_analyse_geometry(PatchTree *tree, TreeNode *node) {
    NodeAnalysis analysis = {.tree = tree, .node = node};
    fit_candidates(&analysis);
    NodeSplit split = align_with_planes(&analysis);
    if (split.axis < 0 && !select_cuts(&analysis)) {
        split = bisect(&analysis);
        analysis.count = split.axis < 0 ? 0 : analysis.count; // it is at the rounding level
    }
    if (split.axis < 0 && !find_parts(&analysis)) {
        split = bisect(&analysis);
        node->part_count = split.axis < 0 ? node->part_count : 0;
    }
    if (node->part_count > 0) {
        node->cut_count = analysis.count;
        node->cuts = ARENA_COPY(&tree->arena, ImplicitSurface, analysis.surfaces, analysis.count);
        for (ImplicitSurface *cut = node->cuts; cut < node->cuts + node->cut_count; cut++)
            cut->coefficients = ARENA_COPY(&tree->arena, double, cut->coefficients,
                                           implicit_count_coefficients(cut));
    }
    arena_free(&analysis.scratch);
    return split;
}
