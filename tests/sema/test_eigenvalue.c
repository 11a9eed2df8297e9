// Declarations of eigenvalues, and the errors of eigenproblems.
#include "tests/sema/sema_fixture.h"

#define MODES LINE "eigenvalue l[3]\n"

static void a_declaration_takes_a_count_and_a_target(void **state) {
    const ProblemInfo *info =
        compile_valid(*state, LINE "param n = 3; eigenvalue l[2*n] near -100; u_xx = l*u");
    assert_int_equal(info->eigenproblem.mode_count, 6);
    assert_near(info->eigenproblem.target, -100, 0);
}

static void contextual_words_remain_names(void **state) {
    const ProblemInfo *info =
        compile_valid(*state, LINE "param eigenvalue = 1, near = 2, mode = 3, sample = 4\n"
                                   "output loss = sample*u; loss + eigenvalue*u_xx = near*mode\n"
                                   "loss { pde = 2 }");
    assert_int_equal(info->eigenproblem.mode_count, 0);
    assert_near(info->terms[0].weight, 2, 0);
}

static void mistakes_name_their_cause(void **state) {
    static const ErrorCase cases[] = {
        {MODES "u_xx = l*u^2", "is not linear in the fields"},
        {MODES "u_xx = l*u; left: u = 1 on x = 0", "term 'left' is not homogeneous"},
        {MODES "u_xx = l^2*u", "is not affine in `l`"},
        {MODES "u_xx = l*u; integral(u^2) = 1", "modes are normalised without"},
        {MODES "u_xx = l[2]*u", "reads one given mode"},
        {MODES "u_xx = l*u; output last = l[4]", "there is no mode 4"},
        {MODES "unknown k = 1; u_xx = k*l*u", "cannot have an `unknown`"},
        {LINE "eigenvalue l[0]; u_xx = l*u", "must be 1 to 200"},
        {LINE "eigenvalue a, b; u_xx = a*u + b*u_x", "only one `eigenvalue`"},
        {"time t in [0, 1]; field u; eigenvalue l; u_t = l*u", "only coordinates of space"},
    };
    assert_error_cases(*state, cases, COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEMA_TEST(a_declaration_takes_a_count_and_a_target),
        SEMA_TEST(contextual_words_remain_names),
        SEMA_TEST(mistakes_name_their_cause),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
