#include "runtime/patches/norms.h"

#include "runtime/linalg/multifrontal.h"
#include "runtime/patches/cells.h"
#include "runtime/patches/scaling.h"

#include <cblas.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

// With several axes, cells below this relative size are left out of the norms.
static constexpr double MIN_MEASURED_SIZE = 1e-3;

// A field's size is at least these fractions of its mean, and of the scale that its rows assume.
// Below them its variation is rounding or discretisation error.
static constexpr double MEAN_FLOOR = 1e-5;
static constexpr double SCALE_FLOOR = 1e-4;

// Scales are updated once the ratios of size to scale differ by this factor among the fields.
static constexpr double MAX_SCALE_SPREAD = 20;

// One update lowers a scale by at most this factor, since a smaller size may be noise.
static constexpr double MAX_SCALE_DROP = 1e-6;

typedef struct {
    const Discretisation *discretisation;
    bool of_change;
    double *moments; // the mean and the variance, by cell and field
} MomentTask;

static void compute_moments(void *context, int index, int) {
    const MomentTask *task = context;
    const PatchElement *cell = task->discretisation->cells[index];
    int size = cell->space->size, field_count = task->discretisation->field_count;
    double *coefficients = matrix_allocate((size_t)size, false);
    for (int field = 0; field < field_count; field++) {
        double *moments = task->moments + 2 * ((size_t)index * field_count + field);
        for (int i = field * size, k = 0; k < size; i++, k++)
            coefficients[k] = cell->coefficients[i] - (task->of_change ? cell->saved[i] : 0);
        if (cell->fields[field].column >= 0)
            cell_compute_moments(cell, coefficients, &moments[0], &moments[1]);
    }
    free(coefficients);
}

static double get_measured_volume(const Discretisation *discretisation, const PatchElement *cell,
                                  int field) {
    bool is_small =
        discretisation->axis_count > 1 &&
        tree_get_relative_size(discretisation->tree, &cell->leaf->box) < MIN_MEASURED_SIZE;
    return cell->fields[field].column < 0 ? 0 : cell->interior->measure * (is_small ? 1e-30 : 1);
}

static FieldNorms *measure(Arena *arena, const Discretisation *discretisation, bool of_change) {
    int field_count = discretisation->field_count;
    MomentTask task = {discretisation, of_change,
                       matrix_allocate(2 * (size_t)discretisation->cell_count * field_count, true)};
    discretisation_for_each_cell(discretisation, compute_moments, &task);
    FieldNorms *norms = ARENA_ARRAY(arena, FieldNorms, field_count);
    for (int field = 0; field < field_count; field++) {
        FieldNorms *own = &norms[field];
        double total = 0, log_scale = 0;
        for (int i = 0; i < discretisation->cell_count; i++) {
            const PatchElement *cell = discretisation->cells[i];
            const double *moments = task.moments + 2 * ((size_t)i * field_count + field);
            double volume = get_measured_volume(discretisation, cell, field);
            if (volume == 0)
                continue;
            total += volume; // West's update
            double offset = moments[0] - own->mean, fraction = volume / total;
            own->mean += fraction * offset;
            own->variance +=
                fraction * (moments[1] + (1 - fraction) * offset * offset - own->variance);
            log_scale += fraction * (log(cell->fields[field].scale) - log_scale);
        }
        own->scale = exp(log_scale);
    }
    free(task.moments);
    return norms;
}

static double get_variation(const Discretisation *discretisation, const FieldNorms *norms,
                            int field) {
    return fmax(fmax(sqrt(norms[field].variance), MEAN_FLOOR * fabs(norms[field].mean)),
                discretisation->scale_floors[field]);
}

double norms_get_row_unit(const Discretisation *discretisation, const FieldNorms *norms) {
    double unit = 0;
    for (int field = 0; field < discretisation->field_count; field++)
        unit = fmax(unit, get_variation(discretisation, norms, field) / norms[field].scale);
    return unit > 0 ? unit : 1e-100;
}

FieldNorms *norms_measure_fields(Arena *arena, const Discretisation *discretisation) {
    FieldNorms *norms = measure(arena, discretisation, false);
    const PatchProblem *problem = discretisation->problem;
    double unit = norms_get_row_unit(discretisation, norms);
    for (int i = 0; i < discretisation->field_count; i++) {
        const Field *field = &problem->info->fields[i];
        norms[i].size =
            fmax(get_variation(discretisation, norms, i), SCALE_FLOOR * unit * norms[i].scale);
        // An error in a logarithm is a relative error of the field.
        if (problem->maps_bounds && (isfinite(field->low) || isfinite(field->high)))
            norms[i].size = fmin(norms[i].size, 1);
    }
    return norms;
}

double *norms_measure_change(Arena *arena, const Discretisation *discretisation) {
    const FieldNorms *norms = measure(arena, discretisation, true);
    double *changes = ARENA_ARRAY(arena, double, discretisation->field_count);
    for (int i = 0; i < discretisation->field_count; i++)
        changes[i] = norms[i].variance + norms[i].mean * norms[i].mean;
    return changes;
}

double norms_get_relative_change(const Discretisation *discretisation, const FieldNorms *norms,
                                 const double *changes) {
    double largest = 0;
    for (int i = 0; i < discretisation->field_count; i++) {
        double change = sqrt(changes[i]) / norms[i].size;
        largest = isnan(change) ? INFINITY : fmax(largest, change);
    }
    return largest;
}

// The squared norm of a block's rows without their moments, which carry other leaves' errors.
static double measure_local_residual(const Discretisation *discretisation, const RowBlock *block,
                                     const double *rows) {
    int count = block->points->row_count;
    double *rest = matrix_allocate((size_t)count, false), square = 0;
    for (int c = 0; c < block->component_count; c++, rows += count) {
        cblas_dcopy(count, rows, 1, rest, 1);
        for (int k = 0; k < block->moment_counts[c]; k++) {
            const double *moment = block->points->moments + k * count;
            if (block->points->has_modal_rows)
                rest[k] = 0;
            else
                cblas_daxpy(count, -cblas_ddot(count, moment, 1, rest, 1), moment, 1, rest, 1);
        }
        square += cblas_ddot(count, rest, 1, rest, 1) /
                  pow(scaling_get_flux_gain(discretisation, block, block->components[c]), 2);
    }
    free(rest);
    return square;
}

// A cell's squared residual times this is the squared error that it spreads over the domain.
static double get_pollution_weight(const Discretisation *discretisation, const PatchElement *cell) {
    double fraction = 1;
    for (int axis = 0; axis < discretisation->axis_count; axis++)
        fraction *= box_get_width(&cell->leaf->box, axis) /
                    box_get_width(&discretisation->tree->root->box, axis);
    return pow(fraction, 1 - 1.0 / discretisation->axis_count);
}

// The same for the error in the cell itself, which is the larger in a field such as a pressure.
static double get_local_weight(const Discretisation *discretisation, const PatchElement *cell,
                               const FieldNorms *norms, double unit) {
    // A condition at a point passes the cell's error to the whole domain.
    bool has_point = false;
    for (int k = 0; k < cell->blocks.count; k++)
        has_point |= cell->blocks.items[k]->points->count == 1 && !cell->blocks.items[k]->is_gap &&
                     discretisation->axis_count > 1;
    double weight = 0;
    for (int field = 0; field < discretisation->field_count; field++) {
        double volume = get_measured_volume(discretisation, cell, field) / discretisation->volume;
        weight = fmax(weight, (has_point && volume > 1e-8 ? 1 : volume) *
                                  pow(unit * cell->fields[field].scale / norms[field].size, 2));
    }
    return weight;
}

void norms_record_residual(Discretisation *discretisation, const FieldNorms *norms) {
    double unit = norms_get_row_unit(discretisation, norms), total = 0;
    double *local_weights = matrix_allocate((size_t)discretisation->cell_count, false);
    for (int i = 0; i < discretisation->cell_count; i++) {
        discretisation->cells[i]->leaf->indicator = 0;
        local_weights[i] = get_local_weight(discretisation, discretisation->cells[i], norms, unit);
    }
    for (int i = 0; i < discretisation->blocks.count; i++) {
        const RowBlock *block = discretisation->blocks.items[i];
        double square = measure_local_residual(discretisation, block,
                                               discretisation->residual + block->row_offset) /
                        pow(block->weight * unit, 2);
        double local_weight = fmin(local_weights[block->cells[0]->index],
                                   local_weights[block->cells[block->cells[1] != nullptr]->index]);
        for (int side = 0; side < 2 && block->cells[side]; side++) {
            TreeNode *leaf = block->cells[side]->leaf;
            double part =
                square *
                fmax(local_weight, get_pollution_weight(discretisation, block->cells[side])) /
                (block->cells[1] ? 4 : 1);
            leaf->indicator = sqrt(leaf->indicator * leaf->indicator + part);

            total += part;
        }
    }
    free(local_weights);
    discretisation->indicator_norm = sqrt(total);
    discretisation->residual_norm =
        cblas_dnrm2((int)element_system_count_rows(&discretisation->system),
                    discretisation->residual, 1) /
        unit;
}

bool norms_update_scales(Discretisation *discretisation, const FieldNorms *norms) {
    double unit = norms_get_row_unit(discretisation, norms);
    bool is_spread = false;
    for (int i = 0; i < discretisation->field_count; i++) {
        double variation = get_variation(discretisation, norms, i);
        bool is_free = fabs(log(norms[i].scale / discretisation->field_scales[i])) < 0.7;
        is_spread |=
            is_free && variation > 0 && MAX_SCALE_SPREAD * variation < unit * norms[i].scale;
    }
    for (int i = 0; i < discretisation->field_count && is_spread; i++) {
        double variation = get_variation(discretisation, norms, i);
        double current = unit * discretisation->field_scales[i];
        discretisation->field_scales[i] =
            variation > 0 ? fmax(fmax(variation, MAX_SCALE_DROP * current), 1e-100) : current;
    }
    for (int i = 0; i < discretisation->cell_count && is_spread; i++)
        cell_invalidate(discretisation->cells[i]);
    return is_spread;
}
