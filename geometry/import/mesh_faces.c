#include "geometry/import/mesh_faces.h"

#include "geometry/csg/arrangement.h"
#include "support/assume.h"
#include "support/key_table.h"

#include <stdlib.h>

static void merge_equal_nodes(ElementMesh *mesh) {
    Arena scratch = {0};
    KeyTable table = key_table_create(&scratch, mesh->node_count, sizeof(Vec));
    uint32_t *merged = ARENA_ARRAY(&scratch, uint32_t, mesh->node_count);
    for (size_t i = 0; i < mesh->node_count; i++) {
        Vec node = vec_step(mesh->nodes[i], 1, vec(0, 0, 0)); // -0 becomes 0
        merged[i] = key_table_insert(&table, &node);
        mesh->nodes[merged[i]] = node;
    }
    mesh->node_count = table.count;
    for (MeshElement *it = mesh->elements; it < mesh->elements + mesh->element_count; it++)
        for (int i = 0; i < element_count_corners(it->kind); i++)
            it->corners[i] = merged[it->corners[i]];
    arena_free(&scratch);
}

typedef struct {
    double value;
    double *location;
} Coordinate;

// Single-linkage clusters take their median.
static void snap_coordinates(ElementMesh *mesh, int axis, double tolerance) {
    Arena scratch = {0};
    size_t count = mesh->node_count;
    Coordinate *sorted = ARENA_ARRAY(&scratch, Coordinate, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (Coordinate){mesh->nodes[i].at[axis], &mesh->nodes[i].at[axis]};
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && sorted[end].value - sorted[end - 1].value <= tolerance)
            end++;
        double median = sorted[(first + end) / 2].value;
        for (size_t i = first; i < end; i++)
            *sorted[i].location = fabs(median) <= tolerance ? 0 : median;
    }
    arena_free(&scratch);
}

void mesh_weld_nodes(ElementMesh *mesh) {
    merge_equal_nodes(mesh);
    Bounds bounds = bounds_empty();
    for (size_t i = 0; i < mesh->node_count; i++)
        bounds = bounds_add_point(bounds, mesh->nodes[i]);
    for (int axis = 0; axis < 3; axis++)
        snap_coordinates(mesh, axis, mesh->precision * bounds_get_size(&bounds));
    merge_equal_nodes(mesh);
}

void mesh_face_reverse(MeshFace *face) {
    *face = (MeshFace){{face->corners[1], face->corners[0], face->corners[2]},
                       face->entity,
                       face->outer,
                       face->inner};
}

// The corners of each face, from 1, in cyclic order.
static const char *const CELL_FACES[][6] = {
    [ELEMENT_TRIANGLE] = {"12", "23", "31"},
    [ELEMENT_QUADRANGLE] = {"12", "23", "34", "41"},
    [ELEMENT_TETRAHEDRON] = {"123", "124", "134", "234"},
    [ELEMENT_HEXAHEDRON] = {"1234", "5678", "1265", "2376", "3487", "4158"},
    [ELEMENT_PRISM] = {"123", "456", "1254", "2365", "3146"},
    [ELEMENT_PYRAMID] = {"1234", "125", "235", "345", "415"},
};

static size_t count_cell_faces(ElementKind kind) {
    size_t count = 0;
    while (count < COUNT_OF(CELL_FACES[kind]) && CELL_FACES[kind][count])
        count++;
    return count;
}

// Its corners in cyclic order, padded with UINT32_MAX.
typedef struct {
    uint32_t corners[4];
    int count;
} Polygon;

static Polygon get_polygon(const MeshElement *element, const char *corners) {
    Polygon polygon = {{UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX}, 0};
    for (; polygon.count < 4 && corners[polygon.count]; polygon.count++)
        polygon.corners[polygon.count] = element->corners[corners[polygon.count] - '1'];
    return polygon;
}

static Polygon get_own_polygon(const MeshElement *element) {
    ASSUME(element->kind <= ELEMENT_QUADRANGLE);
    return get_polygon(element, (const char *[]){"1", "12", "123", "1234"}[element->kind]);
}

static Polygon sort_corners(Polygon polygon) {
    for (int i = 1; i < polygon.count; i++)
        for (uint32_t *it = polygon.corners + i; it > polygon.corners && it[-1] > it[0]; it--) {
            uint32_t corner = it[0];
            it[0] = it[-1];
            it[-1] = corner;
        }
    return polygon;
}

// A quadrangle becomes two triangles.
static void add_polygon(Arena *arena, MeshFaces *faces, Polygon polygon, MeshFace face,
                        bool is_reversed) {
    const uint32_t *corners = polygon.corners;
    ASSUME(polygon.count <= 4);
    for (int i = 2; i == 2 || i < polygon.count; i++) {
        face.corners[is_reversed] = corners[0];
        face.corners[!is_reversed] = corners[i - 1];
        face.corners[2] = corners[i];
        if (corners[0] != corners[i - 1] && corners[0] != corners[i] &&
            corners[i - 1] != corners[i])
            ARENA_PUSH(arena, MeshFace, faces->items, faces->count) = face;
    }
}

static bool faces_inwards(const ElementMesh *mesh, const MeshElement *cell, Polygon polygon) {
    const Vec *nodes = mesh->nodes;
    Vec origin = nodes[polygon.corners[0]], inward = {0};
    for (int i = 0; i < element_count_corners(cell->kind); i++)
        inward = vec_step(inward, 1, vec_minus(nodes[cell->corners[i]], origin));
    Vec second = polygon.count == 2 ? vec_axis(2) : vec_minus(nodes[polygon.corners[2]], origin);
    return vec_dot(vec_cross(vec_minus(nodes[polygon.corners[1]], origin), second), inward) > 0;
}

typedef struct {
    const MeshElement *cell; // the first that has it
    const char *corners;
    int entity, outer;
} SharedFace;

MeshFaces mesh_find_cell_faces(Arena *arena, const ElementMesh *mesh, int dimension) {
    const MeshElement *end = mesh->elements + mesh->element_count;
    size_t capacity = 0;
    for (const MeshElement *it = mesh->elements; it < end; it++)
        capacity += element_get_dimension(it->kind) == dimension ? count_cell_faces(it->kind) : 0;
    Arena scratch = {0};
    KeyTable table = key_table_create(&scratch, capacity, sizeof(uint32_t[4]));
    SharedFace *shared = ARENA_ARRAY(&scratch, SharedFace, capacity);
    for (const MeshElement *it = mesh->elements; it < end; it++)
        for (size_t i = 0;
             element_get_dimension(it->kind) == dimension && i < count_cell_faces(it->kind); i++) {
            const char *corners = CELL_FACES[it->kind][i];
            SharedFace *face =
                &shared[key_table_insert(&table, sort_corners(get_polygon(it, corners)).corners)];
            if (face->cell)
                face->outer = it->entity;
            else
                *face = (SharedFace){it, corners, NO_ENTITY, NO_ENTITY};
        }
    for (const MeshElement *it = mesh->elements; it < end; it++) {
        int64_t index = element_get_dimension(it->kind) == dimension - 1
                            ? key_table_find(&table, sort_corners(get_own_polygon(it)).corners)
                            : -1;
        if (index >= 0)
            shared[index].entity = it->entity;
    }
    MeshFaces faces = {0};
    for (const SharedFace *it = shared; it < shared + table.count; it++) {
        if (it->outer == it->cell->entity)
            continue;
        Polygon polygon = get_polygon(it->cell, it->corners);
        add_polygon(arena, &faces, polygon,
                    (MeshFace){.entity = it->entity, .inner = it->cell->entity, .outer = it->outer},
                    faces_inwards(mesh, it->cell, polygon));
    }
    arena_free(&scratch);
    return faces;
}

MeshFaces mesh_list_surface_elements(Arena *arena, const ElementMesh *mesh) {
    MeshFaces faces = {0};
    for (const MeshElement *it = mesh->elements; it < mesh->elements + mesh->element_count; it++)
        if (element_get_dimension(it->kind) == 2)
            add_polygon(arena, &faces, get_own_polygon(it),
                        (MeshFace){.entity = it->entity, .inner = NO_ENTITY, .outer = NO_ENTITY},
                        false);
    return faces;
}
