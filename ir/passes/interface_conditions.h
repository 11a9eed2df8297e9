// Derives the transmission conditions of an equation on a material interface.
//
// As a distribution, the equation has a surface delta from each flux that jumps and from each
// second derivative of a field whose gradient jumps. The condition is that these cancel.
#pragma once

#include "ir/analysis/surfaces.h"

typedef struct {
    JumpSurfaces *surfaces;
    const JumpSurface *surface;
    int number; // its position in Problem.input_features
} Interface;

// `factor` times the divergence of a flux that jumps on the interface.
typedef struct {
    const Expr *factor;
    const Expr *normal_flux; // the flux times the gradient of the level
} FluxPart;

// One component of an equation: such divergences, and the rest.
typedef struct {
    FluxPart *fluxes;
    int flux_count;
    const Expr *rest;
} SplitEquation;

// Appends the component's conditions, without duplicates. Returns nullptr, or the reason why no
// jump in a field's gradient can balance the flux jump.
const char *interface_conditions(Interface interface, SplitEquation equation, ExprList *conditions);
