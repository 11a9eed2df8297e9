// Meshes that follow the domain, for pictures and VTK.
#pragma once

#include "abi/domain.h"
#include "support/arena.h"

// Every point lies in the domain. mesh_create() meshes each chart of a shape separately, and cells
// may collapse at a chart's tip.
typedef struct {
    size_t point_count, cell_count, outline_count;
    const double *points;  // point_count x domain->axis_count
    int corner_count;      // of a cell: 2 for segments, 3 for triangles, 4 for tetrahedra, 8 for
                           // hexahedra
    const uint32_t *cells; // cell_count x corner_count; anticlockwise, or in VTK's order
    const double *outline; // of triangles only: outline_count x 4, the two ends of each segment
} Mesh;

// The part of the domain along `axes` (one to three of any role), with each other axis fixed at its
// entry in `at`. About `resolution` cells span each axis. No cells if the slice misses the domain.
Mesh mesh_create(Arena *arena, const Domain *domain, AxisMask axes, const double *at,
                 int resolution);

// A conforming mesh along the first three axes, which must be space, from a grid with about
// `point_count` points in the domain. The boundary adds about as many again.
Mesh mesh_create_tetrahedra(Arena *arena, const Domain *domain, const double *at,
                            size_t point_count);

// Makes a mesh of triangles along axes 0 and 1 conforming: merges coincident points, removes
// collapsed triangles, and splits triangles at hanging nodes. Other meshes are returned unchanged.
Mesh mesh_connect(Arena *arena, const Domain *domain, Mesh mesh);

// A function with `value_count` values at each point. Value i is of quantity i % quantity_count,
// and errors are relative to the range of their quantity.
typedef struct {
    // `points` has rows of domain->axis_count. False ends the refinement.
    bool (*evaluate)(void *context, size_t count, const double *points, double *values);
    void *context;
    int value_count, quantity_count;
} MeshFunction;

// Bisects the edges of a conforming mesh of simplices where linear interpolation of the
// function is in error by more than `tolerance`, up to `max_point_count` points. Returns the
// function's values at the points of the result, or NULL if an evaluation fails.
const double *mesh_refine(Arena *arena, const Domain *domain, Mesh *mesh, MeshFunction function,
                          double tolerance, size_t max_point_count);
