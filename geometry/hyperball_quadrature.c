// A product of Gauss-Gegenbauer rules of n nodes, which is exact for polynomials of degree 2n - 1,
// or Sobol points where the budget allows too few nodes for that.
#include "geometry/hyperball_quadrature.h"

#include "geometry/cube.h"

enum { MAX_RULE_NODES = 64, BISECTION_STEPS = 56 };

// On [-1, 1]. The weights sum to 1.
typedef struct {
    double nodes[MAX_RULE_NODES], weights[MAX_RULE_NODES];
} GegenbauerRule;

typedef struct {
    const Domain *domain;
    double *points, *weights;
    size_t count;
} NodeList;

// Runs the recurrence of the orthonormal polynomials for the weight (1 - t^2)^exponent. Returns
// how many roots of that of `degree` exceed t (Sturm), and stores the Christoffel function at t.
static int count_roots_above(double exponent, int degree, double t, double *christoffel) {
    double previous = 0, current = 1, coupling = 0, square_sum = 0;
    int sign_changes = 0;
    for (int k = 1; k <= degree; k++) {
        double m = 2 * (k + exponent);
        double next_coupling = sqrt(k == 1 ? 1 / (m + 1) : k * (k + 2 * exponent) / (m * m - 1));
        double next = (t * current - coupling * previous) / next_coupling;
        square_sum += current * current;
        sign_changes += (next < 0) != (current < 0);
        previous = current;
        current = next;
        coupling = next_coupling;
    }
    *christoffel = 1 / square_sum;
    return sign_changes;
}

static void fill_gegenbauer_rule(GegenbauerRule *rule, double exponent, int count) {
    for (int i = 0; i < count; i++) {
        double low = -1, high = 1;
        for (int step = 0; step < BISECTION_STEPS; step++) {
            double middle = rule->nodes[i] = (low + high) / 2;
            bool is_below = count_roots_above(exponent, count, middle, &rule->weights[i]) > i;
            *(is_below ? &low : &high) = middle;
        }
    }
}

static void add_node(NodeList *list, const Part *part, const double *cube, const double *unit,
                     double weight) {
    double *row = list->points + list->count * (size_t)domain_point_width(list->domain);
    list->weights[list->count++] = weight * part_map_intervals(list->domain, part, cube, row);
    part_write_ball_point(list->domain, part, unit, row);
}

// Each coordinate of the ball in turn is a fraction of the radius that the earlier ones leave. The
// last one of a sphere is that radius with either sign.
static void add_gauss_nodes(NodeList *list, const Part *part, int dimension, int order) {
    Arena scratch = {};
    int curved_count = part->shape_dimension;
    int sign_count = curved_count > 0 && part->section.is_on_surface ? 2 : 1;
    GegenbauerRule *rules = ARENA_ARRAY(&scratch, GegenbauerRule, dimension);
    for (int i = 0; i < dimension; i++)
        fill_gegenbauer_rule(&rules[i],
                             i < curved_count ? (curved_count - i - sign_count) / 2.0 : 0, order);
    double measure = ball_section_get_measure(&part->section) / sign_count;
    size_t count = (size_t)pow(order, dimension);
    for (size_t node = 0; node < count; node++) {
        double cube[MAX_AXES], unit[MAX_AXES + 1], radius = 1, weight = measure;
        size_t rest = node;
        for (int i = 0; i < dimension; i++, rest /= (size_t)order) {
            double t = rules[i].nodes[rest % (size_t)order];
            weight *= rules[i].weights[rest % (size_t)order];
            cube[i] = (t + 1) / 2;
            unit[i] = radius * t;
            radius *= i < curved_count ? sqrt(1 - t * t) : 1;
        }
        for (int sign = 0; sign < sign_count; sign++) {
            unit[curved_count] = sign ? -radius : radius;
            add_node(list, part, cube, unit, weight);
        }
    }
    arena_free(&scratch);
}

static void add_sobol_nodes(NodeList *list, const Part *part, int dimension, size_t count) {
    Arena scratch = {};
    CubePoints cube = {ARENA_ARRAY(&scratch, double, count *(size_t)dimension), count, dimension,
                       dimension};
    cube_fill_sobol(&cube, sobol_create_axes(&scratch, dimension), (Random){list->count});
    double weight = ball_section_get_measure(&part->section) / (double)count;
    for (size_t i = 0; i < count; i++) {
        double unit[MAX_AXES];
        ball_section_map_uniformly(&part->section, cube.rows + i * (size_t)dimension, unit);
        add_node(list, part, cube.rows + i * (size_t)dimension, unit, weight);
    }
    arena_free(&scratch);
}

Quadrature hyperball_create_quadrature(Arena *arena, const Domain *domain, SetCharts charts,
                                       size_t budget) {
    int dimension = charts.dimension;
    double chart_budget = fmax((double)budget / charts.count, 1);
    double sign_count = charts.items->part->section.is_on_surface ? 2 : 1;
    int order =
        (int)clamp(pow(chart_budget / sign_count, 1 / fmax(dimension, 1)), 3, MAX_RULE_NODES);
    // An error is estimated with a quarter of the budget, which must then give another rule.
    bool is_gauss = dimension <= 3 || (order > 3 && pow(1 + 1.0 / order, dimension) <= 4);
    size_t count = (size_t)(is_gauss ? 2 * pow(order, dimension) : exp2(round(log2(chart_budget))));
    size_t capacity = count * (size_t)charts.count;
    NodeList list = {domain,
                     ARENA_ARRAY(arena, double, capacity *(size_t)domain_point_width(domain)),
                     ARENA_ARRAY(arena, double, capacity), 0};
    for (int i = 0; i < charts.count; i++)
        if (is_gauss)
            add_gauss_nodes(&list, charts.items[i].part, dimension, order);
        else
            add_sobol_nodes(&list, charts.items[i].part, dimension, count);
    return (Quadrature){list.count, list.points, list.weights};
}
