// Meshes of a slice of a hyperball, from those of a ball in three of its axes.
#pragma once

#include "geometry/mesh.h"

// As mesh_create() and mesh_create_tetrahedra(), for a domain whose shape is a hyperball.
Mesh hyperball_create_mesh(Arena *arena, const Domain *domain, AxisMask axes, const double *at,
                           int resolution);
Mesh hyperball_create_tetrahedra(Arena *arena, const Domain *domain, const double *at,
                                 size_t point_count);
