// The JSON description and the C header of a shared object.
#pragma once

#include "backend/aot/object.h"

// The first bytes of every generated header, which distinguish it from a user's file.
#define OBJECT_HEADER_MARK "// Written by pdec "

const char *object_format_description(Arena *arena, const ObjectSpec *spec);

// `origin` is the name of the problem's file.
const char *object_format_header(Arena *arena, const ObjectSpec *spec, const char *origin);

// The fitted value, or the first guess if there is no solution.
static inline double object_get_unknown(const ObjectSpec *spec, int unknown) {
    const ProblemInfo *info = &spec->problem->info;
    return spec->solution ? solution_unknown(info, spec->solution, unknown)
                          : info->unknowns[unknown].guess;
}
