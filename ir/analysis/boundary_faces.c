#include "ir/analysis/boundary_faces.h"

#include "geometry/csg/hyperball.h"
#include "geometry/sampler.h"

#include <math.h>

enum { MAX_ENRICHED_AXES = 5, MAX_ENRICHED_TERMS = 100, FACE_SAMPLE_COUNT = 32 };

ExprList expr_list_fields(Arena *arena, const Expr *expr) {
    ExprList nodes = expr_nodes(arena, &expr, 1, false);
    int count = 0;
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD)
            nodes.items[count++] = nodes.items[i];
    return (ExprList){nodes.items, count};
}

static const Expr *make_coordinate(Graph *graph, int axis) {
    return expr_symbol(graph, SYMBOL_COORDINATE, axis);
}

static void add_face(BoundaryFaces *faces, Set set, const Expr *distance, double size) {
    faces->items[faces->count++] =
        (BoundaryFace){ARENA_COPY(faces->probe->arena, Set, &set, 1), distance, size};
}

static void add_spherical_faces(BoundaryFaces *faces, const Shape *shape) {
    Graph *graph = faces->probe->problem->graph;
    if (shape->kind >= SHAPE_UNION) {
        add_spherical_faces(faces, shape->left);
        add_spherical_faces(faces, shape->right);
    }
    bool is_hyperball = shape_is_hyperball(shape);
    const double *centre = is_hyperball ? shape->vertices : shape->a;
    double radius = is_hyperball ? shape->radius : shape->b[0];
    bool round =
        shape->kind == SHAPE_ELLIPSOID && faces->count < MAX_BOUNDARY_FACES - 2 * MAX_ENRICHED_AXES;
    const Expr *level = expr_number(graph, radius * radius);
    for (int i = 0; round && i < shape->dimension; i++) {
        round = is_hyperball || shape->b[i] == radius;
        level = expr_subtract(
            graph, level,
            expr_square(graph, expr_add_number(graph, make_coordinate(graph, i), -centre[i])));
    }
    if (!round)
        return;
    ProbePoints points = probe_points(faces->probe, nullptr, 8 * FACE_SAMPLE_COUNT);
    const double *values = probe_values(faces->probe, level, points);
    for (int i = 1; i < points.count; i++)
        round &= values[i] * values[0] > 0;
    if (round)
        add_face(faces, (Set){.kind = SET_SHAPE_BOUNDARY, .shape = shape},
                 expr_scale(graph, copysign(0.5 / radius, values[0]), level), 2 * radius);
}

static void list_faces(BoundaryFaces *faces) {
    const Domain *domain = faces->probe->domain;
    Graph *graph = faces->probe->problem->graph;
    if (domain->shape)
        add_spherical_faces(faces, domain->shape);
    for (int i = 0; i < domain->axis_count; i++) {
        const Axis *axis = &domain->axes[i];
        const Expr *x = make_coordinate(graph, i);
        if (axis->periodic || axis->role == AXIS_VARIED)
            continue;
        add_face(faces, (Set){.kind = SET_SLICE, .axis = i, .value = axis->low},
                 expr_add_number(graph, x, -axis->low), axis->high - axis->low);
        if (axis->role == AXIS_SPACE)
            add_face(faces, (Set){.kind = SET_SLICE, .axis = i, .value = axis->high},
                     expr_add_number(graph, expr_scale(graph, -1, x), axis->high),
                     axis->high - axis->low);
    }
}

// `field` is nullptr if the residual contains an integral or a table column.
static FaceCondition read_condition(const Probe *probe, const Expr *residual, const Expr *where) {
    Graph *graph = probe->problem->graph;
    FaceCondition condition = {.residual = residual, .where = where};
    if (residual->contains & (CONTAINS_INTEGRAL | 1U << SYMBOL_COLUMN))
        return condition;
    ExprList fields = expr_list_fields(probe->arena, residual);
    condition.field = fields.count ? fields.items[0] : nullptr;
    if (fields.count != 1 || expr_has_symbol(residual, SYMBOL_NORMAL))
        return condition;
    const Expr *slope = expr_sensitivity(graph, residual, condition.field);
    const Expr *rest = expr_substitute(graph, residual, condition.field, expr_number(graph, 0));
    if (expr_is_constant(slope))
        condition.value = expr_divide(graph, rest, expr_scale(graph, -1, slope));
    return condition;
}

// Samples the face where the term evaluates the field. `u(0, t)` lies on a face in any set.
static ProbePoints sample_condition_points(const Probe *probe, const BoundaryFace *face,
                                           const Term *term, const Expr *field) {
    const Expr *field_arguments = field->operands[0];
    for (int axis = 0; axis < field_arguments->count; axis++) {
        const Expr *argument = field_arguments->operands[axis];
        if (argument != make_coordinate(probe->problem->graph, axis) &&
            !(face->set->kind == SET_SLICE && face->set->axis == axis &&
              expr_is_constant(argument) &&
              interpret(argument, &probe->environment) == face->set->value))
            return (ProbePoints){0};
    }
    Set both = {.kind = SET_AND, .left = term->set, .right = face->set};
    const Set *set = ARENA_COPY(probe->arena, Set, &both, 1);
    const Sampler *sampler = set_validate(probe->arena, set)
                                 ? nullptr
                                 : sampler_create(probe->arena, probe->domain, set);
    bool covers = sampler && sampler_dimension(sampler) == probe->domain->axis_count - 1;
    return covers ? probe_points(probe, set, FACE_SAMPLE_COUNT) : (ProbePoints){0};
}

static void add_conditions(BoundaryFaces *faces, const Term *term, FaceCondition condition) {
    for (int i = 0; condition.field && i < faces->count; i++) {
        condition.face = &faces->items[i];
        condition.points =
            sample_condition_points(faces->probe, condition.face, term, condition.field);
        if (condition.points.count > 0 && faces->condition_count < MAX_FACE_CONDITIONS)
            faces->conditions[faces->condition_count++] = condition;
    }
}

ProbePoints face_offset_points(const Probe *probe, ProbePoints points, const BoundaryFace *face,
                               double fraction) {
    const Domain *domain = probe->domain;
    double *rows = ARENA_COPY(probe->arena, double, points.rows, points.count *points.width);
    const Set *set = face->set;
    double depth = fraction * face->size;
    for (double *row = rows; row < rows + points.count * points.width; row += points.width) {
        if (set->kind == SET_SLICE)
            row[set->axis] =
                set->value + (set->value == domain->axes[set->axis].low ? depth : -depth);
        for (int i = 0; set->kind != SET_SLICE && i < domain->space_count; i++)
            row[i] -= depth * row[domain->axis_count + i];
    }
    return (ProbePoints){rows, points.count, points.width};
}

const BoundaryFaces *find_boundary_faces(const Probe *probe) {
    const Problem *problem = probe->problem;
    BoundaryFaces *faces = ARENA_NEW(probe->arena, BoundaryFaces);
    faces->probe = probe;
    if (problem->info.term_count > MAX_ENRICHED_TERMS ||
        probe->domain->axis_count > MAX_ENRICHED_AXES)
        return faces;
    list_faces(faces);
    for (int t = 0; t < problem->info.term_count; t++) {
        const Term *term = &problem->info.terms[t];
        bool condition = (term->kind == TERM_BC || term->kind == TERM_IC) && term->weight > 0;
        for (int k = 0; condition && !term->on_interface && k < term->output_count; k++)
            add_conditions(
                faces, term,
                read_condition(probe, problem->terms[t].residuals[k], problem->terms[t].where));
    }
    return faces;
}

LeadingDerivative find_leading_derivative(const Probe *probe, int field, int axis) {
    const Problem *problem = probe->problem;
    LeadingDerivative leading = {0};
    for (int t = 0; t < problem->info.term_count; t++) {
        const Term *term = &problem->info.terms[t];
        for (int k = 0; term->kind == TERM_PDE && k < term->output_count; k++) {
            const Expr *residual = problem->terms[t].residuals[k];
            ExprList fields = expr_list_fields(probe->arena, residual);
            for (const Expr **it = fields.items; it < fields.items + fields.count; it++) {
                Partial partial = (*it)->partial;
                if ((*it)->index == field && partial.order > leading.order &&
                    order_along(partial, axis_bit(axis)) == partial.order)
                    leading = (LeadingDerivative){partial.order, *it, residual};
            }
        }
    }
    return leading;
}

double round_significant(double value) {
    double unit = pow(10, floor(log10(value)) - 2);
    return round(value / unit) * unit;
}
