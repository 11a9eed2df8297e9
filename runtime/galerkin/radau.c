#include "runtime/galerkin/radau.h"

#include "abi/patch_evaluation.h"
#include "support/assume.h"

#include <lapacke.h>

enum { SIZE = MAX_STAGES + 1 };

// A root of P_s - P_(s-1), by Newton's method from its Chebyshev counterpart.
static double find_node(int count, int index) {
    double s = -cos(M_PI * (2 * index + 1) / (2 * count - 1)), table[2 * SIZE];
    double ratio = sqrt((2.0 * count + 1) / (2 * count - 1));
    for (int iteration = 0; iteration < 20 && index < count - 1; iteration++) {
        legendre_tabulate(count, 1, s, 1, table);
        s -= (table[count] - ratio * table[count - 1]) /
             (table[2 * count + 1] - ratio * table[2 * count]);
    }
    return (s + 1) / 2;
}

static void diagonalise(RadauRule *rule) {
    int n = rule->stage_count, pair = 0;
    double complex matrix[SIZE][SIZE], values[SIZE], left[SIZE][SIZE], right[SIZE][SIZE];
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            matrix[i][j] = rule->differentiation[i][j];
    LAPACKE_zgeev(LAPACK_ROW_MAJOR, 'V', 'V', n, matrix[0], SIZE, values, left[0], SIZE, right[0],
                  SIZE);
    for (int k = 0; k < n; k++) {
        if (cimag(values[k]) < 0)
            continue;
        double complex product = 0;
        for (int i = 0; i < n; i++)
            product += conj(left[i][k]) * right[i][k];
        for (int i = 0; i < n; i++) {
            rule->left[pair][i] = conj(left[i][k]) / product;
            rule->right[pair][i] = right[i][k];
        }
        rule->eigenvalues[pair++] = values[k];
    }
}

RadauRule radau_create(int stage_count) {
    ASSUME(stage_count >= 2 && stage_count <= MAX_STAGES);
    RadauRule rule = {.stage_count = stage_count};
    int n = stage_count + 1, pivots[SIZE];
    double tables[SIZE][2 * SIZE], values[SIZE][SIZE];
    for (int i = 0; i < n; i++) {
        if (i > 0)
            rule.nodes[i - 1] = find_node(stage_count, i - 1);
        legendre_tabulate(stage_count, 1, i ? 2 * rule.nodes[i - 1] - 1 : -1, 2, tables[i]);
        memcpy(values[i], tables[i], sizeof values[i]);
        rule.to_modes[i][i] = 1;
    }
    LAPACKE_dgesv(LAPACK_ROW_MAJOR, n, n, values[0], SIZE, pivots, rule.to_modes[0], SIZE);
    for (int i = 0; i < stage_count; i++) {
        rule.extrapolation[i] = -rule.to_modes[stage_count][i + 1] / rule.to_modes[stage_count][0];
        for (int j = 0; j < stage_count; j++)
            for (int k = 0; k < n; k++)
                rule.differentiation[i][j] += tables[i + 1][n + k] * rule.to_modes[k][j + 1];
    }
    diagonalise(&rule);
    return rule;
}
