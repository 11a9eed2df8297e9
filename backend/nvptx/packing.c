#include "backend/nvptx/packing.h"

typedef struct {
    size_t count;
    uint64_t *packed_indices, *transposed_indices;
} Packer;

static size_t reserve_elements(Packer *packer, int rows, int stride) {
    size_t start = packer->count;
    packer->count += (size_t)rows * (size_t)stride;
    return start;
}

static void set_index(Packer *packer, size_t weight, size_t packed_index) {
    packer->packed_indices[weight] = packer->transposed_indices[weight] = packed_index;
}

static PackedLayer pack_layer(Packer *packer, Layer layer) {
    PackedLayer packed = {.layer = layer, .stride = round_up(layer.outputs, PACKING_MULTIPLE)};
    packed.matrix =
        reserve_elements(packer, round_up(layer.inputs, PACKING_MULTIPLE), packed.stride);
    packed.bias = reserve_elements(packer, 1, packed.stride);
    size_t weight = layer.offset;
    for (int i = 0; i <= layer.inputs; i++) {
        size_t row =
            i < layer.inputs ? packed.matrix + (size_t)i * (size_t)packed.stride : packed.bias;
        for (int j = 0; j < layer.outputs; j++)
            set_index(packer, weight++, row + (size_t)j);
    }
    return packed;
}

static void pack_transpose(Packer *packer, PackedLayer *packed) {
    Layer layer = packed->layer;
    int stride = round_up(layer.inputs, PACKING_MULTIPLE);
    packed->transposed = reserve_elements(packer, layer.outputs, stride);
    size_t weight = layer.offset;
    for (int i = 0; i < layer.inputs; i++)
        for (int j = 0; j < layer.outputs; j++)
            packer->transposed_indices[weight++] =
                packed->transposed + (size_t)j * (size_t)stride + (size_t)i;
}

Packing packing_create(Arena *arena, Arena *result_arena, const Layout *layout,
                       DeviceModule *module) {
    int depth = layout->architecture.depth;
    Packer packer = {0, ARENA_ARRAY(result_arena, uint64_t, layout->weight_count),
                     ARENA_ARRAY(result_arena, uint64_t, layout->weight_count)};
    Packing packing = {.networks = ARENA_ARRAY(arena, PackedNetwork, layout->network_count)};
    for (int n = 0; n < layout->network_count; n++) {
        PackedNetwork *packed = &packing.networks[n];
        for (int gate = 0; gate < 2; gate++)
            packed->gates[gate] = pack_layer(&packer, layout->networks[n].gates[gate]);
        packed->layers = ARENA_ARRAY(arena, PackedLayer, depth + 1);
        for (int i = 0; i <= depth; i++)
            packed->layers[i] = pack_layer(&packer, layout->networks[n].layers[i]);
    }

    int unknown_count = (int)(layout->trained_count - layout->first_unknown);
    packing.first_unknown = reserve_elements(&packer, 1, round_up(unknown_count, PACKING_MULTIPLE));
    for (size_t k = 0; k < (size_t)unknown_count; k++)
        set_index(&packer, layout->first_unknown + k, packing.first_unknown + k);
    module->partial_count = packer.count;

    for (int n = 0; n < layout->network_count; n++) {
        packing.networks[n].fourier = pack_layer(&packer, layout->networks[n].fourier);
        for (int i = 1; i <= depth; i++)
            pack_transpose(&packer, &packing.networks[n].layers[i]);
    }
    module->packed_count = packer.count;
    module->packed_indices = packer.packed_indices;
    module->transposed_indices = packer.transposed_indices;
    return packing;
}
