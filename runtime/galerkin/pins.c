#include "runtime/galerkin/pins.h"

#include "runtime/galerkin/cell_basis.h"

#include <string.h>

static void add_pin(Arena *arena, const HybridMesh *mesh, Pin pin, const double *point,
                    PinList *list) {
    CutNode node = {.weight = 1};
    memcpy(node.x, point, (size_t)mesh->space_count * sizeof *point);
    memcpy(pin.point, node.x, sizeof pin.point);
    for (int i = 0; i < mesh->cell_count && !pin.cell; i++)
        if (part_touches(mesh->cells[i]->leaf, mesh->cells[i]->part, pin.point,
                         (1U << mesh->space_count) - 1))
            pin.cell = mesh->cells[i];
    list->is_valid &= pin.cell != nullptr;
    if (!pin.cell)
        return;
    pin.basis = cell_tabulate(arena, pin.cell,
                              points_copy_rule(arena, mesh->space_count, (CutRule){&node, 1}));
    for (int k = 0; k < pin.cell->size; k++)
        pin.basis[k] = pin.basis[k * POINTWISE_TILE];
    ARENA_PUSH(arena, Pin, list->items, list->count) = pin;
}

PinList pins_create(Arena *arena, const HybridMesh *mesh, const double *gauge_point) {
    const PatchProblem *problem = mesh->problem;
    PinList list = {.is_valid = true};
    for (const PatchTerm *term = problem->terms; term < problem->terms + problem->term_count;
         term++) {
        if (term->kind != PATCH_TERM_POINTS)
            continue;
        list.is_valid &= term->entry_count == term->component_count && term->guard == NO_GUARD;
        for (int k = 0; k < term->entry_count && list.is_valid; k++) {
            const PatchChannel *channel = &term->channels[term->entries[k].channel];
            list.is_valid = term->entries[k].component == k &&
                            channel_get_space_order(channel, MAX_SOLUTION_AXES) == 0;
            for (int i = 0; i < term->point_count; i++)
                add_pin(arena, mesh, (Pin){.term = term, .component = k, .field = channel->field},
                        term->points + 2 * i * mesh->space_count, &list);
        }
    }
    for (int field = 0; field < mesh->field_count; field++)
        if (problem->fields[field].has_free_constant)
            add_pin(arena, mesh, (Pin){.field = field}, gauge_point, &list);
    return list;
}

double pin_get_deviation(const HybridMesh *mesh, const Pin *pin, const double *vector,
                         double time) {
    double value = 0;
    for (int k = 0; k < count_coefficients(mesh, pin->cell, pin->field); k++)
        value += pin->basis[k] * vector[locate_coefficients(pin->cell, pin->field) + k];
    const PatchTerm *term = pin->term;
    if (!term)
        return value;
    Arena scratch = {0};
    int axis_count = mesh->problem->info->domain.axis_count;
    double *inputs =
        ARENA_ARRAY(&scratch, double, (2 * axis_count + term->channel_count) * POINTWISE_TILE);
    double *outputs = ARENA_ARRAY(&scratch, double, term->kernel->output_count *POINTWISE_TILE);
    for (int axis = 0; axis < axis_count; axis++)
        inputs[axis * POINTWISE_TILE] = axis < mesh->space_count ? pin->point[axis] : time;
    inputs[(2 * axis_count + term->entries[pin->component].channel) * POINTWISE_TILE] = value;
    term->kernel->function(inputs, outputs, POINTWISE_TILE);
    value = outputs[pin->component * POINTWISE_TILE] /
            outputs[(term->component_count + pin->component) * POINTWISE_TILE];
    arena_free(&scratch);
    return value;
}
