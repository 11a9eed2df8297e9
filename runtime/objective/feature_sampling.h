// Importance sampling of the small features that the compiler has located in a term's data. Half of
// the term's points lie in the features' boxes, and quadrature weights undo that concentration.
#pragma once

#include "abi/problem_info.h"
#include "geometry/sampler.h"

typedef struct FeatureSampler FeatureSampler;

// `domain` may be a time window of the problem's. Null if no feature of the term meets its set
// there.
const FeatureSampler *feature_sampler_create(Arena *arena, const ProblemInfo *info, int term,
                                             const Domain *domain, const Sampler *set_sampler);

// Writes at most half of `total_count` points, and returns their number.
size_t feature_sampler_draw(const FeatureSampler *sampler, SampleMethod method, Random random,
                            size_t total_count, double *points);

// The density of the points, relative to a uniform one, if the other half are uniform.
double feature_sampler_get_density(const FeatureSampler *sampler, const double *point);

// Whether a draw of `total_count` points is dense enough to detect every feature.
bool feature_sampler_covers(const FeatureSampler *sampler, size_t total_count);
