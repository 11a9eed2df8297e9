// Coordinates: `domain`, `time`, `vary` and `periodic`.
#include "geometry/csg/shape.h"
#include "sema/lower.h"

#include <string.h>

static int count_role(const Scope *scope, AxisRole role) {
    int count = 0;
    for (int axis = 0; axis < scope_domain(scope)->axis_count; axis++)
        count += scope->axes[axis].role == role;
    return count;
}

// Puts the axes after the others of their role.
static bool add_axes(const LoweringContext *context, Binding *binding, Axis axis, int count) {
    Scope *scope = context->scope;
    Domain *domain = &scope->problem->info.domain;
    if (count > MAX_AXES - domain->axis_count)
        return scope_overflow(context, binding->item->span, MAX_AXES, "coordinates");
    if (axis.role == AXIS_SPACE && strcmp(binding->name, "t") == 0)
        return scope_error(
            context, binding->span,
            "`t` would be a space coordinate here: declare it as in `time t in [0, 1]`");
    if (axis.role == AXIS_TIME && count_role(scope, AXIS_TIME) > 0)
        return scope_error(context, binding->span, "a problem has only one time coordinate");
    int at = 0;
    while (at < domain->axis_count && scope->axes[at].role <= axis.role)
        at++;
    binding->role = axis.role;
    binding->index = count_role(scope, axis.role);
    memmove(&scope->axes[at + count], &scope->axes[at],
            (size_t)(domain->axis_count - at) * sizeof(Axis));
    binding->axis_count = count;
    for (int k = 0; k < count; k++) {
        axis.name = binding->item->target->kind == NODE_INDEX
                        ? arena_format(scope->arena, "%s[%d]", binding->name, k + 1)
                        : binding->name;
        scope->axes[at + k] = axis;
    }
    domain->axis_count += count;
    return true;
}

// Returns the box around the shape that the item's coordinates run over.
static bool lower_domain_shape(const LoweringContext *context, const Item *item, int count,
                               double *low, double *high) {
    Scope *scope = context->scope;
    if (item->range->kind == NODE_LIST)
        return scope_error(context, item->span,
                           "each coordinate of a box has its own range, as in "
                           "`domain x in [0, 1], y in [0, 1]`");
    scope->shape_axis_count = count;
    const Shape *shape = lower_shape(context, item->range);
    if (!shape)
        return false;
    if (shape->dimension != count)
        return scope_error(context, item->target->span,
                           "this shape has %d dimensions, so it needs %d coordinates",
                           shape->dimension, shape->dimension);
    if (count_role(scope, AXIS_SPACE) > 0)
        return scope_error(context, item->span,
                           "a domain has one shape, and it comes first, as in "
                           "`domain (x, y) in SHAPE, z in [0, 1]`");
    scope->problem->info.domain.shape = shape;
    shape_get_bounds(shape, low, high);
    return true;
}

static bool lower_axis_item(Scope *scope, Binding *const *bindings, AxisRole role) {
    const Item *item = bindings[0]->item;
    LoweringContext context = scope_at(scope, bindings[0]);
    double low[MAX_AXES] = {}, high[MAX_AXES] = {};
    int count = 1;
    if (item->target->kind == NODE_INDEX &&
        !lower_integer(&context, item->target->children[1], "a count of coordinates", &count))
        return false;
    if (count < 1)
        return scope_error(&context, item->target->span, "there must be at least one coordinate");
    bool has_shape =
        item->target->kind == NODE_TUPLE ||
        (item->target->kind == NODE_INDEX && role == AXIS_SPACE && item->range->kind != NODE_LIST);
    if (has_shape ? !lower_domain_shape(&context, item, count * item->name_count, low, high)
                  : !lower_interval(&context, item->range, low, high))
        return false;
    for (int k = 0; k < item->name_count; k++)
        if (!add_axes(&context, bindings[k], (Axis){.role = role, .low = low[k], .high = high[k]},
                      count))
            return false;
    // A shape comes first, and the components of a vector have bounds of their own in it.
    for (int axis = 1; has_shape && axis < count; axis++) {
        scope->axes[axis].low = low[axis];
        scope->axes[axis].high = high[axis];
    }
    return true;
}

bool lower_axes(const ScopedStatement *scoped) {
    Scope *scope = scoped->context.scope;
    const Statement *statement = scoped->statement;
    static const AxisRole roles[] = {[STATEMENT_DOMAIN] = AXIS_SPACE,
                                     [STATEMENT_TIME] = AXIS_TIME,
                                     [STATEMENT_VARY] = AXIS_VARIED};
    int names = 0;
    for (int i = 0; i < statement->item_count; i++)
        names += statement->items[i].name_count;
    if (statement->has_syntax_error || names != scoped->name_count)
        return false;
    Binding *const *bindings = &scope->bindings[scoped->context.visible_count];
    bool valid = true;
    for (int i = 0; i < statement->item_count; bindings += statement->items[i++].name_count)
        valid &= lower_axis_item(scope, bindings, roles[statement->kind]);
    return valid;
}

void order_axes(Scope *scope) {
    Domain *domain = &scope->problem->info.domain;
    domain->space_count = count_role(scope, AXIS_SPACE);
    const int offsets[] = {0, domain->space_count,
                           domain->space_count + count_role(scope, AXIS_TIME)};
    const Expr **symbols = make_axis_symbols(scope, SYMBOL_COORDINATE, domain->axis_count);
    for (int i = 0; i < scope->binding_count; i++) {
        Binding *binding = scope->bindings[i];
        if (binding->kind != NAME_COORDINATE)
            continue;
        binding->index += offsets[binding->role];
        binding->value = binding->item->target->kind == NODE_INDEX
                             ? tensor_vector(&symbols[binding->index], binding->axis_count)
                             : tensor_scalar(scope, symbols[binding->index]);
        binding->state = BINDING_RESOLVED;
    }
    scope->axes_known = true;
}

AxisMask lower_axis_group(const LoweringContext *context, const Node *node) {
    const Binding *binding = node->kind == NODE_NAME ? scope_find(context, node->text) : nullptr;
    if (binding && binding->kind == NAME_COORDINATE)
        return tensor_axes(binding->value);
    int axis = lower_axis(context, node);
    return axis < 0 ? 0 : axis_bit(axis);
}

void lower_periodic(const LoweringContext *context, const Item *item) {
    Scope *scope = context->scope;
    const Shape *shape = scope_domain(scope)->shape;
    AxisMask axes = lower_axis_group(context, item->target);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (!(axes & axis_bit(axis)))
            continue;
        if (scope->axes[axis].role == AXIS_VARIED || (shape && axis < shape->dimension))
            scope_error(context, item->span,
                        "`%s` cannot be periodic: only time and space "
                        "coordinates that run over an interval can",
                        scope->axes[axis].name);
        else
            scope->axes[axis].periodic = true;
    }
}
