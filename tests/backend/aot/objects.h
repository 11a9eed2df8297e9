// Shared objects that are written, loaded and called in the test's directory.
#pragma once

#include "abi/object.h"
#include "include/pdec_runtime.h"
#include "model/model.h"
#include "tests/api/models.h"

#include <jansson.h>

// The functions that it lacks are nullptr.
typedef struct {
    json_t *description;
    int (*residual)(int term, size_t n, const double *inputs, const double *params,
                    double *residuals, double *jacobian);
    int (*eval)(size_t n, const double *points, double *fields, double *gradient);
    int (*eval_mode)(int mode, size_t n, const double *points, double *fields, double *gradient);
    const struct pdec_training *(*training)(void);
} Object;

// Writes libmodel.so and loads it, in place of the one before. Fails the test on an error.
Object compile_object(pdec_model *model, pdec_object_options options);

// Also unloads the last object.
int object_leave(void **state);

#define object_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, object_leave)

// A member of the description, or of one of its terms, as compact JSON.
const char *get_description(Object object, const char *key);
const char *get_term_description(Object object, int term, const char *key);

// Rows of coordinates, uniform in the domain's bounding box.
double *make_random_points(const pdec_model *model, size_t count);
