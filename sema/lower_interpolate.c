// `interpolate`: a column as a function of the coordinates, or of another column at any expression.
#include "sema/lower.h"
#include "sema/spline.h"

static ColumnUse *get_column_argument(const Call *call, int index) {
    const Expr *symbol = call->arguments[index].items[0];
    if (call->arguments[index].count == 1 && symbol->op == OP_SYMBOL &&
        symbol->symbol == SYMBOL_COLUMN && call->scope->axes_known)
        return &call->scope->columns[symbol->index];
    scope_error(call->context, call->nodes[index]->span,
                "`interpolate` needs a table's column here, as in `interpolate(lab.k)` or "
                "`interpolate(lab.k, lab.T, T)`");
    return nullptr;
}

static SplineRequest make_request(const Call *call, const ColumnUse *use) {
    return (SplineRequest){.table = use->table->table,
                           .column = use->column,
                           .span = call->span,
                           .unlimited = call->scope->format1,
                           .steep_ranges = &call->scope->steep_ranges};
}

static bool create_law(const Call *call, ColumnUse *use, const ColumnUse *argument) {
    Scope *scope = call->scope;
    const Table *table = use->table->table;
    SplineRequest request = make_request(call, use);
    TableLaw law = {.name = arena_format(scope->arena, "column '%s' of %s",
                                         table->column_names[argument->column], table->name),
                    .span = call->span};
    if (!scope_count_steps(call->context, call->span, table->row_count / 16))
        return false;
    use->law = spline_interpolate_law(call->graph, &request, argument->column, &law.knots,
                                      scope->diagnostics);
    use->law_argument = use->law ? call->arguments[1].items[0] : nullptr;
    if (use->law && !scope->finished)
        ARENA_PUSH(scope->arena, TableLaw, scope->table_laws, scope->problem->table_law_count) =
            law;
    return use->law != nullptr;
}

static Tensor interpolate_law(const Call *call, ColumnUse *use) {
    const ColumnUse *argument = get_column_argument(call, 1);
    const char *what = "the argument of `interpolate`";
    Span span = call->nodes[2]->span;
    const Expr *value = require_scalar(
        call->context, require_real(call->context, call->arguments[2], span, what), span, what);
    if (!argument || !value)
        return NO_TENSOR;
    if (argument->table != use->table) {
        scope_error(call->context, call->span, "the two columns must be of the same table");
        return NO_TENSOR;
    }
    if (use->law_argument != call->arguments[1].items[0] && !create_law(call, use, argument))
        return NO_TENSOR;
    return substitute(call->context, call->span, tensor_scalar(call->scope, use->law),
                      make_axis_symbols(call->scope, SYMBOL_COORDINATE, 1), &value, 1);
}

Tensor call_interpolate(const Call *call) {
    Scope *scope = call->scope;
    ColumnUse *use = get_column_argument(call, 0);
    if (use && call->count == 2)
        scope_error(
            call->context, call->span,
            "`interpolate` takes one argument or three, as in `interpolate(lab.k, lab.T, T)`");
    if (!use || call->count == 2)
        return NO_TENSOR;
    if (call->count == 3)
        return interpolate_law(call, use);
    SplineRequest request = make_request(call, use);
    if (!use->spline)
        use->spline =
            spline_interpolate(call->graph, scope_domain(scope), &request, scope->diagnostics);
    return tensor_scalar(scope, use->spline);
}
