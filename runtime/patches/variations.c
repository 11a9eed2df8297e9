#include "runtime/patches/variations.h"

#include "abi/patch_evaluation.h"
#include "runtime/linalg/multifrontal.h"
#include "runtime/patches/cells.h"
#include "runtime/patches/export.h"
#include "runtime/patches/rows.h"

#include <cblas.h>
#include <stdlib.h>
#include <string.h>

static constexpr double SENSITIVITY_TOLERANCE = 1e-5;

static void swap_saved_coefficients(Discretisation *discretisation) {
    for (int i = 0; i < discretisation->cell_count; i++) {
        PatchElement *cell = discretisation->cells[i];
        double *saved = cell->saved;
        cell->saved = cell->coefficients;
        cell->coefficients = saved;
    }
}

static const PatchSolution *export_saved(Arena *arena, Discretisation *discretisation) {
    swap_saved_coefficients(discretisation);
    const PatchSolution *saved = patches_export(arena, discretisation);
    swap_saved_coefficients(discretisation);
    return saved;
}

// Solves the linearised problem for a derivative of the residual, with the existing factors.
static void save_sensitivity(Discretisation *discretisation, double *derivative) {
    const ElementSystem *system = &discretisation->system;
    double *step = matrix_allocate(system->column_count, false);
    element_system_minimise(system, SENSITIVITY_TOLERANCE, derivative, step);
    for (int i = 0; i < discretisation->cell_count; i++) {
        PatchElement *cell = discretisation->cells[i];
        memset(cell->saved, 0,
               (size_t)discretisation->field_count * cell->space->size * sizeof(double));
        cell_add_step(cell, discretisation->field_count, 1, step + cell->element.column_offset,
                      cell->saved);
    }
    free(step);
}

Variations variations_export(Arena *arena, Discretisation *fine, Variations previous) {
    int unknown_count = fine->problem->info->unknown_count;
    Variations variations = {.items = ARENA_ARRAY(arena, const PatchSolution *, 1 + unknown_count),
                             .count = 1 + unknown_count};
    for (int i = 0; i < fine->cell_count; i++) {
        PatchElement *cell = fine->cells[i];
        cblas_daxpy(fine->field_count * cell->space->size, -1, cell->coefficients, 1, cell->saved,
                    1);
    }
    variations.items[0] = export_saved(arena, fine);
    if (unknown_count == 0)
        return variations;
    size_t row_count = element_system_count_rows(&fine->system);
    double *derivatives = matrix_allocate(row_count * unknown_count, true);
    rows_differentiate_by_unknowns(fine, previous.items ? previous.items + 1 : nullptr,
                                   derivatives);
    for (int j = 0; j < unknown_count; j++) {
        save_sensitivity(fine, derivatives + j * row_count);
        variations.items[1 + j] = export_saved(arena, fine);
    }
    free(derivatives);
    return variations;
}

Variations variations_join_windows(Arena *arena, const Variations *windows, int count, int axis) {
    Variations joined = {.items = ARENA_ARRAY(arena, const PatchSolution *, windows->count),
                         .count = windows->count};
    const PatchSolution **parts = ARENA_ARRAY(arena, const PatchSolution *, count);
    for (int j = 0; j < joined.count; j++) {
        for (int i = 0; i < count; i++)
            parts[i] = windows[i].items[j];
        joined.items[j] =
            patches_join_windows(arena, parts, count, axis, parts[count - 1]->high[axis]);
    }
    return joined;
}

const PatchSolution *variations_add(Arena *arena, const PatchSolution *base,
                                    const PatchSolution *const *variations, const double *factors,
                                    int count) {
    PatchSolution *sum = ARENA_COPY(arena, PatchSolution, base, 1);
    double *values = ARENA_COPY(arena, double, base->values, base->value_count);
    for (const PatchCell *cell = base->cells; cell < base->cells + base->cell_count; cell++)
        for (int j = 0; j < count; j++)
            cblas_daxpy(base->field_count * (int)patch_cell_size(base, cell), factors[j],
                        variations[j]->values + cell->offset, 1, values + cell->offset, 1);
    sum->values = values;
    return sum;
}
