// Decomposes the selected points of a shape into charts.
#pragma once

#include "geometry/csg/arrangement.h"
#include "geometry/csg/selection.h"

// No chart lies on the edge of another of a higher dimension.
typedef struct {
    Chart *charts;
    int chart_count;
    Arc *edges; // around the cells
    int edge_count;
    bool limit_exceeded; // Solid.arc_limit
} Section;

// The selected points at which the shape's `fixed` axes have these values.
Section section_create(Arena *arena, const Selection *selection, AxisMask fixed,
                       const double *values);

// The selected points of the boundary of a 3D shape.
Section section_of_faces(Arena *arena, const Selection *selection);

// The edges of the flat faces alone.
Section section_of_flat_faces(Arena *arena, const Selection *selection);

// Adds the selected bands of the selection's owner, a round face.
void section_add_bands(Arena *arena, Section *section, const Selection *selection);

// Adds the columns that fill a 3D shape, if its inside is selected.
void section_add_columns(Arena *arena, Section *section, const Selection *selection);

void section_add(Arena *arena, Section *section, Chart chart);
