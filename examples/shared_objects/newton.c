// Finite differences and Newton's method, on a compiled residual and its Jacobian. No network.
//
//     pdec compile bratu.pde -o libbratu.so --train
//     cc newton.c ./libbratu.so -o newton
#include "bratu.h"

#include <stdio.h>

enum { N = 999 };         // inner nodes; u is 0 at the two ends
enum { U, U_XX, INPUTS }; // of term 0, as bratu.h lists them

// One step solves a tridiagonal system, by elimination and back substitution.
static int newton_step(double *u, double h) {
    double inputs[N][INPUTS], residuals[N], jacobian[N][INPUTS];
    for (int i = 0; i < N; i++) {
        inputs[i][U] = u[i + 1];
        inputs[i][U_XX] = (u[i] - 2 * u[i + 1] + u[i + 2]) / (h * h);
    }
    int code = bratu_residual(0, N, *inputs, NULL, residuals, *jacobian);
    if (code != BRATU_OK)
        return code;
    double upper[N + 1] = {0}, step[N + 2] = {0};
    for (int i = 0; i < N; i++) {
        double side = jacobian[i][U_XX] / (h * h);
        double pivot = jacobian[i][U] - 2 * side - side * upper[i];
        upper[i + 1] = side / pivot;
        step[i + 1] = (residuals[i] - side * step[i]) / pivot;
    }
    for (int i = N; i > 0; i--) {
        step[i] -= upper[i] * step[i + 1];
        u[i] -= step[i];
    }
    return BRATU_OK;
}

int main(void) {
    double u[N + 2] = {0};
    for (int step = 1; step <= 3; step++) {
        if (newton_step(u, 1.0 / (N + 1)) != BRATU_OK)
            return 1;
        printf("step %d: u(0.5) = %.7f\n", step, u[(N + 1) / 2]);
    }
    return 0;
}
