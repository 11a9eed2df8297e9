#pragma once

#include <stddef.h>

// States an invariant to the optimiser and the static analyser. UBSan checks it.
#define ASSUME(condition) ((condition) ? (void)0 : unreachable())
