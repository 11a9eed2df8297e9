// The thresholds of the automatic solver and of the error estimate. Errors are relative, residuals
// are scaled, and work is counted in floating-point operations.
#pragma once

#include "runtime/linalg/linear_solver.h"

typedef struct {
    // Networks. The first two are defaults for the settings that a problem does not give.
    Architecture network;              // for `train` blocks; the automatic solver picks the width
    Architecture gauss_newton_network; // for `train gauss_newton`
    double width_growth;               // the factor on the width at each refinement
    double min_width_growth;           // a smaller factor is not worth a refinement
    double max_output_norm;            // rescaling a field keeps its output weights below this

    // Points.
    double points_per_parameter;      // training points of a single equation
    double validation_per_parameter;  // validation points of an equation
    double max_point_factor;          // on the points of a term that overfits
    double max_primal_cost;           // of one step; a costlier network trains in the dual form
    double max_dual_entries;          // of the Jacobian in the dual form
    double max_dual_rows;             // of the equations in the dual form
    size_t sketch_rows_per_parameter; // with 4 times as many rows, the Gram matrix is subsampled
    size_t max_search_table_rows;     // the search uses a random subset of a longer table

    // Steps.
    int round_steps;            // between two evaluations on the validation points
    int trial_steps;            // for a new network; restarts get twice as many
    int fixed_unknown_steps;    // before those, with an eigenvalue held at its first guess
    int refinement_steps;       // for a widened network; half as many for each time window
    int window_steps;           // for a new time window
    int full_table_steps;       // on all rows of a long table, after the search
    int min_refinement_steps;   // a width is skipped unless time remains for this many
    int min_remaining_steps;    // the search stops unless time remains for this many
    double min_round_reduction; // of the residual over four rounds, or training stops

    // Termination.
    double time_limit;             // the default, in seconds
    double search_time_fraction;   // of the time limit; the remainder is for the diagnosis
    double work_unit;              // about a second on two cores
    double initial_tolerance;      // the default, relaxed with the cube of the work done
    double max_relaxed_tolerance;  // the bound on that relaxation
    double two_pass_tolerance;     // a smaller one enables the two-pass factorisation
    double converged_tolerance;    // the default bound on the error of a `converged` result
    double error_per_residual;     // assumed until it has been estimated
    double min_error_reduction;    // a refinement that gains less counts as stagnant
    int max_stagnant_rounds;       // refinements in a row; 1 once the error is below 1e-6
    int max_cheap_stagnant_rounds; // the same while little work is done and the error is large
    double max_error_correction;   // of an estimate, by the change between two refinements

    // High precision: a tolerance below two_pass_tolerance, and an error below the first of these.
    double high_precision_error;
    double max_condition_weight; // of the extended conditions, relative to the other terms

    // The trial of a shallow sine network.
    Architecture shallow_network;
    double shallow_input_gain;
    int min_shallow_axes;           // with fewer, it runs only for high precision
    double min_shallow_improvement; // on the best error, unless it meets the tolerance

    // Restarts and time marching.
    double rescaling_ratio; // of a Newton correction to a field's scale, for a restart at its size
    double restart_error;   // above it, new networks and time marching are tried
    double marching_stability; // an evolution with a larger stability constant is marched
    double roundoff_stability; // the same once the next two indicate rounding errors
    double roundoff_damping;   // relative damping below which rounding limits a step
    double roundoff_error;     // error above which that limit matters
    double window_error;       // the initial bound on the error of one time window

    // Measurements.
    double initial_data_weight; // of data terms, relative to the equations
    double min_data_weight;     // the lower bound when the misfit is noise
    double max_misfit_pattern;  // autocorrelated part of the misfit above which a fit fails
    double note_misfit_pattern; // the same, above which a note is given

    // The error estimate.
    size_t max_analysis_columns; // the parameters that are analysed when all would cost too much
    double correction_margin;    // on the Newton correction, which misses unresolved error
    double worst_case_fraction;  // of stability constant * residual that a rough residual causes
    double low_mode_fraction;    // a residual with more of its norm in low modes counts as smooth
    double roundoff_blind_stability; // stability constant at which the full worst case is assumed
    double stage_warning_error;      // `train` blocks end with a warning above this estimate

    // Uniqueness.
    double null_space_stability;          // a larger stability constant suggests a null space
    double stability_parameters_per_axis; // of the network in the stability analysis, up to 3 axes
    double min_contradiction;       // a smaller residual on a condition's set is no contradiction
    double null_space_residual;     // provided that the residual is below this
    double min_ill_posed_stability; // in the stability analysis, a smaller constant is well-posed
    double ill_posed_growth; // and so is one that exceeds the trained network's by a smaller factor
    double identifiability_tolerance; // an unknown is undetermined if the other parameters cancel
                                      // all but this fraction of its effect on the residuals
    double weak_identifiability; // the same, if the residuals allow it to change by its whole value
} PolicyParameters;

extern const PolicyParameters DEFAULT_POLICY;

// Whether a step on all parameters, with the usual number of points, is within max_primal_cost.
bool policy_is_primal_affordable(const PolicyParameters *policy, const LinearSolverOps *solver_ops,
                                 size_t parameter_count);

// The architecture that the settings give, completed from `defaults`.
Architecture architecture_from_settings(const Settings *settings, Architecture defaults);

// Marks the architecture's settings as given, except those that the user gave.
void architecture_to_settings(Architecture architecture, Settings *settings);
