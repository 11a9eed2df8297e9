// A full Gauss-Newton step, free of the network's curvature.
//
// Near a solution, curvature keeps the damping of training far above the rounding level, although
// the linearised network could lower the residual a hundredfold. This step solves for the best
// function of that tangent space, and represents it by a network of twice the width. Further
// training gains nothing there.
#pragma once

#include "runtime/driver/search.h"

// The result has no windows if the step does not apply to the best candidate, or does not lower its
// error.
Candidate tangent_step_take(Search *search);
