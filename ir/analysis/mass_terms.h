// The mass terms that turn a steady nonlinear problem into an evolution in pseudo-time.
#pragma once

#include "ir/problem.h"

// Whether the problem is steady and nonlinear, with neither unknowns, tables nor first guesses.
bool problem_needs_pseudo_time(Arena *arena, const Problem *problem);

// For each component r of an equation, +u or -u, where u is the field of its highest even
// derivative along one axis. The sign makes the evolution (mass term)_t + r = 0 dissipative. It is
// 0 for a component without such a derivative. Null if all are 0, or if the term is not an
// equation.
const Expr **term_find_mass_terms(Arena *arena, const Problem *problem, int term);
