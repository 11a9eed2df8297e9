#include "runtime/patches/export.h"

#include "abi/patch_evaluation.h"

#include <string.h>

// It runs twice: without arrays, to count their items, and then to fill them.
typedef struct {
    PatchSolution *solution;
    PatchNode *nodes;
    PatchCut *cuts;
    PatchCell *cells;
    double *values;
    CellWriter *write_values;
    const void *context;
    int tree_axis_count;
} SolutionWriter;

static void allocate_arrays(Arena *arena, SolutionWriter *writer) {
    PatchSolution *solution = writer->solution;
    solution->nodes = writer->nodes = ARENA_ARRAY(arena, PatchNode, solution->node_count);
    solution->cuts = writer->cuts = ARENA_ARRAY(arena, PatchCut, solution->cut_count);
    solution->cells = writer->cells = ARENA_ARRAY(arena, PatchCell, solution->cell_count);
    solution->values = writer->values = ARENA_ARRAY(arena, double, solution->value_count);
    solution->node_count = solution->cut_count = solution->cell_count = solution->value_count = 0;
}

static void write_cell(const SolutionWriter *writer, const TreeNode *leaf, int part) {
    PatchSolution *solution = writer->solution;
    PatchCell cell = {.signs = leaf->parts[part].signs, .offset = solution->value_count};
    cell.degree = writer->write_values(writer->context, leaf, part,
                                       writer->cells ? writer->values + cell.offset : nullptr);
    for (int axis = 0; axis < solution->axis_count; axis++) {
        cell.low[axis] =
            axis < writer->tree_axis_count ? leaf->parts[part].box.low[axis] : solution->low[axis];
        cell.high[axis] = axis < writer->tree_axis_count ? leaf->parts[part].box.high[axis]
                                                         : solution->high[axis];
    }
    if (writer->cells)
        writer->cells[solution->cell_count] = cell;
    solution->cell_count++;
    solution->value_count += patch_cell_size(solution, &cell) * (size_t)solution->field_count;
}

static int32_t write_node(const SolutionWriter *writer, const TreeNode *source) {
    PatchSolution *solution = writer->solution;
    int32_t index = (int32_t)solution->node_count++;
    PatchNode node = {.axis = source->axis, .position = source->position};
    for (int side = 0; side < 2 && source->axis >= 0; side++)
        node.children[side] = write_node(writer, source->children[side]);
    if (source->axis < 0 && source->part_count > 0) {
        node = (PatchNode){-1,
                           {},
                           (int32_t)solution->cut_count,
                           source->cut_count,
                           (int32_t)solution->cell_count,
                           source->part_count,
                           0};
        for (const ImplicitSurface *cut = source->cuts; cut < source->cuts + source->cut_count;
             cut++) {
            size_t count = (size_t)implicit_count_coefficients(cut);
            if (writer->cuts) {
                writer->cuts[solution->cut_count] = (PatchCut){cut->degree, solution->value_count};
                memcpy(writer->values + solution->value_count, cut->coefficients,
                       count * sizeof(double));
            }
            solution->cut_count++;
            // Along a further axis, only its constant term is not 0.
            solution->value_count +=
                count * (solution->axis_count > cut->axis_count ? (size_t)cut->degree + 1 : 1);
        }
        for (int part = 0; part < source->part_count; part++)
            write_cell(writer, source, part);
    }
    if (writer->nodes)
        writer->nodes[index] = node;
    return index;
}

const PatchSolution *patches_export_tree(Arena *arena, const PatchTree *tree, PatchSolution header,
                                         CellWriter *write_values, const void *context) {
    SolutionWriter writer = {.solution = ARENA_COPY(arena, PatchSolution, &header, 1),
                             .write_values = write_values,
                             .context = context,
                             .tree_axis_count = tree->map->axis_count};
    memcpy(writer.solution->low, tree->root->box.low,
           (size_t)writer.tree_axis_count * sizeof(double));
    memcpy(writer.solution->high, tree->root->box.high,
           (size_t)writer.tree_axis_count * sizeof(double));
    write_node(&writer, tree->root);
    allocate_arrays(arena, &writer);
    write_node(&writer, tree->root);
    return writer.solution;
}

static int count_exported_fields(const Discretisation *discretisation) {
    int mode_count = discretisation->problem->info->eigenproblem.mode_count;
    return discretisation->field_count * (mode_count > 0 ? mode_count : 1);
}

static int write_element(const void *context, const TreeNode *leaf, int part, double *values) {
    const Discretisation *discretisation = context;
    const PatchElement *source = &discretisation_get_cells(discretisation, leaf)[part];
    size_t size = patch_cell_size(&(PatchSolution){.axis_count = discretisation->axis_count},
                                  &(PatchCell){.degree = source->space->degree});
    const double *coefficients = discretisation->mode_count ? source->modes : source->coefficients;
    int count = count_exported_fields(discretisation);
    for (int field = 0; field < count && values; field++, values += size) {
        for (int i = 0; i < source->space->size; i++)
            values[space_get_dense_index(source->space, i)] =
                coefficients[field * source->space->size + i];
        values[0] =
            source->fields[field % discretisation->field_count].column < 0 ? NAN : values[0];
    }
    return source->space->degree;
}

const PatchSolution *patches_export(Arena *arena, const Discretisation *discretisation) {
    PatchSolution header = {.axis_count = discretisation->axis_count,
                            .field_count = count_exported_fields(discretisation),
                            .maps_bounds = discretisation->problem->maps_bounds};
    return patches_export_tree(arena, discretisation->tree, header, write_element, discretisation);
}

static void append_window(const SolutionWriter *writer, const PatchSolution *window) {
    PatchSolution *solution = writer->solution;
    for (size_t i = 0; i < window->node_count && writer->nodes; i++) {
        PatchNode node = window->nodes[i];
        for (int side = 0; side < 2 && node.axis >= 0; side++)
            node.children[side] += (int32_t)solution->node_count;
        node.first_cut += node.cut_count > 0 ? (int32_t)solution->cut_count : 0;
        node.first_cell += node.cell_count > 0 ? (int32_t)solution->cell_count : 0;
        writer->nodes[solution->node_count + i] = node;
    }
    for (size_t i = 0; i < window->cut_count && writer->cuts; i++)
        writer->cuts[solution->cut_count + i] =
            (PatchCut){window->cuts[i].degree, window->cuts[i].offset + solution->value_count};
    for (size_t i = 0; i < window->cell_count && writer->cells; i++) {
        writer->cells[solution->cell_count + i] = window->cells[i];
        writer->cells[solution->cell_count + i].offset += solution->value_count;
    }
    if (writer->values && window->value_count > 0)
        memcpy(writer->values + solution->value_count, window->values,
               window->value_count * sizeof(double));
    solution->node_count += window->node_count;
    solution->cut_count += window->cut_count;
    solution->cell_count += window->cell_count;
    solution->value_count += window->value_count;
}

// A balanced tree over the windows.
static int32_t write_windows(const SolutionWriter *writer, const PatchSolution *const *windows,
                             int count, int axis) {
    int32_t index = (int32_t)writer->solution->node_count;
    if (count == 1) {
        append_window(writer, windows[0]);
        return index;
    }
    writer->solution->node_count++;
    PatchNode node = {.axis = axis, .position = windows[count / 2 - 1]->high[axis]};
    node.children[0] = write_windows(writer, windows, count / 2, axis);
    node.children[1] = write_windows(writer, windows + count / 2, count - count / 2, axis);
    if (writer->nodes)
        writer->nodes[index] = node;
    return index;
}

const PatchSolution *patches_join_windows(Arena *arena, const PatchSolution *const *windows,
                                          int count, int axis, double end) {
    SolutionWriter writer = {.solution = ARENA_COPY(arena, PatchSolution, windows[0], 1)};
    PatchSolution *solution = writer.solution;
    solution->node_count = solution->cut_count = solution->cell_count = solution->value_count = 0;
    solution->high[axis] = end;
    const PatchSolution **all = ARENA_ARRAY(arena, const PatchSolution *, count + 1);
    memcpy(all, windows, (size_t)count * sizeof *all);
    const PatchSolution rest = {.nodes = &(PatchNode){.axis = -1}, .node_count = 1};
    if (windows[count - 1]->high[axis] < end)
        all[count++] = &rest;
    write_windows(&writer, all, count, axis);
    allocate_arrays(arena, &writer);
    write_windows(&writer, all, count, axis);
    return solution;
}
