#include "geometry/parts.h"

#include <string.h>

#include "geometry/csg/facets/facet_section.h"
#include "geometry/sampler.h"

enum { MAX_SET_TERMS = 1000, MAX_CLAUSES = 256 };

typedef struct {
    Clause *items;
    int count;
} Clauses;

typedef struct {
    Arena *arena;
    const Domain *domain;
    Solid *solid;
    Parts parts;
    const Shape *hyperball; // in place of `solid`
} Resolver;

// Stops at the limit, since shared subsets can make the tree exponentially large.
static int count_terms(const Set *set, int count) {
    if (count > MAX_SET_TERMS || set->kind < SET_AND)
        return count + 1;
    return count_terms(set->right, count_terms(set->left, count + 1));
}

static double count_clauses(const Set *set) {
    switch (set->kind) {
    case SET_AND:
        return count_clauses(set->left) * count_clauses(set->right);
    case SET_OR:
        return count_clauses(set->left) + count_clauses(set->right);
    case SET_EXCEPT:
        return count_clauses(set->left);
    default:
        return 1;
    }
}

const char *set_validate(Arena *arena, const Set *set) {
    if (count_terms(set, 0) > MAX_SET_TERMS)
        return arena_format(arena, "the set has more than %d terms and operators", MAX_SET_TERMS);
    if (count_clauses(set) > MAX_CLAUSES)
        return arena_format(arena, "the set has more than %d alternatives", MAX_CLAUSES);
    return nullptr;
}

// A named shape can pick out part of a box too, which then is treated as a shape.
static const Shape *create_box_shape(Arena *arena, const Domain *domain, int dimension) {
    Shape *box = ARENA_NEW(arena, Shape);
    *box = (Shape){.kind = SHAPE_BOX, .dimension = dimension};
    for (int axis = 0; axis < dimension; axis++) {
        box->a[axis] = domain->axes[axis].low;
        box->b[axis] = domain->axes[axis].high;
    }
    return box;
}

static void divide_by_outlines(Resolver *resolver, const Set *set) {
    if (set->kind >= SET_AND) {
        divide_by_outlines(resolver, set->left);
        divide_by_outlines(resolver, set->right);
    }
    if (set->kind == SET_DOMAIN || !set->shape ||
        set->shape->dimension > resolver->domain->space_count)
        return;
    if (!resolver->solid)
        resolver->solid =
            solid_create(resolver->arena, create_box_shape(resolver->arena, resolver->domain,
                                                           set->shape->dimension));
    // Only triangles can be divided by an imported surface.
    const Shape *own = resolver->solid->shape;
    if (set->shape->surface && own->dimension == 3 && !own->surface)
        resolver->solid = solid_create_faceted(resolver->arena, resolver->solid);
    solid_divide_by(resolver->arena, resolver->solid, set->shape);
}

static const Set *combine_sets(Arena *arena, SetKind kind, const Set *left, const Set *right) {
    Set *set = ARENA_NEW(arena, Set);
    *set = (Set){.kind = kind, .left = left, .right = right};
    return set;
}

// False if the slice misses the axis.
static bool fix_axis(const Resolver *resolver, Clause *clause, int index, double value) {
    const Axis *axis = &resolver->domain->axes[index];
    if (axis_values_match(axis, value, axis->low))
        value = axis->low;
    if (axis_values_match(axis, value, axis->high))
        value = axis->high;
    clause->fixed = (AxisMask)1 << index;
    clause->values[index] = value;
    if (index < solid_axis_count(resolver->solid))
        return isfinite(value);
    return axis->low <= value && value <= axis->high;
}

// Slices that disagree need no check here: no point will be found on both.
static Clause intersect_clauses(Arena *arena, Clause left, const Clause *right) {
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (mask_has(right->fixed, axis))
            left.values[axis] = right->values[axis];
    left.set = combine_sets(arena, SET_AND, left.set, right->set);
    left.fixed |= right->fixed;
    left.on_boundary |= right->on_boundary;
    left.outline = left.outline ? left.outline : right->outline;
    left.region = left.region ? left.region : right->region;
    return left;
}

static void add_clause(Arena *arena, Clauses *clauses, Clause clause) {
    ARENA_PUSH(arena, Clause, clauses->items, clauses->count) = clause;
}

static Clauses to_disjunctive_form(const Resolver *resolver, const Set *set) {
    Arena *arena = resolver->arena;
    Clauses all = {0};
    if (set->kind < SET_AND) {
        Clause clause = {.set = set,
                         .on_boundary = set->kind == SET_BOUNDARY ||
                                        set->kind == SET_SHAPE_BOUNDARY ||
                                        set->kind == SET_REGION_BOUNDARY,
                         .outline = set->kind == SET_SHAPE_BOUNDARY ? set->shape : nullptr,
                         .region = set->kind == SET_REGION_BOUNDARY ? set->shape : nullptr};
        if (set->kind != SET_SLICE || fix_axis(resolver, &clause, set->axis, set->value))
            add_clause(arena, &all, clause);
        return all;
    }
    Clauses left = to_disjunctive_form(resolver, set->left);
    if (set->kind == SET_EXCEPT) {
        for (int i = 0; i < left.count; i++)
            left.items[i].set = combine_sets(arena, SET_EXCEPT, left.items[i].set, set->right);
        return left;
    }
    Clauses right = to_disjunctive_form(resolver, set->right);
    if (set->kind == SET_OR) {
        for (int j = 0; j < right.count; j++)
            add_clause(arena, &left, right.items[j]);
        return left;
    }
    for (int i = 0; i < left.count; i++)
        for (int j = 0; j < right.count; j++)
            add_clause(arena, &all, intersect_clauses(arena, left.items[i], &right.items[j]));
    return all;
}

// Orders clauses by the number of dimensions that they remove.
static int estimate_codimension(const Clause *clause) {
    return 2 * __builtin_popcountll(clause->fixed) + clause->on_boundary;
}

// Clauses of higher dimension come first, so that a point on a line of the set belongs to the line.
static void sort_clauses(Clauses *clauses) {
    for (int i = 1; i < clauses->count; i++) {
        Clause clause = clauses->items[i];
        int index = i;
        for (; index > 0 &&
               estimate_codimension(&clauses->items[index - 1]) > estimate_codimension(&clause);
             index--)
            clauses->items[index] = clauses->items[index - 1];
        clauses->items[index] = clause;
    }
}

static bool are_on_same_face(const Chart *a, const Chart *b) {
    return a->kind != CHART_POINT && chart_get_dimension(a) == chart_get_dimension(b) &&
           faces_equal(&a->face, &b->face);
}

// Adds a copy of `prototype` for each face of the section.
static void add_faces(Resolver *resolver, const Section *section, const Part *prototype) {
    Arena *arena = resolver->arena;
    bool *assigned = ARENA_ARRAY(arena, bool, section->chart_count);
    Chart *sorted = ARENA_ARRAY(arena, Chart, section->chart_count);
    for (int i = 0; i < section->chart_count; i++) {
        if (assigned[i])
            continue;
        Part part = *prototype;
        part.charts = sorted;
        for (int j = i; j < section->chart_count; j++) {
            if (j == i || are_on_same_face(&section->charts[i], &section->charts[j])) {
                assigned[j] = true;
                sorted[part.chart_count++] = section->charts[j];
            }
        }
        sorted += part.chart_count;
        part.shape_dimension = chart_get_dimension(part.charts);
        part.dimension += part.shape_dimension;
        ARENA_PUSH(arena, Part, resolver->parts.items, resolver->parts.count) = part;
    }
}

static int count_shape_axes(const Resolver *resolver) {
    return resolver->hyperball ? resolver->hyperball->dimension : solid_axis_count(resolver->solid);
}

// A part without its charts.
static Part create_prototype(const Resolver *resolver, const Selection *selection, AxisMask fixed) {
    const Domain *domain = resolver->domain;
    Part prototype = {
        .shape_axis_count = count_shape_axes(resolver),
        .tolerance = resolver->solid ? resolver->solid->tolerance : 0,
        .inset = selection->domain_shape ? domain_get_inset(domain) : 0,
        .fixed = fixed,
        .values = ARENA_COPY(resolver->arena, double, selection->coordinates, domain->axis_count)};
    bool on_outline = selection->clauses[selection->clause].outline != nullptr;
    for (int axis = domain->axis_count - 1; axis >= prototype.shape_axis_count; axis--) {
        int normal = axis_end_normal(&domain->axes[axis], prototype.values[axis]);
        prototype.dimension += part_spans(&prototype, axis);
        if (normal && !on_outline) {
            prototype.end_axis = axis;
            prototype.end_normal = normal;
        }
    }
    return prototype;
}

// Whether the set holds almost everywhere on the section, at these values of the other axes.
static bool contains_section(const Domain *domain, const Set *set, const BallSection *section,
                             const double *values) {
    switch (set->kind) {
    case SET_DOMAIN:
        return true;
    case SET_BOUNDARY:
        for (int axis = section->ball->dimension; axis < domain->space_count; axis++)
            if (axis_end_normal(&domain->axes[axis], values[axis]))
                return true;
        return section->is_on_surface;
    case SET_SLICE:
        return !mask_has(section->free_axes, set->axis) &&
               axis_values_match(&domain->axes[set->axis], values[set->axis], set->value);
    case SET_SHAPE_BOUNDARY:
        return section->is_on_surface && hyperball_contains_ball(section->ball, set->shape) &&
               hyperball_contains_ball(set->shape, section->ball);
    case SET_AND:
        return contains_section(domain, set->left, section, values) &&
               contains_section(domain, set->right, section, values);
    case SET_OR:
        return contains_section(domain, set->left, section, values) ||
               contains_section(domain, set->right, section, values);
    case SET_EXCEPT:
        return contains_section(domain, set->left, section, values) &&
               !contains_section(domain, set->right, section, values);
    default:
        return false; // a hyperball has no regions
    }
}

// Adds the part if the clause selects it, and no earlier clause does.
static void add_ball_section(Resolver *resolver, const Selection *selection, Part part,
                             BallSection section) {
    static const Chart point_chart = {.kind = CHART_POINT};
    const Domain *domain = resolver->domain;
    const Set *set = selection->clauses[selection->clause].set;
    const double *interior = selection->interior_coordinates;
    if (!contains_section(domain, set, &section, part.values) ||
        (interior && contains_section(domain, set, &section, interior)))
        return;
    for (int i = 0; i < selection->clause; i++)
        if (contains_section(domain, selection->clauses[i].set, &section, part.values))
            return;
    part.charts = &point_chart;
    part.chart_count = 1;
    part.section = section;
    part.shape_dimension = ball_section_get_dimension(&section);
    part.dimension += part.shape_dimension;
    ARENA_PUSH(resolver->arena, Part, resolver->parts.items, resolver->parts.count) = part;
}

// The solid section, or else its surface, which along one axis is two points.
static void add_hyperball_parts(Resolver *resolver, const Selection *selection, AxisMask fixed) {
    const Domain *domain = resolver->domain;
    const Shape *ball = resolver->hyperball;
    BallSection section = hyperball_create_section(ball, fixed, selection->coordinates);
    if (section.radius < 0)
        return;
    double *values =
        ARENA_COPY(resolver->arena, double, selection->coordinates, domain->axis_count);
    for (int axis = 0; axis < ball->dimension; axis++)
        values[axis] = mask_has(fixed, axis) ? values[axis] : ball->vertices[axis];
    Part part = create_prototype(resolver, selection, fixed);
    part.values = values;
    if (!section.free_axes ||
        contains_section(domain, selection->clauses[selection->clause].set, &section, values)) {
        add_ball_section(resolver, selection, part, section);
    } else if (ball_section_get_dimension(&section) > 1) {
        section.is_on_surface = true;
        add_ball_section(resolver, selection, part, section);
    } else {
        for (int sign = -1; sign <= 1; sign += 2) {
            double *end = ARENA_COPY(resolver->arena, double, values, domain->axis_count);
            end[__builtin_ctzll(section.free_axes)] += sign * section.radius;
            part.values = end;
            add_ball_section(resolver, selection, part, (BallSection){ball, .is_on_surface = true});
        }
    }
}

static void add_parts(Resolver *resolver, const Selection *selection, AxisMask fixed) {
    if (resolver->hyperball) {
        add_hyperball_parts(resolver, selection, fixed);
        return;
    }
    Section section = section_create(resolver->arena, selection, fixed, selection->coordinates);
    if (section.chart_count == 0)
        return;
    Part prototype = create_prototype(resolver, selection, fixed);
    add_faces(resolver, &section, &prototype);
}

static void resolve_clause(Resolver *resolver, const Clause *clauses, int index) {
    const Domain *domain = resolver->domain;
    const Clause *clause = &clauses[index];
    double interior[MAX_AXES] = {0}, on_end[MAX_AXES];
    for (int i = 0; i < domain->axis_count; i++)
        interior[i] = mask_has(clause->fixed, i)
                          ? clause->values[i]
                          : generic_between(domain->axes[i].low, domain->axes[i].high);
    Selection selection = {.solid = resolver->solid,
                           .domain = domain,
                           .clauses = clauses,
                           .clause = index,
                           .coordinates = interior};
    if (clause->region) {
        Resolver within = {
            resolver->arena, domain, solid_create(resolver->arena, clause->region), {}, nullptr};
        for (int i = 0; i <= index; i++)
            divide_by_outlines(&within, clauses[i].set);
        selection.solid = within.solid;
        selection.domain_shape = resolver->solid->shape;
    }
    add_parts(resolver, &selection, clause->fixed);

    selection.coordinates = on_end;
    selection.interior_coordinates = interior;
    for (int i = count_shape_axes(resolver); i < domain->space_count; i++) {
        if (!clause->on_boundary || mask_has(clause->fixed, i) || domain->axes[i].periodic)
            continue;
        memcpy(on_end, interior, sizeof interior);
        for (int end = 0; end < 2; end++) {
            on_end[i] = end ? domain->axes[i].high : domain->axes[i].low;
            add_parts(resolver, &selection, clause->fixed | (AxisMask)1 << i);
        }
    }
}

Parts set_resolve_parts(Arena *arena, const Domain *domain, const Set *set) {
    const Shape *shape = set->kind == SET_DOMAIN && set->shape ? set->shape : domain->shape;
    Resolver resolver = {arena, domain, .hyperball = shape_is_hyperball(shape) ? shape : nullptr};
    if (!resolver.hyperball) {
        resolver.solid = shape ? solid_create(arena, shape) : nullptr;
        divide_by_outlines(&resolver, set);
    }
    Clauses clauses = to_disjunctive_form(&resolver, set);
    sort_clauses(&clauses);
    for (int i = 0; i < clauses.count; i++)
        resolve_clause(&resolver, clauses.items, i);
    return resolver.parts;
}

static Vec get_outward_normal(const Part *part, Vec point) {
    return part->charts->kind == CHART_FACETS ? facet_chart_get_normal(part->charts->facets, point)
                                              : face_normal(&part->charts->face, point);
}

void part_write_point(const Domain *domain, const Part *part, Vec point, double *coordinates) {
    if (part->inset > 0 && part->charts->face.sign)
        point = vec_step(point, -part->inset, get_outward_normal(part, point));
    // Rounding must not take a point past a bound, where an expression may be undefined.
    for (int axis = 0; axis < part->shape_axis_count; axis++) {
        double bounded = clamp(point.at[axis], domain->axes[axis].low, domain->axes[axis].high);
        coordinates[axis] =
            fabs(bounded - point.at[axis]) <= part->tolerance ? bounded : point.at[axis];
    }
}

void part_write_ball_point(const Domain *domain, const Part *part, const double *unit,
                           double *row) {
    const BallSection *section = &part->section;
    const Shape *ball = section->ball;
    double *normal = row + domain->axis_count;
    part_write_normal(domain, part, (Vec){}, normal);
    for (int axis = 0; axis < ball->dimension; axis++) {
        double value = part->values[axis];
        if (mask_has(section->free_axes, axis))
            value += section->radius * *unit++;
        row[axis] = clamp(value, domain->axes[axis].low, domain->axes[axis].high);
        if (section->is_on_surface && !part->end_normal)
            normal[axis] = (value - ball->vertices[axis]) / ball->radius;
    }
}

double part_map_intervals(const Domain *domain, const Part *part, const double *cube, double *row) {
    double volume = 1;
    for (int i = part->shape_axis_count, source = part->shape_dimension; i < domain->axis_count;
         i++) {
        const Axis *axis = &domain->axes[i];
        row[i] = part_spans(part, i) ? axis->low : part->values[i];
        if (part_spans(part, i) && axis->role == AXIS_SPACE) {
            row[i] += cube[source++] * (axis->high - axis->low);
            volume *= axis->high - axis->low;
        }
    }
    return volume;
}

void part_write_normal(const Domain *domain, const Part *part, Vec point, double *normal) {
    for (int axis = 0; axis < domain->space_count; axis++)
        normal[axis] = axis == part->end_axis ? part->end_normal : 0;
    if (part->end_normal || !part->charts->face.sign)
        return;
    Vec outward = get_outward_normal(part, point);
    for (int axis = 0; axis < part->shape_axis_count; axis++)
        normal[axis] = outward.at[axis];
}
