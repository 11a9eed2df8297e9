// The points at which fields are measured. A field that has a region is measured only there.
#pragma once

#include "abi/problem_info.h"
#include "support/arena.h"

// Probe i lies in region i % period. The whole domain counts as a region if a field has no other.
typedef struct {
    size_t period, field_count;
    const size_t *field_regions;
} ProbeLayout;

// Writes `count` Sobol points, as rows of domain_point_width().
ProbeLayout probes_draw(Arena *arena, const ProblemInfo *info, const Domain *domain, size_t count,
                        double *points);

// The probe near `probe`, among the first `count`, that lies in the field's region.
size_t probes_find_in_region(ProbeLayout layout, size_t field, size_t probe, size_t count);

// `values` has a row of fields for each probe. Replaces each value outside its field's region.
void probes_restrict_values(ProbeLayout layout, size_t count, double *values);
