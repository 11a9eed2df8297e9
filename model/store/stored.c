#include "model/store/stored.h"

void pack_reals(Packer *packer, const char *name, const double *values, size_t rows,
                const size_t *columns) {
    ARENA_PUSH(packer->arena, StoredTensor, packer->tensors, packer->tensor_count) = (StoredTensor){
        .name = packer->prefix ? arena_format(packer->arena, "%s%s", packer->prefix, name) : name,
        .type = STORED_F64,
        .rank = columns ? 2 : 1,
        .shape = {rows, columns ? *columns : 0},
        .reals = values};
}

double *pack_matrix(Packer *packer, const char *name, size_t rows, size_t columns) {
    double *values = ARENA_ARRAY(packer->arena, double, rows *columns);
    pack_reals(packer, name, values, rows, &columns);
    return values;
}

bool unpack_fail(Unpacker *unpacker, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!unpacker->error)
        unpacker->error = arena_vformat(unpacker->arena, format, arguments);
    va_end(arguments);
    return false;
}

const StoredTensor *unpack_reals(Unpacker *unpacker, const char *name, size_t rows,
                                 const size_t *columns) {
    name = unpacker->prefix ? arena_format(unpacker->arena, "%s%s", unpacker->prefix, name) : name;
    const StoredTensor *tensor = safetensors_find_tensor(unpacker->file, name);
    if (tensor && tensor->type == STORED_F64 && tensor->rank == (columns ? 2 : 1) &&
        (rows == ANY_ROWS || tensor->shape[0] == rows) &&
        (!columns || tensor->shape[1] == *columns))
        return tensor;
    unpack_fail(unpacker, "tensor '%s' %s", name,
                tensor ? "has the wrong type or shape" : "is missing");
    return nullptr;
}
