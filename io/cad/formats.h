// Readers of geometry files.
#pragma once

#include "geometry/import/element_mesh.h"
#include "support/diagnostics.h"

static constexpr size_t GEOMETRY_MAX_BYTES = 200'000'000;

// Each returns nullptr, or an error message with its location in the file.

// Text or binary. Each named solid of a text file is a group.
const char *stl_parse(Arena *arena, const Source *source, ElementMesh *mesh);

// Gmsh's formats 2 and 4.1, as text or binary. Only the corners of high-order elements are read.
const char *msh_parse(Arena *arena, const Source *source, ElementMesh *mesh);

// Either of these, by the file's contents.
const char *geometry_parse(Arena *arena, const Source *source, ElementMesh *mesh);

// Reads a file for geometry_parse(). A STEP file is meshed by the program `gmsh`. Returns nullptr
// after reporting an error at `span`.
const Source *geometry_read(Arena *arena, const char *path, Span span, Diagnostics *diagnostics);
