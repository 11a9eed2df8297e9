#include "runtime/driver/diagnosis.h"

#include "abi/point_format.h"
#include "runtime/estimate/term_losses.h"
#include "runtime/estimate/uncertainty.h"

static const char *format_point(SolveContext *context, const double *point) {
    const Domain *domain = &context->info->domain;
    return domain_format_point(context->arena, domain, point, first_axes(domain->axis_count));
}

// One term's residual on the validation points.
typedef struct {
    int term;
    double loss;          // scaled and weighted
    double peak;          // the residual of the row with the largest loss, in the problem's units
    double concentration; // that row's loss over the mean loss of a point
    const char *location;
} TermResidual;

static TermResidual measure_term(SolveContext *context, const BatchList *batches, int term,
                                 const double *residuals) {
    const Batch *batch = &batches->items[term];
    TermResidual result = {.term = term};
    size_t peak_point = 0;
    double max_loss = 0;
    for (size_t i = 0; i < batch->count; i++)
        for (int k = 0; k < batch->kernel->output_count; k++) {
            size_t row = batch_get_row(batch, i, k);
            double residual = residuals[batch->first_row + row];
            double loss = batch->weight * batch->quadrature_weights[row] *
                          pow(batch->scales[k] * residual, 2);
            result.loss += loss;
            if (loss > max_loss) {
                max_loss = loss;
                peak_point = i;
                result.peak = residual;
            }
        }
    result.location = format_point(context, batch_get_point(batch, peak_point));
    result.concentration = max_loss / result.loss * (double)batch->count;
    return result;
}

// A lack of resolution leaves a rough residual, and inconsistent terms a smooth one.
static void report_advice(const AdaptiveTrainer *trainer, const ErrorEstimate *estimate,
                          TermResidual worst, TermResidual second) {
    constexpr double MIN_PEAK_CONCENTRATION = 100;
    const SolveContext *context = trainer->objective->context;
    Diagnostics *diagnostics = context->diagnostics;
    const Term *terms = context->info->terms;
    bool is_out_of_time =
        context->halt == HALT_TIME || context->result.termination.reason == TERMINATION_TIME_LIMIT;
    bool is_inconsistent = estimate->is_residual_smooth && !is_out_of_time;
    if (is_inconsistent && second.loss > 0.05 * worst.loss)
        report_note(
            diagnostics, terms[second.term].span,
            "term '%s' fails too, most at %s. The residuals are smooth and refinement does not "
            "lower them, so the two may contradict each other",
            terms[second.term].label, second.location);
    if (is_inconsistent)
        report_note(
            diagnostics, (Span){},
            "no solution was found. Check that the problem has one; or give a `guess`, or reach "
            "it from an easier value of a param");
    else if (worst.concentration > MIN_PEAK_CONCENTRATION)
        report_note(
            diagnostics, (Span){},
            "the solution is under-resolved near %s. If the data jump there, smooth "
            "them or fade the terms out with `weight`; if there is a front, add points with "
            "sample { pde = %zu }",
            worst.location, 4 * trainer->sampling.interior_count);
    else if (!is_out_of_time)
        report_note(diagnostics, (Span){},
                    "refinement did not lower the error; try another solve.seed");
    if (is_out_of_time)
        report_note(diagnostics, (Span){}, "more time may help: solve { time_limit = %g }",
                    4 * context->time_limit);
}

// False if no residual could be computed.
static bool report_largest_residuals(const AdaptiveTrainer *trainer, const ErrorEstimate *estimate,
                                     double error, double tolerance) {
    Objective *objective = trainer->objective;
    SolveContext *context = objective->context;
    BatchList batches;
    if (!error_estimate_draw_points(objective, trainer->sampling, trainer->random,
                                    &objective->arena, &batches))
        return false;
    const double *residuals = objective_compute_residuals(objective, &batches, &objective->arena);
    TermResidual worst = {};
    TermResidual second = {};
    for (int i = 0; i < context->info->term_count; i++) {
        if (batches.items[i].count == 0)
            continue;
        TermResidual term = measure_term(context, &batches, i, residuals);
        if (term.loss > second.loss)
            second = term.loss > worst.loss ? worst : term;
        if (term.loss > worst.loss)
            worst = term;
    }
    if (!worst.location)
        return false;
    const Term *term = &context->info->terms[worst.term];
    report_warning(
        context->diagnostics, term->span,
        "estimated relative error %.1e exceeds tolerance %.1e; term '%s' has the largest "
        "weighted loss (residual %.2g at %s)",
        error, tolerance, term->label, worst.peak, worst.location);
    report_advice(trainer, estimate, worst, second);
    return true;
}

static void report_error_without_residuals(const SolveContext *context, double error,
                                           double tolerance) {
    if (isfinite(error))
        report_warning(context->diagnostics, (Span){},
                       "estimated relative error %.1e exceeds tolerance %.1e", error, tolerance);
    else
        report_warning(context->diagnostics, (Span){}, "the error estimate was not computed");
    if (context->halt == HALT_TIME)
        report_note(context->diagnostics, (Span){}, "more time may help: solve { time_limit = %g }",
                    4 * context->time_limit);
}

static bool has_collapsed(const Search *search, const WindowState *state, int field) {
    return state->estimate.fields[field].statistics.scale < 1e-3 * search->guesses[field].scale;
}

static void report_null_space(const Search *search) {
    SolveContext *context = search->context;
    const WindowState *state = candidate_find_least_stable(&search->best);
    int field = search->well_posedness.null_mode_field;
    const char *name = context->info->fields[field].name;
    report_warning(context->diagnostics, (Span){},
                   "the solution is not unique: '%s' can change, most near %s, with no measurable "
                   "change in any "
                   "residual. A condition is probably missing, or given on the wrong side",
                   name, format_point(context, search->well_posedness.null_mode_point));
    if (has_collapsed(search, state, field) || context->info->unknown_count > 0)
        report_note(
            context->diagnostics, (Span){},
            "if every multiple of '%s' is a solution, normalise it with a value at a point, "
            "or with integral(%s^2) = 1",
            name, name);
    if (context->info->unknown_count > 1)
        report_note(context->diagnostics, (Span){},
                    "if the unknowns scale every part of an equation, the data cannot determine "
                    "their common factor: choose one unknown, and make it a param");
}

static void report_contradiction(const Search *search) {
    const SolveContext *context = search->context;
    const Term *condition = &context->info->terms[search->well_posedness.contradiction.condition];
    const Term *equation = &context->info->terms[search->well_posedness.contradiction.equation];
    report_warning(
        context->diagnostics, condition->span,
        "term '%s' contradicts term '%s': with the other conditions, the equation already "
        "determines its value there",
        condition->label, equation->label);
}

static void report_data_misfit(const Search *search) {
    const SolveContext *context = search->context;
    const WindowState *state = search->best.windows;
    double pattern = state->estimate.misfit_pattern;
    if (pattern > context->policy->note_misfit_pattern || state->warm_start.data_weight < 1)
        uncertainty_report_misfit(context, state->estimate.misfit, pattern,
                                  candidate_has_model_error(&search->best, context->policy));
}

static void report_fields(const Search *search, bool is_converged) {
    const SolveContext *context = search->context;
    const Candidate *best = &search->best;
    for (int i = 0; i < context->info->field_count; i++) {
        const char *name = context->info->fields[i].name;
        if (best->windows->estimate.fields[i].gauge == GAUGE_FREE)
            report_note(context->diagnostics, (Span){}, "'%s' is determined up to a constant",
                        name);
        else if (!is_converged && best->count == 1 && has_collapsed(search, best->windows, i) &&
                 !search->well_posedness.has_null_space)
            report_note(context->diagnostics, (Span){}, "'%s' has collapsed to a constant", name);
    }
}

// Each term's figures are its means over the windows in which it holds, weighted by their lengths.
static void accumulate_terms(const SolveContext *context, const WindowState *state,
                             TermState *means, double *lengths) {
    double length = state->window.high - state->window.low;
    for (int i = 0; i < context->info->term_count; i++) {
        const TermState *term = &context->terms[i];
        if (term->points == 0)
            continue;
        lengths[i] += length;
        double fraction = length / lengths[i];
        means[i].weight += fraction * (term->weight - means[i].weight);
        means[i].loss += fraction * (term->loss - means[i].loss);
        means[i].validation += fraction * (term->validation - means[i].validation);
        means[i].points += term->points;
    }
}

typedef struct {
    bool has_reported_residuals;
    double noise_error;    // relative; 0 unless the data are noisy
    const Term *unsampled; // a term with more small features than the validation points cover
} FinalEvaluation;

static void inspect_validation_points(const Search *search, const WindowState *state,
                                      const AdaptiveTrainer *trainer, FinalEvaluation *evaluation) {
    Objective *objective = trainer->objective;
    const BatchList *batches = &trainer->validation_batches;
    for (int i = 0; i < search->context->info->term_count; i++)
        if (batches->items[i].count > 0 &&
            !point_source_covers_features(&objective->sources[i], batches->items[i].count))
            evaluation->unsampled = objective->sources[i].term;
    if (state->warm_start.data_weight < 1)
        evaluation->noise_error =
            hypot(evaluation->noise_error,
                  error_estimate_compute_noise(objective, batches, search->field_scales));
}

// Also reports the largest residuals of `failing`, unless that is null.
static FinalEvaluation evaluate_windows(const Search *search, const WindowState *failing,
                                        double tolerance) {
    SolveContext *context = search->context;
    const Candidate *best = &search->best;
    TermState *means = ARENA_ARRAY(context->arena, TermState, context->info->term_count);
    double *lengths = ARENA_ARRAY(context->arena, double, context->info->term_count);
    FinalEvaluation evaluation = {};
    for (int i = 0; i < best->count && context->halt < HALT_NOT_FINITE; i++) {
        const WindowState *state = &best->windows[i];
        Objective *objective =
            candidate_create_objective(context, best, state, state, context->random);
        AdaptiveTrainer trainer = {};
        if (objective &&
            trainer_open(&trainer, objective, state->sampling, state->warm_start, state->random)) {
            term_losses_report(objective, state->sampling);
            accumulate_terms(context, state, means, lengths);
            inspect_validation_points(search, state, &trainer, &evaluation);
            if (state == failing && context->halt < HALT_INTERRUPTED)
                evaluation.has_reported_residuals =
                    report_largest_residuals(&trainer, &state->estimate, best->error, tolerance);
        }
        trainer_close(&trainer);
        objective_free(objective);
        if (context_is_cancelled(context))
            break;
    }
    for (int i = 0; context_is_cancelled(context) && i < context->info->term_count; i++)
        if (lengths[i] == 0)
            means[i] = (TermState){NAN, NAN, NAN, 0};
    context->terms = means;
    return evaluation;
}

static const WindowState *find_least_accurate(const Search *search) {
    const ProblemInfo *info = search->context->info;
    const WindowState *worst = search->best.windows;
    for (int i = 1; i < search->best.count; i++)
        if (window_get_error(info, &search->best.windows[i], search->field_scales) >
            window_get_error(info, worst, search->field_scales))
            worst = &search->best.windows[i];
    return worst;
}

// Returns whether every check behind the error estimate was carried out.
static bool report_missing_checks(const Search *search, FinalEvaluation evaluation) {
    const SolveContext *context = search->context;
    if (evaluation.unsampled)
        report_warning(context->diagnostics, evaluation.unsampled->span,
                       "term '%s' has more small features than the validation points cover, so the "
                       "error estimate may miss some",
                       evaluation.unsampled->label);
    else if (context->info->small_features_incomplete)
        report_warning(context->diagnostics, (Span){},
                       "the terms have too many small features to locate them all, so the error "
                       "estimate may miss some");
    if (search->well_posedness.is_incomplete)
        report_warning(context->diagnostics, (Span){},
                       "uniqueness was not checked: the time limit was reached");
    return !evaluation.unsampled && !context->info->small_features_incomplete &&
           !search->well_posedness.is_incomplete;
}

void diagnosis_report(const Search *search) {
    SolveContext *context = search->context;
    const PolicyParameters *policy = context->policy;
    const Candidate *best = &search->best;
    // A tolerance of 0 requests the smallest error that the time limit allows.
    double tolerance = real_or(context->settings->solve.tolerance, 0);
    tolerance = tolerance > 0 ? tolerance : policy->converged_tolerance;
    const WellPosednessAnalysis *analysis = &search->well_posedness;
    bool is_well_posed = !analysis->has_null_space && !analysis->contradiction.is_found;
    bool is_accurate = best->error <= tolerance;
    bool has_model_error = candidate_has_model_error(best, policy);
    const WindowState *failing =
        is_accurate || !is_well_posed ? nullptr : find_least_accurate(search);
    FinalEvaluation evaluation = evaluate_windows(search, failing, tolerance);
    if (context->halt >= HALT_INTERRUPTED)
        return;

    bool is_converged = is_accurate && is_well_posed && !has_model_error &&
                        report_missing_checks(search, evaluation);
    for (int i = 0; i < context->info->unknown_count; i++)
        is_converged = is_converged && context->result.unknowns[i].determined;
    if (failing && !evaluation.has_reported_residuals)
        report_error_without_residuals(context, best->error, tolerance);
    if (analysis->has_null_space)
        report_null_space(search);
    if (analysis->contradiction.is_found)
        report_contradiction(search);
    report_data_misfit(search);
    report_fields(search, is_converged);
    if (best->count > 1)
        report_note(context->diagnostics, (Span){}, "the solution was marched through %d windows",
                    best->count);
    context->result.status = is_converged ? SOLVE_CONVERGED : SOLVE_NOT_CONVERGED;
    // The tolerance applies to the error that more work could remove, so not to the noise.
    context->result.estimated_error =
        is_well_posed && !has_model_error
            ? hypot(best->error, policy->correction_margin * evaluation.noise_error)
            : NAN;
}
