// pdec_solve: connects the JIT to the runtime, and records the run.
#include "api/ansatz.h"
#include "api/broadcast.h"
#include "api/call.h"
#include "api/output_directory.h"
#include "backend/cpu/jit.h"
#include "model/compile.h"
#include "model/history.h"
#include "model/integration/folding.h"
#include "model/integration/term_check.h"
#include "model/known_errors.h"
#include "model/non_finite.h"
#include "model/outputs.h"
#include "model/table_ranges.h"

#include <math.h>

static const double default_checkpoint_seconds = 5;

typedef struct {
    Observer observer;
    const Model *model;
    const pdec_solve_options *options;
    ApiCall *call;
    Jit *jit;
    History history;
    pdec_term_progress *public_terms;
    TermState *terms; // at the latest step
    long step;
    double seconds;
    double earlier_seconds; // of training before this run was resumed
} SolveMonitor;

// The runtime's clock includes the time spent compiling kernels.
static double train_seconds(const SolveMonitor *monitor, double runtime_seconds) {
    return monitor->earlier_seconds +
           fmax(runtime_seconds - jit_get_compile_seconds(monitor->jit), 0);
}

static bool on_progress(Observer *observer, const Progress *progress) {
    SolveMonitor *monitor = (SolveMonitor *)observer;
    const ProblemInfo *info = &monitor->model->problem->info;
    Progress overall = *progress;
    overall.seconds = train_seconds(monitor, progress->seconds);
    if (!progress->is_heartbeat)
        history_record(&monitor->history, &overall);
    monitor->step = progress->step;
    monitor->seconds = progress->seconds;
    for (int i = 0; i < info->term_count; i++) {
        TermState term = progress->terms[i];
        monitor->terms[i] = (TermState){term.weight, term.loss, NAN, term.points};
        monitor->public_terms[i] =
            (pdec_term_progress){info->terms[i].label, term.weight, term.loss};
    }
    if (!monitor->options->progress)
        return true;
    pdec_progress public_terms = {progress->stage,       progress->step,         progress->seconds,
                                  progress->fraction,    progress->seconds_left, progress->loss,
                                  monitor->public_terms, info->term_count};
    call_leave_library(monitor->call);
    bool proceed = monitor->options->progress(&public_terms, monitor->options->context);
    call_enter_library(monitor->call);
    return proceed;
}

static ErrorModes copy_error_modes(Arena *arena, const ProblemInfo *info, ErrorModes modes) {
    ErrorModes copy = modes;
    copy.unknown_changes = ARENA_COPY(arena, double, modes.unknown_changes,
                                      info->unknown_count *modes.noise_mode_count);
    if (modes.lower_degree)
        copy.lower_degree = solution_copy(arena, info, modes.lower_degree);
    Solution *solutions =
        modes.noise_modes ? ARENA_ARRAY(arena, Solution, modes.noise_mode_count) : nullptr;
    for (int k = 0; solutions && k < modes.noise_mode_count; k++)
        solutions[k] = *solution_copy(arena, info, &modes.noise_modes[k]);
    copy.noise_modes = solutions;
    return copy;
}

// Copies a result out of the solver's memory.
static RunRecord record_run(const SolveMonitor *monitor, const SolveResult *result) {
    const ProblemInfo *info = &monitor->model->problem->info;
    RunRecord run = {0};
    Arena *arena = &run.arena;
    run.solution = solution_copy(arena, info, result->last.solution);
    run.error_modes = copy_error_modes(arena, info, result->error_modes);
    run.history = history_create(arena, info->term_count, &monitor->history);
    if (result->status == SOLVE_INTERRUPTED) {
        run.state_count = result->last.state_count;
        run.state = ARENA_COPY(arena, double, result->last.state, run.state_count);
    }
    UnknownEstimate *unknowns = ARENA_ARRAY(arena, UnknownEstimate, info->unknown_count);
    for (int i = 0; i < info->unknown_count; i++)
        unknowns[i] = result->unknowns
                          ? result->unknowns[i]
                          : (UnknownEstimate){solution_unknown(info, run.solution, i), NAN, true};
    const TermState *terms = result->terms ? result->terms : monitor->terms;
    run.summary = (Summary){
        .status = result->status,
        .stopped = arena_format(arena, "%s", result->stopped ? result->stopped : ""),
        .steps = result->steps,
        .compile_seconds = monitor->model->compile_seconds + jit_get_compile_seconds(monitor->jit),
        .train_seconds = train_seconds(monitor, result->seconds),
        .estimated_error = result->estimated_error,
        .terms = ARENA_COPY(arena, TermState, terms, info->term_count),
        .unknowns = unknowns,
        .settings = settings_to_text(arena, &result->chosen),
    };
    return run;
}

static bool on_checkpoint(Observer *observer, const Checkpoint *checkpoint) {
    SolveMonitor *monitor = (SolveMonitor *)observer;
    Model snapshot = *monitor->model;
    snapshot.run = record_run(monitor, &(SolveResult){.status = SOLVE_INTERRUPTED,
                                                      .last = *checkpoint,
                                                      .steps = monitor->step,
                                                      .seconds = monitor->seconds,
                                                      .chosen = snapshot.problem->info.settings,
                                                      .stopped = "this is a checkpoint",
                                                      .estimated_error = NAN});
    bool saved = output_directory_write_checkpoint(monitor->options->folder, &snapshot,
                                                   &monitor->call->diagnostics);
    arena_free(&snapshot.run.arena);
    return saved;
}

static void record_messages(RunRecord *run, const Diagnostics *diagnostics) {
    RunMessage *remarks = ARENA_ARRAY(&run->arena, RunMessage, diagnostics->count);
    for (int i = 0; i < diagnostics->count; i++)
        remarks[i] = (RunMessage){diagnostics->items[i].severity,
                                  arena_format(&run->arena, "%s", diagnostics->items[i].message)};
    run->summary.remarks = remarks;
    run->summary.remark_count = diagnostics->count;
}

static SolveMonitor create_monitor(const Model *model, const pdec_solve_options *options,
                                   const RunRecord *resumed, ApiCall *call) {
    int term_count = model->problem->info.term_count;
    double seconds = options->checkpoint_seconds;
    return (SolveMonitor){
        .observer = {on_progress, options->folder ? on_checkpoint : nullptr,
                     seconds > 0 ? seconds : default_checkpoint_seconds},
        .model = model,
        .options = options,
        .call = call,
        .jit = jit_create_for_training(model->problem, model->cpu),
        .history = history_create(&call->arena, term_count, resumed ? &resumed->history : nullptr),
        .earlier_seconds = resumed ? resumed->summary.train_seconds : 0,
        .public_terms = ARENA_ARRAY(&call->arena, pdec_term_progress, term_count),
        .terms = ARENA_ARRAY(&call->arena, TermState, term_count),
    };
}

static bool solve_model(Model *model, const pdec_solve_options *options, ApiCall *call) {
    CommunicatorAdapter link =
        options->cluster ? communicator_adapter_create(options->cluster) : (CommunicatorAdapter){0};
    Communicator *cluster = link.cluster.size > 1 ? &link.cluster : nullptr;
    if (cluster && !broadcast_run(cluster, model, &call->diagnostics))
        return false;
    const RunRecord *before = options->fresh ? &(RunRecord){0} : &model->run;
    bool resumes = before->state_count > 0 && !before->outdated;
    Checkpoint checkpoint = {before->solution, before->state, before->state_count};
    SolveMonitor monitor = create_monitor(model, options, resumes ? before : nullptr, call);
    jit_set_object_cache(monitor.jit, &model->patch_code);
    SolveRequest request = {.info = &model->problem->info,
                            .kernels = jit_get_source(monitor.jit),
                            .threads = model->threads,
                            .communicator = cluster,
                            .observer = &monitor.observer,
                            .start = resumes ? nullptr : before->solution,
                            .resume = resumes ? &checkpoint : nullptr};
    SolveResult result =
        ansatz_solve(&call->arena, model->problem, monitor.jit, request, &call->diagnostics);
    bool failed = result.status == SOLVE_NOT_FINITE || result.status == SOLVE_FAILED;
    RunRecord run = failed ? (RunRecord){0} : record_run(&monitor, &result);
    jit_free(monitor.jit);
    if (result.status == SOLVE_NOT_FINITE)
        model_report_non_finite(model, &result, &call->diagnostics);
    if (failed)
        return false;
    if (before->is_given_guess && !before->solution->patches != !run.solution->patches)
        report_warning(&call->diagnostics, (Span){0},
                       "the first guess was not used, since its ansatz is not the one that solved "
                       "this problem");
    arena_free(&model->run.arena);
    model->run = run;
    model_check_table_ranges(model, &call->diagnostics);
    model_check_term_integrals(model, &call->diagnostics);
    model_compute_outputs(model, &call->diagnostics);
    model_check_outputs(model, &call->diagnostics);
    record_messages(&model->run, &call->diagnostics);
    model_compute_known_errors(model, &call->diagnostics);
    return true;
}

pdec_status pdec_solve(pdec_model *model, const pdec_solve_options *options,
                       pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    model_upgrade_format(model);
    Problem *problem = model->problem;
    model->problem = model_fold_constant_integrals(&call.arena, model, &call.diagnostics);
    bool solved = solve_model(model, options ? options : &(pdec_solve_options){0}, &call);
    model->problem = problem;
    return call_end(&call, solved) ? pdec_model_status(model) : PDEC_FAILED;
}

pdec_status pdec_model_status(const pdec_model *model) {
    static const pdec_status statuses[] = {[SOLVE_CONVERGED] = PDEC_CONVERGED,
                                           [SOLVE_NOT_CONVERGED] = PDEC_NOT_CONVERGED,
                                           [SOLVE_FINISHED] = PDEC_FINISHED,
                                           [SOLVE_INTERRUPTED] = PDEC_INTERRUPTED};
    return model_is_solved(model) ? statuses[model->run.summary.status] : PDEC_UNSOLVED;
}
