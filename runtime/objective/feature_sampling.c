#include "runtime/objective/feature_sampling.h"

#include "geometry/csg/hyperball.h"
#include "geometry/csg/shape.h"
#include "runtime/parallel/thread_pool.h"

static constexpr size_t ACCEPTANCE_POINTS = 64;
static constexpr double POINTS_PER_CELL_AXIS = 1.5;

// The part of the term's set that lies in one feature's box.
typedef struct {
    const Axis *axes;       // the box
    const Sampler *sampler; // of a superset, with the faces of the box or points outside the shape
    double acceptance;      // the fraction of its points that belong to the set
    double fraction;        // of the set's measure
    double required_count;
} FeatureRegion;

struct FeatureSampler {
    const Domain *domain;
    FeatureRegion *regions;
    int region_count;
};

static bool belongs_to_set(const Domain *domain, const double *point, bool is_on_boundary) {
    if (!domain_contains(domain, point, 1e-12))
        return false;
    if (!is_on_boundary)
        return true;
    double outside[MAX_AXES];
    double step = INFINITY;
    const double *normal = point + domain->axis_count;
    for (int i = 0; i < domain->space_count; i++)
        step = fmin(step, 1e-7 * (domain->axes[i].high - domain->axes[i].low) / fabs(normal[i]));
    for (int i = 0; i < domain->axis_count; i++)
        outside[i] = point[i] + (i < domain->space_count ? step * normal[i] : 0);
    return !domain_contains(domain, outside, 0);
}

// Draws `count` candidates into `arena`, and copies at most `max_count` accepted ones to `points`.
static size_t draw_region(const Domain *domain, const FeatureRegion *region, SampleMethod method,
                          Random random, size_t count, size_t max_count, double *points) {
    Arena scratch = {};
    size_t width = (size_t)domain_point_width(domain);
    double *candidates = ARENA_ARRAY(&scratch, double, width *count);
    sampler_draw_points(region->sampler, method, random, count, candidates);
    bool is_on_boundary = sampler_on_boundary(region->sampler);
    size_t accepted_count = 0;
    for (size_t i = 0; i < count && accepted_count < max_count; i++)
        if (belongs_to_set(domain, candidates + i * width, is_on_boundary))
            memcpy(points + accepted_count++ * width, candidates + i * width,
                   width * sizeof *points);
    arena_free(&scratch);
    return accepted_count;
}

// An interior set is sampled by rejection from the box. Any other needs the shape's own surface.
static const Shape *clip_shape(Arena *arena, const Domain *box, const Set *set) {
    if (!box->shape || set->kind == SET_DOMAIN)
        return nullptr;
    Shape *shapes = ARENA_ARRAY(arena, Shape, 2);
    int dimension = box->shape->dimension;
    shapes[0] = (Shape){.kind = SHAPE_INTERSECTION,
                        .dimension = dimension,
                        .left = box->shape,
                        .right = &shapes[1]};
    shapes[1] = (Shape){.kind = SHAPE_BOX, .dimension = dimension};
    for (int i = 0; i < dimension; i++) {
        shapes[1].a[i] = box->axes[i].low;
        shapes[1].b[i] = box->axes[i].high;
    }
    return shapes;
}

// The sampler of the region is null if the feature does not meet the set.
static FeatureRegion create_region(Arena *arena, const Domain *domain, const Set *set,
                                   const Sampler *set_sampler, const SmallFeature *feature) {
    if (shape_is_hyperball(domain->shape) && set->kind != SET_DOMAIN)
        return (FeatureRegion){}; // its surface cannot be clipped to a box
    Axis *axes = ARENA_COPY(arena, Axis, domain->axes, domain->axis_count);
    FeatureRegion region = {.axes = axes, .required_count = 1};
    for (int i = 0; i < domain->axis_count; i++) {
        if (!(feature->axes & axis_bit(i)) || feature->low[i] == feature->high[i])
            continue;
        axes[i].low = fmax(axes[i].low, feature->low[i]);
        axes[i].high = fmin(axes[i].high, feature->high[i]);
        if (!(axes[i].low < axes[i].high))
            return region;
        region.required_count *=
            POINTS_PER_CELL_AXIS * ceil((axes[i].high - axes[i].low) / feature->resolution[i]);
    }
    Domain *box = ARENA_COPY(arena, Domain, domain, 1);
    box->axes = axes;
    box->shape = clip_shape(arena, box, set);
    if (box->shape && shape_validate(arena, box->shape))
        return region;
    region.sampler = sampler_create(arena, box, set);
    if (!region.sampler || sampler_dimension(region.sampler) != sampler_dimension(set_sampler))
        return (FeatureRegion){};
    double *points =
        ARENA_ARRAY(arena, double, (size_t)domain_point_width(domain) * ACCEPTANCE_POINTS);
    region.acceptance = (double)draw_region(domain, &region, SAMPLE_SOBOL, (Random){},
                                            ACCEPTANCE_POINTS, ACCEPTANCE_POINTS, points) /
                        ACCEPTANCE_POINTS;
    region.fraction =
        region.acceptance * sampler_measure(region.sampler) / sampler_measure(set_sampler);
    return region.fraction > 0 ? region : (FeatureRegion){};
}

const FeatureSampler *feature_sampler_create(Arena *arena, const ProblemInfo *info, int term,
                                             const Domain *domain, const Sampler *set_sampler) {
    FeatureSampler sampler = {.domain = domain};
    for (int i = 0; i < info->small_feature_count; i++) {
        if (info->small_features[i].term != term)
            continue;
        FeatureRegion region = create_region(arena, domain, info->terms[term].set, set_sampler,
                                             &info->small_features[i]);
        if (region.sampler)
            ARENA_PUSH(arena, FeatureRegion, sampler.regions, sampler.region_count) = region;
    }
    return sampler.region_count > 0 ? ARENA_COPY(arena, FeatureSampler, &sampler, 1) : nullptr;
}

size_t feature_sampler_draw(const FeatureSampler *sampler, SampleMethod method, Random random,
                            size_t total_count, double *points) {
    size_t width = (size_t)domain_point_width(sampler->domain);
    size_t drawn_count = 0;
    // With fewer points than regions, a random rotation gives each region the same chance.
    int rotation = (int)(random_bits(&random) % (uint64_t)sampler->region_count);
    for (int i = 0; i < sampler->region_count; i++) {
        const FeatureRegion *region = &sampler->regions[(i + rotation) % sampler->region_count];
        Range range = range_partition(total_count / 2, 1, i, sampler->region_count);
        size_t count = range.end - range.begin;
        if (count > 0)
            drawn_count +=
                draw_region(sampler->domain, region, method, random_branch(random, (uint64_t)i),
                            (size_t)ceil((double)count / region->acceptance), count,
                            points + drawn_count * width);
    }
    return drawn_count;
}

double feature_sampler_get_density(const FeatureSampler *sampler, const double *point) {
    double density = 0.5;
    for (int i = 0; i < sampler->region_count; i++) {
        const FeatureRegion *region = &sampler->regions[i];
        bool is_inside = true;
        for (int axis = 0; is_inside && axis < sampler->domain->axis_count; axis++) {
            double margin = 1e-9 * (region->axes[axis].high - region->axes[axis].low);
            is_inside = point[axis] >= region->axes[axis].low - margin &&
                        point[axis] <= region->axes[axis].high + margin;
        }
        density += is_inside ? 0.5 / (sampler->region_count * region->fraction) : 0;
    }
    return density;
}

bool feature_sampler_covers(const FeatureSampler *sampler, size_t total_count) {
    for (int i = 0; i < sampler->region_count; i++) {
        const FeatureRegion *region = &sampler->regions[i];
        double count = 0.5 * (double)total_count * (1.0 / sampler->region_count + region->fraction);
        if (count < region->acceptance * region->required_count)
            return false;
    }
    return true;
}
