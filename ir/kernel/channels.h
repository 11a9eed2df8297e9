// The derivative channels (Taylor-mode coefficients) that a network call propagates.
//
// A channel is a linear combination of partial derivatives. A call's channels are a basis of the
// smallest space that contains every combination that the residual reads and is closed under the
// product rule. So a Laplacian is one channel, and so is u_t - u_xx.
#pragma once

#include "ir/expr.h"

enum { MAX_CHANNELS = 256 };

typedef struct {
    Partial partial;
    double coefficient;
} Summand;

typedef struct {
    Summand *summands;
    int count;
} Operator;

// In reduced row echelon form: a channel's first summand, its pivot, has coefficient 1 and occurs
// in no other channel. A function of the channels can therefore be evaluated with each pivot
// replaced by its channel and every other partial by 0. Channel 0 is the value.
typedef struct {
    const Operator *channels;
    int count;
    int order; // the highest
} ChannelSpace;

// Returns nullptr if it would pass MAX_CHANNELS.
const ChannelSpace *channels_spanning(Arena *arena, const Operator *required, int required_count);

// The channel whose pivot this is, or -1.
int channel_of_pivot(const ChannelSpace *space, Partial partial);

bool channels_equal(const ChannelSpace *a, const ChannelSpace *b);
