// Point location and evaluation for a PatchSolution. Inline, since shared objects use it too.
#pragma once

#include "abi/domain.h"
#include "abi/patch_solution.h"

#include <math.h>

enum { MAX_PATCH_ORDER = 8 };

// values[j * (degree + 1) + k] = d^j/dx^j sqrt(2 k + 1) P_k(s) for j <= max_order, where
// ds/dx = slope. Differentiates the three-term recurrence.
static inline void legendre_tabulate(int degree, int max_order, double s, double slope,
                                     double *values) {
    // sqrt(4 k^2 - 1) / k, and its ratio to the previous entry.
    static const double scales[MAX_PATCH_DEGREE + 1] = {0,
                                                        1.732050807568877,
                                                        1.9364916731037087,
                                                        1.9720265943665387,
                                                        1.9843134832984433,
                                                        1.98997487421324,
                                                        1.9930434571835665,
                                                        1.9948914348241342,
                                                        1.996089927833914,
                                                        1.9969111950679366,
                                                        1.9974984355438177,
                                                        1.9979328159850829,
                                                        1.9982631347136333,
                                                        1.998520162579474,
                                                        1.998724082804746,
                                                        1.9988885800753269,
                                                        1.9990231989649345,
                                                        1.999134760937227,
                                                        1.9992282461607311,
                                                        1.9993073592865873,
                                                        1.9993749023132206,
                                                        1.9994330262111442,
                                                        1.9994834043566154,
                                                        1.9995273543594638,
                                                        1.999565925116971};
    static const double ratios[MAX_PATCH_DEGREE + 1] = {0,
                                                        0,
                                                        1.1180339887498951,
                                                        1.018350154434631,
                                                        1.0062305898749055,
                                                        1.0028530728448137,
                                                        1.0015420209622192,
                                                        1.0009272139219578,
                                                        1.0006007810695148,
                                                        1.000411437993134,
                                                        1.0002940744071802,
                                                        1.0002174622185107,
                                                        1.0001653302482985,
                                                        1.0001286256356212,
                                                        1.0001020356106933,
                                                        1.0000823011400104,
                                                        1.0000673468701304,
                                                        1.000055808242921,
                                                        1.000046762842271,
                                                        1.000039571832785,
                                                        1.0000337832131312,
                                                        1.00002907103508,
                                                        1.0000251962155324,
                                                        1.0000219806789858,
                                                        1.000019289937406};
    int count = degree + 1;
    for (int j = 0; j <= max_order; j++) {
        double *row = values + j * count;
        double current = j == 0, previous = 0;
        row[0] = current;
        for (int k = 1; k <= degree; k++) {
            double source = j ? scales[k] * (j * slope) * row[k - 1 - count] : 0;
            row[k] = (scales[k] * s) * current + (source - ratios[k] * previous);
            previous = current;
            current = row[k];
        }
    }
}

// A polynomial with (degree + 1)^axis_count monomial coefficients, by Horner's rule.
static inline double monomials_evaluate(const double *coefficients, int degree, int axis_count,
                                        const double *point) {
    if (axis_count == 0)
        return coefficients[0];
    int stride = 1;
    for (int axis = 1; axis < axis_count; axis++)
        stride *= degree + 1;
    double value = 0;
    for (int k = degree; k >= 0; k--)
        value = value * point[axis_count - 1] +
                monomials_evaluate(coefficients + k * stride, degree, axis_count - 1, point);
    return value;
}

static inline int patch_cell_get_degree(const PatchSolution *solution, const PatchCell *cell,
                                        int axis) {
    return solution->simplex_axis_count > 0 && axis >= solution->simplex_axis_count
               ? solution->time_degree
               : cell->degree;
}

static inline size_t patch_cell_size(const PatchSolution *solution, const PatchCell *cell) {
    size_t size = 1;
    for (int axis = 0; axis < solution->simplex_axis_count; axis++)
        size *= (size_t)cell->degree + 1 + (size_t)axis;
    size = solution->simplex_axis_count == 3 ? size / 6 : size >> solution->simplex_axis_count / 2;
    for (int axis = solution->simplex_axis_count; axis < solution->axis_count; axis++)
        size *= (size_t)patch_cell_get_degree(solution, cell, axis) + 1;
    return size;
}

static inline const double *patch_cell_coefficients(const PatchSolution *solution,
                                                    const PatchCell *cell, int field) {
    return solution->values + cell->offset + (size_t)field * patch_cell_size(solution, cell);
}

// A branch-and-bound search. Distances are fractions of the root's box, in the maximum norm.
typedef struct {
    const PatchSolution *solution;
    const double *point;
    int field;
    AxisMask ignored_axes;                                  // along which the field is constant
    double low[MAX_SOLUTION_AXES], high[MAX_SOLUTION_AXES]; // of the node that is being visited
    const PatchCell *best;
    double best_distance;
} PatchSearch;

static inline double patch_cell_distance(const PatchSearch *search, const PatchNode *leaf,
                                         const PatchCell *cell) {
    const PatchSolution *solution = search->solution;
    double distance = 0, leaf_size = 0, local[MAX_SOLUTION_AXES] = {0};
    for (int axis = 0; axis < solution->axis_count; axis++) {
        double x = search->ignored_axes & axis_bit(axis) ? (cell->low[axis] + cell->high[axis]) / 2
                                                         : search->point[axis];
        double extent = solution->high[axis] - solution->low[axis];
        double width = search->high[axis] - search->low[axis];
        double gap = (x < cell->low[axis] ? cell->low[axis] - x : x - cell->high[axis]) / extent;
        distance = gap > distance ? gap : distance;
        leaf_size = width / extent > leaf_size ? width / extent : leaf_size;
        local[axis] = 2 * (x - search->low[axis]) / width - 1;
    }
    for (int k = 0; k < leaf->cut_count; k++) {
        const PatchCut *cut = &solution->cuts[leaf->first_cut + k];
        double level = monomials_evaluate(solution->values + cut->offset, cut->degree,
                                          solution->axis_count, local);
        double gap = ((cell->signs >> k & 1U) ? -level : level) * leaf_size;
        distance = gap > distance ? gap : distance;
    }
    // On the edge of a field's region, the cell that has the field is preferred.
    bool has_field = !isnan(*patch_cell_coefficients(solution, cell, search->field));
    return has_field ? distance : distance + 1e-10;
}

static inline void patch_search_node(PatchSearch *search, const PatchNode *node) {
    const PatchSolution *solution = search->solution;
    if (node->axis < 0) {
        for (int i = 0; i < node->cell_count; i++) {
            const PatchCell *cell = &solution->cells[node->first_cell + i];
            double distance = patch_cell_distance(search, node, cell);
            if (!search->best || distance < search->best_distance) {
                search->best = cell;
                search->best_distance = distance;
            }
        }
        return;
    }
    double offset = search->point[node->axis] - node->position;
    double gap = search->ignored_axes & axis_bit(node->axis)
                     ? 0
                     : fabs(offset) / (solution->high[node->axis] - solution->low[node->axis]);
    for (int far = 0; far < 2 && (!far || !search->best || gap < search->best_distance); far++) {
        int side = (offset >= 0) != far;
        double *bound = side ? &search->low[node->axis] : &search->high[node->axis];
        double outer = *bound;
        *bound = node->position;
        patch_search_node(search, &solution->nodes[node->children[side]]);
        *bound = outer;
    }
}

static inline PatchSearch patch_search(const PatchSolution *solution, int field,
                                       AxisMask ignored_axes, const double *point) {
    PatchSearch search = {
        .solution = solution, .point = point, .field = field, .ignored_axes = ignored_axes};
    for (int axis = 0; axis < solution->axis_count; axis++) {
        search.low[axis] = solution->low[axis];
        search.high[axis] = solution->high[axis];
    }
    patch_search_node(&search, solution->nodes);
    return search;
}

// The cell that holds the point, or the nearest. The solution must have a cell. The caller wraps
// periodic coordinates, and selects a side of an interface by moving the point slightly.
static inline const PatchCell *patch_find_cell(const PatchSolution *solution, int field,
                                               const double *point) {
    return patch_search(solution, field, 0, point).best;
}

// The values and derivatives of a cell's basis at one point, as from legendre_tabulate.
typedef struct {
    double axes[MAX_SOLUTION_AXES][(MAX_PATCH_ORDER + 1) * (MAX_PATCH_DEGREE + 1)];
} PatchBasis;

// Sums count x line_count coefficients against the factors of the first two axes.
static inline double patch_contract_rectangle(const double *coefficients, int count, int line_count,
                                              const double *const *factors) {
    // Four lines at a time, since one dot product is bound by the latency of its sum.
    int j = 0;
    double plane = 0;
    for (; j + 4 <= line_count; j += 4, coefficients += 4 * count) {
        double lines[4] = {0};
        for (int i = 0; i < count; i++)
            for (int line = 0; line < 4; line++)
                lines[line] += coefficients[line * count + i] * factors[0][i];
        for (int line = 0; line < 4; line++)
            plane += lines[line] * factors[1][j + line];
    }
    for (; j < line_count; j++, coefficients += count) {
        double line = 0;
        for (int i = 0; i < count; i++)
            line += coefficients[i] * factors[0][i];
        plane += line * factors[1][j];
    }
    return plane;
}

// The same for the products of a total degree, times each of `mode_count` factors of time.
static inline double patch_contract_simplex(const double *coefficients, int count, int axis_count,
                                            int mode_count, const double *const *factors) {
    double products[(MAX_PATCH_DEGREE + 1) * (MAX_PATCH_DEGREE + 2) * (MAX_PATCH_DEGREE + 3) / 6];
    int size = 0;
    for (int k = 0; k < (axis_count == 3 ? count : 1); k++)
        for (int j = 0; j < count - k; j++) {
            double factor = axis_count == 3 ? factors[1][j] * factors[2][k] : factors[1][j];
            for (int i = 0; i < count - k - j; i++)
                products[size++] = factors[0][i] * factor;
        }
    double sums[8] = {0};
    for (int mode = 0; mode < mode_count; mode++, coefficients += size) {
        double factor = factors[axis_count][mode];
        int i = 0;
        for (; i + 8 <= size; i += 8)
            for (int lane = 0; lane < 8; lane++)
                sums[lane] += factor * coefficients[i + lane] * products[i + lane];
        double rest = 0;
        for (; i < size; i++)
            rest += coefficients[i] * products[i];
        sums[0] += factor * rest;
    }
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) +
           ((sums[4] + sums[5]) + (sums[6] + sums[7]));
}

static inline double patch_cell_contract(const PatchSolution *solution, const PatchCell *cell,
                                         int field, const uint8_t *orders,
                                         const PatchBasis *basis) {
    static const double ones[MAX_PATCH_DEGREE + 1] = {1}; // the constant along an absent axis
    const double *factors[MAX_SOLUTION_AXES] = {ones, ones, ones, ones};
    int counts[MAX_SOLUTION_AXES] = {1, 1, 1, 1};
    for (int axis = 0; axis < solution->axis_count; axis++) {
        counts[axis] = patch_cell_get_degree(solution, cell, axis) + 1;
        factors[axis] = basis->axes[axis] + orders[axis] * counts[axis];
    }
    const double *coefficients = patch_cell_coefficients(solution, cell, field);
    if (solution->simplex_axis_count > 0)
        return patch_contract_simplex(coefficients, counts[0], solution->simplex_axis_count,
                                      solution->simplex_axis_count == 3 ? counts[3] : counts[2],
                                      factors);
    double value = 0;
    for (int l = 0; l < counts[3]; l++)
        for (int k = 0; k < counts[2]; k++, coefficients += counts[0] * counts[1])
            value += patch_contract_rectangle(coefficients, counts[0], counts[1], factors) *
                     (factors[2][k] * factors[3][l]);
    return value;
}

// The polynomial of `field` in `cell`, differentiated orders[axis] times along each axis.
static inline double patch_cell_evaluate(const PatchSolution *solution, const PatchCell *cell,
                                         int field, const uint8_t *orders, const double *point) {
    PatchBasis basis;
    for (int axis = 0; axis < solution->axis_count; axis++) {
        double slope = 2 / (cell->high[axis] - cell->low[axis]);
        legendre_tabulate(patch_cell_get_degree(solution, cell, axis), orders[axis],
                          (point[axis] - cell->low[axis]) * slope - 1, slope, basis.axes[axis]);
    }
    return patch_cell_contract(solution, cell, field, orders, &basis);
}
