#include "runtime/ansatz/evaluate.h"

#include "runtime/cpu/cpu_evaluator.h"

#include <string.h>

// Points are grouped by window in chunks of this size.
static constexpr size_t CHUNK_POINTS = 65536;

static void evaluate_by_window(ResidualEvaluator *evaluator, const Solution *solution,
                               const double *all_points, size_t width, size_t count,
                               double *all_values) {
    const Kernel *kernel = evaluator->kernels->values;
    size_t output_count = (size_t)kernel->output_count;
    Arena scratch = {0};
    const Window **point_windows = ARENA_ARRAY(&scratch, const Window *, count);
    size_t *point_indices = ARENA_ARRAY(&scratch, size_t, count);
    double *points = ARENA_ARRAY(&scratch, double, count *width);
    double *values = ARENA_ARRAY(&scratch, double, count *output_count);
    for (size_t i = 0; i < count; i++)
        point_windows[i] = solution_window_at(solution, all_points + i * width);
    for (int w = 0; w < solution->window_count; w++) {
        size_t member_count = 0;
        for (size_t i = 0; i < count; i++)
            if (point_windows[i] == &solution->windows[w]) {
                point_indices[member_count] = i;
                memcpy(points + member_count++ * width, all_points + i * width,
                       width * sizeof(double));
            }
        if (member_count == 0)
            continue;
        evaluator_load_window(evaluator, &solution->windows[w]);
        evaluator_evaluate_kernel(evaluator, kernel, points, width, member_count, values);
        for (size_t i = 0; i < member_count; i++)
            memcpy(all_values + point_indices[i] * output_count, values + i * output_count,
                   output_count * sizeof(double));
    }
    arena_free(&scratch);
}

void evaluator_evaluate_solution(ResidualEvaluator *evaluator, const Solution *solution,
                                 const double *points, size_t width, size_t count, double *values) {
    const Kernel *kernel = evaluator->kernels->values;
    if (solution->window_count == 1) {
        evaluator_load_window(evaluator, solution->windows);
        evaluator_evaluate_kernel(evaluator, kernel, points, width, count, values);
        return;
    }
    for (size_t first = 0; first < count; first += CHUNK_POINTS)
        evaluate_by_window(evaluator, solution, points + first * width, width,
                           size_min(count - first, CHUNK_POINTS),
                           values + first * (size_t)kernel->output_count);
}

bool solution_evaluate(const ProblemInfo *info, const Solution *solution, KernelSource *source,
                       int threads, size_t count, const double *points, double *values,
                       Diagnostics *diagnostics) {
    constexpr size_t MAX_SERIAL_POINTS = 64;
    KernelRequest request = {solution->layout->architecture, PRECISION_F64, false, false};
    const KernelSet *kernels = source->get_kernels(source, request, diagnostics);
    if (!kernels)
        return false;
    Arena arena = {};
    ThreadPool *pool = thread_pool_create(count <= MAX_SERIAL_POINTS ? 1 : threads, nullptr);
    ResidualEvaluator *evaluator =
        pool ? cpu_evaluator_create(&arena, pool, info, kernels) : nullptr;
    if (evaluator) {
        evaluator_set_quadrature_level(evaluator, 1);
        evaluator_evaluate_solution(evaluator, solution, points,
                                    (size_t)kernels->values->column_count, count, values);
    }
    thread_pool_destroy(pool);
    arena_free(&arena);
    return evaluator || report_error(diagnostics, (Span){0}, "there is not enough memory");
}
