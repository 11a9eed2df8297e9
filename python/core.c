// pdec._core: the functions of pdec.h for CPython, on the stable ABI.
//
// A model is a capsule. A function that can fail returns (result, messages), where `result` is None
// on failure and `messages` is the JSON of pdec_messages_print_json, or None if there are none.
// Calls release the GIL, so the caller must hold a lock for each model.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <pdec.h>
#include <stdlib.h>

static constexpr int MAX_COORDINATES = 64;
static constexpr double PROGRESS_INTERVAL_SECONDS = 0.1;

static const char capsule_name[] = "pdec.model";

static void free_capsule(PyObject *capsule) {
    pdec_model_free(PyCapsule_GetPointer(capsule, capsule_name));
}

static PyObject *wrap_model(pdec_model *model) {
    return model ? PyCapsule_New(model, capsule_name, free_capsule) : Py_NewRef(Py_None);
}

// An "O&" converter.
static int unwrap_model(PyObject *capsule, void *result) {
    pdec_model **model = (pdec_model **)result;
    *model = PyCapsule_GetPointer(capsule, capsule_name);
    return *model != nullptr;
}

typedef struct {
    FILE *stream;
    char *bytes;
    size_t length;
} Capture;

static FILE *capture_open(Capture *capture) {
    capture->stream = open_memstream(&capture->bytes, &capture->length);
    if (!capture->stream)
        Py_FatalError("out of memory");
    return capture->stream;
}

static PyObject *capture_close(Capture *capture) {
    bool failed = ferror(capture->stream) != 0;
    failed |= fclose(capture->stream) != 0;
    PyObject *bytes = failed
                          ? PyErr_NoMemory()
                          : PyBytes_FromStringAndSize(capture->bytes, (Py_ssize_t)capture->length);
    free(capture->bytes);
    return bytes;
}

// Steals `result`, which is nullptr if an exception is set, and frees the messages.
static PyObject *pack_result(PyObject *result, pdec_messages *messages) {
    PyObject *json = nullptr;
    if (result && pdec_messages_count(messages) > 0) {
        Capture capture;
        pdec_messages_print_json(messages, capture_open(&capture));
        json = capture_close(&capture);
    } else {
        json = Py_NewRef(Py_None);
    }
    pdec_messages_free(messages);
    return Py_BuildValue("NN", result, json);
}

static PyObject *pack_success(bool ok, pdec_messages *messages) {
    return pack_result(Py_NewRef(ok ? Py_True : Py_None), messages);
}

// Keeps memory alive in the list `owner`.
static void *allocate(PyObject *owner, Py_ssize_t count, size_t size) {
    PyObject *block = PyByteArray_FromStringAndSize(nullptr, count * (Py_ssize_t)size + 1);
    bool ok = block && PyList_Append(owner, block) == 0;
    Py_XDECREF(block);
    return ok ? PyByteArray_AsString(block) : nullptr;
}

// The contents of a tuple of bytes objects, followed by nullptr.
static const char **unpack_strings(PyObject *owner, PyObject *tuple) {
    Py_ssize_t count = PyTuple_Size(tuple);
    const char **strings =
        count < 0 ? nullptr : (const char **)allocate(owner, count + 1, sizeof *strings);
    for (Py_ssize_t i = 0; strings && i < count; i++) {
        strings[i] = PyBytes_AsString(PyTuple_GetItem(tuple, i));
        if (!strings[i])
            return nullptr;
    }
    if (strings)
        strings[count] = nullptr;
    return strings;
}

// Each item is (name, column names, the columns' float64 bytes, row count).
static pdec_data *unpack_tables(PyObject *owner, PyObject *tuple) {
    pdec_data *tables = allocate(owner, PyTuple_Size(tuple), sizeof *tables);
    for (Py_ssize_t i = 0; tables && i < PyTuple_Size(tuple); i++) {
        PyObject *names = nullptr, *columns = nullptr;
        Py_ssize_t row_count = 0;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "yOOn", &tables[i].name, &names, &columns,
                              &row_count))
            return nullptr;
        tables[i].row_count = (size_t)row_count;
        tables[i].column_names = unpack_strings(owner, names);
        tables[i].columns = (const double *const *)unpack_strings(owner, columns);
        if (!tables[i].column_names || !tables[i].columns)
            return nullptr;
    }
    return tables;
}

static PyObject *compile_problem(PyObject *, PyObject *arguments) {
    const char *text = nullptr, *name = nullptr;
    PyObject *override_tuple = nullptr, *table_tuple = nullptr;
    if (!PyArg_ParseTuple(arguments, "yyO!O!", &text, &name, &PyTuple_Type, &override_tuple,
                          &PyTuple_Type, &table_tuple))
        return nullptr;
    PyObject *owner = PyList_New(0), *result = nullptr;
    const char **overrides = owner ? unpack_strings(owner, override_tuple) : nullptr;
    const pdec_data *tables = overrides ? unpack_tables(owner, table_tuple) : nullptr;
    if (tables) {
        int table_count = (int)PyTuple_Size(table_tuple);
        pdec_messages *messages = pdec_messages_new();
        PyThreadState *thread = PyEval_SaveThread();
        pdec_model *model =
            pdec_compile_with_data(text, name, overrides, tables, table_count, messages);
        bool ok = model && pdec_check(model, nullptr, messages);
        if (!ok)
            pdec_model_free(model);
        PyEval_RestoreThread(thread);
        result = pack_result(wrap_model(ok ? model : nullptr), messages);
    }
    Py_XDECREF(owner);
    return result;
}

static PyObject *load_model(PyObject *, PyObject *arguments) {
    const char *path = nullptr;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return nullptr;
    pdec_messages *messages = pdec_messages_new();
    PyThreadState *thread = PyEval_SaveThread();
    pdec_model *model = pdec_load(path, messages);
    PyEval_RestoreThread(thread);
    return pack_result(wrap_model(model), messages);
}

static PyObject *deserialise_model(PyObject *, PyObject *arguments) {
    const char *bytes = nullptr;
    Py_ssize_t length = 0;
    if (!PyArg_ParseTuple(arguments, "y#", &bytes, &length))
        return nullptr;
    pdec_messages *messages = pdec_messages_new();
    return pack_result(wrap_model(pdec_deserialise(bytes, (size_t)length, messages)), messages);
}

static PyObject *serialise_model(PyObject *, PyObject *capsule) {
    pdec_model *model = nullptr;
    if (!unwrap_model(capsule, (void *)&model))
        return nullptr;
    pdec_messages *messages = pdec_messages_new();
    Capture capture;
    bool ok = pdec_serialise(model, capture_open(&capture), messages);
    PyObject *bytes = capture_close(&capture);
    if (ok || !bytes)
        return pack_result(bytes, messages);
    Py_DECREF(bytes);
    return pack_success(false, messages);
}

static PyObject *save_model(PyObject *, PyObject *arguments) {
    pdec_model *model = nullptr;
    const char *path = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&y", unwrap_model, &model, &path))
        return nullptr;
    pdec_messages *messages = pdec_messages_new();
    PyThreadState *thread = PyEval_SaveThread();
    bool ok = pdec_save(model, path, messages);
    PyEval_RestoreThread(thread);
    return pack_success(ok, messages);
}

static PyObject *write_results(PyObject *, PyObject *arguments) {
    pdec_model *model = nullptr;
    const char *path = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&y", unwrap_model, &model, &path))
        return nullptr;
    pdec_messages *messages = pdec_messages_new();
    PyThreadState *thread = PyEval_SaveThread();
    pdec_folder *directory = pdec_folder_open(path, model, messages);
    bool ok = directory && pdec_folder_write(directory, model, messages);
    pdec_folder_close(directory);
    PyEval_RestoreThread(thread);
    return pack_success(ok, messages);
}

static PyObject *write_plot(PyObject *, PyObject *arguments) {
    pdec_model *model = nullptr;
    const char *path = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&y", unwrap_model, &model, &path))
        return nullptr;
    pdec_messages *messages = pdec_messages_new();
    PyThreadState *thread = PyEval_SaveThread();
    bool ok = pdec_plot(model, nullptr, path, messages);
    PyEval_RestoreThread(thread);
    return pack_success(ok, messages);
}

static PyObject *set_first_guess(PyObject *, PyObject *arguments) {
    pdec_model *model = nullptr, *source = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&O&", unwrap_model, &model, unwrap_model, &source))
        return nullptr;
    pdec_messages *messages = pdec_messages_new();
    return pack_success(pdec_set_first_guess(model, source, messages), messages);
}

static PyObject *reuse_code(PyObject *, PyObject *arguments) {
    pdec_model *model = nullptr, *source = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&O&", unwrap_model, &model, unwrap_model, &source))
        return nullptr;
    pdec_reuse_code(model, source);
    return Py_NewRef(Py_None);
}

typedef struct {
    PyThreadState *thread;
    PyObject *callback;
    double next_seconds;
    PyObject *exception; // that a signal handler or the callback raised, or nullptr
} ProgressHandler;

static bool handle_progress(const pdec_progress *progress, void *context) {
    ProgressHandler *handler = context;
    if (handler->exception || progress->seconds < handler->next_seconds)
        return !handler->exception;
    handler->next_seconds = progress->seconds + PROGRESS_INTERVAL_SECONDS;
    PyEval_RestoreThread(handler->thread);
    if (PyErr_CheckSignals() == 0 && handler->callback != Py_None)
        Py_XDECREF(PyObject_CallFunction(handler->callback, "slddd", progress->stage,
                                         progress->step, progress->loss, progress->seconds,
                                         progress->fraction));
    PyObject *type = nullptr, *traceback = nullptr;
    PyErr_Fetch(&type, &handler->exception, &traceback);
    PyErr_NormalizeException(&type, &handler->exception, &traceback);
    if (traceback)
        PyException_SetTraceback(handler->exception, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    handler->thread = PyEval_SaveThread();
    return !handler->exception;
}

// The result is (whether there is a solution, the exception that interrupted the solve or None).
static PyObject *solve_model(PyObject *, PyObject *arguments) {
    pdec_model *model = nullptr;
    int threads = 0;
    ProgressHandler handler = {};
    if (!PyArg_ParseTuple(arguments, "O&iO", unwrap_model, &model, &threads, &handler.callback))
        return nullptr;
    pdec_set_threads(model, threads);
    pdec_messages *messages = pdec_messages_new();
    pdec_solve_options options = {.progress = handle_progress, .context = &handler};
    handler.thread = PyEval_SaveThread();
    bool solved = pdec_solve(model, &options, messages) != PDEC_FAILED;
    PyEval_RestoreThread(handler.thread);
    if (!solved && !handler.exception)
        return pack_success(false, messages);
    return pack_result(Py_BuildValue("ON", solved ? Py_True : Py_False,
                                     handler.exception ? handler.exception : Py_NewRef(Py_None)),
                       messages);
}

// (summary as JSON, summary as text, [(coordinate, low, high, is space)], [field])
static PyObject *describe_model(PyObject *, PyObject *capsule) {
    pdec_model *model = nullptr;
    if (!unwrap_model(capsule, (void *)&model))
        return nullptr;
    int coordinate_count = 0, field_count = 0;
    while (pdec_coordinate(model, coordinate_count))
        coordinate_count++;
    while (pdec_field(model, field_count))
        field_count++;
    PyObject *coordinates = PyList_New(coordinate_count), *fields = PyList_New(field_count);
    for (int i = 0; coordinates && i < coordinate_count; i++) {
        pdec_range range = pdec_get_range(model, i);
        PyList_SetItem(coordinates, i,
                       Py_BuildValue("sddN", pdec_coordinate(model, i), range.low, range.high,
                                     PyBool_FromLong(range.is_space)));
    }
    for (int i = 0; fields && i < field_count; i++)
        PyList_SetItem(fields, i, PyUnicode_FromString(pdec_field(model, i)));
    Capture json, text;
    pdec_print_json(model, nullptr, capture_open(&json));
    pdec_print_summary(model, capture_open(&text));
    return Py_BuildValue("NNNN", capture_close(&json), capture_close(&text), coordinates, fields);
}

// The result is (the extents of the value, the bit mask of its coordinates).
static PyObject *get_shape(PyObject *, PyObject *arguments) {
    static const char *const formats[] = {"()", "(i)", "(ii)"};
    pdec_model *model = nullptr;
    const char *expression = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&s", unwrap_model, &model, &expression))
        return nullptr;
    pdec_messages *messages = pdec_messages_new();
    pdec_shape shape;
    if (!pdec_get_shape(model, expression, &shape, messages))
        return pack_success(false, messages);
    PyObject *extents = Py_BuildValue(formats[shape.rank], shape.extents[0], shape.extents[1]);
    return pack_result(Py_BuildValue("NK", extents, shape.coordinates), messages);
}

typedef struct {
    pdec_column columns[MAX_COORDINATES];
    double scalars[MAX_COORDINATES];
    Py_buffer buffers[MAX_COORDINATES];
    int buffer_count;
} Coordinates;

// `item` is None, a float, or a contiguous buffer of `count` doubles.
static bool unpack_coordinate(Coordinates *coordinates, Py_ssize_t axis, PyObject *item,
                              Py_ssize_t count) {
    coordinates->columns[axis] = (pdec_column){};
    if (PyFloat_Check(item)) {
        coordinates->scalars[axis] = PyFloat_AsDouble(item);
        coordinates->columns[axis].values = &coordinates->scalars[axis];
    } else if (item != Py_None) {
        Py_buffer *buffer = &coordinates->buffers[coordinates->buffer_count];
        if (PyObject_GetBuffer(item, buffer, PyBUF_C_CONTIGUOUS) != 0)
            return false;
        coordinates->buffer_count++;
        coordinates->columns[axis] = (pdec_column){buffer->buf, 1};
        if (buffer->len != count * (Py_ssize_t)sizeof(double)) {
            PyErr_SetString(PyExc_ValueError, "a coordinate's buffer has the wrong length");
            return false;
        }
    }
    return true;
}

// The caller gives an item for each coordinate, and `values` for all components of `count` points.
static PyObject *evaluate_expression(PyObject *, PyObject *arguments) {
    pdec_model *model = nullptr;
    const char *expression = nullptr;
    PyObject *items = nullptr, *result = nullptr;
    Py_ssize_t count = 0;
    Py_buffer values;
    if (!PyArg_ParseTuple(arguments, "O&sO!nw*", unwrap_model, &model, &expression, &PyList_Type,
                          &items, &count, &values))
        return nullptr;
    Coordinates coordinates;
    coordinates.buffer_count = 0;
    bool ok = true;
    for (Py_ssize_t axis = 0; ok && axis < PyList_Size(items) && axis < MAX_COORDINATES; axis++)
        ok = unpack_coordinate(&coordinates, axis, PyList_GetItem(items, axis), count);
    if (ok) {
        pdec_messages *messages = pdec_messages_new();
        PyThreadState *thread = PyEval_SaveThread();
        ok = pdec_evaluate_columns(model, expression, (size_t)count, coordinates.columns,
                                   values.buf, messages);
        PyEval_RestoreThread(thread);
        result = pack_success(ok, messages);
    }
    for (int i = 0; i < coordinates.buffer_count; i++)
        PyBuffer_Release(&coordinates.buffers[i]);
    PyBuffer_Release(&values);
    return result;
}

static PyObject *get_version(PyObject *, PyObject *) {
    return PyUnicode_FromString(pdec_version());
}

static PyMethodDef methods[] = {
    {"compile_problem", compile_problem, METH_VARARGS, nullptr},
    {"describe_model", describe_model, METH_O, nullptr},
    {"deserialise_model", deserialise_model, METH_VARARGS, nullptr},
    {"evaluate_expression", evaluate_expression, METH_VARARGS, nullptr},
    {"get_shape", get_shape, METH_VARARGS, nullptr},
    {"get_version", get_version, METH_NOARGS, nullptr},
    {"load_model", load_model, METH_VARARGS, nullptr},
    {"reuse_code", reuse_code, METH_VARARGS, nullptr},
    {"save_model", save_model, METH_VARARGS, nullptr},
    {"serialise_model", serialise_model, METH_O, nullptr},
    {"set_first_guess", set_first_guess, METH_VARARGS, nullptr},
    {"solve_model", solve_model, METH_VARARGS, nullptr},
    {"write_plot", write_plot, METH_VARARGS, nullptr},
    {"write_results", write_results, METH_VARARGS, nullptr},
    {},
};

static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "pdec._core", .m_methods = methods};

// NOLINTBEGIN(misc-use-internal-linkage): CPython finds it by name
PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    return PyModuleDef_Init(&module);
}
// NOLINTEND(misc-use-internal-linkage)
