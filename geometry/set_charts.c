#include "geometry/set_charts.h"

static int count_space_dimensions(const Domain *domain, const Part *part) {
    int dimension = part->shape_dimension;
    for (int axis = 0; axis < domain->space_count; axis++)
        dimension += part_spans(part, axis);
    return dimension;
}

static void add_charts(Arena *arena, SetCharts *charts, const Part *part) {
    for (int i = 0; i < part->chart_count; i++) {
        Chart chart = part->charts[i];
        if (chart.kind != CHART_COLUMN)
            ARENA_PUSH(arena, SetChart, charts->items, charts->count) = (SetChart){part, chart};
        else
            for (chart.layer = 0; chart.layer < chart.layer_count; chart.layer++)
                ARENA_PUSH(arena, SetChart, charts->items, charts->count) = (SetChart){part, chart};
    }
}

SetCharts set_list_charts(Arena *arena, const Domain *domain, const Set *set) {
    Parts parts = set_resolve_parts(arena, domain, set);
    SetCharts charts = {0};
    for (int i = 0; i < parts.count; i++) {
        int dimension = count_space_dimensions(domain, &parts.items[i]);
        charts.dimension = dimension > charts.dimension ? dimension : charts.dimension;
    }
    for (int i = 0; i < parts.count; i++)
        if (count_space_dimensions(domain, &parts.items[i]) == charts.dimension)
            add_charts(arena, &charts, &parts.items[i]);
    return charts;
}

double set_chart_map_point(const Domain *domain, const SetChart *chart, const double *cube,
                           double weight, double *row) {
    const Part *part = chart->part;
    weight *= part_map_intervals(domain, part, cube, row);
    if (part->section.ball) {
        double unit[MAX_AXES];
        weight *= ball_section_map_smoothly(&part->section, cube, unit);
        part_write_ball_point(domain, part, unit, row);
        return weight * ball_section_get_measure(&part->section);
    }
    Vec point = {0};
    weight *= chart_map_point(&chart->chart, cube, &point);
    part_write_point(domain, part, point, row);
    part_write_normal(domain, part, point, row + domain->axis_count);
    return weight;
}
