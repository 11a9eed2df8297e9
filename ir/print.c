#include "ir/modes.h"
#include "ir/printer.h"

#include "support/text.h"

#include <math.h>
#include <string.h>

typedef enum {
    PRECEDENCE_OR,
    PRECEDENCE_AND,
    PRECEDENCE_NOT,
    PRECEDENCE_COMPARISON,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_POWER,
    PRECEDENCE_ATOM,
} Precedence;

static void write_expr(Printer *printer, const Expr *expr, Precedence min_precedence);

static void put(const Printer *printer, const char *text) {
    if (ftell(printer->stream) < printer->end)
        fputs(text, printer->stream);
}

static void put_numbered(const Printer *printer, const char *stem, int number, const char *after) {
    put(printer, stem);
    put(printer, number_text(number).text);
    put(printer, after);
}

static void put_axis(const Printer *printer, int axis) {
    if (printer->problem)
        put(printer, printer->problem->info.domain.axes[axis].name);
    else
        put_numbered(printer, "x", axis, "");
}

// The column of a point (an axis, then the normal) that the node stands for, or -1.
static int get_point_column(const Printer *printer, const Expr *expr) {
    if (expr->op != OP_SYMBOL)
        return -1;
    if (expr->symbol == SYMBOL_COORDINATE)
        return expr->index;
    if (expr->symbol != SYMBOL_DUMMY || !printer->over_set || !printer->problem)
        return -1;
    int column = expr->index - printer->over_set->index;
    return column < domain_point_width(&printer->problem->info.domain) ? column : -1;
}

static void write_symbol(const Printer *printer, const Expr *symbol) {
    static const char *const stems[] = {"x", "normal",  "p",     "unknown", "column",
                                        "s", "scaling", "local", "marker",  "imaginary"};
    const Problem *problem = printer->problem;
    int column = get_point_column(printer, symbol);
    int axis_count = problem ? problem->info.domain.axis_count : MAX_AXES;
    if (column >= axis_count)
        put_numbered(printer, "normal[", column - axis_count + 1, "]");
    else if (column >= 0)
        put_axis(printer, column);
    else if (symbol->symbol == SYMBOL_NORMAL)
        put_numbered(printer, "normal[", symbol->index + 1, "]");
    else if (problem && symbol->symbol == SYMBOL_PARAM)
        put(printer, problem->params[symbol->index].name);
    else if (problem && symbol->symbol == SYMBOL_UNKNOWN)
        put(printer, problem->info.unknowns[symbol->index].name);
    else if (printer->column_names && symbol->symbol == SYMBOL_COLUMN)
        put(printer, printer->column_names[symbol->index]);
    else
        put_numbered(printer, stems[symbol->symbol], symbol->index, "");
}

// k where the number is k * pi for a small integer k, else 0.
static double get_pi_multiple(double number) {
    double k = round(number / M_PI);
    return k <= 1000 && k * M_PI == number ? k : 0;
}

// The number is not negative.
static void write_number(const Printer *printer, double number) {
    double k = get_pi_multiple(number);
    if (k > 1)
        put_numbered(printer, "", (int)k, "*");
    put(printer, k >= 1 ? "pi" : number_text(number).text);
}

// n where the number reads better as 1/n, else 1.
static double get_integer_divisor(double number) {
    double n = round(1 / number);
    bool long_text = strlen(number_text(number).text) > 10;
    return n > 1 && n <= (long_text ? 1e6 : 8) && 1 / n == number ? n : 1;
}

static bool is_named(const Printer *printer, const Expr *expr) {
    return node_map_find(&printer->names, node_key(expr)) != nullptr;
}

static bool is_reciprocal(const Expr *expr) {
    return expr->op == OP_POWER && expr->operands[1]->op == OP_NUMBER &&
           expr->operands[1]->number < 0;
}

static double get_coefficient(const Expr *expr) {
    const Expr *first = expr->op == OP_PRODUCT ? expr->operands[0] : expr;
    return first->op == OP_NUMBER ? first->number : 1;
}

static bool is_negative(const Printer *printer, const Expr *expr) {
    return get_coefficient(expr) < 0 && !is_named(printer, expr);
}

static void write_divisor(Printer *printer, const Expr *reciprocal) {
    put(printer, "/");
    write_expr(printer, reciprocal->operands[0], PRECEDENCE_ATOM);
    if (!expr_is(reciprocal->operands[1], -1)) {
        put(printer, "^");
        put(printer, number_text(-reciprocal->operands[1]->number).text);
    }
}

// A number, product or reciprocal, without its sign.
static void write_magnitude(Printer *printer, const Expr *expr) {
    const Expr *const *factors = expr->op == OP_PRODUCT ? expr->operands : &expr;
    int count = expr->op == OP_PRODUCT ? expr->count : 1;
    double size = fabs(get_coefficient(expr));
    double divisor = expr->op == OP_PRODUCT ? get_integer_divisor(size) : 1;
    bool started = size != 1 && divisor == 1;
    if (started)
        write_number(printer, size);
    for (int i = 0; i < count; i++) {
        if (factors[i]->op == OP_NUMBER || is_reciprocal(factors[i]))
            continue;
        put(printer, started ? "*" : "");
        write_expr(printer, factors[i], PRECEDENCE_POWER);
        started = true;
    }
    put(printer, started ? "" : "1");
    if (divisor != 1)
        put_numbered(printer, "/", (int)divisor, "");
    for (int i = 0; i < count; i++)
        if (is_reciprocal(factors[i]))
            write_divisor(printer, factors[i]);
}

// Added terms come before subtracted ones, and the number is the last of its kind.
static void write_sum(Printer *printer, const Expr *sum) {
    int shift = sum->operands[0]->op == OP_NUMBER;
    bool started = false;
    for (int i = 0; i < 2 * sum->count; i++) {
        const Expr *term = sum->operands[(i + shift) % sum->count];
        bool negative = is_negative(printer, term);
        if (negative != (i >= sum->count))
            continue;
        if (negative) {
            put(printer, started ? " - " : "-");
            write_magnitude(printer, term);
        } else {
            put(printer, started ? " + " : "");
            write_expr(printer, term, PRECEDENCE_PRODUCT);
        }
        started = true;
    }
}

static void write_call(Printer *printer, const char *name, const Expr *expr) {
    put(printer, name);
    for (int i = 0; i < expr->count; i++) {
        put(printer, i ? ", " : "(");
        write_expr(printer, expr->operands[i], PRECEDENCE_OR);
    }
    put(printer, ")");
}

static void write_field_name(const Printer *printer, const Expr *field) {
    const ProblemInfo *info = printer->problem ? &printer->problem->info : nullptr;
    // The part of a complex field, "re(p)", is not a name that takes a suffix.
    bool as_suffix =
        !info || field->partial.order == 0 || !strchr(info->fields[field->index].name, '(');
    for (int i = 0; info && i < field->partial.order; i++)
        as_suffix &= !strchr(info->domain.axes[field->partial.axes[i]].name, '[');
    put(printer, as_suffix ? "" : "diff(");
    if (info)
        put(printer, info->fields[field->index].name);
    else
        put_numbered(printer, "f", field->index, "");
    put(printer, as_suffix && field->partial.order ? "_" : "");
    for (int i = 0; i < field->partial.order; i++) {
        put(printer, as_suffix ? "" : ", ");
        put_axis(printer, field->partial.axes[i]);
    }
    put(printer, as_suffix ? "" : ")");
}

static void write_field(Printer *printer, const Expr *field) {
    const Expr *field_arguments = field->operands[0];
    AxisMask axes =
        printer->problem ? printer->problem->info.fields[field->index].axes : ~(AxisMask)0;
    bool has_arguments = false;
    for (int axis = 0; axis < field_arguments->count; axis++)
        has_arguments |= (axes >> axis & 1U) &&
                         get_point_column(printer, field_arguments->operands[axis]) != axis;
    put(printer, field_get_mode(field) > 0 ? "mode(" : "");
    write_field_name(printer, field);
    const char *separator = "(";
    for (int axis = 0; has_arguments && axis < field_arguments->count; axis++)
        if (axes >> axis & 1U) {
            put(printer, separator);
            write_expr(printer, field_arguments->operands[axis], PRECEDENCE_OR);
            separator = ", ";
        }
    put(printer, has_arguments ? ")" : "");
    if (field_get_mode(field) > 0)
        put_numbered(printer, ", ", field_get_mode(field), ")");
    else if (field_arguments->index)
        put_numbered(printer, field_arguments->index > 0 ? "{side +" : "{side ",
                     field_arguments->index, "}");
}

static void write_integral(Printer *printer, const Expr *integral) {
    const Expr *outer = printer->over_set;
    if (integral->set)
        printer->over_set = integral;
    static const char *const names[] = {"integral(", "maximum(", "minimum("};
    put(printer, names[integral->reduction]);
    write_expr(printer, integral->operands[0], PRECEDENCE_OR);
    printer->over_set = outer;
    if (!integral->set) {
        put_numbered(printer, ", s", integral->index, ", 0, 1");
    } else if (integral->set->kind != SET_DOMAIN && printer->problem) {
        put(printer, " on ");
        put(printer,
            print_set(printer->names.arena, &printer->problem->info.domain, integral->set));
    }
    put(printer, ")");
}

static void write_infix(Printer *printer, const Expr *expr, const char *sign, Precedence operands) {
    write_expr(printer, expr->operands[0], operands);
    put(printer, sign);
    write_expr(printer, expr->operands[1], operands);
}

static void write_unparenthesised(Printer *printer, const Expr *expr) {
    if (expr->op == OP_NUMBER || expr->op == OP_PRODUCT || is_reciprocal(expr)) {
        put(printer, get_coefficient(expr) < 0 ? "-" : "");
        write_magnitude(printer, expr);
        return;
    }
    switch (expr->op) {
    case OP_SYMBOL:
        write_symbol(printer, expr);
        break;
    case OP_SUM:
        write_sum(printer, expr);
        break;
    case OP_POWER:
        write_infix(printer, expr, "^", PRECEDENCE_ATOM);
        break;
    case OP_LESS:
    case OP_LESS_EQUAL:
        write_infix(printer, expr, expr->op == OP_LESS ? " < " : " <= ", PRECEDENCE_SUM);
        break;
    case OP_NOT:
        put(printer, "not ");
        write_expr(printer, expr->operands[0], PRECEDENCE_NOT);
        break;
    case OP_AND:
        write_infix(printer, expr, " and ", PRECEDENCE_AND);
        break;
    case OP_OR:
        write_infix(printer, expr, " or ", PRECEDENCE_OR);
        break;
    case OP_FIELD:
        write_field(printer, expr);
        break;
    case OP_INTEGRAL:
        write_integral(printer, expr);
        break;
    default: {
        static const char *const names[] = {[OP_IF] = "if",
                                            [OP_FIELD_ARGUMENTS] = "",
                                            [OP_ELEMENT] = "table_entry",
                                            [OP_INTERVAL] = "table_interval"};
        write_call(printer, expr->op == OP_CALL ? function_name(expr->function) : names[expr->op],
                   expr);
    }
    }
}

static Precedence get_precedence(const Expr *expr) {
    switch (expr->op) {
    case OP_NUMBER:
        return expr->number < 0 || get_pi_multiple(expr->number) > 1 ? PRECEDENCE_PRODUCT
                                                                     : PRECEDENCE_ATOM;
    case OP_SUM:
        return PRECEDENCE_SUM;
    case OP_PRODUCT:
        return PRECEDENCE_PRODUCT;
    case OP_POWER:
        return is_reciprocal(expr) ? PRECEDENCE_PRODUCT : PRECEDENCE_POWER;
    case OP_LESS:
    case OP_LESS_EQUAL:
        return PRECEDENCE_COMPARISON;
    case OP_NOT:
        return PRECEDENCE_NOT;
    case OP_AND:
        return PRECEDENCE_AND;
    case OP_OR:
        return PRECEDENCE_OR;
    default:
        return PRECEDENCE_ATOM;
    }
}

static void write_expr(Printer *printer, const Expr *expr, Precedence min_precedence) {
    if (ftell(printer->stream) >= printer->end)
        return;
    const NodeEntry *name = node_map_find(&printer->names, node_key(expr));
    if (name) {
        put_numbered(printer, "e", name->number, "");
        return;
    }
    bool bracket = get_precedence(expr) < min_precedence;
    put(printer, bracket ? "(" : "");
    write_unparenthesised(printer, expr);
    put(printer, bracket ? ")" : "");
}

static void write_tensor(Printer *printer, Tensor tensor) {
    if (tensor.rank == 0) {
        if (tensor.is_complex) {
            write_expr(printer, tensor.items[0], PRECEDENCE_SUM);
            put(printer, " + 1i*");
            write_expr(printer, tensor.items[1], PRECEDENCE_POWER);
            return;
        }
        write_expr(printer, tensor.items[0], PRECEDENCE_OR);
        return;
    }
    int width = tensor.rank == 2 ? tensor.extents[1] : 1,
        count = tensor.is_complex ? 2 * width : width;
    for (int i = 0; i < tensor.extents[0]; i++) {
        put(printer, i ? ", " : "(");
        write_tensor(
            printer,
            (Tensor){tensor.rank - 1, {width}, count, tensor.items + i * count, tensor.is_complex});
    }
    put(printer, ")");
}

void print_within_limit(Printer *printer, Tensor tensor) {
    printer->end = ftell(printer->stream) + MAX_PRINTED_BYTES;
    write_tensor(printer, tensor);
    if (ftell(printer->stream) >= printer->end)
        fputs("...", printer->stream);
}

char *print_tensor(Arena *arena, const Problem *problem, Tensor tensor) {
    Text text;
    Printer printer = {.stream = text_open(&text), .problem = problem, .names = {.arena = arena}};
    print_within_limit(&printer, tensor);
    return text_close(&text, arena);
}

char *print_expr(Arena *arena, const Problem *problem, const Expr *expr) {
    return print_tensor(arena, problem, (Tensor){.count = 1, .items = &expr});
}
