#include "geometry/grading.h"

#include <math.h>

static bool has_interior_slice(const Set *set, const Axis *axis, int index) {
    if (set->left)
        return has_interior_slice(set->left, axis, index) ||
               has_interior_slice(set->right, axis, index);
    return set->kind == SET_SLICE && set->axis == index && set->value > axis->low &&
           set->value < axis->high;
}

// Splits the axis into subintervals and maps each onto the whole axis: one linearly, and one
// exponentially for each layer.
static double grade_coordinate(const Axis *axis, double x) {
    double length = axis->high - axis->low;
    double fraction = (x - axis->low) / length;
    double layer_fraction = axis->layers[0] > 0 && axis->layers[1] > 0 ? 0.3 : 0.5;
    double below = axis->layers[0] > 0 ? layer_fraction : 0;
    double above = axis->layers[1] > 0 ? layer_fraction : 0;
    if (fraction <= 0 || fraction >= 1)
        return x;
    if (fraction < below)
        return axis->low +
               axis->layers[0] * expm1(fraction / layer_fraction * log1p(length / axis->layers[0]));
    if (1 - fraction < above)
        return axis->high - axis->layers[1] * expm1((1 - fraction) / layer_fraction *
                                                    log1p(length / axis->layers[1]));
    return axis->low + length * (fraction - below) / (1 - below - above);
}

void grade_points(const Domain *domain, const Set *set, size_t count, double *points) {
    size_t width = (size_t)domain_point_width(domain);
    for (int index = 0; index < domain->axis_count; index++) {
        const Axis *axis = &domain->axes[index];
        if (axis->layers[0] + axis->layers[1] == 0 || has_interior_slice(set, axis, index))
            continue;
        for (size_t i = (size_t)index; i < count * width; i += width)
            points[i] = grade_coordinate(axis, points[i]);
    }
}
