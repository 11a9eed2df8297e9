// The MSH formats 2 and 4.1 of the Gmsh reference manual.
#include "io/cad/formats.h"
#include "io/cad/scanner.h"
#include "io/text.h"
#include "support/key_table.h"

#include <stdlib.h>

enum { INT_BYTES = 4, SIZE_BYTES = 8 };

typedef struct {
    Scanner scanner;
    ElementMesh *mesh;
    bool is_version2;
    bool has_entity_suffix; // format 4.2 has a further list after an entity's boundary
    KeyTable nodes;
    KeyTable groups;   // by dimension and tag
    KeyTable entities; // the same; in format 2, by a parent entity and a group
} MshParser;

typedef struct {
    ElementKind kind;
    int node_count;
} ElementType;

static ElementType find_element_type(Scanner *scanner, int64_t number) {
    // The type numbers of each kind by order, complete and then incomplete, with their node counts.
    static const int types[][10][2] = {
        [ELEMENT_POINT] = {{15, 1}},
        [ELEMENT_LINE] = {{1, 2}, {8, 3}, {26, 4}, {27, 5}, {28, 6}},
        [ELEMENT_TRIANGLE] =
            {{2, 3}, {9, 6}, {21, 10}, {23, 15}, {25, 21}, {20, 9}, {22, 12}, {24, 15}},
        [ELEMENT_QUADRANGLE] = {{3, 4}, {10, 9}, {36, 16}, {37, 25}, {38, 36}, {16, 8}},
        [ELEMENT_TETRAHEDRON] = {{4, 4}, {11, 10}, {29, 20}, {30, 35}, {31, 56}},
        [ELEMENT_HEXAHEDRON] = {{5, 8}, {12, 27}, {92, 64}, {93, 125}, {17, 20}},
        [ELEMENT_PRISM] = {{6, 6}, {13, 18}, {18, 15}},
        [ELEMENT_PYRAMID] = {{7, 5}, {14, 14}, {19, 13}},
    };
    for (size_t kind = 0; kind < COUNT_OF(types); kind++)
        for (size_t i = 0; i < COUNT_OF(*types) && types[kind][i][0]; i++)
            if (types[kind][i][0] == number)
                return (ElementType){(ElementKind)kind, types[kind][i][1]};
    scanner_fail(scanner, "element type %lld is not supported", (long long)number);
    return (ElementType){ELEMENT_POINT, 1};
}

static int64_t read_int(MshParser *parser) {
    return scanner_read_integer(&parser->scanner, INT_BYTES);
}

// The tag of a node or an element.
static int64_t read_tag(MshParser *parser) {
    return scanner_read_integer(&parser->scanner, parser->is_version2 ? INT_BYTES : SIZE_BYTES);
}

static size_t read_count(MshParser *parser) {
    return scanner_read_count(&parser->scanner, SIZE_BYTES);
}

// A count on a line of text, even in a binary file.
static size_t read_text_count(Scanner *scanner) {
    bool is_binary = scanner->is_binary;
    scanner->is_binary = false;
    size_t count = scanner_read_count(scanner, 0);
    scanner_read_line(scanner);
    scanner->is_binary = is_binary;
    return count;
}

// A group with no name has its tag as one.
static int find_or_add_group(MshParser *parser, int64_t dimension, int64_t tag) {
    ElementMesh *mesh = parser->mesh;
    Arena *arena = parser->scanner.arena;
    tag = tag < 0 && tag > INT64_MIN ? -tag : tag;
    int index = (int)key_table_insert(&parser->groups, (int64_t[]){dimension, tag});
    if (index == mesh->group_count)
        ARENA_PUSH(arena, MeshGroup, mesh->groups, mesh->group_count) =
            (MeshGroup){arena_format(arena, "%lld", (long long)tag), (int)dimension};
    if (mesh->group_count > MAX_MESH_GROUPS)
        scanner_fail(&parser->scanner, "there are more than %d physical groups", MAX_MESH_GROUPS);
    return index;
}

static int find_or_add_entity(MshParser *parser, int64_t first_key, int64_t second_key) {
    ElementMesh *mesh = parser->mesh;
    int index = (int)key_table_insert(&parser->entities, (int64_t[]){first_key, second_key});
    if (index == mesh->entity_count)
        ARENA_PUSH(parser->scanner.arena, MeshEntity, mesh->entities, mesh->entity_count) =
            (MeshEntity){0};
    if (mesh->entity_count > MAX_MESH_ENTITIES)
        scanner_fail(&parser->scanner, "there are more than %d entities", MAX_MESH_ENTITIES);
    return index;
}

static void add_to_group(MshParser *parser, int entity, int group) {
    MeshEntity *target = &parser->mesh->entities[entity];
    ARENA_PUSH(parser->scanner.arena, int, target->groups, target->group_count) = group;
    if (target->group_count > MAX_ENTITY_GROUPS)
        scanner_fail(&parser->scanner, "an entity is in more than %d groups", MAX_ENTITY_GROUPS);
}

static void parse_names(MshParser *parser) {
    Scanner *scanner = &parser->scanner;
    bool is_binary = scanner->is_binary;
    scanner->is_binary = false;
    for (size_t count = read_count(parser); count > 0 && !scanner->error; count--) {
        int64_t dimension = read_int(parser);
        int group = find_or_add_group(parser, dimension, read_int(parser));
        Word name = scanner_read_line(scanner);
        if (name.length < 2 || name.text[0] != '"' || name.text[name.length - 1] != '"')
            scanner_fail(scanner, "expected a name in double quotes");
        else if (name.length > 2)
            parser->mesh->groups[group].name =
                text_sanitise(scanner->arena, name.text + 1, name.length - 2, MAX_GROUP_NAME_BYTES);
    }
    scanner->is_binary = is_binary;
}

static void parse_entity(MshParser *parser, int dimension) {
    Scanner *scanner = &parser->scanner;
    int entity = find_or_add_entity(parser, dimension, read_int(parser));
    // The bounds are not read as numbers, since those of an empty entity are huge.
    for (int i = 0; i < (dimension ? 6 : 3); i++)
        if (scanner->is_binary)
            scanner_read_integer(scanner, sizeof(double));
        else
            scanner_read_word(scanner);
    for (size_t count = read_count(parser); count > 0 && !scanner->error; count--)
        add_to_group(parser, entity, find_or_add_group(parser, dimension, read_int(parser)));
    for (size_t count = dimension ? read_count(parser) : 0; count > 0 && !scanner->error; count--) {
        int64_t tag = llabs(read_int(parser) % INT32_MAX);
        if (dimension < 3)
            continue;
        int face = find_or_add_entity(parser, 2, tag);
        MeshEntity *volume = &parser->mesh->entities[entity];
        ARENA_PUSH(scanner->arena, int, volume->faces, volume->face_count) = face;
    }
    if (parser->has_entity_suffix && !scanner->is_binary)
        scanner_read_line(scanner);
    else if (parser->has_entity_suffix && dimension > 0 && read_count(parser) > 0)
        scanner_fail(scanner, "this binary format is not supported; save the mesh in format 4.1");
}

static void parse_entities(MshParser *parser) {
    size_t counts[4];
    for (int dimension = 0; dimension < 4; dimension++)
        counts[dimension] = read_count(parser);
    for (int dimension = 0; dimension < 4; dimension++)
        for (size_t i = 0; i < counts[dimension] && !parser->scanner.error; i++)
            parse_entity(parser, dimension);
}

static void read_node_tag(MshParser *parser) {
    int64_t tag = read_tag(parser);
    size_t count = parser->nodes.count;
    if (count == parser->mesh->node_count)
        scanner_fail(&parser->scanner, "there are more than the %zu nodes announced", count);
    else if (key_table_insert(&parser->nodes, &tag) != count)
        scanner_fail(&parser->scanner, "node %lld is defined twice", (long long)tag);
}

static void read_node_position(MshParser *parser, size_t index, int64_t parameter_count) {
    for (int axis = 0; axis < 3 + parameter_count && !parser->scanner.error; axis++) {
        double value = scanner_read_real(&parser->scanner);
        if (axis < 3)
            parser->mesh->nodes[index].at[axis] = value;
    }
}

static void parse_node_block(MshParser *parser) {
    int64_t dimension = read_int(parser);
    read_int(parser);
    bool is_parametric = read_int(parser);
    size_t count = read_count(parser), first = parser->nodes.count;
    for (size_t i = 0; i < count && !parser->scanner.error; i++)
        read_node_tag(parser);
    for (size_t i = 0; i < count && !parser->scanner.error; i++)
        read_node_position(parser, first + i, is_parametric ? dimension & 3 : 0);
}

static void parse_nodes(MshParser *parser) {
    Scanner *scanner = &parser->scanner;
    ElementMesh *mesh = parser->mesh;
    if (mesh->nodes)
        scanner_fail(scanner, "there is a second $Nodes section");
    size_t block_count = parser->is_version2 ? 0 : read_count(parser);
    size_t count = parser->is_version2 ? read_text_count(scanner) : read_count(parser);
    if (count > scanner->source->length / 8)
        scanner_fail(scanner, "the count %zu exceeds what the file can hold", count);
    mesh->node_count = scanner->error ? 0 : count;
    mesh->nodes = ARENA_ARRAY(scanner->arena, Vec, mesh->node_count + 1);
    parser->nodes = key_table_create(scanner->arena, mesh->node_count, sizeof(int64_t));
    for (size_t i = 0; parser->is_version2 && i < count && !scanner->error; i++) {
        read_node_tag(parser);
        read_node_position(parser, i, 0);
    }
    for (int i = 0; i < 2 && !parser->is_version2; i++)
        read_tag(parser); // the range of the tags
    for (size_t i = 0; i < block_count && !scanner->error; i++)
        parse_node_block(parser);
    mesh->node_count = parser->nodes.count;
}

static MeshElement read_element_nodes(MshParser *parser, ElementType type) {
    MeshElement element = {.kind = type.kind};
    for (int i = 0; i < type.node_count; i++) {
        int64_t tag = read_tag(parser), index = key_table_find(&parser->nodes, &tag);
        if (index < 0)
            scanner_fail(&parser->scanner, "an element has the undefined node %lld",
                         (long long)tag);
        else if (i < element_count_corners(type.kind))
            element.corners[i] = (uint32_t)index;
    }
    return element;
}

static void add_element(MshParser *parser, MeshElement element) {
    ElementMesh *mesh = parser->mesh;
    ARENA_PUSH(parser->scanner.arena, MeshElement, mesh->elements, mesh->element_count) = element;
}

static void parse_element_block(MshParser *parser) {
    int64_t dimension = read_int(parser);
    int entity = find_or_add_entity(parser, dimension, read_int(parser));
    ElementType type = find_element_type(&parser->scanner, read_int(parser));
    for (size_t count = read_count(parser); count > 0 && !parser->scanner.error; count--) {
        read_tag(parser);
        MeshElement element = read_element_nodes(parser, type);
        element.entity = entity;
        add_element(parser, element);
    }
}

// Format 2 repeats an element for each of its groups.
static void parse_tagged_element(MshParser *parser, ElementType type, size_t tag_count) {
    ElementMesh *mesh = parser->mesh;
    int64_t physical_tag = tag_count > 0 ? read_int(parser) : 0;
    for (size_t i = 1; i < tag_count && !parser->scanner.error; i++)
        read_int(parser);
    MeshElement element = read_element_nodes(parser, type);
    if (parser->scanner.error)
        return;
    int group = physical_tag
                    ? find_or_add_group(parser, element_get_dimension(type.kind), physical_tag)
                    : -1;
    const MeshElement *last =
        mesh->element_count ? &mesh->elements[mesh->element_count - 1] : nullptr;
    bool is_repeated = last && last->kind == type.kind &&
                       memcmp(last->corners, element.corners, sizeof element.corners) == 0;
    int parent = is_repeated ? last->entity : -1, known_count = mesh->entity_count;
    element.entity = find_or_add_entity(parser, parent, group);
    for (int i = 0;
         element.entity == known_count && is_repeated && i < mesh->entities[parent].group_count;
         i++)
        add_to_group(parser, element.entity, mesh->entities[parent].groups[i]);
    if (element.entity == known_count && group >= 0)
        add_to_group(parser, element.entity, group);
    if (is_repeated)
        mesh->elements[mesh->element_count - 1] = element;
    else
        add_element(parser, element);
}

// In binary, a run of elements shares its type and its number of tags.
static void parse_tagged_elements(MshParser *parser) {
    Scanner *scanner = &parser->scanner;
    for (size_t total = read_text_count(scanner), done = 0; done < total && !scanner->error;) {
        if (!scanner->is_binary)
            read_tag(parser);
        ElementType type = find_element_type(scanner, read_int(parser));
        size_t count = scanner->is_binary ? scanner_read_count(scanner, INT_BYTES) : 1;
        size_t tag_count = scanner_read_count(scanner, INT_BYTES);
        for (size_t i = 0; i < count && !scanner->error; i++, done++) {
            if (scanner->is_binary)
                read_tag(parser);
            parse_tagged_element(parser, type, tag_count);
        }
    }
}

static void parse_elements(MshParser *parser) {
    if (parser->is_version2) {
        parse_tagged_elements(parser);
        return;
    }
    size_t block_count = read_count(parser);
    for (int i = 0; i < 3; i++)
        read_tag(parser); // the number of elements, and the range of their tags
    for (size_t i = 0; i < block_count && !parser->scanner.error; i++)
        parse_element_block(parser);
}

static void parse_format(MshParser *parser) {
    Scanner *scanner = &parser->scanner;
    scanner_expect_word(scanner, "$MeshFormat");
    double version = scanner_read_real(scanner);
    bool is_binary = read_int(parser);
    int64_t data_size = read_int(parser);
    parser->is_version2 = version >= 2 && version < 3;
    parser->has_entity_suffix = version > 4.15;
    if (!parser->is_version2 && !(version > 4.05 && version < 5))
        scanner_fail(scanner, "format %g is not supported; save the mesh in format 4.1 or 2.2",
                     version);
    scanner_read_line(scanner);
    scanner->is_binary = is_binary;
    if (is_binary && (data_size != SIZE_BYTES || read_int(parser) != 1))
        scanner_fail(scanner, "binary data must be little-endian, with a data size of 8");
    scanner_expect_word(scanner, "$EndMeshFormat");
}

static void parse_section(MshParser *parser, Word name) {
    Scanner *scanner = &parser->scanner;
    const char *end =
        arena_format(scanner->arena, "$End%s",
                     text_sanitise(scanner->arena, name.text + 1, name.length - 1, 64));
    if (name.text[0] != '$')
        scanner_fail(scanner, "expected a section, such as $Nodes");
    scanner_read_line(scanner);
    if (word_equals(name, "$PhysicalNames")) {
        parse_names(parser);
    } else if (word_equals(name, "$Entities") && !parser->is_version2) {
        parse_entities(parser);
    } else if (word_equals(name, "$Nodes")) {
        parse_nodes(parser);
    } else if (word_equals(name, "$Elements")) {
        parse_elements(parser);
    } else if (word_equals(name, "$PartitionedEntities")) {
        scanner_fail(scanner, "partitioned meshes are not supported");
    } else {
        const Source *source = scanner->source;
        const char *found = memmem(source->text + scanner->position,
                                   source->length - scanner->position, end, strlen(end));
        scanner->position = found ? (size_t)(found - source->text) : source->length;
    }
    scanner_expect_word(scanner, end);
}

const char *msh_parse(Arena *arena, const Source *source, ElementMesh *mesh) {
    *mesh = (ElementMesh){.precision = 1e-11};
    // A few keys may follow the error that reports a limit.
    size_t slack = 8, max_keys = source->length / 2;
    MshParser parser = {
        .scanner = {.arena = arena, .source = source},
        .mesh = mesh,
        .nodes = key_table_create(arena, 0, sizeof(int64_t)),
        .groups = key_table_create(arena, MAX_MESH_GROUPS + slack, sizeof(int64_t[2])),
        .entities = key_table_create(
            arena, (max_keys < MAX_MESH_ENTITIES ? max_keys : MAX_MESH_ENTITIES) + slack,
            sizeof(int64_t[2]))};
    parse_format(&parser);
    for (Word name; (name = scanner_read_word(&parser.scanner)).length > 0;)
        parse_section(&parser, name);
    return parser.scanner.error;
}
