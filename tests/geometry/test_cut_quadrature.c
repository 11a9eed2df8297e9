// Rules on boxes that quadrics cut, against closed forms.
#include "geometry/cut/quadrature.h"
#include "support/random.h"
#include "tests/testing.h"

#include <math.h>

// The squares of the coordinates in a bit mask, less 1.
static double evaluate_round_level(const void *context, const double *point) {
    double level = -1;
    for (int axis = 0; axis < 3; axis++)
        level += *(const unsigned *)context >> axis & 1U ? point[axis] * point[axis] : 0;
    return level;
}

typedef struct {
    double volume, area;
} Measures;

// Of the intersection of the solids, and of the first one's surface on it, within the box.
static void add_measures(const GaussTable *gauss, AxisBox box, const unsigned *masks,
                         int mask_count, Measures *total) {
    Arena arena = {0};
    ImplicitSurface surfaces[2];
    for (int k = 0; k < mask_count; k++)
        assert_true(
            implicit_fit(&arena, 3, &box, 2, evaluate_round_level, &masks[k], &surfaces[k]));
    CutBox cut = {gauss, box, surfaces, mask_count, 12, true};
    CutRule rule = cut_box_integrate(&arena, &cut, -1);
    for (const CutNode *node = rule.nodes; node < rule.nodes + rule.count; node++)
        total->volume += cut_get_signs(surfaces, mask_count, node->x) == 0 ? node->weight : 0;
    rule = cut_box_integrate_surface(&arena, &cut, 0);
    for (const CutNode *node = rule.nodes; node < rule.nodes + rule.count; node++)
        total->area += cut_get_signs(surfaces, mask_count, node->x) >> 1 == 0 ? node->weight : 0;
    arena_free(&arena);
}

// Sums over eight boxes that meet at a random point near the centre.
static Measures measure_solid(Random *random, const unsigned *masks, int mask_count) {
    Arena arena = {0};
    const GaussTable *gauss = gauss_table_create(&arena);
    double split[3];
    for (int axis = 0; axis < 3; axis++)
        split[axis] = 0.6 * random_uniform(random) - 0.3;
    Measures total = {};
    for (int corner = 0; corner < 8; corner++) {
        AxisBox box = {{-1.2, -1.2, -1.2}, {1.1, 1.1, 1.1}};
        for (int axis = 0; axis < 3; axis++)
            (corner >> axis & 1 ? box.low : box.high)[axis] = split[axis];
        add_measures(gauss, box, masks, mask_count, &total);
    }
    arena_free(&arena);
    return total;
}

static void measures_a_ball(void **) {
    Random random = {1};
    for (int trial = 0; trial < 2; trial++) {
        Measures ball = measure_solid(&random, (unsigned[]){7}, 1);
        assert_near(ball.volume, 4 * M_PI / 3, 1e-6);
        assert_near(ball.area, 4 * M_PI, 1e-5);
    }
}

static void measures_the_intersection_of_two_cylinders(void **) {
    Random random = {2};
    for (int trial = 0; trial < 2; trial++) {
        Measures solid = measure_solid(&random, (unsigned[]){3, 6}, 2);
        assert_near(solid.volume, 16.0 / 3, 1e-5);
        assert_near(solid.area, 8, 1e-4);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(measures_a_ball),
        cmocka_unit_test(measures_the_intersection_of_two_cylinders),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
