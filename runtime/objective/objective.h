// The loss function of one network: its evaluator, its time window, and the points of each term.
#pragma once

#include "runtime/objective/region_probes.h"
#include "runtime/objective/sampling.h"
#include "runtime/objective/solve_context.h"

// An interval of the axis along which the problem evolves.
typedef struct {
    double low, high;
    const Window *previous; // provides the initial state; null if this window has the problem's own
    double junction;        // the end that it shares with `previous`
} TimeWindow;

typedef struct {
    SolveContext *context;
    Arena arena;
    ResidualEvaluator *evaluator;
    ResidualEvaluator *previous_evaluator; // holds time_window.previous
    Domain domain;                         // restricted to the time window
    TimeWindow time_window;
    LossNorm norm;
    // One source and one batch for each term. With a previous window, one more of each imposes
    // continuity of the state at the junction.
    PointSource *sources;
    BatchList batches;
    DrawBuffer draw_buffer;
    double *probes; // Sobol points of the domain, at which the fields are measured
    size_t probe_count;
    ProbeLayout probe_layout;
    bool restricts_analysis; // to max_analysis_columns parameters, even if all are affordable
    bool is_auxiliary; // its batches are not the problem's terms, so its losses are not published
} Objective;

// Covers the whole domain if `time_window` is null. The weights are random, the inputs standardised
// and the fields unscaled. Null after failing the solve.
Objective *objective_create(SolveContext *context, KernelRequest request,
                            const TimeWindow *time_window, Random random);
void objective_free(Objective *objective);

static inline bool objective_is_data_term(const Objective *objective, int batch_index) {
    return objective->sources[batch_index].term->table != nullptr;
}

// Whether the batch is a boundary or initial condition on more than isolated points.
static inline bool objective_is_extended_condition(const Objective *objective, int batch_index) {
    const PointSource *source = &objective->sources[batch_index];
    return (source->term->kind == TERM_BC || source->term->kind == TERM_IC) &&
           source->dimension > 0;
}

// Fills the objective's own batches or a copy of them. False after failing the solve.
bool objective_draw_points(Objective *objective, BatchList *batches, Sampling sampling,
                           Random random);

// Empty batches with the current scales and weights.
BatchList objective_copy_batches(const Objective *objective, Arena *arena);

// The residuals at the current parameters, in `arena`.
double *objective_compute_residuals(const Objective *objective, const BatchList *batches,
                                    Arena *arena);

// Writes each batch's unweighted loss unless `losses` is null, and returns the weighted sum.
double objective_compute_losses(const Objective *objective, const BatchList *batches,
                                const double *residuals, double *losses);

// The factors by which the loss becomes the sum of (factor * residual)^2. Norms other than the
// square use the weights of iteratively reweighted least squares.
void objective_compute_row_scales(const Objective *objective, const BatchList *batches,
                                  const double *residuals, double *row_scales);

// Stores the unweighted losses of the objective's batches in context->terms, in the problem's
// units.
void objective_publish_losses(const Objective *objective, const double *losses);

// Halts the solve at the first point whose residual or gradient is Inf or NaN. Does nothing after
// cancellation, which also produces NaN.
void objective_locate_non_finite(Objective *objective, const BatchList *batches);

Window objective_get_window(const Objective *objective);

// A row of the fields' values for each probe.
double *objective_evaluate_fields(const Objective *objective, Arena *arena);

// Copies the function and the scalings of a network that is no wider. False if the architectures
// differ in another way.
bool objective_transfer_window(Objective *objective, const Layout *layout, const Window *window);

// The same for a solution of one window. False for any other, and for null.
bool objective_warm_start(Objective *objective, const Solution *start);
