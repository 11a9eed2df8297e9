#include "ir/pointwise/varied_axes.h"

#include "ir/analysis/evolution.h"
#include "ir/analysis/knots.h"
#include "ir/analysis/small_features.h"
#include "ir/node_map.h"
#include "ir/pointwise/steps.h"

#include <math.h>
#include <stdlib.h>

static constexpr double MAX_NARROW_FRACTION = 0.3;

// The nodes of the active terms, with params folded.
static ExprList list_term_nodes(Arena *arena, const Problem *problem) {
    ExprList roots = {};
    for (int i = 0; i < problem->info.term_count; i++) {
        const Term *term = &problem->info.terms[i];
        const TermExprs *exprs = &problem->unweighted_terms[i];
        const Expr *clauses[] = {exprs->where, exprs->weight, exprs->level};
        for (int k = -(int)COUNT_OF(clauses); k < term->output_count && term->weight > 0; k++)
            ARENA_PUSH(arena, const Expr *, roots.items, roots.count) =
                k < 0 ? clauses[-1 - k] : exprs->residuals[k];
    }
    problem_fold_params(problem, roots.items, roots.count);
    return expr_nodes(arena, roots.items, roots.count, true);
}

static AxisMask get_sliced_axes(const Set *set) {
    if (!set)
        return 0;
    return (set->kind == SET_SLICE ? axis_bit(set->axis) : 0) | get_sliced_axes(set->left) |
           get_sliced_axes(set->right);
}

// The axes along which a field node is differentiated, or has another argument than the coordinate.
static AxisMask get_coupled_axes(const Expr *field) {
    const Expr *arguments = field->operands[0];
    AxisMask axes = 0;
    for (int k = 0; k < field->partial.order; k++)
        axes |= axis_bit(field->partial.axes[k]);
    for (int axis = 0; axis < arguments->count; axis++) {
        const Expr *argument = arguments->operands[axis];
        if (argument->op != OP_SYMBOL || argument->axes != axis_bit(axis))
            axes |= axis_bit(axis);
    }
    return axes;
}

// The axes that the position of a node's jump or kink depends on, if it reads no field.
static AxisMask get_switch_axes(Graph *graph, const Expr *node) {
    if (node->contains & CONTAINS_FIELD)
        return 0;
    const Expr *level = expr_is_call(node, FUNCTION_FLOOR) ? node : expr_switch_level(graph, node);
    return level ? level->axes : 0;
}

VariedAxes varied_axes_classify(const Problem *problem) {
    const ProblemInfo *info = &problem->info;
    VariedAxes found = {};
    for (int axis = 0; axis < info->domain.axis_count && info->unknown_count == 0; axis++)
        if (info->domain.axes[axis].role == AXIS_VARIED)
            found.separable |= axis_bit(axis);
    const AxisMask varied = found.separable;
    for (int i = 0; i < info->field_count; i++)
        found.separable &= info->fields[i].axes;
    for (const Term *term = info->terms; term < info->terms + info->term_count; term++)
        if (term->weight > 0)
            found.separable &= term->table ? 0 : ~get_sliced_axes(term->set);
    if (!found.separable)
        return found;
    Arena scratch = {};
    ExprList nodes = list_term_nodes(&scratch, problem);
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->op == OP_FIELD)
            found.separable &= ~get_coupled_axes(node);
        if (node->op == OP_INTEGRAL && node->set)
            found.separable = 0;
        AxisMask axes = get_switch_axes(problem->graph, node);
        if (axes & ~varied)
            found.moving_surfaces |= axes & varied;
    }
    for (int k = 0; k < problem->material_count; k++)
        if (problem->input_features[k]->axes & ~varied)
            found.moving_surfaces |= problem->input_features[k]->axes & varied;
    arena_free(&scratch);
    return found;
}

static int compare_reals(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

typedef struct {
    double low, high;
} Interval;

// The range along `axis` of the features of one term that overlap `seed` there, directly or through
// others. A feature that moves with the axis is a chain that spans it.
static Interval merge_features(const ProblemInfo *info, const SmallFeature *seed, int axis) {
    Interval range = {seed->low[axis], seed->high[axis]};
    for (double width = -1; range.high - range.low > width;) {
        width = range.high - range.low;
        for (int i = 0; i < info->small_feature_count; i++) {
            const SmallFeature *other = &info->small_features[i];
            if (other->term == seed->term && other->axes == seed->axes &&
                other->low[axis] <= range.high && other->high[axis] >= range.low)
                range = (Interval){fmin(range.low, other->low[axis]),
                                   fmax(range.high, other->high[axis])};
        }
    }
    return range;
}

// Whether the first samples could miss the interval, in the coordinate and in its logarithm.
static bool is_narrow(Interval interval, const Axis *axis) {
    return interval.high - interval.low < MAX_NARROW_FRACTION * (axis->high - axis->low) &&
           !(axis->low > 0 &&
             log(interval.high / interval.low) > MAX_NARROW_FRACTION * log(axis->high / axis->low));
}

NumberArray varied_axes_list_breakpoints(Arena *arena, const Problem *problem, int axis) {
    const Axis *range = &problem->info.domain.axes[axis];
    Arena scratch = {};
    double *values = nullptr;
    size_t count = 0;
    NumberArray knots = problem_list_knots(&scratch, problem, axis);
    for (size_t i = 0; i < knots.count; i++)
        ARENA_PUSH(arena, double, values, count) = knots.values[i];
    for (int i = 0; i < problem->info.small_feature_count; i++) {
        const SmallFeature *feature = &problem->info.small_features[i];
        if (!(feature->axes & axis_bit(axis)))
            continue;
        Interval extent = merge_features(&problem->info, feature, axis);
        double margin = (extent.high - extent.low) / 2; // for the tails of a peak
        for (int end = 0; end < 2 && is_narrow(extent, range); end++)
            ARENA_PUSH(arena, double, values, count) =
                end ? extent.high + margin : extent.low - margin;
    }
    ExprList nodes = list_term_nodes(&scratch, problem);
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->axes != axis_bit(axis) || !expr_is_known(node) ||
            !get_switch_axes(problem->graph, node))
            continue;
        StepList steps = steps_locate(&scratch, problem->graph, node, range);
        for (int k = 0; k < steps.count; k++)
            ARENA_PUSH(arena, double, values, count) = steps.positions[k];
    }
    arena_free(&scratch);
    if (values)
        qsort(values, count, sizeof *values, compare_reals);
    size_t distinct_count = 0;
    double previous = range->low, margin = 1e-12 * (range->high - range->low);
    for (size_t i = 0; i < count; i++)
        if (values[i] > previous + margin && values[i] < range->high - margin)
            previous = values[distinct_count++] = values[i];
    return (NumberArray){values, distinct_count};
}

// Copies expressions into another graph, without the fixed axes.
typedef struct {
    Arena *arena;
    Graph *graph;
    AxisMask fixed_axes;
    const double *values;
    NodeMap copies;
} AxisRemover;

static int count_axes_below(AxisMask axes, int axis) {
    return __builtin_popcountll(axes & first_axes(axis));
}

static int renumber_axis(const AxisRemover *remover, int axis) {
    return axis - count_axes_below(remover->fixed_axes, axis);
}

static AxisMask renumber_axes(const AxisRemover *remover, AxisMask axes) {
    AxisMask result = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (axes & ~remover->fixed_axes & axis_bit(axis))
            result |= axis_bit(renumber_axis(remover, axis));
    return result;
}

static const Expr *copy_symbol(const AxisRemover *remover, const Expr *node) {
    if (node->symbol != SYMBOL_COORDINATE)
        return expr_symbol(remover->graph, node->symbol, node->index);
    if (remover->fixed_axes & axis_bit(node->index))
        return expr_number(remover->graph,
                           remover->values[count_axes_below(remover->fixed_axes, node->index)]);
    return expr_symbol(remover->graph, SYMBOL_COORDINATE, renumber_axis(remover, node->index));
}

static const Expr *copy_expr(AxisRemover *remover, const Expr *node) {
    if (!node)
        return nullptr;
    if (node->op == OP_NUMBER)
        return expr_number(remover->graph, node->number);
    if (node->op == OP_SYMBOL)
        return copy_symbol(remover, node);
    const NodeEntry *entry = node_map_find(&remover->copies, node_key(node));
    if (entry)
        return entry->expr;
    Expr like = *node;
    const Expr **operands = ARENA_ARRAY(remover->arena, const Expr *, node->count);
    like.count = 0;
    for (int k = 0; k < node->count; k++)
        if (node->op != OP_FIELD_ARGUMENTS || !(remover->fixed_axes & axis_bit(k)))
            operands[like.count++] = copy_expr(remover, node->operands[k]);
    for (int k = 0; k < node->partial.order; k++)
        like.partial.axes[k] = (uint8_t)renumber_axis(remover, node->partial.axes[k]);
    const Expr *copy = expr_rebuild(remover->graph, &like, operands);
    node_map_add(&remover->copies, node_key(node))->expr = copy;
    return copy;
}

static const Expr *const *copy_exprs(AxisRemover *remover, const Expr *const *nodes, int count) {
    const Expr **copies = ARENA_ARRAY(remover->arena, const Expr *, count);
    for (int i = 0; i < count && nodes; i++)
        copies[i] = copy_expr(remover, nodes[i]);
    return copies;
}

static const Set *copy_set(const AxisRemover *remover, const Set *set) {
    if (!set)
        return nullptr;
    Set *copy = ARENA_COPY(remover->arena, Set, set, 1);
    copy->axis = set->kind == SET_SLICE ? renumber_axis(remover, set->axis) : set->axis;
    copy->left = copy_set(remover, set->left);
    copy->right = copy_set(remover, set->right);
    return copy;
}

static void copy_terms(AxisRemover *remover, const Problem *source, Problem *problem) {
    int count = source->info.term_count;
    Term *terms = ARENA_COPY(remover->arena, Term, source->info.terms, count);
    TermExprs *exprs = ARENA_COPY(remover->arena, TermExprs, source->unweighted_terms, count);
    for (int i = 0; i < count; i++) {
        terms[i].free_axes = renumber_axes(remover, terms[i].free_axes);
        terms[i].set = copy_set(remover, terms[i].set);
        exprs[i].residuals = copy_exprs(remover, exprs[i].residuals, terms[i].output_count);
        exprs[i].where = copy_expr(remover, exprs[i].where);
        exprs[i].weight = copy_expr(remover, exprs[i].weight);
        exprs[i].level = copy_expr(remover, exprs[i].level);
        const Expr *clauses[] = {exprs[i].where, exprs[i].weight};
        problem_fold_params(problem, clauses, COUNT_OF(clauses));
        for (size_t k = 0; k < COUNT_OF(clauses); k++)
            if (clauses[k] && expr_is(clauses[k], 0))
                terms[i].weight = 0;
    }
    problem->info.terms = terms;
    problem->terms = problem->unweighted_terms = exprs;
}

static Divergence *copy_divergences(AxisRemover *remover, const Divergence *items, int count,
                                    int space_count) {
    Divergence *copies = ARENA_ARRAY(remover->arena, Divergence, count);
    for (int i = 0; i < count; i++)
        copies[i] = (Divergence){copy_expr(remover, items[i].factor),
                                 copy_exprs(remover, items[i].flux, space_count)};
    return copies;
}

static void copy_flux_forms(AxisRemover *remover, const Problem *source, Problem *problem) {
    const ProblemInfo *info = &source->info;
    int space_count = info->domain.space_count;
    const FluxForm **forms = ARENA_ARRAY(remover->arena, const FluxForm *, info->term_count);
    for (int i = 0; i < info->term_count && !info->terms[i].on_interface; i++) {
        if (!source->flux_forms || !source->flux_forms[i])
            continue;
        int count = info->terms[i].output_count;
        FluxForm *components = ARENA_COPY(remover->arena, FluxForm, source->flux_forms[i], count);
        for (FluxForm *form = components; form < components + count; form++) {
            form->piecewise =
                copy_divergences(remover, form->piecewise, form->piecewise_count, space_count);
            form->rest = copy_expr(remover, form->rest);
        }
        forms[i] = components;
    }
    problem->flux_forms = forms;
    problem->smooth_divergences = copy_divergences(remover, source->smooth_divergences,
                                                   source->smooth_divergence_count, space_count);
}

Problem *varied_axes_fix(Arena *arena, const Problem *source, AxisMask axes, const double *values) {
    AxisRemover remover = {arena, graph_create(arena), axes, values, {.arena = arena}};
    Problem *problem = ARENA_COPY(arena, Problem, source, 1);
    ProblemInfo *info = &problem->info;
    problem->graph = remover.graph;
    problem->scope = nullptr;
    problem->output_count = problem->exact_count = problem->reference_count = 0;

    Axis *kept_axes = ARENA_ARRAY(arena, Axis, info->domain.axis_count);
    for (int axis = 0; axis < info->domain.axis_count; axis++)
        kept_axes[renumber_axis(&remover, axis)] = info->domain.axes[axis];
    info->domain.axes = kept_axes;
    info->domain.axis_count -= __builtin_popcountll(axes);
    Field *fields = ARENA_COPY(arena, Field, info->fields, info->field_count);
    for (int i = 0; i < info->field_count; i++)
        fields[i].axes = renumber_axes(&remover, fields[i].axes);
    info->fields = fields;
    copy_terms(&remover, source, problem);
    copy_flux_forms(&remover, source, problem);
    problem->guesses = copy_exprs(&remover, source->guesses, info->field_count);
    ExprList levels = {ARENA_ARRAY(arena, const Expr *, source->material_count),
                       source->material_count};
    for (int k = 0; k < levels.count; k++)
        levels.items[k] = copy_expr(&remover, source->input_features[k]);
    info->input_feature_count = 0;
    problem_add_input_features(problem, levels);

    info->small_features = nullptr;
    info->small_feature_count = 0;
    info->small_features_incomplete = false;
    locate_small_features(probe_create(arena, problem), problem);
    problem->evolution = evolution_analyse(arena, problem);
    return problem;
}
