// The algorithms are those of linalg/dense_solver.c. That solver takes systems with `columns`, and
// every system after a device error.
#include "runtime/cuda/cuda_solver.h"

#include "runtime/cuda/cuda_evaluator.h"
#include "runtime/cuda/offload.h"
#include "runtime/linalg/dense_solver.h"

#include <stdlib.h>
#include <string.h>

// The launches and transfers of one step take as long as this many operations of a CPU.
static constexpr double STEP_OVERHEAD_FLOPS = 3e8;

static const double ONE = 1;

typedef struct {
    LinearSolver base;
    Offload *offload;
    CudaDevice *device;
    LinearSystem system;
    LinearSolver *host; // created when it is first needed
    bool is_on_host, has_host_system;
    double damping; // of the current factor
    int size;
    CudaBuffer gram, factor, preconditioner, damping_matrix; // lower triangles of size x size
    CudaBuffer basis; // the preconditioned Jacobian, row after row
    CudaBuffer vector, rows, product, workspace, info;
    double assembled_parameters[];
} CudaSolver;

static size_t count_matrix_bytes(const CudaSolver *solver) {
    return (size_t)solver->size * (size_t)solver->size * sizeof(double);
}

static double estimate_cost(size_t row_count, size_t parameter_count) {
    return offload_convert_flops(DENSE_SOLVER_OPS.estimate_cost(row_count, parameter_count)) +
           STEP_OVERHEAD_FLOPS;
}

static void add_block(void *context, DeviceBlock block) {
    const CudaSolver *solver = context;
    int row_count = (int)(block.rows.end - block.rows.begin);
    int column_count = (int)evaluator_get_parameter_count(solver->base.evaluator);
    bool is_dual = solver->base.is_dual;
    if (solver->base.is_two_pass)
        CUDA_CALL(solver->device, cublasDtrsm_v2, solver->device->cublas, CUBLAS_LEFT, CUBLAS_LOWER,
                  CUBLAS_NO_TRANSPOSE, CUBLAS_NON_UNIT, column_count, row_count, &ONE,
                  solver->preconditioner.address, column_count, block.values, column_count);
    size_t row_bytes = (size_t)column_count * sizeof(double);
    if (solver->base.has_row_basis)
        CUDA_CALL(solver->device, cuMemcpyDtoD_v2,
                  solver->basis.address + block.rows.begin * row_bytes, block.values,
                  (size_t)row_count * row_bytes);
    CUDA_CALL(solver->device, cublasDsyrk_v2, solver->device->cublas, CUBLAS_LOWER,
              is_dual ? CUBLAS_TRANSPOSE : CUBLAS_NO_TRANSPOSE, solver->size,
              is_dual ? column_count : row_count, &ONE, block.values, column_count, &ONE,
              solver->gram.address, solver->size);
}

// Through host memory, a few columns at a time.
static void sum_gram_over_ranks(CudaSolver *solver) {
    constexpr size_t CHUNK_BYTES = 1 << 24;
    ThreadPool *pool = solver->base.evaluator->thread_pool;
    if (thread_pool_get_rank_count(pool) == 1 || solver->base.is_dual)
        return;
    Arena scratch = {};
    size_t total_bytes = count_matrix_bytes(solver);
    double *values =
        ARENA_ARRAY(&scratch, double, size_min(CHUNK_BYTES, total_bytes) / sizeof(double));
    for (size_t offset = 0; offset < total_bytes; offset += CHUNK_BYTES) {
        size_t bytes = size_min(CHUNK_BYTES, total_bytes - offset);
        CUDA_CALL(solver->device, cuMemcpyDtoH_v2, values, solver->gram.address + offset, bytes);
        thread_pool_sum_over_ranks(pool, values, bytes / sizeof(double));
        CUDA_CALL(solver->device, cuMemcpyHtoD_v2, solver->gram.address + offset, values, bytes);
    }
    arena_free(&scratch);
}

static void accumulate_gram(CudaSolver *solver) {
    const LinearSystem *system = &solver->system;
    cuda_buffer_reserve_zeroed(solver->device, &solver->gram, count_matrix_bytes(solver));
    offload_scan_jacobian(solver->offload, system->batches, system->row_scales,
                          solver->base.is_dual, add_block, solver);
    sum_gram_over_ranks(solver);
    offload_add_flops(solver->offload,
                      (1 + solver->base.is_two_pass) * (double)system->batches->row_count *
                          (double)evaluator_get_parameter_count(solver->base.evaluator) *
                          solver->size);
}

static double compute_trace(CudaSolver *solver) {
    size_t bytes = (size_t)solver->size * sizeof(double);
    CUDA_CALL(solver->device, cublasDcopy_v2, solver->device->cublas, solver->size,
              solver->gram.address, solver->size + 1,
              cuda_buffer_reserve(solver->device, &solver->vector, bytes), 1);
    Arena scratch = {};
    double *diagonal = ARENA_ARRAY(&scratch, double, solver->size);
    cuda_buffer_download(solver->device, &solver->vector, diagonal, bytes);
    double trace = 0;
    for (int i = 0; i < solver->size; i++)
        trace += diagonal[i];
    arena_free(&scratch);
    return trace;
}

static void add_to_diagonal(CudaSolver *solver, DeviceAddress matrix, double shift) {
    Arena scratch = {};
    double *shifts = ARENA_ARRAY(&scratch, double, solver->size);
    for (int i = 0; i < solver->size; i++)
        shifts[i] = shift;
    DeviceAddress vector = cuda_buffer_upload(solver->device, &solver->vector, shifts,
                                              (size_t)solver->size * sizeof *shifts);
    CUDA_CALL(solver->device, cublasDaxpy_v2, solver->device->cublas, solver->size, &ONE, vector, 1,
              matrix, solver->size + 1);
    arena_free(&scratch);
}

// Factors the Gram matrix + shift I, or in the second pass + shift P^-1 P^-T. The ranks agree on
// the result. False if there is no factor, or after a device error.
static bool factor_shifted(CudaSolver *solver, double shift, CudaBuffer *buffer) {
    CudaDevice *device = solver->device;
    int size = solver->size;
    DeviceAddress factor = cuda_buffer_reserve(device, buffer, count_matrix_bytes(solver));
    CUDA_CALL(device, cuMemcpyDtoD_v2, factor, solver->gram.address, count_matrix_bytes(solver));
    if (solver->base.is_two_pass)
        CUDA_CALL(device, cublasDaxpy_v2, device->cublas, size * size, &shift,
                  solver->damping_matrix.address, 1, factor, 1);
    else
        add_to_diagonal(solver, factor, shift);
    int workspace_count = 0;
    CUDA_CALL(device, cusolverDnDpotrf_bufferSize, device->cusolver, CUBLAS_LOWER, size, factor,
              size, &workspace_count);
    cuda_buffer_reserve(device, &solver->workspace, (size_t)workspace_count * sizeof(double));
    cuda_buffer_reserve(device, &solver->info, sizeof(int));
    CUDA_CALL(device, cusolverDnDpotrf, device->cusolver, CUBLAS_LOWER, size, factor, size,
              solver->workspace.address, workspace_count, solver->info.address);
    int info = -1;
    cuda_buffer_download(device, &solver->info, &info, sizeof info);
    // A NaN need not stop the factorisation, but it reaches the last pivot.
    double last_pivot = 0;
    CUDA_CALL(device, cuMemcpyDtoH_v2, &last_pivot,
              factor + count_matrix_bytes(solver) - sizeof last_pivot, sizeof last_pivot);
    offload_add_flops(solver->offload, pow(size, 3) / 2);
    double failure_count = info != 0 || !isfinite(last_pivot);
    thread_pool_sum_over_ranks(solver->base.evaluator->thread_pool, &failure_count, 1);
    return failure_count == 0;
}

// P^-1 P^-T, with P^-1 in the memory of the factor.
static void form_damping_matrix(CudaSolver *solver) {
    CudaDevice *device = solver->device;
    int size = solver->size;
    size_t bytes = count_matrix_bytes(solver);
    DeviceAddress inverse = cuda_buffer_reserve_zeroed(device, &solver->factor, bytes);
    DeviceAddress product = cuda_buffer_reserve_zeroed(device, &solver->damping_matrix, bytes);
    add_to_diagonal(solver, inverse, 1);
    CUDA_CALL(device, cublasDtrsm_v2, device->cublas, CUBLAS_LEFT, CUBLAS_LOWER,
              CUBLAS_NO_TRANSPOSE, CUBLAS_NON_UNIT, size, size, &ONE,
              solver->preconditioner.address, size, inverse, size);
    CUDA_CALL(device, cublasDsyrk_v2, device->cublas, CUBLAS_LOWER, CUBLAS_NO_TRANSPOSE, size, size,
              &ONE, inverse, size, &ONE, product, size);
    offload_add_flops(solver->offload, 2 * pow(size, 3));
}

static void run_second_pass(CudaSolver *solver) {
    double trace = solver->base.trace;
    thread_pool_sum_over_ranks(solver->base.evaluator->thread_pool, &trace, 1);
    for (int i = 0; i < MAX_SHIFT_ATTEMPTS && isfinite(trace) && !solver->base.is_two_pass; i++)
        solver->base.is_two_pass =
            factor_shifted(solver, PRECONDITIONER_SHIFT * solver->base.trace * pow(10, i),
                           &solver->preconditioner);
    if (!solver->base.is_two_pass)
        return;
    size_t size = (size_t)solver->size;
    solver->base.has_row_basis = linear_system_keeps_row_basis(&solver->system, size);
    if (solver->base.has_row_basis)
        cuda_buffer_reserve_zeroed(solver->device, &solver->basis,
                                   solver->system.batches->row_count * size * sizeof(double));
    form_damping_matrix(solver);
    accumulate_gram(solver);
}

static bool assemble_on_host(CudaSolver *solver) {
    solver->is_on_host = true;
    if (!solver->host)
        solver->host = DENSE_SOLVER_OPS.create(solver->base.evaluator);
    solver->has_host_system = solver->host && linear_solver_assemble(solver->host, &solver->system);
    if (!solver->has_host_system)
        return false;
    solver->base.is_dual = solver->host->is_dual;
    solver->base.is_two_pass = solver->host->is_two_pass;
    solver->base.has_row_basis = solver->host->has_row_basis;
    solver->base.trace = solver->host->trace;
    return true;
}

static bool assemble_system(LinearSolver *base, const LinearSystem *system) {
    constexpr size_t MAX_SIZE = 46340; // the libraries index a matrix with an int
    CudaSolver *solver = (CudaSolver *)base;
    size_t row_count = system->batches->row_count;
    size_t column_count = evaluator_get_parameter_count(base->evaluator);
    solver->system = *system;
    if (system->columns || row_count == 0 || !offload_begin(solver->offload))
        return assemble_on_host(solver);
    offload_synchronise_host(solver->offload);
    memcpy(solver->assembled_parameters, base->evaluator->weights, column_count * sizeof(double));
    solver->is_on_host = base->is_two_pass = base->has_row_basis = false;
    base->is_dual = row_count < column_count && !system->is_primal_required && !system->is_two_pass;
    size_t size = base->is_dual ? row_count : column_count;
    if (size > MAX_SIZE)
        cuda_device_fail(solver->device, "a Gram matrix of order %zu exceeds the GPU limit of %zu",
                         size, MAX_SIZE);
    solver->size = (int)size_min(size, MAX_SIZE);
    thread_pool_add_flops(base->evaluator->thread_pool, STEP_OVERHEAD_FLOPS);
    cuda_buffer_reserve(solver->device, &solver->factor, count_matrix_bytes(solver));
    accumulate_gram(solver);
    base->trace = compute_trace(solver);
    if (system->is_two_pass)
        run_second_pass(solver);
    return offload_end(solver->offload) || assemble_on_host(solver);
}

// A device error loses the matrix, and the evaluator may since have moved to a trial step.
static bool reassemble_on_host(CudaSolver *solver) {
    ResidualEvaluator *evaluator = solver->base.evaluator;
    Arena scratch = {};
    const double *current = evaluator_copy_parameters(evaluator, &scratch);
    evaluator_set_parameters(evaluator, solver->assembled_parameters);
    bool is_assembled = assemble_on_host(solver);
    evaluator_set_parameters(evaluator, current);
    arena_free(&scratch);
    return is_assembled;
}

static bool factor_damped(LinearSolver *base, double damping) {
    CudaSolver *solver = (CudaSolver *)base;
    solver->damping = damping;
    if (!solver->is_on_host) {
        bool is_factored = factor_shifted(solver, damping, &solver->factor);
        if (offload_end(solver->offload))
            return is_factored;
        reassemble_on_host(solver);
    }
    return solver->has_host_system && linear_solver_factor(solver->host, damping);
}

static void substitute(CudaSolver *solver, const CudaBuffer *factor, int operation) {
    CUDA_CALL(solver->device, cublasDtrsv_v2, solver->device->cublas, CUBLAS_LOWER, operation,
              CUBLAS_NON_UNIT, solver->size, factor->address, solver->size, solver->vector.address,
              1);
}

// Adds B^T rows, summed over the ranks, to solver->vector.
static void add_basis_product(CudaSolver *solver, const double *rows, double *scratch) {
    static const double ZERO = 0;
    CudaDevice *device = solver->device;
    ThreadPool *pool = solver->base.evaluator->thread_pool;
    size_t row_count = solver->system.batches->row_count;
    size_t bytes = (size_t)solver->size * sizeof *scratch;
    DeviceAddress operand =
        cuda_buffer_upload(device, &solver->rows, rows, row_count * sizeof *rows);
    DeviceAddress product = cuda_buffer_reserve(device, &solver->product, bytes);
    CUDA_CALL(device, cublasDgemv_v2, device->cublas, CUBLAS_NO_TRANSPOSE, solver->size,
              (int)row_count, &ONE, solver->basis.address, solver->size, operand, 1, &ZERO, product,
              1);
    if (thread_pool_get_rank_count(pool) > 1) {
        cuda_buffer_download(device, &solver->product, scratch, bytes);
        thread_pool_sum_over_ranks(pool, scratch, (size_t)solver->size);
        cuda_buffer_upload(device, &solver->product, scratch, bytes);
    }
    CUDA_CALL(device, cublasDaxpy_v2, device->cublas, solver->size, &ONE, product, 1,
              solver->vector.address, 1);
}

// GPUs of different models may round differently, so all ranks take the first one's result.
static void broadcast_result(const CudaSolver *solver, const double *local, double *result) {
    ThreadPool *pool = solver->base.evaluator->thread_pool;
    for (int i = 0; i < solver->size; i++)
        result[i] = thread_pool_get_rank(pool) == 0 ? local[i] : 0;
    thread_pool_sum_over_ranks(pool, result, (size_t)solver->size);
}

static bool solve_on_device(CudaSolver *solver, const double *rows, double *vector,
                            double *whitened) {
    size_t bytes = (size_t)solver->size * sizeof *vector;
    Arena scratch = {};
    double *local_whitened = ARENA_ARRAY(&scratch, double, solver->size);
    double *solution = ARENA_ARRAY(&scratch, double, solver->size);
    cuda_buffer_upload(solver->device, &solver->vector, vector, bytes);
    if (solver->base.is_two_pass)
        substitute(solver, &solver->preconditioner, CUBLAS_NO_TRANSPOSE);
    if (rows)
        add_basis_product(solver, rows, solution);
    substitute(solver, &solver->factor, CUBLAS_NO_TRANSPOSE);
    if (rows)
        cuda_buffer_download(solver->device, &solver->vector, local_whitened, bytes);
    substitute(solver, &solver->factor, CUBLAS_TRANSPOSE);
    if (solver->base.is_two_pass)
        substitute(solver, &solver->preconditioner, CUBLAS_TRANSPOSE);
    cuda_buffer_download(solver->device, &solver->vector, solution, bytes);
    bool is_solved = offload_end(solver->offload);
    if (is_solved)
        broadcast_result(solver, solution, vector);
    if (is_solved && rows)
        broadcast_result(solver, local_whitened, whitened);
    arena_free(&scratch);
    return is_solved;
}

// `rows` and `whitened` are null for solve_factored().
static void solve_rows(LinearSolver *base, const double *rows, double *vector, double *whitened) {
    CudaSolver *solver = (CudaSolver *)base;
    if (!solver->is_on_host) {
        if (solve_on_device(solver, rows, vector, whitened))
            return;
        solver->has_host_system =
            reassemble_on_host(solver) && linear_solver_factor(solver->host, solver->damping);
    }
    if (solver->has_host_system && !rows)
        linear_solver_solve(solver->host, vector);
    else if (solver->has_host_system && base->has_row_basis)
        linear_solver_solve_rows(solver->host, rows, vector, whitened);
    else
        for (int i = 0; i < solver->size; i++)
            vector[i] = NAN;
}

static void solve_factored(LinearSolver *base, double *vector) {
    solve_rows(base, nullptr, vector, nullptr);
}

static LinearSolver *create_solver(ResidualEvaluator *evaluator) {
    Offload *offload = evaluator->device;
    CudaSolver *solver =
        malloc(sizeof *solver + evaluator_get_parameter_count(evaluator) * sizeof(double));
    if (!solver)
        return nullptr;
    *solver = (CudaSolver){.base = {.ops = &CUDA_SOLVER_OPS, .evaluator = evaluator},
                           .offload = offload,
                           .device = offload->device};
    return &solver->base;
}

static void destroy_solver(LinearSolver *base) {
    CudaSolver *solver = (CudaSolver *)base;
    CudaBuffer *buffers[] = {&solver->gram,   &solver->factor,    &solver->preconditioner,
                             &solver->vector, &solver->workspace, &solver->damping_matrix,
                             &solver->info,   &solver->basis,     &solver->rows,
                             &solver->product};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        cuda_buffer_free(solver->device, buffers[i]);
    linear_solver_destroy(solver->host);
    free(solver);
}

const LinearSolverOps CUDA_SOLVER_OPS = {.create = create_solver,
                                         .destroy = destroy_solver,
                                         .assemble_system = assemble_system,
                                         .factor_damped = factor_damped,
                                         .solve_factored = solve_factored,
                                         .solve_rows = solve_rows,
                                         .estimate_cost = estimate_cost};

bool cuda_solver_supports(const ResidualEvaluator *evaluator) {
    return cuda_evaluator_is_active(evaluator) &&
           ((const Offload *)evaluator->device)->uses_linear_algebra;
}
