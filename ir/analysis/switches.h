// Normalises piecewise expressions of the coordinates into comparisons of smooth expressions.
#pragma once

#include "ir/analysis/probe.h"
#include "ir/node_map.h"

// Ready once `probe`, `samples` and the map's arena are set.
typedef struct {
    const Probe *probe;
    ProbePoints samples; // of the whole domain
    NodeMap exposed;
    int split_count;
    bool limit_exceeded; // MAX_SPLITS or MAX_LEVELS was exceeded, so the results are incomplete
} Switches;

// An equivalent expression in which `sign` and `floor` of coordinates are `if`s, and no coordinate
// comparison contains an `if`, `abs`, `min` or `max`.
const Expr *switches_expose(Switches *switches, const Expr *expr);

// Whether the node compares coordinates, and no field.
bool is_coordinate_comparison(const Expr *expr);

// A smooth expression that changes sign where an exposed comparison does. A tie goes with the
// positive side, as in a network: so `a <= b` holds where it is positive, and `a < b` where not.
const Expr *comparison_level(Graph *graph, const Expr *comparison);
