// Tables with units or no header in saved models, and the range check of material laws.
#include "tests/api/models.h"

#include <stdio.h>

static void units_and_rows_survive_saving([[maybe_unused]] void **state) {
    write_text("lab.csv", "T [degC],k [kW/(m*K)]\n0,1\n100,3\n");
    write_text("outline.dat", "plate\n0 0\n2 0\n0 2\n");
    pdec_model *model =
        solve_model("domain (x, y) in polygon(\"outline.dat\"); field u; data lab = \"lab.csv\"\n"
                    "let k = interpolate(lab.k, lab.T, 25 [degC] + 0*x); u = 1\n"
                    "network { depth = 1; width = 2 }; train adam { steps = 1 }");
    assert_true(pdec_save(model, "model.safetensors", nullptr));
    pdec_model_free(model);
    assert_true(remove("lab.csv") == 0 && remove("outline.dat") == 0);
    model = load_model("model.safetensors");
    assert_near(evaluate_at(model, "k*integral(1)", (double[]){0.5, 0.5}), 3000, 1e-9);
    pdec_model_free(model);
}

static pdec_status solve_with_law(const char *terms) {
    write_text("lab.csv", "T,k\n0,1\n1,2\n");
    pdec_model *model =
        compile_model(arena_format(scratch_arena(),
                                   "domain x in [0, 1]; field T; data lab = \"lab.csv\"; let k = "
                                   "interpolate(lab.k, lab.T, T)\n"
                                   "%s; T(0) = 0; solve { tolerance = 1e-2 }",
                                   terms));
    pdec_status status = pdec_solve(model, nullptr, scratch_messages());
    if (status == PDEC_CONVERGED)
        assert_near(evaluate_at(model, "T", (double[]){0.5}), sqrt(2.5) - 1, 1e-2);
    pdec_model_free(model);
    return status;
}

static void leaving_the_range_of_a_law_is_not_converged([[maybe_unused]] void **state) {
    assert_int_equal(solve_with_law("div(k*grad(T)) = 0; T(1) = 1"), PDEC_CONVERGED);
    assert_int_equal(solve_with_law("T_x = if(x < 0.9, 1.5/k, 9*(x - 0.9) + 1.5/sqrt(3.7))"),
                     PDEC_CONVERGED);
    assert_lacks(take_messages(), "leaves the range");
    assert_int_equal(solve_with_law("k*T_x = 2"), PDEC_NOT_CONVERGED);
    assert_contains(take_messages(),
                    "the argument leaves the range [0, 1] of column 'T' of lab.csv at x = ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(units_and_rows_survive_saving),
        scratch_test(leaving_the_range_of_a_law_is_not_converged),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
