// Detects initial value problems, which can be solved in time windows.
#pragma once

#include "ir/problem.h"

Evolution evolution_analyse(Arena *arena, const Problem *problem);
