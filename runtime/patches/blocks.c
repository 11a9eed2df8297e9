#include "runtime/patches/blocks.h"

#include "runtime/patches/cells.h"
#include "runtime/patches/spline_surfaces.h"

#include <float.h>
#include <math.h>
#include <string.h>

// Smaller facets, relative to the side of their leaf, come from rounding at a tangency.
static constexpr double MIN_FACET_FRACTION = 1e-7;

typedef struct {
    Arena *arena, scratch;
    const Discretisation *discretisation;
    BlockList blocks;
} BlockBuilder;

// The common boundary of two cells, or of a cell and the outside.
typedef struct {
    CutRule rule;
    PatchElement *cells[2];         // on its negative and positive side
    const ImplicitSurface *surface; // or NULL if it is normal to sample.axis
    FacetSample sample;             // for the first cell
    double shift[MAX_PATCH_AXES];   // as in RowBlock
    const AxisBox *box;             // of the thinner leaf
    unsigned tangent_axes;
} Facet;

static bool has_fields(const PatchElement *cell) {
    return cell && cell->element.column_count > 0;
}

static RowBlock *allocate_block(BlockBuilder *builder, const PatchTerm *term,
                                const PointSet *points, PatchElement *first, PatchElement *second,
                                const double *guards) {
    RowBlock *block = ARENA_NEW(builder->arena, RowBlock);
    int count = term->component_count;
    *block = (RowBlock){.term = term,
                        .points = points,
                        .cells = {first, second},
                        .guards = guards,
                        .components = ARENA_ARRAY(builder->arena, int, count),
                        .moment_counts = ARENA_ARRAY(builder->arena, int, count),
                        .scales = ARENA_ARRAY(builder->arena, double, count),
                        .weight = first->weight,
                        .moment_weight = first->moment_weight};
    if (second) {
        block->weight = M_SQRT1_2 * fmin(first->weight, second->weight);
        block->moment_weight = M_SQRT1_2 * fmin(first->moment_weight, second->moment_weight);
    }
    return block;
}

static void add_component(RowBlock *block, int component, bool has_edge_moments) {
    block->moment_counts[block->component_count] =
        block->points->moment_count + (has_edge_moments ? block->points->edge_moment_count : 0);
    block->components[block->component_count++] = component;
}

static RowBlock *publish_block(BlockBuilder *builder, RowBlock *block) {
    if (block->component_count > 0)
        ARENA_PUSH(builder->arena, RowBlock *, builder->blocks.items, builder->blocks.count) =
            block;
    return block;
}

// A component is left out where it reads a field that does not exist.
static RowBlock *add_term(BlockBuilder *builder, const PatchTerm *term, const PointSet *points,
                          PatchElement *first, PatchElement *second, const double *guards) {
    RowBlock *block = allocate_block(builder, term, points, first, second, guards);
    const PatchEntry *entry = term->entries, *end = entry + term->entry_count;
    for (int component = 0; component < term->component_count; component++) {
        bool applies = guard_holds(guards, term->guard);
        for (; entry < end && entry->component == component; entry++) {
            const PatchChannel *channel = &term->channels[entry->channel];
            applies &= block->cells[channel->side]->fields[channel->field].column >= 0 ||
                       !guard_holds(guards, entry->guard);
        }
        if (applies)
            add_component(block, component, false);
    }
    return publish_block(builder, block);
}

static const double *evaluate_guards(const BlockBuilder *builder, const double *point) {
    const PatchProblem *problem = builder->discretisation->problem;
    if (problem->guard_count == 0)
        return nullptr;
    Arena scratch = {0};
    const double *guards =
        ARENA_COPY(builder->arena, double, kernel_evaluate_point(&scratch, problem->regions, point),
                   problem->guard_count);
    arena_free(&scratch);
    return guards;
}

static void get_gradient(const Facet *facet, const double *point, double *gradient) {
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
        gradient[axis] = facet->surface && axis < facet->surface->axis_count
                             ? implicit_differentiate(facet->surface, point, axis)
                             : axis == facet->sample.axis;
}

// `sign` times the unit normal in space. With a `sign` of 0, a direction that is normal to the
// facet in the coordinates of its leaf.
static const double *create_normals(const BlockBuilder *builder, const Facet *facet,
                                    const PointSet *points, int sign) {
    int axis_count =
        sign ? builder->discretisation->tree->map->domain->space_count : points->axis_count;
    double *normals = ARENA_ARRAY(builder->arena, double, points->axis_count * points->stride);
    for (int i = 0; i < points->stride; i++) {
        double gradient[MAX_PATCH_AXES], norm = 0;
        get_gradient(facet, facet->rule.nodes[i < points->count ? i : 0].x, gradient);
        for (int axis = 0; axis < axis_count; axis++) {
            gradient[axis] *= sign ? sign : pow(box_get_width(facet->box, axis), 2);
            norm += gradient[axis] * gradient[axis];
        }
        for (int axis = 0; axis < axis_count && norm > 0; axis++)
            normals[axis * points->stride + i] = gradient[axis] / sqrt(norm);
    }
    return normals;
}

// The number of derivatives of a field across a facet that the cell's equations take.
static int get_order_across(const Facet *facet, const PatchElement *cell, int field) {
    unsigned axes = facet->surface ? facet->surface->axes : 1U << facet->sample.axis;
    int order = 0;
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
        if ((axes >> axis & 1U) && cell->fields[field].orders[axis] > order)
            order = cell->fields[field].orders[axis];
    return order;
}

// Derivatives below the equations' order are continuous. On a material interface only values are.
static RowBlock *add_continuity(BlockBuilder *builder, const Facet *facet, const PointSet *points,
                                PatchElement *first, PatchElement *second, bool is_interface) {
    const PatchProblem *problem = builder->discretisation->problem;
    RowBlock *block = allocate_block(builder, &problem->continuity, points, first, second, nullptr);
    const PatchElement *other = second ? second : first;
    for (int field = 0; field < builder->discretisation->field_count; field++) {
        if (first->fields[field].column < 0 || other->fields[field].column < 0)
            continue;
        int a = get_order_across(facet, first, field), b = get_order_across(facet, other, field);
        int order = a < b ? a : b, count = is_interface || order == 0 ? a + b > 0 : order;
        for (int j = 0; j < count; j++)
            add_component(block, field * problem->max_order + j, j < order - 1);
    }
    block->normals = create_normals(builder, facet, points, 0);
    memcpy(block->shift, facet->shift, sizeof block->shift);
    return publish_block(builder, block);
}

void block_sample_previous_window(const RowBlock *block, const PatchSolution *window, int axis,
                                  double *channels) {
    for (int i = 0; i < block->term->channel_count; i++) {
        const PatchChannel *channel = &block->term->channels[i];
        int order = channel->orders[axis];
        if (channel->side == 1 && order < block->cells[0]->fields[channel->field].orders[axis] &&
            order == channel->orders[0] + channel->orders[1] + channel->orders[2])
            patches_sample(window, channel, block->points, axis,
                           channels + i * block->points->stride);
    }
}

static void add_window_start(BlockBuilder *builder, const Facet *facet, const PointSet *points) {
    RowBlock *block = add_continuity(builder, facet, points, facet->cells[1], nullptr, false);
    double *values =
        ARENA_ARRAY(builder->arena, double, block->term->channel_count * points->stride);
    block_sample_previous_window(block, builder->discretisation->start.solution, facet->sample.axis,
                                 values);
    block->fixed_channels = values;
}

// Adds the terms of the material interface that the facet lies on, and returns whether there is
// one.
static bool add_interface_terms(BlockBuilder *builder, const Facet *facet, const PointSet *points) {
    const PatchProblem *problem = builder->discretisation->problem;
    if (problem->material_count == 0 ||
        facet->cells[0]->part->region == facet->cells[1]->part->region)
        return false;
    const double *levels[2];
    for (int side = 0; side < 2; side++)
        levels[side] =
            kernel_evaluate_point(&builder->scratch, problem->regions, facet->sample.sides[side]) +
            problem->guard_count;
    bool is_interface = false;
    for (const PatchTerm *term = problem->terms; term < problem->terms + problem->term_count;
         term++) {
        if (term->kind != PATCH_TERM_INTERFACE)
            continue;
        bool is_rising = levels[1][term->material] > 0;
        if (is_rising == (levels[0][term->material] > 0))
            continue;
        is_interface = true;
        add_term(builder, term, points, facet->cells[!is_rising], facet->cells[is_rising],
                 evaluate_guards(builder, facet->sample.point));
    }
    return is_interface;
}

static void add_gap(BlockBuilder *builder, const Facet *facet, int side, int condition_count) {
    const Discretisation *discretisation = builder->discretisation;
    PatchElement *cell = facet->cells[side];
    int field_count = 0;
    for (int field = 0; field < discretisation->field_count; field++)
        field_count += cell->fields[field].column >= 0 && get_order_across(facet, cell, field) >= 2;
    if (condition_count >= field_count || discretisation->axis_count == 1)
        return;
    Facet middle = *facet;
    middle.rule = (CutRule){facet->rule.nodes + facet->rule.count / 2, 1};
    const PointSet *points =
        points_create(builder->arena, discretisation->axis_count, middle.rule, 0, (TraceSpace){});
    RowBlock *block = allocate_block(builder, &discretisation->problem->continuity, points, cell,
                                     nullptr, nullptr);
    block->normals = create_normals(builder, &middle, points, 1);
    block->is_gap = true;
    block->condition_count = condition_count;
    ARENA_PUSH(builder->arena, RowBlock *, builder->blocks.items, builder->blocks.count) = block;
}

static bool has_field(const PatchElement *cell, int field) {
    return has_fields(cell) && cell->fields[field].column >= 0;
}

// The term with side 1 for the fields of regions that exist only in `other`; NULL if there is none.
static const PatchTerm *assign_sides(BlockBuilder *builder, const PatchTerm *term,
                                     const PatchElement *cell, const PatchElement *other) {
    const Field *fields = builder->discretisation->problem->info->fields;
    PatchChannel *channels = nullptr;
    for (int i = 0; i < term->channel_count; i++) {
        int field = term->channels[i].field;
        if (!fields[field].region || has_field(cell, field) || !has_field(other, field))
            continue;
        if (!channels)
            channels =
                ARENA_COPY(builder->arena, PatchChannel, term->channels, term->channel_count);
        channels[i].side = 1;
    }
    if (!channels)
        return nullptr;
    PatchTerm *two_sided = ARENA_COPY(builder->arena, PatchTerm, term, 1);
    two_sided->channels = channels;
    return two_sided;
}

// The points at which one side of a facet takes its terms.
typedef struct {
    const PointSet *points;
    const double *normals, *guards;
} FacetPoints;

// With `is_inset` they lie just within the cell, so that piecewise data are the cell's own.
static FacetPoints create_facet_points(BlockBuilder *builder, const Facet *facet, int side,
                                       bool is_inset) {
    const Discretisation *discretisation = builder->discretisation;
    CutRule rule = {ARENA_COPY(&builder->scratch, CutNode, facet->rule.nodes, facet->rule.count),
                    facet->rule.count};
    double inset = is_inset ? domain_get_inset(discretisation->tree->map->domain) : 0;
    for (CutNode *node = rule.nodes; node < rule.nodes + rule.count; node++) {
        double gradient[MAX_PATCH_AXES];
        get_gradient(facet, node->x, gradient);
        double step = (side ? inset : -inset) / hypot(hypot(gradient[0], gradient[1]), gradient[2]);
        for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
            node->x[axis] += side * facet->shift[axis] + step * gradient[axis];
    }
    FacetPoints result = {.points = points_create(builder->arena, discretisation->axis_count, rule,
                                                  facet->tangent_axes, (TraceSpace){})};
    if (is_inset || facet->sample.is_boundary)
        result.normals = create_normals(builder, facet, result.points, side ? -1 : 1);
    result.guards = evaluate_guards(builder, rule.nodes[rule.count / 4].x);
    return result;
}

// Returns the number of components that apply.
static int add_facet_terms(BlockBuilder *builder, const Facet *facet, int side) {
    const PatchProblem *problem = builder->discretisation->problem;
    FacetSample sample = facet->sample;
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++) {
        sample.point[axis] += side * facet->shift[axis];
        sample.sides[1][axis] += facet->shift[axis];
    }
    PatchElement *cell = facet->cells[side], *other = facet->cells[!side];
    FacetPoints variants[2] = {};
    int condition_count = 0;
    for (const PatchTerm *term = problem->terms; term < problem->terms + problem->term_count;
         term++) {
        if (term->kind != PATCH_TERM_FACET || !facet_is_in_set(&sample, term->set))
            continue;
        int inner_side = facet_find_inner_side(&sample, term->set);
        if (inner_side == !side && has_fields(other))
            continue;
        FacetPoints *own = &variants[inner_side >= 0];
        if (!own->points) {
            *own = create_facet_points(builder, facet, side, inner_side >= 0);
            if (inner_side == !side) // a region without fields
                own->normals = create_normals(builder, facet, own->points, side ? 1 : -1);
        }
        const PatchTerm *two_sided = assign_sides(builder, term, cell, other);
        RowBlock *block = add_term(builder, two_sided ? two_sided : term, own->points, cell,
                                   two_sided ? other : nullptr, own->guards);
        for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
            block->shift[axis] = (1 - 2 * side) * facet->shift[axis];
        block->normals = own->normals;
        block->is_on_side = !other;
        condition_count += block->component_count;
    }
    return condition_count;
}

// Of the fields of second order in one cell: those whose region ends at the facet, or the others.
static int count_second_order_fields(const Discretisation *discretisation, const Facet *facet,
                                     int side, bool is_ending) {
    const PatchElement *cell = facet->cells[side];
    int count = 0;
    for (int field = 0; field < discretisation->field_count; field++)
        count += has_field(cell, field) && get_order_across(facet, cell, field) >= 2 &&
                 is_ending == (discretisation->problem->info->fields[field].region &&
                               !has_field(facet->cells[!side], field));
    return count;
}

// The conditions on the edge of a region serve the fields that end there, on both sides.
static void add_conditions(BlockBuilder *builder, const Facet *facet) {
    const Discretisation *discretisation = builder->discretisation;
    int condition_count = 0, ending_counts[2];
    for (int side = 0; side < 2; side++) {
        condition_count +=
            has_fields(facet->cells[side]) ? add_facet_terms(builder, facet, side) : 0;
        ending_counts[side] = count_second_order_fields(discretisation, facet, side, true);
    }
    for (int side = 0; side < 2; side++) {
        if (facet->sample.is_boundary && has_fields(facet->cells[side]))
            add_gap(builder, facet, side, condition_count);
        else if (ending_counts[side] > 0 && facet->cells[!side])
            add_gap(builder, facet, side,
                    (int)fmax(condition_count - ending_counts[!side], 0) +
                        count_second_order_fields(discretisation, facet, side, false));
    }
}

// Completes the facet's sample and tangent axes. False if it is negligible.
static bool sample_facet(const BlockBuilder *builder, Facet *facet) {
    const RegionMap *map = builder->discretisation->tree->map;
    FacetSample *sample = &facet->sample;
    double gradient[MAX_PATCH_AXES], measure = 0;
    memcpy(sample->point, facet->rule.nodes[facet->rule.count / 4].x, sizeof sample->point);
    get_gradient(facet, sample->point, gradient);
    facet_set_sides(map, sample, facet->box, gradient);
    facet_set_label(map, sample, facet->box);
    int normal_axis = 0;
    for (int axis = 1; axis < map->axis_count; axis++)
        if (fabs(gradient[axis]) * box_get_width(facet->box, axis) >
            fabs(gradient[normal_axis]) * box_get_width(facet->box, normal_axis))
            normal_axis = axis;
    facet->tangent_axes = ((1U << map->axis_count) - 1) & ~(1U << normal_axis);
    const Axis *axis = &map->domain->axes[normal_axis];
    sample->tolerance =
        8 * DBL_EPSILON * fabs(sample->point[normal_axis]) +
        fmin(1e-10 * (axis->high - axis->low), 1e-3 * box_get_width(facet->box, normal_axis));
    sample->is_boundary =
        !(facet->cells[0] && facet->cells[1]) && axis->role == AXIS_SPACE &&
        regions_classify(map, sample->sides[facet->cells[0] ? 1 : 0]) == REGION_OUTSIDE;
    for (int i = 0; i < facet->rule.count; i++)
        measure += facet->rule.nodes[i].weight;
    for (int k = 0; k < map->axis_count; k++)
        measure /= k == normal_axis ? 1 : box_get_width(facet->box, k);
    if (!map->spline_faces)
        return measure > MIN_FACET_FRACTION;
    // Two leaves approximate a spline differently, which leaves slivers on their common side.
    return measure >
           (facet->cells[0] && facet->cells[1] ? MIN_FACET_FRACTION : 200 * SPLINE_FIT_TOLERANCE);
}

static void add_facet(BlockBuilder *builder, Facet facet) {
    const Discretisation *discretisation = builder->discretisation;
    if (!sample_facet(builder, &facet))
        return;
    add_conditions(builder, &facet);
    int axis = discretisation->problem->march_axis;
    bool is_window_start = discretisation->start.is_previous_window && facet.sample.axis == axis &&
                           facet.sample.point[axis] == discretisation->tree->root->box.low[axis];
    if (!has_fields(facet.cells[1]) || !(is_window_start || has_fields(facet.cells[0])))
        return;
    TraceSpace traces = {facet.cells[1]->space->degree,
                         discretisation->problem->has_mixed_derivatives};
    if (!is_window_start && facet.cells[0]->space->degree > traces.degree)
        traces.degree = facet.cells[0]->space->degree;
    traces.degree += 2 * (facet.surface != nullptr);
    const PointSet *points = points_create(builder->arena, discretisation->axis_count, facet.rule,
                                           facet.tangent_axes, traces);
    if (is_window_start)
        add_window_start(builder, &facet, points);
    else
        add_continuity(builder, &facet, points, facet.cells[0], facet.cells[1],
                       add_interface_terms(builder, &facet, points));
}

// Adds a facet for each distinct pair in `cells`, which has a pair for each node of the rule.
static void add_facets(BlockBuilder *builder, Facet facet, PatchElement *(*cells)[2]) {
    CutRule all = facet.rule;
    for (int first = 0; first < all.count; first++) {
        if (!cells[first][0] && !cells[first][1])
            continue;
        memcpy(facet.cells, cells[first], sizeof facet.cells);
        facet.rule = (CutRule){ARENA_ARRAY(&builder->scratch, CutNode, all.count - first), 0};
        for (int i = first; i < all.count; i++)
            if (cells[i][0] == facet.cells[0] && cells[i][1] == facet.cells[1]) {
                facet.rule.nodes[facet.rule.count++] = all.nodes[i];
                cells[i][0] = cells[i][1] = nullptr;
            }
        add_facet(builder, facet);
    }
}

static PatchElement *find_cell(const TreeNode *leaf, PatchElement *cells, uint32_t signs) {
    for (int i = 0; i < leaf->part_count; i++)
        if (leaf->parts[i].signs == signs)
            return &cells[i];
    return nullptr;
}

static void add_cut_facets(BlockBuilder *builder, const TreeNode *leaf, PatchElement *cells,
                           int index) {
    CutBox cut = {builder->discretisation->tree->map->gauss,
                  leaf->box,
                  leaf->cuts,
                  leaf->cut_count,
                  cells[0].space->degree + 3,
                  false};
    CutRule rule = cut_box_integrate_surface(&builder->scratch, &cut, index);
    PatchElement *(*pairs)[2] = arena_alloc(&builder->scratch, (size_t)rule.count, sizeof *pairs);
    for (int i = 0; i < rule.count; i++) {
        uint32_t signs =
            cut_get_signs(leaf->cuts, leaf->cut_count, rule.nodes[i].x) & ~(1U << index);
        for (uint32_t side = 0; side < 2; side++)
            pairs[i][side] = find_cell(leaf, cells, signs | side << index);
    }
    add_facets(
        builder,
        (Facet){.rule = rule, .surface = &leaf->cuts[index], .sample.axis = -1, .box = &leaf->box},
        pairs);
}

static void add_point_term(BlockBuilder *builder, const PatchTerm *term, PatchElement *cell) {
    const Domain *domain = builder->discretisation->tree->map->domain;
    for (int i = 0; i < term->point_count; i++) {
        const double *row = term->points + i * domain_point_width(domain);
        CutNode node = {.weight = 1};
        memcpy(node.x, row, (size_t)domain->axis_count * sizeof *row);
        if (!part_touches(cell->leaf, cell->part, node.x, (1U << domain->axis_count) - 1))
            continue;
        const PointSet *points = points_create(builder->arena, domain->axis_count,
                                               (CutRule){&node, 1}, 0, (TraceSpace){});
        double *normals = ARENA_ARRAY(builder->arena, double, domain->axis_count * points->stride);
        for (int k = 0; k < domain->space_count * points->stride; k++)
            normals[k] = row[domain->axis_count + k / points->stride];
        add_term(builder, term, points, cell, nullptr, evaluate_guards(builder, node.x))->normals =
            normals;
    }
}

// Sets a field with a free constant to 0 at a point of space, along every other axis by which no
// equation differentiates it.
static void add_gauge(BlockBuilder *builder, PatchElement *cell, int field) {
    const Discretisation *discretisation = builder->discretisation;
    const RegionMap *map = discretisation->tree->map;
    CutBox cut = {
        .gauss = map->gauss, .box = cell->part->box, .point_count = cell->space->degree + 1};
    unsigned fixed_axes = 0;
    for (int axis = 0; axis < map->axis_count; axis++)
        if (axis < map->domain->space_count || cell->fields[field].orders[axis] > 0) {
            cut.box.low[axis] = cut.box.high[axis] = discretisation->gauge_points[field][axis];
            fixed_axes |= 1U << axis;
        }
    if (!part_touches(cell->leaf, cell->part, discretisation->gauge_points[field], fixed_axes))
        return;
    const PointSet *points = points_create(
        builder->arena, map->axis_count, cut_box_integrate(&builder->scratch, &cut, -1),
        ((1U << map->axis_count) - 1) & ~fixed_axes, (TraceSpace){});
    RowBlock *block =
        allocate_block(builder, &map->problem->continuity, points, cell, nullptr, nullptr);
    add_component(block, field * map->problem->max_order, false);
    publish_block(builder, block);
}

BlockList blocks_create_for_leaf(Arena *arena, const Discretisation *discretisation,
                                 const TreeNode *leaf, PatchElement *cells) {
    const PatchProblem *problem = discretisation->problem;
    BlockBuilder builder = {.arena = arena, .discretisation = discretisation};
    for (PatchElement *cell = cells; cell < cells + leaf->part_count; cell++) {
        const double *guards = evaluate_guards(&builder, cell->part->point);
        for (int i = 0; i < problem->term_count && has_fields(cell); i++)
            if (problem->terms[i].kind == PATCH_TERM_INTERIOR)
                add_term(&builder, &problem->terms[i], cell->interior, cell, nullptr, guards);
            else if (problem->terms[i].kind == PATCH_TERM_POINTS)
                add_point_term(&builder, &problem->terms[i], cell);
        for (int field = 0; field < discretisation->field_count; field++)
            if (problem->fields[field].has_free_constant && cell->fields[field].column >= 0)
                add_gauge(&builder, cell, field);
    }
    for (int k = 0; k < leaf->cut_count; k++)
        add_cut_facets(&builder, leaf, cells, k);
    arena_free(&builder.scratch);
    return builder.blocks;
}

// The cells on both sides of each node. `surfaces` lists the cuts of the first leaf, then the
// second's.
static void find_facet_cells(LeafPair pair, PatchElement *const cells[2],
                             const ImplicitSurface *surfaces, CutRule rule,
                             PatchElement *(*pairs)[2]) {
    for (int side = 0; side < 2; side++) {
        if (!cells[side])
            continue;
        const TreeNode *leaf = pair.leaves[side];
        for (int i = 0; i < rule.count; i++)
            pairs[i][side] = find_cell(leaf, cells[side],
                                       cut_get_signs(surfaces, leaf->cut_count, rule.nodes[i].x));
        surfaces += leaf->cut_count;
    }
}

BlockList blocks_create_for_pair(Arena *arena, const Discretisation *discretisation,
                                 LeafPair pair) {
    BlockBuilder builder = {.arena = arena, .discretisation = discretisation};
    const TreeNode *first = pair.leaves[0], *second = pair.leaves[1];
    ImplicitSurface surfaces[2 * MAX_LEAF_CUTS];
    CutBox cut = {
        discretisation->tree->map->gauss, (first ? first : second)->box, surfaces, 0, 0, false};
    double position = first ? first->box.high[pair.axis] : cut.box.low[pair.axis];
    Facet facet = {.sample.axis = pair.axis, .box = &(first ? first : second)->box};
    facet.shift[pair.axis] = second ? second->box.low[pair.axis] - position : 0;
    PatchElement *cells[2] = {nullptr, nullptr};
    for (int side = 0; side < 2; side++) {
        const TreeNode *leaf = pair.leaves[side];
        for (int axis = 0; leaf && axis < discretisation->axis_count; axis++) {
            cut.box.low[axis] = fmax(cut.box.low[axis], leaf->box.low[axis]);
            cut.box.high[axis] = fmin(cut.box.high[axis], leaf->box.high[axis]);
        }
        if (!leaf || leaf->part_count == 0)
            continue;
        cells[side] = discretisation_get_cells(discretisation, leaf);
        if (cells[side]->space->degree >= cut.point_count)
            cut.point_count = cells[side]->space->degree + 1;
        if (side && (!cells[0] ||
                     box_get_width(&leaf->box, pair.axis) < box_get_width(facet.box, pair.axis)))
            facet.box = &leaf->box;
        for (int k = 0; k < leaf->cut_count; k++) {
            ImplicitSurface *surface = &surfaces[cut.surface_count++];
            *surface = leaf->cuts[k];
            surface->box.low[pair.axis] -= side * facet.shift[pair.axis];
            surface->box.high[pair.axis] -= side * facet.shift[pair.axis];
        }
    }
    // One more point on a side of the domain shows whether its data are resolved.
    cut.point_count += !cells[0] || !cells[1];
    cut.box.low[pair.axis] = cut.box.high[pair.axis] = position;
    facet.rule = cut_box_integrate(&builder.scratch, &cut, -1);
    PatchElement *(*pairs)[2] =
        arena_alloc(&builder.scratch, (size_t)facet.rule.count, sizeof *pairs);
    find_facet_cells(pair, cells, surfaces, facet.rule, pairs);
    add_facets(&builder, facet, pairs);
    arena_free(&builder.scratch);
    return builder.blocks;
}
