#include "runtime/optim/optimiser.h"

StepStatus optimiser_run(Optimiser *optimiser, TrainingHooks hooks) {
    SolveContext *context = optimiser->objective->context;
    for (;;) {
        if (!hooks.prepare_step(hooks.context))
            return STEP_ABORTED;
        StepStatus status = optimiser->ops->take_step(optimiser);
        if (status != STEP_ACCEPTED)
            return context_is_cancelled(context) ? STEP_ABORTED : status;
        context_report_step(context, optimiser->ops->name, optimiser->loss);
        if (!hooks.finish_step(hooks.context) || context->halt != HALT_NONE)
            return STEP_ACCEPTED;
    }
}
