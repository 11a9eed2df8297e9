// Gauss-Legendre rules, and the measure of a chart by them.
#pragma once

#include "geometry/csg/chart.h"

enum { MAX_GAUSS_ORDER = 32 };

// Rules on [0, 1], indexed by order and computed on first use. Zero-initialise it.
typedef struct {
    double nodes[MAX_GAUSS_ORDER + 1][MAX_GAUSS_ORDER];
    double weights[MAX_GAUSS_ORDER + 1][MAX_GAUSS_ORDER];
} GaussRules;

void gauss_legendre(size_t count, double *nodes, double *weights);

// `count`, rounded up to a multiple of the panel count if it exceeds MAX_GAUSS_ORDER.
int gauss_round_node_count(int count);

// Node `index` of the composite rule with `count` nodes. Multiplies `weight` by the node's weight.
double gauss_get_node(GaussRules *rules, int count, int index, double *weight);

// The measure of a chart by a rule of `count` nodes along each direction in which it varies.
double chart_compute_measure(GaussRules *rules, const Chart *chart, int count);

// The lowest order that gives the chart's measure to 1e-10, capped by a cost that falls with
// `chart_count`. Stores the measure.
int chart_choose_gauss_order(GaussRules *rules, const Chart *chart, int chart_count,
                             double *measure);
