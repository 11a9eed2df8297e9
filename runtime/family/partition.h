// The k-d tree of interpolants over the sampled axes.
#pragma once

#include "runtime/family/interpolant.h"

// A split node keeps its interpolant, which serves until its children are more accurate.
typedef struct PartitionNode {
    Interpolant interpolant;
    struct PartitionNode *children[2]; // the second is NULL if the first only changes coordinates
    uint32_t polynomial_axes;          // which stay linear
} PartitionNode;

typedef struct {
    Arena arena;
    MemberPool *pool;
    PartitionNode *root;
    PartitionNode **nodes;
    int node_count;
} Partition;

// Its leaves end at the breakpoints.
Partition partition_create(MemberPool *pool);
void partition_free(Partition *partition);

// The leaf in which another term reduces the error most, after any splits; NULL if none needs one
// to reach `tolerance`.
Interpolant *partition_choose_leaf(Partition *partition, double tolerance);

typedef struct {
    double error;             // the root mean square over the sampled axes
    const Interpolant *worst; // which contributes most
} PartitionEstimate;

PartitionEstimate partition_estimate_error(const Partition *partition);

// A solution whose family has all members of the pool, which must have one. It points to their
// arrays.
const Solution *partition_export(Arena *arena, const Partition *partition);
