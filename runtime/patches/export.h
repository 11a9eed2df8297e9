// Converts discretisations to a PatchSolution.
#pragma once

#include "runtime/patches/discretisation.h"

// Of an eigenproblem, the cells' first modes.
const PatchSolution *patches_export(Arena *arena, const Discretisation *discretisation);

// Returns the degree of a part of a leaf, and writes its coefficients unless `values` is NULL.
typedef int CellWriter(const void *context, const TreeNode *leaf, int part, double *values);

// `header` has the counts of axes and fields, and the range of any axis that the tree lacks.
const PatchSolution *patches_export_tree(Arena *arena, const PatchTree *tree, PatchSolution header,
                                         CellWriter *write_values, const void *context);

// Joins windows that follow one another along `axis`. Between the last and `end` there is no cell.
const PatchSolution *patches_join_windows(Arena *arena, const PatchSolution *const *windows,
                                          int count, int axis, double end);
