#include "runtime/objective/region_probes.h"

#include "geometry/sampler.h"

ProbeLayout probes_draw(Arena *arena, const ProblemInfo *info, const Domain *domain, size_t count,
                        double *points) {
    size_t field_count = (size_t)info->field_count, period = 0;
    size_t *field_regions = ARENA_ARRAY(arena, size_t, field_count);
    const Shape **regions = ARENA_ARRAY(arena, const Shape *, field_count + 1);
    for (size_t field = 0; field < field_count; field++) {
        regions[period] = info->fields[field].region;
        while (regions[field_regions[field]] != regions[period])
            field_regions[field]++;
        period += field_regions[field] == period;
    }
    period += period == 0;
    Arena scratch = {0};
    size_t width = (size_t)domain_point_width(domain);
    double *drawn = ARENA_ARRAY(&scratch, double, count *width);
    for (size_t region = 0; region < period; region++) {
        Set *set = ARENA_NEW(&scratch, Set);
        *set = (Set){.kind = regions[region] ? SET_REGION : SET_DOMAIN, .shape = regions[region]};
        sampler_draw_points(sampler_create(&scratch, domain, set), SAMPLE_SOBOL, (Random){}, count,
                            drawn);
        for (size_t i = region; i < count; i += period)
            memcpy(points + i * width, drawn + i / period * width, width * sizeof *points);
    }
    arena_free(&scratch);
    return (ProbeLayout){period, field_count, field_regions};
}

size_t probes_find_in_region(ProbeLayout layout, size_t field, size_t probe, size_t count) {
    size_t found = probe - probe % layout.period + layout.field_regions[field];
    if (found < count)
        return found;
    return found >= layout.period ? found - layout.period : probe;
}

void probes_restrict_values(ProbeLayout layout, size_t count, double *values) {
    for (size_t probe = 0; probe < count && layout.period > 1; probe++)
        for (size_t field = 0; field < layout.field_count; field++)
            values[probe * layout.field_count + field] =
                values[probes_find_in_region(layout, field, probe, count) * layout.field_count +
                       field];
}
