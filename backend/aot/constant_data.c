#include "backend/aot/constant_data.h"

#include "backend/aot/constant_builder.h"
#include "geometry/csg/curves/cubic.h"
#include "geometry/csg/facets/triangle_surface.h"
#include "geometry/csg/hyperball.h"

// A pointer that is copied and not replaced would point into the compiler's memory.
#define ASSERT_EMBEDDED_SIZE(Type, bytes)                                                          \
    _Static_assert(sizeof(Type) == (bytes), #Type " has changed: replace any new pointer below")

ASSERT_EMBEDDED_SIZE(Axis, 56);
ASSERT_EMBEDDED_SIZE(Shape, 144);
ASSERT_EMBEDDED_SIZE(TriangleSurface, 64);
ASSERT_EMBEDDED_SIZE(Set, 48);
ASSERT_EMBEDDED_SIZE(Domain, 24);
ASSERT_EMBEDDED_SIZE(Field, 40);
ASSERT_EMBEDDED_SIZE(Unknown, 40);
ASSERT_EMBEDDED_SIZE(TermTable, 32);
ASSERT_EMBEDDED_SIZE(Term, 80);
ASSERT_EMBEDDED_SIZE(SmallFeature, 48);
ASSERT_EMBEDDED_SIZE(ProblemInfo, 104 + sizeof(Eigenproblem) + sizeof(Settings));
ASSERT_EMBEDDED_SIZE(Window, 32);
ASSERT_EMBEDDED_SIZE(PatchSolution, 152);
ASSERT_EMBEDDED_SIZE(Solution, 48);
ASSERT_EMBEDDED_SIZE(PatchFamily, 96);
ASSERT_EMBEDDED_SIZE(KernelIntegral, 24);
ASSERT_EMBEDDED_SIZE(Kernel, 64);
ASSERT_EMBEDDED_SIZE(TermKernels, 32);
ASSERT_EMBEDDED_SIZE(KernelSet, 104);

struct CachedConstant {
    const void *original;
    Value global;
};

static Value find_cached(const ConstantCache *cache, const void *original) {
    for (int i = 0; i < cache->shared_count; i++)
        if (cache->shared[i].original == original)
            return cache->shared[i].global;
    return nullptr;
}

static Value finish_and_cache(ConstantCache *cache, const ConstantBuilder *constant) {
    Value global = constant_builder_finish(constant);
    ARENA_PUSH(cache->emitter->arena, struct CachedConstant, cache->shared, cache->shared_count) =
        (struct CachedConstant){constant->original, global};
    return global;
}

static Value embed_surface(ConstantCache *cache, const TriangleSurface *surface) {
    if (!surface || find_cached(cache, surface))
        return find_cached(cache, surface);
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(cache->emitter, surface, 1);
    constant_builder_set_pointer(
        &constant, &surface->triangles,
        CONSTANT_FROM_ARRAY(cache->emitter, surface->triangles, surface->triangle_count));
    constant_builder_set_pointer(
        &constant, &surface->nodes,
        CONSTANT_FROM_ARRAY(cache->emitter, surface->nodes, surface->node_count));
    constant_builder_set_pointer(&constant, &surface->faces, nullptr); // only patches read them
    return finish_and_cache(cache, &constant);
}

// Only the compiler looks up groups by name, so they are left out.
static Value embed_shape(ConstantCache *cache, const Shape *shape) {
    if (!shape || find_cached(cache, shape))
        return find_cached(cache, shape);
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(cache->emitter, shape, 1);
    constant_builder_set_pointer(&constant, &shape->vertices,
                                 CONSTANT_FROM_ARRAY(cache->emitter, shape->vertices,
                                                     shape_is_hyperball(shape)
                                                         ? shape->dimension
                                                         : 2 * shape->vertex_count));
    constant_builder_set_pointer(
        &constant, &shape->pieces,
        CONSTANT_FROM_ARRAY(cache->emitter, shape->pieces, shape->piece_count));
    constant_builder_set_pointer(
        &constant, &shape->labels,
        CONSTANT_FROM_ARRAY(cache->emitter, shape->labels, shape->label_count));
    constant_builder_set_pointer(&constant, &shape->surface, embed_surface(cache, shape->surface));
    constant_builder_set_pointer(&constant, &shape->groups, nullptr);
    constant_builder_set_pointer(&constant, &shape->left, embed_shape(cache, shape->left));
    constant_builder_set_pointer(&constant, &shape->right, embed_shape(cache, shape->right));
    return finish_and_cache(cache, &constant);
}

static Value embed_set(ConstantCache *cache, const Set *set) {
    if (!set || find_cached(cache, set))
        return find_cached(cache, set);
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(cache->emitter, set, 1);
    constant_builder_set_pointer(&constant, &set->shape, embed_shape(cache, set->shape));
    constant_builder_set_pointer(&constant, &set->left, embed_set(cache, set->left));
    constant_builder_set_pointer(&constant, &set->right, embed_set(cache, set->right));
    return finish_and_cache(cache, &constant);
}

// Items whose only pointer is their first member, a name.
static Value embed_named_array(Emitter *emitter, const void *items, int count, size_t size) {
    _Static_assert(offsetof(Axis, name) + offsetof(Unknown, name) == 0, "the name comes first");
    ConstantBuilder constant = constant_builder_begin(emitter, items, (size_t)count, size);
    for (size_t i = 0; i < (size_t)count; i++) {
        const char *const *name = (const char *const *)(constant.original + i * size);
        constant_builder_set_pointer(&constant, name, constant_from_string(emitter, *name));
    }
    return constant_builder_finish(&constant);
}

static void set_domain_pointers(ConstantCache *cache, ConstantBuilder *constant,
                                const Domain *domain) {
    constant_builder_set_pointer(
        constant, &domain->axes,
        embed_named_array(cache->emitter, domain->axes, domain->axis_count, sizeof(Axis)));
    constant_builder_set_pointer(constant, &domain->shape, embed_shape(cache, domain->shape));
}

Value embed_domain(ConstantCache *cache, const Domain *domain) {
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(cache->emitter, domain, 1);
    set_domain_pointers(cache, &constant, domain);
    return constant_builder_finish(&constant);
}

static Value embed_table(Emitter *emitter, const Domain *domain, const Term *term) {
    const TermTable *table = term->table;
    if (!table)
        return nullptr;
    int width = domain_point_width(domain) + table->extra_count;
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(emitter, table, 1);
    constant_builder_set_pointer(
        &constant, &table->rows,
        CONSTANT_FROM_ARRAY(emitter, table->rows, table->count * (size_t)width));
    constant_builder_set_pointer(
        &constant, &table->measured,
        CONSTANT_FROM_ARRAY(emitter, table->measured, table->count * (size_t)term->output_count));
    return constant_builder_finish(&constant);
}

static Value embed_terms(ConstantCache *cache, const ProblemInfo *info) {
    Emitter *emitter = cache->emitter;
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(emitter, info->terms, info->term_count);
    for (int i = 0; i < info->term_count; i++) {
        const Term *term = &info->terms[i];
        constant_builder_set_pointer(&constant, &term->label,
                                     constant_from_string(emitter, term->label));
        constant_builder_set_pointer(&constant, &term->span.source, nullptr);
        constant_builder_set_pointer(&constant, &term->set, embed_set(cache, term->set));
        constant_builder_set_pointer(&constant, &term->table,
                                     embed_table(emitter, &info->domain, term));
    }
    return constant_builder_finish(&constant);
}

static Value embed_small_features(Emitter *emitter, const ProblemInfo *info) {
    if (info->small_feature_count == 0)
        return nullptr;
    int axis_count = info->domain.axis_count;
    ConstantBuilder constant =
        CONSTANT_BUILDER_FOR(emitter, info->small_features, info->small_feature_count);
    for (int i = 0; i < info->small_feature_count; i++) {
        const SmallFeature *feature = &info->small_features[i];
        constant_builder_set_pointer(&constant, &feature->low,
                                     CONSTANT_FROM_ARRAY(emitter, feature->low, axis_count));
        constant_builder_set_pointer(&constant, &feature->high,
                                     CONSTANT_FROM_ARRAY(emitter, feature->high, axis_count));
        constant_builder_set_pointer(&constant, &feature->resolution,
                                     CONSTANT_FROM_ARRAY(emitter, feature->resolution, axis_count));
    }
    return constant_builder_finish(&constant);
}

Value embed_problem_info(ConstantCache *cache, const ProblemInfo *info) {
    Emitter *emitter = cache->emitter;
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(emitter, info, 1);
    set_domain_pointers(cache, &constant, &info->domain);
    constant_builder_set_pointer(&constant, &info->fields, embed_fields(cache, info));
    constant_builder_set_pointer(
        &constant, &info->unknowns,
        embed_named_array(emitter, info->unknowns, info->unknown_count, sizeof(Unknown)));
    constant_builder_set_pointer(&constant, &info->terms, embed_terms(cache, info));
    constant_builder_set_pointer(
        &constant, &info->input_feature_axes,
        CONSTANT_FROM_ARRAY(emitter, info->input_feature_axes, info->input_feature_count));
    constant_builder_set_pointer(&constant, &info->small_features,
                                 embed_small_features(emitter, info));
    return constant_builder_finish(&constant);
}

Value embed_fields(ConstantCache *cache, const ProblemInfo *info) {
    ConstantBuilder constant =
        CONSTANT_BUILDER_FOR(cache->emitter, info->fields, info->field_count);
    for (const Field *field = info->fields; field < info->fields + info->field_count; field++) {
        constant_builder_set_pointer(&constant, &field->name,
                                     constant_from_string(cache->emitter, field->name));
        constant_builder_set_pointer(&constant, &field->region, embed_shape(cache, field->region));
    }
    return constant_builder_finish(&constant);
}

static Value embed_patches(Emitter *emitter, const PatchSolution *items, size_t count) {
    if (!items)
        return nullptr;
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(emitter, items, count);
    for (const PatchSolution *patches = items; patches < items + count; patches++) {
        constant_builder_set_pointer(
            &constant, &patches->nodes,
            CONSTANT_FROM_ARRAY(emitter, patches->nodes, patches->node_count));
        constant_builder_set_pointer(
            &constant, &patches->cuts,
            CONSTANT_FROM_ARRAY(emitter, patches->cuts, patches->cut_count));
        constant_builder_set_pointer(
            &constant, &patches->cells,
            CONSTANT_FROM_ARRAY(emitter, patches->cells, patches->cell_count));
        constant_builder_set_pointer(
            &constant, &patches->values,
            CONSTANT_FROM_ARRAY(emitter, patches->values, patches->value_count));
    }
    return constant_builder_finish(&constant);
}

static Value embed_family(Emitter *emitter, const PatchFamily *family, Value members) {
    if (!family)
        return nullptr;
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(emitter, family, 1);
    size_t position_count = family->member_count * (size_t)family->sampled_count;
    constant_builder_set_pointer(&constant, &family->members, members);
    constant_builder_set_pointer(&constant, &family->positions,
                                 CONSTANT_FROM_ARRAY(emitter, family->positions, position_count));
    constant_builder_set_pointer(&constant, &family->boxes,
                                 CONSTANT_FROM_ARRAY(emitter, family->boxes, family->box_count));
    constant_builder_set_pointer(&constant, &family->terms,
                                 CONSTANT_FROM_ARRAY(emitter, family->terms, family->term_count));
    constant_builder_set_pointer(
        &constant, &family->coefficients,
        CONSTANT_FROM_ARRAY(emitter, family->coefficients, family->coefficient_count));
    return constant_builder_finish(&constant);
}

Value embed_solution(ConstantCache *cache, const ProblemInfo *info, const Solution *solution) {
    Emitter *emitter = cache->emitter;
    ConstantBuilder windows =
        CONSTANT_BUILDER_FOR(emitter, solution->windows, solution->window_count);
    for (int i = 0; i < solution->window_count; i++) {
        const Window *window = &solution->windows[i];
        constant_builder_set_pointer(
            &windows, &window->scalings,
            CONSTANT_FROM_ARRAY(emitter, window->scalings, scaling_count(info)));
        constant_builder_set_pointer(
            &windows, &window->weights,
            CONSTANT_FROM_ARRAY(emitter, window->weights, solution->layout->weight_count));
    }
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(emitter, solution, 1);
    constant_builder_set_pointer(&constant, &solution->layout, nullptr);
    Value patches = embed_patches(emitter, solution->patches,
                                  solution->family ? solution->family->member_count : 1);
    constant_builder_set_pointer(&constant, &solution->patches, patches);
    constant_builder_set_pointer(&constant, &solution->family,
                                 embed_family(emitter, solution->family, patches));
    constant_builder_set_pointer(
        &constant, &solution->unknowns,
        solution->patches ? CONSTANT_FROM_ARRAY(emitter, solution->unknowns, info->unknown_count)
                          : nullptr);
    constant_builder_set_pointer(&constant, &solution->windows, constant_builder_finish(&windows));
    return constant_builder_finish(&constant);
}

Value embed_kernel(ConstantCache *cache, const GeneratedModule *generated, const Kernel *kernel) {
    if (!kernel)
        return nullptr;
    ConstantBuilder integrals =
        CONSTANT_BUILDER_FOR(cache->emitter, kernel->integrals, kernel->integral_count);
    for (int i = 0; i < kernel->integral_count; i++) {
        const KernelIntegral *integral = &kernel->integrals[i];
        constant_builder_set_pointer(&integrals, &integral->integrand,
                                     embed_kernel(cache, generated, integral->integrand));
        constant_builder_set_pointer(&integrals, &integral->set, embed_set(cache, integral->set));
    }
    const EmittedKernel *emitted = generated->kernels;
    while (emitted->kernel != kernel)
        emitted++;
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(cache->emitter, kernel, 1);
    constant_builder_set_pointer(&constant, &kernel->integrals,
                                 constant_builder_finish(&integrals));
    constant_builder_set_pointer(&constant, &kernel->forward, emitted->forward);
    constant_builder_set_pointer(&constant, &kernel->gradient, emitted->gradient);
    constant_builder_set_pointer(&constant, &kernel->jacobian, emitted->jacobian);
    return constant_builder_finish(&constant);
}

Value embed_kernel_set(ConstantCache *cache, const GeneratedModule *generated, int term_count) {
    const KernelSet *set = generated->set;
    ConstantBuilder terms = CONSTANT_BUILDER_FOR(cache->emitter, set->terms, term_count);
    for (int i = 0; i < term_count; i++) {
        const TermKernels *term = &set->terms[i];
        constant_builder_set_pointer(&terms, &term->residual,
                                     embed_kernel(cache, generated, term->residual));
        constant_builder_set_pointer(&terms, &term->point_filter,
                                     embed_kernel(cache, generated, term->point_filter));
        constant_builder_set_pointer(&terms, &term->mass,
                                     embed_kernel(cache, generated, term->mass));
    }
    ConstantBuilder constant = CONSTANT_BUILDER_FOR(cache->emitter, set, 1);
    constant_builder_set_pointer(&constant, &set->terms, constant_builder_finish(&terms));
    constant_builder_set_pointer(&constant, &set->values,
                                 embed_kernel(cache, generated, set->values));
    constant_builder_set_pointer(&constant, &set->input_features,
                                 embed_kernel(cache, generated, set->input_features));
    constant_builder_set_pointer(&constant, &set->guess,
                                 embed_kernel(cache, generated, set->guess));
    constant_builder_set_pointer(&constant, &set->state,
                                 embed_kernel(cache, generated, set->state));
    constant_builder_set_pointer(&constant, &set->reduce_gradient, generated->reduce_gradient);
    return constant_builder_finish(&constant);
}
