// A family of patch solutions in a model file. Its integers are stored as doubles.
#include "model/store/stored.h"

#include <math.h>

static const char *format_member_prefix(Arena *arena, size_t index) {
    return arena_format(arena, "member.%zu.", index);
}

json_t *pack_family(Packer *packer, const Model *model) {
    const PatchFamily *family = model->run.solution->family;
    size_t width = (size_t)family->sampled_count;
    json_t *axes = json_array(), *members = json_array();
    for (size_t k = 0; k < width; k++)
        json_array_append_new(axes, json_integer(family->sampled_axes[k]));
    for (size_t i = 0; i < family->member_count; i++) {
        packer->prefix = format_member_prefix(packer->arena, i);
        json_array_append_new(members, pack_patch_tree(packer, &family->members[i]));
    }
    packer->prefix = nullptr;
    pack_reals(packer, "family.positions", family->positions, family->member_count, &width);
    double *row = pack_matrix(packer, "family.boxes", family->box_count, 1 + 3 * width);
    for (const FamilyBox *box = family->boxes; box < family->boxes + family->box_count; box++) {
        *row++ = box->term_count;
        for (size_t k = 0; k < width; k++) {
            *row++ = box->low[k];
            *row++ = box->high[k];
            *row++ = box->logarithmic_axes >> k & 1U;
        }
    }
    row = pack_matrix(packer, "family.terms", family->term_count, 1 + width);
    for (size_t i = 0; i < family->term_count; i++) {
        *row++ = family->terms[i].member;
        for (size_t k = 0; k < width; k++)
            *row++ = family->terms[i].degrees[k];
    }
    pack_reals(packer, "family.coefficients", family->coefficients, family->coefficient_count,
               nullptr);
    return json_pack("{s:s, s:o, s:o, s:o}", "ansatz", "patch_family", "fields",
                     pack_field_names(&model->problem->info), "sampled_axes", axes, "members",
                     members);
}

static bool unpack_sampled_axes(json_t *axes, const ProblemInfo *info, PatchFamily *family) {
    const Domain *domain = &info->domain;
    size_t count = json_array_size(axes);
    if (count < 1 || count > MAX_SAMPLED_AXES || info->unknown_count > 0)
        return false;
    for (size_t k = 0; k < count; k++) {
        double axis = json_number_value(json_array_get(axes, k));
        if (!is_integer_in(axis, k ? family->sampled_axes[k - 1] + 1 : 1, domain->axis_count - 1) ||
            domain->axes[(int)axis].role != AXIS_VARIED)
            return false;
        family->sampled_axes[family->sampled_count++] = (int32_t)axis;
    }
    return true;
}

static bool unpack_members(Unpacker *unpacker, json_t *array, Model *model, PatchFamily *family) {
    Arena *arena = &model->run.arena;
    const ProblemInfo *info = &model->problem->info;
    size_t width = (size_t)family->sampled_count, count = json_array_size(array);
    const StoredTensor *positions = unpack_reals(unpacker, "family.positions", count, &width);
    if (!positions || count == 0)
        return unpack_fail(unpacker, "its family has no member");
    PatchSolution *members = ARENA_ARRAY(arena, PatchSolution, count);
    for (size_t i = 0; i < count; i++) {
        members[i] = (PatchSolution){.axis_count = info->domain.axis_count - family->sampled_count,
                                     .field_count = info->field_count};
        unpacker->prefix = format_member_prefix(unpacker->arena, i);
        bool is_valid = unpack_patch_tree(unpacker, json_array_get(array, i), arena, &members[i]);
        unpacker->prefix = nullptr;
        if (!is_valid || members[i].maps_bounds != members[0].maps_bounds)
            return unpack_fail(unpacker, "member %zu differs from the first in 'maps_bounds'", i);
    }
    family->members = members;
    family->member_count = count;
    family->positions = ARENA_COPY(arena, double, positions->reals, count *width);
    return true;
}

static bool unpack_boxes(Unpacker *unpacker, Arena *arena, PatchFamily *family) {
    size_t columns = 1 + 3 * (size_t)family->sampled_count;
    const StoredTensor *tensor = unpack_reals(unpacker, "family.boxes", ANY_ROWS, &columns);
    if (!tensor || tensor->shape[0] == 0)
        return unpack_fail(unpacker, "its family has no box");
    FamilyBox *boxes = ARENA_ARRAY(arena, FamilyBox, tensor->shape[0]);
    for (size_t i = 0; i < tensor->shape[0]; i++) {
        const double *row = tensor->reals + i * columns;
        bool valid =
            is_integer_in(row[0], 1, fmin(MAX_BOX_TERMS, INT32_MAX - (double)family->term_count));
        for (int k = 0; valid && k < family->sampled_count; k++) {
            const double *range = row + 1 + 3 * k;
            valid =
                is_interval(range) && (range[2] == 0 || (range[2] == 1 && range[1] / range[0] > 0));
            boxes[i].low[k] = range[0];
            boxes[i].high[k] = range[1];
            boxes[i].logarithmic_axes |= (uint32_t)(range[2] == 1) << k;
        }
        if (!valid)
            return unpack_fail(unpacker, "row %zu of 'family.boxes' is malformed", i);
        boxes[i].first_term = (int32_t)family->term_count;
        boxes[i].term_count = (int32_t)row[0];
        boxes[i].offset = family->coefficient_count;
        family->term_count += (size_t)row[0];
        family->coefficient_count += (size_t)(row[0] * row[0]);
    }
    family->boxes = boxes;
    family->box_count = tensor->shape[0];
    return true;
}

static bool unpack_terms(Unpacker *unpacker, Arena *arena, PatchFamily *family) {
    size_t columns = 1 + (size_t)family->sampled_count;
    const StoredTensor *tensor =
        unpack_reals(unpacker, "family.terms", family->term_count, &columns);
    const StoredTensor *coefficients =
        unpack_reals(unpacker, "family.coefficients", family->coefficient_count, nullptr);
    if (!tensor || !coefficients)
        return false;
    FamilyTerm *terms = ARENA_ARRAY(arena, FamilyTerm, family->term_count);
    for (size_t i = 0; i < family->term_count; i++) {
        const double *row = tensor->reals + i * columns;
        for (size_t k = 0; k < columns; k++)
            if (!is_integer_in(row[k], 0, k ? MAX_PATCH_DEGREE : (double)family->member_count - 1))
                return unpack_fail(unpacker, "row %zu of 'family.terms' is malformed", i);
        terms[i].member = (int32_t)row[0];
        for (size_t k = 1; k < columns; k++)
            terms[i].degrees[k - 1] = (uint8_t)row[k];
    }
    family->terms = terms;
    family->coefficients =
        ARENA_COPY(arena, double, coefficients->reals, family->coefficient_count);
    return true;
}

bool unpack_family(Unpacker *unpacker, json_t *json, Model *model) {
    Arena *arena = &model->run.arena;
    const ProblemInfo *info = &model->problem->info;
    PatchFamily *family = ARENA_NEW(arena, PatchFamily);
    if (!unpack_sampled_axes(json_object_get(json, "sampled_axes"), info, family) ||
        !patches_match_problem(json, info, info->domain.axis_count - family->sampled_count))
        return unpack_fail(unpacker, "its patches do not fit its problem");
    if (!unpack_members(unpacker, json_object_get(json, "members"), model, family) ||
        !unpack_boxes(unpacker, arena, family) || !unpack_terms(unpacker, arena, family))
        return false;
    Solution solution = {.patches = family->members, .family = family};
    model->run.solution = ARENA_COPY(arena, Solution, &solution, 1);
    return true;
}
