// The values of field nodes for the batch interpreter, from either kind of solution.
#pragma once

#include "model/evaluation/batch_program.h"
#include "model/model.h"

// Rewrites the roots so that their field nodes stand for the polynomials of a patch solution that
// maps bounds. Other solutions need no rewrite.
void fields_apply_bounds(const Problem *problem, const Solution *solution, ExprList roots);

// Thread-safe.
void fields_read_patches(const ProblemInfo *info, const PatchSolution *patches,
                         const FieldGroup *group, const PointBlock *block);
void fields_read_family(const ProblemInfo *info, const PatchFamily *family, const FieldGroup *group,
                        const PointBlock *block);

// Each point is read from the window that holds it. Returns false after reporting an error.
bool fields_read_networks(Model *model, const Solution *solution, const FieldGroup *group,
                          const PointBlock *block, Diagnostics *diagnostics);
