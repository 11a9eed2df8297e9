// Branch and bound on boxes: locates where one expression varies on a small scale.
#pragma once

#include "ir/analysis/interval.h"
#include "ir/analysis/probe.h"

enum { MAX_SEARCH_AXES = 4 };

typedef enum {
    SEARCH_PEAK,   // exp(argument), near its maximum
    SEARCH_POWER,  // argument^exponent for a large exponent, near its maximum
    SEARCH_POLE,   // 1/argument, near a minimum of |argument| that is not 0
    SEARCH_BAND,   // the argument lies in `band`
    SEARCH_REGION, // a small set where a condition holds or fails, or where two conditions differ
} SearchKind;

typedef struct {
    SearchKind kind;
    const Expr *arguments[2]; // at most MAX_SEARCH_AXES coordinates; the second may be nullptr
    double exponent;          // of SEARCH_POWER
    Interval band;            // of SEARCH_BAND
    double max_variation;     // of SEARCH_BAND: the range of the argument in one resolved cell
    ExprList users;           // of SEARCH_REGION: a region counts if one of these differs in it
    bool may_be_guard;        // of SEARCH_REGION: ignore it if it is as thin in space as `r < 1e-8`
} FeatureQuery;

// A box over the query's axes, in increasing order.
typedef struct {
    Interval ranges[MAX_SEARCH_AXES];
    double resolution[MAX_SEARCH_AXES];
} FeatureCell;

typedef struct {
    FeatureCell *cells;
    int count;
    AxisMask axes;
    bool is_coarse; // `max_cells` was reached, so cells are larger than their resolution
} FeatureCells;

// Searches `box` (one Interval per axis), and counts its work against the graph's limit.
FeatureCells feature_search(Arena *arena, const Probe *probe, const FeatureQuery *query,
                            const Interval *box, int max_cells);
