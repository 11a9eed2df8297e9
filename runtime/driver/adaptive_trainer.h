// Trains one objective by Gauss-Newton in short rounds. After each round it evaluates the residuals
// on validation points, keeps the best parameters, and moves or adds points if the network
// overfits.
#pragma once

#include "runtime/estimate/validation_residual.h"
#include "runtime/optim/gauss_newton.h"

// The trainer's state that carries over to the next training of the same time window.
typedef struct {
    double damping;        // 0 for the default
    double data_weight;    // the extra factor on data terms
    double input_gain;     // on the input weights of new neurons
    double condition_bias; // the logarithm of the extended conditions' weight over the others'
    int quadrature_level;
    bool is_adaptive; // whether points follow the residual
} WarmStart;

constexpr WarmStart COLD_START = {.data_weight = 1, .input_gain = 1};

typedef struct {
    Objective *objective;
    WarmStart warm_start;
    Sampling sampling;
    Random random;
    GaussNewton optimiser;
    LossWeighting weighting;
    double *term_factors; // on each term's point count
    bool needs_draw;
    long steps;
    int round_steps;
    double data_loss;
    int stagnant_data_rounds; // consecutive rounds that did not lower data_loss

    BatchList validation_batches, sketch;
    double *validation_residuals, *validation_losses;
    ValidationResidual validation, best_validation;
    Window best;
} AdaptiveTrainer;

// False after failing the solve. Close it in either case.
bool trainer_open(AdaptiveTrainer *trainer, Objective *objective, Sampling sampling,
                  WarmStart warm_start, Random random);
void trainer_close(AdaptiveTrainer *trainer);

StepStatus trainer_run_round(AdaptiveTrainer *trainer);

// Loads the parameters with the smallest validation residual.
void trainer_restore_best(AdaptiveTrainer *trainer);

// Switches to the next finer quadrature rules. If that raises the residual, later training uses
// them.
void trainer_check_quadrature(AdaptiveTrainer *trainer);
