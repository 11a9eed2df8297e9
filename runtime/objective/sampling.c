#include "runtime/objective/sampling.h"

// A multiple of every vector width.
static constexpr size_t POINT_COUNT_MULTIPLE = 32;

Sampling sampling_from_settings(const Settings *settings, SampleMethod method,
                                size_t interior_count) {
    return (Sampling){.method = (SampleMethod)int_or(settings->sample.method, (int)method),
                      .counts = {[TERM_PDE] = (size_t)int_or(settings->sample.pde, 0),
                                 [TERM_BC] = (size_t)int_or(settings->sample.bc, 0),
                                 [TERM_IC] = (size_t)int_or(settings->sample.ic, 0)},
                      .interior_count = (size_t)int_or(settings->sample.pde, (int)interior_count)};
}

Sampling sampling_scale(Sampling sampling, double factor) {
    for (int kind = 0; kind < TERM_KIND_COUNT; kind++)
        sampling.counts[kind] = (size_t)ceil((double)sampling.counts[kind] * factor);
    sampling.interior_count = (size_t)ceil((double)sampling.interior_count * factor);
    return sampling;
}

size_t sampling_count_points(Sampling sampling, const ProblemInfo *info, const PointSource *source,
                             int term_index) {
    const Term *term = source->term;
    size_t given_count = sampling.counts[term->kind];
    if (source->fixed_count)
        return term->table && given_count && given_count < source->fixed_count
                   ? given_count
                   : source->fixed_count;
    if (given_count)
        return given_count;
    // Points on a face are a few times denser along each axis than interior points, but all the
    // conditions together get at most about as many as one equation.
    double interior_count = (double)sampling.interior_count;
    double count = interior_count;
    if (source->dimension < info->domain.axis_count) {
        int condition_count = 0;
        for (int i = 0; i < info->term_count; i++)
            condition_count += info->terms[i].kind == TERM_BC || info->terms[i].kind == TERM_IC;
        double face_factor =
            term->set->kind == SET_BOUNDARY || term->set->kind == SET_EXCEPT ? 2 : 1;
        count = 3 * face_factor *
                pow(interior_count, (double)source->dimension / info->domain.axis_count);
        count = fmin(count, interior_count * face_factor / (condition_count + 1));
    }
    count *= sampling.term_factors ? sampling.term_factors[term_index] : 1;
    return (size_t)ceil(count / POINT_COUNT_MULTIPLE) * POINT_COUNT_MULTIPLE;
}
