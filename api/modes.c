// Entry points for the modes of an eigenproblem.
#include "api/call.h"
#include "model/evaluation/cache.h"

#include <math.h>

int pdec_get_mode_count(const pdec_model *model) {
    return model->problem->info.eigenproblem.mode_count;
}

pdec_eigenvalue pdec_get_eigenvalue(const pdec_model *model, int mode) {
    if (!model_is_solved(model) || mode < 1 || mode > pdec_get_mode_count(model))
        return (pdec_eigenvalue){NAN, NAN};
    UnknownEstimate estimate = model->run.summary.unknowns[mode];
    return (pdec_eigenvalue){estimate.value, estimate.standard_error};
}

static bool select_mode(Model *model, int mode, Diagnostics *diagnostics) {
    int count = pdec_get_mode_count(model);
    if (mode != 0 && count == 0)
        return report_error(diagnostics, (Span){0},
                            "there is no mode %d, since the problem has no `eigenvalue`", mode);
    if (mode < 0 || mode > count)
        return report_error(diagnostics, (Span){0},
                            "there is no mode %d: they are counted from 1 to %d", mode, count);
    if (mode != model->mode)
        cache_forget_expressions(model->cache);
    model->mode = mode;
    return true;
}

bool pdec_set_mode(pdec_model *model, int mode, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, select_mode(model, mode, &call.diagnostics));
}
