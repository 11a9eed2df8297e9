// Fields on regions, the boundaries of regions, and the restriction of terms to their fields.
#include "geometry/csg/facets/boolean.h"
#include "geometry/csg/hyperball.h"
#include "geometry/csg/shape.h"
#include "geometry/sampler.h"
#include "ir/inside.h"
#include "ir/node_map.h"
#include "sema/lower.h"
#include "support/assume.h"

#include <string.h>

static const Shape *combine_shapes(Scope *scope, ShapeKind kind, const Shape *left,
                                   const Shape *right) {
    Shape both = {.kind = kind, .dimension = left->dimension, .left = left, .right = right};
    const Shape *result = ARENA_COPY(scope->arena, Shape, &both, 1);
    bool has_surface = left->surface || right->surface;
    return has_surface && !shape_validate_operands(scope->arena, result)
               ? shape_flatten(scope->arena, result)
               : result;
}

static bool contains_hyperball(const Domain *domain, const Shape *ball) {
    if (domain->shape)
        return shape_is_hyperball(domain->shape) && hyperball_contains_ball(domain->shape, ball);
    for (int axis = 0; axis < ball->dimension; axis++)
        if (ball->vertices[axis] - ball->radius < domain->axes[axis].low ||
            ball->vertices[axis] + ball->radius > domain->axes[axis].high)
            return false;
    return true;
}

const Shape *clip_region(Scope *scope, const Shape *region) {
    const Domain *domain = scope_domain(scope);
    if (shape_is_hyperball(region))
        return contains_hyperball(domain, region) ? region : nullptr;
    for (int i = 0; domain->shape && i < domain->shape->group_count; i++)
        if (domain->shape->groups[i].shape == region && !domain->shape->is_combined)
            return region;
    Shape *box = ARENA_NEW(scope->arena, Shape);
    *box = (Shape){.kind = SHAPE_BOX, .dimension = region->dimension};
    for (int axis = 0; axis < region->dimension; axis++) {
        box->a[axis] = domain->axes[axis].low;
        box->b[axis] = domain->axes[axis].high;
    }
    const Shape *whole = domain->shape ? domain->shape : box;
    return whole->dimension == region->dimension
               ? combine_shapes(scope, SHAPE_INTERSECTION, whole, region)
               : nullptr;
}

// A shape that overlaps the domain, and has the dimension of the domain's shape.
static const Shape *lower_subdomain(const LoweringContext *context, const Node *node) {
    Scope *scope = context->scope;
    const Shape *region = nullptr;
    if (!lower_region(context, node, &region))
        return nullptr;
    if (shape_is_hyperball(region)) {
        scope_error(context, node->span, "a region has 2 or 3 dimensions, but this ball has %d",
                    region->dimension);
        return nullptr;
    }
    const Shape *clipped = clip_region(scope, region);
    const char *error = clipped ? shape_validate(scope->arena, clipped) : nullptr;
    ASSUME(clipped || region);
    if (!clipped)
        scope_error(context, node->span, "this region has %d dimensions, but the domain has %d",
                    region->dimension, scope_domain(scope)->shape->dimension);
    else if (error)
        scope_error(context, node->span, "within the domain, %s", error);
    return clipped && !error && scope_count_steps(context, node->span, estimate_shape_cost(clipped))
               ? region
               : nullptr;
}

bool lower_field_region(const LoweringContext *context, const Node *node, Field *field) {
    field->region = lower_subdomain(context, node);
    if (!field->region)
        return false;
    AxisMask missing = first_axes(field->region->dimension) & ~field->axes;
    return !missing || scope_error(context, node->span, "a field in this region must depend on %s",
                                   scope_axis_names(context->scope, missing));
}

static const Set *create_region_boundary(Scope *scope, const Shape *region) {
    return create_set(scope->arena,
                      (Set){.kind = SET_REGION_BOUNDARY, .shape = clip_region(scope, region)});
}

const Set *lower_region_boundary(const LoweringContext *context, const Node *node) {
    const Shape *region = lower_subdomain(context, node);
    return region ? create_region_boundary(context->scope, region) : nullptr;
}

const Set *lower_interface(const LoweringContext *context, const Node *node) {
    Scope *scope = context->scope;
    if (strcmp(node->text, "interface") != 0 || node->count != 2) {
        scope_error(
            context, node->span,
            "the sets with arguments are `boundary(REGION)` and `interface(FIRST, SECOND)`");
        return nullptr;
    }
    const Shape *first = lower_subdomain(context, node->children[0]);
    const Shape *second = lower_subdomain(context, node->children[1]);
    if (!first || !second)
        return nullptr;
    // The difference lets the second region enclose the first.
    const Shape *beyond = combine_shapes(scope, SHAPE_DIFFERENCE, second, first);
    return create_set(scope->arena, (Set){.kind = SET_AND,
                                          .left = create_region_boundary(scope, first),
                                          .right = create_region_boundary(scope, beyond)});
}

// Whether every evaluation of `expr` reads the field at `node`. An `if` may skip either branch.
static bool always_reads(NodeMap *known, const Expr *expr, const Expr *node) {
    if (expr->op == OP_FIELD)
        return expr->index == node->index && expr->operands[0] == node->operands[0];
    if (!(expr->contains & CONTAINS_FIELD) || expr->op == OP_INTEGRAL)
        return false;
    const NodeEntry *entry = node_map_find(known, node_key(expr));
    if (entry)
        return entry->number;
    bool is_read = expr->op == OP_IF && always_reads(known, expr->operands[1], node) &&
                   always_reads(known, expr->operands[2], node);
    for (int i = 0; i < (expr->op == OP_IF ? 1 : expr->count) && !is_read; i++)
        is_read = always_reads(known, expr->operands[i], node);
    node_map_add(known, node_key(expr))->number = is_read;
    return is_read;
}

static const Shape *get_field_region(const Scope *scope, const Expr *node) {
    return node->op == OP_FIELD ? scope->fields[node->index].region : nullptr;
}

static bool lists_region(const Scope *scope, ExprList fields, const Expr *node) {
    for (int i = 0; i < fields.count; i++)
        if (get_field_region(scope, fields.items[i]) == get_field_region(scope, node) &&
            fields.items[i]->operands[0] == node->operands[0])
            return true;
    return false;
}

// For each region and location, one field that `value` always reads there. The location varies
// with the point.
static ExprList list_restricting_fields(Scope *scope, Tensor value) {
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, value.items, value.count, false), fields = {0};
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        const Shape *region = get_field_region(scope, node);
        if (!region || !expr_is_known(node->operands[0]) ||
            !(node->axes & first_axes(region->dimension)) || lists_region(scope, fields, node))
            continue;
        NodeMap known = {.arena = &scratch};
        bool is_read = false;
        for (int k = 0; k < value.count && !is_read; k++)
            is_read = always_reads(&known, value.items[k], node);
        if (is_read)
            ARENA_PUSH(scope->arena, const Expr *, fields.items, fields.count) = node;
    }
    arena_free(&scratch);
    return fields;
}

static bool is_at_own_point(Scope *scope, const Expr *node) {
    for (int axis = 0; axis < get_field_region(scope, node)->dimension; axis++)
        if (node->operands[0]->operands[axis] != expr_symbol(scope->graph, SYMBOL_COORDINATE, axis))
            return false;
    return true;
}

// Alternatives stay at the top, where the patch solver separates points from facets.
static const Set *restrict_set(Arena *arena, const Set *set, const Shape *region) {
    if (set->kind == SET_OR)
        return create_set(arena, (Set){.kind = SET_OR,
                                       .left = restrict_set(arena, set->left, region),
                                       .right = restrict_set(arena, set->right, region)});
    const Set *closure = create_set(arena, (Set){.kind = SET_REGION, .shape = region});
    return create_set(arena, (Set){.kind = SET_AND, .left = set, .right = closure});
}

static bool report_outside_region(const LoweringContext *context, Span span, const Expr *node) {
    Scope *scope = context->scope;
    return scope_error(context, span,
                       "`%s` does not exist on this set; the whole edge of its region is "
                       "`boundary(REGION)`, and two regions meet on `interface(FIRST, SECOND)`",
                       scope->fields[node->index].name);
}

static bool check_overlap(const LoweringContext *context, Span span, ExprList fields) {
    Scope *scope = context->scope;
    const Shape *overlap = nullptr;
    for (int i = 0; i < fields.count; i++) {
        if (!is_at_own_point(scope, fields.items[i]))
            continue;
        const Shape *region = get_field_region(scope, fields.items[i]);
        if (overlap && overlap->dimension != region->dimension)
            continue;
        overlap = overlap ? combine_shapes(scope, SHAPE_INTERSECTION, overlap, region) : region;
        if (overlap != region && shape_validate(scope->arena, overlap))
            return scope_error(context, span,
                               "`%s` and `%s` have no region in common; they can meet `on "
                               "interface(FIRST, SECOND)`",
                               scope->fields[fields.items[0]->index].name,
                               scope->fields[fields.items[i]->index].name);
    }
    return true;
}

// On a surface, rounding would decide `inside`, so there the set itself is restricted.
bool restrict_to_fields(const LoweringContext *context, Span span, Tensor value, const Set **set,
                        const Expr **where) {
    Scope *scope = context->scope;
    ExprList fields = list_restricting_fields(scope, value);
    bool is_volume = (*set)->kind == SET_DOMAIN;
    int dimension = fields.count > 0 && !is_volume ? get_set_dimension(context, *set) : 0;
    if (is_volume && !check_overlap(context, span, fields))
        return false;
    for (int i = 0; i < fields.count; i++) {
        const Expr *node = fields.items[i];
        const Shape *region = get_field_region(scope, node);
        if (!scope_count_steps(context, span, estimate_shape_cost(region)))
            return false;
        if (is_volume || !is_at_own_point(scope, node)) {
            const Expr *inside =
                expr_inside(scope->graph, scope_domain(scope), region, node->operands[0]->operands);
            if (*where != inside)
                *where = *where ? expr_condition(scope->graph, OP_AND, *where, inside) : inside;
            continue;
        }
        *set = restrict_set(scope->arena, *set, region);
        const char *error = set_validate(scope->arena, *set);
        if (error)
            return scope_error(context, span, "%s", error);
        if (get_set_dimension(context, *set) < dimension)
            return report_outside_region(context, span, node);
    }
    return true;
}

const Shape *intersect_field_regions(Scope *scope, Tensor value, const Shape *shape,
                                     bool *is_exact) {
    ExprList fields = list_restricting_fields(scope, value);
    for (int i = 0; i < fields.count; i++) {
        const Shape *region = get_field_region(scope, fields.items[i]);
        if (!is_at_own_point(scope, fields.items[i]) ||
            (shape && shape->dimension != region->dimension))
            *is_exact = false;
        else if (!shape)
            shape = clip_region(scope, region);
        else if (shape->right != region)
            shape = combine_shapes(scope, SHAPE_INTERSECTION, shape, region);
    }
    return shape;
}
