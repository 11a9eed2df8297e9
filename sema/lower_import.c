// Shapes from files, and their named groups.
#include "geometry/csg/facets/hierarchy.h"
#include "geometry/import/import.h"
#include "io/cad/formats.h"
#include "sema/lower.h"
#include "support/hash.h"
#include "support/text.h"

#include <math.h>

const Shape *import_shape(const LoweringContext *context, const Node *path) {
    Scope *scope = context->scope;
    if (path->kind != NODE_STRING) {
        scope_error(context, path->span,
                    "`import` takes a path in quotes, as in `import(\"part.stl\")`");
        return nullptr;
    }
    const Source *source =
        scope->loader->geometry(scope->loader, path->text, path->span, scope->diagnostics);
    if (!source || !scope_count_steps(context, path->span, source->length / 400))
        return nullptr;
    Arena scratch = {0};
    ElementMesh mesh;
    const char *error = geometry_parse(&scratch, source, &mesh);
    const Shape *shape =
        error ? nullptr
              : shape_import_mesh(scope->arena, &mesh, hash_bytes(1, source->text, source->length),
                                  &error);
    if (error)
        scope_error(context, path->span, "cannot import %s: %s", source->name, error);
    arena_free(&scratch);
    return shape;
}

// Lednicer's format for airfoils starts with the point counts of the two sides, and lists each from
// the leading edge. Returns the row of vertex `index` around the outline.
static size_t get_outline_row(const Table *table, size_t index, size_t *count) {
    double upper = table->columns[0][0], lower = table->columns[1][0];
    bool is_lednicer = upper >= 3 && lower >= 3 && upper == floor(upper) &&
                       upper + lower + 1 == (double)table->row_count &&
                       table->columns[0][1] == table->columns[0][(size_t)upper + 1];
    *count = table->row_count - is_lednicer;
    if (!is_lednicer)
        return index;
    return index < (size_t)upper ? (size_t)upper - index : index + 1;
}

static bool are_coincident(const double *a, const double *b) {
    return hypot(a[0] - b[0], a[1] - b[1]) <= 1e-14 * hypot(a[0], a[1]);
}

const Shape *load_outline(const LoweringContext *context, const Node *path) {
    Scope *scope = context->scope;
    const Table *table =
        scope->loader->table(scope->loader, path->text, false, path->span, scope->diagnostics);
    if (!table)
        return nullptr;
    if (table->column_count != 2 || table->row_count < 3) {
        scope_error(context, path->span,
                    "a polygon needs 2 columns and at least 3 rows, but %s has %d and %zu",
                    table->name, table->column_count, table->row_count);
        return nullptr;
    }
    for (size_t i = 0; i < 2 * table->row_count; i++) {
        const char *error = table->column_errors ? table->column_errors[i % 2] : nullptr;
        if (error || isnan(table->columns[i % 2][i / 2])) {
            scope_error(context, path->span, "%s",
                        error ? error
                              : arena_format(scope->arena, "vertex %zu of %s has an empty cell",
                                             i / 2 + 1, table->name));
            return nullptr;
        }
    }
    double *vertices = ARENA_ARRAY(scope->arena, double, 2 * table->row_count), *end = vertices;
    for (size_t i = 0, count = 1; i < count; i++) {
        size_t row = get_outline_row(table, i, &count);
        end[0] = table->columns[0][row];
        end[1] = table->columns[1][row];
        if (i == 0 ||
            !(are_coincident(end, end - 2) || (i + 1 == count && are_coincident(end, vertices))))
            end += 2;
    }
    Shape polygon = {SHAPE_POLYGON, 2, .vertices = vertices,
                     .vertex_count = (int)(end - vertices) / 2};
    return ARENA_COPY(scope->arena, Shape, &polygon, 1);
}

typedef struct {
    ShapeGroup *items;
    int count;
} GroupList;

static void collect_groups(Arena *arena, const Shape *shape, GroupList *list) {
    if (shape->left) {
        collect_groups(arena, shape->left, list);
        collect_groups(arena, shape->right, list);
    }
    for (int i = 0; i < shape->group_count; i++)
        ARENA_PUSH(arena, ShapeGroup, list->items, list->count) = shape->groups[i];
}

// The distinct names of the regions or of the groups of faces, as they are written after a dot.
static const char *format_group_names(Arena *arena, GroupList groups, bool are_regions) {
    Text text;
    FILE *stream = text_open(&text);
    for (int i = 0, count = 0; i < groups.count; i++) {
        const char *name = groups.items[i].name;
        bool is_listed = !groups.items[i].shape->labels == are_regions;
        for (int j = 0; j < i && is_listed; j++)
            is_listed = strcmp(groups.items[j].name, name) != 0 ||
                        !groups.items[j].shape->labels != are_regions;
        bool is_plain =
            !strchr("0123456789", *name) &&
            !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")];
        if (is_listed)
            fprintf(stream, is_plain ? "%s%s" : "%s\"%s\"", count++ ? ", " : "", name);
    }
    return text_close(&text, arena);
}

// nullptr if the shape has no groups.
static const char *describe_groups(Arena *arena, const Shape *shape) {
    GroupList groups = {0};
    collect_groups(arena, shape, &groups);
    const char *faces = format_group_names(arena, groups, false);
    const char *regions = format_group_names(arena, groups, true);
    return groups.count == 0
               ? nullptr
               : arena_format(arena, "%s%s%s%s%s", *faces ? "sets " : "", faces,
                              *faces && *regions ? "; " : "", *regions ? "regions " : "", regions);
}

void problem_list_groups(Arena *arena, const Problem *problem, FILE *stream) {
    NameList names = problem_names(arena, problem);
    LoweringContext end = scope_end(problem->scope);
    const Shape *domain = problem->info.domain.shape;
    for (int i = 0; i < names.count; i++) {
        const Binding *binding = scope_find(&end, names.items[i]);
        const Shape *shape = binding && binding->kind == NAME_SHAPE ? binding->shape : nullptr;
        const char *groups = shape ? describe_groups(arena, shape) : nullptr;
        if (groups)
            fprintf(stream, "%s has the %s\n", names.items[i], groups);
        domain = groups ? nullptr : domain;
    }
    const char *groups = domain ? describe_groups(arena, domain) : nullptr;
    if (groups)
        fprintf(stream, "the domain has the %s; name it in a `shape` to use them\n", groups);
}

// The copies of a group in a pattern or a combination are one group.
static const Shape *join_groups(Arena *arena, const Shape *first, const Shape *second) {
    Shape both = {
        .kind = SHAPE_UNION, .dimension = first->dimension, .left = first, .right = second};
    if (first->labels) {
        both = *first;
        both.label_count += second->label_count;
        uint64_t *labels = ARENA_ARRAY(arena, uint64_t, both.label_count);
        for (int i = 0; i < both.label_count; i++)
            labels[i] =
                i < first->label_count ? first->labels[i] : second->labels[i - first->label_count];
        both.labels = labels;
    }
    return ARENA_COPY(arena, Shape, &both, 1);
}

static const Shape *find_group(Arena *arena, GroupList groups, const char *name, bool is_region) {
    const Shape *found = nullptr;
    for (const ShapeGroup *it = groups.items; it < groups.items + groups.count; it++)
        if (strcmp(it->name, name) == 0 && !it->shape->labels == is_region)
            found = found ? join_groups(arena, found, it->shape) : it->shape;
    return found;
}

const Shape *lower_group(const LoweringContext *context, const Node *node, bool is_set) {
    Arena *arena = context->scope->arena;
    const Shape *owner = lower_shape(context, node->children[0]);
    if (!owner)
        return nullptr;
    GroupList groups = {0};
    collect_groups(arena, owner, &groups);
    const Shape *faces = find_group(arena, groups, node->text, false);
    const Shape *region = find_group(arena, groups, node->text, true);
    if (faces && is_set)
        return faces;
    if (region)
        return validate_shape(context, node->span, region);
    const char *name = node->children[0]->text, *known = describe_groups(arena, owner);
    if (faces)
        scope_error(context, node->span,
                    "`%s` is a group of faces of `%s`, not a region; use it as a set, after `on`",
                    node->text, name);
    else
        scope_error(context, node->span, "`%s` has no group `%s`: it has %s%s", name, node->text,
                    known ? "the " : "none", known ? known : "");
    return nullptr;
}

double snap_to_facets(const Shape *shape, int axis, double value) {
    if (!shape || !shape->surface || axis >= 3)
        return value;
    Arena scratch = {0};
    Bounds slab = shape->surface->nodes->bounds;
    slab.low.at[axis] = slab.high.at[axis] = value;
    TriangleList near = triangle_surface_find_in_box(
        &scratch, shape->surface, bounds_expand(slab, 1e-6 * shape->surface->size));
    double snapped = value, min_distance = INFINITY;
    for (int i = 0; i < near.count; i++) {
        Bounds bounds = triangle_get_bounds(near.items[i]);
        double position = bounds.low.at[axis];
        if (position == bounds.high.at[axis] && fabs(position - value) < min_distance) {
            min_distance = fabs(position - value);
            snapped = position;
        }
    }
    arena_free(&scratch);
    return snapped;
}
