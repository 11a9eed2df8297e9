#include "abi/network.h"

#include <math.h>

static void list_inputs(Arena *arena, const ProblemInfo *info, Network *network) {
    NetworkInput *inputs = nullptr;
    int count = 0;
    for (int axis = 0; axis < info->domain.axis_count; axis++) {
        if (!(network->axes >> axis & 1U))
            continue;
        bool periodic = info->domain.axes[axis].periodic;
        ARENA_PUSH(arena, NetworkInput, inputs, count) =
            (NetworkInput){periodic ? INPUT_COS : INPUT_LINEAR, axis};
        if (periodic)
            ARENA_PUSH(arena, NetworkInput, inputs, count) = (NetworkInput){INPUT_SIN, axis};
    }
    for (int k = 0; k < info->input_feature_count; k++)
        if ((info->input_feature_axes[k] & ~network->axes) == 0)
            ARENA_PUSH(arena, NetworkInput, inputs, count) = (NetworkInput){INPUT_FEATURE, k};
    network->inputs = inputs;
    network->input_count = count;
}

static Layer allocate_layer(size_t *offset, int inputs, int outputs) {
    Layer layer = {*offset, inputs, outputs};
    *offset += layer_size(layer);
    return layer;
}

static void allocate_trained_layers(Arena *arena, Architecture architecture, Network *network,
                                    size_t *offset) {
    int inputs = network->input_count + architecture.fourier;
    for (int gate = 0; gate < 2; gate++)
        network->gates[gate] = allocate_layer(
            offset, inputs, architecture.kind == NETWORK_GATED ? architecture.width : 0);
    Layer *layers = ARENA_ARRAY(arena, Layer, architecture.depth + 1);
    for (int i = 0; i <= architecture.depth; i++)
        layers[i] =
            allocate_layer(offset, i == 0 ? inputs : architecture.width,
                           i < architecture.depth ? architecture.width : network->field_count);
    network->layers = layers;
}

const Layout *layout_create(Arena *arena, const ProblemInfo *info, Architecture architecture) {
    Network *networks = ARENA_ARRAY(arena, Network, info->field_count);
    int count = 0;
    size_t offset = 0;
    bool *assigned = ARENA_ARRAY(arena, bool, info->field_count);
    for (int first = 0; first < info->field_count; first++) {
        if (assigned[first])
            continue;
        Network *network = &networks[count++];
        network->axes = info->fields[first].axes;
        int *fields = nullptr;
        for (int field = first; field < info->field_count; field++)
            if (info->fields[field].axes == network->axes) {
                assigned[field] = true;
                ARENA_PUSH(arena, int, fields, network->field_count) = field;
            }
        network->fields = fields;
        list_inputs(arena, info, network);
        allocate_trained_layers(arena, architecture, network, &offset);
    }

    Layout *layout = ARENA_NEW(arena, Layout);
    *layout = (Layout){.architecture = architecture,
                       .networks = networks,
                       .network_count = count,
                       .first_unknown = offset,
                       .trained_count = offset + (size_t)info->unknown_count};
    layout->weight_count = layout->trained_count;
    for (int i = 0; i < count; i++)
        networks[i].fourier =
            allocate_layer(&layout->weight_count, networks[i].input_count, architecture.fourier);
    return layout;
}

double bounded_value(double v, double low, double high) {
    if (isfinite(low) && isfinite(high))
        return low + (high - low) * (1 + tanh(v)) / 2;
    if (isfinite(low))
        return low + exp(v);
    return isfinite(high) ? high - exp(v) : v;
}

double bounded_inverse(double value, double low, double high) {
    if (isfinite(low) && isfinite(high))
        return atanh(2 * (value - low) / (high - low) - 1);
    if (isfinite(low))
        return log(value - low);
    return isfinite(high) ? log(high - value) : value;
}
