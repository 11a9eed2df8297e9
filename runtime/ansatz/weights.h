// Initial weights of a network, and function-preserving changes of its width.
#pragma once

#include "abi/network.h"
#include "support/random.h"

// Xavier normal weights, zero biases, and Fourier features in pairs of sine and cosine.
void weights_initialise(const Layout *layout, Random random, double fourier_scale, double *weights);

// Copies a network into the first neurons of one that is at least as wide. The other neurons keep
// their incoming weights, and their outgoing weights are 0, so the function is unchanged. False
// if the architectures differ in anything but the width.
bool weights_widen(const Layout *narrow, const double *from, const Layout *wide, double *to);
bool weights_can_widen(Architecture narrow, Architecture wide);

// Multiplies the input layers by `gain` and gives them random biases, so that their neurons do not
// all switch at the centre of the domain.
void weights_scale_input_layers(const Layout *layout, Random random, double gain, double *weights);

// Makes `wide`, of twice the width, compute the tangent f(from) + f'(from) step of the narrow
// networks f, as the difference A f(from + a step) + B f(from + b step) with B = -amplitude. The
// truncation error is O(step^3 / amplitude^2), and rounding errors grow by `amplitude`. The problem
// must have no unknowns.
void weights_linearise(const Layout *narrow, const double *from, const double *step,
                       double amplitude, const Layout *wide, double *to);
