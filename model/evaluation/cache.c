#include "model/evaluation/cache.h"

#include "backend/cpu/jit.h"
#include "ir/modes.h"
#include "sema/compile.h"

#include <string.h>

enum { MAX_CACHED_KERNELS = 16, MAX_CACHED_EXPRESSIONS = 64 };

typedef struct {
    Arena arena;
    const Expr *const *exprs;
    int count;
    Jit *jit;
    uint64_t last_use;
} CachedKernel;

typedef struct {
    const char *text;
    Tensor tensor;
} CachedExpression;

struct EvaluatorCache {
    CachedKernel kernels[MAX_CACHED_KERNELS];
    uint64_t uses;
    CachedExpression texts[MAX_CACHED_EXPRESSIONS];
    size_t text_count; // compiled so far
};

static EvaluatorCache *get_cache(Model *model) {
    if (!model->cache)
        model->cache = ARENA_NEW(model->arena, EvaluatorCache);
    return model->cache;
}

static void unload_kernel(CachedKernel *entry) {
    if (entry->jit)
        jit_free(entry->jit);
    arena_free(&entry->arena);
}

void cache_free(EvaluatorCache *cache) {
    for (int i = 0; cache && i < MAX_CACHED_KERNELS; i++)
        unload_kernel(&cache->kernels[i]);
}

void cache_forget_expressions(EvaluatorCache *cache) {
    if (cache)
        memset(cache->texts, 0, sizeof cache->texts);
}

KernelSource *cache_get_kernels(Model *model, const Expr *const *exprs, int count) {
    EvaluatorCache *cache = get_cache(model);
    CachedKernel *oldest = cache->kernels;
    for (CachedKernel *entry = oldest; entry < cache->kernels + MAX_CACHED_KERNELS; entry++) {
        if (entry->jit && entry->count == count &&
            memcmp((const void *)entry->exprs, (const void *)exprs,
                   (size_t)count * sizeof(Expr *)) == 0) {
            entry->last_use = ++cache->uses;
            return jit_get_source(entry->jit);
        }
        if (entry->last_use < oldest->last_use)
            oldest = entry;
    }
    unload_kernel(oldest);
    oldest->exprs = ARENA_COPY(&oldest->arena, const Expr *, exprs, count);
    oldest->count = count;
    oldest->last_use = ++cache->uses;
    oldest->jit = jit_create_for_values(model->problem, oldest->exprs, count, model->cpu);
    return jit_get_source(oldest->jit);
}

bool model_compile_expression(Model *model, const char *text, Tensor *tensor,
                              Diagnostics *diagnostics) {
    EvaluatorCache *cache = get_cache(model);
    for (const CachedExpression *entry = cache->texts;
         entry < cache->texts + MAX_CACHED_EXPRESSIONS; entry++)
        if (entry->text && strcmp(entry->text, text) == 0) {
            *tensor = entry->tensor;
            return true;
        }
    model->expression_count++;
    // The spans of the graph's nodes point into this source.
    Source *source = ARENA_NEW(model->arena, Source);
    *source =
        (Source){"<expression>", arena_copy_string(model->arena, text, strlen(text)), strlen(text)};
    if (!problem_expression(model->problem, source, tensor, diagnostics))
        return false;
    if (model->mode > 1)
        *tensor = tensor_select_mode(model->problem->graph, *tensor, model->mode);
    cache->texts[cache->text_count++ % MAX_CACHED_EXPRESSIONS] =
        (CachedExpression){source->text, *tensor};
    return true;
}
