// libpdec_runtime on objects made with `train`, against the JIT.
#include "support/text.h"
#include "tests/backend/aot/objects.h"

static const pdec_object_options TRAIN = {.train = true};
static const pdec_train_options ONE_THREAD = {.threads = 1};

// Uses every struct that an object embeds: a shape, sets, a table, an unknown, an integral, a point
// filter and an interface.
static const char EVERYTHING[] =
    "shape hole = disk((0.3, 0.3), 0.1)\n"
    "domain (x, y) in polygon((0, 0), (1, 0), (1, 1), (0, 1)) - hole\n"
    "field u\nunknown D = 2 in [0, 5]\ndata obs = \"obs.csv\"\n"
    "div(if(x < 0.6, 1, 3)*grad(u)) = D weight 1 + x\n"
    "u = 0 on boundary except hole where y < 0.9\n"
    "integral(dn(u) on hole) = 1\nu = obs.u on obs\n"
    "network { depth = 1; width = 5; fourier = 2 }\nsample { pde = 40; bc = 20 }\n"
    "train adam { steps = 5 }\ntrain lbfgs { steps = 3 }\ntrain gauss_newton { steps = 3 }\n";

static double network_at(const pdec_network *network, const double *point) {
    double value = 0;
    assert_non_null(network);
    assert_int_equal(pdec_network_eval(network, 1, point, &value, nullptr), 0);
    return value;
}

static void stages_give_what_the_jit_gives(void **state) {
    (void)state;
    write_text("obs.csv", "x,y,u\n0.1,0.8,1\n0.9,0.2,\n0.7,0.7,2\n");
    pdec_model *model = compile_model(EVERYTHING);
    Object object = compile_object(model, TRAIN);
    assert_null(object.eval);
    pdec_set_threads(model, 1);
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_FINISHED);
    const double point[] = {0.8, 0.4};
    double u = evaluate_at(model, "u", point), unknown = evaluate_at(model, "D", point);
    double loss = model->run.summary.terms[0].loss;
    // The object must hold no pointer into the compiler's memory.
    pdec_model_free(model);

    pdec_network *network = pdec_train(object.training(), &ONE_THREAD, stderr);
    assert_near(network_at(network, point), u, 1e-9);
    pdec_train_report report = pdec_network_report(network);
    assert_int_equal(report.status, PDEC_TRAIN_FINISHED);
    assert_int_equal(report.term_count, 5);
    assert_near(report.losses[0], loss, 1e-9 * loss);
    assert_near(report.unknowns[0], unknown, 1e-9);
    pdec_network_free(network);
}

static void the_automatic_solver_keeps_to_the_objects_network(void **state) {
    (void)state;
    pdec_model *model = compile_model("time t in [0, 1]\nfield u\nu_t = -u\nu = 1 at t = 0\n"
                                      "sample { pde = 64 }\n");
    Object object = compile_object(model, TRAIN);
    pdec_model_free(model);
    assert_contains(read_bytes("model.h").text, "gated 3 x 20 tanh");
    pdec_network *network = pdec_train(object.training(), &ONE_THREAD, stderr);
    assert_non_null(network);
    assert_int_equal(pdec_network_report(network).status, PDEC_TRAIN_CONVERGED);
    double t = 0.5, u = 0, slope = 0;
    assert_int_equal(pdec_network_eval(network, 1, &t, &u, &slope), 0);
    assert_near(u, exp(-t), 1e-5);
    assert_near(slope, -exp(-t), 1e-4);
    pdec_network_free(network);
}

static bool stop_at_once(long step, double loss, void *context) {
    *(double *)context = loss;
    return step < 1;
}

static void a_model_is_the_first_guess_and_a_callback_interrupts(void **state) {
    (void)state;
    pdec_model *model = solve_model(SINE_PROBLEM QUICK_STAGE);
    Object object = compile_object(model, TRAIN);
    pdec_model_free(model);
    assert_non_null(object.eval);
    double loss = NAN;
    pdec_train_options options = {.threads = 1, .progress = stop_at_once, .context = &loss};
    pdec_network *network = pdec_train(object.training(), &options, nullptr);
    assert_near(network_at(network, (double[]){0.5}), sin(0.5), 1e-4);
    assert_int_equal(pdec_network_report(network).status, PDEC_TRAIN_INTERRUPTED);
    assert_near(loss, 0, 1e-6);
    pdec_network_free(network);
}

static void check_refusal(const ObjectTraining *training, pdec_train_options options,
                          const char *expected) {
    Text text;
    assert_null(pdec_train(training, &options, text_open(&text)));
    assert_contains(text_close(&text, scratch_arena()), expected);
}

static void failures_are_explained(void **state) {
    (void)state;
    pdec_model *model = compile_model(SINE_PROBLEM "root: u = sqrt(x - 2) at x = 1\n" QUICK_STAGE);
    const ObjectTraining *training = compile_object(model, TRAIN).training();
    pdec_model_free(model);
    check_refusal(training, ONE_THREAD, "term 'root' or its derivative is not finite at x = 1");
    check_refusal(training, (pdec_train_options){.seed = -1}, "solve.seed must be at least 0");
    check_refusal(nullptr, ONE_THREAD, "this processor lacks instructions");
    check_refusal(&(ObjectTraining){.abi = training->abi + 1}, ONE_THREAD, "made by another pdec");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        object_test(stages_give_what_the_jit_gives),
        object_test(the_automatic_solver_keeps_to_the_objects_network),
        object_test(a_model_is_the_first_guess_and_a_callback_interrupts),
        object_test(failures_are_explained),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
