#include "model/input_features.h"

#include "ir/print.h"
#include "model/evaluation/cache.h"

const Expr *input_feature_parse(Model *model, const char *text) {
    const uint32_t allowed = 1U << SYMBOL_COORDINATE | 1U << SYMBOL_PARAM | CONTAINS_SWITCH;
    Diagnostics discarded = {0};
    Tensor stored;
    bool valid = text && model_compile_expression(model, text, &stored, &discarded) &&
                 stored.rank == 0 && !(stored.items[0]->contains & ~allowed);
    diagnostics_free(&discarded);
    return valid ? stored.items[0] : nullptr;
}

bool model_restore_input_features(Model *model, const char *const *texts, int count) {
    Problem *problem = model->problem;
    Arena arena = {0};
    ExprList features = {0};
    bool is_valid = true, differs = count != problem->info.input_feature_count;
    for (int i = problem->material_count; is_valid && i < count; i++) {
        bool is_same =
            texts[i] && i < problem->info.input_feature_count &&
            strcmp(texts[i], print_expr(&arena, problem, problem->input_features[i])) == 0;
        const Expr *feature =
            is_same ? problem->input_features[i] : input_feature_parse(model, texts[i]);
        ARENA_PUSH(&arena, const Expr *, features.items, features.count) = feature;
        is_valid = feature != nullptr;
        differs |= !is_same;
    }
    if (is_valid && differs) {
        problem->info.input_feature_count = problem->material_count;
        problem_add_input_features(problem, features);
        model->has_restored_features = true;
    }
    arena_free(&arena);
    return is_valid;
}

void model_inherit_input_features(Model *target, const Model *source) {
    const Problem *problem = source->problem;
    if (!source->has_restored_features ||
        problem->material_count != target->problem->material_count)
        return;
    Arena arena = {0};
    int count = problem->info.input_feature_count;
    const char **texts = ARENA_ARRAY(&arena, const char *, count);
    for (int i = 0; i < count; i++)
        texts[i] = print_expr(&arena, problem, problem->input_features[i]);
    model_restore_input_features(target, texts, count);
    target->expression_count = 0;
    arena_free(&arena);
}
