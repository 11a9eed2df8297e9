#include "geometry/gauss.h"

void gauss_legendre(size_t count, double *nodes, double *weights) {
    double n = (double)count;
    for (size_t i = 0; i < (count + 1) / 2; i++) {
        double x = cos(M_PI * ((double)i + 0.75) / (n + 0.5)), derivative = 1, step = 1;
        for (int iteration = 0; iteration < 20 && fabs(step) > 1e-15; iteration++) {
            double value = x, previous = 1;
            for (size_t degree = 2; degree <= count; degree++) {
                double k = (double)degree,
                       next = ((2 * k - 1) * x * value - (k - 1) * previous) / k;
                previous = value;
                value = next;
            }
            derivative = n * (x * value - previous) / (x * x - 1);
            step = value / derivative;
            x -= step;
        }
        nodes[i] = (1 - x) / 2;
        nodes[count - 1 - i] = (1 + x) / 2;
        weights[i] = weights[count - 1 - i] = 1 / ((1 - x * x) * derivative * derivative);
    }
}

static int count_panels(int count) {
    return count <= MAX_GAUSS_ORDER ? 1 : (count + MAX_GAUSS_ORDER - 1) / MAX_GAUSS_ORDER;
}

int gauss_round_node_count(int count) {
    int panels = count_panels(count);
    return (count + panels - 1) / panels * panels;
}

double gauss_get_node(GaussRules *rules, int count, int index, double *weight) {
    int panels = count_panels(count), order = count / panels, panel = index / order;
    if (rules->weights[order][0] == 0)
        gauss_legendre((size_t)order, rules->nodes[order], rules->weights[order]);
    *weight *= rules->weights[order][index % order] / panels;
    return (panel + rules->nodes[order][index % order]) / panels;
}

double chart_compute_measure(GaussRules *rules, const Chart *chart, int count) {
    int across = chart->kind == CHART_COLUMN ? count : 1;
    double measure = 0;
    for (int i = 0; i < count * across; i++) {
        double weight = 1, cube[3] = {0, 0, 0.5};
        cube[0] = gauss_get_node(rules, count, i / across, &weight);
        cube[1] = gauss_get_node(rules, across, i % across, &weight);
        Vec point;
        measure += weight * chart_map_point(chart, cube, &point);
    }
    return measure;
}

int chart_choose_gauss_order(GaussRules *rules, const Chart *chart, int chart_count,
                             double *measure) {
    static const int orders[] = {1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512};
    double max_count = chart->kind == CHART_COLUMN ? clamp(sqrt(4000.0 / chart_count), 6, 48)
                                                   : clamp(20000.0 / chart_count, 16, 512);
    // A column may be empty except near one corner, which a low order would miss.
    size_t i = chart->kind == CHART_COLUMN && chart->is_cosine_across ? 2 : 0;
    *measure = chart_compute_measure(rules, chart, orders[i]);
    for (; i + 1 < COUNT_OF(orders) && orders[i + 1] <= max_count; i++) {
        double coarse = *measure;
        *measure = chart_compute_measure(rules, chart, orders[i + 1]);
        if (fabs(*measure - coarse) < 1e-10 * *measure)
            break;
    }
    return orders[i];
}
