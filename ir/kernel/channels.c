#include "ir/kernel/channels.h"

#include <math.h>
#include <stdlib.h>

// A difference below this fraction of its operands is treated as rounding error.
static const double CANCELLATION_TOLERANCE = 1e-13;

static Summand *find_summand(Operator op, Partial partial) {
    for (int i = 0; i < op.count; i++)
        if (partial_compare(op.summands[i].partial, partial) == 0)
            return &op.summands[i];
    return nullptr;
}

// `op` less the multiple of `channel` that removes the channel's pivot.
static Operator eliminate(Arena *arena, Operator op, Operator channel) {
    const Summand *shared = find_summand(op, channel.summands[0].partial);
    if (!shared)
        return op;
    double factor = shared->coefficient;
    Operator rest = {ARENA_ARRAY(arena, Summand, op.count + channel.count), 0};
    for (int i = 0; i < op.count; i++) {
        Summand summand = op.summands[i];
        const Summand *other = find_summand(channel, summand.partial);
        double left = summand.coefficient - (other ? factor * other->coefficient : 0);
        if (fabs(left) > CANCELLATION_TOLERANCE * fabs(summand.coefficient))
            rest.summands[rest.count++] = (Summand){summand.partial, left};
    }
    for (int i = 0; i < channel.count; i++)
        if (!find_summand(op, channel.summands[i].partial))
            rest.summands[rest.count++] =
                (Summand){channel.summands[i].partial, -factor * channel.summands[i].coefficient};
    return rest;
}

static Operator normalise_pivot(Arena *arena, Operator op) {
    Summand *summands = ARENA_COPY(arena, Summand, op.summands, op.count);
    for (int i = 1; i < op.count; i++)
        if (fabs(summands[i].coefficient) > fabs(summands[0].coefficient)) {
            Summand larger = summands[i];
            summands[i] = summands[0];
            summands[0] = larger;
        }
    for (int i = op.count - 1; i >= 0; i--)
        summands[i].coefficient /= summands[0].coefficient;
    return (Operator){summands, op.count};
}

// The operator that the product rule pairs with one derivative of the other factor along `axis`.
static Operator lower_order(Arena *arena, Operator op, int axis) {
    Operator result = {0};
    for (int i = 0; i < op.count; i++) {
        Partial partial = op.summands[i].partial;
        Partial rest = {0};
        int power = 0;
        for (int k = 0; k < partial.order; k++)
            if (partial.axes[k] != axis || power++ > 0)
                rest = partial_along(rest, partial.axes[k]);
        if (power > 0)
            ARENA_PUSH(arena, Summand, result.summands, result.count) =
                (Summand){rest, power * op.summands[i].coefficient};
    }
    return result;
}

typedef struct {
    Arena *arena;
    Operator channels[MAX_CHANNELS];
    int count;
} Basis;

static bool add_to_basis(Basis *basis, Operator required) {
    Operator rest = required;
    for (int i = 0; i < basis->count; i++)
        rest = eliminate(basis->arena, rest, basis->channels[i]);
    if (rest.count == 0)
        return true;
    if (basis->count == MAX_CHANNELS)
        return false;
    rest = normalise_pivot(basis->arena, rest);
    for (int i = 0; i < basis->count; i++)
        basis->channels[i] = eliminate(basis->arena, basis->channels[i], rest);
    basis->channels[basis->count++] = rest;

    AxisMask axes = 0;
    for (int i = 0; i < required.count; i++)
        for (int k = 0; k < required.summands[i].partial.order; k++)
            axes |= (AxisMask)1 << required.summands[i].partial.axes[k];
    for (int axis = 0; axis < MAX_AXES; axis++)
        if ((axes >> axis & 1U) && !add_to_basis(basis, lower_order(basis->arena, required, axis)))
            return false;
    return true;
}

static int compare_pivots(const void *a, const void *b) {
    return partial_compare(((const Operator *)a)->summands[0].partial,
                           ((const Operator *)b)->summands[0].partial);
}

const ChannelSpace *channels_spanning(Arena *arena, const Operator *required, int required_count) {
    Basis basis = {.arena = arena};
    add_to_basis(&basis, (Operator){&(Summand){.coefficient = 1}, 1});
    for (int i = 0; i < required_count; i++)
        if (!add_to_basis(&basis, required[i]))
            return nullptr;
    qsort(basis.channels, (size_t)basis.count, sizeof *basis.channels, compare_pivots);

    ChannelSpace *space = ARENA_NEW(arena, ChannelSpace);
    space->channels = ARENA_COPY(arena, Operator, basis.channels, basis.count);
    space->count = basis.count;
    for (int i = 0; i < basis.count; i++)
        for (int k = 0; k < basis.channels[i].count; k++)
            if (basis.channels[i].summands[k].partial.order > space->order)
                space->order = basis.channels[i].summands[k].partial.order;
    return space;
}

int channel_of_pivot(const ChannelSpace *space, Partial partial) {
    for (int i = 0; i < space->count; i++)
        if (partial_compare(space->channels[i].summands[0].partial, partial) == 0)
            return i;
    return -1;
}

bool channels_equal(const ChannelSpace *a, const ChannelSpace *b) {
    if (a->count != b->count)
        return false;
    for (int i = 0; i < a->count; i++) {
        Operator left = a->channels[i];
        Operator right = b->channels[i];
        if (left.count != right.count ||
            partial_compare(left.summands[0].partial, right.summands[0].partial) != 0)
            return false;
        for (int k = 0; k < left.count; k++) {
            const Summand *same = find_summand(right, left.summands[k].partial);
            if (!same || same->coefficient != left.summands[k].coefficient)
                return false;
        }
    }
    return true;
}
