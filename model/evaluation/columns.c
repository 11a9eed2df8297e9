#include "model/evaluation/columns.h"

#include "ir/modes.h"
#include "model/evaluation/cache.h"

#include <string.h>

bool tensor_check_evaluable(Tensor tensor, Diagnostics *diagnostics) {
    for (int i = 0; i < tensor.count; i++) {
        if (expr_has_symbol(tensor.items[i], SYMBOL_NORMAL))
            return report_error(diagnostics, (Span){0},
                                "`normal` and `dn` have no value at a plain point; write the "
                                "direction out, as in u_x, or integrate over the boundary");
        if (expr_has_symbol(tensor.items[i], SYMBOL_COLUMN))
            return report_error(diagnostics, (Span){0},
                                "a table's column has values only at its rows; use `interpolate`");
    }
    return true;
}

void columns_add(Arena *arena, Columns *columns, const char *name, const Expr *expr) {
    int count = columns->count;
    ARENA_PUSH(arena, const char *, columns->names, count) = name;
    ARENA_PUSH(arena, const Expr *, columns->exprs, columns->count) = expr;
}

bool model_compile_columns(Model *model, Arena *arena, const char *const *texts, int text_count,
                           Columns *columns, Diagnostics *diagnostics) {
    *columns = (Columns){0};
    const ProblemInfo *info = &model->problem->info;
    for (int field = 0; text_count == 0 && field < info->field_count; field++) {
        const Expr *expr = problem_field(model->problem, field);
        columns_add(arena, columns, info->fields[field].name,
                    model->mode > 1 ? expr_select_mode(model->problem->graph, expr, model->mode)
                                    : expr);
    }
    for (int i = 0; i < text_count; i++) {
        Tensor tensor;
        if (!model_compile_expression(model, texts[i], &tensor, diagnostics) ||
            !tensor_check_evaluable(tensor, diagnostics))
            return false;
        // An index binds tighter than an operator in the text.
        bool bracketed = tensor.rank > 0 && strpbrk(texts[i], "+-*/^");
        const char *name = bracketed ? arena_format(arena, "(%s)", texts[i]) : texts[i];
        for (int k = 0; k < tensor.count; k++)
            columns_add(arena, columns, component_name(arena, name, tensor, k), tensor.items[k]);
    }
    return true;
}
