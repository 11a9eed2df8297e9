// The network written out as one expression, differentiated symbolically, and interpreted.
#pragma once

#include "tests/backend/kernel_fixture.h"

// Compares every residual with it, relative to the root mean square of the term's residuals.
void assert_kernels_match_interpreter(KernelFixture *fixture);
