#include "geometry/import/face_recognition.h"

#include "geometry/csg/arrangement.h"
#include "geometry/csg/facets/smooth_face.h"
#include "geometry/import/quadric_fit.h"

#include <stdlib.h>

enum {
    MAX_FACES = 400,
    MAX_FAILED_SEEDS = 3000,
    MAX_LOOSE_FACETS = 24, // of curved surfaces that are no quadrics
    // Any five points lie on a conic, so a quadric needs more evidence than that.
    MIN_DISTINCT_NORMALS = 7,
    MIN_SEED_TRIANGLES = 32,
    MAX_SEED_TRIANGLES = 1000,
    UNASSIGNED = -1,
};

static constexpr double MIN_SMOOTH_COSINE = 0.75;

// Relative to the surface's size: six significant digits of a text file.
static constexpr double FIT_TOLERANCE = 3e-6;

typedef struct {
    Arena *arena;
    TriangleArray *triangles;
    const int *neighbours;
    SmoothFace *faces;
    Vec *normals;
    double tolerance;
    // The face that is growing, whose triangles have the index triangles->face_count.
    const SurfaceTriangle **members;
    int member_count;
} Recogniser;

static int get_index(const Recogniser *recogniser, const SurfaceTriangle *triangle) {
    return (int)(triangle - recogniser->triangles->items);
}

static void add_member(Recogniser *recogniser, int index) {
    SurfaceTriangle *triangle = &recogniser->triangles->items[index];
    triangle->face = recogniser->triangles->face_count;
    recogniser->members[recogniser->member_count++] = triangle;
}

static bool is_curved(const Recogniser *recogniser, int index) {
    for (int k = 0; k < 3; k++) {
        const float *normal = recogniser->triangles->items[index].normals[k];
        if (vec_distance(vec(normal[0], normal[1], normal[2]), recogniser->normals[index]) > 1e-3)
            return true;
    }
    return false;
}

static bool lies_on_face(const Recogniser *recogniser, const SmoothFace *face, int index) {
    const SurfaceTriangle *triangle = &recogniser->triangles->items[index];
    for (int k = 0; k < 3; k++)
        if (!(fabs(smooth_face_get_distance(face, triangle->corners[k])) <= recogniser->tolerance))
            return false;
    Vec gradient = smooth_face_get_gradient(face, triangle_get_centroid(triangle));
    return vec_dot(vec_unit(gradient), recogniser->normals[index]) > 0.9;
}

// Breadth-first search across smooth edges, within `face` if that is given.
static void grow_members(Recogniser *recogniser, const SmoothFace *face, int max_count) {
    for (int side = 0; side < 3 * recogniser->member_count && recogniser->member_count < max_count;
         side++) {
        int index = get_index(recogniser, recogniser->members[side / 3]);
        int other = recogniser->neighbours[3 * index + side % 3];
        if (recogniser->triangles->items[other].face == UNASSIGNED &&
            vec_dot(recogniser->normals[index], recogniser->normals[other]) > MIN_SMOOTH_COSINE &&
            (!face || lies_on_face(recogniser, face, other)))
            add_member(recogniser, other);
    }
}

static bool has_distinct_normals(const Recogniser *recogniser) {
    Vec distinct[MIN_DISTINCT_NORMALS];
    int count = 0;
    for (int i = 0; i < recogniser->member_count && count < MIN_DISTINCT_NORMALS; i++) {
        distinct[count] = recogniser->normals[get_index(recogniser, recogniser->members[i])];
        bool is_new = true;
        for (int j = 0; j < count; j++)
            is_new &= vec_distance(distinct[j], distinct[count]) > 1e-3;
        count += is_new;
    }
    return count == MIN_DISTINCT_NORMALS;
}

static bool fit_members(const Recogniser *recogniser, SmoothFace *face) {
    *face = quadric_fit((TriangleList){recogniser->members, recogniser->member_count});
    for (int i = 0; i < recogniser->member_count; i++)
        if (!lies_on_face(recogniser, face, get_index(recogniser, recogniser->members[i])))
            return false;
    return true;
}

static void accept_face(Recogniser *recogniser, SmoothFace face) {
    for (int i = 0; i < recogniser->member_count; i++) {
        const Vec *corners = recogniser->members[i]->corners;
        for (int k = 0; k < 4; k++) {
            Vec probe = k < 3 ? vec_scale(0.5, vec_step(corners[k], 1, corners[(k + 1) % 3]))
                              : triangle_get_centroid(recogniser->members[i]);
            face.deviation =
                max_double(face.deviation, 1.1 * fabs(smooth_face_get_distance(&face, probe)));
        }
    }
    ARENA_PUSH(recogniser->arena, SmoothFace, recogniser->faces,
               recogniser->triangles->face_count) = face;
}

// The fit is repeated whenever the face has grown, so that it never extrapolates far.
static bool grow_quadric(Recogniser *recogniser, int seed) {
    recogniser->member_count = 0;
    add_member(recogniser, seed);
    for (int count = MIN_SEED_TRIANGLES / 2;
         count < MAX_SEED_TRIANGLES && !has_distinct_normals(recogniser); count += count / 4)
        grow_members(recogniser, nullptr, count);
    SmoothFace face;
    bool is_quadric = has_distinct_normals(recogniser) && fit_members(recogniser, &face);
    for (int count = 0; is_quadric && count < recogniser->member_count;) {
        count = recogniser->member_count;
        grow_members(recogniser, &face, 4 * count);
        is_quadric = count == recogniser->member_count || fit_members(recogniser, &face);
    }
    if (is_quadric)
        accept_face(recogniser, face);
    for (int i = 0; i < recogniser->member_count && !is_quadric; i++)
        recogniser->triangles->items[get_index(recogniser, recogniser->members[i])].face =
            UNASSIGNED;
    return is_quadric;
}

static void grow_plane(Recogniser *recogniser, int seed) {
    recogniser->member_count = 0;
    add_member(recogniser, seed);
    SmoothFace face = {recogniser->members[0]->corners[0], recogniser->normals[seed],
                       .constant = 0};
    for (int count = 0; count < recogniser->member_count;) {
        count = recogniser->member_count;
        grow_members(recogniser, &face, 4 * count);
        Vec area = {0};
        for (int i = 0; i < recogniser->member_count; i++)
            area = vec_step(area, 1, triangle_get_area_vector(recogniser->members[i]));
        face.linear = vec_unit(area);
    }
    accept_face(recogniser, face);
}

typedef struct {
    double negated_area;
    int index;
} SeedKey;

// Large triangles come first, since their normals are the most accurate.
static bool find_planes(Recogniser *recogniser, Arena *scratch) {
    const TriangleArray *triangles = recogniser->triangles;
    SeedKey *seeds = ARENA_ARRAY(scratch, SeedKey, triangles->count);
    size_t count = 0;
    for (int i = 0; i < triangles->count; i++)
        if (triangles->items[i].face == UNASSIGNED)
            seeds[count++] =
                (SeedKey){-vec_length(triangle_get_area_vector(&triangles->items[i])), i};
    qsort(seeds, count, sizeof *seeds, compare_doubles);
    int loose_count = 0;
    for (size_t i = 0; i < count && triangles->face_count <= MAX_FACES; i++) {
        if (triangles->items[seeds[i].index].face != UNASSIGNED)
            continue;
        grow_plane(recogniser, seeds[i].index);
        loose_count += recogniser->member_count <= 2 && is_curved(recogniser, seeds[i].index);
    }
    return triangles->face_count <= MAX_FACES && loose_count <= MAX_LOOSE_FACETS;
}

// False if the face has too many.
static bool add_junction(SmoothFace *face, Vec start, Vec end, double tolerance) {
    Vec middle = vec_scale(0.5, vec_step(start, 1, end));
    FaceJunction junction = {start, vec_unit(vec_minus(end, start)),
                             vec_unit(smooth_face_get_gradient(face, middle)), true};
    Vec across = vec_cross(junction.tangent, junction.normal);
    for (FaceJunction *it = face->junctions; it < face->junctions + face->junction_count; it++) {
        if (fabs(vec_dot(across, vec_cross(it->tangent, it->normal))) < 1 - 1e-4 ||
            fabs(vec_dot(vec_minus(it->point, middle), across)) > 100 * tolerance)
            continue;
        bool is_parallel = fabs(vec_dot(it->tangent, junction.tangent)) > 1 - 1e-6;
        it->is_straight &= is_parallel;
        // Both sides of a half cylinder lie in one plane, and each is a junction of its own.
        if (!is_parallel || !it->is_straight || vec_dot(it->normal, junction.normal) > 0.99)
            return true;
    }
    if (face->junction_count == MAX_FACE_JUNCTIONS)
        return false;
    face->junctions[face->junction_count++] = junction;
    return true;
}

// False for a patchwork of local fits to a free-form surface, whose junctions are not plane.
static bool find_junctions(const Recogniser *recogniser) {
    const SurfaceTriangle *triangles = recogniser->triangles->items;
    for (int side = 0; side < 3 * recogniser->triangles->count; side++) {
        const SurfaceTriangle *own = &triangles[side / 3];
        SmoothFace *face = &recogniser->faces[own->face];
        const SmoothFace *other = &recogniser->faces[triangles[recogniser->neighbours[side]].face];
        Vec start = own->corners[side % 3], end = own->corners[(side + 1) % 3];
        if (face != other && face->is_round &&
            vec_distance(vec_unit(smooth_face_get_gradient(face, start)),
                         vec_unit(smooth_face_get_gradient(other, start))) < 0.02 &&
            !add_junction(face, start, end, recogniser->tolerance))
            return false;
    }
    return true;
}

void triangles_recognise_faces(Arena *arena, TriangleArray *triangles, const int *neighbours) {
    Arena scratch = {0};
    int count = triangles->count;
    Recogniser recogniser = {arena, triangles, neighbours,
                             .normals = ARENA_ARRAY(&scratch, Vec, count),
                             .members = ARENA_ARRAY(&scratch, const SurfaceTriangle *, count)};
    Bounds bounds = bounds_empty();
    for (int i = 0; i < count; i++) {
        triangles->items[i].face = UNASSIGNED;
        recogniser.normals[i] = vec_unit(triangle_get_area_vector(&triangles->items[i]));
        bounds = bounds_union(bounds, triangle_get_bounds(&triangles->items[i]));
    }
    recogniser.tolerance = FIT_TOLERANCE * bounds_get_size(&bounds);
    bool *is_tried = ARENA_ARRAY(&scratch, bool, count);
    int failure_count = 0;
    for (int i = 0;
         i < count && failure_count < MAX_FAILED_SEEDS && triangles->face_count <= MAX_FACES; i++) {
        if (triangles->items[i].face != UNASSIGNED || is_tried[i] || !is_curved(&recogniser, i) ||
            grow_quadric(&recogniser, i))
            continue;
        failure_count++;
        for (int k = 0; k < recogniser.member_count / 8; k++)
            is_tried[get_index(&recogniser, recogniser.members[k])] = true;
    }
    bool is_recognised = find_planes(&recogniser, &scratch) && find_junctions(&recogniser);
    triangles->faces = is_recognised ? recogniser.faces : nullptr;
    triangles->face_count = is_recognised ? triangles->face_count : 0;
    arena_free(&scratch);
}
