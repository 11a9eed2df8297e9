#include "backend/cpu/generate.h"

#include "backend/cpu/accumulator.h"
#include "ir/analysis/mass_terms.h"

typedef struct {
    KernelGenerator kernels;
    const Problem *problem;
    KernelRequest request;
    Diagnostics *diagnostics;
    bool failed;
} ModuleGenerator;

static const Kernel *generate_kernel(ModuleGenerator *generator, const char *name,
                                     PlanRequest request) {
    const SweepContext *context = &generator->kernels.context;
    const Plan *plan = plan_create(context->emitter->arena, generator->problem, context->layout,
                                   request, generator->diagnostics);
    generator->failed |= !plan;
    return plan ? kernel_generate(&generator->kernels, plan, name,
                                  request.adjoints && generator->request.gradient,
                                  request.adjoints && generator->request.jacobian)
                : nullptr;
}

static TermKernels generate_term(ModuleGenerator *generator, int index) {
    Arena *arena = generator->kernels.context.emitter->arena;
    const Term *term = &generator->problem->info.terms[index];
    const TermExprs *exprs = &generator->problem->terms[index];
    int extra_columns = term->table ? term->table->extra_count : 0;
    bool adjoints = generator->request.gradient || generator->request.jacobian;
    TermKernels kernels = {.residual =
                               generate_kernel(generator, arena_format(arena, "term%d", index),
                                               (PlanRequest){exprs->residuals, term->output_count,
                                                             extra_columns, adjoints})};
    if (exprs->where || exprs->weight || exprs->level) {
        const Expr *one = expr_number(generator->problem->graph, 1);
        const Expr *filter_outputs[] = {[POINT_FILTER_KEEP] = exprs->where ? exprs->where : one,
                                        [POINT_FILTER_WEIGHT] = exprs->weight ? exprs->weight : one,
                                        [POINT_FILTER_LEVEL_SET] =
                                            exprs->level ? exprs->level : one};
        kernels.point_filter = generate_kernel(
            generator, arena_format(arena, "term%d.filter", index),
            (PlanRequest){filter_outputs, POINT_FILTER_OUTPUT_COUNT, extra_columns, false});
    }
    return kernels;
}

static const Kernel *generate_guess(ModuleGenerator *generator) {
    const Problem *problem = generator->problem;
    int count = problem->info.field_count;
    const Expr **differences =
        ARENA_ARRAY(generator->kernels.context.emitter->arena, const Expr *, count);
    for (int i = 0; i < count; i++)
        differences[i] =
            problem->guesses[i]
                ? expr_subtract(problem->graph, problem_field(problem, i), problem->guesses[i])
                : expr_number(problem->graph, 0);
    return generate_kernel(generator, "guess", (PlanRequest){differences, count, 0, true});
}

static void generate_mass_terms(ModuleGenerator *generator, TermKernels *terms) {
    Arena *arena = generator->kernels.context.emitter->arena;
    const Problem *problem = generator->problem;
    if (settings_have_stages(&problem->info.settings) || !problem_needs_pseudo_time(arena, problem))
        return;
    for (int i = 0; i < problem->info.term_count; i++) {
        const Expr **masses = term_find_mass_terms(arena, problem, i);
        if (masses)
            terms[i].mass = generate_kernel(
                generator, arena_format(arena, "term%d.mass", i),
                (PlanRequest){masses, problem->info.terms[i].output_count, 0, true});
    }
}

static void generate_training(ModuleGenerator *generator, KernelSet *set) {
    Arena *arena = generator->kernels.context.emitter->arena;
    const Problem *problem = generator->problem;
    const ProblemInfo *info = &problem->info;
    TermKernels *terms =
        ARENA_ARRAY(generator->kernels.result_arena, TermKernels, info->term_count);
    for (int i = 0; i < info->term_count; i++)
        terms[i] = generate_term(generator, i);
    set->terms = terms;

    // Field Jacobians and time marching are needed only with Gauss-Newton.
    bool jacobian = generator->request.jacobian;
    const Expr **fields = ARENA_ARRAY(arena, const Expr *, info->field_count);
    for (int i = 0; i < info->field_count; i++)
        fields[i] = problem_field(problem, i);
    set->values =
        generate_kernel(generator, "fields", (PlanRequest){fields, info->field_count, 0, jacobian});
    if (info->input_feature_count > 0)
        set->input_features = generate_kernel(
            generator, "input_features",
            (PlanRequest){problem->input_features, info->input_feature_count, 0, false});

    if (problem_has_guess(problem) && generator->request.gradient)
        set->guess = generate_guess(generator);
    if (jacobian)
        generate_mass_terms(generator, terms);

    set->is_underdetermined = jacobian && problem->well_posedness.is_underdetermined;
    Evolution evolution = problem->evolution;
    if (!jacobian || evolution.axis < 0)
        return;
    set->evolves = true;
    if (evolution.state.count > 0)
        set->state =
            generate_kernel(generator, "state",
                            (PlanRequest){evolution.state.items, evolution.state.count, 0, true});
    set->march_axis = evolution.axis;
    set->march_start = evolution.start;
    for (int i = 0; i < info->term_count; i++)
        terms[i].at_start = evolution.at_start[i];
}

bool generate_kernels(Emitter *emitter, Arena *result_arena, KernelSpec spec, KernelRequest request,
                      GeneratedModule *generated, Diagnostics *diagnostics) {
    const Problem *problem = spec.problem;
    const Layout *layout = layout_create(emitter->arena, &problem->info, request.architecture);
    ModuleGenerator generator = {
        .kernels = {.context = {.emitter = emitter, .graph = problem->graph, .layout = layout},
                    .info = &problem->info,
                    .result_arena = result_arena,
                    .minimal_tile = spec.minimal_tile},
        .problem = problem,
        .request = request,
        .diagnostics = diagnostics};
    KernelSet *set = ARENA_NEW(result_arena, KernelSet);
    set->request = request;
    if (spec.exprs)
        set->values = generate_kernel(&generator, "values",
                                      (PlanRequest){spec.exprs, spec.expr_count, 0, false});
    else
        generate_training(&generator, set);
    if (graph_get_error(problem->graph)) {
        report_error(diagnostics, (Span){0}, "%s", graph_get_error(problem->graph));
        graph_clear_error(problem->graph);
        return false;
    }

    *generated =
        (GeneratedModule){set, generator.kernels.kernels, generator.kernels.kernel_count, nullptr};
    if (request.gradient || request.jacobian) {
        set->accumulator_bytes = accumulator_bytes(emitter, layout);
        generated->reduce_gradient = accumulator_emit_reduction(emitter, layout);
    }
    return !generator.failed;
}
