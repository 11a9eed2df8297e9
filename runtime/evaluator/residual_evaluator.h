// The interface through which optimisers and estimators evaluate a network's residuals r and their
// Jacobian J. All arguments are host vectors, with the row order of batch.h. The parameters are the
// trained weights, which end with the unknowns.
//
// Operations are collective over the ranks unless stated otherwise. Once the thread pool is
// cancelled they return early, with NaN results.
#pragma once

#include "abi/solution.h"
#include "runtime/evaluator/adam_update.h"
#include "runtime/evaluator/batch.h"
#include "runtime/evaluator/loss_norm.h"

typedef struct ResidualEvaluator ResidualEvaluator;

// Rows of diag(row_scales) J by columns: values[parameter * stride + row - rows.begin]. `rows`
// consists of whole points.
typedef struct {
    Range rows;
    double *values;
    size_t stride;
} JacobianBlock;

typedef struct {
    // Makes changes to `weights` or `scalings` take effect.
    void (*commit_parameters)(ResidualEvaluator *evaluator);

    // After apply_update(), `weights` and the moments may be stale until this is called. May be
    // null.
    void (*synchronise_parameters)(ResidualEvaluator *evaluator);

    // Selects the rules for integrals. Each level doubles the nodes along a line; the first is 0.
    // Returns whether any kernel has an integral.
    bool (*set_quadrature_level)(ResidualEvaluator *evaluator, int level);

    // Runs any kernel of the set on this rank alone. `points` has rows of `width`, and `values`
    // receives kernel->output_count numbers for each.
    void (*evaluate_kernel)(ResidualEvaluator *evaluator, const Kernel *kernel,
                            const double *points, size_t width, size_t count, double *values);

    // r, before quadrature weights, scales and term weights.
    void (*compute_residuals)(ResidualEvaluator *evaluator, const BatchList *batches,
                              double *residuals);

    // Writes each batch's unweighted loss, and returns whether losses and gradient are finite. The
    // gradient of the weighted sum stays in the evaluator until one of the next two consumes it.
    bool (*compute_gradient)(ResidualEvaluator *evaluator, const BatchList *batches, LossNorm norm,
                             double *losses);
    void (*read_gradient)(ResidualEvaluator *evaluator, double *gradient);
    void (*apply_update)(ResidualEvaluator *evaluator, const AdamUpdate *update);

    // product = J^T vector.
    void (*apply_transpose)(ResidualEvaluator *evaluator, const BatchList *batches,
                            const double *vector, double *product);

    // The next three need kernels with a Jacobian. product = J direction.
    void (*apply_jacobian)(ResidualEvaluator *evaluator, const BatchList *batches,
                           const double *direction, double *product);

    // Writes 1 + unknown_count vectors of row_count: the squared norm of each row of J over the
    // networks' weights, and then its squared entry for each unknown.
    void (*compute_row_norms)(ResidualEvaluator *evaluator, const BatchList *batches,
                              double *squares);

    // Fills block.values, on this rank alone.
    void (*compute_jacobian)(ResidualEvaluator *evaluator, const BatchList *batches,
                             const double *row_scales, JacobianBlock block);

    // Releases what the evaluator's arena does not own. May be null.
    void (*destroy)(ResidualEvaluator *evaluator);
} ResidualOps;

struct ResidualEvaluator {
    const ResidualOps *ops;
    // If not null, only the Jacobian columns that it marks are required. The others are then
    // undefined in compute_jacobian(), and apply_jacobian() needs a direction that is 0 in them.
    const bool *column_mask;
    void *device; // the state of an implementation that wraps another by replacing `ops`
    ThreadPool *thread_pool;
    const ProblemInfo *info;
    const Layout *layout;
    const KernelSet *kernels;
    double *weights; // layout->weight_count of them
    Affine *scalings;
};

static inline size_t evaluator_get_parameter_count(const ResidualEvaluator *evaluator) {
    return evaluator->layout->trained_count;
}

// Copies and commits the parameters, or the weights and scalings of a window of the same layout.
void evaluator_set_parameters(ResidualEvaluator *evaluator, const double *parameters);
void evaluator_load_window(ResidualEvaluator *evaluator, const Window *window);

double *evaluator_copy_parameters(const ResidualEvaluator *evaluator, Arena *arena);

// Accepts null.
void evaluator_destroy(ResidualEvaluator *evaluator);

// The remaining functions forward to `ops`.

static inline void evaluator_commit_parameters(ResidualEvaluator *evaluator) {
    evaluator->ops->commit_parameters(evaluator);
}

static inline void evaluator_synchronise_parameters(ResidualEvaluator *evaluator) {
    if (evaluator->ops->synchronise_parameters)
        evaluator->ops->synchronise_parameters(evaluator);
}

static inline bool evaluator_set_quadrature_level(ResidualEvaluator *evaluator, int level) {
    return evaluator->ops->set_quadrature_level(evaluator, level);
}

static inline void evaluator_evaluate_kernel(ResidualEvaluator *evaluator, const Kernel *kernel,
                                             const double *points, size_t width, size_t count,
                                             double *values) {
    evaluator->ops->evaluate_kernel(evaluator, kernel, points, width, count, values);
}

static inline void evaluator_compute_residuals(ResidualEvaluator *evaluator,
                                               const BatchList *batches, double *residuals) {
    evaluator->ops->compute_residuals(evaluator, batches, residuals);
}

static inline bool evaluator_compute_gradient(ResidualEvaluator *evaluator,
                                              const BatchList *batches, LossNorm norm,
                                              double *losses) {
    return evaluator->ops->compute_gradient(evaluator, batches, norm, losses);
}

static inline void evaluator_read_gradient(ResidualEvaluator *evaluator, double *gradient) {
    evaluator->ops->read_gradient(evaluator, gradient);
}

static inline void evaluator_apply_update(ResidualEvaluator *evaluator, const AdamUpdate *update) {
    evaluator->ops->apply_update(evaluator, update);
}

static inline void evaluator_apply_transpose(ResidualEvaluator *evaluator, const BatchList *batches,
                                             const double *vector, double *product) {
    evaluator->ops->apply_transpose(evaluator, batches, vector, product);
}

static inline void evaluator_apply_jacobian(ResidualEvaluator *evaluator, const BatchList *batches,
                                            const double *direction, double *product) {
    evaluator->ops->apply_jacobian(evaluator, batches, direction, product);
}

static inline void evaluator_compute_row_norms(ResidualEvaluator *evaluator,
                                               const BatchList *batches, double *squares) {
    evaluator->ops->compute_row_norms(evaluator, batches, squares);
}

static inline void evaluator_compute_jacobian(ResidualEvaluator *evaluator,
                                              const BatchList *batches, const double *row_scales,
                                              JacobianBlock block) {
    evaluator->ops->compute_jacobian(evaluator, batches, row_scales, block);
}
