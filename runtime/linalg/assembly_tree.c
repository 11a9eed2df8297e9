#include "runtime/linalg/assembly_tree.h"

// An element, or a front's update matrix.
typedef struct {
    const int *links;
    int link_count, size;
    bool is_merged;
} Clique;

typedef struct {
    double cost; // the entries that it fills in, for each trace that it eliminates
    int size, first, second;
} Merge;

typedef struct {
    Arena *arena, *scratch;
    const ElementSystem *system;
    Clique *cliques;
    int clique_count;
    int (*owners)[2];  // the two current cliques of each link
    int *shared_sizes; // by clique; zero between uses
    int *positions;    // by link, in the front that is being built
    Merge *heap;
    int heap_count, heap_capacity;
} Ordering;

static void push_merge(Ordering *ordering, Merge merge) {
    if (ordering->heap_count == ordering->heap_capacity)
        ARENA_PUSH(ordering->scratch, Merge, ordering->heap, ordering->heap_capacity) = merge;
    int i = ordering->heap_count++;
    for (; i > 0 && ordering->heap[(i - 1) / 2].cost > merge.cost; i = (i - 1) / 2)
        ordering->heap[i] = ordering->heap[(i - 1) / 2];
    ordering->heap[i] = merge;
}

static Merge pop_merge(Ordering *ordering) {
    Merge *heap = ordering->heap, best = heap[0], last = heap[--ordering->heap_count];
    int i = 0;
    for (int child = 1; child < ordering->heap_count; i = child, child = 2 * i + 1) {
        child += child + 1 < ordering->heap_count && heap[child + 1].cost < heap[child].cost;
        if (heap[child].cost >= last.cost)
            break;
        heap[i] = heap[child];
    }
    heap[i] = last;
    return best;
}

static int get_neighbour(const Ordering *ordering, int link, int clique) {
    return ordering->owners[link][ordering->owners[link][0] == clique];
}

// Queues the merges of clique `index` with its earlier neighbours.
static void push_neighbours(Ordering *ordering, int index) {
    const Clique *clique = &ordering->cliques[index];
    for (int k = 0; k < clique->link_count; k++)
        ordering->shared_sizes[get_neighbour(ordering, clique->links[k], index)] +=
            ordering->system->links[clique->links[k]].row_count;
    for (int k = 0; k < clique->link_count; k++) {
        int other = get_neighbour(ordering, clique->links[k], index);
        int shared = ordering->shared_sizes[other];
        double rest = clique->size - shared, other_rest = ordering->cliques[other].size - shared;
        if (shared && other < index)
            push_merge(ordering, (Merge){rest * other_rest / (double)shared,
                                         (int)(rest + other_rest), other, index});
        ordering->shared_sizes[other] = 0;
    }
}

static void append_link(Ordering *ordering, int index, Front *front, int *traces) {
    const ElementLink *link = &ordering->system->links[index];
    ordering->positions[index] = front->size;
    for (int row = 0; row < link->row_count; row++)
        traces[front->size++] = (int)link->offset + row;
}

static Front merge_cliques(Ordering *ordering, Merge merge) {
    Clique *pair[] = {&ordering->cliques[merge.first], &ordering->cliques[merge.second]};
    int *traces =
        ARENA_ARRAY(ordering->arena, int, (pair[0]->size + pair[1]->size + merge.size) / 2);
    int *links = ARENA_ARRAY(ordering->scratch, int, pair[0]->link_count + pair[1]->link_count);
    Front front = {.children = {merge.first, merge.second}, .traces = traces};
    for (int k = 0; k < pair[0]->link_count; k++)
        if (get_neighbour(ordering, pair[0]->links[k], merge.first) == merge.second)
            append_link(ordering, pair[0]->links[k], &front, traces);
    front.pivot_count = front.size;
    int merged = ordering->clique_count++, link_count = 0;
    for (int side = 0; side < 2; side++) {
        int *map = ARENA_ARRAY(ordering->arena, int, pair[side]->size), own = front.children[side];
        front.maps[side] = map;
        front.child_sizes[side] = pair[side]->size;
        pair[side]->is_merged = true;
        for (int k = 0; k < pair[side]->link_count; k++) {
            int link = pair[side]->links[k];
            if (get_neighbour(ordering, link, own) != front.children[!side]) {
                append_link(ordering, link, &front, traces);
                ordering->owners[link][ordering->owners[link][1] == own] = merged;
                links[link_count++] = link;
            }
            for (int row = 0; row < ordering->system->links[link].row_count; row++)
                *map++ = ordering->positions[link] + row;
        }
    }
    ordering->cliques[merged] = (Clique){links, link_count, merge.size, false};
    push_neighbours(ordering, merged);
    return front;
}

AssemblyTree assembly_tree_create(Arena *arena, const ElementSystem *system) {
    Arena scratch = {0};
    int count = system->element_count;
    Ordering ordering = {.arena = arena,
                         .scratch = &scratch,
                         .system = system,
                         .cliques = ARENA_ARRAY(&scratch, Clique, 2 * count),
                         .clique_count = count,
                         .owners =
                             arena_alloc(&scratch, (size_t)system->link_count, sizeof(int[2])),
                         .shared_sizes = ARENA_ARRAY(&scratch, int, 2 * count),
                         .positions = ARENA_ARRAY(&scratch, int, system->link_count)};
    for (int i = 0; i < system->link_count; i++)
        for (int side = 0; side < 2; side++)
            ordering.owners[i][side] = system->links[i].elements[side];
    for (int i = 0; i < count; i++) {
        const Element *element = system->elements[i];
        ordering.cliques[i] =
            (Clique){element->links, element->link_count, element->shared_row_count, false};
        push_neighbours(&ordering, i);
    }
    AssemblyTree tree = {.fronts = ARENA_ARRAY(arena, Front, count)};
    while (ordering.heap_count > 0) {
        Merge merge = pop_merge(&ordering);
        if (ordering.cliques[merge.first].is_merged || ordering.cliques[merge.second].is_merged)
            continue;
        Front front = tree.fronts[tree.front_count++] = merge_cliques(&ordering, merge);
        tree.max_size = front.size > tree.max_size ? front.size : tree.max_size;
    }
    arena_free(&scratch);
    return tree;
}
