// libpdec_runtime: trains the network of an object from `pdec compile --train`, with no LLVM.
//
//     pdec_network *network = pdec_train(heat_training(), NULL, stderr);
//     double point[] = {0.5, 1}, u;
//     if (network && pdec_network_report(network).status == PDEC_TRAIN_CONVERGED &&
//         pdec_network_eval(network, 1, point, &u, NULL) == 0)
//         printf("%g\n", u);
//     pdec_network_free(network);
//
// The functions are thread-safe. The object must stay loaded as long as a network from it is used.
#ifndef PDEC_RUNTIME_H
#define PDEC_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

// What NAME_training() gives.
struct pdec_training;

// A trained network.
typedef struct pdec_network pdec_network;

// Zero is the default of each member. All other settings are those that the object was made with.
typedef struct {
    int threads;       // every core by default
    int seed;          // in place of solve.seed
    double time_limit; // in place of solve.time_limit
    // Called on the caller's thread after every step. While a step takes longer than half a second,
    // it is called again with the same `step`. False interrupts.
    bool (*progress)(long step, double loss, void *context);
    void *context;
} pdec_train_options;

// Runs the problem's `train` blocks, or else the automatic solver. Errors and the reasons for the
// verdict are printed to `messages`. NULL after an error. `options` and `messages` may be NULL.
pdec_network *pdec_train(const struct pdec_training *training, const pdec_train_options *options,
                         FILE *messages);

typedef enum {
    PDEC_TRAIN_CONVERGED,
    PDEC_TRAIN_NOT_CONVERGED,
    PDEC_TRAIN_FINISHED, // the problem's `train` blocks ran to their end
    PDEC_TRAIN_INTERRUPTED,
} pdec_train_status;

// Its arrays last as long as the network, and are in the order of NAME_describe().
typedef struct {
    pdec_train_status status;
    long steps;
    double seconds;
    double estimated_error; // relative; NaN unless the automatic solver ran
    const double *losses;   // of each term, before its weight
    int term_count;
    const double *unknowns;
    int unknown_count;
} pdec_train_report;

pdec_train_report pdec_network_report(const pdec_network *network);

// The same as NAME_eval of a compiled model, with the same codes: 0 is success.
int pdec_network_eval(const pdec_network *network, size_t n, const double *points, double *fields,
                      double *gradient);

// Accepts NULL.
void pdec_network_free(pdec_network *network);

#ifdef __cplusplus
}
#endif

#endif
