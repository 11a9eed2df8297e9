// Any bytes give either an error or a shape whose bounds are finite.
#include "geometry/csg/primitive.h"
#include "geometry/import/import.h"
#include "io/cad/formats.h"
#include "tests/fuzz/harness.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    Arena arena = {0};
    Source source = fuzzed_source(&arena, bytes, length);
    ElementMesh mesh;
    const char *error = geometry_parse(&arena, &source, &mesh);
    const Shape *shape = error ? nullptr : shape_import_mesh(&arena, &mesh, 1, &error);
    if (!shape == !error || (shape && !isfinite(primitive_bounds(shape).high.x)))
        abort();
    arena_free(&arena);
    return 0;
}
