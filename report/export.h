// Values at points, on a grid or on a mesh, as CSV, for NumPy or for ParaView.
#pragma once

#include "model/evaluation/evaluate.h"

enum { MAX_GRID_POINTS = 4 * 1000 * 1000, MAX_EXPORTED_NUMBERS = 50 * 1000 * 1000 };

typedef struct {
    double *rows; // of domain_point_width()
    size_t count;
} PointArray;

typedef struct {
    Model *model;
    Columns columns;
    int unwritten;    // trailing columns that are evaluated only to reuse a kernel
    const char *path; // its extension selects the format; or nullptr
    FILE *stream;     // receives CSV if `path` is nullptr
} Export;

// Returns false after reporting that `row_count` rows of the export exceed MAX_EXPORTED_NUMBERS.
bool export_check_size(const Export *export, double row_count, Diagnostics *diagnostics);

// Each returns false after reporting an error. Outside the domain the values are NaN.
bool export_points(const Export *export, PointArray points, Diagnostics *diagnostics);

// `per_axis` points along each coordinate, the first varying fastest. A .vtu or .pvd gets a mesh of
// about that resolution, fitted to the shape.
bool export_grid(const Export *export, int per_axis, Diagnostics *diagnostics);

// A few thousand points inside the domain: a grid if possible, else Sobol points.
bool export_overview(const Export *export, Diagnostics *diagnostics);
