// Tables: their columns in expressions, their rows as the points of a term, and `reference`.
#include "ir/print.h"
#include "sema/lower.h"
#include "support/text.h"

#include <math.h>
#include <string.h>

enum { MAX_TABLE_NUMBERS = 40000000 }; // over all terms and references

// Tables hold rounded coordinates, so a row may be outside by this fraction of the domain's size.
static const double ROW_TOLERANCE = 1e-3;

// Where each coordinate of a table's rows comes from.
typedef struct {
    const LoweringContext *context;
    const Table *table;
    Span span;
    const double *columns[MAX_AXES]; // or nullptr
    double values[MAX_AXES];         // of an axis without a column, or that a slice fixes
    AxisMask known, sliced;
} RowSource;

// A column in another letter case does not count if that spelling has a meaning: `T` is not `t`.
static int find_column(Scope *scope, const Table *table, const char *name) {
    int column = table_find_column(table, name);
    if (column < 0 || strcmp(table->column_names[column], name) == 0)
        return column;
    LoweringContext end = scope_end(scope);
    const Binding *other = scope_find(&end, table->column_names[column]);
    bool taken = other && (other->kind == NAME_COORDINATE || other->kind == NAME_FIELD ||
                           (other->kind == NAME_LET && other->value.rank == 0));
    return taken ? -1 : column;
}

static bool require_numbers(const LoweringContext *context, Span span, const Table *table,
                            int column) {
    const char *error = table->column_errors ? table->column_errors[column] : nullptr;
    return !error || scope_error(context, span, "%s", error);
}

static const char *format_column_names(Scope *scope, const Table *table) {
    enum { MAX_LISTED_COLUMNS = 20 };
    Text text;
    FILE *stream = text_open(&text);
    for (int i = 0; i < table->column_count && i < MAX_LISTED_COLUMNS; i++)
        fprintf(stream, "%s`%s`", i > 0 ? ", " : "", table->column_names[i]);
    fputs(table->column_count > MAX_LISTED_COLUMNS ? ", ..." : "", stream);
    return text_close(&text, scope->arena);
}

static const char *describe_row(Scope *scope, const Table *table, size_t row) {
    if (!table->lines)
        return arena_format(scope->arena, "row %zu of %s", row + 1, table->name);
    return arena_format(scope->arena, "row %zu (line %u) of %s", row + 1, table->lines[row],
                        table->name);
}

static const Expr *get_column_symbol(Scope *scope, const Binding *table, int column) {
    int index = 0;
    while (index < scope->column_count &&
           (scope->columns[index].table != table || scope->columns[index].column != column))
        index++;
    scope->steps += (size_t)index / 8;
    if (index == scope->column_count)
        ARENA_PUSH(scope->arena, ColumnUse, scope->columns, scope->column_count) =
            (ColumnUse){.table = table, .column = column};
    return expr_symbol(scope->graph, SYMBOL_COLUMN, index);
}

static Binding *find_table(const LoweringContext *context, const Node *name) {
    Binding *binding = scope_find(context, name->text);
    if (!binding)
        report_undeclared(context, name);
    else if (binding->kind != NAME_TABLE && binding->kind != NAME_NONE)
        scope_error(context, name->span,
                    "`%s` is %s, and only a table has columns; a component is "
                    "written `U[1]`, and a derivative `u_x`",
                    name->text, name_kind_describe(binding->kind));
    else if (resolve_binding(context, binding, name))
        return binding;
    return nullptr;
}

Tensor lower_column(const LoweringContext *context, const Node *node) {
    Scope *scope = context->scope;
    const Node *dotted = node->kind == NODE_INDEX ? node->children[0] : node;
    const Binding *binding = find_table(context, dotted->children[0]);
    const char *name = dotted->text;
    int index = 0;
    if (!binding ||
        (node != dotted && !lower_integer(context, node->children[1], "an index", &index)))
        return NO_TENSOR;
    if (node != dotted)
        name = arena_format(scope->arena, "%s[%d]", name, index);
    const Table *table = binding->table;
    int column = find_column(scope, table, name);
    if (column < 0)
        scope_error(context, node->span, "%s has no column `%s`: its columns are %s", table->name,
                    name, format_column_names(scope, table));
    if (column < 0 || !require_numbers(context, node->span, table, column))
        return NO_TENSOR;
    return tensor_scalar(scope, get_column_symbol(scope, binding, column));
}

static bool open_rows(RowSource *source) {
    Scope *scope = source->context->scope;
    for (int axis = 0; axis < scope_domain(scope)->axis_count; axis++) {
        int column = find_column(scope, source->table, scope->axes[axis].name);
        source->values[axis] = (scope->axes[axis].low + scope->axes[axis].high) / 2;
        if (column < 0)
            continue;
        if (!require_numbers(source->context, source->span, source->table, column))
            return false;
        source->columns[axis] = source->table->columns[column];
        source->known |= axis_bit(axis);
    }
    return true;
}

static bool require_axes(const RowSource *source, AxisMask needed, const char *advice) {
    Scope *scope = source->context->scope;
    AxisMask missing = needed & ~source->known;
    return !missing || scope_error(source->context, source->span,
                                   "%s has no column for the coordinate %s%s; its columns are %s",
                                   source->table->name, scope_axis_names(scope, missing), advice,
                                   format_column_names(scope, source->table));
}

static double *allocate_table_numbers(const RowSource *source, int width) {
    Scope *scope = source->context->scope;
    size_t count = source->table->row_count * (size_t)width;
    scope->table_cells += count;
    double *numbers = scope->table_cells <= MAX_TABLE_NUMBERS
                          ? ARENA_TRY_ARRAY(scope->arena, double, count + 1)
                          : nullptr;
    if (!numbers)
        scope_error(source->context, source->span,
                    "the rows of the problem's tables exceed the limit of %d numbers",
                    MAX_TABLE_NUMBERS);
    return numbers;
}

// Writes the row's coordinates. Returns false if a slice leaves the row out.
static bool read_point(const RowSource *source, size_t row, double *point) {
    const Domain *domain = scope_domain(source->context->scope);
    for (int axis = 0; axis < domain->axis_count; axis++) {
        point[axis] = source->columns[axis] ? source->columns[axis][row] : source->values[axis];
        double size = domain->axes[axis].high - domain->axes[axis].low;
        if ((source->sliced & axis_bit(axis)) &&
            fabs(point[axis] - source->values[axis]) > 1e-6 * size)
            return false;
    }
    return true;
}

static bool require_coordinates(const RowSource *source, size_t row, const double *point) {
    Scope *scope = source->context->scope;
    for (int axis = 0; axis < scope_domain(scope)->axis_count; axis++)
        if (!isfinite(point[axis]))
            return scope_error(source->context, source->span,
                               "%s has no value for the coordinate %s",
                               describe_row(scope, source->table, row), scope->axes[axis].name);
    return true;
}

// ---- Terms

Binding *find_set_table(const LoweringContext *context, const Node *set) {
    if (set->kind == NODE_NAME) {
        Binding *binding = scope_find(context, set->text);
        return binding && binding->kind == NAME_TABLE ? binding : nullptr;
    }
    Binding *actual = nullptr;
    for (int i = 0; i < set->count && !actual && (set->kind == NODE_AND || set->kind == NODE_TUPLE);
         i++)
        actual = find_set_table(context, set->children[i]);
    return actual;
}

static bool apply_slices(RowSource *source, const Node *set, const Binding *table) {
    if (set->kind == NODE_AND || set->kind == NODE_TUPLE) {
        for (int i = 0; i < set->count; i++)
            if (!apply_slices(source, set->children[i], table))
                return false;
        return true;
    }
    if (find_set_table(source->context, set) == table)
        return true;
    if (set->kind != NODE_SLICE)
        return scope_error(source->context, set->span,
                           "a table can be joined only to slices, as in "
                           "`on obs and t = 1`; `where` picks among its rows");
    int axis = 0;
    double value = 0;
    if (!lower_slice(source->context, set, &axis, &value))
        return false;
    if (source->sliced & axis_bit(axis))
        return scope_error(source->context, set->span, "this coordinate is already fixed");
    source->values[axis] = value;
    source->known |= axis_bit(axis);
    source->sliced |= axis_bit(axis);
    return true;
}

// A term on a table, while its rows are gathered.
typedef struct {
    RowSource source;
    Arena scratch;
    int outputs;
    const Expr **roots; // the residuals, then `where` and `weight`
    const double **cells;
    const char **names;
    int extra_count;
    bool *reads; // roots x extra_count
} RowCollector;

// Numbers the columns that the roots read from 0, and notes which root reads which.
static bool number_columns(RowCollector *collector, const Binding *table) {
    Scope *scope = collector->source.context->scope;
    int root_count = collector->outputs + 2, count = 0;
    ExprList nodes = expr_nodes(&collector->scratch, collector->roots, root_count, true);
    const Expr **from = allocate_items(scope, scope->column_count + 1);
    const Expr **to = allocate_items(scope, scope->column_count + 1);
    collector->cells = ARENA_ARRAY(&collector->scratch, const double *, scope->column_count + 1);
    collector->names = ARENA_ARRAY(scope->arena, const char *, scope->column_count + 1);
    for (int i = 0; i < nodes.count; i++) {
        if (nodes.items[i]->op != OP_SYMBOL || nodes.items[i]->symbol != SYMBOL_COLUMN)
            continue;
        const ColumnUse *use = &scope->columns[nodes.items[i]->index];
        if (use->table != table)
            return scope_error(collector->source.context, collector->source.span,
                               "this term holds at the rows of `%s`, but reads a column of `%s`",
                               table->name, use->table->name);
        collector->cells[count] = table->table->columns[use->column];
        collector->names[count] = arena_format(scope->arena, "%s.%s", table->name,
                                               table->table->column_names[use->column]);
        from[count] = nodes.items[i];
        to[count] = expr_symbol(scope->graph, SYMBOL_COLUMN, count);
        count++;
    }
    if (!scope_count_steps(collector->source.context, collector->source.span,
                           (size_t)root_count * (size_t)count))
        return false;
    expr_replace(scope->graph, collector->roots, root_count, from, to, count);
    collector->extra_count = count;
    collector->reads = ARENA_ARRAY(&collector->scratch, bool, root_count *count + 1);
    for (int root = 0; root < root_count; root++) {
        nodes = expr_nodes(&collector->scratch, &collector->roots[root], 1, true);
        for (int i = 0; i < nodes.count; i++)
            if (nodes.items[i]->op == OP_SYMBOL && nodes.items[i]->symbol == SYMBOL_COLUMN)
                collector->reads[root * count + nodes.items[i]->index] = true;
        if (!scope_count_steps(collector->source.context, collector->source.span,
                               (size_t)nodes.count))
            return false;
    }
    return true;
}

static bool has_cells(const RowCollector *collector, int root, size_t row) {
    for (int k = 0; k < collector->extra_count; k++)
        if (collector->reads[root * collector->extra_count + k] &&
            !isfinite(collector->cells[k][row]))
            return false;
    return true;
}

// How many components have all the cells that they need in this row.
static int mark_measured(const RowCollector *collector, size_t row, bool *measured) {
    int outputs = collector->outputs, count = 0;
    bool usable = has_cells(collector, outputs, row) && has_cells(collector, outputs + 1, row);
    for (int k = 0; k < outputs; k++) {
        measured[k] = usable && has_cells(collector, k, row);
        count += measured[k];
    }
    return count;
}

// An empty cell takes another row's value, so that the component that is left out stays finite.
static void fill_empty_cells(double *rows, size_t count, size_t width) {
    for (size_t column = 0; column < width; column++) {
        double filler = 0;
        for (size_t row = 0; row < count && filler == 0; row++)
            filler = isfinite(rows[row * width + column]) ? rows[row * width + column] : 0;
        for (size_t row = 0; row < count; row++)
            if (!isfinite(rows[row * width + column]))
                rows[row * width + column] = filler;
    }
}

static bool collect_rows(RowCollector *collector, TermTable *result) {
    const RowSource *source = &collector->source;
    Scope *scope = source->context->scope;
    const Domain *domain = scope_domain(scope);
    size_t outputs = (size_t)collector->outputs, retained = 0, skipped_count = 0, first_gap = 0;
    int point_width = domain_point_width(domain), width = point_width + collector->extra_count;
    scope->table_cells += source->table->row_count * outputs / sizeof(double);
    double *rows = allocate_table_numbers(source, width);
    if (!rows)
        return false;
    bool *measured = ARENA_ARRAY(scope->arena, bool, source->table->row_count *outputs + 1);
    const Expr *where = collector->roots[outputs];
    Interpreter *filter = where ? interpreter_create(&collector->scratch, &where, 1) : nullptr;
    for (size_t row = 0; row < source->table->row_count; row++) {
        double *point = &rows[retained * (size_t)width], holds = 1;
        if (!read_point(source, row, point))
            continue;
        for (int k = 0; k < collector->extra_count; k++)
            point[point_width + k] = collector->cells[k][row];
        Environment environment = make_point_environment(scope, point);
        size_t count = (size_t)mark_measured(collector, row, &measured[retained * outputs]);
        if (count > 0 && !require_coordinates(source, row, point))
            return false;
        if (filter && has_cells(collector, collector->outputs, row))
            interpreter_run(filter, &environment, &holds);
        if (holds == 0)
            continue;
        first_gap = skipped_count > 0 ? first_gap : row;
        skipped_count += outputs - count;
        if (count > 0 && !is_point_in_domain(domain, point, source->known, ROW_TOLERANCE))
            return scope_error(source->context, source->span,
                               "%s is outside the domain, at %s; `where` can leave rows out",
                               describe_row(scope, source->table, row),
                               domain_format_point(scope->arena, domain, point, source->known));
        retained += count > 0;
    }
    if (retained == 0)
        return scope_error(source->context, source->span,
                           "this set has no points: no row of %s with a measurement is left",
                           source->table->name);
    if (skipped_count > 0)
        report_note(scope->diagnostics, source->span,
                    "empty cells skip %zu measurement%s, the first in %s", skipped_count,
                    skipped_count == 1 ? "" : "s", describe_row(scope, source->table, first_gap));
    fill_empty_cells(rows, retained, (size_t)width);
    *result = (TermTable){retained, collector->extra_count, rows, measured};
    return true;
}

bool lower_rows(const LoweringContext *context, const Statement *statement, Term *term,
                TermExprs *exprs) {
    Scope *scope = context->scope;
    Binding *table = find_set_table(context, statement->set);
    if (!resolve_binding(context, table, nullptr))
        return false;
    int outputs = term->output_count;
    RowCollector collector = {
        .source = {.context = context, .table = table->table, .span = statement->set->span},
        .outputs = outputs,
        .roots = allocate_items(scope, outputs + 2)};
    for (int i = 0; i < outputs; i++)
        collector.roots[i] = exprs->residuals[i];
    collector.roots[outputs] = exprs->where;
    collector.roots[outputs + 1] = exprs->weight;
    TermTable *rows = ARENA_NEW(scope->arena, TermTable);
    bool valid = open_rows(&collector.source) &&
                 apply_slices(&collector.source, statement->set, table) &&
                 require_axes(&collector.source, term->free_axes,
                              ", and no slice fixes it, as in `on obs and t = 1`") &&
                 number_columns(&collector, table) && collect_rows(&collector, rows);
    arena_free(&collector.scratch);
    term->table = rows;
    *exprs = (TermExprs){.residuals = collector.roots,
                         .weight = collector.roots[outputs + 1],
                         .column_names = collector.names};
    return valid;
}

// ---- References

static bool add_reference(const RowSource *source, int column, const char *name,
                          const Expr *actual) {
    Scope *scope = source->context->scope;
    const Table *table = source->table;
    const Domain *domain = scope_domain(scope);
    if (!require_numbers(source->context, source->span, table, column) ||
        !require_axes(source, actual->axes, ""))
        return false;
    double *coordinates = allocate_table_numbers(source, domain->axis_count);
    double *expected = coordinates ? allocate_table_numbers(source, 1) : nullptr;
    if (!expected)
        return false;
    size_t retained = 0, outside = 0;
    for (size_t row = 0; row < table->row_count; row++) {
        double *point = &coordinates[retained * (size_t)domain->axis_count];
        expected[retained] = table->columns[column][row];
        if (!isfinite(expected[retained]) || !read_point(source, row, point))
            continue;
        if (!require_coordinates(source, row, point))
            return false;
        if (is_point_in_domain(domain, point, source->known, ROW_TOLERANCE))
            retained++;
        else
            outside++;
    }
    if (retained == 0)
        return scope_error(source->context, source->span,
                           "%s has no value of `%s` inside the domain", table->name, name);
    if (outside > 0)
        report_warning(scope->diagnostics, source->span,
                       "%zu of the rows of %s are outside the domain, and are skipped", outside,
                       table->name);
    ARENA_PUSH(scope->arena, Reference, scope->references, scope->problem->reference_count) =
        (Reference){name, actual, retained, coordinates, expected};
    return true;
}

void lower_reference(const LoweringContext *context, const Item *item) {
    Scope *scope = context->scope;
    const Node *path = item->target;
    RowSource source = {.context = context, .span = path->span};
    source.table = load_table(scope, path);
    if (!source.table || !open_rows(&source))
        return;
    int before = scope->problem->reference_count;
    bool has_failed_binding = false; // a declaration failed, and a column may be meant for it
    for (int i = 0; i < scope->binding_count; i++) {
        const Binding *binding = scope->bindings[i];
        Tensor value = binding->value;
        has_failed_binding |= binding->state == BINDING_FAILED;
        if ((binding->kind != NAME_FIELD && binding->kind != NAME_LET) || binding->library ||
            binding->state != BINDING_RESOLVED || value.rank == RANK_CONDITION ||
            (tensor_contains(value) & (READS_NORMAL | READS_COLUMN)))
            continue;
        value = tensor_split_complex(scope, value);
        for (int k = 0; k < value.count; k++) {
            const char *name = component_name(scope->arena, binding->name, value, k);
            int column = find_column(scope, source.table, name);
            if (!scope_count_steps(context, path->span, (size_t)source.table->column_count) ||
                (column >= 0 && !add_reference(&source, column, name, value.items[k])))
                return;
        }
    }
    if (scope->problem->reference_count == before && !has_failed_binding)
        scope_error(context, path->span,
                    "no column of %s is named like a field or a `let`: its columns are %s",
                    source.table->name, format_column_names(scope, source.table));
}
