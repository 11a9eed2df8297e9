// A network solution in a model file: its architecture, windows, scalings and layers.
#include "ir/interpret.h"
#include "ir/print.h"
#include "model/evaluation/evaluate.h"
#include "model/input_features.h"
#include "model/store/stored.h"
#include "support/random.h"

#include <stddef.h>
#include <string.h>

enum { MAX_WINDOWS = 4096, LEVEL_PROBES = 16 };

static const size_t pair = 2;

// A member that a file lacks is 0, so 0 must be the behaviour of older files for any new member.
static const struct {
    const char *name;
    size_t offset; // of an int or an enumeration
    int low, high;
    const char *words[4]; // of an enumeration
} architecture_members[] = {
    {"kind", offsetof(Architecture, kind), 0, 1, {"gated", "mlp"}},
    {"depth", offsetof(Architecture, depth), 1, MAX_NETWORK_DEPTH, {0}},
    {"width", offsetof(Architecture, width), 1, MAX_NETWORK_WIDTH, {0}},
    {"activation", offsetof(Architecture, activation), 0, 2, {"tanh", "sin", "swish"}},
    {"fourier", offsetof(Architecture, fourier), 0, MAX_FOURIER_FEATURES, {0}},
};

_Static_assert(sizeof(Architecture) == COUNT_OF(architecture_members) * sizeof(int),
               "every member of Architecture needs a row above");

static json_t *pack_architecture(Architecture architecture) {
    json_t *json = json_object();
    for (size_t i = 0; i < COUNT_OF(architecture_members); i++) {
        int value = 0;
        memcpy(&value, (const char *)&architecture + architecture_members[i].offset, sizeof value);
        const char *const *words = architecture_members[i].words;
        json_object_set_new(json, architecture_members[i].name,
                            words[0] ? json_string(words[value]) : json_integer(value));
    }
    return json;
}

static json_int_t parse_member_value(const json_t *json, const char *const *words, int high) {
    if (!json || (!words[0] && json_is_integer(json)))
        return json_integer_value(json);
    for (int i = 0; words[0] && json_is_string(json) && i <= high; i++)
        if (strcmp(words[i], json_string_value(json)) == 0)
            return i;
    return -1;
}

static bool unpack_architecture(Unpacker *unpacker, const json_t *json,
                                Architecture *architecture) {
    size_t known = 0;
    for (size_t i = 0; i < COUNT_OF(architecture_members); i++) {
        const char *name = architecture_members[i].name;
        const json_t *member = json_object_get(json, name);
        json_int_t value =
            parse_member_value(member, architecture_members[i].words, architecture_members[i].high);
        if (value < architecture_members[i].low || value > architecture_members[i].high)
            return unpack_fail(unpacker, "the network's %s is invalid", name);
        memcpy((char *)architecture + architecture_members[i].offset, &(int){(int)value},
               sizeof(int));
        known += member != nullptr;
    }
    return known == json_object_size(json) ||
           unpack_fail(unpacker, "the network has a feature that this pdec does not know");
}

static const char *format_interface_name(Arena *arena, int index) {
    return arena_format(arena, "interface %d", index);
}

static const char *format_input_name(Arena *arena, const Domain *domain, NetworkInput input) {
    switch (input.kind) {
    case INPUT_LINEAR:
        break;
    case INPUT_COS:
        return arena_format(arena, "cos %s", domain->axes[input.index].name);
    case INPUT_SIN:
        return arena_format(arena, "sin %s", domain->axes[input.index].name);
    case INPUT_FEATURE:
        return format_interface_name(arena, input.index);
    }
    return domain->axes[input.index].name;
}

// The names of the inputs, outputs and scalings.
static json_t *describe_layout(Arena *arena, const ProblemInfo *info, const Layout *layout) {
    json_t *networks = json_array();
    for (const Network *network = layout->networks;
         network < layout->networks + layout->network_count; network++) {
        json_t *inputs = json_array();
        for (int i = 0; i < network->input_count; i++)
            json_array_append_new(inputs, json_from_text(format_input_name(arena, &info->domain,
                                                                           network->inputs[i])));
        json_t *fields = json_array();
        for (int i = 0; i < network->field_count; i++)
            json_array_append_new(fields, json_from_text(info->fields[network->fields[i]].name));
        json_array_append_new(networks,
                              json_pack("{s:o, s:o}", "inputs", inputs, "fields", fields));
    }
    json_t *scalings = json_array();
    for (int i = 0; i < info->domain.axis_count; i++)
        json_array_append_new(scalings, json_from_text(info->domain.axes[i].name));
    for (int i = 0; i < info->field_count; i++)
        json_array_append_new(scalings, json_from_text(info->fields[i].name));
    for (int i = 0; i < info->unknown_count; i++)
        json_array_append_new(scalings, json_from_text(info->unknowns[i].name));
    for (int i = 0; i < info->input_feature_count; i++)
        json_array_append_new(scalings, json_from_text(format_interface_name(arena, i)));
    return json_pack("{s:o, s:o}", "networks", networks, "scalings", scalings);
}

// The range of a window's weights that forms one tensor.
typedef struct {
    const char *name;
    size_t offset, rows, columns; // no columns in a vector
} WeightTensor;

typedef struct {
    WeightTensor *items;
    int count;
} WeightTensorList;

static void add_layer(Arena *arena, WeightTensorList *list, int network, const char *name,
                      Layer layer) {
    if (layer.outputs == 0)
        return;
    size_t inputs = (size_t)layer.inputs;
    size_t outputs = (size_t)layer.outputs;
    ARENA_PUSH(arena, WeightTensor, list->items, list->count) = (WeightTensor){
        arena_format(arena, "network%d.%s.weight", network, name), layer.offset, inputs, outputs};
    ARENA_PUSH(arena, WeightTensor, list->items, list->count) =
        (WeightTensor){arena_format(arena, "network%d.%s.bias", network, name),
                       layer.offset + inputs * outputs, outputs, 0};
}

static WeightTensorList list_weight_tensors(Arena *arena, const Layout *layout) {
    WeightTensorList list = {0};
    int depth = layout->architecture.depth;
    for (int i = 0; i < layout->network_count; i++) {
        const Network *network = &layout->networks[i];
        add_layer(arena, &list, i, "fourier", network->fourier);
        add_layer(arena, &list, i, "gate_u", network->gates[0]);
        add_layer(arena, &list, i, "gate_v", network->gates[1]);
        for (int k = 0; k < depth; k++)
            add_layer(arena, &list, i, arena_format(arena, "hidden%d", k), network->layers[k]);
        add_layer(arena, &list, i, "output", network->layers[depth]);
    }
    if (layout->trained_count > layout->first_unknown)
        ARENA_PUSH(arena, WeightTensor, list.items, list.count) = (WeightTensor){
            "unknowns", layout->first_unknown, layout->trained_count - layout->first_unknown, 0};
    return list;
}

static const char *format_window_tensor_name(Arena *arena, int window, const char *name) {
    return arena_format(arena, "window%d.%s", window, name);
}

json_t *pack_networks(Packer *packer, const Model *model) {
    Arena *arena = packer->arena;
    const ProblemInfo *info = &model->problem->info;
    const Solution *solution = model->run.solution;
    WeightTensorList weight_tensors = list_weight_tensors(arena, solution->layout);
    double (*limits)[2] = arena_alloc(arena, (size_t)solution->window_count, sizeof *limits);
    for (int i = 0; i < solution->window_count; i++) {
        const Window *window = &solution->windows[i];
        limits[i][0] = window->low;
        limits[i][1] = window->high;
        pack_reals(packer, format_window_tensor_name(arena, i, "scalings"),
                   (const double *)window->scalings, (size_t)scaling_count(info), &pair);
        for (const WeightTensor *it = weight_tensors.items;
             it < weight_tensors.items + weight_tensors.count; it++)
            pack_reals(packer, format_window_tensor_name(arena, i, it->name),
                       window->weights + it->offset, it->rows,
                       it->columns ? &it->columns : nullptr);
    }
    pack_reals(packer, "windows", (const double *)limits, (size_t)solution->window_count, &pair);
    json_t *levels = json_array();
    for (int i = 0; i < info->input_feature_count; i++)
        json_array_append_new(
            levels,
            json_from_text(print_expr(arena, model->problem, model->problem->input_features[i])));
    return json_pack("{s:s, s:o, s:o, s:o, s:i}", "ansatz", "network", "architecture",
                     pack_architecture(solution->layout->architecture), "layout",
                     describe_layout(arena, info, solution->layout), "interfaces", levels,
                     "window_axis", solution->window_axis);
}

static bool restore_input_features(Unpacker *unpacker, const json_t *levels, Model *model) {
    enum { MAX_LEVELS = 64 };
    size_t count = json_array_size(levels);
    const char *texts[MAX_LEVELS];
    for (size_t i = 0; i < count && i < MAX_LEVELS; i++)
        texts[i] = json_string_value(json_array_get(levels, i));
    return (count <= MAX_LEVELS && model_restore_input_features(model, texts, (int)count)) ||
           unpack_fail(unpacker, "its interfaces are malformed");
}

// Compares absolute values at random points: the network reads only |level|, and another version
// may print the same level set differently.
static bool is_same_level(Arena *arena, Model *model, const Expr *level, const char *text) {
    if (!text || strcmp(text, print_expr(arena, model->problem, level)) == 0)
        return text != nullptr;
    const Expr *both[] = {level, input_feature_parse(model, text)};
    bool same = both[1] != nullptr;
    if (!same)
        return false;
    problem_fold_params(model->problem, both, 2);
    const Domain *domain = &model->problem->info.domain;
    double point[MAX_AXES];
    Random random = {0};
    for (int probe = 0; same && probe < LEVEL_PROBES; probe++) {
        for (int i = 0; i < domain->axis_count; i++)
            point[i] = domain->axes[i].low +
                       (domain->axes[i].high - domain->axes[i].low) * random_uniform(&random);
        Environment environment = {.coordinates = point, .domain = domain};
        double size = fabs(interpret(both[0], &environment));
        same = fabs(size - fabs(interpret(both[1], &environment))) <= 1e-9 * size;
    }
    return same;
}

static bool check_layout(Unpacker *unpacker, const json_t *json, Model *model,
                         const Layout *layout) {
    const Problem *problem = model->problem;
    json_t *expected = describe_layout(unpacker->arena, &problem->info, layout);
    bool same = json_equal(expected, json_object_get(json, "layout"));
    json_decref(expected);
    if (!same)
        return unpack_fail(unpacker, "its networks' inputs and outputs do not fit its problem");
    const json_t *levels = json_object_get(json, "interfaces");
    for (int i = 0; i < problem->material_count; i++)
        if (!is_same_level(unpacker->arena, model, problem->input_features[i],
                           json_string_value(json_array_get(levels, (size_t)i))))
            return unpack_fail(unpacker, "interface %d does not fit its problem", i);
    return true;
}

static bool unpack_window(Unpacker *unpacker, Model *model, const Layout *layout,
                          WeightTensorList weight_tensors, int index, Window *window) {
    Arena *arena = unpacker->arena;
    size_t scaling_rows = (size_t)scaling_count(&model->problem->info);
    const StoredTensor *scalings = unpack_reals(
        unpacker, format_window_tensor_name(arena, index, "scalings"), scaling_rows, &pair);
    // The weights are allocated only after all their tensors have been found.
    const StoredTensor **tensors = ARENA_ARRAY(arena, const StoredTensor *, weight_tensors.count);
    for (int i = 0; i < weight_tensors.count && !unpacker->error; i++) {
        const WeightTensor *it = &weight_tensors.items[i];
        tensors[i] = unpack_reals(unpacker, format_window_tensor_name(arena, index, it->name),
                                  it->rows, it->columns ? &it->columns : nullptr);
    }
    if (unpacker->error)
        return false;
    window->scalings = ARENA_COPY(&model->run.arena, Affine, scalings->reals, scaling_rows);
    window->weights = ARENA_ARRAY(&model->run.arena, double, layout->weight_count);
    for (int i = 0; i < weight_tensors.count; i++)
        memcpy(window->weights + weight_tensors.items[i].offset, tensors[i]->reals,
               stored_tensor_get_size(tensors[i]) * sizeof(double));
    return true;
}

bool unpack_networks(Unpacker *unpacker, json_t *json, Model *model) {
    Arena *arena = &model->run.arena;
    const ProblemInfo *info = &model->problem->info;
    Architecture architecture = {0};
    if (!unpack_architecture(unpacker, json_object_get(json, "architecture"), &architecture) ||
        !restore_input_features(unpacker, json_object_get(json, "interfaces"), model))
        return false;
    Solution *solution = ARENA_NEW(arena, Solution);
    solution->layout = layout_create(arena, info, architecture);
    const StoredTensor *limits = unpack_reals(unpacker, "windows", ANY_ROWS, &pair);
    if (!limits || !check_layout(unpacker, json, model, solution->layout))
        return false;
    if (limits->shape[0] < 1 || limits->shape[0] > MAX_WINDOWS ||
        json_unpack(json, "{s:i}", "window_axis", &solution->window_axis) != 0 ||
        solution->window_axis < (limits->shape[0] > 1 ? 0 : -1) ||
        solution->window_axis >= info->domain.axis_count)
        return unpack_fail(unpacker, "its windows are malformed");
    solution->window_count = (int)limits->shape[0];
    solution->windows = ARENA_ARRAY(arena, Window, solution->window_count);
    WeightTensorList weight_tensors = list_weight_tensors(unpacker->arena, solution->layout);
    for (int i = 0; i < solution->window_count; i++) {
        const double *limit = limits->reals + pair * (size_t)i;
        solution->windows[i] = (Window){.low = limit[0], .high = limit[1]};
        if (!unpack_window(unpacker, model, solution->layout, weight_tensors, i,
                           &solution->windows[i]))
            return false;
    }
    model->run.solution = solution;
    return true;
}
