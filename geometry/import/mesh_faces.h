// The faces of a mesh: edges in the plane, and triangles in space.
#pragma once

#include "geometry/import/element_mesh.h"
#include "support/arena.h"

enum { NO_ENTITY = -1 };

typedef struct {
    uint32_t corners[3]; // anticlockwise as seen from the outer side
    int entity;          // of the element on it, if any
    int inner, outer;    // the entities of the cells on its sides, if any
} MeshFace;

typedef struct {
    MeshFace *items;
    int count;
} MeshFaces;

// Makes coordinates equal that differ by the mesh's precision, and merges coincident nodes.
void mesh_weld_nodes(ElementMesh *mesh);

// The faces between cells of `dimension` and different entities, or between a cell and nothing.
MeshFaces mesh_find_cell_faces(Arena *arena, const ElementMesh *mesh, int dimension);

// The elements of dimension 2 as they are, but for those with a repeated corner.
MeshFaces mesh_list_surface_elements(Arena *arena, const ElementMesh *mesh);

void mesh_face_reverse(MeshFace *face);
