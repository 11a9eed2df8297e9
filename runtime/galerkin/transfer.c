#include "runtime/galerkin/transfer.h"

#include "abi/patch_cursor.h"
#include "runtime/patches/export.h"

#include <cblas.h>
#include <string.h>

// Finding a cell and evaluating a field takes as long as this many operations.
static constexpr double EVALUATION_FLOPS = 8000;

typedef struct {
    const HybridMesh *mesh;
    FieldSource source;
    double *vector;
} Projection;

// A row of values for each field.
static void sample_solution(const HybridMesh *mesh, const PatchSolution *solution,
                            const PointSet *points, double *values) {
    const ProblemInfo *info = mesh->problem->info;
    PatchCursor cursor = {.solution = solution, .domain = &info->domain, .fields = info->fields};
    for (int i = 0; i < points->count; i++) {
        double point[MAX_SOLUTION_AXES] = {0};
        for (int axis = 0; axis < points->axis_count; axis++)
            point[axis] = points->coordinates[axis * points->stride + i];
        patch_cursor_move(&cursor, point);
        for (int field = 0; field < mesh->field_count; field++) {
            double value = patch_cursor_read(&cursor, field, (uint8_t[MAX_SOLUTION_AXES]){0});
            values[field * points->stride + i] = isnan(value) ? 0 : value;
        }
    }
}

static void project_cell(void *context, int index, int) {
    const Projection *projection = context;
    const HybridMesh *mesh = projection->mesh;
    const HybridCell *cell = mesh->cells[index];
    const PointSet *points = cell->points;
    FieldSource source = projection->source;
    Arena scratch = {0};
    double *values =
        ARENA_ARRAY(&scratch, double, MAX_TIME_ORDER * mesh->field_count * points->stride);
    if (source.solution) {
        sample_solution(mesh, source.solution, points, values);
        source = (FieldSource){.output_step = 1};
    } else {
        double *inputs = ARENA_ARRAY(&scratch, double, MAX_SOLUTION_AXES * points->stride);
        for (int i = 0; i < MAX_SOLUTION_AXES * points->stride; i++)
            inputs[i] =
                i < mesh->space_count * points->stride ? points->coordinates[i] : source.time;
        source.kernel->function(inputs, values, (size_t)points->stride);
    }
    for (int field = 0; field < mesh->field_count; field++) {
        double *row = values + (source.first_output + source.output_step * field) * points->stride,
               offset = row[0];
        double *coefficients = projection->vector + locate_coefficients(cell, field);
        for (int i = 0; i < points->count; i++) // a constant stays exact
            row[i] = (row[i] - offset) * points->root_weights[i] * points->root_weights[i];
        cblas_dgemv(CblasColMajor, CblasTrans, points->count, count_coefficients(mesh, cell, field),
                    1, cell->table, points->stride, row, 1, 0, coefficients, 1);
        coefficients[0] += offset;
    }
    arena_free(&scratch);
}

// The second side of a facet averages its projection with the first's.
static void project_on_face(const HybridMesh *mesh, const HybridCell *cell, const CellFace *face,
                            double *vector) {
    int count = face->facet->trace_size;
    double share = face->side ? 0.5 : 1;
    for (int field = 0; field < mesh->field_count; field++)
        if (is_diffusive(mesh, field))
            cblas_dgemv(
                CblasColMajor, CblasNoTrans, count, cell->size, share,
                face->facet->projections[face->side], count,
                vector + locate_coefficients(cell, field), 1, 1 - share,
                vector + cell->entries[cell->positions[field * cell->local_count + face->offset]],
                1);
}

void fields_set_traces(const HybridMesh *mesh, double *vector) {
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < mesh->cell_count; i++)
            for (int k = 0; k < mesh->cells[i]->face_count; k++)
                if (mesh->cells[i]->faces[k].side == side)
                    project_on_face(mesh, mesh->cells[i], &mesh->cells[i]->faces[k], vector);
}

void fields_project(const HybridMesh *mesh, FieldSource source, double *vector) {
    thread_pool_run_tasks(mesh->pattern.pool, mesh->cell_count, project_cell,
                          &(Projection){mesh, source, vector});
    for (int i = 0; i < mesh->cell_count && source.solution; i++)
        thread_pool_add_flops(mesh->pattern.pool,
                              EVALUATION_FLOPS * mesh->cells[i]->points->count * mesh->field_count);
    fields_set_traces(mesh, vector);
}

static void convert_to_legendre(FieldModes modes, int mode, const HybridCell *cell, int field,
                                double *legendre) {
    int n = cell->space->size, count = count_coefficients(modes.mesh, cell, field);
    const double *coefficients = modes_get_coefficients(modes, mode, cell, field);
    memset(legendre, 0, (size_t)n * sizeof *legendre);
    if (cell->to_legendre)
        cblas_dgemv(CblasColMajor, CblasNoTrans, n, count, 1, cell->to_legendre, n, coefficients, 1,
                    0, legendre, 1);
    else
        memcpy(legendre, coefficients, (size_t)count * sizeof *legendre);
}

void fields_add_coarse(FieldModes coarse, double factor, FieldModes fine) {
    const HybridMesh *mesh = fine.mesh;
    Arena scratch = {0};
    double *legendre = ARENA_ARRAY(&scratch, double, mesh->spaces[MAX_PATCH_DEGREE].size);
    for (int i = 0; i < mesh->cell_count; i++)
        for (int k = 0; k < coarse.count * mesh->field_count; k++) {
            const HybridCell *cell = mesh->cells[i], *source = coarse.mesh->cells[i];
            int mode = k / mesh->field_count, field = k % mesh->field_count;
            double *coefficients = modes_get_coefficients(fine, mode, cell, field);
            convert_to_legendre(coarse, mode, source, field, legendre);
            if (cell->from_legendre)
                cblas_dgemv(CblasColMajor, CblasNoTrans, count_coefficients(mesh, cell, field),
                            source->space->size, factor, cell->from_legendre, cell->size, legendre,
                            1, 1, coefficients, 1);
            else
                cblas_daxpy(source->space->size, factor, legendre, 1, coefficients, 1);
        }
    arena_free(&scratch);
}

void fields_subtract_from_coarse(FieldModes coarse, FieldModes fine) {
    for (size_t i = 0; i < fine.mesh->unknown_count * (size_t)fine.count; i++)
        fine.values[i] = -fine.values[i];
    fields_add_coarse(coarse, 1, fine);
}

// The position of a product among those of a total degree, with axis 0 fastest.
static int get_packed_index(const uint8_t *exponents, int degree) {
    int index = exponents[0], count = degree + 1;
    for (int k = 0; k < exponents[2]; k++, count--)
        index += count * (count + 1) / 2;
    for (int j = 0; j < exponents[1]; j++)
        index += count - j;
    return index;
}

typedef struct {
    FieldModes modes;
    int field_stride, mode_stride; // among the exported polynomials
} FieldExport;

static int write_cell(const void *context, const TreeNode *leaf, int part, double *values) {
    const FieldExport *export = context;
    const FieldModes *modes = &export->modes;
    const HybridCell *cell = &hybrid_mesh_get_cells(modes->mesh, leaf)[part];
    const PolynomialSpace *space = cell->space;
    Arena scratch = {0};
    double *legendre = ARENA_ARRAY(&scratch, double, space->size);
    for (int k = 0; values && k < modes->mesh->field_count * modes->count; k++) {
        int mode = k % modes->count, field = k / modes->count;
        int offset = (field * export->field_stride + mode * export->mode_stride) * space->size;
        convert_to_legendre(*modes, mode, cell, field, legendre);
        for (int i = 0; i < space->size; i++)
            values[offset + get_packed_index(space->exponents[i], space->degree)] = legendre[i];
    }
    arena_free(&scratch);
    return space->degree;
}

const PatchSolution *fields_export(Arena *arena, FieldModes modes, const double *interval) {
    const HybridMesh *mesh = modes.mesh;
    PatchSolution header = {.axis_count = mesh->space_count + (interval != nullptr),
                            .field_count = mesh->field_count,
                            .simplex_axis_count = mesh->space_count,
                            .time_degree = modes.count - 1};
    if (interval) {
        header.low[mesh->space_count] = interval[0];
        header.high[mesh->space_count] = interval[1];
    }
    return patches_export_tree(arena, mesh->tree, header, write_cell,
                               &(FieldExport){modes, modes.count, 1});
}

const PatchSolution *fields_export_eigenvectors(Arena *arena, FieldModes modes) {
    const HybridMesh *mesh = modes.mesh;
    PatchSolution header = {.axis_count = mesh->space_count,
                            .field_count = mesh->field_count * modes.count,
                            .simplex_axis_count = mesh->space_count};
    return patches_export_tree(arena, mesh->tree, header, write_cell,
                               &(FieldExport){modes, 1, mesh->field_count});
}
