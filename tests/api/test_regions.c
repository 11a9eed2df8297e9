// Fields on regions, and conditions on interfaces, against closed forms.
#include "tests/api/models.h"

#include <math.h>

#define PELLET_FIELDS                                                                              \
    "shape pellet = disk((0, 0), 0.5); shape clad = disk((0, 0), 1) - pellet\n"                    \
    "domain (x, y) in disk((0, 0), 1); field T in pellet; field S in clad\n"                       \
    "let k = if(inside(pellet), 2, 5)\n"                                                           \
    "-k*laplace(T) = 8; laplace(S) = 0; S = 0 on boundary\n"                                       \
    "-k*dn(T) = 4*(T - S) on interface(pellet, clad)\n"

#define LAYERS                                                                                     \
    "shape lower = rect((0, 0), (1, 1)); shape upper = rect((0, 1), (1, 2))\n"                     \
    "domain x in [0, 1], y in [0, 2]; field T in lower; field S in upper\n"

static void a_curved_interface_has_a_contact_resistance([[maybe_unused]] void **state) {
    pdec_model *model =
        solve_converged(PELLET_FIELDS "k*dn(T) = 5*dn(S) on interface(pellet, clad)");
    const double centre[] = {0, 0}, edge[] = {0.3, 0.4};
    assert_near(evaluate_at(model, "T", centre), 0.75 + 0.2 * M_LN2, 1e-8);
    assert_true(isnan(evaluate_at(model, "S", centre)));
    assert_near(evaluate_at(model, "T - S", edge), 0.5, 1e-8);
    assert_near(evaluate_at(model, "integral(k*dn(T) on interface(pellet, clad))", edge), -2 * M_PI,
                1e-7);
    assert_near(evaluate_at(model, "integral(k*dn(S) on interface(clad, pellet))", edge), 2 * M_PI,
                1e-7);
    assert_near(evaluate_at(model, "mean(S)", edge), 0.1 - M_LN2 / 15, 1e-8);
    assert_near(evaluate_at(model, "integral(1 on boundary(clad))", edge), 3 * M_PI, 1e-10);
    pdec_model_free(model);
}

// The first tree has the corner within a side of a leaf.
static void refinement_finds_a_corner_off_the_bisections([[maybe_unused]] void **state) {
    pdec_model *model = solve_converged(
        "domain (x, y) in rect((0, 0), (2, 1)) - rect((1, 0), (2, 0.4)); field u\n"
        "let X = x - 1, Y = y - 0.4, f = norm((X, Y))^(2/3)*cos(2/3*atan2(X + Y, Y - X))\n"
        "laplace(u) = 0; u = f on boundary; solve { tolerance = 1e-4 }");
    assert_near(evaluate_at(model, "u - f", (double[]){0.99, 0.41}), 0, 1e-4);
    pdec_model_free(model);
}

static void one_condition_for_two_fields_is_not_unique([[maybe_unused]] void **state) {
    pdec_model *model = compile_model(PELLET_FIELDS);
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_NOT_CONVERGED);
    assert_non_null(strstr(format_json(model), "not unique"));
    pdec_model_free(model);
}

static void a_derivative_is_read_on_the_side_of_the_first_region([[maybe_unused]] void **state) {
    pdec_model *model = solve_converged(
        "shape lower = rect((0, 0), (1, 1)); shape upper = rect((0, 1), (1, 2))\n"
        "domain x in [0, 1], y in [0, 2]; field T; div(if(y < 1, 1, 3)*grad(T)) = 0\n"
        "T = 2*y on y = 0 or y = 2; dn(T) = 0 on x = 0 or x = 1");
    const double point[] = {0, 0};
    assert_near(evaluate_at(model, "integral(dn(T) on interface(lower, upper))", point), 3, 1e-9);
    assert_near(evaluate_at(model, "integral(dn(T) on interface(upper, lower))", point), -1, 1e-9);
    pdec_model_free(model);
}

static void slices_select_parts_of_a_region_boundary([[maybe_unused]] void **state) {
    pdec_model *model = solve_converged(
        LAYERS "laplace(T) = 0; laplace(S) = 0; T = x*y on boundary(lower) except y = 1\n"
               "dn(T) = x on boundary(lower) and y = 1\n"
               "S = T on boundary(upper) except boundary; S = x*y on boundary");
    assert_near(evaluate_at(model, "S", (double[]){0.3, 1.5}), 0.45, 1e-9);
    pdec_model_free(model);
}

static void regions_meet_across_a_periodic_end([[maybe_unused]] void **state) {
    pdec_model *model = solve_converged(
        "shape left = rect((0, 0), (1, 1)); shape right = rect((1, 0), (2, 1))\n"
        "domain x in [0, 2], y in [0, 1]; periodic x; field T in left; field S in right\n"
        "let w = sin(pi*x + 1)*exp(pi*y); laplace(T) = 0; laplace(S) = 0\n"
        "T = w on boundary; S = w on boundary\n"
        "(T, dn(T)) = (S, dn(S)) on interface(left, right)");
    assert_near(evaluate_at(model, "S - w", (double[]){1.9, 0.5}), 0, 1e-7);
    pdec_model_free(model);
}

static void regions_hold_in_time([[maybe_unused]] void **state) {
    pdec_model *model = solve_converged(
        LAYERS "time t in [0, 1]; let w = t + y^2/2; solve { ansatz = patches }\n"
               "T_t = laplace(T); S_t = laplace(S); T = w at t = 0; S = w + 1 at t = 0\n"
               "T = w on boundary; S = w + 1 on boundary\n"
               "(S - T, dn(S)) = (dn(T), dn(T)) on interface(lower, upper)");
    assert_near(evaluate_at(model, "S - w", (double[]){0.5, 1.2, 0.7}), 1, 1e-8);
    pdec_model_free(model);
}

static void a_network_solves_fields_on_regions([[maybe_unused]] void **state) {
    pdec_model *model = solve_converged(
        LAYERS "laplace(T) = 0; laplace(S) = 0; T = y on boundary; S = y/2 + 1.5 on boundary\n"
               "(S - T, 2*dn(S)) = (dn(T), dn(T)) on interface(lower, upper)\n"
               "network { depth = 2; width = 6 }; solve { tolerance = 1e-3 }");
    const double point[] = {0.5, 1.5};
    assert_near(evaluate_at(model, "S", point), 2.25, 1e-3);
    assert_true(isnan(evaluate_at(model, "T", point)));
    assert_near(evaluate_at(model, "mean(T)", point), 0.5, 1e-3);
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_curved_interface_has_a_contact_resistance),
        scratch_test(refinement_finds_a_corner_off_the_bisections),
        scratch_test(one_condition_for_two_fields_is_not_unique),
        scratch_test(a_derivative_is_read_on_the_side_of_the_first_region),
        scratch_test(slices_select_parts_of_a_region_boundary),
        scratch_test(regions_meet_across_a_periodic_end),
        scratch_test(regions_hold_in_time),
        scratch_test(a_network_solves_fields_on_regions),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
