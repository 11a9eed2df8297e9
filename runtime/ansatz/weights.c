#include "runtime/ansatz/weights.h"

#include <string.h>

static void initialise_layer(Layer layer, Random *random, double *weights) {
    double deviation = sqrt(2.0 / (layer.inputs + layer.outputs));
    for (size_t i = 0; i < (size_t)layer.inputs * (size_t)layer.outputs; i++)
        weights[layer.offset + i] = deviation * random_normal(random);
}

static void initialise_fourier(Layer layer, Random *random, double scale, double *weights) {
    double *row = weights + layer.offset;
    for (int input = 0; input < layer.inputs; input++, row += layer.outputs)
        for (int i = 0; i < layer.outputs; i++)
            row[i] = i % 2 ? row[i - 1] : scale * random_normal(random);
    for (int i = 0; i < layer.outputs; i++)
        row[i] = i % 2 ? M_PI_2 : 0;
}

void weights_initialise(const Layout *layout, Random random, double fourier_scale,
                        double *weights) {
    memset(weights, 0, layout->weight_count * sizeof *weights);
    for (int n = 0; n < layout->network_count; n++) {
        const Network *network = &layout->networks[n];
        initialise_layer(network->gates[0], &random, weights);
        initialise_layer(network->gates[1], &random, weights);
        for (int i = 0; i <= layout->architecture.depth; i++)
            initialise_layer(network->layers[i], &random, weights);
        initialise_fourier(network->fourier, &random, fourier_scale, weights);
    }
}

static void scale_input_layer(Layer layer, Random *random, double gain, double *weights) {
    size_t matrix_size = (size_t)layer.inputs * (size_t)layer.outputs;
    for (size_t i = 0; i < layer_size(layer); i++) {
        double *weight = &weights[layer.offset + i];
        *weight = gain * (i < matrix_size ? *weight : 0.5 * random_normal(random));
    }
}

void weights_scale_input_layers(const Layout *layout, Random random, double gain, double *weights) {
    for (int n = 0; n < layout->network_count; n++) {
        const Network *network = &layout->networks[n];
        scale_input_layer(network->gates[0], &random, gain, weights);
        scale_input_layer(network->gates[1], &random, gain, weights);
        scale_input_layer(network->layers[0], &random, gain, weights);
    }
}

static void widen_layer(Layer narrow, const double *from, Layer wide, double *to) {
    for (int row = 0; row <= wide.inputs; row++) {
        int source = row == wide.inputs ? narrow.inputs : row;
        bool is_new_input = row >= narrow.inputs && row < wide.inputs;
        for (int i = 0; i < narrow.outputs; i++)
            to[wide.offset + (size_t)row * (size_t)wide.outputs + (size_t)i] =
                is_new_input
                    ? 0
                    : from[narrow.offset + (size_t)source * (size_t)narrow.outputs + (size_t)i];
    }
}

bool weights_can_widen(Architecture narrow, Architecture wide) {
    bool is_narrower = narrow.width <= wide.width;
    narrow.width = wide.width;
    return is_narrower && architectures_equal(narrow, wide);
}

bool weights_widen(const Layout *narrow, const double *from, const Layout *wide, double *to) {
    if (!weights_can_widen(narrow->architecture, wide->architecture))
        return false;
    for (int n = 0; n < narrow->network_count; n++) {
        const Network *narrow_network = &narrow->networks[n];
        const Network *wide_network = &wide->networks[n];
        widen_layer(narrow_network->fourier, from, wide_network->fourier, to);
        widen_layer(narrow_network->gates[0], from, wide_network->gates[0], to);
        widen_layer(narrow_network->gates[1], from, wide_network->gates[1], to);
        for (int i = 0; i <= wide->architecture.depth; i++)
            widen_layer(narrow_network->layers[i], from, wide_network->layers[i], to);
    }
    memcpy(to + wide->first_unknown, from + narrow->first_unknown,
           (narrow->trained_count - narrow->first_unknown) * sizeof *to);
    return true;
}

// One of the two copies of a narrow network.
typedef struct {
    int index;
    double step_factor, output_factor;
} NetworkCopy;

static void add_layer_copy(Layer narrow, const double *from, const double *step, NetworkCopy copy,
                           Layer wide, double *to) {
    int first_row = copy.index * (wide.inputs - narrow.inputs);
    int first_column = copy.index * (wide.outputs - narrow.outputs);
    double factor = wide.outputs == narrow.outputs ? copy.output_factor : 1;
    for (int row = 0; row <= narrow.inputs; row++) {
        size_t source = narrow.offset + (size_t)row * (size_t)narrow.outputs;
        size_t wide_row = (size_t)(row == narrow.inputs ? wide.inputs : first_row + row);
        double *target = to + wide.offset + wide_row * (size_t)wide.outputs + first_column;
        for (size_t i = 0; i < (size_t)narrow.outputs; i++)
            target[i] += factor * (from[source + i] + copy.step_factor * step[source + i]);
    }
}

// The factors satisfy A + B = 1, A a + B b = 1 and A a^2 + B b^2 = 0.
void weights_linearise(const Layout *narrow, const double *from, const double *step,
                       double amplitude, const Layout *wide, double *to) {
    double root = sqrt(amplitude * (1 + amplitude));
    const NetworkCopy copies[] = {{0, 1 / (1 + amplitude + root), 1 + amplitude},
                                  {1, -1 / (amplitude + root), -amplitude}};
    memset(to, 0, wide->weight_count * sizeof *to);
    for (int n = 0; n < narrow->network_count; n++) {
        const Network *source = &narrow->networks[n];
        const Network *target = &wide->networks[n];
        widen_layer(source->fourier, from, target->fourier, to);
        for (size_t k = 0; k < COUNT_OF(copies); k++) {
            add_layer_copy(source->gates[0], from, step, copies[k], target->gates[0], to);
            add_layer_copy(source->gates[1], from, step, copies[k], target->gates[1], to);
            for (int i = 0; i <= wide->architecture.depth; i++)
                add_layer_copy(source->layers[i], from, step, copies[k], target->layers[i], to);
        }
    }
}
