// libpdec_runtime: joins the kernels of a shared object to the runtime.
#include "abi/object.h"
#include "abi/point_format.h"
#include "include/pdec_runtime.h"
#include "runtime/driver/solve.h"

#include <fenv.h>

struct pdec_network {
    Arena arena;
    const ObjectTraining *training;
    const Solution *solution;
    pdec_train_report report;
};

typedef struct {
    KernelSource source;
    const ObjectTraining *training;
} ObjectSource;

static const KernelSet *get_kernels(KernelSource *source, KernelRequest request,
                                    Diagnostics *diagnostics) {
    const ObjectTraining *training = ((const ObjectSource *)source)->training;
    for (int i = 0; i < training->set_count; i++)
        if (kernel_set_satisfies(training->sets[i], request))
            return training->sets[i];
    Architecture architecture = request.architecture;
    report_error(diagnostics, (Span){0}, "the object has no %s kernels for a %s %d x %d %s network",
                 precision_name(request.precision), network_kind_name(architecture.kind),
                 architecture.depth, architecture.width, activation_name(architecture.activation));
    return nullptr;
}

typedef struct {
    Observer observer;
    const pdec_train_options *options;
    const fenv_t *host_environment;
} TrainingMonitor;

static bool on_progress(Observer *observer, const Progress *progress) {
    const TrainingMonitor *monitor = (const TrainingMonitor *)observer;
    const pdec_train_options *options = monitor->options;
    if (!options->progress)
        return true;
    fesetenv(monitor->host_environment);
    bool should_continue = options->progress(progress->step, progress->loss, options->context);
    fesetenv(FE_DFL_ENV);
    return should_continue;
}

static bool check_object(const ObjectTraining *training, Diagnostics *diagnostics) {
    if (!training)
        return report_error(diagnostics, (Span){0},
                            "this processor lacks instructions that the object uses; compile it "
                            "again with --cpu");
    return training->abi == PDEC_ABI ||
           report_error(diagnostics, (Span){0},
                        "the object was made by another pdec than this runtime library, which is "
                        "of version " PDEC_VERSION "; compile it again");
}

static bool override_setting(Settings *settings, const char *name, double value,
                             Diagnostics *diagnostics) {
    const SettingKey *key = settings_find_key("solve", name, (Span){0}, diagnostics);
    return value == 0 || settings_set_number(settings, key, value, (Span){0}, diagnostics);
}

static const Solution *get_initial_guess(Arena *arena, const ObjectTraining *training) {
    if (!training->start)
        return nullptr;
    Solution *start = ARENA_COPY(arena, Solution, training->start, 1);
    start->layout = layout_create(arena, training->info, training->sets[0]->request.architecture);
    return start;
}

static void report_fault(Arena *arena, const ProblemInfo *info, const SolveResult *result,
                         Diagnostics *diagnostics) {
    if (!result->fault.point) {
        report_error(diagnostics, (Span){0},
                     "training diverged: the loss is not finite at step %ld", result->steps);
        return;
    }
    const char *location = domain_format_point(arena, &info->domain, result->fault.point,
                                               first_axes(info->domain.axis_count));
    report_error(diagnostics, (Span){0}, "term '%s' or its derivative is not finite at %s",
                 info->terms[result->fault.term].label, location);
}

// Copies a result out of the solver's memory.
static pdec_network *copy_result(const ObjectTraining *training, const SolveResult *result) {
    static const pdec_train_status statuses[] = {[SOLVE_CONVERGED] = PDEC_TRAIN_CONVERGED,
                                                 [SOLVE_NOT_CONVERGED] = PDEC_TRAIN_NOT_CONVERGED,
                                                 [SOLVE_FINISHED] = PDEC_TRAIN_FINISHED,
                                                 [SOLVE_INTERRUPTED] = PDEC_TRAIN_INTERRUPTED};
    const ProblemInfo *info = training->info;
    Arena arena = {0};
    const Solution *solution = solution_copy(&arena, info, result->last.solution);
    double *losses = ARENA_ARRAY(&arena, double, info->term_count);
    for (int i = 0; i < info->term_count; i++)
        losses[i] = result->terms[i].loss;
    double *unknowns = ARENA_ARRAY(&arena, double, info->unknown_count);
    for (int i = 0; i < info->unknown_count; i++)
        unknowns[i] = solution_unknown(info, solution, i);
    pdec_network *network = ARENA_NEW(&arena, pdec_network);
    *network = (pdec_network){arena,
                              training,
                              solution,
                              {.status = statuses[result->status],
                               .steps = result->steps,
                               .seconds = result->seconds,
                               .estimated_error = result->estimated_error,
                               .losses = losses,
                               .term_count = info->term_count,
                               .unknowns = unknowns,
                               .unknown_count = info->unknown_count}};
    return network;
}

static pdec_network *train(Arena *arena, const ObjectTraining *training,
                           const pdec_train_options *options, const fenv_t *host_environment,
                           Diagnostics *diagnostics) {
    if (!check_object(training, diagnostics))
        return nullptr;
    ProblemInfo info = *training->info;
    if (!override_setting(&info.settings, "seed", options->seed, diagnostics) ||
        !override_setting(&info.settings, "time_limit", options->time_limit, diagnostics))
        return nullptr;
    ObjectSource source = {{.get_kernels = get_kernels, .has_fixed_architecture = true}, training};
    TrainingMonitor monitor = {{.progress = on_progress}, options, host_environment};
    SolveRequest request = {.info = &info,
                            .kernels = &source.source,
                            .threads = options->threads,
                            .observer = &monitor.observer,
                            .start = get_initial_guess(arena, training)};
    SolveResult result = solve(arena, &request, diagnostics);
    if (result.status == SOLVE_NOT_FINITE)
        report_fault(arena, &info, &result, diagnostics);
    if (result.status == SOLVE_NOT_FINITE || result.status == SOLVE_FAILED)
        return nullptr;
    return copy_result(training, &result);
}

pdec_network *pdec_train(const struct pdec_training *training, const pdec_train_options *options,
                         FILE *messages) {
    Arena arena = {0};
    Diagnostics diagnostics = {0};
    // Kernels compute Inf and NaN in unused lanes and branches, so the host's traps are disabled.
    fenv_t host_environment;
    fegetenv(&host_environment);
    fesetenv(FE_DFL_ENV);
    pdec_network *network = train(&arena, training, options ? options : &(pdec_train_options){0},
                                  &host_environment, &diagnostics);
    fesetenv(&host_environment);
    if (messages)
        diagnostics_print(&diagnostics, messages);
    diagnostics_free(&diagnostics);
    arena_free(&arena);
    return network;
}

pdec_train_report pdec_network_report(const pdec_network *network) {
    return network->report;
}

int pdec_network_eval(const pdec_network *network, size_t n, const double *points, double *fields,
                      double *gradient) {
    return network->training->evaluate(network->solution, n, points, fields, gradient);
}

void pdec_network_free(pdec_network *network) {
    if (!network)
        return;
    Arena arena = network->arena;
    arena_free(&arena);
}
