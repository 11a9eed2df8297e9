// VTK's XML format for unstructured grids, which ParaView opens.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

// With VTK's own numbers, and its order of corners.
typedef enum {
    VTU_VERTEX = 1,
    VTU_LINE = 3,
    VTU_TRIANGLE = 5,
    VTU_TETRAHEDRON = 10,
    VTU_HEXAHEDRON = 12,
} VtuCell;

typedef struct {
    const char *name;
    const double *values; // `component_count` for each point
    int component_count;
} VtuArray;

typedef struct {
    size_t point_count;
    const double *points; // x, y and z of each
    VtuCell cell;
    size_t cell_count;
    const uint32_t *corners; // cell by cell; NULL makes each point a vertex
    VtuArray *arrays;
    int array_count;
} VtuGrid;

void vtu_write(FILE *stream, const VtuGrid *grid);

// ParaView's index of a time series (.pvd). The file names are relative to its directory.
void pvd_write(FILE *stream, int step_count, const double *times, const char *const *file_names);
