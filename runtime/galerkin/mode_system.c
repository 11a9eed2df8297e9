#include "runtime/galerkin/mode_system.h"

#include "runtime/galerkin/cell_equations.h"
#include "runtime/patches/mode_normalisation.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

// At this eigenvalue the rest of each equation is below rounding error.
static constexpr double DOMINANT_EIGENVALUE = 1e100;
static constexpr double MIN_MASS_ENTRY = 1e50; // at that eigenvalue

// An application is bound by memory, and takes as long as this many operations for each byte.
static constexpr double APPLICATION_FLOPS = 4;

// Traces count this much in the norm of a vector, relative to a cell's coefficients.
static constexpr double TRACE_WEIGHT = 1e-2;

// The kernels read the eigenvalue as unknown 0.
static void set_eigenvalue(const HybridMesh *mesh, double value) {
    mesh->problem->unknowns->values[0] = value;
}

static FieldCoefficients *copy_coefficients(Arena *arena, const HybridMesh *mesh, HybridCell *cell,
                                            const double *zeros, double eigenvalue) {
    set_eigenvalue(mesh, eigenvalue);
    cell_linearise(mesh, cell, &(StageValues){.count = 1, .derivatives = {zeros}});
    return ARENA_COPY(arena, FieldCoefficients, cell->coefficients, mesh->field_count);
}

double hybrid_modes_estimate_scale(const HybridMesh *mesh) {
    Arena scratch = {0};
    const double *zeros = ARENA_ARRAY(&scratch, double, mesh->unknown_count);
    double length = cbrt(mesh->volume), scale = INFINITY;
    for (int i = 0; i < mesh->cell_count; i++) {
        const FieldCoefficients *stiffness =
                                    copy_coefficients(&scratch, mesh, mesh->cells[i], zeros, 0),
                                *mass = copy_coefficients(&scratch, mesh, mesh->cells[i], zeros,
                                                          DOMINANT_EIGENVALUE);
        for (int field = 0; field < mesh->field_count; field++) {
            double ratio = fabs(stiffness[field].diffusion[0] / mass[field].inertia[0]) *
                           DOMINANT_EIGENVALUE / (length * length);
            scale = ratio > 0 ? fmin(scale, ratio) : scale;
        }
    }
    arena_free(&scratch);
    return scale < 1e-30 * DOMINANT_EIGENVALUE ? scale : 1 / length;
}

// The rows and columns of a cell's element of B that are not 0.
struct MassBlock {
    int count;
    size_t *entries;
    double *matrix; // row-major, with the row scales of the system
};

static bool is_mass_position(const double *matrix, int size, int position) {
    return fabs(matrix[position * size + (int)cblas_idamax(size, matrix + position * size, 1)]) >
               MIN_MASS_ENTRY ||
           fabs(matrix[position + size * (int)cblas_idamax(size, matrix + position, size)]) >
               MIN_MASS_ENTRY;
}

static void assemble_mass(void *context, int index, int) {
    const HybridOperator *op = context;
    const HybridMesh *mesh = op->system->mesh;
    HybridCell *cell = mesh->cells[index];
    MassBlock *block = &op->blocks[index];
    Arena scratch = {0};
    int size = cell->element.column_count + cell->element.shared_row_count, count = 0;
    double *matrix = ARENA_ARRAY(&scratch, double, size *size);
    int *locals = ARENA_ARRAY(&scratch, int, size);
    cell_add_jacobians(mesh, cell, &(StageValues){.count = 1, .derivatives = {op->unscaled}},
                       &matrix);
    for (int k = 0; k < mesh->field_count * cell->local_count; k++)
        if (cell->positions[k] >= 0 && is_mass_position(matrix, size, cell->positions[k]))
            locals[count++] = k;
    *block = (MassBlock){count, ARENA_ARRAY(&cell->linear_arena, size_t, count),
                         ARENA_ARRAY(&cell->linear_arena, double, count *count)};
    for (int j = 0; j < count; j++) {
        block->entries[j] = cell->entries[cell->positions[locals[j]]];
        for (int i = 0; i < count; i++)
            block->matrix[i * count + j] =
                -matrix[cell->positions[locals[i]] + size * cell->positions[locals[j]]] /
                DOMINANT_EIGENVALUE * op->system->row_scales[locals[i] / cell->local_count];
    }
    arena_free(&scratch);
}

// Sets `image` to B x.
static void apply_mass(const HybridOperator *op, const double *x, double *image) {
    const HybridMesh *mesh = op->system->mesh;
    memset(image, 0, op->base.size * sizeof *image);
    for (const MassBlock *block = op->blocks; block < op->blocks + mesh->cell_count; block++)
        for (int i = 0; i < block->count; i++) {
            double sum = 0;
#pragma omp simd reduction(+ : sum)
            for (int j = 0; j < block->count; j++)
                sum += block->matrix[i * block->count + j] * x[block->entries[j]];
            image[block->entries[i]] += sum;
        }
}

static bool apply_operator(ShiftInvertOperator *base, const double *x, double *y) {
    const HybridOperator *op = (const HybridOperator *)base;
    for (size_t i = 0; i < base->size; i++)
        op->unscaled[i] = x[i] / op->scales[i];
    apply_mass(op, op->unscaled, y);
    thread_pool_add_flops(op->system->mesh->pattern.pool, APPLICATION_FLOPS * op->system->bytes);
    frontal_solver_solve(op->system->factors[0], y);
    for (size_t i = 0; i < base->size; i++)
        y[i] *= op->scales[i];
    return !thread_pool_poll_cancelled(op->system->mesh->pattern.pool, 0);
}

// Each field counts as the square root of an energy.
static void set_scales(HybridOperator *op) {
    const HybridMesh *mesh = op->system->mesh;
    for (int field = 0; field < mesh->field_count; field++) {
        const FieldCoefficients *largest = &op->system->largest[field];
        op->sizes[field] = 1 / sqrt(fabs(largest->diffusion[0]) +
                                    fabs(largest->compliance) * pow(mesh->tree->lengths[0], 2));
        op->sizes[field] = isfinite(op->sizes[field]) ? op->sizes[field] : 1;
    }
    for (int i = 0; i < mesh->cell_count; i++) {
        const HybridCell *cell = mesh->cells[i];
        for (int k = 0; k < mesh->field_count * cell->local_count; k++)
            if (cell->positions[k] >= 0)
                op->scales[cell->entries[cell->positions[k]]] =
                    sqrt(cell->points->measure / mesh->volume) / op->sizes[k / cell->local_count] *
                    (k % cell->local_count < cell->size ? 1 : TRACE_WEIGHT);
    }
}

StageStatus hybrid_operator_create(Arena *arena, StageSystem *system, double shift,
                                   HybridOperator *op) {
    size_t size = system->mesh->unknown_count;
    *op = (HybridOperator){.base = {size, shift, apply_operator},
                           .system = system,
                           .blocks = ARENA_ARRAY(arena, MassBlock, system->mesh->cell_count),
                           .scales = ARENA_ARRAY(arena, double, size),
                           .unscaled = ARENA_ARRAY(arena, double, size)};
    set_eigenvalue(system->mesh, shift);
    system->is_linearised = false;
    StageStatus status = stage_system_factor(system, op->unscaled);
    if (status != STAGES_SUCCEEDED)
        return status;
    set_scales(op);
    ThreadPool *pool = system->mesh->pattern.pool;
    set_eigenvalue(system->mesh, DOMINANT_EIGENVALUE);
    thread_pool_run_tasks(pool, system->mesh->cell_count, assemble_mass, op);
    return thread_pool_is_cancelled(pool) ? STAGES_CANCELLED : status;
}

// Complex fields alternate real and imaginary parts.
static void multiply_fields(const HybridMesh *mesh, double complex factor, const double *vector,
                            double *product) {
    for (int i = 0; i < mesh->cell_count; i++) {
        const HybridCell *cell = mesh->cells[i];
        int count = cell->local_count;
        for (int k = 0; k < mesh->field_count * count; k++) {
            if (k / count % 2 || cell->positions[k] < 0)
                continue;
            size_t real = cell->entries[cell->positions[k]],
                   imaginary = cell->entries[cell->positions[k + count]];
            double complex value = factor * (vector[real] + I * vector[imaginary]);
            product[real] = creal(value);
            product[imaginary] = cimag(value);
        }
    }
}

static double complex find_peak(const HybridMesh *mesh, const double *vector, bool is_complex) {
    double complex peak = 0;
    for (int i = 0; i < mesh->cell_count; i++) {
        const HybridCell *cell = mesh->cells[i];
        const PointSet *points = cell->points;
        Arena scratch = {0};
        double *parts = ARENA_ARRAY(&scratch, double, 2 * points->count);
        for (int field = 0; field < mesh->field_count; field += 1 + is_complex) {
            for (int part = 0; part <= is_complex; part++)
                cblas_dgemv(CblasColMajor, CblasNoTrans, points->count,
                            count_coefficients(mesh, cell, field), 1, cell->table, points->stride,
                            vector + locate_coefficients(cell, field + part), 1, 0,
                            parts + part * points->count, 1);
            for (int k = 0; k < points->count && is_diffusive(mesh, field); k++) {
                double complex value = (parts[k] + I * parts[points->count + k]) *
                                       mode_compute_tilt(mesh->tree, points, k);
                peak = cabs(value) > cabs(peak) ? value : peak;
            }
        }
        arena_free(&scratch);
    }
    return peak;
}

static const double *compute_gram_matrix(Arena *arena, const HybridOperator *op,
                                         const double *vectors, int count) {
    int size = (int)op->base.size;
    double *gram = ARENA_ARRAY(arena, double, count *count);
    double *image = ARENA_ARRAY(arena, double, size), trace = 0;
    for (int j = 0; j < count; j++) {
        apply_mass(op, vectors + (size_t)j * size, image);
        cblas_dgemv(CblasColMajor, CblasTrans, size, count, 1 / fabs(op->system->row_scales[0]),
                    vectors, size, image, 1, 0, gram + j * count, 1);
        trace += gram[j * (count + 1)];
    }
    cblas_dscal(count * count, copysign(1, trace), gram, 1);
    return gram;
}

OrthonormalModes hybrid_modes_normalise(Arena *arena, const HybridOperator *op, FieldModes modes,
                                        EigenvectorSet set, FieldModes *normalised) {
    const HybridMesh *mesh = modes.mesh;
    size_t size = mesh->unknown_count;
    int count = set.is_complex ? 2 * set.count : set.count;
    double *candidates = ARENA_ARRAY(arena, double, size *(size_t)count);
    for (size_t i = 0; i < (size_t)set.count; i++) {
        cblas_dcopy((int)size, modes.values + i * size, 1, candidates + i * size, 1);
        if (set.is_complex)
            multiply_fields(mesh, I, modes.values + i * size, candidates + (set.count + i) * size);
    }
    set.gram = compute_gram_matrix(arena, op, candidates, count);
    OrthonormalModes result = eigen_orthonormalise(arena, set);
    int mode_count = mesh->problem->info->eigenproblem.mode_count;
    *normalised =
        (FieldModes){mesh, ARENA_ARRAY(arena, double, size *(size_t)mode_count), mode_count};
    double *vector = ARENA_ARRAY(arena, double, size);
    for (size_t i = 0; i < (size_t)result.count; i++) {
        cblas_dgemv(CblasColMajor, CblasNoTrans, (int)size, count, 1, candidates, (int)size,
                    result.weights + i * count, 1, 0, vector, 1);
        double complex peak = find_peak(mesh, vector, set.is_complex);
        if (set.is_complex)
            multiply_fields(mesh, cexp(-I * carg(peak)), vector, normalised->values + i * size);
        else
            cblas_daxpy((int)size, copysign(1, creal(peak)), vector, 1,
                        normalised->values + i * size, 1);
    }
    return result;
}
