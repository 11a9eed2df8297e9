#include "runtime/galerkin/term_misfits.h"

#include "abi/patch_cursor.h"
#include "runtime/galerkin/boundary.h"

// Of each cell and facet.
enum { SAMPLE_COUNT = 4 };

// Relative to the cell: how far the points of a two-sided term lie from the facet.
static constexpr double SIDE_STEP = 1e-7;

typedef struct {
    Arena scratch;
    const HybridMesh *mesh;
    const PatchSolution *solution;
    const double *sizes;
    TermMisfit *terms;
    double time, duration;
} MisfitSampler;

typedef struct {
    const HybridCell *cell;
    const PointSet *points;
    const double *normals; // or NULL
    int positive_side;     // 1 if the normals point to side 1 of a two-sided term, and otherwise -1
} SampleSite;

// Equal parts of the measure, so that all samples have one weight.
static int choose_point(const PointSet *points, int sample) {
    double rest = (sample + 0.382) / SAMPLE_COUNT;
    int index = 0;
    while ((rest -= points->root_weights[index] * points->root_weights[index]) > 0 &&
           index + 1 < points->count)
        index++;
    return index;
}

static void fill_inputs(const MisfitSampler *sampler, const PatchTerm *term, SampleSite site,
                        int sample, double *inputs) {
    const ProblemInfo *info = sampler->mesh->problem->info;
    int index = choose_point(site.points, sample), axis_count = info->domain.axis_count;
    PatchCursor cursor = {.solution = sampler->solution,
                          .domain = &info->domain,
                          .fields = info->fields,
                          .max_orders = {2, 2, 2, 2}};
    for (int side = 0; side <= (term->kind == PATCH_TERM_INTERFACE); side++) {
        double point[MAX_SOLUTION_AXES] = {sampler->time, sampler->time, sampler->time,
                                           sampler->time};
        for (int axis = 0; axis < site.points->axis_count; axis++) {
            double normal = site.normals ? site.normals[axis * site.points->stride + index] : 0;
            inputs[axis * POINTWISE_TILE] = point[axis] =
                site.points->coordinates[axis * site.points->stride + index];
            inputs[(axis_count + axis) * POINTWISE_TILE] = normal;
            if (term->kind == PATCH_TERM_INTERFACE)
                point[axis] += (2 * side - 1) * site.positive_side * SIDE_STEP * normal *
                               box_get_width(&site.cell->leaf->box, axis);
        }
        patch_cursor_move(&cursor, point);
        for (int i = 0; i < term->channel_count; i++)
            if (term->channels[i].side == side)
                inputs[(2 * axis_count + i) * POINTWISE_TILE] =
                    patch_cursor_read(&cursor, term->channels[i].field, term->channels[i].orders);
    }
    if (axis_count > site.points->axis_count)
        inputs[site.points->axis_count * POINTWISE_TILE] = sampler->time;
}

// The residual's derivative by a channel, times the size that the channel can have in the cell.
static double get_symbol(const MisfitSampler *sampler, const HybridCell *cell,
                         const PatchChannel *channel, double derivative) {
    double symbol = fabs(derivative) * sampler->sizes[channel->field],
           wavenumber = cell->space->degree * cell->space->degree;
    for (int axis = 0; axis < sampler->solution->axis_count; axis++)
        for (int k = 0; k < channel->orders[axis]; k++)
            symbol *= wavenumber / (axis < sampler->mesh->space_count
                                        ? box_get_width(&cell->part->box, axis)
                                        : sampler->duration);
    return symbol;
}

static void add_samples(MisfitSampler *sampler, const PatchTerm *term, SampleSite site) {
    int axis_count = sampler->solution->axis_count;
    double *inputs = ARENA_ARRAY(&sampler->scratch, double,
                                 (2 * axis_count + term->channel_count) * POINTWISE_TILE);
    double *outputs =
        ARENA_ARRAY(&sampler->scratch, double, term->kernel->output_count *POINTWISE_TILE);
    for (int sample = 0; sample < SAMPLE_COUNT; sample++)
        fill_inputs(sampler, term, site, sample, inputs + sample);
    term->kernel->function(inputs, outputs, POINTWISE_TILE);
    TermMisfit *total = &sampler->terms[term->source];
    double weight = site.points->measure * sampler->duration / SAMPLE_COUNT;
    for (int sample = 0; sample < SAMPLE_COUNT; sample++) {
        double square = 0, misfit = 0;
        for (int component = 0; component < term->component_count; component++) {
            double residual = outputs[component * POINTWISE_TILE + sample], symbol = 0;
            for (int k = 0; k < term->entry_count; k++)
                if (term->entries[k].component == component)
                    symbol +=
                        get_symbol(sampler, site.cell, &term->channels[term->entries[k].channel],
                                   outputs[(term->component_count + k) * POINTWISE_TILE + sample]);
            square += residual * residual;
            misfit += residual == 0 ? 0 : fabs(residual) / (symbol + fabs(residual));
        }
        total->measure += weight;
        total->square += weight * square;
        total->misfit += weight * misfit;
        total->point_count++;
        if (!(misfit <= total->largest_misfit) && isfinite(total->largest_misfit)) {
            total->largest_misfit = misfit;
            for (int axis = 0; axis < axis_count; axis++)
                total->location[axis] = inputs[axis * POINTWISE_TILE + sample];
        }
    }
}

static void sample_facet(MisfitSampler *sampler, const HybridFacet *facet) {
    const HybridMesh *mesh = sampler->mesh;
    const PatchProblem *problem = mesh->problem;
    if (facet->cells[1] && (problem->material_count == 0 ||
                            facet->cells[0]->part->region == facet->cells[1]->part->region))
        return;
    const double *guards = evaluate_guards_at(&sampler->scratch, mesh, facet->sample.point,
                                              sampler->time),
                 *levels[2];
    for (int side = 0; side < 2; side++)
        levels[side] =
            evaluate_guards_at(&sampler->scratch, mesh, facet->sample.sides[side], sampler->time) +
            problem->guard_count;
    for (const PatchTerm *term = problem->terms; term < problem->terms + problem->term_count;
         term++) {
        bool is_interface = term->kind == PATCH_TERM_INTERFACE && facet->cells[1] &&
                            guard_holds(guards, term->guard) &&
                            (levels[0][term->material] > 0) != (levels[1][term->material] > 0);
        if (is_interface || term_holds_on(term, facet, guards))
            add_samples(sampler, term,
                        (SampleSite){facet->cells[0], facet->points, facet->normals,
                                     is_interface && levels[1][term->material] > 0 ? 1 : -1});
    }
}

static void sample_points(MisfitSampler *sampler, const PatchTerm *term, const HybridCell *cell) {
    int count = sampler->mesh->space_count;
    for (int i = 0; i < term->point_count; i++) {
        CutNode node = {.weight = 1};
        memcpy(node.x, term->points + 2 * i * count, (size_t)count * sizeof(double));
        if (part_touches(cell->leaf, cell->part, node.x, (1U << count) - 1))
            add_samples(sampler, term,
                        (SampleSite){.cell = cell,
                                     .points = points_copy_rule(&sampler->scratch, count,
                                                                (CutRule){&node, 1})});
    }
}

static void sample_cell(MisfitSampler *sampler, const HybridCell *cell) {
    const HybridMesh *mesh = sampler->mesh;
    const PatchProblem *problem = mesh->problem;
    for (const CellFace *face = cell->faces; face < cell->faces + cell->face_count; face++)
        if (face->side == 0)
            sample_facet(sampler, face->facet);
    for (const PatchTerm *term = problem->terms; term < problem->terms + problem->term_count;
         term++) {
        SampleSite site = {.cell = cell, .points = cell->points};
        if (term->kind == PATCH_TERM_INTERIOR)
            add_samples(sampler, term, site);
        sample_points(sampler, term, cell);
        if (term->kind != PATCH_TERM_FACET || term->set->kind != SET_SLICE ||
            term->set->axis != mesh->space_count ||
            sampler->solution->low[mesh->space_count] > term->set->value)
            continue;
        double time = sampler->time;
        sampler->time = term->set->value;
        if (guard_holds(
                evaluate_guards_at(&sampler->scratch, mesh, cell->part->point, sampler->time),
                term->guard))
            add_samples(sampler, term, site);
        sampler->time = time;
    }
}

void misfits_add(const HybridMesh *mesh, const PatchSolution *solution, const double *sizes,
                 TermMisfit *terms) {
    MisfitSampler sampler = {
        .mesh = mesh, .solution = solution, .sizes = sizes, .terms = terms, .duration = 1};
    if (solution->axis_count > mesh->space_count) {
        sampler.duration = solution->high[mesh->space_count] - solution->low[mesh->space_count];
        sampler.time = solution->low[mesh->space_count] + 0.618 * sampler.duration;
    }
    for (int i = 0; i < mesh->cell_count; i++) {
        sample_cell(&sampler, mesh->cells[i]);
        arena_free(&sampler.scratch);
    }
}
