// Shapes.
#include "geometry/csg/facets/boolean.h"
#include "geometry/csg/hyperball.h"
#include "geometry/csg/shape.h"
#include "geometry/import/import.h"
#include "ir/inside.h"
#include "sema/lower.h"
#include "sema/shape_transform.h"

#include <limits.h>
#include <math.h>
#include <string.h>

typedef struct {
    const char *name;
    ShapeKind kind;
    int dimension;
    int points; // how many of its arguments are vectors; any other is a radius
    int min_arguments, max_arguments;
    const char *usage;
} Primitive;

static const Primitive primitives[] = {
    {"rect", SHAPE_BOX, 2, 2, 2, 2, "rect((0, 0), (2, 1))"},
    {"box", SHAPE_BOX, 3, 2, 2, 2, "box((0, 0, 0), (1, 1, 1))"},
    {"disk", SHAPE_ELLIPSOID, 2, 1, 2, 2, "disk((0, 0), 1)"},
    {"ball", SHAPE_ELLIPSOID, 3, 1, 2, 2, "ball((0, 0, 0), 1)"},
    {"ellipse", SHAPE_ELLIPSOID, 2, 2, 2, 2, "ellipse((0, 0), (2, 1))"},
    {"cylinder", SHAPE_CYLINDER, 3, 2, 3, 3, "cylinder((0, 0, 0), (0, 0, 1), 0.5)"},
    {"polygon", SHAPE_POLYGON, 2, INT_MAX, 3, INT_MAX, "polygon((0, 0), (1, 0), (0, 1))"},
};

static const Primitive *find_primitive(const char *name) {
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        if (strcmp(primitives[i].name, name) == 0)
            return &primitives[i];
    return nullptr;
}

typedef struct {
    const char *name;
    const Shape *(*lower)(const LoweringContext *context, const Node *node);
    int min_arguments, max_arguments;
    const char *usage;
} ShapeOperator;

static const Shape *lower_translate(const LoweringContext *context, const Node *node);
static const Shape *lower_rotate(const LoweringContext *context, const Node *node);
static const Shape *lower_scale(const LoweringContext *context, const Node *node);
static const Shape *lower_union(const LoweringContext *context, const Node *node);
static const Shape *lower_import(const LoweringContext *context, const Node *node);
static const Shape *lower_spline(const LoweringContext *context, const Node *node);

static const ShapeOperator operators[] = {
    {"import", lower_import, 1, 1, "import(\"part.stl\")"},
    {"spline", lower_spline, 1, INT_MAX, "spline(\"naca.dat\")"},
    {"translate", lower_translate, 2, 2, "translate(S, (1, 0))"},
    {"rotate", lower_rotate, 2, 3, "rotate(S, pi/4)` or `rotate(S, pi/4, (0, 0, 1))"},
    {"scale", lower_scale, 2, 2, "scale(S, 2)"},
    {"union", lower_union, 2, 2, "union(i in 1..5, disk((i, 0), 0.2))"},
};

static const ShapeOperator *find_operator(const char *name) {
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (strcmp(operators[i].name, name) == 0)
            return &operators[i];
    return nullptr;
}

bool is_shape_name(const char *name) {
    return find_primitive(name) || find_operator(name);
}

NameList list_shape_names(Arena *arena) {
    NameList names = {0};
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        ARENA_PUSH(arena, const char *, names.items, names.count) = primitives[i].name;
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        ARENA_PUSH(arena, const char *, names.items, names.count) = operators[i].name;
    return names;
}

size_t estimate_shape_cost(const Shape *shape) {
    if (!shape)
        return 0;
    if (shape->left)
        return estimate_shape_cost(shape->left) + estimate_shape_cost(shape->right);
    return (shape->dimension == 2 ? 40 : 200) +
           4 * (size_t)(shape->vertex_count + shape->piece_count) +
           (shape->surface ? (size_t)shape->surface->triangle_count / 200 : 0);
}

const Shape *validate_shape(const LoweringContext *context, Span span, const Shape *shape) {
    if (!shape)
        return nullptr;
    Arena *arena = context->scope->arena;
    const char *error = shape_validate_operands(arena, shape);
    if (!error) {
        shape = shape_flatten(arena, shape);
        error = shape_validate(arena, shape);
    }
    if (error)
        scope_error(context, span, "%s", error);
    return !error && scope_count_steps(context, span, estimate_shape_cost(shape)) ? shape : nullptr;
}

// The numbers of all the arguments, one after another, or nullptr.
static const double *lower_primitive_arguments(const LoweringContext *context, const Node *node,
                                               const Primitive *primitive) {
    int count = node->count - 1;
    if (count < primitive->min_arguments || count > primitive->max_arguments) {
        scope_error(context, node->span,
                    "`%s` has the wrong number of arguments: write it as in `%s`", primitive->name,
                    primitive->usage);
        return nullptr;
    }
    double *numbers = ARENA_ARRAY(context->scope->arena, double, count * primitive->dimension);
    for (int i = 0; i < count; i++) {
        const Node *argument = node->children[i + 1];
        Tensor value = lower_value(context, argument);
        int expected = i < primitive->points ? primitive->dimension : 1;
        if (!tensor_failed(value) && value.count != expected) {
            scope_error(context, argument->span, "`%s` cannot take %s here: write it as in `%s`",
                        primitive->name, tensor_describe(context->scope, value), primitive->usage);
            return nullptr;
        }
        if (!evaluate_constants(context, value, argument->span, "the argument of a shape",
                                CONSTANT_STRUCTURAL, &numbers[(ptrdiff_t)i * primitive->dimension]))
            return nullptr;
    }
    return numbers;
}

// A last vertex that repeats the first is dropped.
static const Shape *create_polygon(const LoweringContext *context, Span span,
                                   const double *vertices, int count) {
    const double *last = &vertices[2 * (ptrdiff_t)(count - 1)];
    bool is_closed = count > 3 && last[0] == vertices[0] && last[1] == vertices[1];
    Shape polygon = {.kind = SHAPE_POLYGON,
                     .dimension = 2,
                     .vertices = vertices,
                     .vertex_count = count - is_closed};
    return validate_shape(context, span, ARENA_COPY(context->scope->arena, Shape, &polygon, 1));
}

// A ball has the dimension of its centre. A number stands for each coordinate of the domain's
// shape, or else of space.
static const Shape *lower_ball(const LoweringContext *context, const Node *node) {
    Scope *scope = context->scope;
    Span span = node->children[1]->span;
    Tensor value = lower_value(context, node->children[1]);
    if (tensor_failed(value))
        return nullptr;
    int dimension = value.count;
    if (dimension == 1)
        dimension =
            scope->shape_axis_count ? scope->shape_axis_count : scope_domain(scope)->space_count;
    if (dimension < 2 || dimension > MAX_AXES || value.rank > 1 || value.is_complex) {
        scope_error(
            context, span,
            "a `ball` has 2 to %d dimensions, as in `ball((0, 0, 0), 1)`, but its centre is %s",
            MAX_AXES, tensor_describe(scope, value));
        return nullptr;
    }
    double *centre = ARENA_ARRAY(scope->arena, double, dimension), radius = 0;
    if (!evaluate_constants(context, value, span, "the argument of a shape", CONSTANT_STRUCTURAL,
                            centre) ||
        !lower_constant(context, node->children[2], "the argument of a shape", CONSTANT_STRUCTURAL,
                        &radius))
        return nullptr;
    for (int k = value.count; k < dimension; k++)
        centre[k] = centre[0];
    Shape ball = {.kind = SHAPE_ELLIPSOID, .dimension = dimension};
    if (shape_is_hyperball(&ball)) {
        ball.vertices = centre;
        ball.radius = radius;
    } else {
        for (int k = 0; k < dimension; k++) {
            ball.a[k] = centre[k];
            ball.b[k] = radius;
        }
    }
    return validate_shape(context, node->span, ARENA_COPY(scope->arena, Shape, &ball, 1));
}

static const Shape *lower_primitive(const LoweringContext *context, const Node *node,
                                    const Primitive *primitive) {
    if (primitive->kind == SHAPE_POLYGON && node->count == 2 &&
        node->children[1]->kind == NODE_STRING)
        return validate_shape(context, node->children[1]->span,
                              load_outline(context, node->children[1]));
    if (strcmp(primitive->name, "ball") == 0 && node->count == 3)
        return lower_ball(context, node);
    const double *numbers = lower_primitive_arguments(context, node, primitive);
    if (!numbers)
        return nullptr;
    if (primitive->kind == SHAPE_POLYGON)
        return create_polygon(context, node->span, numbers, node->count - 1);
    int dimension = primitive->dimension;
    Shape *shape = ARENA_NEW(context->scope->arena, Shape);
    *shape = (Shape){.kind = primitive->kind, .dimension = dimension};
    for (int k = 0; k < dimension; k++) {
        shape->a[k] = numbers[k];
        shape->b[k] = numbers[dimension + (primitive->points > 1 ? k : 0)];
    }
    if (primitive->kind == SHAPE_CYLINDER)
        shape->radius = numbers[2 * (ptrdiff_t)dimension];
    return validate_shape(context, node->span, shape);
}

static const Shape *lower_import(const LoweringContext *context, const Node *node) {
    return validate_shape(context, node->span, import_shape(context, node->children[1]));
}

static const Shape *lower_spline(const LoweringContext *context, const Node *node) {
    Primitive vertices = *find_primitive("polygon");
    vertices.name = "spline";
    vertices.usage = "spline(\"naca.dat\")` or `spline((0, 0), (2, 1), (3, 0), ...)";
    const Shape *polygon = lower_primitive(context, node, &vertices);
    const Shape *spline = polygon ? shape_smooth_polygon(context->scope->arena, polygon) : nullptr;
    if (polygon && !spline)
        scope_error(
            context, node->span,
            "the spline crosses itself between its vertices; add vertices, or use `polygon`");
    return validate_shape(context, node->span, spline);
}

static const Shape *lower_part(const LoweringContext *context, const Node *node);

static const Shape *lower_chain(const LoweringContext *context, const Node *node) {
    const Shape *all = lower_part(context, node->children[0]);
    for (int i = 1; i < node->count && all; i++) {
        const Node *child = node->children[i];
        if (child->chain_operator == JOIN_TIMES || child->chain_operator == JOIN_DIVIDE) {
            scope_error(context, child->span, "shapes are joined with `+`, `-` and `&`");
            return nullptr;
        }
        const Shape *part = lower_part(context, child);
        if (!part)
            return nullptr;
        if (part->dimension != all->dimension) {
            scope_error(context, child->span,
                        "this shape has %d dimensions, and the one before has %d", part->dimension,
                        all->dimension);
            return nullptr;
        }
        static const ShapeKind kinds[] = {[JOIN_PLUS] = SHAPE_UNION,
                                          [JOIN_MINUS] = SHAPE_DIFFERENCE,
                                          [JOIN_OVERLAP] = SHAPE_INTERSECTION};
        Shape joined = {.kind = kinds[child->chain_operator],
                        .dimension = all->dimension,
                        .left = all,
                        .right = part};
        all = ARENA_COPY(context->scope->arena, Shape, &joined, 1);
    }
    return all;
}

static bool lower_constant_vector(const LoweringContext *context, const Node *node,
                                  const char *what, int count, double *values) {
    Tensor value = lower_value(context, node);
    if (!tensor_failed(value) && value.count != count)
        return scope_error(context, node->span, "%s must be a vector of %d, but this is %s", what,
                           count, tensor_describe(context->scope, value));
    return evaluate_constants(context, value, node->span, what, CONSTANT_STRUCTURAL, values);
}

static const Shape *lower_transform_operand(const LoweringContext *context, const Node *node) {
    const Shape *shape = lower_shape(context, node->children[1]);
    if (!shape_is_hyperball(shape))
        return shape;
    scope_error(
        context, node->span,
        "a ball of more than 3 dimensions cannot be transformed; change its centre or radius");
    return nullptr;
}

static const Shape *apply_transform(const LoweringContext *context, const Node *node,
                                    const ShapeTransform *transform, const Shape *shape) {
    if (!scope_count_steps(context, node->span, shape_count_triangles(shape) / 4))
        return nullptr;
    const Shape *result = shape_transform_apply(context->scope->arena, transform, shape);
    if (!result)
        scope_error(
            context, node->span,
            "an ellipse can be rotated only by a multiple of pi/2; approximate it by a `polygon`");
    return validate_shape(context, node->span, result);
}

static const Shape *lower_translate(const LoweringContext *context, const Node *node) {
    const Shape *shape = lower_transform_operand(context, node);
    ShapeTransform transform = shape_transform_create_identity();
    if (!shape || !lower_constant_vector(context, node->children[2], "the offset", shape->dimension,
                                         transform.offset))
        return nullptr;
    return apply_transform(context, node, &transform, shape);
}

static const Shape *lower_rotate(const LoweringContext *context, const Node *node) {
    const Shape *shape = lower_transform_operand(context, node);
    double angle = 0, axis[] = {0, 0, 1};
    if (!shape ||
        !lower_constant(context, node->children[2], "the angle", CONSTANT_STRUCTURAL, &angle) ||
        (node->count > 3 &&
         !lower_constant_vector(context, node->children[3], "the axis", 3, axis)))
        return nullptr;
    double length = hypot(hypot(axis[0], axis[1]), axis[2]);
    if (node->count > 3 && (shape->dimension == 2 || length == 0)) {
        scope_error(context, node->children[3]->span,
                    length == 0 ? "the axis of a rotation cannot be 0"
                                : "a planar shape rotates without an axis");
        return nullptr;
    }
    ShapeTransform transform = shape_transform_create_rotation(
        angle, (double[]){axis[0] / length, axis[1] / length, axis[2] / length});
    return apply_transform(context, node, &transform, shape);
}

static const Shape *lower_scale(const LoweringContext *context, const Node *node) {
    const Shape *shape = lower_transform_operand(context, node);
    ShapeTransform transform = shape_transform_create_identity();
    if (!shape || !lower_constant(context, node->children[2], "the factor", CONSTANT_STRUCTURAL,
                                  &transform.factor))
        return nullptr;
    if (transform.factor <= 0) {
        scope_error(context, node->children[2]->span, "the factor must be positive");
        return nullptr;
    }
    return apply_transform(context, node, &transform, shape);
}

static const Shape *lower_union(const LoweringContext *context, const Node *node) {
    enum { MAX_PATTERN_COPIES = 256 };
    Scope *scope = context->scope;
    const Node *range = node->children[1];
    int first = 0, last = 0;
    if (!lower_index_range(context, range, "a pattern is written `union(i in 1..5, SHAPE)`", &first,
                           &last))
        return nullptr;
    if (last < first || last - first >= MAX_PATTERN_COPIES) {
        scope_error(context, range->span, "a pattern has 1 to %d copies", MAX_PATTERN_COPIES);
        return nullptr;
    }
    Local index = {.name = range->text, .next = context->locals};
    LoweringContext body = *context;
    body.locals = &index;
    body.in_sum = true;
    const Shape *all = nullptr;
    for (int i = first; i <= last; i++) {
        index.value = tensor_scalar(scope, expr_number(scope->graph, i));
        const Shape *copy = lower_shape(&body, node->children[2]);
        if (!copy)
            return nullptr;
        Shape both = {
            .kind = SHAPE_UNION, .dimension = copy->dimension, .left = all, .right = copy};
        all = all ? ARENA_COPY(scope->arena, Shape, &both, 1) : copy;
    }
    return validate_shape(context, node->span, all);
}

static const Shape *lower_operator(const LoweringContext *context, const Node *node,
                                   const ShapeOperator *op) {
    if (node->count - 1 >= op->min_arguments && node->count - 1 <= op->max_arguments)
        return op->lower(context, node);
    scope_error(context, node->span, "`%s` has the wrong number of arguments: write it as in `%s`",
                op->name, op->usage);
    return nullptr;
}

static const Shape *lower_named(const LoweringContext *context, const Node *node) {
    const Node *name = node->kind == NODE_CALL ? node->children[0] : node;
    if (name->kind == NODE_NAME && !scope_find_local(context, name->text)) {
        Binding *binding = scope_find(context, name->text);
        const Primitive *primitive = find_primitive(name->text);
        // `shape disk = disk(...)` must not take the primitive away from later shapes.
        bool calls_builtin =
            node->kind == NODE_CALL && (!binding || binding->kind != NAME_FUNCTION);
        if (calls_builtin && primitive)
            return lower_primitive(context, node, primitive);
        if (calls_builtin && find_operator(name->text))
            return lower_operator(context, node, find_operator(name->text));
        if (binding && node == name && (binding->kind == NAME_SHAPE || binding->kind == NAME_NONE))
            return resolve_binding(context, binding, node) ? binding->shape : nullptr;
        if (!binding && !is_builtin(name->text)) {
            report_undeclared(context, name);
            return nullptr;
        }
    }
    scope_error(context, node->span,
                "a shape is needed here, such as `disk((0, 0), 1)`, "
                "`rect((0, 0), (2, 1))` or the name of a `shape`");
    return nullptr;
}

static const Shape *lower_part(const LoweringContext *context, const Node *node) {
    if (!scope_count_steps(context, node->span, 1))
        return nullptr;
    context->scope->depth++;
    const Shape *shape = nullptr;
    if (node->kind == NODE_TUPLE && node->count == 1)
        shape = lower_part(context, node->children[0]);
    else if (node->kind == NODE_SUM || node->kind == NODE_PRODUCT)
        shape = lower_chain(context, node);
    else if (node->kind == NODE_COLUMN)
        shape = lower_group(context, node, false);
    else
        shape = lower_named(context, node);
    context->scope->depth--;
    return shape;
}

const Shape *lower_shape(const LoweringContext *context, const Node *node) {
    const Shape *shape = lower_part(context, node);
    bool joins = node->kind != NODE_NAME && node->kind != NODE_CALL;
    return joins ? validate_shape(context, node->span, shape) : shape;
}

bool require_shape_fits(const LoweringContext *context, Span span, const Shape *shape) {
    int space = scope_domain(context->scope)->space_count;
    return shape->dimension <= space ||
           scope_error(context, span, "this shape has %d dimensions, but space has %d",
                       shape->dimension, space);
}

const Expr *lower_region(const LoweringContext *context, const Node *node, const Shape **shape) {
    const Shape *region = lower_shape(context, node);
    if (!region || !require_space(context, node->span, "inside") ||
        !require_shape_fits(context, node->span, region))
        return nullptr;
    if (shape)
        *shape = region;
    return expr_inside(context->scope->graph, scope_domain(context->scope), region,
                       make_axis_symbols(context->scope, SYMBOL_COORDINATE, region->dimension));
}
