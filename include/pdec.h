// libpdec: compile a PDE problem, solve it, and evaluate, save and load the solution.
//
//     pdec_messages *messages = pdec_messages_new();
//     pdec_model *model = pdec_compile_file("heat.pde", NULL, messages);
//     double point[] = {0.5, 1}, value;
//     if (model && pdec_solve(model, NULL, messages) == PDEC_CONVERGED &&
//         pdec_evaluate(model, "u_x", 1, point, &value, messages))
//         printf("%g\n", value);
//     pdec_messages_print(messages, stderr);
//     pdec_model_free(model);
//     pdec_messages_free(messages);
//
// A function that fails returns false, NULL or PDEC_FAILED, and adds an error to `messages`, which
// may be NULL. One thread uses an object at a time; different objects may be used at once. Numbers
// are read and written with a decimal point, whatever the program's locale. A list of strings ends
// with NULL, and NULL is the empty list. The functions that free accept NULL.
#ifndef PDEC_H
#define PDEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

const char *pdec_version(void);

// ---- Messages ----

typedef struct pdec_messages pdec_messages;

typedef enum { PDEC_NOTE, PDEC_WARNING, PDEC_ERROR } pdec_severity;

// Its strings last until the list is cleared or freed.
typedef struct {
    pdec_severity severity;
    const char *text;
    const char *rendered; // with the file, the source line and a caret
    int line, column;     // from 1; 0 without a location
} pdec_message;

pdec_messages *pdec_messages_new(void);
void pdec_messages_free(pdec_messages *messages);
int pdec_messages_count(const pdec_messages *messages);

// `index` is below the count.
pdec_message pdec_messages_get(const pdec_messages *messages, int index);
void pdec_messages_print(const pdec_messages *messages, FILE *stream);
void pdec_messages_clear(pdec_messages *messages);

// Prints a JSON array, with no line end. Each object has "severity", "message" and "rendered", and
// with a location also "file", "line", "column", "end_column" and "source_line".
void pdec_messages_print_json(const pdec_messages *messages, FILE *stream);

// ---- Models ----

// A problem and, once it is solved or loaded, its solution.
typedef struct pdec_model pdec_model;

// `overrides` are such as "nu=0.02" and "adam.steps=100".
pdec_model *pdec_compile_file(const char *path, const char *const *overrides,
                              pdec_messages *messages);

// `name` stands for the file in messages, and paths in the text are relative to it. It may be NULL.
pdec_model *pdec_compile_text(const char *text, const char *name, const char *const *overrides,
                              pdec_messages *messages);

// A table in memory. NaN is a missing value.
typedef struct {
    const char *name; // "obs" in `data obs = "obs.csv"`, or the path in a `data` or `reference`
    const char *const *column_names; // a list of strings
    const double *const *columns;    // `row_count` values for each name
    size_t row_count;
} pdec_data;

// pdec_compile_text, with copies of these tables in place of the files that `text` itself names. A
// table that the text uses by name needs no `data` statement.
pdec_model *pdec_compile_with_data(const char *text, const char *name, const char *const *overrides,
                                   const pdec_data *tables, int table_count,
                                   pdec_messages *messages);

// Reads a model file, and no other file.
pdec_model *pdec_load(const char *path, pdec_messages *messages);

// Loads a model file, or the model in a run's output directory, or else compiles a problem.
pdec_model *pdec_open(const char *path, const char *const *overrides, pdec_messages *messages);

// Replaces `path` only once the new file is complete.
bool pdec_save(const pdec_model *model, const char *path, pdec_messages *messages);

// pdec_save and pdec_load without a file. The caller checks the stream for errors.
bool pdec_serialise(const pdec_model *model, FILE *stream, pdec_messages *messages);
pdec_model *pdec_deserialise(const void *bytes, size_t length, pdec_messages *messages);

void pdec_model_free(pdec_model *model);

// Adds an override, without reading any file again. A failure changes nothing. If the problem
// changes, the solution is kept only as the first guess of the next pdec_solve.
bool pdec_set(pdec_model *model, const char *override, pdec_messages *messages);

// Makes a copy of the solution of `source` the first guess of the next pdec_solve, in place of the
// model's own. Both need the same coordinates, fields, unknowns and bounds. If the problem leaves
// the ansatz to the solver and `source` has a network, this sets solve.ansatz = network.
bool pdec_set_first_guess(pdec_model *model, const pdec_model *source, pdec_messages *messages);

// A solve on patches reuses the machine code of the model's last one if only the values of params
// have changed. This gives the model that of `source`, with which it need not share anything.
void pdec_reuse_code(pdec_model *model, const pdec_model *source);

// The threads for solving and evaluating. 0, the default, means every core.
void pdec_set_threads(pdec_model *model, int threads);

// The number that 0 stands for: the cores of this process, within OMP_NUM_THREADS and its CPU
// quota.
int pdec_get_default_threads(void);

// The processor that code is generated for, by its LLVM name, such as "haswell". This machine must
// have its instructions. NULL, the default, is this machine's own.
void pdec_set_cpu(pdec_model *model, const char *cpu);

// Coordinates are ordered space, then time, then varied parameters. The names are NULL past the
// last, and are valid until the next pdec_set.
const char *pdec_coordinate(const pdec_model *model, int index);
const char *pdec_field(const pdec_model *model, int index);

typedef struct {
    double low, high; // for a shape, its bounding box
    bool is_space;    // else it is time or a varied parameter
} pdec_range;

// `index` is that of a coordinate.
pdec_range pdec_get_range(const pdec_model *model, int index);

// Warns of what looks wrong in the problem, such as a missing condition or an `exact` that does not
// satisfy an equation. With a `listing`, prints there each term's kind, set, weight and points.
bool pdec_check(pdec_model *model, FILE *listing, pdec_messages *messages);

// ---- Solving ----

typedef enum {
    PDEC_CONVERGED,
    PDEC_NOT_CONVERGED, // the best solution is kept, and the messages say what is wrong with it
    PDEC_FINISHED,      // the problem's `train` blocks ran to their end
    PDEC_INTERRUPTED,
    PDEC_FAILED,
    PDEC_UNSOLVED,
} pdec_status;

typedef struct {
    const char *label;
    double weight;
    double loss; // before the weight
} pdec_term_progress;

typedef struct {
    const char *stage; // "patches", "adam", "lbfgs" or "gauss_newton"
    long step;
    double seconds;
    double fraction, seconds_left; // estimates
    double loss;
    const pdec_term_progress *terms;
    int term_count;
} pdec_progress;

// An output directory for a run's checkpoints and results.
typedef struct pdec_folder pdec_folder;

// One rank's summand of a square sparse matrix. Indices count from 1, and entries at the same
// position add up.
typedef struct {
    bool is_complex;   // then real and imaginary parts alternate, in vectors too
    bool is_symmetric; // then one entry of each pair is given, and a real one is positive definite
    // Runs of indices with the same pattern. The last of the block_count + 1 starts is the end.
    int block_count;
    const int *block_starts;
    const int
        *pivot_order; // the position of each index in an order of elimination with little fill
    size_t entry_count;
    const int *rows, *columns;
    const double *values;
} pdec_sparse_matrix;

// A distributed direct solver. All ranks call each function together, on the thread of pdec_solve.
typedef struct pdec_sparse_solver {
    // `*factors` is NULL, or from an earlier matrix with the same blocks and positions. False on
    // all ranks if the matrix is singular or not positive definite as claimed, or if memory ran
    // out.
    bool (*factor)(void **factors, const pdec_sparse_matrix *matrix);
    // Replaces each rank's summand of the right-hand side by the solution, with the same bits on
    // each.
    void (*solve)(void *factors, double *vector);
    void (*free_factors)(void *factors);
} pdec_sparse_solver;

// Several processes that solve one problem, such as MPI's ranks. Each calls pdec_solve with the
// same problem and number of threads, and all start from what the model of rank 0 holds.
typedef struct {
    int rank, size;
    // Replaces the values by their sums over all ranks, with the same bits on each.
    void (*sum)(double *values, size_t count, void *context);
    void *context;
    const pdec_sparse_solver *sparse_solver; // if NULL, each rank solves patches alone
} pdec_cluster;

// Zero is the default of each member.
typedef struct {
    // Called on the caller's thread after every step, so it should be quick. While a step takes
    // longer than half a second, it is called again with the same `step`. False interrupts.
    bool (*progress)(const pdec_progress *progress, void *context);
    void *context;
    pdec_folder *folder;       // where to keep a checkpoint
    double checkpoint_seconds; // 5 by default
    const pdec_cluster *cluster;
    bool fresh; // ignores the solution that the model holds
} pdec_solve_options;

// Continues from what the model holds: an interrupted run is resumed, and any other solution is the
// first guess. After a failure the model is as it was. `options` may be NULL.
pdec_status pdec_solve(pdec_model *model, const pdec_solve_options *options,
                       pdec_messages *messages);

// How the last run ended, or PDEC_UNSOLVED.
pdec_status pdec_model_status(const pdec_model *model);

// Prints the status, ansatz, errors, unknowns, terms and chosen settings of a solved model.
void pdec_print_summary(const pdec_model *model, FILE *stream);

// The same as one line of JSON, with `model_path`, if any, under "model".
void pdec_print_json(const pdec_model *model, const char *model_path, FILE *stream);

// ---- Eigenproblems ----

// How many modes the problem asks for; 0 without an `eigenvalue`.
int pdec_get_mode_count(const pdec_model *model);

typedef struct {
    double value, error; // the error is an absolute estimate
} pdec_eigenvalue;

// `mode` counts from 1. NaN if there is no such mode, or the model is not solved.
pdec_eigenvalue pdec_get_eigenvalue(const pdec_model *model, int mode);

// Selects the mode, from 1, whose fields and eigenvalue the functions below read. With 0, the
// default, that is the first, and the figure of pdec_plot shows all.
bool pdec_set_mode(pdec_model *model, int mode, pdec_messages *messages);

// ---- Results ----

// The values of a scalar expression in the problem's names, such as "u", "u_xx + k*u" or an
// unknown. `points` has a row of coordinates for each value. Outside the domain the value is NaN,
// with a warning. With a network, the first call compiles the expression and later calls reuse the
// code.
bool pdec_evaluate(pdec_model *model, const char *expression, size_t count, const double *points,
                   double *values, pdec_messages *messages);

typedef struct {
    int rank;                       // 0 for a scalar, 1 for a vector, 2 for a matrix
    int extents[2];                 // the first `rank` are valid
    unsigned long long coordinates; // bit i is set if it depends on coordinate i
} pdec_shape;

bool pdec_get_shape(pdec_model *model, const char *expression, pdec_shape *shape,
                    pdec_messages *messages);

// One coordinate of some points: that of point i is values[i * stride].
typedef struct {
    const double *values;
    size_t stride;
} pdec_column;

// pdec_evaluate for an expression of any shape, with a column for each coordinate. `values` gets
// the components of each point in turn, a matrix by rows. A column's `values` may be NULL if
// neither the expression nor the domain's shape depends on that coordinate, and all may be for a
// constant.
bool pdec_evaluate_columns(pdec_model *model, const char *expression, size_t count,
                           const pdec_column *coordinates, double *values, pdec_messages *messages);

typedef struct {
    const char *points_path; // a table or a .npy matrix with a column for each coordinate, or NULL
    int grid;                // else the points along each coordinate; 0 for constant expressions
    const char *const *expressions; // none for the fields; a vector gives several columns
    const char *path;               // ending in .csv, .npy, .vtu or .pvd, or NULL
    FILE *stream;                   // else where to print CSV
} pdec_table_options;

bool pdec_tabulate(pdec_model *model, const pdec_table_options *options, pdec_messages *messages);

// A picture of the expression, or with NULL the figure of a run's solution.png, as PNG or SVG by
// the path's extension.
bool pdec_plot(pdec_model *model, const char *expression, const char *path,
               pdec_messages *messages);

// The expression, or with NULL the fields, in the characters and colours of a terminal of this
// size.
bool pdec_plot_text(pdec_model *model, const char *expression, int columns, int rows, FILE *stream,
                    pdec_messages *messages);

// Creates the directory if necessary, and locks it against other runs. Fails if it cannot be
// written, lacks space, or if a result would replace an input of the problem or a file that pdec
// did not write.
pdec_folder *pdec_folder_open(const char *path, const pdec_model *model, pdec_messages *messages);

// Loads the directory's checkpoint into the model, or else its ended run of the same problem, if
// any. The time limit may differ; with a larger one, a run that did not converge becomes the first
// guess. Fails if the checkpoint is of another problem.
bool pdec_folder_resume(pdec_folder *directory, pdec_model *model, pdec_messages *messages);

// Writes a solved model and its results. An interrupted run is kept as the checkpoint, and does not
// replace a finished one.
bool pdec_folder_write(pdec_folder *directory, pdec_model *model, pdec_messages *messages);

// Where pdec_folder_write put the model, or NULL. It may have done so and still failed.
const char *pdec_folder_model_path(const pdec_folder *directory);

void pdec_folder_close(pdec_folder *directory);

// The table and the figure of a series of solves: sweep.csv and sweep.png.
typedef struct pdec_sweep pdec_sweep;

// Creates and locks the directory, as pdec_folder_open does. `parameter` names the first column.
pdec_sweep *pdec_sweep_open(const char *path, const char *parameter, const pdec_model *model,
                            pdec_messages *messages);

// Adds the outputs and unknowns of a solved model as the row of `value`, and rewrites both files.
bool pdec_sweep_add(pdec_sweep *sweep, double value, const pdec_model *model,
                    pdec_messages *messages);

void pdec_sweep_close(pdec_sweep *sweep);

// ---- Generated code ----

// Prints a stage of the compiler: "ir", "llvm" or "asm". `cpu` is as in pdec_set_cpu, but may be
// any processor; NULL is the model's.
bool pdec_emit(pdec_model *model, const char *stage, const char *cpu, FILE *stream,
               pdec_messages *messages);

typedef struct {
    const char *cpu; // an LLVM processor name, or NULL for this machine's
    bool train;      // adds the training kernels
} pdec_object_options;

// Writes libNAME.so, and NAME.h beside it, with the residuals and any trained fields. `options` may
// be NULL.
bool pdec_write_shared_object(pdec_model *model, const char *path,
                              const pdec_object_options *options, pdec_messages *messages);

// ---- Sessions ----

// A problem that is typed a statement at a time. A call that fails leaves it as it was.
typedef struct pdec_session pdec_session;

pdec_session *pdec_session_new(void);
void pdec_session_free(pdec_session *session);

// False if the text stops inside brackets or after an operator, so that a line should follow.
bool pdec_text_is_complete(const char *text);

// Adds statements, each in place of an earlier one of its name. For a bare expression, prints its
// value, or while it has none its simplified form.
bool pdec_session_enter(pdec_session *session, const char *text, FILE *stream,
                        pdec_messages *messages);

// Removes the term with this label, such as "left" or "bc 2", or the declaration of this name.
bool pdec_session_drop(pdec_session *session, const char *name, pdec_messages *messages);

// Replaces all statements by those of a .pde file. A model file or a run's output directory gives
// its statements and its solution.
bool pdec_session_load(pdec_session *session, const char *path, pdec_messages *messages);

// Writes the statements as a .pde file, or the model if the path ends in .safetensors.
bool pdec_session_save(pdec_session *session, const char *path, pdec_messages *messages);

// Prints the statements, with the label of each term that was given none.
void pdec_session_list(const pdec_session *session, FILE *stream);

// The names that are in use, and the language's words. NULL past the last.
const char *pdec_session_name(const pdec_session *session, int index);

// The session's own model, valid until its next change. NULL while the problem is incomplete.
pdec_model *pdec_session_model(pdec_session *session, pdec_messages *messages);

#ifdef __cplusplus
}
#endif

#endif
