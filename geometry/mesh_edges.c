#include "geometry/mesh_edges.h"

// The first 1, 3 or 6 are the edges of a segment, a triangle or a tetrahedron.
static const int CELL_EDGES[6][2] = {{0, 1}, {1, 2}, {2, 0}, {0, 3}, {1, 3}, {2, 3}};

static int count_cell_edges(const Mesh *mesh) {
    return mesh->corner_count * (mesh->corner_count - 1) / 2;
}

static uint32_t *find_slot(const MeshEdges *edges, uint32_t a, uint32_t b) {
    uint32_t low = a < b ? a : b, high = a < b ? b : a;
    size_t slot = (((uint64_t)low << 32 | high) * 0x9e3779b97f4a7c15U >> 32) & edges->slot_mask;
    for (; edges->slots[slot]; slot = (slot + 1) & edges->slot_mask) {
        const MeshEdge *edge = &edges->items[edges->slots[slot] - 1];
        if (edge->ends[0] == low && edge->ends[1] == high)
            break;
    }
    return &edges->slots[slot];
}

MeshEdges mesh_collect_edges(Arena *arena, const Mesh *mesh, uint32_t first_point) {
    size_t corner_count = (size_t)mesh->corner_count, capacity = 0;
    for (size_t i = 0; i < corner_count * mesh->cell_count; i++)
        capacity += mesh->cells[i] >= first_point ? corner_count - 1 : 0;
    capacity /= first_point == 0 ? 2 : 1;
    MeshEdges edges = {ARENA_ARRAY(arena, MeshEdge, capacity), .slot_mask = 1};
    while (edges.slot_mask <= capacity)
        edges.slot_mask = 2 * edges.slot_mask + 1;
    edges.slots = ARENA_ARRAY(arena, uint32_t, edges.slot_mask + 1);
    for (size_t i = 0; i < mesh->cell_count; i++)
        for (int k = 0; k < count_cell_edges(mesh); k++) {
            const uint32_t *cell = mesh->cells + i * corner_count;
            uint32_t a = cell[CELL_EDGES[k][0]], b = cell[CELL_EDGES[k][1]];
            if (a < first_point && b < first_point)
                continue;
            uint32_t *slot = find_slot(&edges, a, b);
            if (!*slot) {
                edges.items[edges.count++] =
                    (MeshEdge){.ends = {a < b ? a : b, a < b ? b : a},
                               .apex = cell[(size_t)(k + 2) % corner_count]};
                *slot = (uint32_t)edges.count;
            }
            edges.items[*slot - 1].cell_count++;
        }
    return edges;
}

typedef struct {
    const Domain *domain;
    const Mesh *mesh;
    const MeshEdges *edges;
    const bool *is_marked; // for each point, whether it ends an edge that is split
    Arena *arena;
    uint32_t *corners;
    size_t count;
} CellSplitter;

// The square of the length, relative to the axes.
static double measure_edge(const CellSplitter *splitter, const MeshEdge *edge) {
    const Domain *domain = splitter->domain;
    const double *a = splitter->mesh->points + edge->ends[0] * (size_t)domain->axis_count;
    const double *b = splitter->mesh->points + edge->ends[1] * (size_t)domain->axis_count;
    double square = 0;
    for (int axis = 0; axis < splitter->mesh->corner_count - 1; axis++) {
        double length = (a[axis] - b[axis]) / (domain->axes[axis].high - domain->axes[axis].low);
        square += length * length;
    }
    return square;
}

static void split_cell(CellSplitter *splitter, const uint32_t *cell) {
    int corner_count = splitter->mesh->corner_count, split = 0;
    const MeshEdge *longest = nullptr;
    double max_length = -1;
    for (int k = 0; k < count_cell_edges(splitter->mesh); k++) {
        uint32_t a = cell[CELL_EDGES[k][0]], b = cell[CELL_EDGES[k][1]];
        uint32_t slot = splitter->is_marked[a] && splitter->is_marked[b]
                            ? *find_slot(splitter->edges, a, b)
                            : 0;
        if (!slot || !splitter->edges->items[slot - 1].midpoint)
            continue;
        const MeshEdge *edge = &splitter->edges->items[slot - 1];
        double length = measure_edge(splitter, edge);
        if (length > max_length || (length == max_length && edge > longest)) {
            max_length = length;
            longest = edge;
            split = k;
        }
    }
    for (int i = 0; !longest && i < corner_count; i++)
        ARENA_PUSH(splitter->arena, uint32_t, splitter->corners, splitter->count) = cell[i];
    for (int half = 1; longest && half >= 0; half--) {
        uint32_t child[4] = {0};
        memcpy(child, cell, (size_t)corner_count * sizeof *cell);
        child[CELL_EDGES[split][half]] = longest->midpoint;
        split_cell(splitter, child);
    }
}

void mesh_split_edges(Arena *arena, const Domain *domain, Mesh *mesh, const MeshEdges *edges) {
    Arena scratch = {0};
    bool *is_marked = ARENA_ARRAY(&scratch, bool, mesh->point_count);
    for (const MeshEdge *edge = edges->items; edge < edges->items + edges->count; edge++)
        if (edge->midpoint)
            is_marked[edge->ends[0]] = is_marked[edge->ends[1]] = true;
    CellSplitter splitter = {domain, mesh, edges, is_marked, &scratch, nullptr, 0};
    for (size_t i = 0; i < mesh->cell_count; i++)
        split_cell(&splitter, mesh->cells + i * (size_t)mesh->corner_count);
    mesh->cells = ARENA_COPY(arena, uint32_t, splitter.corners, splitter.count);
    mesh->cell_count = splitter.count / (size_t)mesh->corner_count;
    arena_free(&scratch);
}
