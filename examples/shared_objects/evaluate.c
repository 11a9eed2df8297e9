// Reads a trained model's temperature and its slope.
//
//     pdec run bratu.pde
//     pdec compile bratu.out/model.safetensors -o libslab.so
//     cc evaluate.c ./libslab.so -o evaluate
#include "slab.h"

#include <stdio.h>

int main(void) {
    enum { N = 5 };
    const double x[N] = {0, 0.25, 0.5, 0.75, 1};
    double u[N], slope[N];
    int code = slab_eval(N, x, u, slope);
    if (code != SLAB_OK) {
        fprintf(stderr, "slab_eval failed with code %d\n", code);
        return code;
    }
    for (int i = 0; i < N; i++)
        printf("u(%g) = %.5f, with slope %.5f\n", x[i], u[i], slope[i]);
    return 0;
}
