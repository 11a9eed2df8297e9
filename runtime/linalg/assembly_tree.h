// The elimination order of an ElementSystem's links. Each link joins two elements, so an order is a
// sequence of merges. It is greedy by the least mean fill (Rothberg and Eisenstat, 1998).
#pragma once

#include "runtime/linalg/element_system.h"

typedef struct {
    int children[2]; // an element, or element_count plus an earlier front
    int size, pivot_count;
    const int *traces;  // the shared row of each of its unknowns; the pivots come first
    int child_sizes[2]; // of their update matrices
    const int *maps[2]; // from each child's update matrix to the front

} Front;

typedef struct {
    Front *fronts;
    int front_count, max_size;

} AssemblyTree;

AssemblyTree assembly_tree_create(Arena *arena, const ElementSystem *system);
