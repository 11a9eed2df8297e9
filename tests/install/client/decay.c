// Prints y(1) from the model that it is given.
#include <pdec.h>

int main(int argc, char **argv) {
    pdec_model *model = argc == 2 ? pdec_load(argv[1], NULL) : NULL;
    double t = 1, y = 0;
    bool done = model && pdec_evaluate(model, "y", 1, &t, &y, NULL);
    printf("%.3f\n", y);
    pdec_model_free(model);
    return done ? 0 : 1;
}
