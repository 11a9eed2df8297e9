#include "report/quantities.h"

#include "ir/modes.h"
#include "model/outputs.h"

#include <math.h>

enum { MAX_MEASURED_ROWS = 400, MAX_REFERENCE_ROWS = 2000 }; // rows drawn from one table

typedef struct {
    Arena *arena;
    const Problem *problem;
    Quantities *quantities;
} Collector;

static Collector collector_create(Arena *arena, const Problem *problem) {
    return (Collector){arena, problem, ARENA_NEW(arena, Quantities)};
}

// `quantity` may be nullptr.
static int add_column(Collector *collector, Quantity *quantity, const char *name,
                      const Expr *expr) {
    Quantities *quantities = collector->quantities;
    bool expensive = quantity && (quantity->residual || (expr->contains & CONTAINS_INTEGRAL));
    if (expensive)
        quantity->expensive = true;
    columns_add(collector->arena, &quantities->columns, name, expr);
    columns_add(collector->arena, &quantities->cheap, name,
                expensive ? expr_number(collector->problem->graph, 0) : expr);
    return quantities->columns.count - 1;
}

// Returns nullptr if the figure is full. A constant is drawn over the whole domain.
static Quantity *add_quantity(Collector *collector, const char *name, const Expr *expr,
                              bool residual) {
    Quantities *quantities = collector->quantities;
    bool has_modes = collector->problem->info.eigenproblem.mode_count > 0;
    if (quantities->count == (has_modes ? MAX_MODAL_QUANTITIES : MAX_QUANTITIES)) {
        quantities->omitted_count++;
        return nullptr;
    }
    AxisMask all = ~(AxisMask)0 >> (MAX_AXES - collector->problem->info.domain.axis_count);
    Quantity *quantity = &quantities->items[quantities->count++];
    *quantity = (Quantity){name, expr->axes ? expr->axes : all, .exact = NO_COLUMN,
                           .where = NO_COLUMN, .residual = residual};
    quantity->column = add_column(collector, quantity, name, expr);
    return quantity;
}

const Quantities *quantities_from_expression(Arena *arena, Model *model, const char *expression,
                                             Diagnostics *diagnostics) {
    Collector collector = collector_create(arena, model->problem);
    Columns columns;
    if (!model_compile_columns(model, arena, &expression, expression != nullptr, &columns,
                               diagnostics))
        return nullptr;
    for (int i = 0; i < columns.count; i++)
        add_quantity(&collector, columns.names[i], columns.exprs[i], false);
    return collector.quantities;
}

// Returns nullptr for a constant, whose one value is in the summary.
static Quantity *find_or_add_quantity(Collector *collector, const char *name, const Expr *expr) {
    Quantities *quantities = collector->quantities;
    for (int i = 0; i < quantities->count; i++)
        if (quantities->columns.exprs[quantities->items[i].column] == expr)
            return &quantities->items[i];
    return expr->axes ? add_quantity(collector, name, expr, false) : nullptr;
}

static void add_exact(Collector *collector, const Exact *exact) {
    for (int k = 0; k < exact->actual.count; k++) {
        const char *name = component_name(collector->arena, exact->name, exact->actual, k);
        Quantity *quantity = find_or_add_quantity(collector, name, exact->actual.items[k]);
        if (!quantity)
            continue;
        quantity->exact = add_column(collector, quantity, name, exact->expected.items[k]);
        quantity->axes |= exact->expected.items[k]->axes;
    }
}

// A golden-ratio sequence, since a constant stride could alias with the table's grid.
static bool is_in_subsample(size_t row, size_t count, size_t max_count) {
    double position = (double)row * 0.6180339887498949;
    return (position - floor(position)) * (double)count < (double)max_count;
}

static void add_known(Collector *collector, KnownValues *known, const double *coordinates,
                      double value) {
    const Domain *domain = &collector->problem->info.domain;
    size_t used = known->count * (size_t)domain_point_width(domain);
    for (int i = 0; i < domain_point_width(domain); i++)
        ARENA_PUSH(collector->arena, double, known->points, used) =
            i < domain->axis_count ? coordinates[i] : 0;
    ARENA_PUSH(collector->arena, double, known->values, known->count) = value;
}

static void add_reference(Collector *collector, const Reference *reference) {
    Quantity *quantity = find_or_add_quantity(collector, reference->name, reference->actual);
    if (!quantity || quantity->exact != NO_COLUMN)
        return;
    size_t axes = (size_t)collector->problem->info.domain.axis_count;
    quantity->reference.total += reference->count;
    for (size_t row = 0; row < reference->count; row++)
        if (is_in_subsample(row, reference->count, MAX_REFERENCE_ROWS))
            add_known(collector, &quantity->reference, reference->coordinates + row * axes,
                      reference->expected[row]);
}

// The table's column that the residual sets equal to `expr`, or NO_COLUMN.
static int find_measurement_column(Graph *graph, const TermTable *table, const Expr *residual,
                                   const Expr *expr) {
    for (int column = 0; column < table->extra_count; column++) {
        const Expr *cell = expr_symbol(graph, SYMBOL_COLUMN, column);
        if (residual == expr_subtract(graph, expr, cell) ||
            residual == expr_subtract(graph, cell, expr))
            return column;
    }
    return NO_COLUMN;
}

static void add_measurements(Collector *collector, Quantity *quantity, int index) {
    const Problem *problem = collector->problem;
    const Term *term = &problem->info.terms[index];
    const TermTable *table = term->table;
    int point_width = domain_point_width(&problem->info.domain);
    for (int k = 0; table && k < term->output_count; k++) {
        int column =
            find_measurement_column(problem->graph, table, problem->terms[index].residuals[k],
                                    collector->quantities->columns.exprs[quantity->column]);
        for (size_t row = 0; column != NO_COLUMN && row < table->count; row++) {
            const double *cells = table->rows + row * (size_t)(point_width + table->extra_count);
            if (table->measured[row * (size_t)term->output_count + (size_t)k] &&
                is_in_subsample(row, table->count, MAX_MEASURED_ROWS))
                add_known(collector, &quantity->measured, cells, cells[point_width + column]);
        }
    }
}

static const Expr *build_norm(Graph *graph, const Expr *const *parts, int count) {
    const Expr *sum = expr_number(graph, 0);
    for (int i = 0; i < count; i++)
        sum = expr_add(graph, sum, expr_multiply(graph, parts[i], parts[i]));
    return expr_call(graph, FUNCTION_SQRT, sum, nullptr);
}

static void add_residual(Collector *collector, int index) {
    const Problem *problem = collector->problem;
    const Term *term = &problem->info.terms[index];
    const TermExprs *exprs = &problem->terms[index];
    if (term->kind != TERM_PDE || term->weight == 0)
        return;
    bool vector = term->output_count > 1;
    const char *name =
        arena_format(collector->arena, vector ? "|residual| of %s" : "residual of %s", term->label);
    Quantity *quantity =
        add_quantity(collector, name,
                     vector ? build_norm(problem->graph, exprs->residuals, term->output_count)
                            : exprs->residuals[0],
                     true);
    if (!quantity)
        return;
    quantity->magnitude = vector;
    if (exprs->where) {
        quantity->where = add_column(collector, quantity, name, exprs->where);
        quantity->axes |= exprs->where->axes;
    }
}

static void add_output(Collector *collector, const NamedOutput *output) {
    for (int k = 0; output_has_coordinates(output) && k < output->value.count; k++) {
        const char *name = component_name(collector->arena, output->name, output->value, k);
        if (!add_quantity(collector, name, output->value.items[k], false))
            add_column(collector, nullptr, name, output->value.items[k]);
    }
}

const Quantities *quantities_from_problem(Arena *arena, const Problem *problem) {
    Collector collector = collector_create(arena, problem);
    Quantities *quantities = collector.quantities;
    const ProblemInfo *info = &problem->info;
    int mode_count = info->eigenproblem.mode_count;
    for (int mode = 1; mode == 1 || mode <= mode_count; mode++)
        for (int i = 0; i < info->field_count; i++) {
            const char *name = info->fields[i].name;
            const Expr *field = problem_field(problem, i);
            name = mode_count > 1 ? format_mode_name(arena, name, mode) : name;
            field = mode > 1 ? expr_select_mode(problem->graph, field, mode) : field;
            if (!add_quantity(&collector, name, field, false))
                add_column(&collector, nullptr, name, field);
        }
    int fields = quantities->count;
    quantities->has_unknown_functions = true;
    for (int i = 0; i < problem->output_count; i++)
        add_output(&collector, &problem->outputs[i]);
    quantities->exported_count = quantities->columns.count;
    for (int i = 0; i < problem->exact_count; i++)
        add_exact(&collector, &problem->exacts[i]);
    for (int i = 0; i < problem->reference_count; i++)
        add_reference(&collector, &problem->references[i]);
    for (int i = 0; i < quantities->count; i++)
        for (int term = 0; term < info->term_count; term++)
            add_measurements(&collector, &quantities->items[i], term);
    bool all_exact = fields > 0;
    for (int i = 0; i < fields; i++)
        all_exact = all_exact && quantities->items[i].exact != NO_COLUMN;
    for (int term = 0; !all_exact && mode_count == 0 && term < info->term_count; term++)
        add_residual(&collector, term);
    return quantities;
}
