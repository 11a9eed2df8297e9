#include "tests/backend/aot/objects.h"

#include "support/random.h"

#include <dlfcn.h>
#include <stdlib.h>

static struct {
    void *handle;
    json_t *description;
} last;

static void unload(void) {
    if (last.handle)
        dlclose(last.handle);
    json_decref(last.description);
    memset(&last, 0, sizeof last);
}

Object compile_object(pdec_model *model, pdec_object_options options) {
    unload();
    if (!pdec_write_shared_object(model, "libmodel.so", &options, scratch_messages()))
        fail_msg("%s", take_messages());
    last.handle = dlopen("./libmodel.so", RTLD_NOW);
    if (!last.handle)
        fail_msg("%s", dlerror());
    const char *(*describe)(void) = dlsym(last.handle, "model_describe");
    last.description = json_loads(describe(), 0, nullptr);
    assert_non_null(last.description);
    return (Object){last.description, dlsym(last.handle, "model_residual"),
                    dlsym(last.handle, "model_eval"), dlsym(last.handle, "model_eval_mode"),
                    dlsym(last.handle, "model_training")};
}

int object_leave(void **state) {
    unload();
    return scratch_leave(state);
}

static const char *format_member(const json_t *object, const char *key) {
    char *dumped = json_dumps(json_object_get(object, key), JSON_COMPACT | JSON_ENCODE_ANY);
    const char *text = arena_format(scratch_arena(), "%s", dumped ? dumped : "");
    free(dumped);
    return text;
}

const char *get_description(Object object, const char *key) {
    return format_member(object.description, key);
}

const char *get_term_description(Object object, int term, const char *key) {
    return format_member(json_array_get(json_object_get(object.description, "terms"), (size_t)term),
                         key);
}

double *make_random_points(const pdec_model *model, size_t count) {
    const Domain *domain = &model->problem->info.domain;
    size_t width = (size_t)domain->axis_count;
    double *points = ARENA_ARRAY(scratch_arena(), double, count *width);
    Random random = {count};
    for (size_t i = 0; i < count * width; i++) {
        const Axis *axis = &domain->axes[i % width];
        points[i] = axis->low + (axis->high - axis->low) * random_uniform(&random);
    }
    return points;
}
