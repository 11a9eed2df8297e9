#include "ir/pointwise/steps.h"

#include "ir/interpret.h"

#include <math.h>

// Each smooth piece is sampled in proportion to its length, and at least MIN_PIECE_SAMPLES times.
enum { SAMPLE_COUNT = 16384, MIN_PIECE_SAMPLES = 8 };

// Samples keep this fraction of a piece from its ends, where rounding decides the branch.
static constexpr double END_MARGIN = 1e-9;

typedef struct {
    Arena *arena;
    Interpreter *interpreter; // of a piecewise constant expression
    int axis;
    StepList steps;
} StepSearch;

typedef struct {
    double position, branch;
} BranchSample;

static BranchSample sample_branch(const StepSearch *search, double position) {
    double point[MAX_AXES] = {0}, branch = 0;
    point[search->axis] = position;
    interpreter_run(search->interpreter, &(Environment){.coordinates = point}, &branch);
    return (BranchSample){position, branch};
}

static void add_step(StepSearch *search, double position) {
    ARENA_PUSH(search->arena, double, search->steps.positions, search->steps.count) = position;
}

static void bisect_steps(StepSearch *search, BranchSample low, BranchSample high) {
    if (!islessgreater(low.branch, high.branch) || search->steps.count > MAX_STEP_COUNT)
        return;
    double position = low.position + (high.position - low.position) / 2;
    if (position <= low.position || position >= high.position) {
        add_step(search, high.position);
        return;
    }
    BranchSample middle = sample_branch(search, position);
    bisect_steps(search, low, middle);
    bisect_steps(search, middle, high);
}

static void scan_piece(StepSearch *search, double low, double high, double fraction) {
    int count = MIN_PIECE_SAMPLES + (int)(SAMPLE_COUNT * fraction);
    BranchSample previous = sample_branch(search, low + END_MARGIN * (high - low));
    for (int i = 1; i <= count; i++) {
        BranchSample next =
            sample_branch(search, low + fmin((double)i / count, 1 - END_MARGIN) * (high - low));
        bisect_steps(search, previous, next);
        previous = next;
    }
}

// An expression that is constant while `node` stays on one branch, or NULL if it has only one.
static const Expr *get_branch(Graph *graph, const Expr *node) {
    if (expr_is_call(node, FUNCTION_FLOOR))
        return node;
    const Expr *level = expr_switch_level(graph, node);
    return level ? expr_call(graph, FUNCTION_SIGN, level, nullptr) : nullptr;
}

// Operands come before their users, so each node's operands are smooth between the steps so far.
StepList steps_locate(Arena *arena, Graph *graph, const Expr *expr, const Axis *axis) {
    ExprList nodes = expr_nodes(arena, &expr, 1, false);
    StepList steps = {};
    for (int i = 0; i < nodes.count && steps.count <= MAX_STEP_COUNT; i++) {
        const Expr *branch = nodes.items[i]->axes ? get_branch(graph, nodes.items[i]) : nullptr;
        if (!branch)
            continue;
        StepSearch search = {
            arena, interpreter_create(arena, &branch, 1), __builtin_ctzll(expr->axes), {}};
        double low = axis->low;
        for (int k = 0; k <= steps.count; k++) {
            double high = k < steps.count ? steps.positions[k] : axis->high;
            scan_piece(&search, low, high, (high - low) / (axis->high - axis->low));
            if (k < steps.count)
                add_step(&search, high);
            low = high;
        }
        steps = search.steps;
    }
    return steps;
}
