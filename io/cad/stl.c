// STL, as in 3D Systems' StereoLithography Interface Specification. Its normals are ignored.
#include "io/cad/formats.h"
#include "io/cad/scanner.h"
#include "io/text.h"

#include <string.h>

enum { HEADER_BYTES = 84, RECORD_BYTES = 50 };

// Two units in the last place of a float.
static constexpr double STL_PRECISION = 2.5e-7;

// Its corners are the last three nodes.
static MeshElement create_triangle(const ElementMesh *mesh, int entity) {
    uint32_t first = (uint32_t)mesh->node_count - 3;
    return (MeshElement){ELEMENT_TRIANGLE, entity, {first, first + 1, first + 2}};
}

// 0.1f becomes 0.1, so that a face lies on the slice that its user writes.
static double restore_decimal(float value) {
    int exponent = value == 0 ? 0 : 5 - (int)floorf(log10f(fabsf(value)));
    double scale = exp10(exponent < 0 ? 0 : exponent), decimal = round(value * scale) / scale;
    return (float)decimal == value ? decimal : value;
}

static const char *parse_binary(Arena *arena, const Source *source, size_t count,
                                ElementMesh *mesh) {
    mesh->nodes = ARENA_ARRAY(arena, Vec, 3 * count);
    mesh->elements = ARENA_ARRAY(arena, MeshElement, count);
    ARENA_PUSH(arena, MeshEntity, mesh->entities, mesh->entity_count) = (MeshEntity){0};
    for (size_t i = 0; i < count; i++) {
        float record[12];
        memcpy(record, source->text + HEADER_BYTES + i * RECORD_BYTES, sizeof record);
        for (size_t k = 0; k < 9; k++) {
            if (!(fabsf(record[3 + k]) < 1e30F))
                return arena_format(
                    arena, "a coordinate of triangle %zu is NaN, or at least 1e30 in magnitude",
                    i + 1);
            mesh->nodes[3 * i + k / 3].at[k % 3] = restore_decimal(record[3 + k]);
        }
        mesh->node_count += 3;
        mesh->elements[mesh->element_count++] = create_triangle(mesh, 0);
    }
    return nullptr;
}

// Solids with the same name share an entity.
static int begin_solid(Scanner *scanner, ElementMesh *mesh) {
    Word line = scanner_read_line(scanner);
    bool is_quoted = line.length >= 2 && line.text[0] == '"' && line.text[line.length - 1] == '"';
    const char *name = text_sanitise(scanner->arena, line.text + is_quoted,
                                     line.length - 2 * (size_t)is_quoted, MAX_GROUP_NAME_BYTES);
    for (int i = 0; i < mesh->entity_count; i++) {
        const int *groups = mesh->entities[i].groups;
        if (strcmp(groups && mesh->groups ? mesh->groups[*groups].name : "", name) == 0)
            return i;
    }
    if (mesh->group_count == MAX_MESH_GROUPS)
        scanner_fail(scanner, "there are more than %d named solids", MAX_MESH_GROUPS);
    MeshEntity entity = {0};
    if (*name) {
        ARENA_PUSH(scanner->arena, int, entity.groups, entity.group_count) = mesh->group_count;
        ARENA_PUSH(scanner->arena, MeshGroup, mesh->groups, mesh->group_count) =
            (MeshGroup){name, 2};
    }
    ARENA_PUSH(scanner->arena, MeshEntity, mesh->entities, mesh->entity_count) = entity;
    return mesh->entity_count - 1;
}

static void parse_facet(Scanner *scanner, ElementMesh *mesh, int entity) {
    // Programs write NaN in several ways for the normal of a degenerate facet.
    for (int i = 0; i < 5 && !word_equals(scanner_read_word(scanner), "outer"); i++)
        continue;
    scanner_expect_word(scanner, "loop");
    for (int i = 0; i < 3; i++) {
        scanner_expect_word(scanner, "vertex");
        Vec node;
        for (int axis = 0; axis < 3; axis++)
            node.at[axis] = scanner_read_real(scanner);
        ARENA_PUSH(scanner->arena, Vec, mesh->nodes, mesh->node_count) = node;
    }
    scanner_expect_word(scanner, "endloop");
    scanner_expect_word(scanner, "endfacet");
    MeshElement triangle = create_triangle(mesh, entity);
    ARENA_PUSH(scanner->arena, MeshElement, mesh->elements, mesh->element_count) = triangle;
}

static const char *parse_text(Scanner *scanner, ElementMesh *mesh) {
    for (int entity = begin_solid(scanner, mesh); !scanner->error;) {
        size_t start = scanner->position;
        Word word = scanner_read_word(scanner);
        if (word.length == 0)
            break;
        if (word_equals(word, "solid")) {
            entity = begin_solid(scanner, mesh);
        } else if (word_equals(word, "endsolid") || word_equals(word, "end") ||
                   word_equals(word, "color")) {
            scanner_read_line(scanner);
        } else {
            scanner->position = start;
            scanner_expect_word(scanner, "facet");
            parse_facet(scanner, mesh, entity);
        }
    }
    return scanner->error;
}

const char *stl_parse(Arena *arena, const Source *source, ElementMesh *mesh) {
    *mesh = (ElementMesh){.precision = STL_PRECISION, .is_surface = true};
    uint32_t count = 0;
    if (source->length >= HEADER_BYTES)
        memcpy(&count, source->text + HEADER_BYTES - sizeof count, sizeof count);
    // A binary header may begin with "solid" too, but a count within the limit has a zero byte.
    size_t expected = HEADER_BYTES + (size_t)count * RECORD_BYTES;
    if (source->length >= HEADER_BYTES && count >> 24 == 0)
        return source->length >= expected
                   ? parse_binary(arena, source, count, mesh)
                   : arena_format(
                         arena,
                         "as a binary STL file of %u triangles it needs %zu bytes, but it has %zu",
                         count, expected, source->length);
    Scanner scanner = {arena, source, .position = strncmp(source->text, "\xEF\xBB\xBF", 3) ? 0 : 3};
    return word_equals(scanner_read_word(&scanner), "solid")
               ? parse_text(&scanner, mesh)
               : "it is not an STL, Gmsh .msh or STEP file";
}
