#include "ir/analysis/probe.h"

#include "abi/network.h"
#include "geometry/sampler.h"

static double read_synthetic_field(FieldReader *reader, int field, Partial partial, int side,
                                   const double *arguments, int argument_count) {
    (void)side;
    const Probe *probe = (const Probe *)reader;
    Random random = {(uint64_t)field};
    for (int i = 0; i < partial.order; i++)
        random = random_branch(random, partial.axes[i]);
    double phase = 2 * M_PI * random_uniform(&random);
    for (int i = 0; i < argument_count; i++) {
        const Axis *axis = &probe->domain->axes[i];
        if (!axis->periodic)
            phase += (1 + 2 * random_uniform(&random)) * arguments[i] / (axis->high - axis->low);
    }
    double value = 0.6 + 0.3 * sin(phase);
    const Field *bounds = &probe->problem->info.fields[field];
    return partial.order ? value : bounded_value(value, bounds->low, bounds->high);
}

Probe *probe_create(Arena *arena, const Problem *problem) {
    const ProblemInfo *info = &problem->info;
    double *params = ARENA_ARRAY(arena, double, problem->param_count);
    for (int i = 0; i < problem->param_count; i++)
        params[i] = problem->params[i].value;
    double *unknowns = ARENA_ARRAY(arena, double, info->unknown_count);
    for (int i = 0; i < info->unknown_count; i++)
        unknowns[i] = info->unknowns[i].guess;
    Probe *probe = ARENA_NEW(arena, Probe);
    *probe = (Probe){{read_synthetic_field},
                     arena,
                     problem,
                     &info->domain,
                     {.params = params,
                      .unknowns = unknowns,
                      .fields = &probe->reader,
                      .domain = &info->domain,
                      .work_left = graph_work_left(problem->graph)}};
    return probe;
}

ProbePoints probe_points(const Probe *probe, const Set *set, int count) {
    static const Set everywhere = {.kind = SET_DOMAIN};
    int width = domain_point_width(probe->domain);
    const Sampler *sampler = sampler_create(probe->arena, probe->domain, set ? set : &everywhere);
    if (!sampler)
        return (ProbePoints){.width = width};
    if (sampler_dimension(sampler) == 0 && sampler_point_count(sampler) < (size_t)count)
        count = (int)sampler_point_count(sampler);
    double *rows = ARENA_ARRAY(probe->arena, double, count *width);
    sampler_draw_points(sampler, SAMPLE_SOBOL, (Random){1}, (size_t)count, rows);
    return (ProbePoints){rows, count, width};
}

Environment probe_environment(const Probe *probe, const double *point) {
    Environment environment = probe->environment;
    environment.coordinates = point;
    environment.normal = point + probe->domain->axis_count;
    return environment;
}

void probe_run(const Probe *probe, Interpreter *interpreter, const double *point, double *values) {
    Environment environment = probe_environment(probe, point);
    interpreter_run(interpreter, &environment, values);
}

double *probe_values(const Probe *probe, const Expr *expr, ProbePoints points) {
    Arena scratch = {0};
    Interpreter *interpreter = interpreter_create(&scratch, &expr, 1);
    double *values = ARENA_ARRAY(probe->arena, double, points.count);
    for (int i = 0; i < points.count; i++)
        probe_run(probe, interpreter, point_at(points, i), &values[i]);
    arena_free(&scratch);
    return values;
}

int order_along(Partial partial, AxisMask axes) {
    int order = 0;
    for (int i = 0; i < partial.order; i++)
        order += (axes & axis_bit(partial.axes[i])) != 0;
    return order;
}
