#include "runtime/objective/policy_parameters.h"

#include "runtime/objective/solve_context.h"

const PolicyParameters DEFAULT_POLICY = {
    .network = {NETWORK_GATED, 4, 32, ACTIVATION_TANH, 0},
    .gauss_newton_network = {NETWORK_GATED, 3, 20, ACTIVATION_TANH, 0},
    .width_growth = 1.35,
    .min_width_growth = 1.15,
    .max_output_norm = 100,

    .points_per_parameter = 1.5,
    .validation_per_parameter = 3,
    .max_point_factor = 3,
    .max_primal_cost = 1.9e11,
    .max_dual_entries = 1.5e7,
    .max_dual_rows = 2000,
    .sketch_rows_per_parameter = 4,
    .max_search_table_rows = 4096,

    .round_steps = 5,
    .trial_steps = 40,
    .fixed_unknown_steps = 20,
    .refinement_steps = 150,
    .window_steps = 40,
    .full_table_steps = 15,
    .min_refinement_steps = 50,
    .min_remaining_steps = 15,
    .min_round_reduction = 1.6,

    .time_limit = 50,
    .search_time_fraction = 0.97,
    .work_unit = 1.5e11,
    .initial_tolerance = 2e-8,
    .max_relaxed_tolerance = 5e-5,
    .two_pass_tolerance = 1e-8,
    .converged_tolerance = 5e-3,
    .error_per_residual = 30,
    .min_error_reduction = 1.5,
    .max_stagnant_rounds = 3,
    .max_cheap_stagnant_rounds = 8,
    .max_error_correction = 10,

    .high_precision_error = 1e-4,
    .max_condition_weight = 100,

    .shallow_network = {NETWORK_MLP, 1, 32, ACTIVATION_SIN, 0},
    .shallow_input_gain = 3,
    .min_shallow_axes = 4,
    .min_shallow_improvement = 100,

    .rescaling_ratio = 100,
    .restart_error = 2e-2,
    .marching_stability = 1e5,
    .roundoff_stability = 1e3,
    .roundoff_damping = 1e-16,
    .roundoff_error = 1e-5,
    .window_error = 1e-3,

    .initial_data_weight = 1e3,
    .min_data_weight = 1e-7,
    .max_misfit_pattern = 0.1,
    .note_misfit_pattern = 0.01,

    .max_analysis_columns = 1000,
    .correction_margin = 2,
    .worst_case_fraction = 0.01,
    .low_mode_fraction = 0.5,
    .roundoff_blind_stability = 1e6,
    .stage_warning_error = 0.1,

    .null_space_stability = 3e6,
    .stability_parameters_per_axis = 300,
    .min_contradiction = 1e-5,
    .null_space_residual = 1e-5,
    .min_ill_posed_stability = 1e4,
    .ill_posed_growth = 30,
    .identifiability_tolerance = 3e-6,
    .weak_identifiability = 1e-3,
};

bool policy_is_primal_affordable(const PolicyParameters *policy, const LinearSolverOps *solver_ops,
                                 size_t parameter_count) {
    size_t row_count = (size_t)(policy->points_per_parameter * (double)parameter_count);
    return solver_ops->estimate_cost(row_count, parameter_count) <= policy->max_primal_cost;
}

Architecture architecture_from_settings(const Settings *settings, Architecture defaults) {
    return (Architecture){
        (NetworkKind)int_or(settings->network.kind, (int)defaults.kind),
        int_or(settings->network.depth, defaults.depth),
        int_or(settings->network.width, defaults.width),
        (Activation)int_or(settings->network.activation, (int)defaults.activation),
        int_or(settings->network.fourier, defaults.fourier)};
}

void architecture_to_settings(Architecture architecture, Settings *settings) {
    choose_int(&settings->network.kind, (int)architecture.kind);
    choose_int(&settings->network.depth, architecture.depth);
    choose_int(&settings->network.width, architecture.width);
    choose_int(&settings->network.activation, (int)architecture.activation);
}
