// Values for ParaView: unstructured grids (.vtu), and time series of them (.pvd).
#pragma once

#include "report/export.h"

enum { VTK_OVERVIEW_STEPS = 11 };

// Each returns false after reporting an error.

// The points alone, as a .vtu.
bool vtk_export_points(const Export *export, PointArray points, Diagnostics *diagnostics);

// A .vtu or .pvd with a mesh of about `per_axis` points across, and as many steps. The steps of
// NAME.pvd are NAME_00.vtu and so on.
bool vtk_export_grid(const Export *export, int per_axis, Diagnostics *diagnostics);

// A .vtu with a mesh that is refined where the values need it. If the problem has space and time,
// also the series `series_path`.
bool vtk_export_overview(const Export *export, const char *series_path, Diagnostics *diagnostics);

// The number of coordinates that vtk_export_grid varies.
int vtk_count_grid_axes(const Export *export);
