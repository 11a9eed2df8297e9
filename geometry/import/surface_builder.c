#include "geometry/import/surface_builder.h"

#include "geometry/csg/facets/boolean.h"
#include "geometry/import/face_recognition.h"
#include "support/key_table.h"

enum { MAX_SHELLS = 1000, MAX_SMOOTHED_VALENCE = 64, NESTING_PROBES = 64 };

// Facets that meet at less than 35 degrees approximate one smooth surface...
static constexpr double MIN_SMOOTH_COSINE = 0.819;

// ...unless that surface would leave a facet by this fraction of the whole's size.
static constexpr double MAX_BULGE = 5e-3;

// A corner of a triangle, in a linked list of those at its node.
typedef struct {
    Vec normal;
    double angle;
    int next; // 1 + an index
} CornerLink;

// The mean of the nearby facets' normals, weighted by their angles (Thurmer and Wuthrich, 1998).
static Vec average_normals(const CornerLink *links, int head, Vec own) {
    Vec sum = {0};
    int count = 0;
    for (; head && count < MAX_SMOOTHED_VALENCE; head = links[head - 1].next, count++)
        if (vec_dot(links[head - 1].normal, own) > MIN_SMOOTH_COSINE)
            sum = vec_step(sum, links[head - 1].angle, links[head - 1].normal);
    return head || vec_length(sum) == 0 ? own : vec_unit(sum);
}

static void smooth_normals(TriangleArray triangles, const MeshFace *const *faces) {
    Arena scratch = {0};
    int count = 3 * triangles.count;
    KeyTable nodes = key_table_create(&scratch, (size_t)count, sizeof(uint32_t));
    CornerLink *links = ARENA_ARRAY(&scratch, CornerLink, count);
    int *heads = ARENA_ARRAY(&scratch, int, count);
    Bounds bounds = bounds_empty();
    for (int i = 0; i < count; i++) {
        const Vec *corners = triangles.items[i / 3].corners;
        Vec first = vec_minus(corners[(i + 1) % 3], corners[i % 3]);
        Vec second = vec_minus(corners[(i + 2) % 3], corners[i % 3]);
        Vec area = triangle_get_area_vector(&triangles.items[i / 3]);
        int *head = &heads[key_table_insert(&nodes, &faces[i / 3]->corners[i % 3])];
        links[i] =
            (CornerLink){vec_unit(area), atan2(vec_length(area), vec_dot(first, second)), *head};
        *head = i + 1;
        bounds = bounds_add_point(bounds, corners[i % 3]);
    }
    for (int i = 0; i < count; i++) {
        const Vec *corners = triangles.items[i / 3].corners;
        Vec normal = average_normals(
            links, heads[key_table_insert(&nodes, &faces[i / 3]->corners[i % 3])], links[i].normal);
        double height = 0;
        for (int k = 0; k < 3; k++)
            height =
                max_double(height, fabs(vec_dot(vec_minus(corners[k], corners[i % 3]), normal)));
        triangle_set_normal(&triangles.items[i / 3], i % 3,
                            height / 4 <= MAX_BULGE * bounds_get_size(&bounds) ? normal
                                                                               : links[i].normal);
    }
    arena_free(&scratch);
}

// The triangle beyond each side, or the side's own if there is none.
static const int *find_neighbours(Arena *arena, const MeshFace *const *faces, int count) {
    KeyTable sides = key_table_create(arena, 3 * (size_t)count, sizeof(uint32_t[2]));
    int *owners = ARENA_ARRAY(arena, int, 3 * count),
        *neighbours = ARENA_ARRAY(arena, int, 3 * count);
    for (int i = 0; i < 3 * count; i++) {
        const uint32_t *corners = faces[i / 3]->corners;
        owners[key_table_insert(&sides, (uint32_t[]){corners[i % 3], corners[(i + 1) % 3]})] =
            i / 3;
    }
    for (int i = 0; i < 3 * count; i++) {
        const uint32_t *corners = faces[i / 3]->corners;
        int64_t side = key_table_find(&sides, (uint32_t[]){corners[(i + 1) % 3], corners[i % 3]});
        neighbours[i] = side < 0 ? i / 3 : owners[side];
    }
    return neighbours;
}

static SurfaceTriangle create_triangle(const ImportContext *context, const MeshFace *face) {
    const Vec *nodes = context->mesh->nodes;
    return (SurfaceTriangle){
        .corners = {nodes[face->corners[0]], nodes[face->corners[1]], nodes[face->corners[2]]},
        .label = import_get_label(context, face->entity)};
}

const TriangleSurface *surface_build(const ImportContext *context, MeshFaces faces) {
    Arena scratch = {0};
    TriangleArray triangles = {ARENA_ARRAY(&scratch, SurfaceTriangle, faces.count), .count = 0};
    const MeshFace **kept = ARENA_ARRAY(&scratch, const MeshFace *, faces.count);
    for (const MeshFace *it = faces.items; it < faces.items + faces.count; it++) {
        SurfaceTriangle triangle = create_triangle(context, it);
        Bounds bounds = triangle_get_bounds(&triangle);
        kept[triangles.count] = it;
        if (vec_length(triangle_get_area_vector(&triangle)) >
            1e-13 * pow(bounds_get_size(&bounds), 2) + 1e-100)
            triangles.items[triangles.count++] = triangle;
    }
    smooth_normals(triangles, kept);
    triangles_recognise_faces(&scratch, &triangles,
                              find_neighbours(&scratch, kept, triangles.count));
    const TriangleSurface *surface = triangle_surface_create(context->arena, triangles);
    arena_free(&scratch);
    return surface;
}

// Side 3 i + k runs from corner k of face i to the next.
static uint32_t get_side_node(MeshFaces faces, int side, int end) {
    return faces.items[side / 3].corners[(side + end) % 3];
}

static const char *describe_side(const ImportContext *context, MeshFaces faces, int side) {
    Vec a = context->mesh->nodes[get_side_node(faces, side, 0)];
    Vec b = context->mesh->nodes[get_side_node(faces, side, 1)];
    return arena_format(context->arena, "the edge from (%.6g, %.6g, %.6g) to (%.6g, %.6g, %.6g)",
                        a.x, a.y, a.z, b.x, b.y, b.z);
}

// The opposite of each side. Where bodies share an edge, its sides are paired in the file's order.
static int *pair_sides(ImportContext *context, Arena *arena, MeshFaces faces) {
    int count = 3 * faces.count;
    KeyTable edges = key_table_create(arena, (size_t)count, sizeof(uint32_t[2]));
    int *opposites = ARENA_ARRAY(arena, int, count), *latest = ARENA_ARRAY(arena, int, count);
    int *valences = ARENA_ARRAY(arena, int, count);
    for (int side = 0; side < count; side++) {
        uint32_t a = get_side_node(faces, side, 0), b = get_side_node(faces, side, 1);
        uint32_t edge = key_table_insert(&edges, (uint32_t[]){a < b ? a : b, a < b ? b : a});
        if (valences[edge]++ % 2) {
            opposites[side] = latest[edge];
            opposites[latest[edge]] = side;
        }
        latest[edge] = side;
    }
    int open_count = 0, first = 0;
    for (int edge = (int)edges.count - 1; edge >= 0; edge--) {
        open_count += valences[edge] % 2;
        first = valences[edge] % 2 ? edge : first;
    }
    if (open_count == 0)
        return opposites;
    context->error = arena_format(
        context->arena,
        "the surface is not closed: %s belongs to %d triangle%s (%d such edges in all)",
        describe_side(context, faces, latest[first]), valences[first],
        valences[first] > 1 ? "s" : "", open_count);
    return nullptr;
}

// Breadth-first search from `seed`. `signs` is 0 for a face that is not visited yet, and -1 for one
// that must be reversed. Returns the faces of the shell, oriented outwards.
static MeshFaces collect_shell(ImportContext *context, Arena *arena, MeshFaces faces,
                               const int *opposites, int *signs, int seed) {
    int *queue = nullptr, count = 0;
    ARENA_PUSH(arena, int, queue, count) = seed;
    signs[seed] = 1;
    Vec origin = context->mesh->nodes[faces.items[seed].corners[0]];
    double volume = 0;
    for (int i = 0; i < count; i++) {
        int face = queue[i];
        SurfaceTriangle triangle = create_triangle(context, &faces.items[face]);
        volume += signs[face] * vec_dot(vec_minus(triangle.corners[0], origin),
                                        triangle_get_area_vector(&triangle));
        for (int side = 3 * face; side < 3 * face + 3; side++) {
            int other = opposites[side];
            bool agrees = get_side_node(faces, side, 0) == get_side_node(faces, other, 1);
            int sign = agrees ? signs[face] : -signs[face];
            if (signs[other / 3] == 0)
                ARENA_PUSH(arena, int, queue, count) = other / 3;
            else if (signs[other / 3] != sign && !context->error)
                context->error =
                    arena_format(context->arena, "the surface cannot be oriented at %s",
                                 describe_side(context, faces, side));
            signs[other / 3] = sign;
        }
    }
    MeshFaces shell = {ARENA_ARRAY(arena, MeshFace, count), count};
    for (int i = 0; i < count; i++) {
        shell.items[i] = faces.items[queue[i]];
        if (signs[queue[i]] * volume < 0)
            mesh_face_reverse(&shell.items[i]);
    }
    return shell;
}

static bool is_nested_in(const TriangleSurface *inner, const TriangleSurface *outer) {
    Bounds bounds = inner->nodes->bounds;
    double tolerance = 1e-9 * outer->size;
    bool is_nested = bounds_distance(&outer->nodes->bounds, bounds.low) <= tolerance &&
                     bounds_distance(&outer->nodes->bounds, bounds.high) <= tolerance;
    int stride = inner->triangle_count / NESTING_PROBES + 1;
    for (int i = 0; i < inner->triangle_count && is_nested; i += stride)
        is_nested = triangle_surface_get_distance(
                        outer, triangle_get_centroid(&inner->triangles[i])) <= tolerance;
    return is_nested;
}

typedef struct {
    const int *signs; // -1 for a cavity; NULL if there is none
    int count;
} ShellSigns;

static bool has_positive_winding(const void *context, const bool *is_inside) {
    const ShellSigns *shells = context;
    int winding_number = 0;
    for (int i = 0; i < shells->count; i++)
        winding_number += is_inside[i] * (shells->signs ? shells->signs[i] : 1);
    return winding_number > 0;
}

const TriangleSurface *surfaces_unite(Arena *arena, const TriangleSurface *const *surfaces,
                                      int count) {
    return count == 1 ? surfaces[0]
                      : triangle_surfaces_combine(arena, surfaces, count, has_positive_winding,
                                                  &(ShellSigns){nullptr, count});
}

static const TriangleSurface *combine_shells(const ImportContext *context, Arena *scratch,
                                             const MeshFaces *shells, int count) {
    ImportContext temporary = *context;
    temporary.arena = scratch;
    const TriangleSurface **surfaces = ARENA_ARRAY(scratch, const TriangleSurface *, count);
    int *signs = ARENA_ARRAY(scratch, int, count);
    for (int i = 0; i < count; i++) {
        surfaces[i] = surface_build(&temporary, shells[i]);
        signs[i] = 1;
    }
    // Of two coincident shells, the later is inside the earlier.
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++)
            if (is_nested_in(surfaces[i], surfaces[j]))
                signs[i] *= -1;
            else if (is_nested_in(surfaces[j], surfaces[i]))
                signs[j] *= -1;
    return triangle_surfaces_combine(context->arena, surfaces, count, has_positive_winding,
                                     &(ShellSigns){signs, count});
}

const TriangleSurface *surface_build_from_shells(ImportContext *context, MeshFaces faces) {
    Arena scratch = {0};
    const int *opposites = pair_sides(context, &scratch, faces);
    int *signs = ARENA_ARRAY(&scratch, int, faces.count), count = 0;
    MeshFaces *shells = nullptr;
    for (int i = 0; i < faces.count && !context->error; i++) {
        if (signs[i] == 0) {
            MeshFaces shell = collect_shell(context, &scratch, faces, opposites, signs, i);
            ARENA_PUSH(&scratch, MeshFaces, shells, count) = shell;
        }
        if (count > MAX_SHELLS)
            context->error =
                arena_format(context->arena, "the surface has more than %d shells", MAX_SHELLS);
    }
    const TriangleSurface *surface = nullptr;
    if (!context->error)
        surface = count == 1 ? surface_build(context, shells[0])
                             : combine_shells(context, &scratch, shells, count);
    arena_free(&scratch);
    return surface;
}
