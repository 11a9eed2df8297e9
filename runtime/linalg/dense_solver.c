// The two-pass factorisation is shifted CholeskyQR2. The first pass gives the preconditioner
// P = chol(A^T A + shift I). The second forms B = A P^-T, which is well enough conditioned for
// L L^T = B^T B + damping P^-1 P^-T to be accurate. Then A^T A + damping I = (P L) (P L)^T.
#include "runtime/linalg/dense_solver.h"

#include "runtime/evaluator/jacobian_scan.h"
#include "runtime/linalg/cholesky.h"

#include <cblas.h>
#include <stdlib.h>
#include <string.h>

// Computing and moving one entry of the Jacobian takes as long as this many operations of dsyrk.
static constexpr double JACOBIAN_ENTRY_FLOPS = 200;
static constexpr double BASIS_ENTRY_FLOPS = 20; // the same for reading one from memory

static constexpr size_t INVERSE_BLOCK_ROWS = 256;
static constexpr size_t BASIS_TASK_COLUMNS = 64;

typedef struct {
    LinearSolver base;
    LinearSystem system;
    JacobianBuffer jacobian;
    Arena arena;
    size_t capacity; // of each matrix, in rows
    Triangle gram, factor;
    Triangle preconditioner, damping_matrix; // P and P^-1 P^-T; null until they are needed
    double *restricted;                      // a vector over system.columns
    DenseMatrix basis;                       // B, with 0 in the rows of other ranks
    Arena basis_arena;
    size_t basis_capacity;
} DenseSolver;

static ThreadPool *get_pool(const DenseSolver *solver) {
    return solver->base.evaluator->thread_pool;
}

static double estimate_assembly_cost(double row_count, double column_count, double size) {
    return row_count * column_count * (size + JACOBIAN_ENTRY_FLOPS);
}

static double estimate_factor_cost(double size) {
    return size * size * size / 2;
}

static double estimate_cost(size_t row_count, size_t parameter_count) {
    double size = (double)size_min(row_count, parameter_count);
    return estimate_assembly_cost((double)row_count, (double)parameter_count, size) +
           estimate_factor_cost(size);
}

static bool reserve_matrices(DenseSolver *solver, size_t size, bool is_two_pass) {
    Triangle *matrices[] = {&solver->gram, &solver->factor, &solver->preconditioner,
                            &solver->damping_matrix};
    if (size > solver->capacity || !solver->restricted) {
        arena_free(&solver->arena);
        solver->capacity = size;
        solver->restricted = ARENA_ARRAY(&solver->arena, double, size + 1);
        for (size_t i = 0; i < COUNT_OF(matrices); i++)
            *matrices[i] = (Triangle){};
    }
    size_t value_count = (solver->capacity + 1) * pad_leading_dimension(solver->capacity);
    for (size_t i = 0; i < (is_two_pass ? COUNT_OF(matrices) : 2); i++) {
        double *values = matrices[i]->values;
        values = values ? values : ARENA_TRY_ARRAY(&solver->arena, double, value_count);
        if (!values)
            return false;
        *matrices[i] = (Triangle){values, size, pad_leading_dimension(size)};
    }
    return true;
}

static void clear_matrix(Triangle matrix) {
    memset(matrix.values, 0, matrix.size * matrix.stride * sizeof(double));
}

static DenseMatrix select_columns(const DenseSolver *solver, JacobianBlock block) {
    const LinearSystem *system = &solver->system;
    DenseMatrix a = {block.values, block.rows.end - block.rows.begin,
                     evaluator_get_parameter_count(solver->base.evaluator), block.stride};
    if (!system->columns)
        return a;
    for (size_t i = 0; i < system->column_count; i++)
        memmove(a.values + i * a.stride, a.values + system->columns[i] * a.stride,
                a.row_count * sizeof(double));
    a.column_count = system->column_count;
    return a;
}

static void add_block(void *context, JacobianBlock block) {
    const DenseSolver *solver = context;
    gram_add_product(get_pool(solver), solver->gram, 1, select_columns(solver, block),
                     !solver->base.is_dual);
}

static void add_preconditioned_block(void *context, JacobianBlock block) {
    const DenseSolver *solver = context;
    DenseMatrix a = select_columns(solver, block);
    cholesky_divide_rows(get_pool(solver), solver->preconditioner, a);
    gram_add_product(get_pool(solver), solver->gram, 1, a, true);
    for (size_t j = 0; solver->base.has_row_basis && j < a.column_count; j++)
        memcpy(solver->basis.values + j * solver->basis.stride + block.rows.begin,
               a.values + j * a.stride, a.row_count * sizeof(double));
}

static bool accumulate_gram(DenseSolver *solver, BlockVisitor *add) {
    const LinearSystem *system = &solver->system;
    size_t row_count = system->batches->row_count;
    Triangle gram = solver->gram;
    clear_matrix(gram);
    if (!jacobian_scan(solver->base.evaluator, system->batches, system->row_scales,
                       solver->base.is_dual ? row_count : 0, &solver->jacobian, add, solver))
        return false;
    thread_pool_sum_over_ranks(get_pool(solver), gram.values, gram.size * gram.stride);
    double size = (double)gram.size;
    double parameter_count = (double)evaluator_get_parameter_count(solver->base.evaluator);
    thread_pool_add_flops(
        get_pool(solver),
        estimate_assembly_cost((double)row_count, system->columns ? size : parameter_count, size));
    return true;
}

typedef struct {
    Triangle sum, matrix;
    const Triangle *shift_matrix; // null for the identity
    double shift;
    int task_count;
} ShiftedCopy;

static void copy_shifted_columns(void *context, int task_index, int) {
    const ShiftedCopy *copy = context;
    size_t size = copy->matrix.size;
    for (size_t j = (size_t)task_index; j < size; j += (size_t)copy->task_count) {
        size_t diagonal = j * (copy->matrix.stride + 1);
        double *column = copy->sum.values + diagonal;
        memcpy(column, copy->matrix.values + diagonal, (size - j) * sizeof *column);
        if (!copy->shift_matrix)
            column[0] += copy->shift;
        for (size_t i = 0; copy->shift_matrix && i < size - j; i++)
            column[i] += copy->shift * copy->shift_matrix->values[diagonal + i];
    }
}

static bool factor_shifted(const DenseSolver *solver, double shift, const Triangle *shift_matrix,
                           Triangle factor) {
    ThreadPool *pool = get_pool(solver);
    ShiftedCopy copy = {factor, solver->gram, shift_matrix, shift, thread_pool_get_size(pool)};
    thread_pool_run_tasks(pool, copy.task_count, copy_shifted_columns, &copy);
    thread_pool_add_flops(pool, estimate_factor_cost((double)factor.size));
    return cholesky_factor(pool, factor);
}

// P^-1 P^-T is the Gram matrix of the rows of I P^-T, which are 0 left of the diagonal. They are
// computed in the memory of the factor.
static void form_damping_matrix(DenseSolver *solver) {
    Triangle p = solver->preconditioner;
    clear_matrix(solver->damping_matrix);
    clear_matrix(solver->factor);
    for (size_t first = 0; first < p.size; first += INVERSE_BLOCK_ROWS) {
        size_t offset = first * (p.stride + 1);
        size_t size = p.size - first;
        DenseMatrix rows = {solver->factor.values + offset, size_min(INVERSE_BLOCK_ROWS, size),
                            size, p.stride};
        for (size_t i = 0; i < rows.row_count; i++)
            rows.values[i * (p.stride + 1)] = 1;
        cholesky_divide_rows(get_pool(solver), (Triangle){p.values + offset, size, p.stride}, rows);
        gram_add_product(get_pool(solver),
                         (Triangle){solver->damping_matrix.values + offset, size, p.stride}, 1,
                         rows, true);
    }
    thread_pool_add_flops(get_pool(solver), 2 * estimate_factor_cost((double)p.size));
}

static bool reserve_basis(DenseSolver *solver) {
    size_t row_count = solver->system.batches->row_count;
    size_t count = row_count * solver->gram.size;
    double *values = solver->basis.values;
    if (count > solver->basis_capacity) {
        arena_free(&solver->basis_arena);
        values = ARENA_TRY_ARRAY(&solver->basis_arena, double, count);
        solver->basis_capacity = values ? count : 0;
    } else if (thread_pool_get_rank_count(get_pool(solver)) > 1) {
        memset(values, 0, count * sizeof *values);
    }
    solver->basis = (DenseMatrix){values, row_count, solver->gram.size, row_count};
    return values != nullptr;
}

// Leaves the one-pass Gram matrix in place if no preconditioner exists.
static bool run_second_pass(DenseSolver *solver) {
    double shift = PRECONDITIONER_SHIFT * solver->base.trace;
    for (int i = 0; i < MAX_SHIFT_ATTEMPTS && isfinite(shift) && !solver->base.is_two_pass; i++)
        solver->base.is_two_pass =
            factor_shifted(solver, shift * pow(10, i), nullptr, solver->preconditioner);
    if (!solver->base.is_two_pass)
        return true;
    solver->base.has_row_basis = linear_system_keeps_row_basis(&solver->system, solver->gram.size);
    if (solver->base.has_row_basis && !reserve_basis(solver))
        return false;
    form_damping_matrix(solver);
    double size = (double)solver->gram.size;
    thread_pool_add_flops(get_pool(solver),
                          (double)solver->system.batches->row_count * size * size);
    return accumulate_gram(solver, add_preconditioned_block);
}

static bool assemble_system(LinearSolver *base, const LinearSystem *system) {
    DenseSolver *solver = (DenseSolver *)base;
    size_t row_count = system->batches->row_count;
    size_t column_count =
        system->columns ? system->column_count : evaluator_get_parameter_count(base->evaluator);
    solver->system = *system;
    base->is_two_pass = base->has_row_basis = false;
    base->is_dual = row_count < column_count && !system->is_primal_required &&
                    !system->is_two_pass && !system->columns;
    if (!reserve_matrices(solver, base->is_dual ? row_count : column_count, system->is_two_pass) ||
        !accumulate_gram(solver, add_block))
        return false;
    base->trace = 0;
    for (size_t i = 0; i < solver->gram.size; i++)
        base->trace += solver->gram.values[i * (solver->gram.stride + 1)];
    if (system->is_two_pass && !run_second_pass(solver))
        return false;
    if (thread_pool_is_cancelled(get_pool(solver)))
        base->trace = NAN;
    return true;
}

static bool factor_damped(LinearSolver *base, double damping) {
    const DenseSolver *solver = (const DenseSolver *)base;
    return factor_shifted(solver, damping, base->is_two_pass ? &solver->damping_matrix : nullptr,
                          solver->factor);
}

static void substitute(const DenseSolver *solver, double *vector) {
    if (solver->base.is_two_pass)
        cholesky_substitute(solver->preconditioner, false, vector);
    cholesky_substitute(solver->factor, false, vector);
    cholesky_substitute(solver->factor, true, vector);
    if (solver->base.is_two_pass)
        cholesky_substitute(solver->preconditioner, true, vector);
}

static void solve_factored(LinearSolver *base, double *vector) {
    const DenseSolver *solver = (const DenseSolver *)base;
    const size_t *columns = solver->system.columns;
    if (!columns) {
        substitute(solver, vector);
        return;
    }
    for (size_t i = 0; i < solver->factor.size; i++)
        solver->restricted[i] = vector[columns[i]];
    substitute(solver, solver->restricted);
    memset(vector, 0, evaluator_get_parameter_count(base->evaluator) * sizeof *vector);
    for (size_t i = 0; i < solver->factor.size; i++)
        vector[columns[i]] = solver->restricted[i];
}

typedef struct {
    DenseMatrix basis;
    const double *rows;
    double *product;
} BasisProduct;

static void multiply_basis_columns(void *context, int task_index, int) {
    const BasisProduct *task = context;
    DenseMatrix basis = task->basis;
    size_t first = (size_t)task_index * BASIS_TASK_COLUMNS;
    cblas_dgemv(CblasColMajor, CblasTrans, (int)basis.row_count,
                (int)size_min(BASIS_TASK_COLUMNS, basis.column_count - first), 1,
                basis.values + first * basis.stride, (int)basis.stride, task->rows, 1, 0,
                task->product + first, 1);
}

static void solve_rows(LinearSolver *base, const double *rows, double *vector, double *whitened) {
    const DenseSolver *solver = (const DenseSolver *)base;
    size_t size = solver->factor.size;
    thread_pool_run_tasks(get_pool(solver), (int)((size - 1) / BASIS_TASK_COLUMNS + 1),
                          multiply_basis_columns, &(BasisProduct){solver->basis, rows, whitened});
    thread_pool_sum_over_ranks(get_pool(solver), whitened, size);
    thread_pool_add_flops(get_pool(solver),
                          BASIS_ENTRY_FLOPS * (double)solver->basis.row_count * (double)size);
    cholesky_substitute(solver->preconditioner, false, vector);
    cblas_daxpy((int)size, 1, vector, 1, whitened, 1);
    cholesky_substitute(solver->factor, false, whitened);
    cholesky_substitute(solver->factor, true, memcpy(vector, whitened, size * sizeof *vector));
    cholesky_substitute(solver->preconditioner, true, vector);
}

static LinearSolver *create_solver(ResidualEvaluator *evaluator) {
    DenseSolver *solver = malloc(sizeof *solver);
    if (!solver)
        return nullptr;
    *solver = (DenseSolver){.base = {.ops = &DENSE_SOLVER_OPS, .evaluator = evaluator}};
    return &solver->base;
}

static void destroy_solver(LinearSolver *base) {
    DenseSolver *solver = (DenseSolver *)base;
    jacobian_buffer_free(&solver->jacobian);
    arena_free(&solver->arena);
    arena_free(&solver->basis_arena);
    free(solver);
}

const LinearSolverOps DENSE_SOLVER_OPS = {.create = create_solver,
                                          .destroy = destroy_solver,
                                          .assemble_system = assemble_system,
                                          .factor_damped = factor_damped,
                                          .solve_factored = solve_factored,
                                          .solve_rows = solve_rows,
                                          .estimate_cost = estimate_cost};
