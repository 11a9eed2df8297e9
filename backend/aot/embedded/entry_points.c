// The entry points of a shared object. pdec embeds the text of this file, and the system's compiler
// builds it as C11 for the baseline processor, so it can test the processor before a kernel runs.
//
// OBJECT_NAME is the prefix of the exported names, as a string. WITH_SOLUTION, WITH_MODES and
// WITH_TRAINING add the entry points that only some objects have.
#include "abi/family_cursor.h"
#include "abi/object.h"
#include "abi/special_functions.h"
#include "backend/aot/embedded/containment.h"

#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

// HAS_PATCHES, HAS_FAMILY and HAS_SHAPES are 0 or 1. Code that an object cannot reach is thereby
// not compiled.

#define EXPORTED_AS(suffix) __asm__(OBJECT_NAME "_" suffix) __attribute__((visibility("default")))

extern const ObjectContents pdec_contents __attribute__((visibility("hidden")));

// What generated code calls for the functions that libm lacks.
#define DEFINE_SPECIAL_FUNCTION(NAME, name)                                                        \
    double pdec_##name(double a, double b);                                                        \
    double pdec_##name(double a, double b) {                                                       \
        return special_##name(a, b);                                                               \
    }
SPECIAL_FUNCTIONS(DEFINE_SPECIAL_FUNCTION) // NOLINT(misc-use-internal-linkage)

#ifdef __x86_64__
#include <sys/platform/x86.h>

// glibc caches these features at start-up, so each test is one load.
static bool is_processor_supported(void) {
    bool v2 = CPU_FEATURE_ACTIVE(SSE3) && CPU_FEATURE_ACTIVE(SSSE3) && CPU_FEATURE_ACTIVE(SSE4_1) &&
              CPU_FEATURE_ACTIVE(SSE4_2) && CPU_FEATURE_ACTIVE(POPCNT);
    bool v3 = v2 && CPU_FEATURE_ACTIVE(AVX) && CPU_FEATURE_ACTIVE(AVX2) &&
              CPU_FEATURE_ACTIVE(FMA) && CPU_FEATURE_ACTIVE(BMI1) && CPU_FEATURE_ACTIVE(BMI2) &&
              CPU_FEATURE_ACTIVE(LZCNT) && CPU_FEATURE_ACTIVE(MOVBE) && CPU_FEATURE_ACTIVE(F16C);
    bool v4 = v3 && CPU_FEATURE_ACTIVE(AVX512F) && CPU_FEATURE_ACTIVE(AVX512BW) &&
              CPU_FEATURE_ACTIVE(AVX512CD) && CPU_FEATURE_ACTIVE(AVX512DQ) &&
              CPU_FEATURE_ACTIVE(AVX512VL);
    return pdec_contents.generation <= 1 + v2 + v3 + v4;
}
#else
static bool is_processor_supported(void) {
    return true;
}
#endif

enum {
    CHUNK_ROWS = 1024, // rows that are sorted by window together
    ALIGNMENT = 64,
    MAX_THREADS = 64,
};

// A kernel's time is about proportional to its workspace. This much amortises starting a thread.
static const double MIN_WORKSPACE_BYTES_PER_THREAD = 16e6;

// The cost of a point of a patch solution, in the same unit.
static const double PATCH_BYTES_PER_POINT = 2e3;

// One call of an entry point.
typedef struct {
    const Kernel *kernel;
    size_t count;
    const double *inputs;
    size_t input_width;
    double *values, *gradients;
    size_t value_width, gradient_width;
    const double *params;     // for a residual
    const Solution *solution; // for fields
    int mode_index;           // from 0
    atomic_size_t next_row;
} EvaluationJob;

// One thread's tile. `rows` has the input row of each lane.
typedef struct {
    const EvaluationJob *job;
    KernelCall call;
    double *columns;
    size_t *rows;
    size_t count;
} TileBuffer;

static void write_rows(const TileBuffer *buffer, const double *outputs, size_t width,
                       double *array) {
    size_t tile = (size_t)buffer->job->kernel->tile;
    for (size_t k = 0; k < width; k++)
        for (size_t lane = 0; lane < buffer->count; lane++)
            array[buffer->rows[lane] * width + k] = outputs[k * tile + lane];
}

static void flush_tile(TileBuffer *buffer) {
    const EvaluationJob *job = buffer->job;
    size_t tile = (size_t)job->kernel->tile;
    if (buffer->count == 0)
        return;
    for (size_t lane = buffer->count; lane < tile; lane++)
        buffer->rows[lane] = buffer->rows[0];
    for (size_t k = 0; k < job->input_width; k++)
        for (size_t lane = 0; lane < tile; lane++)
            buffer->columns[k * tile + lane] =
                job->inputs[buffer->rows[lane] * job->input_width + k];
    job->kernel->forward(&buffer->call);
    write_rows(buffer, buffer->call.outputs, job->value_width, job->values);
    write_rows(buffer, buffer->call.outputs + job->value_width * tile, job->gradient_width,
               job->gradients);
    buffer->count = 0;
}

static void add_row(TileBuffer *buffer, size_t row) {
    buffer->rows[buffer->count++] = row;
    if (buffer->count == (size_t)buffer->job->kernel->tile)
        flush_tile(buffer);
}

static void run_residuals(TileBuffer *buffer, size_t first, size_t count) {
    buffer->call.scalings = (const Affine *)buffer->job->params;
    for (size_t i = 0; i < count; i++)
        add_row(buffer, first + i);
    flush_tile(buffer);
}

static void write_nan(double *array, size_t row, size_t width) {
    for (size_t k = 0; k < width; k++)
        array[row * width + k] = NAN;
}

// A network has values everywhere, but its field exists only in its region.
static void mask_regions(const EvaluationJob *job, size_t first, size_t count) {
    for (size_t field = 0; field < job->value_width; field++) {
        const Shape *region = pdec_contents.field_declarations[field].region;
        for (size_t row = first; region && row < first + count; row++) {
            if (is_in_region(pdec_contents.domain, region, job->inputs + row * job->input_width))
                continue;
            write_nan(job->values, row * job->value_width + field, 1);
            write_nan(job->gradients, row * job->value_width + field,
                      job->gradient_width / job->value_width);
        }
    }
}

static void run_networks(TileBuffer *buffer, size_t first, size_t count) {
    const EvaluationJob *job = buffer->job;
    const Solution *solution = job->solution;
    int window_indices[CHUNK_ROWS]; // each row's window, or -1
    int lowest = solution->window_count, highest = -1;
    for (size_t i = 0; i < count; i++) {
        const double *point = job->inputs + (first + i) * job->input_width;
        if (!is_in_domain(pdec_contents.domain, point)) {
            window_indices[i] = -1;
            write_nan(job->values, first + i, job->value_width);
            write_nan(job->gradients, first + i, job->gradient_width);
            continue;
        }
        window_indices[i] = (int)(solution_window_at(solution, point) - solution->windows);
        lowest = window_indices[i] < lowest ? window_indices[i] : lowest;
        highest = window_indices[i] > highest ? window_indices[i] : highest;
    }
    for (int window = lowest; window <= highest; window++) {
        buffer->call.weights = (const unsigned char *)solution->windows[window].weights;
        buffer->call.scalings = solution->windows[window].scalings;
        for (size_t i = 0; i < count; i++)
            if (window_indices[i] == window)
                add_row(buffer, first + i);
        flush_tile(buffer);
    }
    mask_regions(job, first, count);
}

// Returns the value of a field from that of its polynomial, and sets the derivative of that map.
static double apply_bounds(const Field *field, bool maps_bounds, double raw, double *slope) {
    *slope = 1;
    if (!maps_bounds || (isinf(field->low) && isinf(field->high)))
        return field_clamp_value(field, raw);
    if (isinf(field->low) || isinf(field->high)) {
        *slope = isinf(field->high) ? exp(raw) : -exp(raw);
        return (isinf(field->high) ? field->low : field->high) + *slope;
    }
    double half_width = (field->high - field->low) / 2, t = tanh(raw);
    *slope = half_width * (1 - t * t);
    return field->low + half_width * (1 + t);
}

// The polynomial of a field and, if the job has gradients, its derivative along each axis.
static void read_polynomial(const EvaluationJob *job, FamilyCursor *cursor, const double *point,
                            int field, double values[static 1 + MAX_FAMILY_AXES]) {
    int count = 1 + (job->gradients ? (int)job->input_width : 0);
    bool is_family = HAS_FAMILY && cursor->family;
    FamilyRead reads[1 + MAX_FAMILY_AXES];
    for (int i = 0; i < count; i++) {
        reads[i] = (FamilyRead){.field = field};
        if (i > 0 && is_family)
            family_read_differentiate(cursor->family, &reads[i], i - 1);
        else if (i > 0)
            reads[i].member_orders[i - 1] = 1;
        if (!is_family)
            values[i] = patch_cursor_read(&cursor->member, field, reads[i].member_orders);
    }
    if (is_family)
        family_cursor_read(cursor, point, reads, count, values);
}

static void evaluate_patch_row(const EvaluationJob *job, FamilyCursor *cursor, size_t row) {
    const double *point = job->inputs + row * job->input_width;
    if (!is_in_domain(pdec_contents.domain, point)) {
        write_nan(job->values, row, job->value_width);
        write_nan(job->gradients, row, job->gradient_width);
        return;
    }
    if (!cursor->family)
        patch_cursor_move(&cursor->member, point);
    for (size_t field = 0; field < job->value_width; field++) {
        const Field *declaration = &cursor->member.fields[field];
        double slope = 1, raw[1 + MAX_FAMILY_AXES] = {0};
        size_t index = row * job->value_width + field;
        read_polynomial(job, cursor, point, (int)field, raw);
        job->values[index] =
            apply_bounds(declaration, job->solution->patches->maps_bounds, raw[0], &slope);
        for (size_t axis = 0; job->gradients && axis < job->input_width && axis < MAX_FAMILY_AXES;
             axis++)
            job->gradients[index * job->input_width + axis] =
                declaration->axes & axis_bit((int)axis) ? slope * raw[1 + axis] : 0;
    }
}

static void *run_patch_worker(void *argument) {
    EvaluationJob *job = argument;
    FamilyCursor cursor; // not zeroed, since that would cost as much as a point
    family_cursor_start(&cursor, job->solution->family, pdec_contents.domain,
                        pdec_contents.field_declarations);
    cursor.member.solution = job->solution->patches;
    cursor.member.first_field = job->mode_index * pdec_contents.field_count;
    memset(cursor.member.max_orders, job->gradients != NULL, sizeof cursor.member.max_orders);
    for (size_t first = 0; (first = atomic_fetch_add(&job->next_row, CHUNK_ROWS)) < job->count;)
        for (size_t row = first; row < job->count && row < first + CHUNK_ROWS; row++)
            evaluate_patch_row(job, &cursor, row);
    return NULL;
}

// Takes chunks until none is left. If it cannot allocate its workspace, it leaves them to others.
static void *run_kernel_worker(void *argument) {
    EvaluationJob *job = argument;
    const Kernel *kernel = job->kernel;
    size_t tile = (size_t)kernel->tile;
    size_t columns = (size_t)kernel->column_count * tile;
    size_t outputs = (size_t)kernel->output_count * tile;
    size_t bytes = kernel->workspace_bytes + (columns + outputs + tile) * sizeof(double);
    double *memory = aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT);
    if (!memory)
        return NULL;
    size_t workspace_count = kernel->workspace_bytes / sizeof(double);
    TileBuffer buffer = {.job = job, .columns = memory + workspace_count};
    buffer.call = (KernelCall){.columns = buffer.columns,
                               .outputs = buffer.columns + columns,
                               .workspace = (unsigned char *)memory};
    buffer.rows = (size_t *)(buffer.call.outputs + outputs);
    for (size_t first = 0; (first = atomic_fetch_add(&job->next_row, CHUNK_ROWS)) < job->count;)
        (job->solution ? run_networks : run_residuals)(
            &buffer, first, job->count - first < CHUNK_ROWS ? job->count - first : CHUNK_ROWS);
    free(memory);
    return NULL;
}

static int choose_thread_count(const EvaluationJob *job) {
    double bytes_per_point = job->kernel ? (double)job->kernel->workspace_bytes / job->kernel->tile
                                         : PATCH_BYTES_PER_POINT;
    double useful_count = (double)job->count * bytes_per_point / MIN_WORKSPACE_BYTES_PER_THREAD;
    cpu_set_t cores;
    if (useful_count < 2 || job->count <= CHUNK_ROWS ||
        sched_getaffinity(0, sizeof cores, &cores) != 0)
        return 1;
    const char *limit = getenv("OMP_NUM_THREADS");
    long allowed = limit ? strtol(limit, NULL, 10) : 0;
    long count = allowed > 0 && allowed < CPU_COUNT(&cores) ? allowed : CPU_COUNT(&cores);
    count = count < MAX_THREADS ? count : MAX_THREADS;
    return useful_count < (double)count ? (int)useful_count : (int)count;
}

static void select_kernel(EvaluationJob *job, ObjectKernels kernels) {
    bool is_small = kernels.small_tile_values && 2 * job->count <= (size_t)kernels.values->tile;
    const Kernel *values_kernel = is_small ? kernels.small_tile_values : kernels.values;
    job->kernel = job->gradients ? kernels.values_and_gradients : values_kernel;
    job->value_width = (size_t)kernels.values->output_count;
    job->gradient_width = (size_t)job->kernel->output_count - job->value_width;
}

// The caller sets the arrays of `job`. A patch solution does not use `kernels`.
static int run_job(EvaluationJob *job, ObjectKernels kernels) {
    if (!is_processor_supported())
        return OBJECT_WRONG_PROCESSOR;
    if (job->count == 0)
        return OBJECT_OK;
    if (!job->values || (!job->inputs && job->input_width > 0))
        return OBJECT_BAD_ARGUMENT;
    const PatchSolution *patches = HAS_PATCHES && job->solution ? job->solution->patches : NULL;
    if (patches) {
        job->value_width = (size_t)pdec_contents.field_count;
        job->gradient_width = job->gradients ? job->value_width * job->input_width : 0;
    } else {
        select_kernel(job, kernels);
    }
    void *(*run_worker)(void *) = patches ? run_patch_worker : run_kernel_worker;

    // Kernels evaluate both branches of an `if`, so the host's traps must be off. Workers inherit
    // the environment.
    fenv_t host_environment;
    feholdexcept(&host_environment);
    pthread_t workers[MAX_THREADS];
    int started = 0;
    for (int left = choose_thread_count(job) - 1; left > 0; left--)
        started += pthread_create(&workers[started], NULL, run_worker, job) == 0;
    run_worker(job);
    while (started > 0)
        pthread_join(workers[--started], NULL);
    fesetenv(&host_environment);
    return atomic_load(&job->next_row) >= job->count ? OBJECT_OK : OBJECT_NO_MEMORY;
}

// NOLINTBEGIN(misc-use-internal-linkage): these are exported, or called by generated code
const char *describe(void) EXPORTED_AS("describe");
const char *describe(void) {
    return pdec_contents.description;
}

// NOLINTBEGIN(readability-non-const-parameter): the arrays are written through the job
int residual(int term, size_t n, const double *inputs, const double *params, double *residuals,
             double *jacobian) EXPORTED_AS("residual");
int residual(int term, size_t n, const double *inputs, const double *params, double *residuals,
             double *jacobian) {
    if (term < 0 || term >= pdec_contents.term_count)
        return OBJECT_BAD_ARGUMENT;
    ObjectKernels kernels = pdec_contents.terms[term];
    if (!kernels.values)
        return OBJECT_NOT_OFFERED;
    for (int i = 0; params && i < pdec_contents.param_count; i++)
        if (pdec_contents.fixed[i] && params[i] != pdec_contents.params[i])
            return OBJECT_FIXED_PARAM;
    EvaluationJob job = {.count = n,
                         .inputs = inputs,
                         .input_width = (size_t)kernels.values->column_count,
                         .values = residuals,
                         .gradients = jacobian,
                         .params = params ? params : pdec_contents.params};
    return run_job(&job, kernels);
}

static int evaluate_mode(const Solution *solution, int mode_index, size_t n, const double *points,
                         double *fields, double *gradient) {
    EvaluationJob job = {.count = n,
                         .inputs = points,
                         .input_width = (size_t)pdec_contents.domain->axis_count,
                         .values = fields,
                         .gradients = gradient,
                         .solution = solution,
                         .mode_index = mode_index};
    return run_job(&job, pdec_contents.fields);
}

// ObjectTraining.evaluate
int pdec_evaluate_fields(const Solution *solution, size_t n, const double *points, double *fields,
                         double *gradient);
int pdec_evaluate_fields(const Solution *solution, size_t n, const double *points, double *fields,
                         double *gradient) {
    return evaluate_mode(solution, 0, n, points, fields, gradient);
}
// NOLINTEND(readability-non-const-parameter)

#ifdef WITH_SOLUTION
int eval(size_t n, const double *points, double *fields, double *gradient) EXPORTED_AS("eval");
int eval(size_t n, const double *points, double *fields, double *gradient) {
    return pdec_evaluate_fields(pdec_contents.solution, n, points, fields, gradient);
}
#endif

#ifdef WITH_MODES
int eval_mode(int mode, size_t n, const double *points, double *fields, double *gradient)
    EXPORTED_AS("eval_mode");
int eval_mode(int mode, size_t n, const double *points, double *fields, double *gradient) {
    const Solution *solution = pdec_contents.solution;
    if (mode < 1 || mode > solution->patches->field_count / pdec_contents.field_count)
        return OBJECT_BAD_ARGUMENT;
    return evaluate_mode(solution, mode - 1, n, points, fields, gradient);
}
#endif

#ifdef WITH_TRAINING
const ObjectTraining *training(void) EXPORTED_AS("training");
const ObjectTraining *training(void) {
    return is_processor_supported() ? pdec_contents.training : NULL;
}
#endif
// NOLINTEND(misc-use-internal-linkage)
