// `A[2]`, and `A[floor(x) + 1]`, which becomes an `if` for each step of the index.
#include "geometry/sampler.h"
#include "ir/analysis/interval.h"
#include "ir/interpret.h"
#include "sema/lower.h"
#include "support/text.h"

#include <math.h>

enum { SAMPLE_COUNT = 1024, MAX_INDEX_STEPS = 10000 };

// An end of the domain is on a step of `floor` within this distance.
static constexpr double STEP_TOLERANCE = 1e-9;

typedef struct {
    const LoweringContext *context;
    Tensor whole;
    Span span; // of the index
    int step_count;
    bool has_failed;
} Selection;

static Tensor get_component(Tensor whole, int index) {
    if (whole.rank == 1)
        return (Tensor){.count = 1, .items = &whole.items[index - 1]};
    return tensor_vector(&whole.items[(ptrdiff_t)(index - 1) * whole.extents[1]], whole.extents[1]);
}

static bool check_component(const Selection *selection, double index, const char *location) {
    int count = selection->whole.extents[0];
    return (index > 0.5 && index < count + 0.5) ||
           scope_error(selection->context, selection->span,
                       "%s has no component %s%s: they are counted from 1 to %d",
                       tensor_describe(selection->context->scope, selection->whole),
                       number_text(index).text, location, count);
}

static bool check_sampled_indices(const Selection *selection, const Expr *index) {
    static const Set everywhere = {.kind = SET_DOMAIN};
    Scope *scope = selection->context->scope;
    const Domain *domain = scope_domain(scope);
    Arena scratch = {0};
    const Sampler *sampler = sampler_create(&scratch, domain, &everywhere);
    int width = domain_point_width(domain), axis = __builtin_ctzll(index->axes);
    double *points = ARENA_ARRAY(&scratch, double, SAMPLE_COUNT *width), value = 1;
    Interpreter *interpreter = interpreter_create(&scratch, &index, 1);
    if (sampler)
        sampler_draw_points(sampler, SAMPLE_RANDOM, (Random){1}, SAMPLE_COUNT, points);
    bool is_valid = true;
    for (int i = 0; sampler && i < SAMPLE_COUNT && is_valid; i++, points += width) {
        Environment environment = {
            .params = scope->param_values, .domain = domain, .coordinates = points};
        interpreter_run(interpreter, &environment, &value);
        is_valid = check_component(selection, value,
                                   arena_format(&scratch, ", which the index gives at %s = %.3g",
                                                domain->axes[axis].name, points[axis]));
    }
    arena_free(&scratch);
    return is_valid;
}

static Interval compute_range(Scope *scope, const Expr *expr) {
    const Domain *domain = scope_domain(scope);
    Arena scratch = {0};
    Interval *box = ARENA_ARRAY(&scratch, Interval, domain->axis_count), range;
    for (int axis = 0; axis < domain->axis_count; axis++)
        box[axis] = (Interval){domain->axes[axis].low, domain->axes[axis].high};
    interval_evaluator_run(interval_evaluator_create(&scratch, &expr, 1), scope->param_values, box,
                           &range);
    arena_free(&scratch);
    return range;
}

// The innermost `floor` or `if` of coordinates, or nullptr.
static const Expr *find_step(const Expr *index) {
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, &index, 1, false);
    const Expr *step = nullptr;
    for (int i = 0; i < nodes.count && !step; i++) {
        const Expr *node = nodes.items[i];
        if ((node->op == OP_IF || expr_is_call(node, FUNCTION_FLOOR)) && node->operands[0]->axes)
            step = node;
    }
    arena_free(&scratch);
    return step;
}

// A branch that is NO_TENSOR is never reached in the domain.
static Tensor join_branches(Scope *scope, const Expr *condition, Tensor then, Tensor otherwise) {
    if (tensor_failed(then) || tensor_failed(otherwise))
        return tensor_failed(then) ? otherwise : then;
    const Expr **items = allocate_items(scope, then.count);
    for (int i = 0; i < then.count; i++)
        items[i] = expr_if(scope->graph, condition, then.items[i], otherwise.items[i]);
    return tensor_like(then, items);
}

static Tensor select_piecewise(Selection *selection, const Expr *index);

// Where `step`, a `floor` within `index`, takes the values from `first` to `last`.
static Tensor select_steps(Selection *selection, const Expr *index, const Expr *step, double first,
                           double last) {
    Scope *scope = selection->context->scope;
    Graph *graph = scope->graph;
    if (first >= last)
        return select_piecewise(selection,
                                expr_substitute(graph, index, step, expr_number(graph, first)));
    double middle = ceil((first + last) / 2);
    Tensor below = select_steps(selection, index, step, first, middle - 1);
    Tensor above = select_steps(selection, index, step, middle, last);
    return join_branches(
        scope, expr_condition(graph, OP_LESS, step->operands[0], expr_number(graph, middle)), below,
        above);
}

static Tensor report_failure(Selection *selection, const char *message) {
    selection->has_failed = !scope_error(selection->context, selection->span, "%s", message);
    return NO_TENSOR;
}

static Tensor select_piecewise(Selection *selection, const Expr *index) {
    const LoweringContext *context = selection->context;
    Scope *scope = context->scope;
    int value = 0;
    selection->has_failed =
        selection->has_failed ||
        !scope_count_steps(context, selection->span,
                           count_nodes(&index, 1) +
                               selection->whole.count / selection->whole.extents[0]) ||
        (!index->axes && !evaluate_integer(context, tensor_scalar(scope, index), selection->span,
                                           "an index", &value));
    if (selection->has_failed || !index->axes)
        return value >= 1 && value <= selection->whole.extents[0]
                   ? get_component(selection->whole, value)
                   : NO_TENSOR;
    const Expr *step = find_step(index);
    if (!step)
        return report_failure(selection, "an index that depends on a coordinate must be an "
                                         "integer by `floor` or `if`, as in `A[floor(x) + 1]`");
    if (step->op == OP_IF) {
        Tensor branches[2];
        for (int i = 0; i < 2; i++)
            branches[i] = select_piecewise(
                selection, expr_substitute(scope->graph, index, step, step->operands[1 + i]));
        return join_branches(scope, step->operands[0], branches[0], branches[1]);
    }
    Interval range = compute_range(scope, step->operands[0]);
    if (!(fmax(fabs(range.low), fabs(range.high)) < 1e9 &&
          selection->step_count + range.high - range.low < MAX_INDEX_STEPS))
        return report_failure(
            selection,
            arena_format(scope->arena, "this index has more than %d steps", MAX_INDEX_STEPS));
    selection->step_count += (int)(range.high - range.low);
    return select_steps(selection, index, step, floor(range.low + STEP_TOLERANCE),
                        floor(range.high - STEP_TOLERANCE));
}

Tensor lower_index(const LoweringContext *context, const Node *node) {
    Selection selection = {.context = context,
                           .whole = lower_value(context, node->children[0]),
                           .span = node->children[1]->span};
    Tensor whole = selection.whole, index = lower_value(context, node->children[1]);
    uint32_t others =
        READS_SOLUTION | READS_NORMAL | READS_COLUMN | READS_DUMMY | CONTAINS_EXTREMUM;
    if (!tensor_failed(whole) && !tensor_failed(index) && whole.rank > 0 && index.rank == 0 &&
        index.items[0]->axes && !tensor_is_complex(index) && !(tensor_contains(index) & others)) {
        mark_structural(context->scope, index.items[0]);
        Tensor result = select_piecewise(&selection, index.items[0]);
        return !selection.has_failed && check_sampled_indices(&selection, index.items[0])
                   ? result
                   : NO_TENSOR;
    }
    int value = 0;
    if (!evaluate_integer(context, index, selection.span, "an index", &value) ||
        tensor_failed(whole))
        return NO_TENSOR;
    if (is_eigenvalue(context->scope, whole))
        return select_mode(context, whole, value, selection.span);
    if (whole.rank == 0) {
        scope_error(context, node->span,
                    "a number has no components; `[ ]` picks one of a vector, and `( )` groups");
        return NO_TENSOR;
    }
    return check_component(&selection, value, "") ? get_component(whole, value) : NO_TENSOR;
}
