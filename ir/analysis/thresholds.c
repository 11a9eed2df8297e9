#include "ir/analysis/thresholds.h"

#include <math.h>

enum { SAMPLE_COUNT = 8, MAX_THRESHOLD_CHECKS = 32, SECANT_STEPS = 30 };

// A threshold this close to 0, as in max(c, 1e-12), is a guard against NaN and is ignored.
static const double GUARD_THRESHOLD = 1e-6;

// The probe's synthetic fields, with one derivative of one field overridden by `value`.
typedef struct {
    FieldReader reader;
    const Probe *plain;
    const Expr *field;
    double value;
} FieldOverride;

static double read_overridden_field(FieldReader *reader, int field, Partial partial, int side,
                                    const double *arguments, int argument_count) {
    const FieldOverride *override = (const FieldOverride *)reader;
    if (field == override->field->index && partial_compare(partial, override->field->partial) == 0)
        return override->value;
    FieldReader *plain = override->plain->environment.fields;
    return plain->read(plain, field, partial, side, arguments, argument_count);
}

static double evaluate_with_override(FieldOverride *override, Interpreter *interpreter,
                                     const double *point, double value) {
    Probe probe = *override->plain;
    probe.environment.fields = &override->reader;
    override->value = value;
    double result = NAN;
    probe_run(&probe, interpreter, point, &result);
    return result;
}

// Where the secant method ends, which need not be a zero.
static double find_root_secant(FieldOverride *override, Interpreter *level, const double *point) {
    double before = 0.5, now = 0.75,
           earlier = evaluate_with_override(override, level, point, before);
    for (int i = 0; i < SECANT_STEPS; i++) {
        double latest = evaluate_with_override(override, level, point, now);
        if (latest == earlier || latest == 0)
            break;
        double next = now - latest * (now - before) / (latest - earlier);
        before = now;
        earlier = latest;
        now = next;
    }
    return now;
}

// A jump's difference is independent of the step size, unlike that of a kink, cusp or pole.
static bool jumps_at(FieldOverride *override, Interpreter *expr, const double *point,
                     double threshold) {
    const Field *field = &override->plain->problem->info.fields[override->field->index];
    double scale = fabs(threshold), steps[2];
    if (scale > 1e-15 && scale <= GUARD_THRESHOLD)
        return false;
    scale = scale > GUARD_THRESHOLD ? scale : 1;
    if (override->field->partial.order == 0 &&
        !(threshold - 1e-9 * scale > field->low && threshold + 1e-9 * scale < field->high))
        return false;
    for (int i = 0; i < 2; i++) {
        double gap = scale * (i ? 1e-12 : 1e-9);
        steps[i] = evaluate_with_override(override, expr, point, threshold + gap) -
                   evaluate_with_override(override, expr, point, threshold - gap);
    }
    double size = fabs(evaluate_with_override(override, expr, point, threshold + scale / 2));
    return fabs(steps[1]) > 1e-5 * size && fabs(steps[0] / steps[1] - 1) < 0.01;
}

// 0 where the node switches because of a field; or nullptr.
static const Expr *get_threshold_level(Graph *graph, const Expr *node) {
    if (!expr_is_step(node) || !(node->contains & CONTAINS_FIELD))
        return nullptr;
    const Expr *level = expr_switch_level(graph, node);
    return level ? level : expr_subtract(graph, node->operands[0], expr_number(graph, 1));
}

const Expr *find_threshold_jump(const Probe *probe, const Expr *expr) {
    if (!(expr->contains & CONTAINS_THRESHOLD))
        return nullptr;
    Arena scratch = {0};
    Probe own = *probe;
    own.arena = &scratch;
    own.environment.line_nodes = own.environment.set_nodes = 4; // any rule shows a jump
    ProbePoints points = probe_points(&own, nullptr, SAMPLE_COUNT);
    ExprList nodes = expr_nodes(&scratch, &expr, 1, false);
    Interpreter *whole = interpreter_create(&scratch, &expr, 1);
    const Expr *found = nullptr;
    for (int i = 0, pairs = 0; i < nodes.count && !found && pairs < MAX_THRESHOLD_CHECKS; i++) {
        const Expr *level = get_threshold_level(probe->problem->graph, nodes.items[i]);
        if (!level)
            continue;
        ExprList parts = expr_nodes(&scratch, &level, 1, false);
        Interpreter *interpreter = interpreter_create(&scratch, &level, 1);
        for (int k = 0; k < parts.count && !found && pairs < MAX_THRESHOLD_CHECKS; k++) {
            FieldOverride override = {{read_overridden_field}, &own, parts.items[k], 0};
            if (override.field->op != OP_FIELD)
                continue;
            pairs++;
            for (int p = 0; p < points.count && !found; p++) {
                const double *point = point_at(points, p);
                found = jumps_at(&override, whole, point,
                                 find_root_secant(&override, interpreter, point))
                            ? override.field
                            : nullptr;
            }
        }
    }
    arena_free(&scratch);
    return found;
}
