#include "tests/runtime/inverse/fit_fixture.h"

#include "support/random.h"
#include "support/text.h"

#include <lapacke.h>
#include <stdio.h>

enum { GAUSS_NEWTON_STEPS = 20, N = MAX_FIT_PARAMETERS };

static void differentiate(const Experiment *experiment, double *parameters, const double *row,
                          double *gradient) {
    for (int j = 0; j < experiment->parameter_count; j++) {
        double value = parameters[j], step = 1e-6 * fabs(experiment->truth[j]);
        parameters[j] = value + step;
        gradient[j] = experiment->function(parameters, row[0], row[1]);
        parameters[j] = value - step;
        gradient[j] = (gradient[j] - experiment->function(parameters, row[0], row[1])) / (2 * step);
        parameters[j] = value;
    }
}

static void take_step(const Experiment *experiment, const double (*rows)[3], ReferenceFit *fit) {
    int n = experiment->parameter_count, m = experiment->row_count;
    double inverse[N][N] = {}, outer[N][N] = {}, descent[N] = {}, square = 0;
    for (int r = 0; r < m; r++) {
        double gradient[N],
            residual = rows[r][2] - experiment->function(fit->values, rows[r][0], rows[r][1]);
        differentiate(experiment, fit->values, rows[r], gradient);
        square += residual * residual;
        for (int i = 0; i < n; i++) {
            descent[i] += gradient[i] * residual;
            for (int j = 0; j < n; j++) {
                inverse[i][j] += gradient[i] * gradient[j];
                outer[i][j] += gradient[i] * gradient[j] * residual * residual;
            }
        }
    }
    int pivots[N];
    assert_int_equal(LAPACKE_dgetrf(LAPACK_ROW_MAJOR, n, n, *inverse, N, pivots), 0);
    assert_int_equal(LAPACKE_dgetri(LAPACK_ROW_MAJOR, n, *inverse, N, pivots), 0);
    for (int i = 0; i < n; i++) {
        double robust = 0;
        for (int j = 0; j < n; j++) {
            fit->values[i] += inverse[i][j] * descent[j];
            for (int k = 0; k < n; k++)
                robust += inverse[i][j] * outer[j][k] * inverse[i][k];
        }
        fit->standard_errors[i] = sqrt(inverse[i][i] * square / (m - n));
        fit->robust_errors[i] = sqrt(robust * m / (m - n));
    }
}

ReferenceFit write_experiment(const char *path, Experiment experiment) {
    double (*rows)[3] = arena_alloc(scratch_arena(), (size_t)experiment.row_count, sizeof *rows);
    Random random = {1};
    Text text;
    FILE *file = text_open(&text);
    (void)fputs("x,t,u\n", file);
    for (double (*row)[3] = rows; row < rows + experiment.row_count; row++) {
        double x = random_uniform(&random), t = random_uniform(&random);
        double value = experiment.function(experiment.truth, x, t);
        value += (experiment.noise + experiment.noise_slope * fabs(value)) * random_normal(&random);
        memcpy(row, (double[]){x, t, value}, sizeof *row);
        (void)fprintf(file, "%.17g,%.17g,%.17g\n", x, t, value);
    }
    write_text(path, text_close(&text, scratch_arena()));
    ReferenceFit fit = {};
    memcpy(fit.values, experiment.truth, sizeof fit.values);
    for (int step = 0; step < GAUSS_NEWTON_STEPS && experiment.parameter_count > 0; step++)
        take_step(&experiment, rows, &fit);
    return fit;
}

Model *solve_inverse(const char *text, const char *settings, pdec_status expected) {
    Model *model = compile_model(
        arena_format(scratch_arena(), "%s%s\nsolve { time_limit = 600; %s }",
                     file_exists("obs.csv") ? "data obs = \"obs.csv\"\n" : "", text, settings));
    if (pdec_solve(model, nullptr, scratch_messages()) != expected)
        fail_msg("%s\nhas status %d, not %d\n%s", text, pdec_model_status(model), expected,
                 take_messages());
    return model;
}

void assert_matches_reference(Model *model, const ReferenceFit *reference, double tolerance) {
    for (int j = 0; j < model->problem->info.unknown_count; j++) {
        UnknownEstimate estimate = model->run.summary.unknowns[j];
        double error = reference->standard_errors[j];
        assert_near(estimate.value, reference->values[j], tolerance * error);
        assert_near(estimate.standard_error, error, tolerance * error);
    }
    pdec_model_free(model);
}
