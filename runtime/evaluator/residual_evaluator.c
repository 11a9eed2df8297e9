#include "runtime/evaluator/residual_evaluator.h"

#include <string.h>

void evaluator_set_parameters(ResidualEvaluator *evaluator, const double *parameters) {
    memcpy(evaluator->weights, parameters,
           evaluator_get_parameter_count(evaluator) * sizeof *parameters);
    evaluator_commit_parameters(evaluator);
}

void evaluator_load_window(ResidualEvaluator *evaluator, const Window *window) {
    memcpy(evaluator->weights, window->weights, evaluator->layout->weight_count * sizeof(double));
    memcpy(evaluator->scalings, window->scalings,
           (size_t)scaling_count(evaluator->info) * sizeof(Affine));
    evaluator_commit_parameters(evaluator);
}

double *evaluator_copy_parameters(const ResidualEvaluator *evaluator, Arena *arena) {
    return ARENA_COPY(arena, double, evaluator->weights, evaluator_get_parameter_count(evaluator));
}

void evaluator_destroy(ResidualEvaluator *evaluator) {
    if (evaluator && evaluator->ops->destroy)
        evaluator->ops->destroy(evaluator);
}
