// Sets of points.
#include "geometry/csg/hyperball.h"
#include "geometry/sampler.h"
#include "sema/lower.h"
#include "support/text.h"

#include <math.h>

typedef struct {
    const LoweringContext *context;
    bool at;
    bool on_region; // a region's boundary stands in for the domain's in slices and shapes
    int parts;
} SetReader;

const Set *create_set(Arena *arena, Set set) {
    return ARENA_COPY(arena, Set, &set, 1);
}

bool set_fixes(const Set *set, int axis, double value) {
    switch (set->kind) {
    case SET_SLICE:
        return set->axis == axis && set->value == value;
    case SET_AND:
        return set_fixes(set->left, axis, value) || set_fixes(set->right, axis, value);
    case SET_OR:
        return set_fixes(set->left, axis, value) && set_fixes(set->right, axis, value);
    case SET_EXCEPT:
        return set_fixes(set->left, axis, value);
    default:
        return false;
    }
}

int lower_axis(const LoweringContext *context, const Node *node) {
    Tensor value = lower_value(context, node);
    if (!tensor_failed(value) && is_variable(value) && value.items[0]->symbol == SYMBOL_COORDINATE)
        return value.items[0]->index;
    if (!tensor_failed(value)) {
        const Domain *domain = scope_domain(context->scope);
        scope_error(context, node->span, "a coordinate is needed here: one of %s",
                    scope_axis_names(context->scope, first_axes(domain->axis_count)));
    }
    return -1;
}

double snap_to_ends(const Axis *axis, double value) {
    double tolerance = 1e-12 * (axis->high - axis->low);
    if (fabs(value - axis->low) <= tolerance)
        return axis->low;
    return fabs(value - axis->high) <= tolerance ? axis->high : value;
}

bool lower_slice(const LoweringContext *context, const Node *node, int *axis, double *value) {
    *axis = lower_axis(context, node->children[0]);
    Span span = node->children[1]->span;
    Tensor position = lower_value(context, node->children[1]);
    const char *what = "the position of a slice";
    if (!require_scalar(context, position, span, what))
        return false;
    if (*axis >= 0 &&
        position.items[0]->axes & ~first_axes(scope_domain(context->scope)->space_count))
        return scope_error(context, span,
                           "%s must be constant, so a boundary cannot move: map the domain. For x "
                           "in [0, L(t)], take s = x/L in [0, 1], and write `u_s/L` for `u_x` and "
                           "`u_t - s*L_t/L*u_s` for `u_t`",
                           what);
    if (!evaluate_constants(context, position, span, what, CONSTANT_STRUCTURAL, value) || *axis < 0)
        return false;
    const Axis *range = &context->scope->axes[*axis];
    *value =
        snap_to_ends(range, snap_to_facets(scope_domain(context->scope)->shape, *axis, *value));
    if (*value < range->low || *value > range->high)
        return scope_error(
            context, node->span, "this set has no points: %s = %s is outside [%s, %s]", range->name,
            number_text(*value).text, number_text(range->low).text, number_text(range->high).text);
    return true;
}

static const Set *lower_slice_set(SetReader *reader, const Node *node) {
    Arena *arena = reader->context->scope->arena;
    Set slice = {.kind = SET_SLICE};
    if (!lower_slice(reader->context, node, &slice.axis, &slice.value))
        return nullptr;
    if (reader->at || reader->on_region ||
        slice.axis >= scope_domain(reader->context->scope)->space_count)
        return create_set(arena, slice);
    return create_set(arena, (Set){.kind = SET_AND,
                                   .left = create_set(arena, (Set){.kind = SET_BOUNDARY}),
                                   .right = create_set(arena, slice)});
}

static const Set *lower_named_set(const LoweringContext *context, const Node *node) {
    Binding *binding = scope_find(context, node->text);
    if (!binding) {
        report_undeclared(context, node);
        return nullptr;
    }
    if (binding->kind == NAME_SHAPE || binding->kind == NAME_NONE) {
        if (!resolve_binding(context, binding, node) ||
            !require_shape_fits(context, node->span, binding->shape))
            return nullptr;
        if (shape_is_hyperball(binding->shape) &&
            !shape_is_hyperball(scope_domain(context->scope)->shape)) {
            scope_error(context, node->span,
                        "a ball of more than 3 dimensions is a set only if it is the domain");
            return nullptr;
        }
        return create_set(context->scope->arena,
                          (Set){.kind = SET_SHAPE_BOUNDARY, .shape = binding->shape});
    }
    scope_error(context, node->span, "`%s` is %s, which is not a set: %s", node->text,
                name_kind_describe(binding->kind),
                binding->kind == NAME_TABLE
                    ? "its rows can be the points of a term, alone or joined to slices with `and`"
                    : "a set is `boundary`, a slice such as `x = 0`, a shape or a table");
    return nullptr;
}

static bool names_region_boundary(const Node *node) {
    if (node->kind == NODE_INTERFACE || (node->kind == NODE_BOUNDARY && node->count > 0))
        return true;
    bool joins = node->kind == NODE_AND || node->kind == NODE_OR || node->kind == NODE_EXCEPT;
    for (int i = 0; i < node->count && (joins || node->kind == NODE_TUPLE); i++)
        if (names_region_boundary(node->children[i]))
            return true;
    return false;
}

static const Set *lower_group_set(const SetReader *reader, const Node *node) {
    const Shape *group = lower_group(reader->context, node, true);
    if (!group || !require_shape_fits(reader->context, node->span, group))
        return nullptr;
    return reader->on_region && !group->labels
               ? lower_region_boundary(reader->context, node)
               : create_set(reader->context->scope->arena,
                            (Set){.kind = SET_SHAPE_BOUNDARY,
                                  .shape = group,
                                  .has_inner_faces = reader->on_region});
}

static const Set *read_set(SetReader *reader, const Node *node) {
    Arena *arena = reader->context->scope->arena;
    if (node->kind == NODE_TUPLE)
        return read_set(reader, node->children[0]);
    bool joins = node->kind == NODE_AND || node->kind == NODE_OR || node->kind == NODE_EXCEPT;
    reader->parts++;
    if (node->kind == NODE_BOUNDARY)
        return node->count > 0 ? lower_region_boundary(reader->context, node->children[0])
                               : create_set(arena, (Set){.kind = SET_BOUNDARY});
    if (node->kind == NODE_INTERFACE)
        return lower_interface(reader->context, node);
    if (node->kind == NODE_NAME && reader->on_region &&
        scope_name_kind(reader->context, node->text) == NAME_SHAPE)
        return lower_region_boundary(reader->context, node);
    if (node->kind == NODE_COLUMN)
        return lower_group_set(reader, node);
    if (!joins)
        return node->kind == NODE_SLICE ? lower_slice_set(reader, node)
                                        : lower_named_set(reader->context, node);
    static const SetKind kinds[] = {
        [NODE_AND] = SET_AND, [NODE_OR] = SET_OR, [NODE_EXCEPT] = SET_EXCEPT};
    bool was_on_region = reader->on_region;
    reader->on_region |= node->kind == NODE_AND && names_region_boundary(node);
    const Set *all = read_set(reader, node->children[0]);
    reader->on_region |= node->kind == NODE_EXCEPT && names_region_boundary(node->children[0]);
    for (int i = 1; i < node->count && all; i++) {
        const Set *next = read_set(reader, node->children[i]);
        all = next ? create_set(arena, (Set){.kind = kinds[node->kind], .left = all, .right = next})
                   : nullptr;
    }
    reader->on_region = was_on_region;
    return all;
}

int get_set_dimension(const LoweringContext *context, const Set *set) {
    Arena scratch = {0};
    const Sampler *sampler = sampler_create(&scratch, scope_domain(context->scope), set);
    int dimension = sampler ? sampler_dimension(sampler) : -1;
    arena_free(&scratch);
    return dimension;
}

static const char *explain_empty_set(const LoweringContext *context, const Node *node) {
    const Domain *domain = scope_domain(context->scope);
    bool periodic = true;
    for (int axis = 0; axis < domain->space_count; axis++)
        periodic &= domain->axes[axis].periodic;
    if (node->kind == NODE_BOUNDARY && domain->space_count == 0)
        return ": there is no space, and so no boundary; the start of time is a slice, as in `at t "
               "= 0`";
    if (node->kind == NODE_BOUNDARY && periodic)
        return ": periodic coordinates have no boundary";
    if (node->kind == NODE_COLUMN)
        return ": no part of the domain's boundary is in that group; for inner faces write "
               "`boundary(REGION) and` before it";
    if (node->kind == NODE_NAME)
        return ": no part of the boundary lies on the boundary of that shape; inside the domain, "
               "that is `boundary(SHAPE)`";
    if (node->kind == NODE_INTERFACE)
        return ": the regions share no surface; if they overlap, subtract the second from the "
               "first";
    if (node->kind == NODE_AND)
        return ": `and` keeps the points that are in both sets, and `or` those in either";
    return "";
}

const Set *lower_set(const LoweringContext *context, const Node *node, bool at) {
    Scope *scope = context->scope;
    SetReader reader = {.context = context, .at = at};
    const Set *set = read_set(&reader, node);
    size_t cost = (size_t)reader.parts * (size_t)scope_domain(scope)->axis_count * 8;
    if (!set || !scope_count_steps(context, node->span,
                                   cost + estimate_shape_cost(scope_domain(scope)->shape)))
        return nullptr;
    const char *error = set_validate(scope->arena, set);
    if (error) {
        scope_error(context, node->span, "%s", error);
        return nullptr;
    }
    int dimension = get_set_dimension(context, set), inner_dimension = dimension;
    if (!at && node->kind != NODE_BOUNDARY && node->kind != NODE_NAME &&
        node->kind != NODE_COLUMN) {
        const Set *inner = read_set(&(SetReader){.context = context, .at = true}, node);
        inner_dimension = inner ? get_set_dimension(context, inner) : -1;
    }
    if (node->kind == NODE_INTERFACE && dimension < scope_domain(scope)->axis_count - 1)
        dimension = inner_dimension = -1; // the regions touch only at corners
    if (dimension < 0) {
        scope_error(context, node->span, "this set has no points%s",
                    inner_dimension >= 0
                        ? " on the boundary: write `at`, not `on`, for inner points "
                          "and for the ends of a periodic coordinate"
                        : explain_empty_set(context, node));
        return nullptr;
    }
    if (dimension < inner_dimension)
        report_warning(scope->diagnostics, node->span,
                       "`on` keeps only the points where this slice meets the boundary; write `at` "
                       "for all of it");
    return set;
}

bool require_normal(const LoweringContext *context, Span span, const Set *set) {
    Arena scratch = {0};
    const Sampler *sampler =
        set ? sampler_create(&scratch, scope_domain(context->scope), set) : nullptr;
    bool on_boundary = sampler && sampler_on_boundary(sampler);
    arena_free(&scratch);
    return on_boundary || scope_error(context, span,
                                      "`normal` and `dn` have a meaning only on the boundary: they "
                                      "need a set such as `on boundary` or `on x = 0`");
}
