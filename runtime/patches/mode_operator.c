#include "runtime/patches/mode_operator.h"

#include "runtime/patches/cells.h"
#include "runtime/patches/scaling.h"
#include "support/random.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

enum { MAX_REFINEMENT_STEPS = 5 };

// QR replaces Cholesky if a step of iterative refinement leaves more of the error than this.
static constexpr double MAX_CONTRACTION = 1e-2;

// A step is bound by memory, and takes as long as this many operations for each matrix entry.
static constexpr double ENTRY_FLOPS = 12;

// The kernels read the eigenvalue as unknown 0.
static void set_eigenvalue(const Discretisation *discretisation, double value) {
    discretisation->problem->unknowns->values[0] = value;
}

static double sum_symbols(const Discretisation *discretisation, const RowBlock *block,
                          double eigenvalue) {
    set_eigenvalue(discretisation, eigenvalue);
    BlockValues values = block_evaluate(discretisation, block, false);
    double sum = 0;
    for (int e = 0; e < block->term->entry_count; e++)
        sum += scaling_compute_entry_symbol(&values, e);
    block_free_values(&values);
    return sum;
}

double mode_operator_estimate_scale(Discretisation *discretisation) {
    constexpr double dominant_eigenvalue = 1e100;
    double scale = INFINITY;
    for (int i = 0; i < discretisation->blocks.count; i++) {
        const RowBlock *block = discretisation->blocks.items[i];
        if (!block->term->unknown_kernel)
            continue;
        double mass = sum_symbols(discretisation, block, dominant_eigenvalue) / dominant_eigenvalue;
        double ratio = sum_symbols(discretisation, block, 0) / mass;
        scale = ratio > 0 ? fmin(scale, ratio) : scale;
    }
    return scale < 1e-10 * dominant_eigenvalue ? scale : 1;
}

static void load_vector(const ModeOperator *op, const double *vector) {
    const Discretisation *discretisation = op->discretisation;
    for (size_t i = 0; i < op->base.size; i++)
        op->correction[i] = vector[i] / op->column_scales[i];
    for (int i = 0; i < discretisation->cell_count; i++) {
        PatchElement *cell = discretisation->cells[i];
        memset(cell->coefficients, 0,
               cell_count_coefficients(discretisation, cell) * sizeof(double));
        cell_add_step(cell, discretisation->field_count, 1,
                      op->correction + cell->element.column_offset, cell->coefficients);
    }
}

// Sets `rows` to -B x.
static void apply_mass(const ModeOperator *op, const double *x) {
    load_vector(op, x);
    memset(op->rows, 0, element_system_count_rows(&op->discretisation->system) * sizeof(double));
    rows_differentiate_by_unknowns(op->discretisation, nullptr, op->rows);
}

// Sets `image` to rows + (A - shift B) y.
static void compute_residual(const ModeOperator *op, const double *y) {
    const ElementSystem *system = &op->discretisation->system;
    for (size_t i = 0; i < op->base.size; i++)
        op->correction[i] = y[i] / op->column_scales[i];
    element_system_apply(system, op->correction, op->image);
    cblas_daxpy((int)element_system_count_rows(system), 1, op->rows, 1, op->image, 1);
}

// Minimises that residual by a fixed number of steps, so that the operator is linear. Returns the
// relative size of the last.
static double solve_least_squares(const ModeOperator *op, int step_count, double *y) {
    const ElementSystem *system = &op->discretisation->system;
    int n = (int)op->base.size;
    memset(y, 0, op->base.size * sizeof *y);
    for (int step = 0; step < step_count; step++) {
        if (step > 0)
            compute_residual(op, y);
        element_system_apply_transpose(system, step > 0 ? op->image : op->rows, op->correction);
        element_system_solve_normal(system, op->correction);
        for (int i = 0; i < n; i++) {
            op->correction[i] *= op->column_scales[i];
            y[i] -= op->correction[i];
        }
    }
    return cblas_dnrm2(n, op->correction, 1) / cblas_dnrm2(n, y, 1);
}

static bool apply_operator(ShiftInvertOperator *base, const double *x, double *y) {
    const ModeOperator *op = (const ModeOperator *)base;
    apply_mass(op, x);
    solve_least_squares(op, op->step_count, y);
    const Discretisation *discretisation = op->discretisation;
    double entry_count = 0;
    for (int i = 0; i < discretisation->cell_count; i++) {
        const Element *element = &discretisation->cells[i]->element;
        entry_count +=
            (double)element->column_count * (element->local_row_count + element->shared_row_count);
    }
    thread_pool_add_flops(discretisation->system.pool, ENTRY_FLOPS * op->step_count * entry_count);
    return !thread_pool_poll_cancelled(op->discretisation->system.pool, 0);
}

static void set_column_scales(ModeOperator *op) {
    const Discretisation *discretisation = op->discretisation;
    for (int i = 0; i < discretisation->cell_count; i++) {
        const PatchElement *cell = discretisation->cells[i];
        for (const CellField *field = cell->fields;
             field < cell->fields + discretisation->field_count; field++)
            for (int k = 0; k < cell->rank && field->column >= 0; k++)
                op->column_scales[cell->element.column_offset + (size_t)(field->column + k)] =
                    sqrt(cell->interior->measure / discretisation->volume) / field->scale;
    }
}

// The error of a solve with the factors alone, for a random source.
static double measure_contraction(const ModeOperator *op) {
    Arena scratch = {0};
    Random random = {};
    double *vector = ARENA_ARRAY(&scratch, double, op->base.size);
    for (size_t i = 0; i < op->base.size; i++)
        vector[i] = (random_uniform(&random) - 0.5) * op->column_scales[i];
    apply_mass(op, vector);
    double contraction = solve_least_squares(op, 2, vector);
    arena_free(&scratch);
    return contraction;
}

bool mode_operator_create(Arena *arena, Discretisation *discretisation, double shift,
                          bool has_new_shift, double accuracy, ModeOperator *op) {
    ElementSystem *system = &discretisation->system;
    set_eigenvalue(discretisation, shift);
    for (int i = 0; i < discretisation->cell_count && has_new_shift; i++)
        cell_invalidate(discretisation->cells[i]);
    if (!rows_linearise(discretisation))
        return false;
    size_t row_count = element_system_count_rows(system), size = system->column_count;
    *op = (ModeOperator){.base = {size, shift, apply_operator},
                         .discretisation = discretisation,
                         .column_scales = ARENA_ARRAY(arena, double, size),
                         .rows = ARENA_ARRAY(arena, double, row_count),
                         .image = ARENA_ARRAY(arena, double, row_count),
                         .correction = ARENA_ARRAY(arena, double, size)};
    set_column_scales(op);
    double contraction = measure_contraction(op);
    if (contraction > MAX_CONTRACTION && !system->uses_qr) {
        element_system_require_qr(system);
        if (!rows_linearise(discretisation))
            return false;
        contraction = measure_contraction(op);
    }
    op->step_count = 1;
    while (op->step_count < MAX_REFINEMENT_STEPS && pow(contraction, op->step_count) > accuracy)
        op->step_count++;
    return true;
}

double *mode_operator_gather(Arena *arena, const ModeOperator *op, int count) {
    const Discretisation *discretisation = op->discretisation;
    size_t size = op->base.size;
    double *vectors = ARENA_ARRAY(arena, double, size *(size_t)count);
    for (int i = 0; i < discretisation->cell_count; i++) {
        const PatchElement *cell = discretisation->cells[i];
        cell_expand_modes(discretisation, cell, count, vectors + cell->element.column_offset, size);
    }
    for (size_t i = 0; i < size * (size_t)count; i++)
        vectors[i] *= op->column_scales[i % size];
    return vectors;
}

const FieldNorms *mode_measure_fields(Arena *arena, const Discretisation *discretisation) {
    FieldNorms *norms = norms_measure_fields(arena, discretisation);
    for (int i = 0; i < discretisation->field_count; i++)
        norms[i].variance += norms[i].mean * norms[i].mean;
    double unit = norms_get_row_unit(discretisation, norms);
    for (int i = 0; i < discretisation->field_count; i++)
        norms[i].size = unit * norms[i].scale;
    return norms;
}

// By cell: the sum of the squared indicators, and the largest with its mode.
typedef struct {
    double sum, largest;
    int worst_mode;
} CellIndicators;

// `worst_rows` gets the local rows of the cells in which this mode is the worst so far.
static void add_indicators(const Discretisation *discretisation, int mode, double weight,
                           CellIndicators *indicators, double *worst_rows) {
    for (int i = 0; i < discretisation->cell_count; i++) {
        const PatchElement *cell = discretisation->cells[i];
        double square = pow(weight * cell->leaf->indicator, 2);
        indicators[i].sum += square;
        if (square <= indicators[i].largest)
            continue;
        indicators[i].largest = square;
        indicators[i].worst_mode = mode;
        memcpy(worst_rows + cell->element.row_offset,
               discretisation->residual + cell->element.row_offset,
               (size_t)cell->element.local_row_count * sizeof *worst_rows);
    }
}

void mode_operator_scatter(ModeOperator *op, const Eigenpairs *pairs, int requested_count,
                           double guard_weight) {
    Discretisation *discretisation = op->discretisation;
    Arena scratch = {0};
    size_t row_bytes = element_system_count_rows(&discretisation->system) * sizeof(double);
    CellIndicators *indicators = ARENA_ARRAY(&scratch, CellIndicators, discretisation->cell_count);
    double *worst_rows = arena_alloc(&scratch, 1, row_bytes), indicator_norm = 0, residual_norm = 0;
    for (int mode = 0; mode < pairs->count; mode++) {
        const double *vector = pairs->vectors + (size_t)mode * op->base.size;
        apply_mass(op, pairs->sources + (size_t)mode * op->base.size);
        compute_residual(op, vector);
        memcpy(discretisation->residual, op->image, row_bytes);
        load_vector(op, vector);
        for (int i = 0; i < discretisation->cell_count; i++)
            cell_store_mode(discretisation, discretisation->cells[i], mode);
        norms_record_residual(discretisation, mode_measure_fields(&scratch, discretisation));
        // The mean over the modes would let one of many fail the tolerance, and the sum is too
        // strict.
        double weight = (mode < requested_count ? 1 : guard_weight) / pow(requested_count, 0.25);
        add_indicators(discretisation, mode, weight, indicators, worst_rows);
        indicator_norm = hypot(indicator_norm, weight * discretisation->indicator_norm);
        if (mode < requested_count)
            residual_norm = fmax(residual_norm, discretisation->residual_norm);
    }
    for (int i = 0; i < discretisation->cell_count; i++) {
        discretisation->cells[i]->leaf->indicator = sqrt(indicators[i].sum);
        cell_load_mode(discretisation, discretisation->cells[i], indicators[i].worst_mode);
    }
    memcpy(discretisation->residual, worst_rows, row_bytes);
    discretisation->indicator_norm = indicator_norm;
    discretisation->residual_norm = residual_norm;
    arena_free(&scratch);
}
