// Locates the zero level sets of coordinate comparisons inside the domain, by Newton projection.
#pragma once

#include "ir/analysis/switches.h"

enum { MAX_LEVELS = 256 };

typedef struct {
    const Expr *level;
    Interpreter *interpreter; // of the level, then its derivative along every axis
    ProbePoints points;       // on the surface; none if it misses the domain or duplicates another
    int seam;                 // -1, or the periodic axis whose two ends meet here
} JumpSurface;

typedef struct {
    const JumpSurface *const *items;
    int count;
} JumpSurfaceList;

typedef struct {
    Switches switches;
    JumpSurface **items;
    int count;
    NodeMap positions; // in `items`, by comparison and by level
} JumpSurfaces;

JumpSurfaces *surfaces_create(const Probe *probe);

// Adds the surface of each comparison in the expression. Then call surfaces_locate, once.
void surfaces_add(JumpSurfaces *surfaces, const Expr *expr);
void surfaces_locate(JumpSurfaces *surfaces);

// The expression on the surface's positive (1) or negative (-1) side, with its fields as they are.
const Expr *surface_limit(JumpSurfaces *surfaces, const JumpSurface *surface, const Expr *expr,
                          int sign);

// Whether the one-sided limits differ anywhere by more than `fraction` of the expression's mean
// magnitude.
bool surface_has_jump(JumpSurfaces *surfaces, const JumpSurface *surface, const Expr *expr,
                      double fraction);

// Whether it depends on nothing but coordinates and params.
static inline bool surface_is_known(const JumpSurface *surface) {
    return !(surface->level->contains & ~(1U << SYMBOL_COORDINATE | 1U << SYMBOL_PARAM));
}

// Whether the surfaces coincide on more than a lower-dimensional intersection.
bool surfaces_overlap(const JumpSurfaces *surfaces, const JumpSurface *surface,
                      const JumpSurface *other);

// A level with the same zeros and signs, whose absolute value is smoothly periodic along every
// periodic axis; or nullptr if none is found.
const Expr *surface_periodic_level(const JumpSurfaces *surfaces, const JumpSurface *surface);
