// The number of points of each term, and the sampling method.
#pragma once

#include "runtime/objective/collocation.h"

typedef struct {
    SampleMethod method;
    size_t counts[TERM_KIND_COUNT]; // for each term of the kind; 0 derives it from `interior_count`
    size_t interior_count;          // for a term over the whole domain
    double importance_exponent;     // as in a DrawRequest
    const double *term_factors;     // null, or a factor on each term's derived count
    bool ignores_features;          // otherwise half the points lie in small features
} Sampling;

// The user's settings, with `method` and `interior_count` as defaults.
Sampling sampling_from_settings(const Settings *settings, SampleMethod method,
                                size_t interior_count);

Sampling sampling_scale(Sampling sampling, double factor);

size_t sampling_count_points(Sampling sampling, const ProblemInfo *info, const PointSource *source,
                             int term_index);
