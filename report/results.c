#include "report/results.h"

#include "io/arrays.h"
#include "io/file.h"
#include "report/export.h"
#include "report/html_report.h"
#include "report/panels.h"
#include "report/unknown_functions.h"
#include "report/vtk_export.h"
#include "runtime/parallel/cpu_count.h"
#include "runtime/parallel/thread_pool.h"
#include "support/text.h"

#include <locale.h>

typedef enum {
    HISTORY_CSV,
    SOLUTION_CSV,
    SOLUTION_VTU,
    SOLUTION_PNG,
    LOSS_PNG,
    REPORT_HTML,
    FUNCTIONS_CSV,
    SOLUTION_PVD // followed by its steps
} Result;

const char *results_get_file_name(int index) {
    static const char *const names[RESULT_FILE_COUNT] = {
        "history.csv",     "solution.csv",    "solution.vtu",          "solution.png",
        "loss.png",        "report.html",     "unknown_functions.csv", "solution.pvd",
        "solution_00.vtu", "solution_01.vtu", "solution_02.vtu",       "solution_03.vtu",
        "solution_04.vtu", "solution_05.vtu", "solution_06.vtu",       "solution_07.vtu",
        "solution_08.vtu", "solution_09.vtu", "solution_10.vtu"};
    static_assert(RESULT_FILE_COUNT == SOLUTION_PVD + 1 + VTK_OVERVIEW_STEPS);
    return names[index];
}

typedef struct {
    Model *model;
    const char *directory;
    Arena arena;
    Diagnostics *diagnostics;
    bool succeeded;
} Writer;

static const char *get_result_path(Writer *writer, Result result) {
    return arena_format(&writer->arena, "%s%s", writer->directory, results_get_file_name(result));
}

static bool write_history(Writer *writer) {
    const ProblemInfo *info = &writer->model->problem->info;
    const History *history = &writer->model->run.history;
    int width = HISTORY_TERMS + 2 * info->term_count;
    const char **names = ARENA_ARRAY(&writer->arena, const char *, width);
    names[HISTORY_STEP] = "step";
    names[HISTORY_SECONDS] = "seconds";
    names[HISTORY_LOSS] = "loss";
    for (int i = 0; i < info->term_count; i++) {
        const char *label = info->terms[i].label;
        names[HISTORY_TERMS + i] = arena_format(&writer->arena, "loss of %s", label);
        names[HISTORY_TERMS + info->term_count + i] =
            arena_format(&writer->arena, "weight of %s", label);
    }
    OutputFile file;
    if (!output_open(&file, get_result_path(writer, HISTORY_CSV), writer->diagnostics))
        return false;
    csv_write(file.stream, &(NamedRows){names, width, (size_t)history->count, history->rows});
    return output_commit(&file, OUTPUT_UNSYNCED, writer->diagnostics);
}

static bool write_unknown_functions(Writer *writer) {
    if (writer->model->problem->unknown_function_count == 0)
        return true;
    OutputFile file;
    if (!output_open(&file, get_result_path(writer, FUNCTIONS_CSV), writer->diagnostics))
        return false;
    unknown_functions_write_csv(file.stream, writer->model);
    return output_commit(&file, OUTPUT_UNSYNCED, writer->diagnostics);
}

// The curve is subsampled, since a noisy one is slow to draw.
static Curve make_history_curve(Writer *writer, int column, const char *label, int colour) {
    enum { MAX_CURVE_POINTS = 400 };
    const History *history = &writer->model->run.history;
    int count = history->count < MAX_CURVE_POINTS ? history->count : MAX_CURVE_POINTS;
    double *x = ARENA_ARRAY(&writer->arena, double, count);
    double *y = ARENA_ARRAY(&writer->arena, double, count);
    for (int i = 0; i < count; i++) {
        int row = i ? i * (history->count - 1) / (count - 1) : 0;
        x[i] = history->rows[row * history->width + HISTORY_STEP];
        y[i] = history->rows[row * history->width + column];
    }
    CurveStyle style = colour < CURVE_COLOURS ? CURVE_SOLID : CURVE_DASHED;
    return (Curve){label, (size_t)count, x, y, count > 1 ? style : CURVE_DOTS, colour};
}

static Figure make_loss_figure(Writer *writer) {
    enum { MAX_PLOTTED_TERMS = 2 * CURVE_COLOURS };
    const ProblemInfo *info = &writer->model->problem->info;
    int count = info->term_count < MAX_PLOTTED_TERMS ? info->term_count : MAX_PLOTTED_TERMS;
    Curve *losses = ARENA_ARRAY(&writer->arena, Curve, count + 1);
    Curve *weights = ARENA_ARRAY(&writer->arena, Curve, count);
    losses[0] = make_history_curve(writer, HISTORY_LOSS, "weighted sum", -1);
    for (int i = 0; i < count; i++) {
        const char *label = info->terms[i].label;
        losses[i + 1] = make_history_curve(writer, HISTORY_TERMS + i, label, i);
        weights[i] = make_history_curve(writer, HISTORY_TERMS + info->term_count + i, label, i);
    }
    Scale steps = {.label = "step", .integer_ticks = true};
    const Panel panels[] = {
        {.x = steps,
         .y = {"loss", .logarithmic = true},
         .curves = losses,
         .curve_count = count + 1},
        {.x = steps, .y = {"weight", .logarithmic = true}, .curves = weights, .curve_count = count},
    };
    Figure figure = {nullptr, ARENA_COPY(&writer->arena, Panel, panels, 2), 2, 2};
    if (count < info->term_count)
        figure.title =
            arena_format(&writer->arena, "the first %d of %d terms", count, info->term_count);
    return figure;
}

// `picture` gets the file's bytes.
static bool write_png(Writer *writer, Result result, Figure figure, Source *picture) {
    Text bytes;
    bool drawn = figure_write(text_open(&bytes), &figure, PICTURE_PREVIEW_PNG, writer->diagnostics);
    picture->text = text_close(&bytes, &writer->arena);
    picture->length = bytes.length;
    return drawn && file_write(get_result_path(writer, result), picture->text, picture->length,
                               OUTPUT_UNSYNCED, writer->diagnostics);
}

// The figure's cheap columns start with the exported ones, so one kernel usually serves all files.
static bool write_fields(Writer *writer, Result result, const Quantities *quantities) {
    Columns evaluated = quantities->cheap;
    int count = quantities->exported_count;
    for (int i = 0; i < count; i++)
        if (quantities->cheap.exprs[i] != quantities->columns.exprs[i])
            evaluated = (Columns){quantities->columns.exprs, quantities->columns.names, count};
    Export export = {writer->model, evaluated, evaluated.count - count,
                     .path = get_result_path(writer, result)};
    return result == SOLUTION_VTU
               ? vtk_export_overview(&export, get_result_path(writer, SOLUTION_PVD),
                                     writer->diagnostics)
               : export_overview(&export, writer->diagnostics);
}

static bool write_report(Writer *writer, Source solution, Source loss) {
    OutputFile file;
    if (!output_open(&file, get_result_path(writer, REPORT_HTML), writer->diagnostics))
        return false;
    html_report_write(file.stream, writer->model, solution, loss);
    return output_commit(&file, OUTPUT_UNSYNCED, writer->diagnostics);
}

// Two tasks run at a time. Only the first evaluates, since a model is not thread-safe.
typedef struct {
    Writer evaluating, drawing;
    locale_t locale;
    bool has_figure; // the first round has ended
    const Quantities *quantities;
    Figure figure;
    Source loss_png;
} ResultsJob;

static bool run_evaluating_task(ResultsJob *job, Writer *writer) {
    enum { NODES = 40000 };
    if (!job->has_figure)
        return panels_create(&writer->arena, writer->model, job->quantities,
                             (PlotResolution){NODES, false}, &job->figure, writer->diagnostics);
    return write_fields(writer, SOLUTION_CSV, job->quantities) &&
           write_fields(writer, SOLUTION_VTU, job->quantities);
}

static bool run_drawing_task(ResultsJob *job, Writer *writer) {
    if (!job->has_figure)
        return write_history(writer) && write_unknown_functions(writer) &&
               write_png(writer, LOSS_PNG, make_loss_figure(writer), &job->loss_png);
    Source solution_png = {0};
    return write_png(writer, SOLUTION_PNG, job->figure, &solution_png) &&
           write_report(writer, solution_png, job->loss_png);
}

static void run_task(void *context, int task_index, [[maybe_unused]] int thread_index) {
    ResultsJob *job = context;
    locale_t previous = uselocale(job->locale);
    if (task_index == 0)
        job->evaluating.succeeded = run_evaluating_task(job, &job->evaluating);
    else
        job->drawing.succeeded = run_drawing_task(job, &job->drawing);
    uselocale(previous);
}

bool results_write(Model *model, const char *directory, Diagnostics *diagnostics) {
    int requested_threads = model->threads;
    int thread_count = requested_threads > 0 ? requested_threads : cpu_get_default_thread_count();
    ThreadPool *pool = thread_pool_create(thread_count > 1 ? 2 : 1, nullptr);
    if (!pool)
        return report_error(diagnostics, (Span){0},
                            "there is not enough memory to write the results");
    model->threads = thread_count; // the default is 1 inside a pool
    Diagnostics drawing_diagnostics = {0};
    ResultsJob job = {.evaluating = {model, directory, .diagnostics = diagnostics},
                      .drawing = {model, directory, .diagnostics = &drawing_diagnostics},
                      .locale = uselocale((locale_t)0)};
    job.quantities = quantities_from_problem(&job.evaluating.arena, model->problem);
    thread_pool_run_tasks(pool, 2, run_task, &job);
    job.has_figure = job.evaluating.succeeded && job.drawing.succeeded;
    if (job.has_figure)
        thread_pool_run_tasks(pool, 2, run_task, &job);
    thread_pool_destroy(pool);
    model->threads = requested_threads;
    for (int i = 0; i < drawing_diagnostics.count; i++)
        diagnostics_copy(diagnostics, &drawing_diagnostics.items[i]);
    diagnostics_free(&drawing_diagnostics);
    arena_free(&job.evaluating.arena);
    arena_free(&job.drawing.arena);
    return job.evaluating.succeeded && job.drawing.succeeded;
}
