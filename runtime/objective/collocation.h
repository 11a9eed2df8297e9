// Draws a term's collocation points from its set, table or interface.
#pragma once

#include "runtime/evaluator/residual_evaluator.h"
#include "runtime/objective/feature_sampling.h"

typedef struct {
    const Term *term;
    const TermKernels *kernels;
    const Domain *domain;
    const Sampler *sampler;         // null for a table or an empty set
    const FeatureSampler *features; // null without small features
    int dimension;                  // of the manifold over which the residual varies
    size_t fixed_count;             // of a table or of isolated points, and else 0
} PointSource;

PointSource point_source_create(Arena *arena, const Domain *domain, const Term *term,
                                const TermKernels *kernels);

typedef struct {
    SampleMethod method;
    Random random;
    size_t count; // a table with more rows gives a random subset
    // Adaptive points get quadrature weights of density^-importance_exponent: 1 gives an unbiased
    // integral, and 0 equal weights.
    double importance_exponent;
} DrawRequest;

// Whether an adaptive draw of `count` points tests every small feature of the source.
bool point_source_covers_features(const PointSource *source, size_t count);

// Memory that successive draws reuse.
typedef struct {
    Arena *arena;
    double *points, *weights;
    size_t capacity;
} DrawBuffer;

// May find fewer points than requested, or none. False if memory is exhausted.
[[nodiscard]] bool point_source_draw(const PointSource *source, ResidualEvaluator *evaluator,
                                     DrawRequest request, DrawBuffer *buffer, Batch *batch);
