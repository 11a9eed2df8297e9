#include "runtime/eigen/orthonormalise.h"

#include <cblas.h>
#include <math.h>

// The change of a mode's residual that orthogonality may cost, relative to its error.
static constexpr double MAX_ERROR_GROWTH = 30;

typedef struct {
    EigenvectorSet set;
    int size;        // the number of candidates
    double *product; // scratch
} GramSchmidt;

static double compute_inner_product(const GramSchmidt *process, const double *a, const double *b) {
    int n = process->size;
    cblas_dgemv(CblasColMajor, CblasNoTrans, n, n, 1, process->set.gram, n, b, 1, 0,
                process->product, 1);
    return cblas_ddot(n, a, 1, process->product, 1);
}

// Returns the norm that it had.
static double normalise_mode(const GramSchmidt *process, double *mode) {
    double norm = sqrt(fabs(compute_inner_product(process, mode, mode)));
    cblas_dscal(process->size, 1 / norm, mode, 1);
    return norm;
}

// Both have norm 1, and belong to the eigenvalues with these indices.
static void remove_component(const GramSchmidt *process, const double *other, int other_index,
                             double *mode, int index) {
    const EigenvectorSet *set = &process->set;
    double overlap =
        compute_inner_product(process, other, mode) / compute_inner_product(process, other, other);
    if (fabs(overlap * creal(set->eigenvalues[index] - set->eigenvalues[other_index])) <=
        MAX_ERROR_GROWTH * fmax(set->errors[index], set->errors[other_index]))
        cblas_daxpy(process->size, -overlap, other, 1, mode, 1);
}

// Of each pair u and i u, keeps the first. The modes are orthonormal over the reals.
static int select_complex_modes(Arena *arena, const GramSchmidt *process, double *weights,
                                int *sources) {
    int n = process->size, count = process->set.count, selected_count = 0;
    double *rotated = ARENA_ARRAY(arena, double, n);
    for (int i = 0; i < count && 2 * selected_count < count; i++) {
        double *mode = weights + selected_count * n;
        cblas_dcopy(n, weights + i * n, 1, mode, 1);
        for (int k = 0; k < selected_count; k++) {
            const double *other = weights + k * n;
            for (int j = 0; j < count; j++) {
                rotated[j] = -other[count + j];
                rotated[count + j] = other[j];
            }
            remove_component(process, other, sources[k], mode, i);
            remove_component(process, rotated, sources[k], mode, i);
        }
        if (normalise_mode(process, mode) > 0.5 / sqrt(count))
            sources[selected_count++] = i;
    }
    return selected_count;
}

OrthonormalModes eigen_orthonormalise(Arena *arena, EigenvectorSet set) {
    int n = set.is_complex ? 2 * set.count : set.count;
    GramSchmidt process = {set, n, ARENA_ARRAY(arena, double, n)};
    double *weights = ARENA_ARRAY(arena, double, n *set.count);
    int *sources = ARENA_ARRAY(arena, int, set.count);
    for (int i = 0; i < set.count; i++) {
        double *mode = weights + i * n;
        sources[i] = i;
        mode[i] = 1;
        for (int pass = 0; pass < 2; pass++) {
            normalise_mode(&process, mode);
            for (int k = 0; k < i; k++)
                remove_component(&process, weights + k * n, k, mode, i);
        }
        normalise_mode(&process, mode);
    }
    int count =
        set.is_complex ? select_complex_modes(arena, &process, weights, sources) : set.count;
    return (OrthonormalModes){count, sources, weights};
}
