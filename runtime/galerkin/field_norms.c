#include "runtime/galerkin/field_norms.h"

#include <cblas.h>
#include <float.h>
#include <math.h>

static constexpr double MIN_COMPONENT_FRACTION = 0.1;

// Of the mean, and of what a pressure implies for a fluid at rest.
static constexpr double MIN_VARIATION = 1e-6;

// A multiplier may be unbounded at a corner or a sudden start, so its norms omit smaller cells
// and earlier steps.
static constexpr double MIN_MULTIPLIER_AGE = 1e-3;
static constexpr double MIN_MULTIPLIER_CELL = 1e-3;

double fields_get_cell_weight(const HybridMesh *mesh, const HybridCell *cell, int field) {
    bool is_omitted = mesh->form->fields[field].kind == WEAK_FIELD_MULTIPLIER &&
                      (mesh->age < MIN_MULTIPLIER_AGE ||
                       tree_get_relative_size(mesh->tree, &cell->leaf->box) < MIN_MULTIPLIER_CELL);
    return is_omitted ? 0 : cell->points->measure / mesh->volume;
}

static void merge_moments(FieldMoments *total, FieldMoments part) {
    if (part.duration == 0)
        return;
    double share = part.duration / (total->duration + part.duration),
           shift = part.mean - total->mean;
    total->variance += share * (part.variance - total->variance + (1 - share) * shift * shift);
    total->mean += share * shift;
    total->duration += part.duration;
}

void fields_add_moments(FieldModes modes, double duration, FieldMoments *moments) {
    const HybridMesh *mesh = modes.mesh;
    for (int field = 0; field < mesh->field_count; field++)
        for (int i = 0; i < mesh->cell_count; i++) {
            const HybridCell *cell = mesh->cells[i];
            FieldMoments part = {duration * fields_get_cell_weight(mesh, cell, field),
                                 *modes_get_coefficients(modes, 0, cell, field), 0};
            for (int mode = 0; mode < modes.count; mode++) {
                const double *rest = modes_get_coefficients(modes, mode, cell, field) + (mode == 0);
                part.variance += cblas_ddot(count_coefficients(mesh, cell, field) - (mode == 0),
                                            rest, 1, rest, 1);
            }
            merge_moments(&moments[field], part);
        }
}

static bool reads_gradient(const HybridMesh *mesh, int equation, int field, bool in_flux) {
    const PatchTerm *term = &mesh->form->volume;
    for (const PatchEntry *entry = term->entries; entry < term->entries + term->entry_count;
         entry++) {
        Quantity quantity = channel_get_quantity(mesh, &term->channels[entry->channel]);
        if (entry->component / (1 + mesh->space_count) == equation &&
            (entry->component % (1 + mesh->space_count) > 0) == in_flux &&
            quantity.field == field && quantity.derivative > 0)
            return true;
    }
    return false;
}

static bool constrains(const HybridMesh *mesh, int multiplier, int field) {
    return mesh->form->fields[multiplier].kind == WEAK_FIELD_MULTIPLIER &&
           reads_gradient(mesh, multiplier, field, false);
}

bool fields_are_coupled(const HybridMesh *mesh, int first, int second) {
    for (int multiplier = 0; multiplier < mesh->field_count; multiplier++)
        if (constrains(mesh, multiplier, first) && constrains(mesh, multiplier, second))
            return true;
    return reads_gradient(mesh, first, second, true) && reads_gradient(mesh, second, first, true);
}

void fields_get_sizes(const StageSystem *system, const FieldMoments *moments, double *sizes) {
    const HybridMesh *mesh = system->mesh;
    double units[MAX_WEAK_FIELDS]; // times which the fields are square roots of energies
    for (int i = 0; i < mesh->field_count; i++)
        units[i] = sqrt(fabs(system->largest[i].diffusion[0]) +
                        fabs(system->largest[i].compliance) * pow(mesh->tree->lengths[0], 2));
    for (int i = 0; i < mesh->field_count; i++) {
        sizes[i] = fmax(fmax(sqrt(moments[i].variance), MIN_VARIATION * fabs(moments[i].mean)),
                        fmax(system->min_sizes[i], sqrt(DBL_MIN) / DBL_EPSILON));
        for (int j = 0; j < mesh->field_count; j++) {
            double fraction = constrains(mesh, i, j) || fields_are_coupled(mesh, i, j)
                                  ? MIN_COMPONENT_FRACTION
                                  : constrains(mesh, j, i) * MIN_VARIATION;
            if (fraction > 0)
                sizes[i] =
                    fmax(sizes[i], fraction * sqrt(moments[j].variance) * units[j] / units[i]);
        }
    }
}

void fields_add_squares(FieldModes modes, int first_mode, double weight, double *squares) {
    const HybridMesh *mesh = modes.mesh;
    for (int field = 0; field < mesh->field_count; field++)
        for (int i = 0; i < mesh->cell_count; i++)
            for (int mode = first_mode; mode < modes.count; mode++) {
                const HybridCell *cell = mesh->cells[i];
                const double *coefficients = modes_get_coefficients(modes, mode, cell, field);
                squares[field] += weight * fields_get_cell_weight(mesh, cell, field) *
                                  cblas_ddot(count_coefficients(mesh, cell, field), coefficients, 1,
                                             coefficients, 1);
            }
}

void fields_add_change(FieldModes change, double weight, double *squares) {
    const HybridMesh *mesh = change.mesh;
    for (int mode = 0; mode < change.count; mode++) {
        FieldMoments moments[MAX_WEAK_FIELDS] = {};
        fields_add_moments(
            (FieldModes){mesh, change.values + (size_t)mode * mesh->unknown_count, 1}, 1, moments);
        for (int i = 0; i < mesh->field_count; i++)
            squares[i] +=
                weight * (moments[i].variance + (mesh->problem->fields[i].has_free_constant
                                                     ? 0
                                                     : moments[i].mean * moments[i].mean));
    }
}

void fields_add_bound_excess(const HybridMesh *mesh, const double *values, int count, double weight,
                             double *squares) {
    for (int field = 0; field < mesh->field_count; field++) {
        const Field *bounds = &mesh->problem->info->fields[field];
        for (int i = 0;
             i < mesh->cell_count * count && (isfinite(bounds->low) || isfinite(bounds->high));
             i++) {
            const HybridCell *cell = mesh->cells[i / count];
            const PointSet *points = cell->points;
            const double *coefficients = values + (size_t)(i % count) * mesh->unknown_count +
                                         locate_coefficients(cell, field);
            for (int k = 0; k < points->count; k++) {
                double value = cblas_ddot(count_coefficients(mesh, cell, field), cell->table + k,
                                          points->stride, coefficients, 1);
                double excess = points->root_weights[k] *
                                fmax(fmax(bounds->low - value, value - bounds->high), 0);
                squares[field] +=
                    weight / count * fields_get_cell_weight(mesh, cell, field) * excess * excess;
            }
        }
    }
}

double fields_get_relative_norm(const HybridMesh *mesh, const double *squares,
                                const double *sizes) {
    double norm = 0;
    for (int field = 0; field < mesh->field_count; field++)
        norm = isnan(squares[field]) ? INFINITY : fmax(norm, sqrt(squares[field]) / sizes[field]);
    return norm;
}
