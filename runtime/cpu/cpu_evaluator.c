// Tiles are assigned to tasks by a fixed rule, and each task has its own workspace, so sums do not
// depend on which thread runs a task.
#include "runtime/cpu/cpu_evaluator.h"

#include "runtime/cpu/thread_workspace.h"

#include <string.h>

static constexpr size_t FALSE_SHARING_DOUBLES = 16;
static constexpr size_t UPDATE_CHUNK = 512;
static constexpr size_t MIN_PARALLEL_POINTS = 257;
static constexpr size_t MIN_PARALLEL_PARAMETERS = 2048;

typedef struct {
    ResidualEvaluator base;
    KernelInputs inputs;
    Arena *arena;
    float *float_weights; // null unless the kernels run in float32
    int task_count;
    ThreadWorkspace **workspaces; // one for each task
    double *task_losses;
    size_t loss_stride;
} CpuEvaluator;

static void fill_nan_if_cancelled(const ResidualEvaluator *evaluator, double *values,
                                  size_t count) {
    if (!thread_pool_is_cancelled(evaluator->thread_pool))
        return;
    for (size_t i = 0; i < count; i++)
        values[i] = NAN;
}

VECTORISED static void convert_to_float(const CpuEvaluator *cpu, Range range) {
    float *float_weights = cpu->float_weights;
    const double *weights = cpu->base.weights;
    for (size_t i = range.begin; float_weights && i < range.end; i++)
        float_weights[i] = (float)weights[i];
}

static void commit_parameters(ResidualEvaluator *evaluator) {
    CpuEvaluator *cpu = (CpuEvaluator *)evaluator;
    convert_to_float(cpu, (Range){0, evaluator->layout->weight_count});
    cpu->inputs.version++;
}

static bool set_quadrature_level(ResidualEvaluator *evaluator, int level) {
    CpuEvaluator *cpu = (CpuEvaluator *)evaluator;
    kernel_inputs_create_rules(&cpu->inputs, cpu->arena, level);
    return cpu->inputs.rule_count > 0;
}

// Copies a tile's outputs into rows of components.
static void store_outputs(const ThreadWorkspace *workspace, Tile tile, double *values) {
    for (int lane = 0; lane < tile.count; lane++)
        for (int component = 0; component < tile.kernel->output_count; component++)
            *values++ = workspace->outputs[component * tile.kernel->tile + lane];
}

typedef struct {
    const CpuEvaluator *cpu;
    const Kernel *kernel;
    const double *points;
    size_t width, count;
    double *values;
    int task_count;
} KernelEvaluation;

static void evaluate_point_range(void *context, int task_index, int thread_index) {
    const KernelEvaluation *evaluation = context;
    const Kernel *kernel = evaluation->kernel;
    ThreadWorkspace *workspace = evaluation->cpu->workspaces[task_index];
    workspace->thread_index = thread_index;
    size_t lane_count = (size_t)kernel->tile;
    Range range =
        range_partition(evaluation->count, lane_count, task_index, evaluation->task_count);
    for (size_t first = range.begin; first < range.end; first += lane_count) {
        if (thread_pool_poll_cancelled(evaluation->cpu->base.thread_pool, thread_index))
            return;
        Tile tile = {kernel, evaluation->points + first * evaluation->width, evaluation->width,
                     (int)size_min(range.end - first, lane_count)};
        workspace_run_forward(workspace, tile);
        store_outputs(workspace, tile, evaluation->values + first * (size_t)kernel->output_count);
    }
}

static void evaluate_kernel(ResidualEvaluator *evaluator, const Kernel *kernel,
                            const double *points, size_t width, size_t count, double *values) {
    const CpuEvaluator *cpu = (const CpuEvaluator *)evaluator;
    bool is_parallel = count >= MIN_PARALLEL_POINTS || kernel->integral_count > 0;
    KernelEvaluation evaluation = {
        cpu, kernel, points, width, count, values, is_parallel ? cpu->task_count : 1};
    thread_pool_run_tasks(evaluator->thread_pool, evaluation.task_count, evaluate_point_range,
                          &evaluation);
    fill_nan_if_cancelled(evaluator, values, count * (size_t)kernel->output_count);
}

// A tile after the forward kernel.
typedef struct {
    ThreadWorkspace *workspace;
    Tile tile;
    int task_index, batch_index;
    size_t first_row; // in the list
    const bool *column_mask;
} TileVisit;

// One traversal of the tiles of a range of rows.
typedef struct Pass {
    void (*visit)(const struct Pass *pass, const TileVisit *visit);
    const CpuEvaluator *cpu;
    const BatchList *batches;
    Range rows;
    bool is_collective, reduces_gradient;
    LossNorm norm;
    const double *input;
    double *output;
    size_t stride;
} Pass;

static size_t count_points_before(const Batch *batch, size_t row) {
    if (row <= batch->first_row || batch->count == 0)
        return 0;
    return size_min((row - batch->first_row) / (size_t)batch->kernel->output_count, batch->count);
}

static void visit_tile(const Pass *pass, int task_index, int batch_index, Range points) {
    const Batch *batch = &pass->batches->items[batch_index];
    const Kernel *kernel = batch->kernel;
    ThreadWorkspace *workspace = pass->cpu->workspaces[task_index];
    Tile tile = {kernel, batch_get_point(batch, points.begin), (size_t)kernel->column_count,
                 (int)(points.end - points.begin)};
    size_t first_row = batch_get_row(batch, points.begin, 0);
    workspace_run_forward(workspace, tile);
    for (int lane = 0, row = 0; batch->targets && lane < tile.count; lane++)
        for (int component = 0; component < kernel->output_count; component++, row++)
            workspace->outputs[component * kernel->tile + lane] -=
                batch->targets[first_row + (size_t)row];
    pass->visit(pass, &(TileVisit){workspace, tile, task_index, batch_index,
                                   batch->first_row + first_row, pass->cpu->base.column_mask});
}

// Each task of each rank takes an equal part of each batch.
static void run_pass_task(void *context, int task_index, int thread_index) {
    const Pass *pass = context;
    ThreadPool *pool = pass->cpu->base.thread_pool;
    ThreadWorkspace *workspace = pass->cpu->workspaces[task_index];
    workspace->thread_index = thread_index;
    size_t part_count = (size_t)pass->cpu->task_count;
    size_t part = (size_t)task_index;
    if (pass->is_collective) {
        part += part_count * (size_t)thread_pool_get_rank(pool);
        part_count *= (size_t)thread_pool_get_rank_count(pool);
    }
    for (int b = 0; b < pass->batches->count; b++) {
        const Batch *batch = &pass->batches->items[b];
        Range points = {count_points_before(batch, pass->rows.begin),
                        count_points_before(batch, pass->rows.end)};
        if (points.begin == points.end)
            continue;
        size_t lane_count = (size_t)batch->kernel->tile;
        size_t tile_count = (points.end - points.begin - 1) / lane_count + 1;
        size_t remainder = tile_count % part_count;
        size_t first_tile = part * (tile_count / part_count) + size_min(part, remainder);
        size_t end_tile = first_tile + tile_count / part_count + (part < remainder);
        for (size_t i = first_tile; i < end_tile && !thread_pool_poll_cancelled(pool, thread_index);
             i++) {
            size_t first = points.begin + i * lane_count;
            visit_tile(pass, task_index, b,
                       (Range){first, size_min(first + lane_count, points.end)});
        }
        // The remainder of the next batch goes to the parts that had none of this one's.
        part = (part + part_count - remainder) % part_count;
    }
    if (pass->reduces_gradient)
        workspace_reduce_gradient(workspace);
}

static void run_pass(ResidualEvaluator *evaluator, const BatchList *batches, Pass pass) {
    pass.cpu = (const CpuEvaluator *)evaluator;
    pass.batches = batches;
    thread_pool_run_tasks(evaluator->thread_pool, pass.cpu->task_count, run_pass_task, &pass);
}

// A kernel's workspace holds every channel of every neuron, so its size measures the kernel's work.
static double estimate_tile_flops(const Layout *layout, const Kernel *kernel) {
    constexpr int ACTIVATION_FLOPS = 30;
    constexpr int INTEGRAL_TILES = 32;
    double flops = (double)kernel->workspace_bytes / sizeof(double) *
                   (layout->architecture.width + ACTIVATION_FLOPS);
    for (int i = 0; i < kernel->integral_count; i++)
        if (!kernel->integrals[i].is_uniform)
            flops += INTEGRAL_TILES * estimate_tile_flops(layout, kernel->integrals[i].integrand);
    return flops;
}

double cpu_evaluator_estimate_flops(const Layout *layout, const BatchList *batches) {
    double flops = 0;
    for (int b = 0; b < batches->count; b++) {
        const Batch *batch = &batches->items[b];
        if (batch->count > 0)
            flops += ceil((double)batch->count / batch->kernel->tile) *
                     estimate_tile_flops(layout, batch->kernel);
    }
    return flops;
}

static void run_collective_pass(ResidualEvaluator *evaluator, const BatchList *batches, Pass pass) {
    double flops = cpu_evaluator_estimate_flops(evaluator->layout, batches);
    thread_pool_add_flops(evaluator->thread_pool, pass.reduces_gradient ? 3 * flops : flops);
    pass.is_collective = true;
    pass.rows = (Range){0, batches->row_count};
    run_pass(evaluator, batches, pass);
}

// For passes in which each rank writes its own rows of `output`.
static void run_row_pass(ResidualEvaluator *evaluator, const BatchList *batches, Pass pass,
                         double *output, size_t count) {
    pass.output = memset(output, 0, count * sizeof *output);
    run_collective_pass(evaluator, batches, pass);
    thread_pool_sum_over_ranks(evaluator->thread_pool, output, count);
    fill_nan_if_cancelled(evaluator, output, count);
}

static void store_residuals(const Pass *pass, const TileVisit *visit) {
    store_outputs(visit->workspace, visit->tile, pass->output + visit->first_row);
}

static void compute_residuals(ResidualEvaluator *evaluator, const BatchList *batches,
                              double *residuals) {
    run_row_pass(evaluator, batches, (Pass){.visit = store_residuals}, residuals,
                 batches->row_count);
}

// Moves a range of the tasks' gradients into `sum`, and clears them.
VECTORISED static void gather_gradient(const CpuEvaluator *cpu, Range range, double *restrict sum) {
    size_t count = range.end - range.begin;
    memset(sum, 0, count * sizeof *sum);
    for (int task = 0; task < cpu->task_count; task++) {
        double *restrict part = cpu->workspaces[task]->gradient + range.begin;
        for (size_t i = 0; i < count; i++) {
            sum[i] += part[i];
            part[i] = 0;
        }
    }
}

static void read_gradient(ResidualEvaluator *evaluator, double *gradient) {
    size_t count = evaluator_get_parameter_count(evaluator);
    gather_gradient((const CpuEvaluator *)evaluator, (Range){0, count}, gradient);
    thread_pool_sum_over_ranks(evaluator->thread_pool, gradient, count);
    fill_nan_if_cancelled(evaluator, gradient, count);
}

static void add_transpose_product(const Pass *pass, const TileVisit *visit) {
    const Kernel *kernel = visit->tile.kernel;
    const double *vector = pass->input + visit->first_row;
    double *adjoint = visit->workspace->output_adjoints;
    for (int component = 0; component < kernel->output_count; component++)
        for (int lane = 0; lane < kernel->tile; lane++)
            *adjoint++ =
                lane < visit->tile.count ? vector[lane * kernel->output_count + component] : 0;
    workspace_add_gradient(visit->workspace, visit->tile);
}

static void apply_transpose(ResidualEvaluator *evaluator, const BatchList *batches,
                            const double *vector, double *product) {
    run_collective_pass(
        evaluator, batches,
        (Pass){.visit = add_transpose_product, .reduces_gradient = true, .input = vector});
    read_gradient(evaluator, product);
}

static void add_loss_gradient(const Pass *pass, const TileVisit *visit) {
    const Batch *batch = &pass->batches->items[visit->batch_index];
    const Kernel *kernel = batch->kernel;
    const double *weights = batch->quadrature_weights + (visit->first_row - batch->first_row);
    const double *residual = visit->workspace->outputs;
    double *adjoint = visit->workspace->output_adjoints;
    const LossNorm norm = pass->norm;
    double loss = 0;
    for (int component = 0; component < kernel->output_count; component++) {
        double scale = batch->scales[component];
        double factor = batch->weight * scale;
        for (int lane = 0; lane < visit->tile.count; lane++) {
            double weight = weights[lane * kernel->output_count + component];
            loss += weight * loss_norm_evaluate(norm, scale * residual[lane]);
            adjoint[lane] = weight * factor * loss_norm_differentiate(norm, scale * residual[lane]);
        }
        for (int lane = visit->tile.count; lane < kernel->tile; lane++)
            adjoint[lane] = 0;
        residual += kernel->tile;
        adjoint += kernel->tile;
    }
    pass->output[(size_t)visit->task_index * pass->stride + (size_t)visit->batch_index] += loss;
    workspace_add_gradient(visit->workspace, visit->tile);
}

// A NaN in any adjoint reaches every weight of its network's first layer, or an unknown.
static double compute_finiteness_checksum(const Layout *layout, const double *gradient) {
    double checksum = 0;
    for (int i = 0; i < layout->network_count; i++)
        checksum += gradient[layout->networks[i].layers[0].offset];
    for (size_t i = layout->first_unknown; i < layout->trained_count; i++)
        checksum += gradient[i];
    return checksum;
}

static bool compute_gradient(ResidualEvaluator *evaluator, const BatchList *batches, LossNorm norm,
                             double *losses) {
    const CpuEvaluator *cpu = (const CpuEvaluator *)evaluator;
    size_t count = (size_t)batches->count;
    double *sums = cpu->task_losses;
    memset(sums, 0, (size_t)cpu->task_count * cpu->loss_stride * sizeof *sums);
    run_collective_pass(evaluator, batches,
                        (Pass){.visit = add_loss_gradient,
                               .reduces_gradient = true,
                               .norm = norm,
                               .output = sums,
                               .stride = cpu->loss_stride});
    for (int task = 0; task < cpu->task_count; task++) {
        sums[count] +=
            compute_finiteness_checksum(evaluator->layout, cpu->workspaces[task]->gradient);
        for (size_t b = 0; task > 0 && b < count; b++)
            sums[b] += sums[(size_t)task * cpu->loss_stride + b];
    }
    thread_pool_sum_over_ranks(evaluator->thread_pool, sums, count + 1);
    fill_nan_if_cancelled(evaluator, sums, count + 1);
    memcpy(losses, sums, count * sizeof *sums);
    for (size_t b = 0; b <= count; b++)
        if (!isfinite(sums[b]))
            return false;
    return true;
}

typedef struct {
    const CpuEvaluator *cpu;
    const AdamUpdate *update;
    int task_count;
} ParameterUpdate;

VECTORISED static void apply_adam(const AdamUpdate *update, Range range,
                                  const double *restrict gradient, double *restrict weights) {
    double *restrict first_moments = update->first_moments;
    double *restrict second_moments = update->second_moments;
    const AdamStep step = update->step;
    for (size_t i = range.begin; i < range.end; i++)
        weights[i] -= adam_update_moments(step, gradient[i - range.begin], &first_moments[i],
                                          &second_moments[i]);
}

static void update_parameter_range(void *context, int task_index, int) {
    const ParameterUpdate *task = context;
    const CpuEvaluator *cpu = task->cpu;
    Range range = range_partition(evaluator_get_parameter_count(&cpu->base), FALSE_SHARING_DOUBLES,
                                  task_index, task->task_count);
    for (size_t begin = range.begin; begin < range.end; begin += UPDATE_CHUNK) {
        Range chunk = {begin, size_min(begin + UPDATE_CHUNK, range.end)};
        double gradient[UPDATE_CHUNK];
        gather_gradient(cpu, chunk, gradient);
        apply_adam(task->update, chunk, gradient, cpu->base.weights);
        convert_to_float(cpu, chunk);
    }
}

static void apply_update(ResidualEvaluator *evaluator, const AdamUpdate *update) {
    CpuEvaluator *cpu = (CpuEvaluator *)evaluator;
    size_t count = evaluator_get_parameter_count(evaluator);
    if (thread_pool_get_rank_count(evaluator->thread_pool) > 1) {
        double *total = cpu->workspaces[0]->gradient;
        for (int task = 1; task < cpu->task_count; task++) {
            double *part = cpu->workspaces[task]->gradient;
            for (size_t i = 0; i < count; i++)
                total[i] += part[i];
            memset(part, 0, count * sizeof *part);
        }
        thread_pool_sum_over_ranks(evaluator->thread_pool, total, count);
    }
    ParameterUpdate task = {cpu, update, count < MIN_PARALLEL_PARAMETERS ? 1 : cpu->task_count};
    thread_pool_run_tasks(evaluator->thread_pool, task.task_count, update_parameter_range, &task);
    cpu->inputs.version++;
}

// The rows of one component of the tile, times `row_scales` unless that is null.
static void run_component_jacobian(const TileVisit *visit, int component, const double *row_scales,
                                   double *rows, size_t stride) {
    const Kernel *kernel = visit->tile.kernel;
    double *adjoints = visit->workspace->output_adjoints;
    memset(adjoints, 0, (size_t)kernel->output_count * (size_t)kernel->tile * sizeof *adjoints);
    for (int lane = 0; lane < visit->tile.count; lane++)
        adjoints[component * kernel->tile + lane] =
            row_scales
                ? row_scales[visit->first_row + (size_t)(lane * kernel->output_count + component)]
                : 1;
    workspace_run_jacobian(visit->workspace, visit->tile, visit->column_mask, rows, stride);
}

static bool is_column_selected(const TileVisit *visit, size_t parameter) {
    return !visit->column_mask || visit->column_mask[parameter];
}

static void store_jacobian(const Pass *pass, const TileVisit *visit) {
    size_t lane_count = (size_t)visit->tile.kernel->tile;
    size_t point_count = (size_t)visit->tile.count;
    size_t component_count = (size_t)visit->tile.kernel->output_count;
    double *block = pass->output + (visit->first_row - pass->rows.begin);
    if (component_count == 1 && point_count == lane_count) {
        run_component_jacobian(visit, 0, pass->input, block, pass->stride);
        return;
    }
    double *rows = visit->workspace->jacobian;
    for (size_t component = 0; component < component_count; component++) {
        run_component_jacobian(visit, (int)component, pass->input, rows, lane_count);
        for (size_t i = 0; i < evaluator_get_parameter_count(&pass->cpu->base); i++)
            for (size_t lane = 0; lane < point_count && is_column_selected(visit, i); lane++)
                block[i * pass->stride + lane * component_count + component] =
                    rows[i * lane_count + lane];
    }
}

static void compute_jacobian(ResidualEvaluator *evaluator, const BatchList *batches,
                             const double *row_scales, JacobianBlock block) {
    run_pass(evaluator, batches,
             (Pass){.visit = store_jacobian,
                    .rows = block.rows,
                    .input = row_scales,
                    .output = block.values,
                    .stride = block.stride});
}

// For each lane, sums rows[i][lane] * direction[i] over the parameters i, or rows[i][lane]^2 if
// `direction` is null. Writes the sums to the component's rows of `output`.
VECTORISED static void contract_rows(const TileVisit *visit, int component, Range parameters,
                                     const double *direction, double *output) {
    const Kernel *kernel = visit->tile.kernel;
    size_t lane_count = (size_t)kernel->tile;
    double *restrict sums = memset(visit->workspace->outputs, 0, lane_count * sizeof(double));
    for (size_t i = parameters.begin; i < parameters.end; i++) {
        if (!is_column_selected(visit, i))
            continue;
        const double *restrict row = visit->workspace->jacobian + i * lane_count;
        for (size_t lane = 0; lane < lane_count; lane++)
            sums[lane] += row[lane] * (direction ? direction[i] : row[lane]);
    }
    for (int lane = 0; lane < visit->tile.count; lane++)
        output[visit->first_row + (size_t)(lane * kernel->output_count + component)] = sums[lane];
}

static void store_jacobian_product(const Pass *pass, const TileVisit *visit) {
    Range parameters = {0, evaluator_get_parameter_count(&pass->cpu->base)};
    for (int component = 0; component < visit->tile.kernel->output_count; component++) {
        run_component_jacobian(visit, component, nullptr, visit->workspace->jacobian,
                               (size_t)visit->tile.kernel->tile);
        contract_rows(visit, component, parameters, pass->input, pass->output);
    }
}

static void apply_jacobian(ResidualEvaluator *evaluator, const BatchList *batches,
                           const double *direction, double *product) {
    run_row_pass(evaluator, batches, (Pass){.visit = store_jacobian_product, .input = direction},
                 product, batches->row_count);
}

static void store_row_norms(const Pass *pass, const TileVisit *visit) {
    const Layout *layout = pass->cpu->base.layout;
    for (int component = 0; component < visit->tile.kernel->output_count; component++) {
        run_component_jacobian(visit, component, nullptr, visit->workspace->jacobian,
                               (size_t)visit->tile.kernel->tile);
        double *squares = pass->output;
        contract_rows(visit, component, (Range){0, layout->first_unknown}, nullptr, squares);
        for (size_t i = layout->first_unknown; i < layout->trained_count; i++) {
            squares += pass->batches->row_count;
            contract_rows(visit, component, (Range){i, i + 1}, nullptr, squares);
        }
    }
}

static void compute_row_norms(ResidualEvaluator *evaluator, const BatchList *batches,
                              double *squares) {
    run_row_pass(evaluator, batches, (Pass){.visit = store_row_norms}, squares,
                 batches->row_count * (size_t)(evaluator->info->unknown_count + 1));
}

static const ResidualOps CPU_OPS = {.commit_parameters = commit_parameters,
                                    .set_quadrature_level = set_quadrature_level,
                                    .evaluate_kernel = evaluate_kernel,
                                    .compute_residuals = compute_residuals,
                                    .compute_gradient = compute_gradient,
                                    .read_gradient = read_gradient,
                                    .apply_update = apply_update,
                                    .apply_transpose = apply_transpose,
                                    .apply_jacobian = apply_jacobian,
                                    .compute_row_norms = compute_row_norms,
                                    .compute_jacobian = compute_jacobian};

ResidualEvaluator *cpu_evaluator_create(Arena *arena, ThreadPool *thread_pool,
                                        const ProblemInfo *info, const KernelSet *kernels) {
    const Layout *layout = layout_create(arena, info, kernels->request.architecture);
    bool is_float = kernels->request.precision == PRECISION_F32;
    double *weights = ARENA_TRY_ARRAY(arena, double, layout->weight_count);
    float *float_weights = is_float ? ARENA_TRY_ARRAY(arena, float, layout->weight_count) : nullptr;
    if (!weights || (is_float && !float_weights))
        return nullptr;
    Affine *scalings = ARENA_ARRAY(arena, Affine, scaling_count(info));
    int task_count = thread_pool_get_size(thread_pool);
    size_t loss_stride =
        ((size_t)info->term_count / FALSE_SHARING_DOUBLES + 2) * FALSE_SHARING_DOUBLES;
    CpuEvaluator *cpu = ARENA_NEW(arena, CpuEvaluator);
    *cpu = (CpuEvaluator){
        .base = {.ops = &CPU_OPS,
                 .thread_pool = thread_pool,
                 .info = info,
                 .layout = layout,
                 .kernels = kernels,
                 .weights = weights,
                 .scalings = scalings},
        .inputs = {.thread_pool = thread_pool,
                   .info = info,
                   .layout = layout,
                   .kernels = kernels,
                   .weights = is_float ? (unsigned char *)float_weights : (unsigned char *)weights,
                   .unknowns = weights + layout->first_unknown,
                   .scalings = scalings},
        .arena = arena,
        .float_weights = float_weights,
        .task_count = task_count,
        .workspaces = ARENA_ARRAY(arena, ThreadWorkspace *, task_count),
        .task_losses = ARENA_ARRAY(arena, double, (size_t)task_count *loss_stride),
        .loss_stride = loss_stride};
    kernel_inputs_create_rules(&cpu->inputs, arena, 0);
    for (int task = 0; task < task_count; task++) {
        cpu->workspaces[task] = workspace_create(arena, &cpu->inputs);
        if (!cpu->workspaces[task])
            return nullptr;
    }
    return &cpu->base;
}
