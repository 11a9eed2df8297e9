// Trains a network in a program that has no compiler and no LLVM in it.
//
//     pdec compile bratu.pde -o libbratu.so --train
//     cc train.c ./libbratu.so $(pkg-config --cflags --libs pdec-runtime) -o train
#include "bratu.h"

#include <pdec_runtime.h>

int main(void) {
    pdec_network *network = pdec_train(bratu_training(), NULL, stderr);
    if (!network)
        return 1;
    pdec_train_report report = pdec_network_report(network);
    double x = 0.5, u = 0;
    bool solved = report.status == PDEC_TRAIN_CONVERGED &&
                  pdec_network_eval(network, 1, &x, &u, NULL) == BRATU_OK;
    if (solved)
        printf("after %ld steps, u(%g) = %.5f\n", report.steps, x, u);
    pdec_network_free(network);
    return solved ? 0 : 1;
}
