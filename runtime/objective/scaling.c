#include "runtime/objective/scaling.h"

#include "runtime/evaluator/jacobian_scan.h"

#include <cblas.h>
#include <string.h>

static constexpr size_t GUESS_POINTS = 256;
static constexpr int MAX_OFFSET_ITERATIONS = 30;

// An oscillating source gives a field that is much smaller than the estimate from a smooth one.
static constexpr double SOURCE_SCALE_FACTOR = 0.1;

// About the mean square of a new network's last hidden neurons.
static constexpr double NEURON_MEAN_SQUARE = 0.25;

// With the output layer at 0 the fields are constants. These are means over the rows r of one
// component, for a field's bias b: r dr/db, (dr/db)^2, and the squared response of r to a smooth
// variation of the field of size 1.
typedef struct {
    double residual_by_bias, bias_square, square;
} Sensitivity;

typedef struct {
    TermKind kind;
    double residual_square;
    int field_count;
} ComponentStatistics;

typedef struct {
    JacobianBuffer jacobian;
    Objective *objective;
    BatchList batches;
    double *residuals, *row_scales;
    ComponentStatistics *components;
    Sensitivity *sensitivities; // for each component, one for each field
    int component_count, field_count;
} ScaleAnalysis;

// A field's weights in the output layer: `count` of them, `step` apart, and then its bias.
typedef struct {
    size_t first, step;
    int count;
} OutputWeights;

static OutputWeights locate_output_weights(const Objective *objective, int field) {
    const Layout *layout = objective->evaluator->layout;
    for (const Network *network = layout->networks;; network++)
        for (int component = 0; component < network->field_count; component++)
            if (network->fields[component] == field) {
                Layer last = network->layers[layout->architecture.depth];
                return (OutputWeights){last.offset + (size_t)component, (size_t)last.outputs,
                                       last.inputs};
            }
}

static Affine *get_field_scaling(const Objective *objective, int field) {
    return &objective->evaluator->scalings[scaling_of_field(objective->context->info, field)];
}

static bool is_bounded(const Objective *objective, int field) {
    const Field *declared = &objective->context->info->fields[field];
    return isfinite(declared->low) || isfinite(declared->high);
}

static void accumulate_row(const ScaleAnalysis *analysis, Sensitivity *sensitivities, double weight,
                           double residual, const double *entries, size_t stride) {
    for (int field = 0; field < analysis->field_count; field++) {
        OutputWeights output_weights = locate_output_weights(analysis->objective, field);
        double square = 0;
        for (int i = 0; i < output_weights.count; i++)
            square +=
                pow(entries[(output_weights.first + (size_t)i * output_weights.step) * stride], 2);
        double b =
            entries[(output_weights.first + (size_t)output_weights.count * output_weights.step) *
                    stride];
        if (!isfinite(square + b + residual))
            continue;
        sensitivities[field].residual_by_bias += weight * residual * b;
        sensitivities[field].bias_square += weight * b * b;
        sensitivities[field].square +=
            weight * fmax(b * b, square / (NEURON_MEAN_SQUARE * output_weights.count));
    }
}

static void accumulate_block(void *context, JacobianBlock block) {
    const ScaleAnalysis *analysis = context;
    Sensitivity *sensitivities = analysis->sensitivities;
    for (int b = 0; b < analysis->batches.count; b++) {
        const Batch *batch = &analysis->batches.items[b];
        for (int component = 0; component < batch->kernel->output_count; component++) {
            for (size_t point = 0; point < batch->count; point++) {
                size_t local_row = batch_get_row(batch, point, component);
                size_t row = batch->first_row + local_row;
                if (row >= block.rows.begin && row < block.rows.end)
                    accumulate_row(analysis, sensitivities, batch->quadrature_weights[local_row],
                                   analysis->residuals[row],
                                   block.values + (row - block.rows.begin), block.stride);
            }
            sensitivities += analysis->field_count;
        }
    }
}

static const Sensitivity *get_sensitivity(const ScaleAnalysis *analysis, int component, int field) {
    return &analysis->sensitivities[component * analysis->field_count + field];
}

static bool measure_sensitivities(ScaleAnalysis *analysis) {
    Objective *objective = analysis->objective;
    size_t sensitivity_count = (size_t)analysis->component_count * (size_t)analysis->field_count;
    memset(analysis->sensitivities, 0, sensitivity_count * sizeof(Sensitivity));
    evaluator_commit_parameters(objective->evaluator);
    evaluator_compute_residuals(objective->evaluator, &analysis->batches, analysis->residuals);
    if (!jacobian_scan(objective->evaluator, &analysis->batches, analysis->row_scales, 0,
                       &analysis->jacobian, accumulate_block, analysis))
        return false;
    thread_pool_sum_over_ranks(objective->context->thread_pool, (double *)analysis->sensitivities,
                               sensitivity_count * sizeof(Sensitivity) / sizeof(double));
    int index = 0;
    for (int b = 0; b < analysis->batches.count; b++) {
        const Batch *batch = &analysis->batches.items[b];
        for (int component = 0; component < batch->kernel->output_count; component++, index++) {
            double square = batch_compute_mean_square(batch, analysis->residuals, component);
            ComponentStatistics statistics = {objective->sources[b].term->kind,
                                              isfinite(square) ? square : 0, 0};
            for (int field = 0; field < analysis->field_count; field++)
                statistics.field_count += get_sensitivity(analysis, index, field)->square > 0;
            analysis->components[index] = statistics;
        }
    }
    return true;
}

// A Gauss-Newton step on the offset, from the components that read no other field.
static double compute_offset_step(const ScaleAnalysis *analysis, int field, bool from_equations) {
    double numerator = 0;
    double denominator = 0;
    for (int i = 0; i < analysis->component_count; i++) {
        const Sensitivity *sensitivity = get_sensitivity(analysis, i, field);
        if (analysis->components[i].field_count == 1 && sensitivity->square > 0 &&
            (analysis->components[i].kind == TERM_PDE) == from_equations) {
            numerator -= sensitivity->residual_by_bias / sensitivity->square;
            denominator += sensitivity->bias_square / sensitivity->square;
        }
    }
    return denominator > 0 ? numerator / denominator : NAN;
}

static bool iterate_offsets(ScaleAnalysis *analysis) {
    for (int iteration = 0; iteration < MAX_OFFSET_ITERATIONS; iteration++) {
        if (!measure_sensitivities(analysis))
            return false;
        bool is_converged = true;
        for (int field = 0; field < analysis->field_count; field++) {
            Affine *scaling = get_field_scaling(analysis->objective, field);
            double step = compute_offset_step(analysis, field, false);
            if (isnan(step) && iteration == 0)
                step = compute_offset_step(analysis, field, true);
            // Data that lie on a bound would drive the offset to infinity.
            if (is_bounded(analysis->objective, field))
                step = step < 0 && scaling->offset < -2 && step < -0.45
                           ? 0
                           : fmax(-1, fmin(step, 1)) * !isnan(step);
            if (isnan(step) || fabs(step) <= 1e-9 * fabs(scaling->offset))
                continue;
            scaling->offset += step;
            is_converged = false;
        }
        if (is_converged)
            break;
    }
    return true;
}

static double estimate_scale_from_residuals(const ScaleAnalysis *analysis, int field) {
    double scale = 0;
    for (int i = 0; i < analysis->component_count; i++) {
        const ComponentStatistics *component = &analysis->components[i];
        double square = get_sensitivity(analysis, i, field)->square;
        if (square > 0)
            scale = fmax(scale, sqrt(component->residual_square / square) *
                                    (component->kind == TERM_PDE ? SOURCE_SCALE_FACTOR : 1));
    }
    return scale > 1e-8 * fabs(get_field_scaling(analysis->objective, field)->offset) ? scale : 0;
}

// Dominant balance: a field with no source of its own must match the others in its equations.
static double estimate_scale_from_coupling(const ScaleAnalysis *analysis, int field,
                                           const double *scales) {
    double scale = 0;
    for (int i = 0; i < analysis->component_count; i++)
        for (int other = 0;
             get_sensitivity(analysis, i, field)->square > 0 && other < analysis->field_count;
             other++)
            scale = fmax(scale, scales[other] * sqrt(get_sensitivity(analysis, i, other)->square /
                                                     get_sensitivity(analysis, i, field)->square));
    return scale;
}

static void choose_scales(const ScaleAnalysis *analysis, Arena *scratch) {
    double *scales = ARENA_ARRAY(scratch, double, analysis->field_count);
    for (int field = 0; field < analysis->field_count; field++)
        scales[field] = is_bounded(analysis->objective, field)
                            ? 1
                            : estimate_scale_from_residuals(analysis, field);
    for (int iteration = 1; iteration < analysis->field_count; iteration++)
        for (int field = 0; field < analysis->field_count; field++)
            if (scales[field] == 0)
                scales[field] = estimate_scale_from_coupling(analysis, field, scales);
    for (int field = 0; field < analysis->field_count; field++) {
        Affine *scaling = get_field_scaling(analysis->objective, field);
        double default_scale = scaling->offset != 0 ? 0.1 * fabs(scaling->offset) : 1;
        scaling->scale =
            scales[field] > 0 && isfinite(scales[field]) ? scales[field] : default_scale;
    }
}

void scaling_multiply_output_layers(Objective *objective, double factor) {
    for (int field = 0; field < objective->context->info->field_count; field++) {
        OutputWeights output_weights = locate_output_weights(objective, field);
        for (int i = 0; i <= output_weights.count; i++)
            objective->evaluator->weights[output_weights.first + (size_t)i * output_weights.step] *=
                factor;
    }
    evaluator_commit_parameters(objective->evaluator);
}

static Sampling get_guess_sampling(void) {
    return (Sampling){
        .method = SAMPLE_SOBOL, .counts[TERM_DATA] = GUESS_POINTS, .interior_count = GUESS_POINTS};
}

void scaling_shrink_until_finite(Objective *objective) {
    constexpr int MAX_ATTEMPTS = 4;
    Arena scratch = {0};
    BatchList batches = objective_copy_batches(objective, &scratch);
    if (objective_draw_points(objective, &batches, get_guess_sampling(), (Random){0})) {
        double *rows = ARENA_ARRAY(&scratch, double, batches.row_count);
        for (int i = 0; i < MAX_ATTEMPTS; i++) {
            evaluator_compute_residuals(objective->evaluator, &batches, rows);
            bool is_finite = isfinite(objective_compute_losses(objective, &batches, rows, nullptr));
            // Denser points come nearer to the singularity, so shrink once more as a margin.
            if (!is_finite || i > 0)
                scaling_multiply_output_layers(objective, 0.3);
            if (is_finite)
                break;
        }
    }
    arena_free(&scratch);
}

bool scaling_guess_fields(Objective *objective) {
    ResidualEvaluator *evaluator = objective->evaluator;
    Arena scratch = {0};
    ScaleAnalysis analysis = {.objective = objective,
                              .batches = objective_copy_batches(objective, &scratch),
                              .field_count = objective->context->info->field_count};
    double *weights = evaluator_copy_parameters(evaluator, &scratch);
    for (int field = 0; field < analysis.field_count; field++)
        *get_field_scaling(objective, field) = (Affine){0, 1};
    scaling_multiply_output_layers(objective, 0);

    bool succeeded =
        objective_draw_points(objective, &analysis.batches, get_guess_sampling(), (Random){0});
    if (succeeded) {
        analysis.component_count = batch_list_count_components(&analysis.batches);
        analysis.components = ARENA_ARRAY(&scratch, ComponentStatistics, analysis.component_count);
        analysis.sensitivities =
            ARENA_ARRAY(&scratch, Sensitivity, analysis.component_count * analysis.field_count);
        analysis.residuals = ARENA_ARRAY(&scratch, double, analysis.batches.row_count);
        analysis.row_scales = ARENA_ARRAY(&scratch, double, analysis.batches.row_count);
        for (size_t row = 0; row < analysis.batches.row_count; row++)
            analysis.row_scales[row] = 1;
        succeeded = context_check_memory(objective->context, iterate_offsets(&analysis));
    }
    if (succeeded)
        choose_scales(&analysis, &scratch);
    evaluator_set_parameters(evaluator, weights);
    jacobian_buffer_free(&analysis.jacobian);
    arena_free(&scratch);
    return succeeded;
}

Affine affine_from_samples(const double *values, size_t count, size_t stride) {
    double mean = 0;
    double square = 0;
    for (size_t i = 0; i < count; i++) {
        double change = values[i * stride] - mean;
        mean += change / (double)(i + 1);
        square += change * (values[i * stride] - mean);
    }
    return (Affine){mean, sqrt(square / (double)count)};
}

void scaling_measure_fields(const Objective *objective, bool before_bounds, Affine *fields) {
    constexpr double SATURATED_VALUE = 30; // stands for a field that rounds to its bound
    const ProblemInfo *info = objective->context->info;
    size_t count = (size_t)info->field_count;
    Arena scratch = {0};
    double *values = objective_evaluate_fields(objective, &scratch);
    for (size_t field = 0; field < count; field++) {
        for (size_t i = 0; before_bounds && i < objective->probe_count; i++) {
            double v = bounded_inverse(values[i * count + field], info->fields[field].low,
                                       info->fields[field].high);
            values[i * count + field] = isinf(v) ? copysign(SATURATED_VALUE, v) : v;
        }
        fields[field] = affine_from_samples(values + field, objective->probe_count, count);
    }
    arena_free(&scratch);
}

void scaling_change_field(Objective *objective, int field, Affine scaling) {
    Affine old = *get_field_scaling(objective, field);
    OutputWeights output_weights = locate_output_weights(objective, field);
    double *weights = objective->evaluator->weights + output_weights.first;
    for (int i = 0; i <= output_weights.count; i++)
        weights[(size_t)i * output_weights.step] *= old.scale / scaling.scale;
    weights[(size_t)output_weights.count * output_weights.step] +=
        (old.offset - scaling.offset) / scaling.scale;
    *get_field_scaling(objective, field) = scaling;
    evaluator_commit_parameters(objective->evaluator);
}

static void rescale_input(Layer layer, int row, Affine change, double *weights) {
    double *input_weights = weights + layer.offset + (size_t)row * (size_t)layer.outputs;
    double *biases = weights + layer.offset + (size_t)layer.inputs * (size_t)layer.outputs;
    for (int i = 0; i < layer.outputs; i++) {
        biases[i] += input_weights[i] * change.offset;
        input_weights[i] *= change.scale;
    }
}

void scaling_change_axis(Objective *objective, int axis, Affine scaling) {
    ResidualEvaluator *evaluator = objective->evaluator;
    const Layout *layout = evaluator->layout;
    Affine old = evaluator->scalings[axis];
    Affine change = {(scaling.offset - old.offset) / old.scale, scaling.scale / old.scale};
    for (int n = 0; n < layout->network_count; n++) {
        const Network *network = &layout->networks[n];
        for (int i = 0; i < network->input_count; i++) {
            if (network->inputs[i].kind != INPUT_LINEAR || network->inputs[i].index != axis)
                continue;
            int row = network->fourier.outputs + i;
            rescale_input(network->fourier, i, change, evaluator->weights);
            rescale_input(network->gates[0], row, change, evaluator->weights);
            rescale_input(network->gates[1], row, change, evaluator->weights);
            rescale_input(network->layers[0], row, change, evaluator->weights);
        }
    }
    evaluator->scalings[axis] = scaling;
    evaluator_commit_parameters(evaluator);
}

size_t scaling_get_output_bias(const Objective *objective, int field) {
    OutputWeights output_weights = locate_output_weights(objective, field);
    return output_weights.first + (size_t)output_weights.count * output_weights.step;
}

double scaling_get_output_norm(const Objective *objective, int field) {
    OutputWeights output_weights = locate_output_weights(objective, field);
    return cblas_dnrm2(output_weights.count, objective->evaluator->weights + output_weights.first,
                       (int)output_weights.step);
}
