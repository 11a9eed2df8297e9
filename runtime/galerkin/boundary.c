#include "runtime/galerkin/boundary.h"

#include "runtime/patches/discretisation.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

enum { MAX_CONDITIONS = 2 * MAX_WEAK_FIELDS };

// Relative to the penalty of the jump. A condition that mixes fields loses that factor in accuracy.
static constexpr double VALUE_PENALTY = 1e11;
static constexpr double MIXED_VALUE_PENALTY = 1e7;

// A sum of this size relative to its terms is 0.
static constexpr double CANCELLATION_TOLERANCE = 1e-12;
static constexpr double RANK_TOLERANCE = 1e-7;

// The equation of field i is the sum of multipliers[i * component_count + c] times component c.
typedef struct {
    const PatchTerm *term;
    double **multipliers; // each is a row of values at the points, or NULL for 0
} BoundaryPart;

struct BoundaryOperator {
    BoundaryPart *parts; // the first is the volume term, which gives the flux
    int part_count;
    bool reads_flux;
};

typedef enum { CONDITION_VALUE, CONDITION_FLUX, CONDITION_PRESSURE } ConditionKind;

typedef struct {
    int part, component;
    ConditionKind kind;
} Condition;

typedef struct {
    Arena *arena;
    const Site *site;
    const HybridMesh *mesh;
    BoundaryOperator *result;
    const double *outputs[MAX_CONDITIONS + 1]; // by part
    Condition conditions[MAX_CONDITIONS];
    int condition_count;
    bool has_pressure;
} BoundaryBuilder;

// The derivatives of one output by each field's value, and by its normal derivative.
typedef struct {
    double values[MAX_WEAK_FIELDS], slopes[MAX_WEAK_FIELDS];
} Linearisation;

// Orthonormal rows, each with its expansion in the conditions.
typedef struct {
    double rows[MAX_CONDITIONS][MAX_WEAK_FIELDS], weights[MAX_CONDITIONS][MAX_CONDITIONS];
    int rank;
} RowBasis;

bool term_holds_on(const PatchTerm *term, const HybridFacet *facet, const double *guards) {
    return term->kind == PATCH_TERM_FACET && guard_holds(guards, term->guard) &&
           facet_is_in_set(&facet->sample, term->set);
}

static void add_part(BoundaryBuilder *builder, Arena *scratch, const PatchTerm *term) {
    BoundaryOperator *result = builder->result;
    builder->outputs[result->part_count] = site_evaluate(scratch, builder->site, term);
    ARENA_PUSH(builder->arena, BoundaryPart, result->parts, result->part_count) =
        (BoundaryPart){term, ARENA_ARRAY(builder->arena, double *,
                                         builder->mesh->field_count * term->component_count)};
}

// By the entries that are not 0 on the face. A component with none is 0 = 0, and is skipped.
static void add_condition(BoundaryBuilder *builder, int part, int component) {
    const PatchTerm *term = builder->result->parts[part].term;
    const PointSet *points = builder->site->points;
    bool reads_any = false;
    ConditionKind kind = CONDITION_PRESSURE;
    for (int i = 0; i < term->entry_count; i++) {
        Quantity quantity =
            channel_get_quantity(builder->mesh, &term->channels[term->entries[i].channel]);
        if (term->entries[i].component != component ||
            find_largest(builder->outputs[part] + (term->component_count + i) * points->stride,
                         points->count) == 0)
            continue;
        reads_any = true;
        if (quantity.derivative > 0)
            kind = CONDITION_FLUX;
        else if (kind == CONDITION_PRESSURE && is_diffusive(builder->mesh, quantity.field))
            kind = CONDITION_VALUE;
    }
    builder->has_pressure |= reads_any && kind == CONDITION_PRESSURE;
    if (reads_any)
        builder->conditions[builder->condition_count++] = (Condition){part, component, kind};
}

static double get_normal(const BoundaryBuilder *builder, int axis, int point) {
    return builder->site->face->facet->normals[axis * builder->site->points->stride + point];
}

static void add_linearisation(const BoundaryBuilder *builder, int part, int component, int point,
                              double factor, Linearisation *sum) {
    const PatchTerm *term = builder->result->parts[part].term;
    for (int i = 0; i < term->entry_count; i++) {
        const PatchChannel *channel = &term->channels[term->entries[i].channel];
        if (term->entries[i].component != component ||
            channel_get_time_order(builder->mesh, channel) > 0)
            continue;
        Quantity quantity = channel_get_quantity(builder->mesh, channel);
        double value =
            factor *
            builder->outputs[part]
                            [(term->component_count + i) * builder->site->points->stride + point];
        if (quantity.derivative == 0)
            sum->values[quantity.field] += value;
        else
            sum->slopes[quantity.field] +=
                value * get_normal(builder, quantity.derivative - 1, point);
    }
}

static void add_multiplier(const BoundaryBuilder *builder, int field, int part, int component,
                           int point, double value) {
    const BoundaryPart *target = &builder->result->parts[part];
    double **row = &target->multipliers[field * target->term->component_count + component];
    if (value == 0)
        return;
    if (!*row)
        *row = ARENA_ARRAY(builder->arena, double, builder->site->points->stride);
    (*row)[point] += value;
    builder->result->reads_flux |= part == 0;
}

static double compute_dot(const double *a, const double *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

// Gram-Schmidt. False if the row of condition `index` depends on the earlier ones.
static bool extend_basis(const BoundaryBuilder *builder, RowBasis *basis, const double *given,
                         int index) {
    int n = builder->mesh->field_count;
    double *row = basis->rows[basis->rank], *weights = basis->weights[basis->rank];
    for (int j = 0; j < n; j++)
        row[j] = is_diffusive(builder->mesh, j) ? given[j] : 0;
    for (int k = 0; k < builder->condition_count; k++)
        weights[k] = k == index;
    double original = sqrt(compute_dot(row, row, n));
    for (int i = 0; i < basis->rank; i++) {
        double product = compute_dot(row, basis->rows[i], n);
        for (int j = 0; j < n; j++)
            row[j] -= product * basis->rows[i][j];
        for (int k = 0; k < builder->condition_count; k++)
            weights[k] -= product * basis->weights[i][k];
    }
    double norm = sqrt(compute_dot(row, row, n));
    if (!(norm > RANK_TOLERANCE * original))
        return false;
    for (int j = 0; j < n; j++)
        row[j] /= norm;
    for (int k = 0; k < builder->condition_count; k++)
        weights[k] /= norm;
    basis->rank++;
    return true;
}

// The multipliers of one point, while they are chosen.
typedef struct {
    int point;
    Linearisation conditions[MAX_CONDITIONS];
    RowBasis values, slopes;
} PointSystem;

// Removes the directions that conditions on values fix.
static void project_row(const RowBasis *values, int count, double *row) {
    double original = sqrt(compute_dot(row, row, count));
    for (int i = 0; i < values->rank; i++)
        cblas_daxpy(count, -compute_dot(row, values->rows[i], count), values->rows[i], 1, row, 1);
    if (sqrt(compute_dot(row, row, count)) < RANK_TOLERANCE * original)
        memset(row, 0, (size_t)count * sizeof *row);
}

// Components of one term may repeat each other, as those of a tangential vector do. A whole term
// may not, since it could disagree. False unless there is one condition for each diffusive field.
static bool count_conditions(const BoundaryBuilder *builder, PointSystem *system) {
    int diffusive_count = 0;
    for (int field = 0; field < builder->mesh->field_count; field++)
        diffusive_count += is_diffusive(builder->mesh, field);
    system->values.rank = system->slopes.rank = 0;
    uint32_t parts = 0, useful_parts = 1;
    for (int k = 0; k < builder->condition_count; k++) {
        Condition condition = builder->conditions[k];
        Linearisation *row = &system->conditions[k];
        *row = (Linearisation){};
        add_linearisation(builder, condition.part, condition.component, system->point, 1, row);
        if (condition.part == 0 && system->values.rank + system->slopes.rank == diffusive_count)
            continue;
        bool is_value = condition.kind == CONDITION_VALUE;
        parts |= 1U << condition.part;
        if (condition.kind == CONDITION_PRESSURE ||
            extend_basis(builder, is_value ? &system->values : &system->slopes,
                         is_value ? row->values : row->slopes, k))
            useful_parts |= 1U << condition.part;
    }
    return system->values.rank + system->slopes.rank == diffusive_count &&
           !(parts & ~useful_parts) && !(builder->has_pressure && system->slopes.rank == 0);
}

// False unless the other conditions give the normal derivative in each direction that no value
// fixes.
static bool find_bases(const BoundaryBuilder *builder, PointSystem *system) {
    if (!count_conditions(builder, system))
        return false;
    int rank = system->slopes.rank;
    system->slopes.rank = 0;
    for (int k = 0; k < builder->condition_count && system->slopes.rank < rank; k++) {
        project_row(&system->values, builder->mesh->field_count, system->conditions[k].slopes);
        extend_basis(builder, &system->slopes, system->conditions[k].slopes, k);
    }
    return system->slopes.rank == rank;
}

static void add_condition_multipliers(const BoundaryBuilder *builder, const PointSystem *system,
                                      int field, const double *weights, double factor,
                                      Linearisation *sum) {
    for (int k = 0; k < builder->condition_count; k++) {
        Condition condition = builder->conditions[k];
        add_multiplier(builder, field, condition.part, condition.component, system->point,
                       factor * weights[k]);
        for (int j = 0; sum && j < builder->mesh->field_count; j++)
            sum->values[j] += factor * weights[k] * system->conditions[k].values[j];
    }
}

static void add_value_penalties(const BoundaryBuilder *builder, const PointSystem *system,
                                int field) {
    const double *penalties = builder->site->face->penalties;
    for (int i = 0; i < system->values.rank; i++) {
        const double *row = system->values.rows[i];
        double penalty = 0;
        for (int j = 0; j < builder->mesh->field_count; j++)
            penalty = row[j] != 0 ? fmax(penalty, fabs(penalties[j])) : penalty;
        penalty *= fabs(row[field]) == 1 ? VALUE_PENALTY : MIXED_VALUE_PENALTY;
        add_condition_multipliers(builder, system, field, system->values.weights[i],
                                  copysign(penalty, penalties[field]) * row[field], nullptr);
    }
}

// Subtracts the flux in the directions that no value fixes, and cancels what the conditions give.
static void add_flux_balance(const BoundaryBuilder *builder, const PointSystem *system, int field) {
    const HybridMesh *mesh = builder->mesh;
    Linearisation sum = {};
    for (int j = 0; j < mesh->field_count; j++) {
        double projector = j == field;
        for (int i = 0; i < system->values.rank; i++)
            projector -= system->values.rows[i][field] * system->values.rows[i][j];
        for (int axis = 0; axis < mesh->space_count && fabs(projector) > CANCELLATION_TOLERANCE;
             axis++) {
            int component = (1 + mesh->space_count) * j + 1 + axis;
            double factor = -projector * get_normal(builder, axis, system->point);
            add_multiplier(builder, field, 0, component, system->point, factor);
            add_linearisation(builder, 0, component, system->point, factor, &sum);
        }
    }
    for (int i = 0; i < system->slopes.rank; i++)
        add_condition_multipliers(
            builder, system, field, system->slopes.weights[i],
            -compute_dot(sum.slopes, system->slopes.rows[i], mesh->field_count), &sum);
    for (int k = 0; k < builder->condition_count; k++) {
        const double *row = system->conditions[k].values;
        Condition condition = builder->conditions[k];
        if (condition.kind == CONDITION_PRESSURE)
            add_multiplier(builder, field, condition.part, condition.component, system->point,
                           -compute_dot(sum.values, row, mesh->field_count) /
                               compute_dot(row, row, mesh->field_count));
    }
}

// A pressure on the boundary acts through the constraint, which gives the normal derivative of the
// normal velocity. False if there are too many conditions.
static bool collect_conditions(BoundaryBuilder *builder, Arena *scratch) {
    const HybridMesh *mesh = builder->mesh;
    const PatchProblem *problem = mesh->problem;
    const HybridFacet *facet = builder->site->face->facet;
    const double *guards = evaluate_guards_at(scratch, mesh, facet->sample.point,
                                              builder->site->state->stages->times[0]);
    add_part(builder, scratch, &mesh->form->volume);
    for (const PatchTerm *term = problem->terms; term < problem->terms + problem->term_count;
         term++) {
        if (!term_holds_on(term, facet, guards))
            continue;
        if (builder->condition_count + term->component_count > MAX_CONDITIONS - mesh->field_count ||
            builder->result->part_count == MAX_CONDITIONS)
            return false;
        add_part(builder, scratch, term);
        for (int component = 0; component < term->component_count; component++)
            add_condition(builder, builder->result->part_count - 1, component);
    }
    for (int field = 0; field < mesh->field_count && builder->has_pressure; field++)
        if (mesh->form->fields[field].kind == WEAK_FIELD_MULTIPLIER)
            add_condition(builder, 0, (1 + mesh->space_count) * field);
    return true;
}

BoundaryOperator *boundary_linearise(Arena *arena, const Site *site) {
    Arena scratch = {0};
    BoundaryBuilder builder = {.arena = arena,
                               .site = site,
                               .mesh = site->state->mesh,
                               .result = ARENA_NEW(arena, BoundaryOperator)};
    bool is_valid = collect_conditions(&builder, &scratch);
    PointSystem *system = ARENA_NEW(&scratch, PointSystem);
    for (; is_valid && system->point < site->points->count; system->point++) {
        is_valid = find_bases(&builder, system);
        for (int field = 0; field < builder.mesh->field_count && is_valid; field++)
            if (is_diffusive(builder.mesh, field)) {
                add_value_penalties(&builder, system, field);
                add_flux_balance(&builder, system, field);
            }
    }
    arena_free(&scratch);
    return is_valid ? builder.result : nullptr;
}

void boundary_add_residual(Arena *scratch, const Site *site, const CellState *residual) {
    const BoundaryOperator *boundary = site->face->boundary;
    int field_count = residual->mesh->field_count, stride = site->points->stride,
        length = stride * residual->stages->count;
    double *rows = ARENA_ARRAY(scratch, double, field_count *length);
    Quantity quantities[MAX_WEAK_FIELDS];
    for (int field = 0; field < field_count; field++)
        quantities[field] = (Quantity){field, 0};
    for (int k = !boundary->reads_flux; k < boundary->part_count; k++) {
        const BoundaryPart *part = &boundary->parts[k];
        const double *outputs = site_evaluate(scratch, site, part->term);
        int count = part->term->component_count;
        for (int j = 0; j < field_count * count; j++)
            for (int first = 0; first < length && part->multipliers[j]; first += stride)
                for (int i = 0; i < stride; i++)
                    rows[j / count * length + first + i] +=
                        part->multipliers[j][i] * outputs[j % count * length + first + i];
    }
    site_integrate(scratch, site, rows, quantities, field_count, residual);
}

// Adds one field's equation to `sums`, which has a row for each time order, field and derivative.
// `sizes` gets the largest term of each.
static void sum_entries(const Site *site, const BoundaryPart *part, const double *outputs,
                        int field, double *sums, double *sizes) {
    const HybridMesh *mesh = site->state->mesh;
    const PatchTerm *term = part->term;
    for (int k = 0; k < term->entry_count; k++) {
        const double *multipliers =
            part->multipliers[field * term->component_count + term->entries[k].component];
        const double *entries = outputs + (term->component_count + k) * site->points->stride;
        const PatchChannel *channel = &term->channels[term->entries[k].channel];
        int row = (channel_get_time_order(mesh, channel) * mesh->field_count + channel->field) *
                      (1 + mesh->space_count) +
                  channel_get_quantity(mesh, channel).derivative;
        for (int i = 0; i < site->points->count && multipliers; i++) {
            sums[row * site->points->stride + i] += multipliers[i] * entries[i];
            sizes[row] = fmax(sizes[row], fabs(multipliers[i] * entries[i]));
        }
    }
}

void boundary_add_jacobian(Arena *scratch, const Site *site, double *const *matrices) {
    const HybridMesh *mesh = site->state->mesh;
    const BoundaryOperator *boundary = site->face->boundary;
    const double *outputs[MAX_CONDITIONS + 1];
    for (int k = !boundary->reads_flux; k < boundary->part_count; k++)
        outputs[k] = site_evaluate(scratch, site, boundary->parts[k].term);
    int width = 1 + mesh->space_count, row_count = (MAX_TIME_ORDER + 1) * mesh->field_count * width;
    for (int field = 0; field < mesh->field_count; field++) {
        double *sums = ARENA_ARRAY(scratch, double, row_count * site->points->stride);
        double *sizes = ARENA_ARRAY(scratch, double, row_count);
        for (int k = !boundary->reads_flux; k < boundary->part_count; k++)
            sum_entries(site, &boundary->parts[k], outputs[k], field, sums, sizes);
        for (int row = 0; row < row_count; row++, sums += site->points->stride)
            if (sizes[row] > 0 &&
                fabs(find_largest(sums, site->points->count)) > CANCELLATION_TOLERANCE * sizes[row])
                site_add_product(site, (Quantity){field, 0}, sums,
                                 (Quantity){row / width % mesh->field_count, row % width},
                                 matrices[row / width / mesh->field_count]);
    }
}
