// Checks of a term that need its points.
#include "geometry/csg/shape.h"
#include "geometry/sampler.h"
#include "ir/node_map.h"
#include "ir/print.h"
#include "sema/lower.h"

#include <math.h>

enum {
    BATCH_SIZE = 256,        // points of a set that are tried at a time
    END_BATCH_SIZE = 16,     // and of each of its ends, where a shifted argument leaves first
    MAX_WHERE_BATCHES = 512, // before `where` is taken to keep nothing
    POINTS_PER_STEP = 32,
    MAX_FIELD_LOCATIONS = 256, // where one term reads its fields
    MAX_NESTED_INTEGRALS = 3,
};

Environment make_point_environment(const Scope *scope, const double *point) {
    const Domain *domain = scope_domain(scope);
    return (Environment){.coordinates = point,
                         .normal = point + domain->axis_count,
                         .columns = point + domain_point_width(domain),
                         .params = scope->param_values,
                         .domain = domain};
}

bool is_point_in_domain(const Domain *domain, const double *coordinates, AxisMask known,
                        double tolerance) {
    Domain judged = *domain;
    if (judged.shape && (first_axes(judged.shape->dimension) & ~known))
        judged.shape = nullptr;
    double point[MAX_AXES];
    for (int axis = 0; axis < domain->axis_count; axis++) {
        bool counts = (known & axis_bit(axis)) && !domain->axes[axis].periodic;
        point[axis] = counts ? coordinates[axis] : domain->axes[axis].low;
        if (counts && !isfinite(point[axis]))
            return false;
    }
    return domain_contains(&judged, point, tolerance);
}

// The roots that are evaluated at each point. For each shifted field, its guard and its arguments
// follow.
enum { ROOT_WHERE, ROOT_WEIGHT, ROOT_SHIFTED };

// An integral's variable, which is given a random value at each point.
typedef struct {
    int first;
    const Sampler *sampler; // nullptr for [0, 1]
} IntegrationVariable;

typedef struct {
    const LoweringContext *context;
    const Domain *domain;
    const Statement *statement;
    const Term *term;
    Arena arena;
    Random random;
    const Expr **roots;
    int root_count;
    const Field **shifted_fields; // each field that is evaluated at other arguments
    int shifted_count;
    IntegrationVariable *variables;
    int variable_count;
    Interpreter *interpreter;
    double *points, *values, *locals;
    bool at_end; // of the set, where a weight such as 1/x may be infinite
    size_t cost, retained;
} PointChecker;

static bool is_shifted(const Scope *scope, const Expr *field) {
    const Expr *field_arguments = field->operands[0];
    for (int axis = 0; axis < field_arguments->count; axis++)
        if ((scope->fields[field->index].axes & axis_bit(axis)) &&
            field_arguments->operands[axis] != expr_symbol(scope->graph, SYMBOL_COORDINATE, axis))
            return true;
    return false;
}

// A term must read a field within its region. In any other expression it is NaN outside.
static bool needs_location_check(const PointChecker *checker, const Expr *node) {
    const Scope *scope = checker->context->scope;
    return node->op == OP_FIELD &&
           (is_shifted(scope, node) || (checker->statement && scope->fields[node->index].region));
}

static void widen_guard(Graph *graph, NodeMap *guards, const Expr *node, const Expr *guard) {
    NodeEntry *entry = node_map_add(guards, node_key(node));
    if (!entry->expr || expr_is(guard, 1))
        entry->expr = guard;
    else if (entry->expr != guard && !expr_is(entry->expr, 1))
        entry->expr = expr_condition(graph, OP_OR, entry->expr, guard);
}

// Passes a node's guard, the condition under which it is evaluated, on to its operands.
static void pass_guard(Graph *graph, NodeMap *guards, const Expr *node, const Expr *guard) {
    bool chooses =
        node->op == OP_IF && !(node->operands[0]->contains & (READS_SOLUTION | CONTAINS_INTEGRAL));
    for (int k = 0; k < node->count; k++) {
        if (!(node->operands[k]->contains & CONTAINS_FIELD))
            continue;
        const Expr *own = guard;
        if (chooses) {
            own = k == 1 ? node->operands[0]
                         : expr_condition(graph, OP_NOT, node->operands[0], nullptr);
            own = expr_is(guard, 1) ? own : expr_condition(graph, OP_AND, guard, own);
        }
        widen_guard(graph, guards, node->operands[k], own);
    }
}

static void add_root(PointChecker *checker, const Expr *root) {
    ARENA_PUSH(&checker->arena, const Expr *, checker->roots, checker->root_count) = root;
}

static bool add_shifted_field(PointChecker *checker, const Expr *field, const Expr *guard) {
    const Expr *field_arguments = field->operands[0];
    const Field *declared = &checker->context->scope->fields[field->index];
    if (field_arguments->contains & READS_SOLUTION)
        return scope_error(checker->context, checker->term->span,
                           "the arguments of `%s` cannot depend on a field or an unknown",
                           declared->name);
    if (field_arguments->contains & CONTAINS_INTEGRAL)
        return scope_error(checker->context, checker->term->span,
                           "the arguments of `%s` cannot contain an integral", declared->name);
    ARENA_PUSH(&checker->arena, const Field *, checker->shifted_fields, checker->shifted_count) =
        declared;
    add_root(checker, guard);
    for (int axis = 0; axis < field_arguments->count; axis++)
        add_root(checker, field_arguments->operands[axis]);
    return true;
}

static bool add_variable(PointChecker *checker, const Expr *integral) {
    const Set *set = integral->set;
    if (!scope_count_steps(checker->context, checker->term->span,
                           set ? BATCH_SIZE + estimate_shape_cost(checker->domain->shape) : 1))
        return false;
    ARENA_PUSH(&checker->arena, IntegrationVariable, checker->variables, checker->variable_count) =
        (IntegrationVariable){
            integral->index, set ? sampler_create(&checker->arena, checker->domain, set) : nullptr};
    return true;
}

// Each location costs one network call, and each level of integrals multiplies the locations.
static bool check_size(PointChecker *checker, ExprList nodes) {
    NodeMap levels = {.arena = &checker->arena};
    int location_count = 0;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        location_count += node->op == OP_FIELD_ARGUMENTS;
        if (location_count > MAX_FIELD_LOCATIONS)
            return scope_error(checker->context, checker->term->span,
                               "this evaluates fields at more locations than the limit of %d; an "
                               "`integral` counts as one",
                               MAX_FIELD_LOCATIONS);
        if (!(node->contains & CONTAINS_INTEGRAL))
            continue;
        int level = 0;
        for (int k = 0; k < node->count; k++) {
            const NodeEntry *below = node_map_find(&levels, node_key(node->operands[k]));
            level = below && below->number > level ? below->number : level;
        }
        level += node->op == OP_INTEGRAL;
        node_map_add(&levels, node_key(node))->number = level;
        if (level > MAX_NESTED_INTEGRALS)
            return scope_error(checker->context, checker->term->span,
                               "integrals are nested more deeply than the limit of %d levels",
                               MAX_NESTED_INTEGRALS);
    }
    return true;
}

static bool find_shifted_fields(PointChecker *checker, const Expr *const *residuals) {
    Scope *scope = checker->context->scope;
    int count = checker->term->output_count;
    ExprList nodes = expr_nodes(&checker->arena, residuals, count, true);
    if (!check_size(checker, nodes))
        return false;
    bool any = false;
    for (int i = 0; i < nodes.count && !any; i++)
        any = needs_location_check(checker, nodes.items[i]);
    if (!any)
        return scope_count_steps(checker->context, checker->term->span, (size_t)nodes.count);
    NodeMap guards = {.arena = &checker->arena};
    for (int i = 0; i < count; i++)
        widen_guard(scope->graph, &guards, residuals[i], expr_number(scope->graph, 1));
    for (int i = nodes.count; i-- > 0;) {
        const Expr *node = nodes.items[i];
        const NodeEntry *entry = node_map_find(&guards, node_key(node));
        const Expr *guard = entry ? entry->expr : nullptr;
        if (!guard)
            continue;
        if ((needs_location_check(checker, node) && !add_shifted_field(checker, node, guard)) ||
            (node->op == OP_INTEGRAL && !add_variable(checker, node)))
            return false;
        pass_guard(scope->graph, &guards, node, guard);
    }
    return scope_count_steps(checker->context, checker->term->span, (size_t)nodes.count);
}

// Shifted fields may lie inside integrals, so integration variables become locals that can be
// assigned.
static void free_variables(PointChecker *checker) {
    Graph *graph = checker->context->scope->graph;
    const Expr **shifted_fields = checker->roots + ROOT_SHIFTED;
    ExprList nodes =
        expr_nodes(&checker->arena, shifted_fields, checker->root_count - ROOT_SHIFTED, true);
    const Expr **to = ARENA_ARRAY(&checker->arena, const Expr *, nodes.count + 1);
    int count = 0;
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_SYMBOL && nodes.items[i]->symbol == SYMBOL_DUMMY) {
            to[count] = expr_symbol(graph, SYMBOL_LOCAL, nodes.items[i]->index);
            nodes.items[count++] = nodes.items[i];
        }
    expr_replace(graph, shifted_fields, checker->root_count - ROOT_SHIFTED, nodes.items, to, count);
}

static void draw_variables(PointChecker *checker) {
    for (int i = 0; i < checker->variable_count; i++) {
        const IntegrationVariable *variable = &checker->variables[i];
        double *values = &checker->locals[variable->first];
        Random own = {random_bits(&checker->random)};
        if (variable->sampler)
            sampler_draw_points(variable->sampler, SAMPLE_RANDOM, own, 1, values);
        else // often next to an end
            *values = fmin(fmax(1.5 * random_uniform(&own) - 0.25, 1e-9), 1 - 1e-9);
    }
}

static bool check_point(PointChecker *checker, const double *point) {
    Scope *scope = checker->context->scope;
    const Domain *domain = checker->domain;
    Environment environment = make_point_environment(scope, point);
    environment.locals = checker->locals;
    draw_variables(checker);
    interpreter_run(checker->interpreter, &environment, checker->values);
    if (checker->values[ROOT_WHERE] == 0)
        return true;
    checker->retained++;
    double weight = checker->values[ROOT_WEIGHT];
    AxisMask axes = checker->roots[ROOT_WEIGHT]->axes;
    if (weight < 0 || (!checker->at_end && !isfinite(weight)))
        return scope_error(checker->context, checker->statement->weight->span,
                           "a weight cannot be %s, but this is %g%s%s",
                           weight < 0 ? "negative" : "Inf or NaN", weight, axes ? " at " : "",
                           domain_format_point(scope->arena, domain, point, axes));
    const double *shifted = &checker->values[ROOT_SHIFTED];
    for (int i = 0; i < checker->shifted_count; i++, shifted += 1 + domain->axis_count) {
        const Field *field = checker->shifted_fields[i];
        if (shifted[0] != 0 && !is_point_in_domain(domain, shifted + 1, field->axes, 1e-9))
            return scope_error(checker->context, checker->term->span,
                               "this reads `%s` outside the domain, at %s%s", field->name,
                               domain_format_point(scope->arena, domain, shifted + 1, field->axes),
                               checker->term->free_axes
                                   ? "; `if` can give other values there, as in "
                                     "`if(t > 1, u(t - 1), 0)`"
                                   : "");
        if (shifted[0] != 0 && checker->statement &&
            !region_contains(domain, field->region, shifted + 1))
            return scope_error(checker->context, checker->term->span,
                               "this reads `%s` outside its region, at %s", field->name,
                               domain_format_point(scope->arena, domain, shifted + 1, field->axes));
    }
    return true;
}

static bool check_batch(PointChecker *checker, const Sampler *sampler, size_t count) {
    size_t width = (size_t)domain_point_width(checker->domain);
    if (!scope_count_steps(checker->context, checker->term->span,
                           1 + checker->cost * count / POINTS_PER_STEP))
        return false;
    sampler_draw_points(sampler, SAMPLE_RANDOM, (Random){random_bits(&checker->random)}, count,
                        checker->points);
    for (size_t i = 0; i < count; i++)
        if (!check_point(checker, &checker->points[i * width]))
            return false;
    return true;
}

static bool check_axis_ends(PointChecker *checker) {
    AxisMask axes = 0;
    for (int i = ROOT_SHIFTED; i < checker->root_count; i++)
        axes |= checker->roots[i]->axes;
    checker->at_end = true;
    for (int end = 0; end < 2 * checker->domain->axis_count; end++) {
        const Axis *axis = &checker->domain->axes[end / 2];
        if (!(axes & axis_bit(end / 2)))
            continue;
        Set slice = {.kind = SET_SLICE, .axis = end / 2, .value = end % 2 ? axis->high : axis->low};
        Set both = {.kind = SET_AND, .left = checker->term->set, .right = &slice};
        Arena scratch = {0};
        const Sampler *sampler = sampler_create(&scratch, checker->domain, &both);
        bool valid = !sampler || check_batch(checker, sampler, END_BATCH_SIZE);
        arena_free(&scratch);
        if (!valid)
            return false;
    }
    return true;
}

static bool check_set(PointChecker *checker) {
    const Sampler *sampler = sampler_create(&checker->arena, checker->domain, checker->term->set);
    checker->points =
        ARENA_ARRAY(&checker->arena, double, BATCH_SIZE *domain_point_width(checker->domain));
    for (int batch = 0; sampler && batch < MAX_WHERE_BATCHES && checker->retained < END_BATCH_SIZE;
         batch++)
        if (!check_batch(checker, sampler, BATCH_SIZE))
            return false;
    if (checker->retained > 0)
        return check_axis_ends(checker);
    const Node *where = checker->statement ? checker->statement->where : nullptr;
    return scope_error(checker->context, where ? where->span : checker->term->span,
                       "this set has no points: the condition holds at none of the %d that were "
                       "tried; a line or a point is a slice, as in `at x = 0`",
                       BATCH_SIZE * MAX_WHERE_BATCHES);
}

static bool check_rows(PointChecker *checker) {
    const TermTable *table = checker->term->table;
    size_t width = (size_t)domain_point_width(checker->domain) + (size_t)table->extra_count;
    for (size_t row = 0; row < table->count; row++)
        if (!check_point(checker, &table->rows[row * width]))
            return false;
    return true;
}

static bool run_checks(PointChecker *checker, const TermExprs *exprs) {
    Scope *scope = checker->context->scope;
    const Expr *one = expr_number(scope->graph, 1);
    add_root(checker, exprs->where ? exprs->where : one);
    add_root(checker, exprs->weight ? exprs->weight : one);
    if (!find_shifted_fields(checker, exprs->residuals))
        return false;
    if (!exprs->where && !exprs->weight && checker->shifted_count == 0)
        return true;
    free_variables(checker);
    jumps_remove_markers(scope->jumps, checker->roots, checker->root_count);
    checker->cost = estimate_evaluation_cost(checker->roots, checker->root_count) +
                    (size_t)checker->root_count +
                    (size_t)checker->variable_count * (size_t)checker->domain->axis_count;
    if (!scope_count_steps(checker->context, checker->term->span, checker->cost))
        return false;
    checker->interpreter = interpreter_create(&checker->arena, checker->roots, checker->root_count);
    checker->values = ARENA_ARRAY(&checker->arena, double, checker->root_count);
    checker->locals = ARENA_ARRAY(&checker->arena, double, scope->dummy_count + 1);
    return checker->term->table ? check_rows(checker) : check_set(checker);
}

bool check_points(const LoweringContext *context, const Statement *statement, const Term *term,
                  const TermExprs *exprs) {
    PointChecker checker = {.context = context,
                            .domain = scope_domain(context->scope),
                            .statement = statement,
                            .term = term};
    bool valid = run_checks(&checker, exprs);
    arena_free(&checker.arena);
    return valid;
}
