#include "tests/backend/oracle.h"

#include "ir/interpret.h"
#include "ir/kernel/model_expr.h"
#include "ir/kernel/neuron.h"

typedef struct {
    const Expr *expr;
    Interpreter *interpreter;
} CachedInterpreter;

typedef struct {
    FieldReader reader;
    KernelFixture *fixture;
    const Expr *fields[4][3]; // by field, and by side of the first interface
    CachedInterpreter *interpreters;
    int interpreter_count;
} Oracle;

static ExprList apply_layer(KernelFixture *fixture, Layer layer, ExprList in, int activation) {
    Graph *graph = fixture->problem->graph;
    const double *weights = fixture->objective->evaluator->weights + layer.offset;
    ExprList out = {ARENA_ARRAY(&fixture->arena, const Expr *, layer.outputs), layer.outputs};
    const Expr **terms = ARENA_ARRAY(&fixture->arena, const Expr *, in.count + 1);
    for (int j = 0; j < layer.outputs; j++) {
        for (int i = 0; i < in.count; i++)
            terms[i] = expr_scale(graph, weights[i * layer.outputs + j], in.items[i]);
        terms[in.count] = expr_number(graph, weights[in.count * layer.outputs + j]);
        out.items[j] = expr_sum(graph, terms, in.count + 1);
        if (activation >= 0)
            out.items[j] = activation_expr(graph, (Activation)activation, out.items[j]);
    }
    return out;
}

static void build_network_expressions(Oracle *oracle, const Network *network, int side) {
    KernelFixture *fixture = oracle->fixture;
    Graph *graph = fixture->problem->graph;
    Architecture architecture = fixture->request.architecture;
    int activation = (int)architecture.activation;
    ExprList inputs = {0};
    for (int i = 0; i < network->input_count; i++)
        ARENA_PUSH(&fixture->arena, const Expr *, inputs.items, inputs.count) =
            model_input(fixture->problem, network->inputs[i], side);
    ExprList fourier_features = apply_layer(fixture, network->fourier, inputs, ACTIVATION_SIN);
    ExprList a = {0};
    for (int i = 0; i < fourier_features.count + inputs.count; i++)
        ARENA_PUSH(&fixture->arena, const Expr *, a.items, a.count) =
            i < fourier_features.count ? fourier_features.items[i]
                                       : inputs.items[i - fourier_features.count];
    ExprList u = apply_layer(fixture, network->gates[0], a, activation);
    ExprList v = apply_layer(fixture, network->gates[1], a, activation);
    for (int i = 0; i < architecture.depth; i++) {
        a = apply_layer(fixture, network->layers[i], a, activation);
        for (int j = 0; j < u.count; j++) {
            const Expr *rest = expr_subtract(graph, expr_number(graph, 1), a.items[j]);
            a.items[j] = expr_add(graph, expr_multiply(graph, rest, u.items[j]),
                                  expr_multiply(graph, a.items[j], v.items[j]));
        }
    }
    a = apply_layer(fixture, network->layers[architecture.depth], a, -1);
    for (int i = 0; i < network->field_count; i++)
        oracle->fields[network->fields[i]][side + 1] =
            model_field(fixture->problem, network->fields[i], a.items[i]);
}

static double read_field(FieldReader *reader, int field, Partial partial, int side,
                         const double *arguments, int argument_count) {
    (void)argument_count;
    Oracle *oracle = (Oracle *)reader;
    KernelFixture *fixture = oracle->fixture;
    const Expr *expr =
        expr_partial(fixture->problem->graph, oracle->fields[field][side + 1], partial);
    int at = 0;
    while (at < oracle->interpreter_count && oracle->interpreters[at].expr != expr)
        at++;
    if (at == oracle->interpreter_count)
        ARENA_PUSH(&fixture->arena, CachedInterpreter, oracle->interpreters,
                   oracle->interpreter_count) =
            (CachedInterpreter){expr, interpreter_create(&fixture->arena, &expr, 1)};
    double value = 0;
    interpreter_run(
        oracle->interpreters[at].interpreter,
        &(Environment){.coordinates = arguments,
                       .scalings = (const double *)fixture->objective->evaluator->scalings},
        &value);
    return value;
}

static void check_term(Oracle *oracle, int term, const double *unknowns, const double *rows) {
    KernelFixture *fixture = oracle->fixture;
    const Domain *domain = &fixture->problem->info.domain;
    const Batch *batch = &fixture->objective->batches.items[term];
    int outputs = batch->kernel->output_count;
    const Expr **roots =
        ARENA_COPY(&fixture->arena, const Expr *, fixture->problem->terms[term].residuals, outputs);
    problem_fold_params(fixture->problem, roots, outputs);
    Interpreter *interpreter = interpreter_create(&fixture->arena, roots, outputs);
    double *expected = ARENA_ARRAY(&fixture->arena, double, outputs);
    double tolerance = fixture->request.precision == PRECISION_F32 ? 2e-3 : 1e-9;
    assert_true(batch->count > 0);
    for (size_t i = 0; i < batch->count; i++) {
        const double *point = batch_get_point(batch, i);
        interpreter_run(interpreter,
                        &(Environment){.coordinates = point,
                                       .normal = point + domain->axis_count,
                                       .unknowns = unknowns,
                                       .fields = &oracle->reader,
                                       .domain = domain,
                                       .set_nodes = 64},
                        expected);
        for (int k = 0; k < outputs; k++)
            assert_near(rows[batch->first_row + batch_get_row(batch, i, k)], expected[k],
                        tolerance * (1 + sqrt(batch_compute_mean_square(batch, rows, k))));
    }
}

void assert_kernels_match_interpreter(KernelFixture *fixture) {
    const ProblemInfo *info = &fixture->problem->info;
    const Layout *layout = fixture->objective->evaluator->layout;
    Oracle oracle = {.reader = {read_field}, .fixture = fixture};
    int sides = info->input_feature_count > 0;
    for (int n = 0; n < layout->network_count; n++)
        for (int side = -sides; side <= sides; side++)
            build_network_expressions(&oracle, &layout->networks[n], side);
    Window window = objective_get_window(fixture->objective);
    double *unknowns = ARENA_ARRAY(&fixture->arena, double, info->unknown_count);
    for (int k = 0; k < info->unknown_count; k++)
        unknowns[k] = solution_unknown(
            info, &(Solution){.layout = layout, .windows = &window, .window_count = 1}, k);
    double *rows = ARENA_ARRAY(&fixture->arena, double, fixture->objective->batches.row_count);
    evaluator_compute_residuals(fixture->objective->evaluator, &fixture->objective->batches, rows);
    for (int term = 0; term < info->term_count; term++)
        check_term(&oracle, term, unknowns, rows);
}
