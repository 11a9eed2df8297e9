#include "geometry/import/import.h"

#include "geometry/csg/shape.h"
#include "geometry/csg/solid.h"
#include "geometry/import/spline_builder.h"
#include "geometry/import/surface_builder.h"

// The nose of a thin airfoil turns sharply in a coarse table, whereas a mesh resolves its curves.
static constexpr double MAX_SMOOTH_TABLE_TURN = 80 * M_PI / 180;
static constexpr double MAX_SMOOTH_MESH_TURN = 55 * M_PI / 180;

enum { ALL_CELLS = -1, MAX_REGIONS = 256 };

typedef struct {
    ImportContext context;
    Arena scratch;
    int dimension;
    bool has_cells;
    MeshFaces faces;
    const TriangleSurface **bodies; // for each entity, in a mesh with volumes but no cells
    int body_count;
} Importer;

static bool is_in_group(const ElementMesh *mesh, int entity, int group) {
    if (entity == NO_ENTITY || group == ALL_CELLS)
        return entity != NO_ENTITY;
    for (int i = 0; i < mesh->entities[entity].group_count; i++)
        if (mesh->entities[entity].groups[i] == group)
            return true;
    return false;
}

static MeshFaces select_region_faces(Arena *arena, const Importer *importer, int group) {
    MeshFaces selected = {0};
    for (int i = 0; i < importer->faces.count; i++) {
        MeshFace face = importer->faces.items[i];
        bool is_outer = is_in_group(importer->context.mesh, face.outer, group);
        if (is_outer == is_in_group(importer->context.mesh, face.inner, group))
            continue;
        if (is_outer)
            mesh_face_reverse(&face);
        ARENA_PUSH(arena, MeshFace, selected.items, selected.count) = face;
    }
    return selected;
}

// A node at which more than two edges meet is a corner of every region, so that the regions'
// outlines agree.
static CubicPieces trace_loops(Importer *importer, Arena *scratch, MeshFaces edges) {
    const ElementMesh *mesh = importer->context.mesh;
    int *valences = ARENA_ARRAY(scratch, int, mesh->node_count);
    for (int i = 0; i < 2 * importer->faces.count; i++)
        valences[importer->faces.items[i / 2].corners[i % 2]]++;
    // Linked lists of 1 + the index of each edge that starts at a node.
    int *heads = ARENA_ARRAY(scratch, int, mesh->node_count);
    int *links = ARENA_ARRAY(scratch, int, edges.count);
    for (int i = 0; i < edges.count; i++) {
        links[i] = heads[edges.items[i].corners[0]];
        heads[edges.items[i].corners[0]] = i + 1;
    }
    CubicPieces pieces = {0};
    OutlineVertex *loop = ARENA_ARRAY(scratch, OutlineVertex, edges.count);
    for (int i = 0; i < edges.count && !importer->context.error; i++) {
        uint32_t start = edges.items[i].corners[0], node = start;
        int count = 0;
        while (heads[node]) {
            const MeshFace *edge = &edges.items[heads[node] - 1];
            loop[count++] = (OutlineVertex){vec_from(mesh->nodes[node].at, 2),
                                            import_get_label(&importer->context, edge->entity),
                                            valences[node] != 2};
            heads[node] = links[heads[node] - 1];
            node = edge->corners[1];
        }
        if (node != start)
            importer->context.error =
                arena_format(importer->context.arena,
                             "the outline is not closed at (%.6g, %.6g): elements overlap there",
                             mesh->nodes[node].x, mesh->nodes[node].y);
        else if (count >= 3)
            spline_add_loop(importer->context.arena, &pieces, loop, count, MAX_SMOOTH_MESH_TURN);
    }
    return pieces;
}

static const TriangleSurface *unite_bodies(Importer *importer, Arena *scratch, int group) {
    const TriangleSurface **bodies = nullptr;
    int count = 0;
    for (int i = 0; i < importer->context.mesh->entity_count; i++)
        if (importer->bodies[i] && is_in_group(importer->context.mesh, i, group))
            ARENA_PUSH(scratch, const TriangleSurface *, bodies, count) = importer->bodies[i];
    return surfaces_unite(importer->context.arena, bodies, count);
}

// nullptr if it is empty, or after an error.
static Shape *create_region(Importer *importer, int group) {
    Arena scratch = {0};
    Shape region = {.kind = importer->dimension == 2 ? SHAPE_SPLINE : SHAPE_SURFACE,
                    .dimension = importer->dimension};
    MeshFaces faces = select_region_faces(&scratch, importer, group);
    if (importer->dimension == 2) {
        CubicPieces pieces = trace_loops(importer, &scratch, faces);
        region.pieces = pieces.items;
        region.piece_count = pieces.count;
    } else if (importer->has_cells) {
        region.surface = surface_build(&importer->context, faces);
    } else if (importer->body_count > 0) {
        region.surface = unite_bodies(importer, &scratch, group);
    } else if (group == ALL_CELLS) {
        region.surface = surface_build_from_shells(&importer->context, importer->faces);
    }
    arena_free(&scratch);
    bool is_empty = region.surface ? region.surface->triangle_count == 0 : !region.pieces;
    return is_empty || importer->context.error
               ? nullptr
               : ARENA_COPY(importer->context.arena, Shape, &region, 1);
}

static void build_bodies(Importer *importer) {
    const ElementMesh *mesh = importer->context.mesh;
    importer->bodies = ARENA_ARRAY(&importer->scratch, const TriangleSurface *, mesh->entity_count);
    int *owners = ARENA_ARRAY(&importer->scratch, int, mesh->entity_count);
    for (int i = 0, count = 0; i < mesh->entity_count && !importer->context.error; i++) {
        const MeshEntity *volume = &mesh->entities[i];
        if (volume->face_count > 0 && ++count > MAX_REGIONS)
            importer->context.error =
                arena_format(importer->context.arena, "it has more than %d volumes", MAX_REGIONS);
        for (int k = 0; k < volume->face_count; k++)
            owners[volume->faces[k]] = i + 1;
        Arena scratch = {0};
        MeshFaces faces = {0};
        for (int k = 0; k < importer->faces.count && volume->face_count > 0; k++)
            if (owners[importer->faces.items[k].entity] == i + 1)
                ARENA_PUSH(&scratch, MeshFace, faces.items, faces.count) = importer->faces.items[k];
        if (faces.count > 0)
            importer->bodies[i] = surface_build_from_shells(&importer->context, faces);
        importer->body_count += faces.count > 0;
        arena_free(&scratch);
    }
}

static const Shape *create_face_group(const Importer *importer, const Shape *whole, int group) {
    const ImportContext *context = &importer->context;
    Shape faces = {.kind = whole->kind, .dimension = whole->dimension};
    uint64_t *labels = nullptr;
    for (int i = 0; i < context->mesh->entity_count; i++)
        if (is_in_group(context->mesh, i, group))
            ARENA_PUSH(context->arena, uint64_t, labels, faces.label_count) =
                import_get_label(context, i);
    faces.labels = labels;
    return labels ? ARENA_COPY(context->arena, Shape, &faces, 1) : nullptr;
}

static void add_groups(Importer *importer, Shape *whole) {
    ImportContext *context = &importer->context;
    ShapeGroup *groups = ARENA_ARRAY(context->arena, ShapeGroup, context->mesh->group_count);
    int region_count = 0;
    for (int i = 0; i < context->mesh->group_count && !context->error; i++) {
        const MeshGroup *group = &context->mesh->groups[i];
        const Shape *shape = nullptr;
        if (group->dimension == importer->dimension && ++region_count > MAX_REGIONS)
            context->error =
                arena_format(context->arena, "it has more than %d regions", MAX_REGIONS);
        else if (group->dimension == importer->dimension)
            shape = create_region(importer, i);
        else if (group->dimension == importer->dimension - 1)
            shape = create_face_group(importer, whole, i);
        if (shape)
            groups[whole->group_count++] =
                (ShapeGroup){arena_format(context->arena, "%s", group->name), shape};
    }
    whole->groups = groups;
}

static void find_faces(Importer *importer, ElementMesh *mesh) {
    int max_dimension = 0;
    for (size_t i = 0; i < mesh->element_count; i++)
        if (element_get_dimension(mesh->elements[i].kind) > max_dimension)
            max_dimension = element_get_dimension(mesh->elements[i].kind);
    if (max_dimension < 2) {
        importer->context.error = mesh->is_surface
                                      ? "it has no triangles"
                                      : "it has no elements of two or three dimensions; Gmsh saves "
                                        "only those of physical groups, if there are any";
        return;
    }
    mesh_weld_nodes(mesh);
    bool is_planar = !mesh->is_surface && max_dimension == 2;
    for (size_t i = 0; i < mesh->node_count; i++)
        is_planar &= mesh->nodes[i].z == mesh->nodes[0].z;
    importer->dimension = is_planar ? 2 : 3;
    importer->has_cells = max_dimension == importer->dimension;
    importer->faces = importer->has_cells
                          ? mesh_find_cell_faces(&importer->scratch, mesh, importer->dimension)
                          : mesh_list_surface_elements(&importer->scratch, mesh);
    if (importer->faces.count > MAX_SURFACE_TRIANGLES)
        importer->context.error =
            arena_format(importer->context.arena, "its surface has more than %d triangles",
                         MAX_SURFACE_TRIANGLES);
    else if (!importer->has_cells)
        build_bodies(importer);
}

const Shape *shape_import_mesh(Arena *arena, ElementMesh *mesh, uint64_t first_label,
                               const char **error) {
    Importer importer = {.context = {arena, mesh, first_label, nullptr}};
    find_faces(&importer, mesh);
    Shape *whole = importer.context.error ? nullptr : create_region(&importer, ALL_CELLS);
    if (whole)
        add_groups(&importer, whole);
    arena_free(&importer.scratch);
    *error = whole || importer.context.error ? importer.context.error : "it encloses nothing";
    return *error ? nullptr : whole;
}

const Shape *shape_smooth_polygon(Arena *arena, const Shape *polygon) {
    Arena scratch = {0};
    OutlineVertex *vertices = ARENA_ARRAY(&scratch, OutlineVertex, polygon->vertex_count);
    for (int i = 0; i < polygon->vertex_count; i++)
        vertices[i].point = polygon_vertex(polygon, i);
    CubicPieces pieces = {0};
    spline_add_loop(arena, &pieces, vertices, polygon->vertex_count, MAX_SMOOTH_TABLE_TURN);
    // Crossings are sought on a finer polygon.
    int steps = (int)clamp(MAX_EDGES / (double)pieces.count, 0, 4);
    double *samples = ARENA_ARRAY(&scratch, double, 2 * steps * pieces.count);
    for (int i = 0; i < steps * pieces.count; i++)
        memcpy(samples + 2 * i,
               cubic_evaluate(&pieces.items[i / steps], (double)(i % steps) / steps).at,
               2 * sizeof *samples);
    Shape fine = {SHAPE_POLYGON, 2, .vertices = samples, .vertex_count = steps * pieces.count};
    bool is_crossed = steps > 0 && shape_validate_operands(&scratch, &fine);
    arena_free(&scratch);
    Shape spline = {SHAPE_SPLINE, 2, .pieces = pieces.items, .piece_count = pieces.count};
    return is_crossed ? nullptr : ARENA_COPY(arena, Shape, &spline, 1);
}
