#include "model/function_band.h"

#include <cblas.h>
#include <math.h>

const FunctionBand *function_band_create(Arena *arena, const Model *model, int index) {
    const UnknownFunction *function = &model->problem->unknown_functions[index];
    const UnknownEstimate *coefficients = model->run.summary.unknowns + function->first;
    const ErrorModes *modes = &model->run.error_modes;
    int count = model->problem->info.unknowns[function->first].coefficient_count;
    FunctionBand *band = ARENA_NEW(arena, FunctionBand);
    double *basis = ARENA_ARRAY(arena, double, count);
    for (int i = 0; i < BAND_POINT_COUNT; i++) {
        double fraction = (double)i / (BAND_POINT_COUNT - 1), error = 0;
        band->arguments[i] =
            function->low + (function->high - function->low) * i / (BAND_POINT_COUNT - 1);
        for (int j = 0; j < count; j++) {
            basis[j] = cos(j * acos(2 * fraction - 1));
            band->values[i] += basis[j] * coefficients[j].value;
        }
        for (int k = 0; k < modes->noise_mode_count; k++)
            error = hypot(error, cblas_ddot(count, basis, 1,
                                            modes->unknown_changes +
                                                function->first * modes->noise_mode_count + k,
                                            modes->noise_mode_count));
        band->standard_errors[i] =
            modes->noise_mode_count > 0 && coefficients->determined ? error : NAN;
    }
    return band;
}
