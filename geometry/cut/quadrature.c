#include "geometry/cut/quadrature.h"

#include "geometry/cut/elimination.h"
#include "geometry/gauss.h"
#include "support/assume.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Pieces thinner than this fraction of the box are rounding error.
static constexpr double MIN_PIECE_FRACTION = 1e-8;

// Above this component of its normal along an axis, a surface is a smooth enough height function.
static constexpr double MIN_HEIGHT_SLOPE = 0.45;

const GaussTable *gauss_table_create(Arena *arena) {
    GaussTable *table = ARENA_NEW(arena, GaussTable);
    for (size_t count = 1; count <= MAX_CUT_POINTS; count++)
        gauss_legendre(count, table->nodes[count], table->weights[count]);
    return table;
}

uint32_t cut_get_signs(const ImplicitSurface *surfaces, int count, const double *point) {
    uint32_t signs = 0;
    for (int k = 0; k < count; k++)
        signs |= (uint32_t)(implicit_evaluate(&surfaces[k], point) > 0) << k;
    return signs;
}

// A surface restricted to given values of the axes that have been eliminated.
typedef struct {
    const ImplicitSurface *surface;
    double x[MAX_PATCH_AXES];
} Restriction;

typedef struct {
    Restriction *items;
    int count;
} RestrictionList;

typedef struct {
    double *items;
    int count;
} BreakList;

typedef struct {
    Arena *arena;
    const CutBox *cut;
    int axes[MAX_PATCH_AXES]; // the free axes, outermost first
    int axis_count;
    const ImplicitSurface *target; // whose own rule is being built, or NULL
    int mapped_count; // of the outermost axes, whose points cluster at the ends of each piece
} Reduction;

// One equation of a critical point: surface = 0, or the derivative along `direction` = 0.
typedef struct {
    const Restriction *restriction;
    const double *direction; // two components, or NULL
} Equation;

static double evaluate_equation(const Reduction *reduction, Equation equation, const double *s) {
    const AxisBox *box = &reduction->cut->box;
    const ImplicitSurface *surface = equation.restriction->surface;
    double x[MAX_PATCH_AXES], value = 0;
    memcpy(x, equation.restriction->x, sizeof x);
    for (int i = 0; i < 2; i++)
        x[reduction->axes[i]] =
            box->low[reduction->axes[i]] + s[i] * box_get_width(box, reduction->axes[i]);
    if (!equation.direction)
        return implicit_evaluate(surface, x);
    for (int i = 0; i < 2; i++)
        value += equation.direction[i] * box_get_width(box, reduction->axes[i]) *
                 implicit_differentiate(surface, x, reduction->axes[i]);
    return value;
}

// Newton's method on the unit square of the two outermost axes.
static bool solve_equations(const Reduction *reduction, const Equation equations[2], double *s) {
    constexpr double delta = 1e-5;
    for (int iteration = 0; iteration < 50; iteration++) {
        double f[2], jacobian[2][2];
        for (int i = 0; i < 2; i++) {
            f[i] = evaluate_equation(reduction, equations[i], s);
            for (int j = 0; j < 2; j++) {
                double above[] = {s[0], s[1]}, below[] = {s[0], s[1]};
                above[j] += delta;
                below[j] -= delta;
                jacobian[i][j] = (evaluate_equation(reduction, equations[i], above) -
                                  evaluate_equation(reduction, equations[i], below)) /
                                 (2 * delta);
            }
        }
        double determinant = jacobian[0][0] * jacobian[1][1] - jacobian[0][1] * jacobian[1][0];
        double step[] = {(f[0] * jacobian[1][1] - f[1] * jacobian[0][1]) / determinant,
                         (f[1] * jacobian[0][0] - f[0] * jacobian[1][0]) / determinant};
        s[0] -= step[0];
        s[1] -= step[1];
        double distance = fmax(fabs(s[0] - 0.5), fabs(s[1] - 0.5));
        if (!(fabs(step[0]) + fabs(step[1]) > 1e-12))
            return distance < 0.5 + MIN_PIECE_FRACTION;
        if (distance > (iteration < 3 ? 100 : 2))
            return false;
    }
    return false;
}

// The derivative of a quadric is affine, so its signs at the corners decide this.
static bool may_vanish(const Reduction *reduction, Equation equation) {
    if (!equation.direction || equation.restriction->surface->degree > 2)
        return true;
    int positive_count = 0;
    for (int corner = 0; corner < 4; corner++)
        positive_count +=
            evaluate_equation(reduction, equation, (double[]){corner & 1, corner >> 1}) > 0;
    return positive_count % 4 != 0;
}

static void add_critical_points(const Reduction *reduction, Equation first, Equation second,
                                BreakList *breaks) {
    if (!may_vanish(reduction, second))
        return;
    int degree = first.restriction->surface->degree * second.restriction->surface->degree;
    int side = degree == 1 ? 1 : 2 + 2 * (degree > 4), axis = reduction->axes[0];
    const AxisBox *box = &reduction->cut->box;
    for (int i = 0; i < side; i++)
        for (int j = 0; j < side; j++) {
            double s[] = {(i + 0.013 + i * 0.95) / (2 * side - 2 + (side == 1)),
                          (j + 0.029 + j * 0.91) / (2 * side - 2 + (side == 1))};
            if (solve_equations(reduction, (Equation[]){first, second}, s))
                ARENA_PUSH(reduction->arena, double, breaks->items, breaks->count) =
                    box->low[axis] + s[0] * box_get_width(box, axis);
        }
}

// With two free axes left: where a curve turns back, meets another, or changes its height axis.
static BreakList find_plane_breaks(const Reduction *reduction, RestrictionList list) {
    static const double directions[3][2] = {{0, 1}, {1, 1}, {1, -1}};
    unsigned both = 1U << reduction->axes[0] | 1U << reduction->axes[1];
    BreakList breaks = {0};
    for (int i = 0; i < list.count; i++) {
        const Restriction *curve = &list.items[i];
        if (curve->surface->degree > 1 && (curve->surface->axes & both) == both)
            for (int k = 0;
                 k < (curve->surface == reduction->target && reduction->axis_count == 2 ? 3 : 1);
                 k++)
                add_critical_points(reduction, (Equation){curve, nullptr},
                                    (Equation){curve, directions[k]}, &breaks);
        for (int j = 0; j < i; j++) {
            const ImplicitSurface *other = list.items[j].surface;
            if (other != curve->surface &&
                (other->axes & curve->surface->axes & 1U << reduction->axes[1]))
                add_critical_points(reduction, (Equation){curve, nullptr},
                                    (Equation){&list.items[j], nullptr}, &breaks);
        }
    }
    return breaks;
}

// The surfaces of the base: the restrictions to both ends of the height axis, and the silhouette.
static RestrictionList project_surfaces(const Reduction *reduction, RestrictionList list,
                                        int depth) {
    ASSUME(depth >= 0 && depth < MAX_PATCH_AXES);
    int axis = reduction->axes[depth];
    const AxisBox *box = &reduction->cut->box;
    RestrictionList base = {0};
    for (int i = 0; i < list.count; i++) {
        Restriction item = list.items[i];
        double values[MAX_CUT_DEGREE + 2] = {box->low[axis], box->high[axis]};
        int count = item.surface->axes >> axis & 1U ? 2 : 1;
        if (depth > 1 && item.surface->degree > 2)
            count += implicit_find_roots(item.surface, item.x, axis, values[0], values[1], true,
                                         values + 2);
        for (int k = 0; k < count; k++) {
            item.x[axis] = values[k];
            ARENA_PUSH(reduction->arena, Restriction, base.items, base.count) = item;
        }
        for (int j = 0; j <= i && depth > 1; j++) {
            item.surface = implicit_eliminate_axis(reduction->arena, list.items[i].surface,
                                                   list.items[j].surface, box, axis);
            if (item.surface)
                ARENA_PUSH(reduction->arena, Restriction, base.items, base.count) = item;
        }
    }
    return base;
}

static int compare_breaks(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

// A tangency splits into breaks that differ by the root of the rounding error. Returns their count.
static int merge_breaks(double *breaks, int count) {
    double last = breaks[count - 1], tolerance = 10 * MIN_PIECE_FRACTION * (last - breaks[0]);
    int kept = 1;
    for (int k = 1; k < count; k++)
        if (breaks[k] - breaks[kept - 1] > tolerance && last - breaks[k] > tolerance)
            breaks[kept++] = breaks[k];
    breaks[kept] = last;
    return kept + 1;
}

static void add_piece(const Reduction *reduction, int depth, CutNode node, double low, double high,
                      CutRule *rule) {
    const CutBox *cut = reduction->cut;
    int axis = reduction->axes[depth];
    double fraction = (high - low) / box_get_width(&cut->box, axis), weight = node.weight;
    if (fraction < MIN_PIECE_FRACTION)
        return;
    int count = cut->point_count;
    bool is_mapped = depth < reduction->mapped_count;
    if (is_mapped)
        count = (int)fmin(1.5 * count + 2, MAX_CUT_POINTS);
    if (!reduction->target && reduction->axis_count > 1 && !cut->is_accurate)
        count = (int)fmax(ceil(count * cbrt(fraction) - 1e-6), fmin(count, 3));
    if (depth == 0) {
        node.span[0] = low;
        node.span[1] = high;
    }
    for (int i = 0; i < count; i++) {
        double s = cut->gauss->nodes[count][i], slope = is_mapped ? 6 * s * (1 - s) : 1;
        node.x[axis] = low + (high - low) * (is_mapped ? s * s * (3 - 2 * s) : s);
        node.weight = weight * (high - low) * slope * cut->gauss->weights[count][i];
        ARENA_PUSH(reduction->arena, CutNode, rule->nodes, rule->count) = node;
    }
}

static CutRule integrate_axes(const Reduction *reduction, RestrictionList list, int count,
                              BreakList extra_breaks);

// The rule on the axes outside reduction->axes[depth].
static CutRule integrate_base(const Reduction *reduction, RestrictionList list, int depth) {
    return integrate_axes(reduction, project_surfaces(reduction, list, depth), depth,
                          depth == 1 ? find_plane_breaks(reduction, list) : (BreakList){0});
}

// The rule on the `count` outermost axes.
static CutRule integrate_axes(const Reduction *reduction, RestrictionList list, int count,
                              BreakList extra_breaks) {
    const AxisBox *box = &reduction->cut->box;
    CutRule rule = {0};
    if (count == 0) {
        CutNode node = {.weight = 1};
        memcpy(node.x, box->low, sizeof node.x);
        ARENA_PUSH(reduction->arena, CutNode, rule.nodes, rule.count) = node;
        return rule;
    }
    int depth = count - 1, axis = reduction->axes[depth];
    CutRule base = integrate_base(reduction, list, depth);
    double *breaks =
        ARENA_ARRAY(reduction->arena, double, list.count *MAX_CUT_DEGREE + extra_breaks.count + 2);
    for (int i = 0; i < base.count; i++) {
        int break_count = 0;
        for (int k = 0; k < extra_breaks.count; k++)
            breaks[break_count++] =
                fmin(fmax(extra_breaks.items[k], box->low[axis]), box->high[axis]);
        breaks[break_count++] = box->low[axis];
        breaks[break_count++] = box->high[axis];
        for (int k = 0; k < list.count; k++) {
            Restriction item = list.items[k];
            for (int outer = 0; outer < depth; outer++)
                item.x[reduction->axes[outer]] = base.nodes[i].x[reduction->axes[outer]];
            break_count += implicit_find_roots(item.surface, item.x, axis, box->low[axis],
                                               box->high[axis], false, breaks + break_count);
        }
        qsort(breaks, (size_t)break_count, sizeof *breaks, compare_breaks);
        if (reduction->cut->is_accurate && (reduction->target || count < reduction->axis_count))
            break_count = merge_breaks(breaks, break_count);
        for (int k = 1; k < break_count; k++)
            add_piece(reduction, depth, base.nodes[i], breaks[k - 1], breaks[k], &rule);
    }
    return rule;
}

static RestrictionList list_surfaces(Arena *arena, const CutBox *cut) {
    RestrictionList list = {ARENA_ARRAY(arena, Restriction, cut->surface_count),
                            cut->surface_count};
    for (int i = 0; i < list.count; i++) {
        list.items[i].surface = &cut->surfaces[i];
        for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
            list.items[i].x[axis] = box_get_centre(&cut->box, axis);
    }
    return list;
}

// Orders the free axes by `ranks`, lowest outermost.
static Reduction create_reduction(Arena *arena, const CutBox *cut, const double *ranks) {
    Reduction reduction = {.arena = arena, .cut = cut};
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++) {
        if (box_get_width(&cut->box, axis) == 0)
            continue;
        int position = reduction.axis_count++;
        for (; position > 0 && ranks[reduction.axes[position - 1]] > ranks[axis]; position--)
            reduction.axes[position] = reduction.axes[position - 1];
        reduction.axes[position] = axis;
    }
    return reduction;
}

// The substitution 3 s^2 - 2 s^3 makes a square root at either end smooth. An axis needs it if a
// curved surface that depends on it turns back along the next axis, or nearly does.
static int count_mapped_axes(const Reduction *reduction) {
    const CutBox *cut = reduction->cut;
    int count = 0;
    ASSUME(reduction->axis_count <= MAX_PATCH_AXES);
    for (const ImplicitSurface *surface = cut->surfaces;
         cut->is_accurate && surface < cut->surfaces + cut->surface_count; surface++)
        for (int depth = 1; depth < reduction->axis_count && surface->degree > 1; depth++)
            if (depth > count && (surface->axes >> reduction->axes[depth] & 1U) &&
                implicit_get_min_slope(surface, &cut->box, reduction->axes[depth]) <
                    MIN_HEIGHT_SLOPE)
                count = depth;
    return count;
}

CutRule cut_box_integrate(Arena *arena, const CutBox *cut, int outer_axis) {
    RestrictionList list = list_surfaces(arena, cut);
    // The height axis is the one most nearly normal to the surfaces, or one that none depends on.
    double ranks[MAX_PATCH_AXES] = {0};
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++) {
        unsigned axes = 0;
        for (int i = 0; i < list.count; i++) {
            axes |= cut->surfaces[i].axes;
            ranks[axis] += box_get_width(&cut->box, axis) *
                           fabs(implicit_differentiate(&cut->surfaces[i], list.items[i].x, axis));
        }
        ranks[axis] = axes >> axis & 1U ? ranks[axis] : INFINITY;
    }
    if (outer_axis >= 0)
        ranks[outer_axis] = -1;
    Reduction reduction = create_reduction(arena, cut, ranks);
    reduction.mapped_count = count_mapped_axes(&reduction);
    return integrate_axes(&reduction, list, reduction.axis_count, (BreakList){0});
}

// The area per unit of base area, times the share of `height` in a partition of unity. A curve
// belongs to the axis most nearly normal. A surface belongs to its only height axis, or else to all
// by the squares of its normal (Saye, J. Comput. Phys. 448, 2022).
static double compute_area_factor(const CutBox *cut, const ImplicitSurface *surface, int height,
                                  bool is_only_height, const double *x) {
    double square = 0, slope = 0, largest = 0;
    int best = -1;
    for (int axis = 0; axis < surface->axis_count; axis++) {
        double derivative = fabs(implicit_differentiate(surface, x, axis));
        double scaled = derivative * box_get_width(&cut->box, axis);
        square += derivative * derivative;

        slope = axis == height ? derivative : slope;
        if (scaled > largest * (1 + 1e-6)) {
            largest = scaled;
            best = axis;
        }
    }
    if (surface->axis_count == 3 && !is_only_height)
        return slope / sqrt(square);
    return best == height || is_only_height ? sqrt(square) / slope : 0;
}

// The axis along which a surface in three dimensions is a smooth height function, or -1.
static int find_height_axis(const CutBox *cut, const ImplicitSurface *surface) {
    int best = -1;
    double largest = MIN_HEIGHT_SLOPE;
    for (int axis = 0; axis < 3 && surface->axis_count == 3; axis++) {
        double slope = implicit_get_min_slope(surface, &cut->box, axis);
        best = slope > largest ? axis : best;
        largest = fmax(largest, slope);
    }
    return best;
}

CutRule cut_box_integrate_surface(Arena *arena, const CutBox *cut, int index) {
    const ImplicitSurface *surface = &cut->surfaces[index];
    RestrictionList list = list_surfaces(arena, cut);
    CutRule rule = {0};
    int only_height = find_height_axis(cut, surface);
    for (int height = 0; height < surface->axis_count; height++) {
        if (!(surface->axes >> height & 1U) || (only_height >= 0 && height != only_height))
            continue;
        double ranks[MAX_PATCH_AXES] = {0}, roots[MAX_CUT_DEGREE];
        for (int axis = 0; axis < surface->axis_count; axis++)
            ranks[axis] = axis == height ? 2
                                         : implicit_get_min_slope(surface, &cut->box, axis) +
                                               1e-3 * (surface->axes >> axis & 1U);
        Reduction reduction = create_reduction(arena, cut, ranks);
        reduction.target = surface;
        reduction.mapped_count = surface->axis_count == 3 ? count_mapped_axes(&reduction) : 0;
        CutRule base = integrate_base(&reduction, list, reduction.axis_count - 1);
        for (int i = 0; i < base.count; i++) {
            CutNode node = base.nodes[i];
            int count = implicit_find_roots(surface, node.x, height, cut->box.low[height],
                                            cut->box.high[height], false, roots);
            for (int k = 0; k < count; k++) {
                node.x[height] = roots[k];
                node.weight = base.nodes[i].weight *
                              compute_area_factor(cut, surface, height, only_height >= 0, node.x);
                if (node.weight > 0)
                    ARENA_PUSH(arena, CutNode, rule.nodes, rule.count) = node;
            }
        }
    }
    return rule;
}
