// Counts equations and conditions. It warns only when certain, so doubtful cases pass.
#include "sema/check.h"

#include "geometry/sampler.h"
#include "ir/analysis/probe.h"
#include "ir/kernel/plan.h"
#include "ir/print.h"
#include "sema/lower.h"

enum { BOUNDARY_SAMPLES = 64, FINITE_SAMPLES = 32 };

static const Set BOUNDARY = {.kind = SET_BOUNDARY};

// One component of a term that is switched on.
typedef struct {
    const Term *term;
    const Expr *residual;
    ExprList fields; // its OP_FIELD nodes
} TermComponent;

typedef struct {
    const ProblemInfo *info;
    const Domain *domain;
    Graph *graph;
    Arena *arena;
    const Probe *probe;
    TermComponent *equations, *conditions;
    int equation_count, condition_count;
    bool measured;       // values are given inside the domain, and may stand in for any condition
    const Set *boundary; // of the domain, or of the region whose equations are checked
    bool transport;      // one equation of first order, which goes forward in time
    Diagnostics *diagnostics;
} WellPosednessChecker;

static const char *get_plural_suffix(int count) {
    return count == 1 ? "" : "s";
}

static TermComponent make_component(const WellPosednessChecker *checker, const Term *term,
                                    const Expr *residual) {
    ExprList nodes = expr_nodes(checker->arena, &residual, 1, true);
    int count = 0;
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD)
            nodes.items[count++] = nodes.items[i];
    return (TermComponent){term, residual, {nodes.items, count}};
}

// The highest order along the axes of one field, or of any for -1. -1 if it is not read.
static int get_highest_order(const TermComponent *components, int count, int field, AxisMask axes) {
    int highest = -1;
    for (int k = 0; k < count; k++)
        for (int i = 0; i < components[k].fields.count; i++) {
            const Expr *node = components[k].fields.items[i];
            int order = order_along(node->partial, axes);
            if ((field < 0 || node->index == field) && order > highest)
                highest = order;
        }
    return highest;
}

// A residual that is Inf or NaN for any fields would stop the run at its first step.
static void check_finite(const WellPosednessChecker *checker, const Term *term,
                         const TermExprs *exprs, const Expr *residual) {
    if (term->table || (residual->contains & CONTAINS_INTEGRAL))
        return;
    const Expr *roots[] = {residual, exprs->where ? exprs->where : expr_number(checker->graph, 1)};
    Arena scratch = {0};
    Probe probe = *checker->probe;
    probe.arena = &scratch;
    Interpreter *interpreter = interpreter_create(&scratch, roots, 2);
    ProbePoints points = probe_points(&probe, term->set, FINITE_SAMPLES);
    for (int i = 0; i < points.count; i++) {
        double values[2];
        probe_run(&probe, interpreter, point_at(points, i), values);
        if (isfinite(values[0]) || values[1] == 0)
            continue;
        if (graph_get_error(checker->graph))
            break;
        Environment environment = probe_environment(&probe, point_at(points, i));
        environment.work_left = nullptr;
        const Expr *error = interpret_find_non_finite(residual, &environment);
        bool given = !(error->contains & (CONTAINS_FIELD | 1U << SYMBOL_UNKNOWN));
        for (int k = 0; k < error->count; k++)
            given |= error->operands[k]->op == OP_NUMBER && !isfinite(error->operands[k]->number);
        const char *point =
            domain_format_point(&scratch, checker->domain, point_at(points, i), error->axes);
        if (given)
            report_warning(checker->diagnostics,
                           error->op == OP_SUM || !error->axes ? term->span : error->span,
                           "%s is Inf or NaN%s%s, for any solution", term->label,
                           *point ? " at " : "", point);
        break;
    }
    arena_free(&scratch);
}

static void collect_components(WellPosednessChecker *checker, const Term *term,
                               const TermExprs *exprs) {
    for (int i = 0; i < term->output_count; i++) {
        TermComponent component = make_component(checker, term, exprs->residuals[i]);
        check_finite(checker, term, exprs, component.residual);
        if (term->kind == TERM_PDE)
            ARENA_PUSH(checker->arena, TermComponent, checker->equations, checker->equation_count) =
                component;
        else
            ARENA_PUSH(checker->arena, TermComponent, checker->conditions,
                       checker->condition_count) = component;
        bool patch = term->kind == TERM_PDE && exprs->where &&
                     get_highest_order(&component, 1, -1, ~(AxisMask)0) == 0;
        checker->measured |= term->kind == TERM_DATA || patch;
    }
}

static bool reads_unknown(const WellPosednessChecker *checker, const TermComponent *components,
                          int count, int unknown) {
    const Expr *symbol = expr_symbol(checker->graph, SYMBOL_UNKNOWN, unknown);
    for (int i = 0; i < count; i++) {
        const Expr *other = expr_symbol(checker->graph, SYMBOL_LOCAL, 0);
        if (expr_substitute(checker->graph, components[i].residual, symbol, other) !=
            components[i].residual)
            return true;
    }
    return false;
}

static void check_unknowns(const WellPosednessChecker *checker) {
    for (int i = 0; i < checker->info->unknown_count && checker->info->eigenproblem.mode_count == 0;
         i++) {
        const Unknown *unknown = &checker->info->unknowns[i];
        if (unknown->degree > 0 ||
            reads_unknown(checker, checker->equations, checker->equation_count, i) ||
            reads_unknown(checker, checker->conditions, checker->condition_count, i) ||
            graph_get_error(checker->graph))
            continue;
        const char *name = unknown_get_declared_name(checker->arena, unknown);
        report_warning(checker->diagnostics, problem_name_span(checker->probe->problem, name),
                       "no equation or condition uses the unknown %s, so it keeps its guess", name);
    }
}

// A field of fewer coordinates, such as a source to be found, may be fixed by conditions alone.
static void check_fields(const WellPosednessChecker *checker) {
    int governed = 0;
    for (int i = 0; i < checker->info->field_count; i++) {
        const Field *field = &checker->info->fields[i];
        bool whole = field->axes == first_axes(checker->domain->axis_count);
        bool in_equation =
            get_highest_order(checker->equations, checker->equation_count, i, 0) >= 0;
        bool in_condition =
            get_highest_order(checker->conditions, checker->condition_count, i, 0) >= 0;
        governed += whole && in_equation;
        if (!in_equation && (!in_condition || (whole && !checker->measured)))
            report_warning(checker->diagnostics,
                           problem_name_span(checker->probe->problem, field->name),
                           "no equation uses the field %s, so nothing determines it", field->name);
    }
    if (governed > checker->equation_count && !checker->measured)
        report_warning(checker->diagnostics, checker->equations[0].term->span,
                       "%d fields share %d equation%s, so the solution is not unique; add an "
                       "equation, or data",
                       governed, checker->equation_count,
                       get_plural_suffix(checker->equation_count));
}

// The order of the system along an axis, counting only orders of at least `least`. Each field's
// highest order bounds it, and so does each equation's.
static int get_system_order(const WellPosednessChecker *checker, int axis, int minimum) {
    int by_field = 0, by_equation = 0;
    for (int i = 0; i < checker->info->field_count; i++) {
        int order =
            get_highest_order(checker->equations, checker->equation_count, i, axis_bit(axis));
        by_field += order >= minimum ? order : 0;
    }
    for (int i = 0; i < checker->equation_count; i++) {
        int order = get_highest_order(&checker->equations[i], 1, -1, axis_bit(axis));
        by_equation += order >= minimum ? order : 0;
    }
    return by_field < by_equation ? by_field : by_equation;
}

// The first equation of the highest order along the axes.
static const TermComponent *find_leading_equation(const WellPosednessChecker *checker,
                                                  AxisMask axes) {
    const TermComponent *leading = checker->equations;
    for (int i = 1; i < checker->equation_count; i++)
        if (get_highest_order(&checker->equations[i], 1, -1, axes) >
            get_highest_order(leading, 1, -1, axes))
            leading = &checker->equations[i];
    return leading;
}

// At how many separate values of the axis the set lies; 0 if it only extends along it.
static int count_fixed_values(const Domain *domain, const Set *set, int axis) {
    if (!set || set->kind == SET_DOMAIN)
        return 0;
    if (set->kind == SET_SLICE)
        return set->axis == axis;
    if (!set->left)
        return axis < domain->space_count ? 2 : 0;
    int left = count_fixed_values(domain, set->left, axis),
        right = count_fixed_values(domain, set->right, axis);
    if (set->kind == SET_OR)
        return left + right;
    if (set->kind == SET_EXCEPT)
        return left > right ? left - right : left;
    return left && (left < right || !right) ? left : right;
}

// Equations that read a field along the axes without extending along them, as integral(u) = 0 does.
static int count_constraints(const WellPosednessChecker *checker, AxisMask axes) {
    int count = 0;
    for (int i = 0; i < checker->equation_count; i++) {
        const TermComponent *equation = &checker->equations[i];
        AxisMask read = 0;
        for (int k = 0; k < equation->fields.count; k++)
            read |= checker->info->fields[equation->fields.items[k]->index].axes;
        count += (read & axes & ~equation->term->free_axes) != 0;
    }
    return count;
}

static int count_conditions(const WellPosednessChecker *checker, int axis) {
    int count = count_constraints(checker, axis_bit(axis));
    for (int i = 0; i < checker->condition_count; i++) {
        const Term *term = checker->conditions[i].term;
        int values = count_fixed_values(checker->domain, term->set, axis);
        count += values ? values : !(term->free_axes & axis_bit(axis));
    }
    return count;
}

static bool check_time(const WellPosednessChecker *checker, int axis) {
    int needed = get_system_order(checker, axis, 1), given = count_conditions(checker, axis);
    if (given >= needed)
        return false;
    const Axis *time = &checker->domain->axes[axis];
    const TermComponent *leading = find_leading_equation(checker, axis_bit(axis));
    const char *hint = "the start of each field that has a time derivative";
    for (int i = 0; i < leading->fields.count; i++)
        if (order_along(leading->fields.items[i]->partial, axis_bit(axis)) == 2) {
            const char *name = checker->info->fields[leading->fields.items[i]->index].name;
            hint = arena_format(checker->arena, "both %s and %s_%s", name, name, time->name);
        }
    report_warning(checker->diagnostics, leading->term->span,
                   "the problem is of order %d in time but has %s initial condition%s, so the "
                   "solution is not unique; give %s at %s = %g",
                   needed, given ? arena_format(checker->arena, "only %d", given) : "no",
                   given > 1 ? "s" : "", hint, time->name, time->low);
    return true;
}

static double evaluate_at(const WellPosednessChecker *checker, const Expr *expr,
                          const double *point) {
    return probe_values(checker->probe, expr, (ProbePoints){point, 1, 0})[0];
}

// The coefficient of a field's derivative in the equation, or 0 where it degenerates.
static double get_leading_coefficient(const WellPosednessChecker *checker,
                                      const TermComponent *equation, const Expr *node,
                                      const double *point, const double *inner_point) {
    const Expr *factor = expr_sensitivity(checker->graph, equation->residual, node);
    double here = evaluate_at(checker, factor, point);
    return fabs(here) > 1e-9 * fabs(evaluate_at(checker, factor, inner_point)) ? here : 0;
}

// Whether an equation asks for a condition at a point of the boundary. It does not where it is
// singular, as at r = 0; where it is of an order below `least` across the boundary; or if it is a
// wave equation in space, which takes all its conditions on one side.
static bool needs_condition(const WellPosednessChecker *checker, const TermComponent *equation,
                            const double *point, int minimum) {
    const Domain *domain = checker->domain;
    const double *normal = point + domain->axis_count;
    const double *inner_point = probe_points(checker->probe, nullptr, 1).rows;
    if (domain->space_count == 1) // a lower derivative does not replace a degenerate one
        minimum = (int)fmax(minimum, get_highest_order(equation, 1, -1, 1));
    bool across = false;
    double first_pure = 0;
    for (int i = 0; i < equation->fields.count; i++) {
        const Expr *node = equation->fields.items[i];
        Partial partial = node->partial;
        if (partial.order < minimum ||
            order_along(partial, first_axes(domain->space_count)) < partial.order)
            continue;
        double factor = get_leading_coefficient(checker, equation, node, point, inner_point);
        if (partial.order == 2 && partial.axes[0] == partial.axes[1] &&
            checker->equation_count == 1) {
            if (factor * first_pure < 0)
                return false;
            first_pure = factor;
        }
        for (int j = 0; j < partial.order; j++)
            factor *= normal[partial.axes[j]];
        across |= factor != 0;
    }
    return across && isfinite(evaluate_at(checker, equation->residual, point));
}

// Whether transport enters the domain at a point of its boundary, for any solution.
static bool is_inflow(const WellPosednessChecker *checker, const double *point) {
    const Domain *domain = checker->domain;
    const TermComponent *equation = checker->equations;
    const double *inner_point = probe_points(checker->probe, nullptr, 1).rows;
    double along_time = 0, outward = 0, size = 0;
    for (int i = 0; i < equation->fields.count; i++) {
        const Expr *node = equation->fields.items[i];
        if (node->partial.order == 0)
            continue;
        if (expr_sensitivity(checker->graph, equation->residual, node)->contains & CONTAINS_FIELD)
            return false;
        int axis = node->partial.axes[0];
        double factor = get_leading_coefficient(checker, equation, node, point, inner_point);
        along_time += axis == domain_time_axis(domain) ? factor : 0;
        outward += axis < domain->space_count ? factor * point[domain->axis_count + axis] : 0;
        size += axis < domain->space_count ? fabs(factor) : 0;
    }
    return along_time * outward < 0 && fabs(outward) > 1e-6 * size;
}

static const TermComponent *find_equation_needing_condition(const WellPosednessChecker *checker,
                                                            const double *point, int minimum) {
    for (int i = 0; i < checker->equation_count; i++)
        if (needs_condition(checker, &checker->equations[i], point, minimum))
            return &checker->equations[i];
    return nullptr;
}

// On a line the conditions can be counted. With time, first-order transport may need none.
static bool check_interval_conditions(const WellPosednessChecker *checker) {
    const Domain *domain = checker->domain;
    int minimum = domain_time_axis(domain) < 0 ? 1 : 2;
    int order = get_system_order(checker, 0, minimum), given = count_conditions(checker, 0);
    int needed = order;
    ProbePoints inner = probe_points(checker->probe, nullptr, 1);
    for (int end = 0; end < 2 && given < needed; end++) {
        double *point = ARENA_COPY(checker->arena, double, inner.rows, inner.width);
        point[0] = end ? domain->axes[0].high : domain->axes[0].low;
        point[domain->axis_count] = 1;
        if (!find_equation_needing_condition(checker, point, minimum))
            needed -= (order + 1) / 2;
    }
    if (given < needed)
        report_warning(checker->diagnostics, find_leading_equation(checker, 1)->term->span,
                       "the problem is of order %d in %s but has %s boundary condition%s, so the "
                       "solution is not unique",
                       order, domain->axes[0].name,
                       given ? arena_format(checker->arena, "only %d", given) : "no",
                       given > 1 ? "s" : "");
    return given < needed;
}

static const Set *subtract_set(const WellPosednessChecker *checker, const Set *set, Set removed) {
    Set *pair = ARENA_ARRAY(checker->arena, Set, 2);
    pair[1] = removed;
    pair[0] = (Set){.kind = SET_EXCEPT, .left = set, .right = &pair[1]};
    return pair;
}

// Subtracts the condition's set, and the slices where it evaluates a field, as in u(0, y) = u(1,
// y).
static const Set *subtract_condition(const WellPosednessChecker *checker, const Set *unconstrained,
                                     const TermComponent *condition) {
    const Set *set = condition->term->set;
    if (set && set->kind != SET_DOMAIN)
        unconstrained = subtract_set(checker, unconstrained, *set);
    for (int i = 0; i < condition->fields.count; i++) {
        const Expr *field = condition->fields.items[i], *field_arguments = field->operands[0];
        for (int axis = 0; axis < checker->domain->space_count; axis++) {
            const Expr *argument = field_arguments->operands[axis];
            bool fixed = expr_is_constant(argument);
            if (fixed && (checker->info->fields[field->index].axes & axis_bit(axis)))
                unconstrained =
                    subtract_set(checker, unconstrained,
                                 (Set){.kind = SET_SLICE,
                                       .axis = axis,
                                       .value = interpret(argument, &checker->probe->environment)});
        }
    }
    return unconstrained;
}

static bool check_boundary(const WellPosednessChecker *checker) {
    const Domain *domain = checker->domain;
    const Set *unconstrained = checker->boundary;
    for (int i = 0; i < checker->condition_count; i++)
        if (checker->conditions[i].term->kind == TERM_BC)
            unconstrained = subtract_condition(checker, unconstrained, &checker->conditions[i]);
    // A constraint may stand in for a condition.
    if (set_validate(checker->arena, unconstrained) ||
        count_constraints(checker, first_axes(domain->space_count)) > 0)
        return false;
    const Sampler *whole = sampler_create(checker->arena, domain, checker->boundary);
    const Sampler *left = whole ? sampler_create(checker->arena, domain, unconstrained) : nullptr;
    if (!left || sampler_dimension(left) < sampler_dimension(whole))
        return false;
    bool all = sampler_measure(left) > 0.999 * sampler_measure(whole);
    ProbePoints points = probe_points(checker->probe, unconstrained, BOUNDARY_SAMPLES);
    for (int i = 0; i < points.count; i++) {
        const TermComponent *equation =
            checker->transport && is_inflow(checker, point_at(points, i))
                ? checker->equations
                : find_equation_needing_condition(checker, point_at(points, i), 2);
        if (!equation)
            continue;
        report_warning(checker->diagnostics, equation->term->span,
                       "%s a condition, for example at %s, so the solution is not unique; "
                       "%s must be stated too",
                       all ? "the whole boundary lacks" : "part of the boundary lacks",
                       domain_format_point(checker->arena, domain, point_at(points, i),
                                           first_axes(domain->space_count)),
                       checker->transport ? "what flows in" : "an insulated or free edge");
        return true;
    }
    return false;
}

static const Shape *get_leading_region(const WellPosednessChecker *checker,
                                       const TermComponent *equation) {
    const Expr *leading = nullptr;
    for (int i = 0; i < equation->fields.count; i++)
        if (!leading || equation->fields.items[i]->partial.order > leading->partial.order)
            leading = equation->fields.items[i];
    return leading ? checker->info->fields[leading->index].region : nullptr;
}

static bool reads_region(const WellPosednessChecker *checker, const TermComponent *component,
                         const Shape *region) {
    for (int i = 0; i < component->fields.count; i++)
        if (checker->info->fields[component->fields.items[i]->index].region == region)
            return true;
    return false;
}

// Checks the equations for the fields of one region, or of none, on that region's boundary.
static bool check_region_boundary(const WellPosednessChecker *checker, const Shape *region) {
    WellPosednessChecker own = *checker;
    own.equations = own.conditions = nullptr;
    own.equation_count = own.condition_count = 0;
    for (int i = 0; i < checker->equation_count; i++)
        if (get_leading_region(checker, &checker->equations[i]) == region)
            ARENA_PUSH(own.arena, TermComponent, own.equations, own.equation_count) =
                checker->equations[i];
    for (int i = 0; i < checker->condition_count; i++)
        if (checker->conditions[i].fields.count == 0 ||
            reads_region(checker, &checker->conditions[i], region))
            ARENA_PUSH(own.arena, TermComponent, own.conditions, own.condition_count) =
                checker->conditions[i];
    Set outline = {.kind = SET_REGION_BOUNDARY,
                   .shape = region ? clip_region(checker->probe->problem->scope, region) : nullptr};
    own.boundary = region ? &outline : &BOUNDARY;
    return own.equation_count > 0 && check_boundary(&own);
}

static bool check_boundaries(const WellPosednessChecker *checker) {
    const Field *fields = checker->info->fields;
    for (int i = 0; i < checker->info->field_count; i++) {
        bool is_first = true;
        for (int k = 0; k < i; k++)
            is_first &= fields[k].region != fields[i].region;
        if (is_first && check_region_boundary(checker, fields[i].region))
            return true;
    }
    return false;
}

// Whether the set contains a point of the boundary; `unknown` if that depends on a shape's surface.
static bool contains_boundary_point(const Domain *domain, const Set *set, const double *point,
                                    bool unknown) {
    if (!set || set->kind == SET_DOMAIN || set->kind == SET_BOUNDARY)
        return true;
    if (set->kind == SET_SLICE)
        return fabs(point[set->axis] - set->value) <=
               1e-9 * (domain->axes[set->axis].high - domain->axes[set->axis].low);
    if (!set->left)
        return unknown;
    bool left = contains_boundary_point(domain, set->left, point, unknown);
    if (set->kind == SET_EXCEPT)
        return left && !contains_boundary_point(domain, set->right, point, !unknown);
    bool right = contains_boundary_point(domain, set->right, point, unknown);
    return set->kind == SET_OR ? left || right : left && right;
}

// A condition that evaluates a field elsewhere, as in u(0, y) = u(1, y), may apply anywhere.
static int count_conditions_at(const WellPosednessChecker *checker, const double *point) {
    int count = 0;
    for (int i = 0; i < checker->condition_count; i++) {
        const TermComponent *condition = &checker->conditions[i];
        bool applies = contains_boundary_point(checker->domain, condition->term->set, point, true);
        for (int k = 0; k < condition->fields.count; k++) {
            const Expr *field = condition->fields.items[k];
            applies |= field->operands[0] !=
                       problem_field(checker->probe->problem, field->index)->operands[0];
        }
        count += applies && !condition->term->on_interface;
    }
    return count;
}

// An elliptic system of total order 2 m needs m conditions at each point of the boundary.
static int count_required_conditions(const WellPosednessChecker *checker, const double *point) {
    const Problem *problem = checker->probe->problem;
    int required = 0;
    for (int i = 0; i < checker->equation_count; i++) {
        const TermComponent *equation = &checker->equations[i];
        bool is_everywhere = !problem->terms[equation->term - problem->info.terms].where &&
                             equation->term->set && equation->term->set->kind == SET_DOMAIN;
        if (is_everywhere && needs_condition(checker, equation, point, 2))
            required += needs_condition(checker, equation, point, 4) ? 2 : 1;
    }
    for (int axis = 0; axis < checker->domain->space_count; axis++)
        required = (int)fmin(required, floor(get_system_order(checker, axis, 2) / 2.0));
    return required;
}

static bool check_condition_counts(const WellPosednessChecker *checker) {
    const Domain *domain = checker->domain;
    AxisMask space = first_axes(domain->space_count);
    if (get_system_order(checker, 0, 2) < 4 || count_constraints(checker, space) > 0)
        return false;
    ProbePoints points = probe_points(checker->probe, &BOUNDARY, BOUNDARY_SAMPLES);
    for (int i = 0; i < points.count; i++) {
        int given = count_conditions_at(checker, point_at(points, i));
        if (given == 0 || 2 * given >= get_system_order(checker, 0, 2))
            continue;
        int required = count_required_conditions(checker, point_at(points, i));
        if (given >= required)
            continue;
        report_warning(
            checker->diagnostics, find_leading_equation(checker, space)->term->span,
            "the equations need %d conditions at each point of the boundary, but %s has %d, "
            "so the solution is not unique; add the other component, a slope or a moment there",
            required, domain_format_point(checker->arena, domain, point_at(points, i), space),
            given);
        return true;
    }
    return false;
}

// True if some are missing.
static bool check_conditions(const WellPosednessChecker *checker) {
    const Domain *domain = checker->domain;
    int time = domain_time_axis(domain);
    bool is_underdetermined =
        time >= 0 && !domain->axes[time].periodic && check_time(checker, time);
    if (domain->space_count == 1 && !domain->axes[0].periodic)
        is_underdetermined |= check_interval_conditions(checker);
    if (checker->transport ||
        (domain->space_count > 1 && get_highest_order(checker->equations, checker->equation_count,
                                                      -1, first_axes(domain->space_count)) >= 2))
        is_underdetermined |= check_boundaries(checker) ||
                              (domain->space_count > 1 && check_condition_counts(checker));
    return is_underdetermined;
}

static bool is_transport(const WellPosednessChecker *checker) {
    const Domain *domain = checker->domain;
    if (domain->space_count == 0 || domain_time_axis(domain) < 0 || checker->equation_count != 1 ||
        get_highest_order(checker->equations, 1, -1, ~(AxisMask)0) != 1)
        return false;
    Evolution evolution = checker->probe->problem->evolution;
    return evolution.axis >= 0 && evolution.start == domain->axes[evolution.axis].low;
}

static WellPosedness store_warnings(Arena *arena, const Diagnostics *diagnostics) {
    Diagnostic *warnings = ARENA_ARRAY(arena, Diagnostic, diagnostics->count);
    for (int i = 0; i < diagnostics->count; i++)
        warnings[i] = diagnostic_clone(arena, diagnostics->items[i]);
    return (WellPosedness){.warnings = warnings, .warning_count = diagnostics->count};
}

WellPosedness analyse_well_posedness(const Problem *problem) {
    Arena scratch = {0};
    Diagnostics diagnostics = {0};
    graph_begin_work_limit(problem->graph);
    WellPosednessChecker checker = {.info = &problem->info,
                                    .domain = &problem->info.domain,
                                    .graph = problem->graph,
                                    .arena = &scratch,
                                    .probe = probe_create(&scratch, problem),
                                    .boundary = &BOUNDARY,
                                    .diagnostics = &diagnostics};
    for (int i = 0; i < problem->info.term_count; i++) {
        const Term *term = &problem->info.terms[i];
        if (term->weight > 0 && !term->on_interface)
            collect_components(&checker, term, &problem->terms[i]);
    }
    graph_begin_work_limit(problem->graph);
    check_unknowns(&checker);
    check_fields(&checker);
    checker.transport = is_transport(&checker);
    bool is_underdetermined =
        checker.equation_count > 0 && !checker.measured && check_conditions(&checker);
    graph_end_work_limit(problem->graph);
    arena_free(&scratch);
    WellPosedness result = store_warnings(graph_arena(problem->graph), &diagnostics);
    result.is_underdetermined = is_underdetermined;
    diagnostics_free(&diagnostics);
    return result;
}

void check_well_posedness(const Problem *problem, Diagnostics *diagnostics) {
    for (int i = 0; i < problem->well_posedness.warning_count; i++)
        diagnostics_copy(diagnostics, &problem->well_posedness.warnings[i]);
}

bool check_channel_limit(const Problem *problem, Architecture architecture,
                         Diagnostics *diagnostics) {
    const ProblemInfo *info = &problem->info;
    bool valid = true;
    graph_begin_work_limit(problem->graph);
    for (int i = 0; i < info->term_count && valid && !graph_get_error(problem->graph); i++) {
        const Term *term = &info->terms[i];
        Arena scratch = {0};
        PlanRequest request = {problem->terms[i].residuals, term->output_count,
                               term->table ? term->table->extra_count : 0, false};
        valid = plan_create(&scratch, problem, layout_create(&scratch, info, architecture), request,
                            diagnostics);
        arena_free(&scratch);
    }
    graph_end_work_limit(problem->graph);
    return valid;
}
