// `output`, `guess`, means, extrema and regions.
#include "ir/analysis/fingerprint.h"
#include "tests/sema/sema_fixture.h"

static double evaluate(SemaFixture *fixture, const char *text) {
    Tensor tensor = expression_in(fixture, text);
    assert_int_equal(tensor.count, 1);
    return value_of(fixture, tensor.items[0]);
}

static void an_output_is_a_listed_let(void **state) {
    SemaFixture *fixture = *state;
    compile_valid(fixture, PLANE "output a = 2*u, G = grad(a)\nlet b = a_x\n"
                                 "output peak = maximum(b on x = 1) - minimum(b on x = 1); u = b");
    const Problem *problem = fixture->problem;
    assert_int_equal(problem->output_count, 3);
    assert_string_equal(problem->outputs[1].name, "G");
    assert_near(value_of(fixture, problem->outputs[1].value.items[1]), 4 * exp(1.3), 1e-12);
    const Expr *peak = problem->outputs[2].value.items[0];
    assert_true(peak->axes == 0 && (peak->contains & CONTAINS_EXTREMUM));
}

static void a_guess_belongs_to_its_field_and_to_the_fingerprint(void **state) {
    SemaFixture *fixture = *state;
    compile_valid(fixture, LINE "param a = 4; guess v = a*x; u = v");
    assert_null(fixture->problem->guesses[0]);
    assert_near(value_of(fixture, fixture->problem->guesses[1]), 1.2, 1e-15);
    uint64_t fingerprint = problem_compute_fingerprint(fixture->problem);
    compile_valid(fixture, LINE "param a = 5; guess v = a*x; u = v");
    assert_true(fingerprint != problem_compute_fingerprint(fixture->problem));
}

static void new_words_remain_names(void **state) {
    compile_valid(
        *state, "param output = 1, complex = 2, i = 3, mean = 4, scale = 5, re = 6\n"
                "domain x in [0, 1]; field guess; unknown D = 1in [0, 2]\n"
                "guess = output\nguess(0) = complex; output*guess = 1; output: guess = 1 on x = 1");
    assert_near(evaluate(*state, "complex*i*mean*scale*re + sum(union in 1..2, union)"), 723, 0);
}

static void means_and_regions_have_their_closed_forms(void **state) {
    SemaFixture *fixture = *state;
    compile_valid(
        fixture,
        "shape spot = disk((1, 1), 0.01), edge = disk((0, 0), 0.5)\n"
        "domain x in [0, 4], y in [0, 2]; field u; u = 1 in edge where x < 0.25; u = 2 in spot");
    assert_near(evaluate(fixture, "mean(x*y)"), 2, 1e-13);
    assert_near(evaluate(fixture, "mean((x, y^2) on x = 4)[2]"), 4.0 / 3, 1e-13);
    assert_near(evaluate(fixture, "integral(1 in spot)"), 1e-4 * M_PI, 1e-13);
    assert_near(evaluate(fixture, "integral(1 in edge + spot)"), M_PI / 16 + 1e-4 * M_PI, 1e-9);
    assert_near(evaluate(fixture, "mean(x in edge)"), 2 / (3 * M_PI), 1e-9);
    const Problem *problem = fixture->problem;
    assert_int_equal(problem->info.terms[0].kind, TERM_PDE);
    assert_near(value_of(fixture, problem->terms[0].where), 0, 0);
    compile_valid(fixture, PLANE "u = 1 in disk((0.3, 0.5), 0.1)");
    assert_near(value_of(fixture, fixture->problem->terms[0].where), 1, 0);
}

static void misuses_are_reported(void **state) {
    static const ErrorCase cases[] = {
        {LINE "guess w = 1", "`w` is not declared"},
        {LINE "unknown a = 1; guess a = 2", "`guess` is for a field, and `a` is an unknown"},
        {LINE "guess u_x = 1", "not for its derivative"},
        {LINE "guess u = v", "a guess cannot depend on a field"},
        {LINE "guess u = (1, 2)", "must be a number"},
        {LINE "guess u = 1, u = 2", "already has a guess"},
        {EVOLVING "field q(x); guess q = t", "depends on t"},
        {LINE "output f(a) = a", "`output` cannot take this form"},
        {LINE "output q = dn(u)", "an output cannot depend on the normal"},
        {LINE "u = maximum(v)", "a term cannot depend on a `maximum`"},
        {EVOLVING "output m = diff(maximum(u), t)", "cannot be differentiated"},
        {LINE "output m = maximum((u, v))", "must be a number"},
        {PLANE "output m = mean(u in disk((5, 5), 1))", "within the domain"},
        {PLANE "u = 1 in disk((5, 5), 1)", "no points"},
        {PLANE "u = 1 in v", "a shape is needed"},
        {PLANE "u = sin(x in v)", "`in` and a region belong"},
        {PLANE "u = sum(2*i in 1..3, i)", "must be a name"},
    };
    assert_error_cases(*state, cases, COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEMA_TEST(an_output_is_a_listed_let),
        SEMA_TEST(a_guess_belongs_to_its_field_and_to_the_fingerprint),
        SEMA_TEST(new_words_remain_names),
        SEMA_TEST(means_and_regions_have_their_closed_forms),
        SEMA_TEST(misuses_are_reported),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
