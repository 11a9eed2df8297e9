// Declarations of fields on regions, and the errors of regions and interfaces.
#include "sema/check.h"
#include "tests/sema/sema_fixture.h"

#define REGIONS                                                                                    \
    "domain x in [0, 2], y in [0, 1]\n"                                                            \
    "shape a = rect((0, 0), (1, 1)); shape b = rect((1, 0), (2, 1))\n"                             \
    "shape core = disk((0.5, 0.5), 0.2); field T in a; field S in b; field c in core\n"

static void a_field_takes_a_region_and_bounds(void **state) {
    const ProblemInfo *info =
        compile_valid(*state, REGIONS "field (u, v) in a; field q in [0, 1] in b\n"
                                      "complex field p in core; let interface = 1");
    assert_ptr_equal(info->fields[4].region, info->fields[0].region);
    assert_ptr_equal(info->fields[5].region, info->fields[1].region);
    assert_near(info->fields[5].high, 1, 0);
    assert_ptr_equal(info->fields[7].region, info->fields[2].region);
}

static void a_field_under_an_if_does_not_restrict_its_term(void **state) {
    SemaFixture *fixture = *state;
    compile_valid(fixture, REGIONS "laplace(T) = if(inside(core), c, 0); laplace(T) = c");
    assert_true(value_of(fixture, fixture->problem->terms[0].where) != 0);
    assert_true(fixture->problem->terms[0].where != fixture->problem->terms[1].where);
}

static void an_edge_without_a_condition_gets_a_warning(void **state) {
    SemaFixture *fixture = *state;
    compile_valid(fixture, REGIONS "laplace(T) = 0; T = 0 on boundary");
    check_well_posedness(fixture->problem, &fixture->diagnostics);
    assert_true(has_message(fixture, SEVERITY_WARNING, "lacks a condition, for example at x = 1,"));
}

static void mistakes_name_their_cause(void **state) {
    static const ErrorCase cases[] = {
        {REGIONS "T = S", "`T` and `S` have no region in common"},
        {REGIONS "c = 0 on boundary", "`c` does not exist on this set"},
        {REGIONS "c = 0 on core", "that is `boundary(SHAPE)`"},
        {REGIONS "c = S on interface(core, b)", "the regions share no surface"},
        {REGIONS "T = c on interface(a, core)", "subtract the second from the first"},
        {REGIONS "T = S on interface(a)", "`interface(FIRST, SECOND)`"},
        {REGIONS "T = S on between(a, b)", "`interface(FIRST, SECOND)`"},
        {REGIONS "T(1.5, 0.5) = 0", "reads `T` outside its region"},
        {REGIONS "laplace(T) = if(x < 0.9, c, 0)", "reads `c` outside its region"},
        {REGIONS "output m = mean(c in b)", "do not exist in its region"},
        {REGIONS "field w in disk((5, 5), 1)", "within the domain"},
        {REGIONS "field w(x) in a", "must depend on y"},
        {REGIONS "field w in a in b", "at most one region"},
        {REGIONS "complex field w in [0, 1]", "takes no bounds"},
    };
    assert_error_cases(*state, cases, COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEMA_TEST(a_field_takes_a_region_and_bounds),
        SEMA_TEST(a_field_under_an_if_does_not_restrict_its_term),
        SEMA_TEST(an_edge_without_a_condition_gets_a_warning),
        SEMA_TEST(mistakes_name_their_cause),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
