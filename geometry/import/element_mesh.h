// The contents of a geometry file, whatever its format.
#pragma once

#include "geometry/csg/vector.h"

#include <stddef.h>
#include <stdint.h>

enum { MAX_ELEMENT_CORNERS = 8, MAX_MESH_GROUPS = 4096, MAX_MESH_ENTITIES = 100000 };
enum { MAX_ENTITY_GROUPS = 64, MAX_GROUP_NAME_BYTES = 256 };

typedef enum {
    ELEMENT_POINT,
    ELEMENT_LINE,
    ELEMENT_TRIANGLE,
    ELEMENT_QUADRANGLE,
    ELEMENT_TETRAHEDRON,
    ELEMENT_HEXAHEDRON,
    ELEMENT_PRISM,
    ELEMENT_PYRAMID,
} ElementKind;

static inline int element_get_dimension(ElementKind kind) {
    return (kind >= ELEMENT_LINE) + (kind >= ELEMENT_TRIANGLE) + (kind >= ELEMENT_TETRAHEDRON);
}

static inline int element_count_corners(ElementKind kind) {
    return (const int[]){1, 2, 3, 4, 4, 8, 6, 5}[kind];
}

typedef struct {
    ElementKind kind;
    int entity;
    uint32_t corners[MAX_ELEMENT_CORNERS]; // node indices, in Gmsh's order
} MeshElement;

// A class of elements that belong to the same groups.
typedef struct {
    int *groups;
    int *faces; // the entities that bound a volume
    int group_count, face_count;
} MeshEntity;

typedef struct {
    const char *name;
    int dimension;
} MeshGroup;

typedef struct {
    Vec *nodes;
    MeshElement *elements;
    MeshEntity *entities;
    MeshGroup *groups;
    size_t node_count, element_count;
    int entity_count, group_count;
    double precision; // coordinates that differ by this fraction of the size are equal
    bool is_surface;  // the format has no planar meshes
} ElementMesh;
