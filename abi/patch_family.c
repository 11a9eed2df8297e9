#include "abi/patch_family.h"

#include <math.h>

size_t family_find_nearest_member(const PatchFamily *family, const double *position) {
    size_t nearest = 0;
    double least_distance = INFINITY;
    for (size_t i = 0; i < family->member_count; i++) {
        const double *other = family->positions + i * (size_t)family->sampled_count;
        double distance = 0;
        for (int k = 0; k < family->sampled_count; k++)
            distance +=
                fabs(other[k] - position[k]) / (fabs(other[k]) + fabs(position[k]) + 1e-300);
        nearest = distance < least_distance ? i : nearest;
        least_distance = fmin(least_distance, distance);
    }
    return nearest;
}
