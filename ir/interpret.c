#include "ir/interpret.h"

#include "geometry/sampler.h"
#include "ir/node_map.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_LINE_NODES = 32, DEFAULT_SET_NODES = 1024 };

typedef struct InterpreterNode {
    const Expr *expr;
    struct InterpreterNode **operands;
    double *arguments; // of OP_FIELD_ARGUMENTS, or the saved outer values of an integral's dummies
    const Expr *non_finite_node; // in an integrand
    Quadrature rule;             // of an integral, made when first needed
    double value;
    uint64_t stamp; // the point or quadrature node that `value` belongs to
} InterpreterNode;

struct Interpreter {
    Arena *arena;
    InterpreterNode **roots;
    int root_count;
    double *dummies;
    const Environment *environment;
    uint64_t clock, point_stamp, node_stamp;
    bool locates_non_finite; // integrals record the origin of a non-finite value while their
                             // dummies are still set
};

Interpreter *interpreter_create(Arena *arena, const Expr *const *roots, int root_count) {
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, roots, root_count, true);
    NodeMap positions = {.arena = &scratch};
    InterpreterNode *instructions = ARENA_ARRAY(arena, InterpreterNode, nodes.count);
    int dummy_count = 0;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *expr = nodes.items[i];
        node_map_add(&positions, node_key(expr))->number = i;
        instructions[i] = (InterpreterNode){
            .expr = expr, .operands = ARENA_ARRAY(arena, InterpreterNode *, expr->count)};
        for (int j = 0; j < expr->count; j++)
            instructions[i].operands[j] =
                &instructions[node_map_add(&positions, node_key(expr->operands[j]))->number];
        if (expr->op == OP_FIELD_ARGUMENTS)
            instructions[i].arguments = ARENA_ARRAY(arena, double, expr->count);
        bool dummy = expr->op == OP_SYMBOL && expr->symbol == SYMBOL_DUMMY;
        if ((dummy || expr->op == OP_INTEGRAL) && expr->index + 2 * MAX_AXES > dummy_count)
            dummy_count = expr->index + 2 * MAX_AXES;
    }
    Interpreter *interpreter = ARENA_NEW(arena, Interpreter);
    *interpreter = (Interpreter){.arena = arena,
                                 .roots = ARENA_ARRAY(arena, InterpreterNode *, root_count),
                                 .root_count = root_count,
                                 .dummies = ARENA_ARRAY(arena, double, dummy_count)};
    for (int i = 0; i < root_count; i++)
        interpreter->roots[i] = &instructions[node_map_add(&positions, node_key(roots[i]))->number];
    arena_free(&scratch);
    return interpreter;
}

static double evaluate(Interpreter *interpreter, InterpreterNode *instruction);
static const Expr *find_non_finite(Interpreter *interpreter, InterpreterNode *instruction);

static double read_symbol(const Interpreter *interpreter, const Expr *symbol) {
    const Environment *environment = interpreter->environment;
    const double *const arrays[] = {[SYMBOL_COORDINATE] = environment->coordinates,
                                    [SYMBOL_NORMAL] = environment->normal,
                                    [SYMBOL_PARAM] = environment->params,
                                    [SYMBOL_UNKNOWN] = environment->unknowns,
                                    [SYMBOL_COLUMN] = environment->columns,
                                    [SYMBOL_DUMMY] = interpreter->dummies,
                                    [SYMBOL_SCALING] = environment->scalings,
                                    [SYMBOL_LOCAL] = environment->locals,
                                    [SYMBOL_JUMP_MARKER] = nullptr,
                                    [SYMBOL_IMAGINARY] = nullptr};
    return arrays[symbol->symbol] ? arrays[symbol->symbol][symbol->index] : NAN;
}

static double read_field(Interpreter *interpreter, const InterpreterNode *instruction) {
    FieldReader *reader = interpreter->environment->fields;
    InterpreterNode *field_arguments = instruction->operands[0];
    evaluate(interpreter, field_arguments);
    return reader ? reader->read(reader, instruction->expr->index, instruction->expr->partial,
                                 field_arguments->expr->index, field_arguments->arguments,
                                 field_arguments->expr->count)
                  : NAN;
}

static Quadrature make_rule(const Interpreter *interpreter, const Set *set) {
    const Environment *environment = interpreter->environment;
    size_t expected = set ? environment->set_nodes : environment->line_nodes;
    return set ? quadrature_create_on_set(interpreter->arena, environment->domain, set,
                                          expected ? expected : DEFAULT_SET_NODES)
               : quadrature_create_on_interval(interpreter->arena,
                                               expected ? expected : DEFAULT_LINE_NODES);
}

static double integrate(Interpreter *interpreter, InterpreterNode *instruction) {
    const Set *set = instruction->expr->set;
    const Domain *domain = interpreter->environment->domain;
    if ((set && !domain) || instruction->expr->reduction != REDUCTION_INTEGRAL)
        return NAN;
    if (!instruction->rule.count)
        instruction->rule = make_rule(interpreter, set);
    size_t width = set ? (size_t)domain_point_width(domain) : 1;
    double *dummies = interpreter->dummies + instruction->expr->index;
    double *outer = instruction->arguments;
    if (!outer)
        outer = instruction->arguments = ARENA_ARRAY(interpreter->arena, double, width);
    memcpy(outer, dummies, width * sizeof *outer);
    uint64_t outer_stamp = interpreter->node_stamp;

    double total = 0;
    for (size_t i = 0; i < instruction->rule.count && isfinite(total); i++) {
        memcpy(dummies, instruction->rule.points + i * width, width * sizeof *dummies);
        interpreter->node_stamp = ++interpreter->clock;
        total += instruction->rule.weights[i] * evaluate(interpreter, instruction->operands[0]);
    }
    if (interpreter->locates_non_finite && !isfinite(total))
        instruction->non_finite_node = find_non_finite(interpreter, instruction->operands[0]);
    memcpy(dummies, outer, width * sizeof *outer);
    interpreter->node_stamp = outer_stamp;
    return total;
}

// The value of OP_FIELD_ARGUMENTS is the sum of the arguments, so that it is finite if they are.
static double add_operands(Interpreter *interpreter, InterpreterNode *instruction) {
    double sum = 0;
    for (int i = 0; i < instruction->expr->count; i++) {
        double value = evaluate(interpreter, instruction->operands[i]);
        if (instruction->arguments)
            instruction->arguments[i] = value;
        sum += value;
    }
    return sum;
}

static double multiply_operands(Interpreter *interpreter, InterpreterNode *instruction) {
    double product = 1, divisor = 1;
    for (int i = 0; i < instruction->expr->count; i++) {
        InterpreterNode *factor = instruction->operands[i];
        if (factor->expr->op == OP_POWER && expr_is(factor->expr->operands[1], -1))
            divisor *= evaluate(interpreter, factor->operands[0]);
        else
            product *= evaluate(interpreter, factor);
    }
    return product / divisor;
}

double interpret_operator(const Expr *expr, double a, double b) {
    switch (expr->op) {
    case OP_POWER:
        return pow(a, b);
    case OP_CALL:
        return function_value(expr->function, a, b);
    case OP_LESS:
        return a < b;
    case OP_LESS_EQUAL:
        return a <= b;
    case OP_NOT:
        return a == 0;
    case OP_AND:
        return a != 0 && b != 0;
    case OP_OR:
        return a != 0 || b != 0;
    default:
        return lookup_value(expr->op, expr->array, a);
    }
}

static InterpreterNode *select_branch(Interpreter *interpreter,
                                      const InterpreterNode *instruction) {
    return instruction->operands[evaluate(interpreter, instruction->operands[0]) != 0 ? 1 : 2];
}

static double compute(Interpreter *interpreter, InterpreterNode *instruction) {
    const Expr *expr = instruction->expr;
    switch (expr->op) {
    case OP_NUMBER:
        return expr->number;
    case OP_SYMBOL:
        return read_symbol(interpreter, expr);
    case OP_SUM:
    case OP_FIELD_ARGUMENTS:
        return add_operands(interpreter, instruction);
    case OP_PRODUCT:
        return multiply_operands(interpreter, instruction);
    case OP_IF:
        return evaluate(interpreter, select_branch(interpreter, instruction));
    case OP_FIELD:
        return read_field(interpreter, instruction);
    case OP_INTEGRAL:
        return integrate(interpreter, instruction);
    default: {
        double a = evaluate(interpreter, instruction->operands[0]);
        return interpret_operator(
            expr, a, expr->count > 1 ? evaluate(interpreter, instruction->operands[1]) : 0);
    }
    }
}

static double evaluate(Interpreter *interpreter, InterpreterNode *instruction) {
    uint64_t stamp = expr_has_symbol(instruction->expr, SYMBOL_DUMMY) ? interpreter->node_stamp
                                                                      : interpreter->point_stamp;
    int64_t *work_left = interpreter->environment->work_left;
    if (work_left && --*work_left < 0)
        return NAN;
    if (instruction->stamp != stamp) {
        instruction->value = compute(interpreter, instruction);
        instruction->stamp = stamp;
    }
    return instruction->value;
}

static const Expr *find_non_finite(Interpreter *interpreter, InterpreterNode *instruction) {
    if (isfinite(evaluate(interpreter, instruction)))
        return nullptr;
    const Expr *inner = instruction->non_finite_node;
    if (instruction->expr->op == OP_IF)
        inner = find_non_finite(interpreter, select_branch(interpreter, instruction));
    else if (instruction->expr->op != OP_INTEGRAL)
        for (int i = 0; i < instruction->expr->count && !inner; i++)
            inner = find_non_finite(interpreter, instruction->operands[i]);
    // Number nodes are shared, so their span would be misleading.
    return inner && inner->op != OP_NUMBER ? inner : instruction->expr;
}

static void set_environment(Interpreter *interpreter, const Environment *environment) {
    interpreter->environment = environment;
    interpreter->point_stamp = interpreter->node_stamp = ++interpreter->clock;
}

void interpreter_run(Interpreter *interpreter, const Environment *environment, double *values) {
    set_environment(interpreter, environment);
    for (int i = 0; i < interpreter->root_count; i++)
        values[i] = evaluate(interpreter, interpreter->roots[i]);
}

double interpret(const Expr *expr, const Environment *environment) {
    Arena scratch = {0};
    double value = NAN;
    interpreter_run(interpreter_create(&scratch, &expr, 1), environment, &value);
    arena_free(&scratch);
    return value;
}

const Expr *interpret_find_non_finite(const Expr *expr, const Environment *environment) {
    Arena scratch = {0};
    Interpreter *interpreter = interpreter_create(&scratch, &expr, 1);
    interpreter->locates_non_finite = true;
    set_environment(interpreter, environment);
    const Expr *non_finite_node = find_non_finite(interpreter, interpreter->roots[0]);
    arena_free(&scratch);
    return non_finite_node;
}
