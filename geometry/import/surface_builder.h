// Makes closed surfaces from the triangles of a mesh.
#pragma once

#include "geometry/csg/facets/triangle_surface.h"
#include "geometry/import/mesh_faces.h"

typedef struct {
    Arena *arena;
    const ElementMesh *mesh;
    uint64_t first_label; // that of NO_ENTITY
    const char *error;
} ImportContext;

static inline uint64_t import_get_label(const ImportContext *context, int entity) {
    return context->first_label + (uint64_t)(entity - NO_ENTITY);
}

// For faces that are closed and oriented outwards.
const TriangleSurface *surface_build(const ImportContext *context, MeshFaces faces);

// For faces of any orientation. A shell inside another is a cavity, and shells
// that overlap or touch are joined. Sets context->error and returns nullptr if they are not closed.
const TriangleSurface *surface_build_from_shells(ImportContext *context, MeshFaces faces);

const TriangleSurface *surfaces_unite(Arena *arena, const TriangleSurface *const *surfaces,
                                      int count);
