#include "runtime/cpu/thread_workspace.h"

#include <string.h>

static constexpr size_t INTERVAL_NODES = 32;
static constexpr size_t LINE_NODES = 96;
static constexpr size_t AREA_NODES = 1024;
static constexpr size_t VOLUME_NODES = 4096;

// An integral that does not depend on the outer point is computed once for each version.
typedef struct CachedIntegral {
    unsigned long value_version, gradient_version;
    double value;
    double *gradient;
} CachedIntegral;

typedef struct {
    const Kernel **items;
    int count;
} KernelList;

static void append_kernel(Arena *arena, KernelList *list, const Kernel *kernel) {
    if (kernel)
        ARENA_PUSH(arena, const Kernel *, list->items, list->count) = kernel;
}

static KernelList list_outer_kernels(Arena *arena, const KernelInputs *inputs) {
    const KernelSet *set = inputs->kernels;
    KernelList list = {};
    append_kernel(arena, &list, set->values);
    append_kernel(arena, &list, set->input_features);
    append_kernel(arena, &list, set->state);
    append_kernel(arena, &list, set->guess);
    for (int i = 0; set->terms && i < inputs->info->term_count; i++) {
        append_kernel(arena, &list, set->terms[i].residual);
        append_kernel(arena, &list, set->terms[i].point_filter);
        append_kernel(arena, &list, set->terms[i].mass);
    }
    return list;
}

static KernelList list_integrands(Arena *arena, KernelList outer) {
    KernelList inner = {};
    for (int i = 0; i < outer.count; i++)
        for (int k = 0; k < outer.items[i]->integral_count; k++)
            append_kernel(arena, &inner, outer.items[i]->integrals[k].integrand);
    return inner;
}

// Gauss-Legendre under the map s = 3 t^2 - 2 t^3, which removes a square-root singularity at
// either end.
static Quadrature create_interval_rule(Arena *arena, size_t count) {
    Quadrature gauss = quadrature_create_on_interval(arena, count);
    double *points = ARENA_ARRAY(arena, double, gauss.count);
    double *weights = ARENA_ARRAY(arena, double, gauss.count);
    for (size_t i = 0; i < gauss.count; i++) {
        double t = gauss.points[i];
        points[i] = t * t * (3 - 2 * t);
        weights[i] = gauss.weights[i] * 6 * t * (1 - t);
    }
    return (Quadrature){gauss.count, points, weights};
}

static Quadrature create_rule(Arena *arena, const Domain *domain, const Set *set, unsigned level) {
    if (!set)
        return create_interval_rule(arena, INTERVAL_NODES << level);
    int dimension = domain->space_count - (set->kind != SET_DOMAIN);
    if (dimension <= 1)
        return quadrature_create_on_set(arena, domain, set, LINE_NODES << level);
    size_t node_count = dimension == 2 ? AREA_NODES : VOLUME_NODES;
    return quadrature_create_on_set(arena, domain, set, node_count << (2 * level));
}

void kernel_inputs_create_rules(KernelInputs *inputs, Arena *arena, int level) {
    inputs->rules = nullptr;
    inputs->rule_count = 0;
    inputs->version++;
    for (KernelList list = list_outer_kernels(arena, inputs); list.count > 0;
         list = list_integrands(arena, list))
        for (int i = 0; i < list.count; i++)
            for (int k = 0; k < list.items[i]->integral_count; k++) {
                const KernelIntegral *integral = &list.items[i]->integrals[k];
                ARENA_PUSH(arena, IntegralRule, inputs->rules, inputs->rule_count) =
                    (IntegralRule){integral, create_rule(arena, &inputs->info->domain,
                                                         integral->set, (unsigned)level)};
            }
}

static ThreadWorkspace *create_level(Arena *arena, const KernelInputs *inputs, KernelList kernels) {
    size_t parameter_count = inputs->layout->trained_count;
    size_t value_count = 0;
    size_t byte_count = 0;
    for (int i = 0; i < kernels.count; i++) {
        const Kernel *kernel = kernels.items[i];
        int row_count = kernel->column_count + kernel->integral_count + kernel->output_count +
                        inputs->info->unknown_count;
        value_count = size_max(value_count, (size_t)row_count * (size_t)kernel->tile);
        byte_count = size_max(byte_count, kernel->workspace_bytes);
    }
    ThreadWorkspace *workspace = ARENA_NEW(arena, ThreadWorkspace);
    *workspace = (ThreadWorkspace){
        .inputs = inputs,
        .columns = ARENA_ARRAY(arena, double, value_count),
        .outputs = ARENA_ARRAY(arena, double, value_count),
        .output_adjoints = ARENA_ARRAY(arena, double, value_count),
        .adjoints = ARENA_ARRAY(arena, double, value_count),
        .kernel_memory = ARENA_TRY_ARRAY(arena, unsigned char, byte_count),
        .accumulator = ARENA_TRY_ARRAY(arena, unsigned char, inputs->kernels->accumulator_bytes),
        .gradient = ARENA_TRY_ARRAY(arena, double, parameter_count),
        .cache = ARENA_ARRAY(arena, CachedIntegral, inputs->rule_count)};
    if (!workspace->kernel_memory || !workspace->accumulator || !workspace->gradient)
        return nullptr;
    KernelList integrands = list_integrands(arena, kernels);
    if (integrands.count == 0)
        return workspace;
    for (int i = 0; i < inputs->rule_count; i++) {
        if (!inputs->rules[i].integral->is_uniform)
            continue;
        workspace->cache[i].gradient = ARENA_TRY_ARRAY(arena, double, parameter_count);
        if (!workspace->cache[i].gradient)
            return nullptr;
    }
    workspace->inner = create_level(arena, inputs, integrands);
    return workspace->inner ? workspace : nullptr;
}

ThreadWorkspace *workspace_create(Arena *arena, const KernelInputs *inputs) {
    KernelList kernels = list_outer_kernels(arena, inputs);
    ThreadWorkspace *workspace = create_level(arena, inputs, kernels);
    if (!workspace || !inputs->kernels->request.jacobian)
        return workspace;
    size_t max_tile = 0;
    for (int i = 0; i < kernels.count; i++)
        max_tile = size_max(max_tile, (size_t)kernels.items[i]->tile);
    workspace->jacobian = ARENA_TRY_ARRAY(arena, double, inputs->layout->trained_count *max_tile);
    return workspace->jacobian ? workspace : nullptr;
}

// Transposes the tile's points into columns. Unused lanes repeat the last point.
static void load_columns(Tile tile, size_t column_count, double *columns) {
    for (size_t column = 0; column < column_count; column++)
        for (int lane = 0; lane < tile.kernel->tile; lane++)
            *columns++ =
                tile.points[(size_t)(lane < tile.count ? lane : tile.count - 1) * tile.width +
                            column];
}

static KernelCall create_call(const ThreadWorkspace *workspace) {
    const KernelInputs *inputs = workspace->inputs;
    return (KernelCall){.weights = inputs->weights,
                        .unknowns = inputs->unknowns,
                        .scalings = inputs->scalings,
                        .columns = workspace->columns,
                        .outputs = workspace->outputs,
                        .output_adjoints = workspace->output_adjoints,
                        .adjoints = workspace->adjoints,
                        .workspace = workspace->kernel_memory,
                        .accumulator = workspace->accumulator};
}

static void run_loaded_tile(ThreadWorkspace *workspace, Tile tile);

// The integral at one lane of the outer kernel, and optionally its gradient in inner->gradient.
// NaN after cancellation.
static double integrate(const ThreadWorkspace *outer, const Kernel *outer_kernel, int lane,
                        const IntegralRule *rule, bool needs_gradient) {
    ThreadWorkspace *inner = outer->inner;
    inner->thread_index = outer->thread_index;
    if (thread_pool_poll_cancelled(inner->inputs->thread_pool, inner->thread_index))
        return NAN;
    const Kernel *kernel = rule->integral->integrand;
    Quadrature nodes = rule->quadrature;
    size_t lane_count = (size_t)kernel->tile;
    int inherited_count = outer_kernel->column_count;
    size_t width = (size_t)(kernel->column_count - inherited_count);
    for (int column = 0; column < inherited_count; column++)
        for (int i = 0; i < kernel->tile; i++)
            inner->columns[column * kernel->tile + i] =
                outer->columns[column * outer_kernel->tile + lane];
    if (needs_gradient)
        memset(inner->gradient, 0, inner->inputs->layout->trained_count * sizeof(double));

    double sum = 0;
    for (size_t first = 0; first < nodes.count; first += lane_count) {
        Tile tile = {kernel, nodes.points + first * width, width,
                     (int)size_min(nodes.count - first, lane_count)};
        load_columns(tile, width, inner->columns + (size_t)inherited_count * lane_count);
        run_loaded_tile(inner, tile);
        for (int i = 0; i < kernel->tile; i++) {
            inner->output_adjoints[i] = i < tile.count ? nodes.weights[first + (size_t)i] : 0;
            sum += inner->output_adjoints[i] * inner->outputs[i];
        }
        if (needs_gradient)
            workspace_add_gradient(inner, tile);
    }
    if (needs_gradient)
        workspace_reduce_gradient(inner);
    return sum;
}

static int find_rule(const KernelInputs *inputs, const KernelIntegral *integral) {
    int index = 0;
    while (inputs->rules[index].integral != integral)
        index++;
    return index;
}

static double get_integral_value(ThreadWorkspace *workspace, const Kernel *kernel, int lane,
                                 const KernelIntegral *integral) {
    const KernelInputs *inputs = workspace->inputs;
    int index = find_rule(inputs, integral);
    CachedIntegral *cached = &workspace->cache[index];
    if (!integral->is_uniform || cached->value_version != inputs->version)
        cached->value = integrate(workspace, kernel, lane, &inputs->rules[index], false);
    cached->value_version = inputs->version;
    return cached->value;
}

static const double *get_integral_gradient(ThreadWorkspace *workspace, const Kernel *kernel,
                                           int lane, const KernelIntegral *integral) {
    const KernelInputs *inputs = workspace->inputs;
    int index = find_rule(inputs, integral);
    CachedIntegral *cached = &workspace->cache[index];
    if (integral->is_uniform && cached->gradient_version == inputs->version)
        return cached->gradient;
    integrate(workspace, kernel, lane, &inputs->rules[index], true);
    if (!integral->is_uniform)
        return workspace->inner->gradient;
    cached->gradient_version = inputs->version;
    return memcpy(cached->gradient, workspace->inner->gradient,
                  inputs->layout->trained_count * sizeof(double));
}

static void run_loaded_tile(ThreadWorkspace *workspace, Tile tile) {
    const Kernel *kernel = tile.kernel;
    for (int k = 0; k < kernel->integral_count; k++) {
        double *values =
            workspace->columns + (size_t)(kernel->column_count + k) * (size_t)kernel->tile;
        for (int lane = 0; lane < kernel->tile; lane++)
            values[lane] = lane < tile.count
                               ? get_integral_value(workspace, kernel, lane, &kernel->integrals[k])
                               : values[tile.count - 1];
    }
    KernelCall call = create_call(workspace);
    kernel->forward(&call);
}

void workspace_run_forward(ThreadWorkspace *workspace, Tile tile) {
    load_columns(tile, (size_t)tile.kernel->column_count, workspace->columns);
    run_loaded_tile(workspace, tile);
}

// Adds the derivatives that the kernel leaves to the runtime, those by unknowns and through
// integrals, to result[parameter * stride + lane * lane_step].
static void propagate_adjoints(ThreadWorkspace *workspace, Tile tile, double *result, size_t stride,
                               size_t lane_step) {
    const Layout *layout = workspace->inputs->layout;
    const Kernel *kernel = tile.kernel;
    const double *adjoints = workspace->adjoints;
    for (size_t i = layout->first_unknown; i < layout->trained_count; i++) {
        for (int lane = 0; lane < tile.count; lane++)
            result[i * stride + (size_t)lane * lane_step] += adjoints[lane];
        adjoints += kernel->tile;
    }
    for (int k = 0; k < kernel->integral_count; k++) {
        for (int lane = 0; lane < tile.count; lane++) {
            if (adjoints[lane] == 0 || thread_pool_is_cancelled(workspace->inputs->thread_pool))
                continue;
            const double *gradient =
                get_integral_gradient(workspace, kernel, lane, &kernel->integrals[k]);
            for (size_t i = 0; i < layout->trained_count; i++)
                result[i * stride + (size_t)lane * lane_step] += adjoints[lane] * gradient[i];
        }
        adjoints += kernel->tile;
    }
}

void workspace_add_gradient(ThreadWorkspace *workspace, Tile tile) {
    KernelCall call = create_call(workspace);
    tile.kernel->gradient(&call);
    propagate_adjoints(workspace, tile, workspace->gradient, 1, 0);
}

void workspace_run_jacobian(ThreadWorkspace *workspace, Tile tile, const bool *mask, double *rows,
                            size_t stride) {
    KernelCall call = create_call(workspace);
    call.rows = rows;
    call.row_stride = stride;
    call.weight_mask = mask;
    tile.kernel->jacobian(&call);
    const Layout *layout = workspace->inputs->layout;
    for (size_t i = layout->first_unknown; i < layout->trained_count; i++)
        memset(rows + i * stride, 0, (size_t)tile.kernel->tile * sizeof(double));
    propagate_adjoints(workspace, tile, rows, stride, 1);
}

void workspace_reduce_gradient(ThreadWorkspace *workspace) {
    workspace->inputs->kernels->reduce_gradient(workspace->accumulator, workspace->gradient);
}
