#include "runtime/family/interpolant.h"

#include "abi/family_cursor.h"
#include "runtime/family/probes.h"

#include <lapacke.h>

enum {
    // Nodes are chosen among this many Chebyshev points, which omit the ends and the centre.
    NODE_CANDIDATE_COUNT = 96,
    // Whatever the surpluses, terms are computed up to this degree along each pair of axes, and one
    // more along each axis alone.
    REQUIRED_DEGREE = 2,
    // From this degree on, slow convergence splits the box.
    MIN_SPLIT_DEGREE = 10,
    MAX_PREDICTED_DEGREE = 36,
    // One small surplus may be chance, so the error is extrapolated from this many.
    SURPLUS_WINDOW = 3,
};

// A position that has been solved is preferred to the Leja point, if its product of distances is at
// least this fraction of that point's.
static constexpr double REUSE_THRESHOLD = 0.25;

// A member's size counts as at least this fraction of the largest in the box: without a
// logarithmic axis, and with one.
static const double SIZE_FLOORS[] = {0.1, 1e-3};

// With a wider spread of sizes, the errors of large members swamp the small ones.
static constexpr double MAX_SIZE_RATIO = 30;

// Newton's method starts from a neighbour only once the interpolant is this accurate. Before that,
// it could follow a branch that a single solve would not choose.
static constexpr double MAX_WARM_START_ERROR = 1e-2;

static int get_axis_count(const Interpolant *interpolant) {
    return interpolant->pool->problem->axis_count;
}

static int get_field_count(const Interpolant *interpolant) {
    return interpolant->pool->context->info->field_count;
}

static const Member *get_member(const Interpolant *interpolant, int term) {
    return interpolant->pool->items[interpolant->terms[term].member];
}

double family_box_locate(const FamilyBox *box, int k, double normalised) {
    double low = box->low[k], high = box->high[k], fraction = (normalised + 1) / 2;
    return box->logarithmic_axes >> k & 1U ? low * pow(high / low, fraction)
                                           : low + fraction * (high - low);
}

Interpolant interpolant_create(MemberPool *pool, FamilyBox box) {
    Interpolant interpolant = {
        .pool = pool, .box = box, .next_error = INFINITY, .total_error = INFINITY};
    interpolant.box.term_count = 0;
    interpolant.sizes = ARENA_ARRAY(&interpolant.arena, double, get_field_count(&interpolant));
    return interpolant;
}

// The function that the next node maximises. The first is near the centre and the next two are at
// the ends, so that a kink anywhere in the box has nodes on both sides. The rest are Leja points.
static double score_node(const Interpolant *interpolant, int k, double x) {
    double s = family_box_normalise(&interpolant->box, k, x), product = 1;
    int count = interpolant->node_counts[k];
    if (count == 0)
        return pow(1 - s * s, 3);
    if (count <= 2)
        return 1 / (count == 1 ? 1 - s : 1 + s);
    for (int i = 0; i < count; i++)
        product *= fabs(s - family_box_normalise(&interpolant->box, k, interpolant->nodes[k][i]));
    return product;
}

static double choose_node(const Interpolant *interpolant, int k) {
    const FamilyBox *box = &interpolant->box;
    double best = 0, best_score = -1;
    for (int i = 0; i < NODE_CANDIDATE_COUNT; i++) {
        double x = family_box_locate(box, k, -cos(M_PI * (i + 0.5) / NODE_CANDIDATE_COUNT));
        double score = REUSE_THRESHOLD * score_node(interpolant, k, x);
        best = score > (1 + 1e-9) * best_score ? x : best;
        best_score = fmax(best_score, score);
    }
    for (int i = 0; i < interpolant->pool->count; i++) {
        double x = interpolant->pool->items[i]->position[k];
        double score = x > box->low[k] && x < box->high[k] ? score_node(interpolant, k, x) : -1;
        best = score > (1 + 1e-9) * best_score ? x : best;
        best_score = fmax(best_score, score);
    }
    return best;
}

// Solves for the members' weights, given the values of the basis in each of `columns`.
static void solve_for_weights(const Interpolant *interpolant, const FamilyBox *box,
                              int column_count, double *columns) {
    int count = box->term_count;
    Arena scratch = {};
    double *matrix = ARENA_ARRAY(&scratch, double, (size_t)count *(size_t)count);
    for (int j = 0; j < count; j++)
        family_box_evaluate_basis(box, interpolant->terms, get_axis_count(interpolant),
                                  get_member(interpolant, j)->position,
                                  (uint8_t[MAX_SAMPLED_AXES]){},
                                  matrix + (size_t)j * (size_t)count);
    LAPACKE_dgesv_work(LAPACK_COL_MAJOR, count, column_count, matrix, count,
                       ARENA_ARRAY(&scratch, lapack_int, count), columns, count);
    arena_free(&scratch);
}

void interpolant_compute_coefficients(const Interpolant *interpolant, double *coefficients) {
    int count = interpolant->box.term_count;
    for (int i = 0; i < count * count; i++)
        coefficients[i] = i % (count + 1) == 0;
    solve_for_weights(interpolant, &interpolant->box, count, coefficients);
}

// Compares `member` with the interpolant of the terms so far in the coordinates of `box`.
static void measure_surplus(const Interpolant *interpolant, const FamilyBox *box,
                            const Member *member, double *surpluses, double *noise) {
    int field_count = get_field_count(interpolant);
    Arena scratch = {};
    double *weights = ARENA_ARRAY(&scratch, double, box->term_count);
    family_box_evaluate_basis(box, interpolant->terms, get_axis_count(interpolant),
                              member->position, (uint8_t[MAX_SAMPLED_AXES]){}, weights);
    if (box->term_count > 0)
        solve_for_weights(interpolant, box, 1, weights);
    Probes probes = probes_create(&scratch, interpolant->pool->context->info, member->patches);
    size_t count = (size_t)probes.count * (size_t)field_count;
    double *own = ARENA_ARRAY(&scratch, double, count);
    probes_add_values(&probes, member->patches, 1, own);
    double *difference = ARENA_COPY(&scratch, double, own, count);
    for (int field = 0; field < field_count; field++)
        noise[field] = member->error * member->sizes[field];
    for (int j = 0; j < box->term_count; j++) {
        const Member *other = get_member(interpolant, j);
        if (fabs(weights[j]) < 1e-14) // the terms that are not below the new one
            continue;
        probes_add_values(&probes, other->patches, -weights[j], difference);
        for (int field = 0; field < field_count; field++)
            noise[field] = hypot(noise[field], weights[j] * other->error * other->sizes[field]);
    }
    for (int field = 0; field < field_count; field++) {
        FieldMoments moments = probes_measure_field(&probes, difference, own, field);
        double norm = hypot(moments.mean, moments.deviation);
        surpluses[field] = isnan(norm) ? member->sizes[field] : norm;
    }
    arena_free(&scratch);
}

// The largest of a row of values by field, relative to the sizes.
static double get_relative_maximum(const Interpolant *interpolant, const double *values) {
    double largest = 0;
    for (int field = 0; field < get_field_count(interpolant); field++)
        largest = fmax(largest, values[field] / interpolant->sizes[field]);
    return largest;
}

static void update_sizes(Interpolant *interpolant) {
    int count = interpolant->box.term_count;
    double floor = SIZE_FLOORS[interpolant->box.logarithmic_axes != 0];
    for (int field = 0; field < get_field_count(interpolant); field++) {
        double largest = 1e-150, log_mean = 0;
        for (int j = 0; j < count; j++)
            largest = fmax(largest, get_member(interpolant, j)->sizes[field]);
        for (int j = 0; j < count; j++)
            log_mean += log(fmax(get_member(interpolant, j)->sizes[field], floor * largest));
        interpolant->sizes[field] = exp(log_mean / count);
    }
}

static int find_term(const Interpolant *interpolant, MultiIndex index) {
    for (int j = 0; j < interpolant->box.term_count; j++)
        if (memcmp(interpolant->terms[j].degrees, index.degrees, sizeof index.degrees) == 0)
            return j;
    return -1;
}

// Unless it `includes_noise`, a surplus that the members' errors explain counts as 0.
static double get_surplus(const Interpolant *interpolant, MultiIndex index, bool includes_noise) {
    int field_count = get_field_count(interpolant);
    size_t row = (size_t)find_term(interpolant, index) * (size_t)field_count;
    double largest = 0;
    for (int field = 0; field < field_count; field++)
        if (includes_noise || interpolant->surpluses[row + field] > interpolant->noise[row + field])
            largest =
                fmax(largest, interpolant->surpluses[row + field] / interpolant->sizes[field]);
    return largest;
}

typedef struct {
    double error; // extrapolated to the next term
    double rate;  // the mean ratio of successive surpluses
} SurplusTrend;

// From the terms before `index` along axis `k`.
static SurplusTrend fit_trend(const Interpolant *interpolant, MultiIndex index, int k,
                              bool includes_noise) {
    int count = index.degrees[k];
    double surpluses[MAX_PATCH_DEGREE + 2] = {};
    for (int degree = 0; degree < count; degree++) {
        index.degrees[k] = (uint8_t)degree;
        surpluses[degree] = get_surplus(interpolant, index, includes_noise);
    }
    if (count <= 2)
        return (SurplusTrend){surpluses[count - 1], 1};
    // Over the later half, between the larger of two neighbours at each end.
    int first = (count - 1) / 2;
    double early = fmax(surpluses[first - 1], surpluses[first]);
    double late = fmax(surpluses[count - 2], surpluses[count - 1]);
    SurplusTrend trend = {0, late < early ? pow(late / early, 1.0 / (count - 1 - first)) : 1};
    for (int lag = 0; lag < SURPLUS_WINDOW; lag++)
        trend.error = fmax(trend.error, surpluses[count - 1 - lag] * pow(trend.rate, lag + 1));
    // Across a kink the error falls with this power of the degree. The probes miss the narrow
    // strips that hold the later surpluses.
    const double kink_order = 1.5;
    for (int degree = 2; degree < count && interpolant->pool->problem->axes[k].moves_surface;
         degree++)
        trend.error =
            fmax(trend.error, surpluses[degree] * pow((degree - 1.0) / (count - 1), kink_order));
    return trend;
}

// The error from omitting a term, or -1 if it is present or one below it is not.
static double predict_error(const Interpolant *interpolant, MultiIndex index, bool includes_noise) {
    int active_count = 0, max_degree = 0;
    for (int k = 0; k < get_axis_count(interpolant); k++) {
        MultiIndex below = index;
        if (below.degrees[k]-- == 0)
            continue;
        if (find_term(interpolant, below) < 0)
            return -1;
        active_count++;
        max_degree = index.degrees[k] > max_degree ? index.degrees[k] : max_degree;
    }
    if (find_term(interpolant, index) >= 0)
        return -1;
    if (active_count <= 2 && max_degree <= REQUIRED_DEGREE + (active_count == 1))
        return INFINITY;
    double error = INFINITY;
    for (int k = 0; k < get_axis_count(interpolant); k++)
        if (index.degrees[k] > 0)
            error = fmin(error, fit_trend(interpolant, index, k, includes_noise).error);
    return error;
}

static void choose_next_term(Interpolant *interpolant) {
    interpolant->next_error = -1;
    double square = 0, member_square = 0;
    for (int j = 0; j < interpolant->box.term_count; j++) {
        // Each candidate is visited once: from the term below it along its last active axis.
        for (int k = get_axis_count(interpolant) - 1; k >= 0; k--) {
            MultiIndex index;
            memcpy(index.degrees, interpolant->terms[j].degrees, sizeof index.degrees);
            bool is_last_axis = index.degrees[k]++ > 0;
            double error = predict_error(interpolant, index, false);
            if (error >= 0)
                square += pow(predict_error(interpolant, index, true), 2);
            if (error > interpolant->next_error) {
                interpolant->next_error = error;
                interpolant->next = index;
            }
            if (is_last_axis)
                break;
        }
        const Member *member = get_member(interpolant, j);
        member_square += pow(member->error * get_relative_maximum(interpolant, member->sizes), 2);
    }
    interpolant->member_error = sqrt(member_square / interpolant->box.term_count);
    interpolant->total_error = hypot(sqrt(square), interpolant->member_error);
}

// Detects a dependence such as that on a source's amplitude, which the logarithm would obscure.
static void detect_polynomial_axis(Interpolant *interpolant, const Member *member,
                                   const double *surpluses) {
    int total_degree = 0, axis = 0;
    for (int k = 0; k < get_axis_count(interpolant); k++) {
        total_degree += interpolant->next.degrees[k];
        axis = interpolant->next.degrees[k] > 0 ? k : axis;
    }
    FamilyBox linear = interpolant->box;
    linear.logarithmic_axes &= ~(1U << axis);
    if (total_degree != interpolant->next.degrees[axis] || total_degree < 2 || total_degree > 4 ||
        linear.logarithmic_axes == interpolant->box.logarithmic_axes)
        return;
    int field_count = get_field_count(interpolant);
    double *other = ARENA_ARRAY(&interpolant->arena, double, 2 * field_count);
    measure_surplus(interpolant, &linear, member, other, other + field_count);
    if (get_relative_maximum(interpolant, other) <
        1e-3 * get_relative_maximum(interpolant, surpluses))
        interpolant->polynomial_axes |= 1U << axis;
}

bool interpolant_extend(Interpolant *interpolant) {
    double position[MAX_SAMPLED_AXES] = {};
    for (int k = 0; k < get_axis_count(interpolant); k++) {
        int degree = interpolant->next.degrees[k];
        if (degree == interpolant->node_counts[k]) {
            interpolant->nodes[k][degree] = choose_node(interpolant, k);
            interpolant->node_counts[k]++;
        }
        position[k] = interpolant->nodes[k][degree];
    }
    FamilyTerm term = {.member = members_obtain(interpolant->pool, position,
                                                interpolant->total_error < MAX_WARM_START_ERROR)};
    if (term.member < 0)
        return false;
    memcpy(term.degrees, interpolant->next.degrees, sizeof term.degrees);
    const Member *member = interpolant->pool->items[term.member];
    Arena *arena = &interpolant->arena;
    size_t count = (size_t)interpolant->box.term_count,
           width = (size_t)get_field_count(interpolant);
    interpolant->surpluses =
        arena_grow(arena, interpolant->surpluses, count, width * sizeof(double));
    interpolant->noise = arena_grow(arena, interpolant->noise, count, width * sizeof(double));
    double *surpluses = interpolant->surpluses + count * width;
    measure_surplus(interpolant, &interpolant->box, member, surpluses,
                    interpolant->noise + count * width);
    detect_polynomial_axis(interpolant, member, surpluses);
    ARENA_PUSH(arena, FamilyTerm, interpolant->terms, interpolant->box.term_count) = term;
    update_sizes(interpolant);
    choose_next_term(interpolant);
    return true;
}

// The logarithmic axis along which a member is far larger than the box's size, or -1.
static int find_spread_axis(const Interpolant *interpolant) {
    for (int k = 0; k < get_axis_count(interpolant); k++)
        for (MultiIndex index = {}; (interpolant->box.logarithmic_axes >> k & 1U) &&
                                    ++index.degrees[k] <= REQUIRED_DEGREE;) {
            const Member *end = get_member(interpolant, find_term(interpolant, index));
            if (get_relative_maximum(interpolant, end->sizes) > MAX_SIZE_RATIO &&
                interpolant->box.high[k] > MAX_SIZE_RATIO * interpolant->box.low[k])
                return k;
        }
    return -1;
}

int interpolant_choose_split_axis(const Interpolant *interpolant, double tolerance) {
    if (isinf(interpolant->next_error))
        return -1;
    int axis = 0;
    for (int k = 0; k < get_axis_count(interpolant); k++) {
        MultiIndex index = {};
        int degree = index.degrees[k] = (uint8_t)interpolant->node_counts[k];
        axis = degree > interpolant->node_counts[axis] ? k : axis;
        if (interpolant->next.degrees[k] > MAX_PATCH_DEGREE)
            return k;
        if (degree <= MIN_SPLIT_DEGREE)
            continue;
        SurplusTrend trend = fit_trend(interpolant, index, k, false);
        if (trend.error * pow(trend.rate, MAX_PREDICTED_DEGREE - degree) >
            fmax(tolerance, interpolant->member_error))
            return k;
    }
    return interpolant->box.term_count == MAX_BOX_TERMS ? axis : find_spread_axis(interpolant);
}
