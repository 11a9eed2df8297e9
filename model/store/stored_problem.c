// The problem in a model file: its source, modules, tables and overrides.
#include "model/inputs.h"
#include "model/store/stored.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_STORED_INPUTS = 4096 };

static const char *const dependency_kinds[DEPENDENCY_KIND_COUNT] = {"file", "library", "table",
                                                                    "rows", "geometry"};

static const char *format_source_tensor_name(Arena *arena, int module) {
    return module == MAIN_SOURCE ? "source" : arena_format(arena, "module%d", module);
}

static const char *format_column_tensor_name(Arena *arena, int table, size_t column) {
    return arena_format(arena, "table%d.column%zu", table, column);
}

static json_t *pack_source(Packer *packer, const Source *source, int module) {
    ARENA_PUSH(packer->arena, StoredTensor, packer->tensors, packer->tensor_count) =
        (StoredTensor){.name = format_source_tensor_name(packer->arena, module),
                       .type = STORED_U8,
                       .rank = 1,
                       .shape = {source->length},
                       .bytes = (const unsigned char *)source->text};
    return json_from_text(source->name);
}

static json_t *pack_table(Packer *packer, const Table *table, int index) {
    json_t *columns = json_array();
    for (size_t i = 0; i < (size_t)table->column_count; i++) {
        const char *error = table->column_errors ? table->column_errors[i] : nullptr;
        const char *unit = table->column_units ? table->column_units[i] : nullptr;
        json_array_append_new(columns, json_pack("{s:o, s:o*, s:o*}", "name",
                                                 json_from_text(table->column_names[i]), "fault",
                                                 error ? json_from_text(error) : nullptr, "unit",
                                                 unit ? json_from_text(unit) : nullptr));
        pack_reals(packer, format_column_tensor_name(packer->arena, index, i), table->columns[i],
                   table->row_count, nullptr);
    }
    return json_pack("{s:o, s:o}", "name", json_from_text(table->name), "columns", columns);
}

json_t *pack_problem(Packer *packer, const Model *model) {
    const Inputs *inputs = model->inputs;
    json_t *overrides = json_array();
    for (int i = 0; i < model->override_count; i++)
        json_array_append_new(overrides, json_from_text(model->overrides[i]));
    json_t *modules = json_array();
    for (int i = 0; i < inputs->module_count; i++)
        json_array_append_new(modules, pack_source(packer, inputs->modules[i], i));
    json_t *tables = json_array();
    for (int i = 0; i < inputs->table_count; i++)
        json_array_append_new(tables, pack_table(packer, inputs->tables[i], i));
    json_t *uses = json_array();
    for (int n = 0; n < inputs->dependency_count; n++) {
        const Dependency *dependency = &inputs->dependencies[n];
        bool has_path = dependency->identity && dependency->kind != DEPENDENCY_LIBRARY;
        json_array_append_new(
            uses, json_pack("{s:s, s:i, s:o, s:i, s:o*}", "kind",
                            dependency_kinds[dependency->kind], "from", dependency->requester,
                            "name", json_from_text(dependency->name), "index", dependency->target,
                            "path", has_path ? json_from_text(dependency->identity) : nullptr));
    }
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:b}", "name",
                     pack_source(packer, model->source, MAIN_SOURCE), "overrides", overrides,
                     "modules", modules, "tables", tables, "uses", uses, "format1", model->format1);
}

static const Source *unpack_source(Unpacker *unpacker, Arena *arena, const json_t *name,
                                   int module) {
    const char *key = format_source_tensor_name(unpacker->arena, module);
    const StoredTensor *tensor = safetensors_find_tensor(unpacker->file, key);
    if (!json_is_string(name) || !tensor || tensor->type != STORED_U8) {
        unpack_fail(unpacker, "the text '%s' is missing", key);
        return nullptr;
    }
    size_t length = stored_tensor_get_size(tensor);
    Source source = {arena_format(arena, "%s", json_string_value(name)),
                     arena_copy_string(arena, (const char *)tensor->bytes, length), length};
    return ARENA_COPY(arena, Source, &source, 1);
}

static bool unpack_table(Unpacker *unpacker, json_t *json, Inputs *inputs) {
    Arena *arena = &inputs->arena;
    const char *name = nullptr;
    json_t *columns = nullptr;
    if (json_unpack(json, "{s:s, s:o}", "name", &name, "columns", &columns) != 0 ||
        json_array_size(columns) == 0)
        return false;
    size_t count = json_array_size(columns);
    const char **names = ARENA_ARRAY(arena, const char *, count);
    const char **errors = ARENA_ARRAY(arena, const char *, count);
    const char **units = ARENA_ARRAY(arena, const char *, count);
    const double **values = ARENA_ARRAY(arena, const double *, count);
    size_t rows = ANY_ROWS;
    for (size_t i = 0; i < count; i++) {
        const StoredTensor *tensor = unpack_reals(
            unpacker, format_column_tensor_name(unpacker->arena, inputs->table_count, i), rows,
            nullptr);
        if (!tensor || json_unpack(json_array_get(columns, i), "{s:s, s?s, s?s}", "name", &names[i],
                                   "unit", &units[i], "fault", &errors[i]) != 0)
            return false;
        rows = tensor->shape[0];
        names[i] = arena_format(arena, "%s", names[i]);
        errors[i] = errors[i] ? arena_format(arena, "%s", errors[i]) : nullptr;
        units[i] = units[i] ? arena_format(arena, "%s", units[i]) : nullptr;
        values[i] = ARENA_COPY(arena, double, tensor->reals, rows);
    }
    Table *table = ARENA_NEW(arena, Table);
    *table = (Table){.name = arena_format(arena, "%s", name),
                     .column_names = names,
                     .column_count = (int)count,
                     .row_count = rows,
                     .columns = values,
                     .column_errors = errors,
                     .column_units = units};
    ARENA_PUSH(arena, const Table *, inputs->tables, inputs->table_count) = table;
    return rows > 0;
}

static bool unpack_dependency(json_t *json, Inputs *inputs) {
    Dependency dependency = {0};
    const char *kind = nullptr;
    if (json_unpack(json, "{s:s, s:i, s:s, s:i, s?s}", "kind", &kind, "from", &dependency.requester,
                    "name", &dependency.name, "index", &dependency.target, "path",
                    &dependency.identity) != 0)
        return false;
    while (dependency.kind < DEPENDENCY_KIND_COUNT &&
           strcmp(dependency_kinds[dependency.kind], kind) != 0)
        dependency.kind++;
    dependency.name = arena_format(&inputs->arena, "%s", dependency.name);
    if (dependency.identity)
        dependency.identity = arena_format(&inputs->arena, "%s", dependency.identity);
    ARENA_PUSH(&inputs->arena, Dependency, inputs->dependencies, inputs->dependency_count) =
        dependency;
    return dependency.kind < DEPENDENCY_KIND_COUNT && dependency.target >= 0 &&
           dependency.target <
               (dependency_is_table(dependency.kind) ? inputs->table_count : inputs->module_count);
}

static bool unpack_inputs(Unpacker *unpacker, json_t *json, Inputs *inputs) {
    const json_t *modules = json_object_get(json, "modules");
    const json_t *tables = json_object_get(json, "tables");
    const json_t *uses = json_object_get(json, "uses");
    if (json_array_size(modules) + json_array_size(tables) + json_array_size(uses) >
        MAX_STORED_INPUTS)
        return unpack_fail(unpacker, "it has over %d modules, tables and uses", MAX_STORED_INPUTS);
    for (size_t i = 0; i < json_array_size(modules); i++) {
        const Source *module =
            unpack_source(unpacker, &inputs->arena, json_array_get(modules, i), (int)i);
        if (!module)
            return false;
        ARENA_PUSH(&inputs->arena, const Source *, inputs->modules, inputs->module_count) = module;
    }
    for (size_t i = 0; i < json_array_size(tables); i++)
        if (!unpack_table(unpacker, json_array_get(tables, i), inputs))
            return unpack_fail(unpacker, "table %zu is malformed", i);
    for (size_t i = 0; i < json_array_size(uses); i++)
        if (!unpack_dependency(json_array_get(uses, i), inputs))
            return unpack_fail(unpacker, "its list of modules and tables is malformed");
    return true;
}

bool unpack_problem(Unpacker *unpacker, json_t *json, Inputs *inputs, CompileOptions *options) {
    inputs->sealed = true;
    const Source *source =
        unpack_source(unpacker, unpacker->arena, json_object_get(json, "name"), MAIN_SOURCE);
    if (!source || !unpack_inputs(unpacker, json, inputs))
        return false;
    const json_t *list = json_object_get(json, "overrides");
    const char **overrides = ARENA_ARRAY(unpacker->arena, const char *, json_array_size(list));
    for (size_t i = 0; i < json_array_size(list); i++) {
        overrides[i] = json_string_value(json_array_get(list, i));
        if (!overrides[i])
            return unpack_fail(unpacker, "an override is not a string");
    }
    const char *version = safetensors_find_metadata(unpacker->file, "format_version");
    *options = (CompileOptions){.source = *source,
                                .overrides = overrides,
                                .override_count = (int)json_array_size(list),
                                .format1 = strtol(version, nullptr, 10) == 1 ||
                                           json_is_true(json_object_get(json, "format1"))};
    return true;
}
