#include "runtime/patches/mode_normalisation.h"

#include "runtime/patches/cells.h"
#include "runtime/patches/rows.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

static const uint8_t NO_ORDERS[MAX_SOLUTION_AXES] = {0};

typedef struct {
    const Discretisation *discretisation;
    int mode_count, size; // the candidates are the modes, and with complex fields i times each
    double **parts;       // by term: a Gram matrix for each component
} GramBuilder;

// Multiplies the coefficients of complex fields, which alternate real and imaginary parts.
static void multiply_fields(const Discretisation *discretisation, const PatchElement *cell,
                            double complex factor) {
    int size = cell->space->size;
    for (int field = 0; field < discretisation->field_count; field += 2)
        cblas_drot(size, cell->coefficients + field * size, 1,
                   cell->coefficients + (field + 1) * size, 1, creal(factor), -cimag(factor));
}

static void load_candidate(const GramBuilder *builder, PatchElement *cell, int index) {
    cell_load_mode(builder->discretisation, cell, index % builder->mode_count);
    if (index >= builder->mode_count)
        multiply_fields(builder->discretisation, cell, I);
}

// gram += the integral of left^T right, which have a row of `stride` values for each candidate.
static void add_products(const GramBuilder *builder, const PointSet *points, double *left,
                         const double *right, double *gram) {
    int n = builder->size;
    for (int i = 0; i < n * points->stride; i++)
        left[i] *= pow(points->root_weights[i % points->stride], 2);
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, n, n, points->count, points->measure, left,
                points->stride, right, points->stride, 1, gram, n);
}

static void sample_field(const GramBuilder *builder, PatchElement *cell, int field,
                         const PointSet *points, double *values) {
    BasisTable table = basis_tabulate(cell->space, &cell->part->box, points, NO_ORDERS);
    for (int i = 0; i < builder->size; i++) {
        load_candidate(builder, cell, i);
        basis_evaluate(&table, NO_ORDERS, cell->coefficients + field * cell->space->size,
                       values + i * points->stride);
    }
    basis_free(&table);
}

static void add_block_products(const GramBuilder *builder, const RowBlock *block) {
    const PatchTerm *term = block->term;
    Arena scratch = {0};
    size_t stride = (size_t)block->points->stride, length = stride * (size_t)builder->size;
    double *masses = ARENA_ARRAY(&scratch, double, length *(size_t)term->component_count);
    double *outputs = ARENA_ARRAY(&scratch, double, stride *(size_t)term->component_count);
    double *fields = ARENA_ARRAY(&scratch, double, length);
    for (int i = 0; i < builder->size; i++) {
        for (int side = 0; side < 2 && block->cells[side]; side++)
            load_candidate(builder, block->cells[side], i);
        BlockValues values = block_evaluate(builder->discretisation, block, true);
        term->unknown_kernel->function(values.inputs, outputs, stride);
        block_free_values(&values);
        for (size_t c = 0; c < (size_t)term->component_count; c++)
            memcpy(masses + c * length + (size_t)i * stride, outputs + c * stride,
                   stride * sizeof *outputs);
    }
    for (const int *c = block->components; c < block->components + block->component_count; c++) {
        if (term->mass_fields[*c] == NO_MASS_FIELD)
            continue;
        sample_field(builder, block->cells[0], term->mass_fields[*c], block->points, fields);
        add_products(builder, block->points, fields, masses + (size_t)*c * length,
                     builder->parts[term->index] + *c * builder->size * builder->size);
    }
    arena_free(&scratch);
}

// A term may be written with either sign, so each component counts with that of its trace.
static void add_mass_products(Arena *arena, GramBuilder *builder, double *gram) {
    const Discretisation *discretisation = builder->discretisation;
    const PatchProblem *problem = discretisation->problem;
    int n = builder->size;
    builder->parts = ARENA_ARRAY(arena, double *, problem->term_count);
    for (int t = 0; t < problem->term_count; t++)
        if (problem->terms[t].unknown_kernel)
            builder->parts[t] =
                ARENA_ARRAY(arena, double, problem->terms[t].component_count * n * n);
    for (int i = 0; i < discretisation->blocks.count; i++)
        if (discretisation->blocks.items[i]->term->unknown_kernel)
            add_block_products(builder, discretisation->blocks.items[i]);
    for (int t = 0; t < problem->term_count; t++)
        for (int c = 0; builder->parts[t] && c < problem->terms[t].component_count; c++) {
            const double *part = builder->parts[t] + c * n * n;
            double trace = 0;
            for (int i = 0; i < n; i++)
                trace += part[i * (n + 1)];
            cblas_daxpy(n * n, copysign(1, trace), part, 1, gram, 1);
        }
}

static void add_plain_products(const GramBuilder *builder, double *gram) {
    const Discretisation *discretisation = builder->discretisation;
    for (int i = 0; i < discretisation->cell_count; i++) {
        PatchElement *cell = discretisation->cells[i];
        Arena scratch = {0};
        int length = builder->size * cell->interior->stride;
        double *values = ARENA_ARRAY(&scratch, double, length);
        for (int field = 0; field < discretisation->field_count; field++) {
            sample_field(builder, cell, field, cell->interior, values);
            add_products(builder, cell->interior, ARENA_COPY(&scratch, double, values, length),
                         values, gram);
        }
        arena_free(&scratch);
    }
}

static bool has_diagonal_mass(const PatchProblem *problem) {
    for (const PatchTerm *term = problem->terms; term < problem->terms + problem->term_count;
         term++)
        for (int c = 0; term->unknown_kernel && c < term->component_count; c++)
            if (term->mass_fields[c] == SEVERAL_MASS_FIELDS)
                return false;
    return true;
}

static void combine_modes(const GramBuilder *builder, OrthonormalModes modes) {
    const Discretisation *discretisation = builder->discretisation;
    for (int i = 0; i < discretisation->cell_count; i++) {
        PatchElement *cell = discretisation->cells[i];
        Arena scratch = {0};
        int length = (int)cell_count_coefficients(discretisation, cell);
        double *candidates = ARENA_ARRAY(&scratch, double, length * builder->size);
        for (int k = 0; k < builder->size; k++) {
            load_candidate(builder, cell, k);
            cblas_dcopy(length, cell->coefficients, 1, candidates + k * length, 1);
        }
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, length, modes.count, builder->size,
                    1, candidates, length, modes.weights, builder->size, 0, cell->modes, length);
        arena_free(&scratch);
    }
}

double mode_compute_tilt(const PatchTree *tree, const PointSet *points, int index) {
    const AxisBox *box = &tree->root->box;
    double tilt = 1;
    for (int axis = 0; axis < points->axis_count; axis++)
        tilt -= 0.2 / (1 + 1.618 * axis) *
                (points->coordinates[axis * points->stride + index] - box->low[axis]) /
                box_get_width(box, axis);
    return tilt;
}

static double complex *find_peaks(Arena *arena, const GramBuilder *builder, bool is_complex) {
    const Discretisation *discretisation = builder->discretisation;
    double complex *peaks = ARENA_ARRAY(arena, double complex, builder->size);
    for (int i = 0; i < discretisation->cell_count; i++) {
        PatchElement *cell = discretisation->cells[i];
        const PointSet *points = cell->interior;
        Arena scratch = {0};
        int length = builder->size * points->stride;
        double *parts = ARENA_ARRAY(&scratch, double, 2 * length);
        for (int field = 0; field < discretisation->field_count; field += 1 + is_complex) {
            for (int part = 0; part <= is_complex; part++)
                sample_field(builder, cell, field + part, points, parts + part * length);
            for (int k = 0; k < length; k++) {
                double complex value =
                    __builtin_complex(parts[k], parts[length + k]) / cell->fields[field].scale *
                    mode_compute_tilt(discretisation->tree, points, k % points->stride);
                double complex *peak = &peaks[k / points->stride];
                *peak = cabs(value) > cabs(*peak) ? value : *peak;
            }
        }
        arena_free(&scratch);
    }
    return peaks;
}

static void fix_phases(Arena *arena, const Discretisation *discretisation, int count,
                       bool is_complex) {
    GramBuilder builder = {.discretisation = discretisation, .mode_count = count, .size = count};
    const double complex *peaks = find_peaks(arena, &builder, is_complex);
    for (int i = 0; i < discretisation->cell_count; i++)
        for (int mode = 0; mode < count; mode++) {
            PatchElement *cell = discretisation->cells[i];
            cell_load_mode(discretisation, cell, mode);
            if (is_complex)
                multiply_fields(discretisation, cell, cexp(-I * carg(peaks[mode])));
            else
                cblas_dscal((int)cell_count_coefficients(discretisation, cell),
                            copysign(1, creal(peaks[mode])), cell->coefficients, 1);
            cell_store_mode(discretisation, cell, mode);
        }
}

OrthonormalModes modes_normalise(Arena *arena, const Discretisation *discretisation,
                                 EigenvectorSet set) {
    int n = set.is_complex ? 2 * set.count : set.count;
    GramBuilder builder = {.discretisation = discretisation, .mode_count = set.count, .size = n};
    double *gram = ARENA_ARRAY(arena, double, n *n);
    if (has_diagonal_mass(discretisation->problem))
        add_mass_products(arena, &builder, gram);
    // A first derivative in the mass operator makes its inner product antisymmetric.
    bool is_degenerate = false;
    for (int i = 0; i < n; i++)
        is_degenerate |= !(fabs(gram[i * (n + 1)]) > 1e-8 * cblas_dasum(n, gram + i * n, 1));
    if (is_degenerate) {
        memset(gram, 0, (size_t)(n * n) * sizeof *gram);
        add_plain_products(&builder, gram);
    }
    set.gram = gram;
    OrthonormalModes modes = eigen_orthonormalise(arena, set);
    combine_modes(&builder, modes);
    fix_phases(arena, discretisation, modes.count, set.is_complex);
    return modes;
}
