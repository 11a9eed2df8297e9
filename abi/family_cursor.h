// Reads fields of a PatchFamily at any point. Inline, since shared objects use it too.
#pragma once

#include "abi/patch_cursor.h"
#include "abi/patch_family.h"

// Maps [low, high] to [-1, 1] along sampled axis `k`.
static inline double family_box_normalise(const FamilyBox *box, int k, double x) {
    double low = box->low[k], high = box->high[k];
    return box->logarithmic_axes >> k & 1U ? 2 * log(x / low) / log(high / low) - 1
                                           : 2 * (x - low) / (high - low) - 1;
}

// values[degree] = the derivative `order` at `x` of each polynomial along sampled axis `k`.
static inline void family_box_tabulate(const FamilyBox *box, int k, double x, int order,
                                       double values[static MAX_PATCH_DEGREE + 1]) {
    enum { COUNT = MAX_PATCH_DEGREE + 1 };
    bool is_logarithmic = box->logarithmic_axes >> k & 1U;
    double width = is_logarithmic ? log(box->high[k] / box->low[k]) : box->high[k] - box->low[k];
    double table[(MAX_PATCH_ORDER + 1) * COUNT];
    legendre_tabulate(MAX_PATCH_DEGREE, order, family_box_normalise(box, k, x), 2 / width, table);
    // With D = d/d(log x), the n-th derivative is D (D - 1) ... (D - n + 1) / x^n.
    for (int n = 0; n < order && is_logarithmic; n++)
        for (int i = 0; i < (order - n) * COUNT; i++)
            table[i] = (table[i + COUNT] - n * table[i]) / x;
    memcpy(values, table + (is_logarithmic ? 0 : order * COUNT), COUNT * sizeof *values);
}

// values[term] = the derivative `orders` of the term's basis function at `position`.
static inline void family_box_evaluate_basis(const FamilyBox *box, const FamilyTerm *terms,
                                             int sampled_count, const double *position,
                                             const uint8_t *orders, double *values) {
    for (int i = 0; i < box->term_count; i++)
        values[i] = 1;
    for (int k = 0; k < sampled_count; k++) {
        double factors[MAX_PATCH_DEGREE + 1];
        family_box_tabulate(box, k, position[k], orders[k], factors);
        for (int i = 0; i < box->term_count; i++)
            values[i] *= factors[terms[i].degrees[k]];
    }
}

// The box that holds `position`, or that it misses by rounding; else NULL. On a side that two boxes
// share, the higher.
static inline const FamilyBox *family_find_box(const PatchFamily *family, const double *position) {
    const FamilyBox *best = NULL;
    double best_distance = 4e-3; // in the box's coordinates, as in patch_cursor_find_cell
    for (const FamilyBox *box = family->boxes; box < family->boxes + family->box_count; box++) {
        double distance = 0;
        for (int k = 0; k < family->sampled_count; k++) {
            double x = position[k];
            if (x >= box->low[k] && x < box->high[k])
                continue;
            double gap = fabs(family_box_normalise(box, k, x)) - 1;
            distance += isnan(gap) ? INFINITY : fabs(gap) + 1e-300;
        }
        if (distance == 0)
            return box;
        if (distance < best_distance) {
            best = box;
            best_distance = distance;
        }
    }
    return best;
}

// A partial derivative of a field, by the members' axes and by the sampled axes.
typedef struct {
    int field;
    uint8_t member_orders[MAX_SOLUTION_AXES], sampled_orders[MAX_SAMPLED_AXES];
} FamilyRead;

// Raises the order of `read` along an axis of the domain.
static inline void family_read_differentiate(const PatchFamily *family, FamilyRead *read,
                                             int axis) {
    int k = 0;
    while (k < family->sampled_count && family->sampled_axes[k] < axis)
        k++;
    if (k < family->sampled_count && family->sampled_axes[k] == axis)
        read->sampled_orders[k]++;
    else
        read->member_orders[axis - k]++;
}

// It keeps the members' weights while the position and the orders along the sampled axes stay.
typedef struct {
    const PatchFamily *family;
    PatchCursor member;
    const FamilyBox *box; // NULL outside the sampled ranges
    double position[MAX_SAMPLED_AXES];
    uint8_t orders[MAX_SAMPLED_AXES];
    double weights[MAX_BOX_TERMS];
} FamilyCursor;

static inline void family_cursor_start(FamilyCursor *cursor, const PatchFamily *family,
                                       const Domain *domain, const Field *fields) {
    cursor->family = family;
    cursor->member.domain = domain;
    cursor->member.fields = fields;
    cursor->member.first_field = 0;
    cursor->box = NULL;
}

static inline void family_cursor_update_weights(FamilyCursor *cursor, const double *position,
                                                const uint8_t *orders) {
    const PatchFamily *family = cursor->family;
    bool is_current = cursor->box && memcmp(cursor->orders, orders, sizeof cursor->orders) == 0;
    for (int k = 0; k < family->sampled_count; k++) {
        is_current = is_current && cursor->position[k] == position[k];
        cursor->position[k] = position[k];
    }
    if (is_current)
        return;
    memcpy(cursor->orders, orders, sizeof cursor->orders);
    const FamilyBox *box = cursor->box = family_find_box(family, position);
    if (!box)
        return;
    double basis[MAX_BOX_TERMS];
    family_box_evaluate_basis(box, family->terms + box->first_term, family->sampled_count, position,
                              orders, basis);
    memset(cursor->weights, 0, (size_t)box->term_count * sizeof *cursor->weights);
    const double *row = family->coefficients + box->offset;
    for (int i = 0; i < box->term_count; i++, row += box->term_count)
        for (int j = 0; j < box->term_count; j++)
            cursor->weights[j] += basis[i] * row[j];
}

// Sums over the members, for reads that have the cursor's orders along the sampled axes.
static inline void family_cursor_sum_members(FamilyCursor *cursor, const double *member_point,
                                             const FamilyRead *reads, int count, double *values) {
    const FamilyBox *box = cursor->box;
    PatchCursor *member = &cursor->member;
    memset(member->max_orders, 0, sizeof member->max_orders);
    for (int i = 0; i < count; i++) {
        values[i] = box ? 0 : NAN;
        for (int axis = 0; axis < MAX_SOLUTION_AXES; axis++)
            if (reads[i].member_orders[axis] > member->max_orders[axis])
                member->max_orders[axis] = reads[i].member_orders[axis];
    }
    for (int j = 0; box && j < box->term_count; j++) {
        member->solution =
            &cursor->family->members[cursor->family->terms[box->first_term + j].member];
        patch_cursor_move(member, member_point);
        for (int i = 0; i < count; i++)
            values[i] += cursor->weights[j] *
                         patch_cursor_read(member, reads[i].field, reads[i].member_orders);
    }
}

// As patch_cursor_read for each of `reads`, at a point of the whole domain.
static inline void family_cursor_read(FamilyCursor *cursor, const double *point,
                                      const FamilyRead *reads, int count, double *values) {
    const PatchFamily *family = cursor->family;
    double position[MAX_SAMPLED_AXES] = {0}, member_point[MAX_SOLUTION_AXES] = {0};
    for (int axis = 0, k = 0; axis < family->members->axis_count + family->sampled_count; axis++)
        if (k < family->sampled_count && family->sampled_axes[k] == axis)
            position[k++] = point[axis];
        else
            member_point[axis - k] = point[axis];
    for (int first = 0, end = 0; first < count; first = end) {
        const uint8_t *orders = reads[first].sampled_orders;
        while (end < count && memcmp(reads[end].sampled_orders, orders, MAX_SAMPLED_AXES) == 0)
            end++;
        family_cursor_update_weights(cursor, position, orders);
        family_cursor_sum_members(cursor, member_point, reads + first, end - first, values + first);
    }
}
