// A patch solution in a model file. Its integers are stored as doubles.
#include "abi/patch_evaluation.h"
#include "model/store/stored.h"

#include <math.h>

static constexpr size_t BOX_COLUMNS = 2;
static constexpr size_t NODE_COLUMNS = 8;
static constexpr size_t CUT_COLUMNS = 2;
static constexpr int MAX_TREE_DEPTH = 4096; // bounds the recursion of a search

static size_t count_cell_columns(int axis_count) {
    return 3 + 2 * (size_t)axis_count;
}

json_t *pack_patch_tree(Packer *packer, const PatchSolution *patches) {
    int axis_count = patches->axis_count;
    double *row = pack_matrix(packer, "patches.box", (size_t)axis_count, BOX_COLUMNS);
    for (int axis = 0; axis < axis_count; axis++) {
        *row++ = patches->low[axis];
        *row++ = patches->high[axis];
    }
    row = pack_matrix(packer, "patches.nodes", patches->node_count, NODE_COLUMNS);
    for (size_t i = 0; i < patches->node_count; i++, row += NODE_COLUMNS) {
        const PatchNode *node = &patches->nodes[i];
        const double split[NODE_COLUMNS] = {node->axis, node->position, node->children[0],
                                            node->children[1]};
        const double leaf[NODE_COLUMNS] = {
            -1, 0, 0, 0, node->first_cut, node->cut_count, node->first_cell, node->cell_count};
        memcpy(row, node->axis < 0 ? leaf : split, sizeof leaf);
    }
    row = pack_matrix(packer, "patches.cuts", patches->cut_count, CUT_COLUMNS);
    for (size_t i = 0; i < patches->cut_count; i++) {
        *row++ = patches->cuts[i].degree;
        *row++ = (double)patches->cuts[i].offset;
    }
    row = pack_matrix(packer, "patches.cells", patches->cell_count, count_cell_columns(axis_count));
    for (size_t i = 0; i < patches->cell_count; i++) {
        const PatchCell *cell = &patches->cells[i];
        *row++ = cell->degree;
        *row++ = (double)cell->offset;
        *row++ = cell->signs;
        for (int axis = 0; axis < axis_count; axis++) {
            *row++ = cell->low[axis];
            *row++ = cell->high[axis];
        }
    }
    pack_reals(packer, "patches.values", patches->values, patches->value_count, nullptr);
    return json_pack("{s:b, s:i, s:i}", "maps_bounds", patches->maps_bounds, "simplex_axis_count",
                     patches->simplex_axis_count, "time_degree", patches->time_degree);
}

json_t *pack_field_names(const ProblemInfo *info) {
    json_t *fields = json_array();
    for (int i = 0; i < info->field_count; i++)
        json_array_append_new(fields, json_from_text(info->fields[i].name));
    return fields;
}

json_t *pack_patches(Packer *packer, const Model *model) {
    const ProblemInfo *info = &model->problem->info;
    json_t *json = json_pack("{s:s, s:o}", "ansatz", "patches", "fields", pack_field_names(info));
    json_object_update_new(json, pack_patch_tree(packer, model->run.solution->patches));
    if (info->unknown_count > 0)
        pack_reals(packer, "patches.unknowns", model->run.solution->unknowns,
                   (size_t)info->unknown_count, nullptr);
    return json;
}

// Whether `size` values from `offset` on exist.
static bool is_value_range(const PatchSolution *patches, double offset, double size) {
    return is_integer_in(offset, 0, (double)patches->value_count - size);
}

static bool unpack_cuts(Unpacker *unpacker, Arena *arena, PatchSolution *patches) {
    const StoredTensor *tensor = unpack_reals(unpacker, "patches.cuts", ANY_ROWS, &CUT_COLUMNS);
    if (!tensor)
        return false;
    PatchCut *cuts = ARENA_ARRAY(arena, PatchCut, tensor->shape[0]);
    for (size_t i = 0; i < tensor->shape[0]; i++) {
        const double *row = tensor->reals + i * CUT_COLUMNS;
        if (!is_integer_in(row[0], 0, MAX_CUT_DEGREE) ||
            !is_value_range(patches, row[1], pow(row[0] + 1, patches->axis_count)))
            return unpack_fail(unpacker, "row %zu of 'patches.cuts' is malformed", i);
        cuts[i] = (PatchCut){.degree = (int32_t)row[0], .offset = (size_t)row[1]};
    }
    patches->cuts = cuts;
    patches->cut_count = tensor->shape[0];
    return true;
}

static bool unpack_cells(Unpacker *unpacker, Arena *arena, PatchSolution *patches) {
    size_t columns = count_cell_columns(patches->axis_count);
    const StoredTensor *tensor = unpack_reals(unpacker, "patches.cells", ANY_ROWS, &columns);
    if (!tensor)
        return false;
    PatchCell *cells = ARENA_ARRAY(arena, PatchCell, tensor->shape[0]);
    for (size_t i = 0; i < tensor->shape[0]; i++) {
        const double *row = tensor->reals + i * columns;
        bool valid = is_integer_in(row[0], 0, MAX_PATCH_DEGREE) &&
                     is_value_range(patches, row[1],
                                    (double)patches->field_count *
                                        (double)patch_cell_size(
                                            patches, &(PatchCell){.degree = (int32_t)row[0]})) &&
                     is_integer_in(row[2], 0, UINT32_MAX);
        if (valid)
            cells[i] = (PatchCell){
                .degree = (int32_t)row[0], .offset = (size_t)row[1], .signs = (uint32_t)row[2]};
        for (int axis = 0; valid && axis < patches->axis_count; axis++) {
            const double *ends = row + 3 + 2 * axis;
            cells[i].low[axis] = ends[0];
            cells[i].high[axis] = ends[1];
            valid = is_interval(ends);
        }
        if (!valid)
            return unpack_fail(unpacker, "row %zu of 'patches.cells' is malformed", i);
    }
    patches->cells = cells;
    patches->cell_count = tensor->shape[0];
    return true;
}

static bool unpack_leaf(const PatchSolution *patches, const double *row, PatchNode *node) {
    if (!is_integer_in(row[5], 0, MAX_LEAF_CUTS) ||
        !is_integer_in(row[4], 0, fmin((double)patches->cut_count - row[5], INT32_MAX)) ||
        !is_integer_in(row[7], 0, 1U << MAX_LEAF_CUTS) ||
        !is_integer_in(row[6], 0, fmin((double)patches->cell_count - row[7], INT32_MAX)))
        return false;
    *node = (PatchNode){.axis = -1,
                        .first_cut = (int32_t)row[4],
                        .cut_count = (int32_t)row[5],
                        .first_cell = (int32_t)row[6],
                        .cell_count = (int32_t)row[7]};
    return true;
}

// `depths` is 0 for a node that has no parent yet, so that the nodes can only form a tree.
static bool unpack_split(const PatchSolution *patches, const double *row, size_t index, int *depths,
                         PatchNode *node) {
    if (!is_integer_in(row[0], 0, patches->axis_count - 1) || !isfinite(row[1]) ||
        depths[index] >= MAX_TREE_DEPTH)
        return false;
    *node = (PatchNode){.axis = (int32_t)row[0], .position = row[1]};
    for (int side = 0; side < 2; side++) {
        double child = row[2 + side];
        if (!is_integer_in(child, (double)index + 1, (double)patches->node_count - 1) ||
            depths[(size_t)child] != 0)
            return false;
        depths[(size_t)child] = depths[index] + 1;
        node->children[side] = (int32_t)child;
    }
    return true;
}

static bool unpack_nodes(Unpacker *unpacker, Arena *arena, PatchSolution *patches) {
    const StoredTensor *tensor = unpack_reals(unpacker, "patches.nodes", ANY_ROWS, &NODE_COLUMNS);
    if (!tensor)
        return false;
    patches->node_count = tensor->shape[0];
    PatchNode *nodes = ARENA_ARRAY(arena, PatchNode, patches->node_count);
    int *depths = ARENA_ARRAY(unpacker->arena, int, patches->node_count);
    bool has_cell = false;
    for (size_t i = 0; i < patches->node_count; i++) {
        const double *row = tensor->reals + i * NODE_COLUMNS;
        if ((i > 0 && depths[i] == 0) ||
            !(row[0] == -1 ? unpack_leaf(patches, row, &nodes[i])
                           : unpack_split(patches, row, i, depths, &nodes[i])))
            return unpack_fail(unpacker, "row %zu of 'patches.nodes' is malformed", i);
        has_cell |= nodes[i].cell_count > 0;
    }
    patches->nodes = nodes;
    return has_cell || unpack_fail(unpacker, "its tree of patches has no cell");
}

bool patches_match_problem(const json_t *json, const ProblemInfo *info, int axis_count) {
    const json_t *fields = json_object_get(json, "fields");
    bool matches = json_array_size(fields) == (size_t)info->field_count && info->field_count > 0 &&
                   axis_count <= MAX_SOLUTION_AXES;
    for (int i = 0; matches && i < info->field_count; i++) {
        const char *name = json_string_value(json_array_get(fields, (size_t)i));
        matches = name && strcmp(name, info->fields[i].name) == 0;
    }
    return matches;
}

bool unpack_patch_tree(Unpacker *unpacker, json_t *json, Arena *arena, PatchSolution *patches) {
    const StoredTensor *box =
        unpack_reals(unpacker, "patches.box", (size_t)patches->axis_count, &BOX_COLUMNS);
    const StoredTensor *values = unpack_reals(unpacker, "patches.values", ANY_ROWS, nullptr);
    if (!box || !values)
        return false;
    patches->values = ARENA_COPY(arena, double, values->reals, values->shape[0]);
    patches->value_count = values->shape[0];
    patches->maps_bounds = json_is_true(json_object_get(json, "maps_bounds"));
    double simplex_axis_count = json_number_value(json_object_get(json, "simplex_axis_count"));
    double time_degree = json_number_value(json_object_get(json, "time_degree"));
    if (!is_integer_in(simplex_axis_count, 0, fmin(patches->axis_count, MAX_PATCH_AXES)) ||
        simplex_axis_count == 1 || (simplex_axis_count == 2 && patches->axis_count > 3) ||
        !is_integer_in(time_degree, 0, MAX_PATCH_DEGREE))
        return unpack_fail(unpacker, "its 'simplex_axis_count' or 'time_degree' is out of range");
    patches->simplex_axis_count = (int32_t)simplex_axis_count;
    patches->time_degree = (int32_t)time_degree;
    for (int axis = 0; axis < patches->axis_count; axis++) {
        const double *ends = box->reals + 2 * axis;
        if (!is_interval(ends))
            return unpack_fail(unpacker, "row %d of 'patches.box' is malformed", axis);
        patches->low[axis] = ends[0];
        patches->high[axis] = ends[1];
    }
    return unpack_cuts(unpacker, arena, patches) && unpack_cells(unpacker, arena, patches) &&
           unpack_nodes(unpacker, arena, patches);
}

bool unpack_patches(Unpacker *unpacker, json_t *json, Model *model) {
    Arena *arena = &model->run.arena;
    const ProblemInfo *info = &model->problem->info;
    if (!patches_match_problem(json, info, info->domain.axis_count))
        return unpack_fail(unpacker, "its patches do not fit its problem");
    PatchSolution *patches = ARENA_NEW(arena, PatchSolution);
    *patches = (PatchSolution){.axis_count = info->domain.axis_count,
                               .field_count =
                                   info->field_count * (int)fmax(info->eigenproblem.mode_count, 1)};
    if (!unpack_patch_tree(unpacker, json, arena, patches))
        return false;
    Solution solution = {.patches = patches};
    if (info->unknown_count > 0) {
        const StoredTensor *unknowns =
            unpack_reals(unpacker, "patches.unknowns", (size_t)info->unknown_count, nullptr);
        if (!unknowns)
            return false;
        solution.unknowns = ARENA_COPY(arena, double, unknowns->reals, info->unknown_count);
    }
    model->run.solution = ARENA_COPY(arena, Solution, &solution, 1);
    return true;
}
