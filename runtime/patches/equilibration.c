#include "runtime/patches/equilibration.h"

#include <math.h>

// The cost of matching a field with an equation that does not read it.
static constexpr double MISSING_COST = 1e6;

// The state of the Hungarian method. Column `size` is the root of each augmenting path.
typedef struct {
    const double *costs;
    int size;
    double *row_potentials, *potentials, *distances;
    int *rows, *previous;
    bool *is_reached;
} Assignment;

// One step of Dijkstra's algorithm from the column `current`. Returns the nearest unreached column.
static int reach_next_column(const Assignment *state, int current) {
    int size = state->size, row = state->rows[current], next = size;
    state->is_reached[current] = true;
    for (int column = 0; column < size; column++) {
        if (state->is_reached[column])
            continue;
        double cost = state->costs[row * size + column] - state->row_potentials[row] -
                      state->potentials[column];
        if (cost < state->distances[column]) {
            state->distances[column] = cost;
            state->previous[column] = current;
        }
        if (next == size || state->distances[column] < state->distances[next])
            next = column;
    }
    double delta = state->distances[next];
    for (int column = 0; column <= size; column++)
        if (state->is_reached[column]) {
            state->row_potentials[state->rows[column]] += delta;
            state->potentials[column] -= delta;
        } else {
            state->distances[column] -= delta;
        }
    return next;
}

// The assignment of least cost in a square matrix, by shortest augmenting paths (the Hungarian
// method). Returns the row of each column.
static int *solve_assignment(Arena *arena, const double *costs, int size) {
    Assignment state = {.costs = costs,
                        .size = size,
                        .row_potentials = ARENA_ARRAY(arena, double, size),
                        .potentials = ARENA_ARRAY(arena, double, size + 1),
                        .distances = ARENA_ARRAY(arena, double, size + 1),
                        .rows = ARENA_ARRAY(arena, int, size + 1),
                        .previous = ARENA_ARRAY(arena, int, size + 1),
                        .is_reached = ARENA_ARRAY(arena, bool, size + 1)};
    int *rows = state.rows;
    for (int column = 0; column < size; column++)
        rows[column] = -1;
    for (int row = 0; row < size; row++) {
        for (int column = 0; column <= size; column++) {
            state.distances[column] = INFINITY;
            state.is_reached[column] = false;
        }
        int current = size;
        for (rows[size] = row; rows[current] >= 0;)
            current = reach_next_column(&state, current);
        for (; current != size; current = state.previous[current])
            rows[current] = rows[state.previous[current]];
    }
    return rows;
}

// gains[f * n + g] is the least log(scale f) - log(scale g) at which f still dominates its
// equation.
static double *compute_gains(Arena *arena, const double *symbols, int row_count, int n) {
    int size = row_count > n ? row_count : n;
    double *costs = ARENA_ARRAY(arena, double, size *size),
           *gains = ARENA_ARRAY(arena, double, n *n);
    for (int row = 0; row < size; row++)
        for (int field = 0; field < n; field++) {
            double cost = row < row_count ? -log(symbols[row * n + field]) : INFINITY;
            costs[row * size + field] = isfinite(cost) ? cost : MISSING_COST;
        }
    const int *rows = solve_assignment(arena, costs, size);
    for (int f = 0; f < n; f++)
        for (int g = 0; g < n; g++) {
            const double *row = costs + rows[f] * size;
            gains[f * n + g] =
                row[f] == MISSING_COST || row[g] == MISSING_COST ? -INFINITY : row[f] - row[g];
        }
    for (int k = 0; k < n; k++) // Floyd-Warshall
        for (int f = 0; f < n; f++)
            for (int g = 0; g < n && isfinite(gains[f * n + k]); g++)
                gains[f * n + g] = fmax(gains[f * n + g], gains[f * n + k] + gains[k * n + g]);
    return gains;
}

void equilibrate_fields(Arena *arena, const double *symbols, int row_count, int field_count,
                        const int *orders, double *scales) {
    int n = field_count, highest = 0;
    const double *gains = compute_gains(arena, symbols, row_count, n);
    double *logs = ARENA_ARRAY(arena, double, n);
    bool *is_fixed = ARENA_ARRAY(arena, bool, n);
    for (int f = 0; f < n; f++)
        highest = orders[f] > highest ? orders[f] : highest;
    for (int f = 0; f < n; f++) {
        logs[f] = log(scales[f]);
        is_fixed[f] = orders[f] == highest;
        for (int g = 0; g < n && is_fixed[f]; g++)
            if (orders[g] == highest)
                logs[f] = fmax(logs[f], log(scales[g]) + gains[f * n + g]);
    }
    for (int f = 0; f < n; f++) {
        for (int g = 0; g < n && !is_fixed[f]; g++)
            if (is_fixed[g])
                logs[f] =
                    fmax(fmin(logs[f], logs[g] - gains[g * n + f]), logs[g] + gains[f * n + g]);
        is_fixed[f] = true;
    }
    for (int f = 0; f < n; f++)
        scales[f] = exp(logs[f]);
}
