#include "runtime/patches/discretisation.h"

#include "runtime/patches/blocks.h"
#include "runtime/patches/cells.h"

#include <stdlib.h>
#include <string.h>

enum { MIN_PARALLEL_TASKS = 4 };

// The blocks between a leaf and one neighbour, which last as long as both do.
typedef struct FaceState {
    Arena arena;
    struct FaceState *next;
    LeafPair pair;
    uint64_t id, neighbour_id;
    BlockList blocks;
    bool is_used;
} FaceState;

struct LeafState {
    Arena arena;
    uint64_t id;
    TreeNode *leaf;
    int degree;
    PatchElement *cells;
    BlockList blocks;
    FaceState *faces;
};

void cell_invalidate(PatchElement *cell) {
    element_free_factors(&cell->element);
    free(cell->element.jacobian);
    cell->element.jacobian = nullptr;
}

static void free_faces(LeafState *state, bool keeps_used) {
    for (FaceState **link = &state->faces; *link;) {
        FaceState *face = *link;
        if (keeps_used && face->is_used) {
            face->is_used = false;
            link = &face->next;
            continue;
        }
        *link = face->next;
        Arena arena = face->arena;
        arena_free(&arena);
    }
}

static void free_state(LeafState *state) {
    free_faces(state, false);
    for (int i = 0; i < state->leaf->part_count; i++)
        cell_invalidate(&state->cells[i]);
    Arena arena = state->arena;
    arena_free(&arena);
}

static LeafState *get_state(const Discretisation *discretisation, const TreeNode *node) {
    return node && node->id < discretisation->state_count ? discretisation->states[node->id]
                                                          : nullptr;
}

PatchElement *discretisation_get_cells(const Discretisation *discretisation, const TreeNode *leaf) {
    return get_state(discretisation, leaf)->cells;
}

static void run_tasks(const Discretisation *discretisation, int count, TaskFunction *function,
                      void *context) {
    if (count >= MIN_PARALLEL_TASKS * (discretisation->axis_count > 1 ? 1 : 16))
        thread_pool_run_tasks(discretisation->system.pool, count, function, context);
    else
        for (int i = 0; i < count; i++)
            function(context, i, 0);
}

void discretisation_for_each_cell(const Discretisation *discretisation, TaskFunction *function,
                                  void *context) {
    run_tasks(discretisation, discretisation->cell_count, function, context);
}

typedef struct {
    const Discretisation *discretisation, *source;
    LeafState **leaves;
    FaceState **faces;
    int count;
} Creation;

static const PatchElement *find_source_cell(const Discretisation *source,
                                            const PatchElement *cell) {
    const TreeNode *node = cell->leaf;
    while (node && !get_state(source, node))
        node = node->parent;
    if (!node)
        return nullptr;
    int part = node == cell->leaf ? (int)(cell->part - node->parts)
                                  : leaf_find_part(node, cell->part->point);
    return &get_state(source, node)->cells[part < 0 ? 0 : part];
}

static void create_leaf(void *context, int index, int) {
    const Creation *creation = context;
    const Discretisation *discretisation = creation->discretisation;
    LeafState *state = creation->leaves[index];
    state->cells = ARENA_ARRAY(&state->arena, PatchElement, state->leaf->part_count);
    for (int part = 0; part < state->leaf->part_count; part++) {
        PatchElement *cell = &state->cells[part];
        cell_initialise(&state->arena, discretisation, state->leaf, part, cell);
        const PatchElement *source =
            creation->source ? find_source_cell(creation->source, cell) : nullptr;
        if (source)
            cell_transfer(discretisation, source, cell);
        else
            cell_set_first_guess(discretisation, cell);
    }
    state->blocks =
        blocks_create_for_leaf(&state->arena, discretisation, state->leaf, state->cells);
}

static void update_leaves(Discretisation *discretisation, const Discretisation *source,
                          LeafList leaves) {
    Arena *arena = &discretisation->index_arena;
    Creation creation = {discretisation, source, ARENA_ARRAY(arena, LeafState *, leaves.count),
                         nullptr, 0};
    LeafState **states = ARENA_ARRAY(arena, LeafState *, discretisation->tree->node_count);
    for (int i = 0; i < leaves.count; i++) {
        TreeNode *leaf = leaves.items[i];
        LeafState *state = get_state(discretisation, leaf);
        if (!state || state->degree != leaf->degree + discretisation->degree_offset) {
            Arena own = {0};
            state = creation.leaves[creation.count++] = ARENA_NEW(&own, LeafState);
            *state = (LeafState){.arena = own,
                                 .id = ++discretisation->next_id,
                                 .leaf = leaf,
                                 .degree = leaf->degree + discretisation->degree_offset};
        }
        states[leaf->id] = state;
    }
    run_tasks(discretisation, creation.count, create_leaf, &creation);
    for (int id = 0; id < discretisation->state_count; id++)
        if (discretisation->states[id] && discretisation->states[id] != states[id])
            free_state(discretisation->states[id]);
    discretisation->states = states;
    discretisation->state_count = discretisation->tree->node_count;
}

static void create_face(void *context, int index, int) {
    const Creation *creation = context;
    FaceState *face = creation->faces[index];
    face->blocks = blocks_create_for_pair(&face->arena, creation->discretisation, face->pair);
}

static void update_faces(Discretisation *discretisation, LeafList leaves) {
    Arena *arena = &discretisation->index_arena;
    LeafPairList pairs = tree_list_pairs(arena, discretisation->tree);
    Creation creation = {discretisation, nullptr, nullptr,
                         ARENA_ARRAY(arena, FaceState *, pairs.count), 0};
    for (const LeafPair *pair = pairs.items; pair < pairs.items + pairs.count; pair++) {
        LeafState *first = get_state(discretisation, pair->leaves[0]);
        LeafState *second = get_state(discretisation, pair->leaves[1]),
                  *owner = first ? first : second;
        if (!owner)
            continue;
        uint64_t neighbour_id = first && second ? second->id : 0;
        FaceState *face = owner->faces;
        while (face && (face->pair.leaves[0] != pair->leaves[0] ||
                        face->pair.leaves[1] != pair->leaves[1] || face->pair.axis != pair->axis ||
                        face->neighbour_id != neighbour_id))
            face = face->next;
        if (!face) {
            Arena own = {0};
            face = creation.faces[creation.count++] = ARENA_NEW(&own, FaceState);
            *face = (FaceState){own,          owner->faces, *pair, ++discretisation->next_id,
                                neighbour_id, {},           true};
            owner->faces = face;
        }
        face->is_used = true;
    }
    for (int i = 0; i < leaves.count; i++)
        free_faces(get_state(discretisation, leaves.items[i]), true);
    run_tasks(discretisation, creation.count, create_face, &creation);
}

static void register_blocks(Discretisation *discretisation, BlockList blocks, uint64_t id,
                            uint64_t *signatures) {
    Arena *arena = &discretisation->index_arena;
    for (int i = 0; i < blocks.count; i++) {
        RowBlock *block = blocks.items[i];
        ARENA_PUSH(arena, RowBlock *, discretisation->blocks.items, discretisation->blocks.count) =
            block;
        for (int side = 0; side < 2 && block->cells[side]; side++) {
            PatchElement *cell = block->cells[side];
            ARENA_PUSH(arena, RowBlock *, cell->blocks.items, cell->blocks.count) = block;
            signatures[cell->index] = (signatures[cell->index] + id) * 0x9E3779B97F4A7C15U;
        }
    }
}

// Lists the cells and their blocks, and discards the Jacobians of those whose list has changed.
static void list_cells(Discretisation *discretisation, LeafList leaves) {
    Arena *arena = &discretisation->index_arena;
    discretisation->cells = nullptr;
    discretisation->cell_count = 0;
    discretisation->blocks = (BlockList){0};
    discretisation->volume = 0;
    for (int i = 0; i < leaves.count; i++)
        for (int part = 0; part < leaves.items[i]->part_count; part++) {
            PatchElement *cell = &discretisation_get_cells(discretisation, leaves.items[i])[part];
            if (cell->element.column_count == 0)
                continue;
            cell->index = discretisation->cell_count;
            cell->blocks = (BlockList){0};
            discretisation->volume += cell->interior->measure;
            ARENA_PUSH(arena, PatchElement *, discretisation->cells, discretisation->cell_count) =
                cell;
        }
    uint64_t *signatures = ARENA_ARRAY(arena, uint64_t, discretisation->cell_count);
    for (int i = 0; i < leaves.count; i++) {
        const LeafState *state = get_state(discretisation, leaves.items[i]);
        register_blocks(discretisation, state->blocks, state->id, signatures);
        for (const FaceState *face = state->faces; face; face = face->next)
            register_blocks(discretisation, face->blocks, face->id, signatures);
    }
    for (int i = 0; i < discretisation->cell_count; i++) {
        if (discretisation->cells[i]->signature != signatures[i])
            cell_invalidate(discretisation->cells[i]);
        discretisation->cells[i]->signature = signatures[i];
    }
}

static void index_system(Discretisation *discretisation) {
    Arena *arena = &discretisation->index_arena;
    ElementSystem *system = &discretisation->system;
    system->element_count = discretisation->cell_count;
    system->elements = ARENA_ARRAY(arena, Element *, system->element_count);
    system->links = ARENA_ARRAY(arena, ElementLink, discretisation->blocks.count);
    system->link_count = 0;
    for (int i = 0; i < discretisation->blocks.count; i++) {
        RowBlock *block = discretisation->blocks.items[i];
        if (!block->cells[1])
            continue;
        block->row_offset = (size_t)system->link_count; // until the links have their offsets
        system->links[system->link_count++] = (ElementLink){
            {block->cells[0]->index, block->cells[1]->index}, block_count_rows(block), 0};
    }
    for (int i = 0; i < system->element_count; i++) {
        const PatchElement *cell = discretisation->cells[i];
        Element *element = system->elements[i] = &discretisation->cells[i]->element;
        int *links = ARENA_ARRAY(arena, int, cell->blocks.count);
        element->links = links;
        element->link_count = element->local_row_count = element->shared_row_count = 0;
        for (int k = 0; k < cell->blocks.count; k++) {
            RowBlock *block = cell->blocks.items[k];
            if (block->cells[1]) {
                links[element->link_count++] = (int)block->row_offset;
                element->shared_row_count += block_count_rows(block);
            } else {
                block->row_offset = (size_t)element->local_row_count;
                element->local_row_count += block_count_rows(block);
            }
        }
    }
    element_system_index(system);
    for (int i = 0; i < discretisation->blocks.count; i++) {
        RowBlock *block = discretisation->blocks.items[i];
        block->row_offset = block->cells[1]
                                ? system->local_row_count + system->links[block->row_offset].offset
                                : block->row_offset + block->cells[0]->element.row_offset;
    }
    discretisation->residual = ARENA_ARRAY(arena, double, element_system_count_rows(system));
}

static void update_from(Discretisation *discretisation, const Discretisation *source) {
    Arena previous = discretisation->index_arena;
    discretisation->index_arena = (Arena){0};
    LeafList leaves = tree_list_leaves(&discretisation->index_arena, discretisation->tree->root);
    update_leaves(discretisation, source, leaves);
    update_faces(discretisation, leaves);
    list_cells(discretisation, leaves);
    index_system(discretisation);
    arena_free(&previous);
}

void discretisation_update(Discretisation *discretisation) {
    update_from(discretisation, discretisation);
}

// Each field with a free constant is fixed in the largest part in which it exists.
static void choose_gauge_points(Discretisation *discretisation) {
    Arena scratch = {0};
    LeafList leaves = tree_list_leaves(&scratch, discretisation->tree->root);
    CellField *fields = ARENA_ARRAY(&scratch, CellField, discretisation->field_count);
    for (int field = 0; field < discretisation->field_count; field++) {
        double *point = discretisation->gauge_points[field], volume = 0;
        for (int i = 0;
             i < leaves.count && discretisation->problem->fields[field].has_free_constant; i++)
            for (const LeafPart *part = leaves.items[i]->parts;
                 part < leaves.items[i]->parts + leaves.items[i]->part_count; part++) {
                cell_analyse_fields(discretisation, part->point, fields);
                if (fields[field].column >= 0 && part->volume > 1.01 * volume) {
                    volume = part->volume;
                    memcpy(point, part->point, sizeof part->point);
                }
            }
    }
    arena_free(&scratch);
}

// The guards outnumber the rigid motions of a body, so that the modes show the spacing of the
// spectrum even if all requested eigenvalues are 0.
static int count_cell_modes(const ProblemInfo *info) {
    int count = eigenproblem_count_real_modes(&info->eigenproblem);
    int guard_count = info->domain.axis_count < 3 ? 3 : 6;
    return count == 0 ? 0 : count + (count / 8 > guard_count ? count / 8 : guard_count);
}

Discretisation *discretisation_create(PatchTree *tree, const PolynomialSpace *spaces,
                                      ThreadPool *pool, int degree_offset, StartState start,
                                      const Discretisation *source) {
    Arena arena = {0};
    const PatchProblem *problem = tree->map->problem;
    size_t count = (size_t)problem->info->field_count;
    Discretisation *discretisation = ARENA_NEW(&arena, Discretisation);
    *discretisation = (Discretisation){
        .problem = problem,
        .spaces = spaces,
        .tree = tree,
        .field_count = (int)count,
        .axis_count = tree->map->axis_count,
        .mode_count = count_cell_modes(problem->info),
        .degree_offset = degree_offset,
        .start = start,
        .gauge_points = arena_alloc(&arena, count, sizeof *discretisation->gauge_points),
        .system = {.pool = pool,
                   .uses_qr = source ? source->system.uses_qr : tree->map->axis_count == 1},
        .field_scales = ARENA_ARRAY(&arena, double, count),
        .scale_floors = ARENA_ARRAY(&arena, double, count),
        .base_values = ARENA_ARRAY(&arena, double, count)};
    discretisation->arena = arena;
    for (size_t i = 0; i < count; i++) {
        discretisation->field_scales[i] = source ? source->field_scales[i] : 1;
        discretisation->scale_floors[i] = source ? source->scale_floors[i] : 0;
    }
    if (source)
        memcpy(discretisation->gauge_points, source->gauge_points,
               count * sizeof *source->gauge_points);
    else
        choose_gauge_points(discretisation);
    update_from(discretisation, source);
    return discretisation;
}

void discretisation_free(Discretisation *discretisation) {
    if (!discretisation)
        return;
    for (int id = 0; id < discretisation->state_count; id++)
        if (discretisation->states[id])
            free_state(discretisation->states[id]);
    element_system_free(&discretisation->system);
    arena_free(&discretisation->index_arena);
    Arena arena = discretisation->arena;
    arena_free(&arena);
}

int discretisation_get_highest_degree(const Discretisation *discretisation) {
    int degree = 0;
    for (int i = 0; i < discretisation->cell_count; i++)
        if (discretisation->cells[i]->space->degree > degree)
            degree = discretisation->cells[i]->space->degree;
    return degree;
}

void discretisation_adopt_degrees(Discretisation *discretisation) {
    for (int i = 0; i < discretisation->cell_count; i++)
        discretisation->cells[i]->leaf->degree = discretisation->cells[i]->space->degree;
    discretisation->degree_offset = 0;
}
