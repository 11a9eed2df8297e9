#include "runtime/cuda/api.h"

#include <dlfcn.h>
#include <string.h>

typedef struct {
    const char *name;
    size_t offset;
} Symbol;

#define LIST_SYMBOL(name, ...) {#name, offsetof(CudaApi, name)},

static const char *load_library(CudaApi *api, const char *soname, const Symbol *symbols,
                                size_t count) {
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return dlerror();
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return dlerror();
        memcpy((char *)api + symbols[i].offset, &function, sizeof function);
    }
    return nullptr;
}

const char *cuda_api_load_driver(CudaApi *api) {
    static const Symbol DRIVER[] = {CUDA_DRIVER_FUNCTIONS(LIST_SYMBOL)};
    return load_library(api, "libcuda.so.1", DRIVER, COUNT_OF(DRIVER));
}

const char *cuda_api_load_linear_algebra(CudaApi *api) {
    static const Symbol CUBLAS[] = {CUBLAS_FUNCTIONS(LIST_SYMBOL)};
    static const Symbol CUSOLVER[] = {CUSOLVER_FUNCTIONS(LIST_SYMBOL)};
    const char *error = load_library(api, "libcublas.so.13", CUBLAS, COUNT_OF(CUBLAS));
    return error ? error : load_library(api, "libcusolver.so.12", CUSOLVER, COUNT_OF(CUSOLVER));
}
