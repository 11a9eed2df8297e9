#include "runtime/galerkin/hybrid_mesh.h"

#include "runtime/galerkin/cell_basis.h"
#include "runtime/galerkin/cut_rules.h"
#include "runtime/galerkin/facets.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

// Setting up a cell takes as long as this many operations for each entry of its table.
static constexpr double SETUP_FLOPS = 400;

// What lasts as long as a leaf and its degree do.
struct HybridLeaf {
    Arena arena;
    TreeNode *node;
    HybridCell *cells;
    FacetList facets;
};

typedef struct {
    HybridMesh *mesh;
    HybridLeaf **new_leaves;
    int new_count;
    LeafPairList pairs;
    FacetList *pair_facets;
} MeshUpdate;

static HybridLeaf *get_leaf(const HybridMesh *mesh, const TreeNode *node) {
    return node && node->id < mesh->leaf_count ? mesh->leaves[node->id] : nullptr;
}

HybridCell *hybrid_mesh_get_cells(const HybridMesh *mesh, const TreeNode *leaf) {
    return get_leaf(mesh, leaf) ? get_leaf(mesh, leaf)->cells : nullptr;
}

static void free_leaf(HybridLeaf *leaf) {
    Arena arena = leaf->arena;
    arena_free(&arena);
}

static void create_leaf(void *context, int index, int) {
    const MeshUpdate *update = context;
    HybridLeaf *leaf = update->new_leaves[index];
    leaf->cells = ARENA_ARRAY(&leaf->arena, HybridCell, leaf->node->part_count);
    for (int part = 0; part < leaf->node->part_count; part++)
        cell_create_basis(&leaf->arena, update->mesh, leaf->node, part, &leaf->cells[part]);
    leaf->facets = facets_create_in_leaf(&leaf->arena, update->mesh, leaf->cells);
}

static void update_leaves(MeshUpdate *update, LeafList nodes) {
    HybridMesh *mesh = update->mesh;
    HybridLeaf **leaves = ARENA_ARRAY(&mesh->index_arena, HybridLeaf *, mesh->tree->node_count);
    update->new_leaves = ARENA_ARRAY(&mesh->index_arena, HybridLeaf *, nodes.count);
    for (int i = 0; i < nodes.count; i++) {
        TreeNode *node = nodes.items[i];
        int degree = node->degree + mesh->degree_offset;
        HybridLeaf *leaf = get_leaf(mesh, node);
        if (!leaf || leaf->cells->space->degree != degree) {
            Arena own = {0};
            leaf = update->new_leaves[update->new_count++] = ARENA_NEW(&own, HybridLeaf);
            *leaf = (HybridLeaf){.arena = own, .node = node};
        }
        if (!mesh->box_tables[degree])
            mesh->box_tables[degree] = tabulate_box(&mesh->arena, mesh, degree);
        leaves[node->id] = leaf;
    }
    for (int id = 0; id < mesh->leaf_count; id++)
        if (mesh->leaves[id] && mesh->leaves[id] != leaves[id])
            free_leaf(mesh->leaves[id]);
    mesh->leaves = leaves;
    mesh->leaf_count = mesh->tree->node_count;
    thread_pool_run_tasks(mesh->pattern.pool, update->new_count, create_leaf, update);
    for (int i = 0; i < update->new_count; i++)
        thread_pool_add_flops(mesh->pattern.pool, SETUP_FLOPS *
                                                      (double)update->new_leaves[i]->arena.bytes /
                                                      sizeof(double));
}

static void create_pair(void *context, int index, int) {
    const MeshUpdate *update = context;
    update->pair_facets[index] = facets_create_for_pair(&update->mesh->pair_arenas[index],
                                                        update->mesh, update->pairs.items[index]);
}

static void list_cells(HybridMesh *mesh, LeafList nodes) {
    mesh->cells = nullptr;
    mesh->cell_count = 0;
    mesh->volume = mesh->bytes = 0;
    for (int i = 0; i < nodes.count; i++) {
        const HybridLeaf *leaf = get_leaf(mesh, nodes.items[i]);
        mesh->bytes += (double)leaf->arena.bytes;
        for (HybridCell *cell = leaf->cells; cell < leaf->cells + leaf->node->part_count; cell++) {
            cell->index = mesh->cell_count;
            cell->faces = nullptr;
            cell->face_count = 0;
            cell->local_count = cell->size;
            mesh->volume += cell->points->measure;
            ARENA_PUSH(&mesh->index_arena, HybridCell *, mesh->cells, mesh->cell_count) = cell;
        }
    }
}

static void attach_facets(HybridMesh *mesh, FacetList facets, bool on_boundary) {
    ElementSystem *pattern = &mesh->pattern;
    int diffusive_count = 0;
    for (int field = 0; field < mesh->field_count; field++)
        diffusive_count += is_diffusive(mesh, field);
    for (HybridFacet *facet = facets.items; facet < facets.items + facets.count; facet++) {
        if (on_boundary != !facet->cells[1])
            continue;
        facet->link = pattern->link_count;
        if (!on_boundary)
            ARENA_PUSH(&mesh->index_arena, ElementLink, pattern->links, pattern->link_count) =
                (ElementLink){{facet->cells[0]->index, facet->cells[1]->index},
                              diffusive_count * facet->trace_size,
                              0};
        for (int side = 0; side < 2 - on_boundary; side++) {
            HybridCell *cell = facet->cells[side];
            ARENA_PUSH(&mesh->index_arena, CellFace, cell->faces, cell->face_count) =
                (CellFace){.facet = facet, .side = side, .offset = cell->local_count};
            cell->local_count += facet->trace_size;
        }
    }
}

// The element's unknowns are the cell's by field, then each face's by field.
static void number_unknowns(HybridMesh *mesh, HybridCell *cell) {
    int *positions = cell->positions =
        ARENA_ARRAY(&mesh->index_arena, int, mesh->field_count * cell->local_count);
    int *links = ARENA_ARRAY(&mesh->index_arena, int, cell->face_count), count = 0;
    for (int field = 0; field < mesh->field_count; field++)
        for (int k = 0; k < cell->local_count; k++)
            positions[field * cell->local_count + k] =
                k < count_coefficients(mesh, cell, field) ? count++ : -1;
    cell->element = (Element){.column_count = count, .links = links};
    for (const CellFace *face = cell->faces; face < cell->faces + cell->face_count; face++) {
        for (int field = 0; field < mesh->field_count; field++)
            for (int k = 0; k < face->facet->trace_size && is_diffusive(mesh, field); k++)
                positions[field * cell->local_count + face->offset + k] = count++;
        if (face->facet->cells[1])
            links[cell->element.link_count++] = face->facet->link;
        else
            cell->element.column_count = count;
    }
    cell->element.shared_row_count = count - cell->element.column_count;
    cell->entries = ARENA_ARRAY(&mesh->index_arena, size_t, count);
    cell->gradient_rows = mesh->space_count * cell->gradient_size;
    cell->gradient =
        ARENA_ARRAY(&mesh->index_arena, double, cell->gradient_rows * cell->local_count);
    mesh->pattern.elements[cell->index] = &cell->element;
}

// The jump is the trace less the cell's projection, and the gradient is the cell's own plus the
// liftings of the jumps.
static void build_gradient(void *context, int index, int) {
    const HybridMesh *mesh = context;
    HybridCell *cell = mesh->cells[index];
    int rows = cell->gradient_rows, n = cell->gradient_size;
    for (int axis = 0; axis < mesh->space_count; axis++)
        for (int j = 0; j < cell->size; j++)
            memcpy(cell->gradient + axis * n + j * rows,
                   cell->derivatives + (axis * cell->size + j) * n, (size_t)n * sizeof(double));
    for (const CellFace *face = cell->faces; face < cell->faces + cell->face_count; face++) {
        int count = face->facet->trace_size;
        const double *projection = face->facet->projections[face->side];
        for (int axis = 0; axis < mesh->space_count; axis++) {
            const double *lifting = face->facet->liftings[face->side] + axis * n * count;
            if (face->facet->normal_squares[axis] == 0)
                continue;
            for (int k = 0; k < count; k++)
                memcpy(cell->gradient + axis * n + (face->offset + k) * rows, lifting + k * n,
                       (size_t)n * sizeof(double));
            cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, cell->size, count, -1,
                        lifting, n, projection, count, 1, cell->gradient + axis * n, rows);
        }
    }
    size_t *entry = cell->entries;
    for (int k = 0; k < cell->element.column_count; k++)
        *entry++ = cell->element.column_offset + (size_t)k;
    for (int i = 0; i < cell->element.link_count; i++) {
        const ElementLink *link = &mesh->pattern.links[cell->element.links[i]];
        for (int k = 0; k < link->row_count; k++)
            *entry++ = mesh->pattern.column_count + link->offset + (size_t)k;
    }
}

static void free_links(HybridMesh *mesh) {
    for (int i = 0; i < mesh->pair_count; i++)
        arena_free(&mesh->pair_arenas[i]);
    for (int i = 0; i < mesh->cell_count; i++) {
        arena_free(&mesh->cells[i]->linear_arena);
        mesh->cells[i]->coefficients = nullptr;
    }
}

void hybrid_mesh_update(HybridMesh *mesh) {
    free_links(mesh);
    Arena previous = mesh->index_arena, *arena = &mesh->index_arena;
    *arena = (Arena){0};
    LeafList nodes = tree_list_leaves(arena, mesh->tree->root);
    MeshUpdate update = {.mesh = mesh, .pairs = tree_list_pairs(arena, mesh->tree)};
    update_leaves(&update, nodes);
    arena_free(&previous);
    list_cells(mesh, nodes);
    ThreadPool *pool = mesh->pattern.pool;
    mesh->pair_count = update.pairs.count;
    mesh->pair_arenas = ARENA_ARRAY(arena, Arena, mesh->pair_count);
    update.pair_facets = ARENA_ARRAY(arena, FacetList, mesh->pair_count);
    thread_pool_run_tasks(pool, mesh->pair_count, create_pair, &update);
    mesh->pattern = (ElementSystem){.pool = pool,
                                    .elements = ARENA_ARRAY(arena, Element *, mesh->cell_count),
                                    .element_count = mesh->cell_count};
    for (int on_boundary = 1; on_boundary >= 0; on_boundary--)
        for (int i = 0; i < nodes.count + mesh->pair_count; i++)
            attach_facets(mesh,
                          i < nodes.count ? get_leaf(mesh, nodes.items[i])->facets
                                          : update.pair_facets[i - nodes.count],
                          on_boundary);
    for (int i = 0; i < mesh->cell_count; i++)
        number_unknowns(mesh, mesh->cells[i]);
    element_system_index(&mesh->pattern);
    mesh->unknown_count = mesh->pattern.column_count + mesh->pattern.shared_row_count;
    thread_pool_run_tasks(pool, mesh->cell_count, build_gradient, mesh);
    double new_bytes = (double)arena->bytes;
    for (int i = 0; i < mesh->pair_count; i++)
        new_bytes += (double)mesh->pair_arenas[i].bytes;
    mesh->bytes += new_bytes;
    thread_pool_add_flops(pool, SETUP_FLOPS / 4 * new_bytes / sizeof(double));
}

HybridMesh *hybrid_mesh_create(const PatchProblem *problem, PatchTree *tree, ThreadPool *pool,
                               int degree_offset) {
    Arena arena = {0};
    HybridMesh *mesh = ARENA_NEW(&arena, HybridMesh);
    *mesh = (HybridMesh){.arena = arena,
                         .problem = problem,
                         .form = problem->weak_form,
                         .tree = tree,
                         .space_count = tree->map->axis_count,
                         .field_count = problem->info->field_count,
                         .age = 1,
                         .degree_offset = degree_offset,
                         .pattern.pool = pool};
    for (int degree = 0; degree <= MAX_PATCH_DEGREE; degree++)
        mesh->spaces[degree] =
            space_create(&mesh->arena, (1U << mesh->space_count) - 1, degree, false);
    hybrid_mesh_update(mesh);
    return mesh;
}

// A cut cell has a table at about five times the points of a box. Any cell has about 15 square
// matrices of its size.
double hybrid_mesh_estimate_bytes(const PatchTree *tree, int degree_offset) {
    Arena scratch = {0};
    LeafList leaves = tree_list_leaves(&scratch, tree->root);
    double total = 0;
    for (int i = 0; i < leaves.count; i++) {
        const TreeNode *leaf = leaves.items[i];
        double size = 1, point_count = leaf_is_cut(leaf) ? 5 : 0;
        for (int k = 1; k <= tree->map->axis_count; k++) {
            size *= (double)(leaf->degree + degree_offset + k) / k;
            point_count *= count_rule_points(leaf->degree + degree_offset);
        }
        total += leaf->part_count * size * (15 * size + point_count) * sizeof(double);
    }
    arena_free(&scratch);
    return total;
}

void hybrid_mesh_free(HybridMesh *mesh) {
    if (!mesh)
        return;
    free_links(mesh);
    for (int id = 0; id < mesh->leaf_count; id++)
        if (mesh->leaves[id])
            free_leaf(mesh->leaves[id]);
    arena_free(&mesh->index_arena);
    Arena arena = mesh->arena;
    arena_free(&arena);
}
