#include "backend/aot/shared_object_text.h"
#include "io/json.h"
#include "ir/print.h"

static void set_expr(Arena *arena, json_t *object, const char *key, const Problem *problem,
                     const Expr *expr) {
    if (expr)
        json_object_set_new(object, key, json_from_text(print_expr(arena, problem, expr)));
}

static json_t *describe_term(Arena *arena, const Problem *problem, int index,
                             const ResidualExport *residual) {
    const Term *term = &problem->info.terms[index];
    json_t *inputs = json_array();
    for (int i = 0; i < residual->inputs.count; i++)
        json_array_append_new(inputs, json_from_text(residual->input_names[i]));
    json_t *object =
        json_pack("{so ss so si}", "label", json_from_text(term->label), "kind",
                  term_kind_name(term->kind), "inputs", inputs, "outputs", term->output_count);
    if (!term->table)
        json_object_set_new(object, "set",
                            json_from_text(print_set(arena, &problem->info.domain, term->set)));
    set_expr(arena, object, "where", problem, problem->terms[index].where);
    set_expr(arena, object, "weight", problem, problem->terms[index].weight);
    set_expr(arena, object, "interface", problem, problem->terms[index].level);
    if (residual->skip_reason)
        json_object_set_new(object, "left_out", json_from_text(residual->skip_reason));
    return object;
}

static void describe_params(json_t *description, const Problem *problem) {
    json_t *params = json_object(), *fixed = json_array(), *derived = json_array();
    for (const Param *param = problem->params; param < problem->params + problem->param_count;
         param++) {
        json_object_set_new(params, param->name, json_from_number(param->value));
        if (param->structural || param_is_derived(param))
            json_array_append_new(param->structural ? fixed : derived, json_from_text(param->name));
    }
    json_object_set_new(description, "params", params);
    json_object_set_new(description, "fixed_params", fixed);
    json_object_set_new(description, "derived_params", derived);
}

const char *object_format_description(Arena *arena, const ObjectSpec *spec) {
    const Problem *problem = spec->problem;
    const ProblemInfo *info = &problem->info;
    json_t *coordinates = json_array(), *bounds = json_array(), *fields = json_array();
    json_t *unknowns = json_object(), *terms = json_array();
    for (int i = 0; i < info->domain.axis_count; i++) {
        const Axis *axis = &info->domain.axes[i];
        json_array_append_new(coordinates, json_from_text(axis->name));
        json_array_append_new(bounds, json_pack("[ff]", axis->low, axis->high));
    }
    for (int i = 0; i < info->field_count; i++)
        json_array_append_new(fields, json_from_text(info->fields[i].name));
    for (int i = 0; i < info->unknown_count && info->eigenproblem.mode_count == 0; i++)
        json_object_set_new(unknowns, info->unknowns[i].name,
                            json_from_number(object_get_unknown(spec, i)));
    for (int i = 0; i < info->term_count; i++)
        json_array_append_new(terms, describe_term(arena, problem, i, &spec->residuals[i]));
    json_t *description =
        json_pack("{ss so so so so}", "pdec", PDEC_VERSION, "coordinates", coordinates, "bounds",
                  bounds, "fields", fields, "unknowns", unknowns);
    if (spec->solution && info->eigenproblem.mode_count > 0) {
        json_t *eigenvalues = json_array();
        for (int mode = 1; mode <= info->eigenproblem.mode_count; mode++)
            json_array_append_new(eigenvalues, json_from_number(object_get_unknown(spec, mode)));
        json_object_set_new(description, "eigenvalues", eigenvalues);
    }
    json_t *ranges = json_object();
    for (int i = 0; i < problem->unknown_function_count; i++) {
        const UnknownFunction *function = &problem->unknown_functions[i];
        json_object_set_new(ranges, function->name,
                            json_pack("[ff]", function->low, function->high));
    }
    json_object_set_new(description, "unknown_functions", ranges);
    describe_params(description, problem);
    json_object_set_new(description, "terms", terms);
    return json_to_text(arena, description, 17);
}
