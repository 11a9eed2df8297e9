#include "abi/solution.h"

double solution_unknown(const ProblemInfo *info, const Solution *solution, int unknown) {
    if (solution->patches)
        return solution->unknowns[unknown];
    const Window *window = &solution->windows[0];
    Affine affine = window->scalings[scaling_of_unknown(info, unknown)];
    double raw = window->weights[solution->layout->first_unknown + (size_t)unknown];
    return bounded_value(affine.offset + affine.scale * raw, info->unknowns[unknown].low,
                         info->unknowns[unknown].high);
}

static const PatchSolution *copy_patches(Arena *arena, const PatchSolution *patches) {
    PatchSolution *copy = ARENA_COPY(arena, PatchSolution, patches, 1);
    copy->nodes = ARENA_COPY(arena, PatchNode, patches->nodes, patches->node_count);
    copy->cuts = ARENA_COPY(arena, PatchCut, patches->cuts, patches->cut_count);
    copy->cells = ARENA_COPY(arena, PatchCell, patches->cells, patches->cell_count);
    copy->values = ARENA_COPY(arena, double, patches->values, patches->value_count);
    return copy;
}

static const PatchFamily *copy_family(Arena *arena, const PatchFamily *family) {
    PatchFamily *copy = ARENA_COPY(arena, PatchFamily, family, 1);
    PatchSolution *members = ARENA_ARRAY(arena, PatchSolution, family->member_count);
    for (size_t i = 0; i < family->member_count; i++)
        members[i] = *copy_patches(arena, &family->members[i]);
    copy->members = members;
    copy->positions = ARENA_COPY(arena, double, family->positions,
                                 (size_t)family->sampled_count * family->member_count);
    copy->boxes = ARENA_COPY(arena, FamilyBox, family->boxes, family->box_count);
    copy->terms = ARENA_COPY(arena, FamilyTerm, family->terms, family->term_count);
    copy->coefficients = ARENA_COPY(arena, double, family->coefficients, family->coefficient_count);
    return copy;
}

Solution *solution_copy(Arena *arena, const ProblemInfo *info, const Solution *solution) {
    Solution *copy = ARENA_COPY(arena, Solution, solution, 1);
    if (solution->patches) {
        copy->family = solution->family ? copy_family(arena, solution->family) : nullptr;
        copy->patches =
            copy->family ? copy->family->members : copy_patches(arena, solution->patches);
        copy->unknowns = ARENA_COPY(arena, double, solution->unknowns, info->unknown_count);
        return copy;
    }
    copy->layout = layout_create(arena, info, solution->layout->architecture);
    copy->windows = ARENA_COPY(arena, Window, solution->windows, solution->window_count);
    for (int i = 0; i < copy->window_count; i++) {
        Window *window = &copy->windows[i];
        window->scalings = ARENA_COPY(arena, Affine, window->scalings, scaling_count(info));
        window->weights = ARENA_COPY(arena, double, window->weights, copy->layout->weight_count);
    }
    return copy;
}
