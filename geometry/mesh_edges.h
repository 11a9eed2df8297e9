// The edges of a mesh of simplices, and conforming subdivision at points on them.
#pragma once

#include "geometry/mesh.h"

typedef struct {
    uint32_t ends[2];  // ascending
    uint32_t apex;     // of a triangle that has this edge
    uint32_t midpoint; // the point at which it is split, or 0
    int cell_count;
} MeshEdge;

typedef struct {
    MeshEdge *items;
    size_t count;
    uint32_t *slots; // an open-addressing hash table of 1 + the index of an edge
    size_t slot_mask;
} MeshEdges;

// The edges that have an end with an index of at least `first_point`.
MeshEdges mesh_collect_edges(Arena *arena, const Mesh *mesh, uint32_t first_point);

// Splits each cell at its edges that have a midpoint, the longest first. All cells of an edge or a
// face agree on that order, so the mesh stays conforming.
void mesh_split_edges(Arena *arena, const Domain *domain, Mesh *mesh, const MeshEdges *edges);
