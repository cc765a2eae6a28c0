/* kernel[grid, block, stream, shared] and kernel.forall(n): a kernel with its configuration. */
#include "binding.h"

#include <structmember.h>

PyTypeObject *launch_type;

static PyObject *launch_call(PyObject *object, PyObject *args, PyObject *kwargs) {
    Configured *self = (Configured *)object;
    return launch_tuple(self->kernel, &self->config, args, kwargs);
}

static PyObject *launch_vectorcall(PyObject *object, PyObject *const *args, size_t count,
                                   PyObject *keys) {
    Configured *self = (Configured *)object;
    return launch_vector(self->kernel, &self->config, args, count, keys);
}

static PyObject *launch_route(PyObject *object, PyObject *const *args, Py_ssize_t count) {
    Configured *self = (Configured *)object;
    if (count != 2 || !PyDict_Check(args[0]) || !PyTuple_Check(args[1]))
        return PyErr_Format(PyExc_TypeError, "_route takes a dict and a tuple");
    return launch_routed(self->kernel, &self->config, args[0], args[1]);
}

/* Sizes beyond 64 bits are clamped, so that they fail the range checks. */
static inline bool to_size(PyObject *object, int64_t *size) {
    int overflow;
    *size = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (UNLIKELY(overflow)) *size = overflow < 0 ? INT64_MIN : INT64_MAX;
    return *size != -1 || !PyErr_Occurred();
}

static int read_dimensions(Kernel *kernel, PyObject *object, const char *what, int64_t sizes[3]) {
    sizes[1] = sizes[2] = 1;
    if (Py_IS_TYPE(object, &PyLong_Type) || !(PyTuple_Check(object) || PyList_Check(object)))
        return to_size(object, sizes) ? 0
                                      : refuse_config(kernel, "not_sizes", "(sO)", what, object);
    Py_ssize_t count = PySequence_Size(object);
    if (count < 1 || count > 3)
        return refuse_config(kernel, "dimension_count", "(sO)", what, object);
    for (Py_ssize_t axis = 0; axis < count; axis++) {
        PyObject *item = PySequence_GetItem(object, axis);
        bool valid = item && to_size(item, &sizes[axis]);
        Py_XDECREF(item);
        if (!valid) return refuse_config(kernel, "not_sizes", "(sO)", what, object);
    }
    return 0;
}

static int read_grid(Kernel *kernel, PyObject *object, Config *config) {
    int64_t sizes[3];
    if (read_dimensions(kernel, object, "griddim", sizes) < 0) return -1;
    for (int axis = 0; axis < 3; axis++) {
        int limit = axis == 0 ? MAX_GRID_X : MAX_GRID_YZ;
        if (UNLIKELY(sizes[axis] < 0 || sizes[axis] > limit))
            return refuse_config(kernel, "grid_range", "(OCi)", object, 'x' + axis, limit);
        config->size[axis] = (uint64_t)sizes[axis];
    }
    config->rank = 3;
    config->explicit_grid = true;
    return 0;
}

static int read_block(Kernel *kernel, PyObject *object, Config *config) {
    int64_t sizes[3];
    if (read_dimensions(kernel, object, "blockdim", sizes) < 0) return -1;
    bool valid = true;
    for (int axis = 0; axis < 3; axis++) {
        valid &= sizes[axis] >= 1 && sizes[axis] <= (axis == 2 ? MAX_BLOCK_Z : MAX_THREADS);
        config->block[axis] = (unsigned)sizes[axis];
    }
    if (UNLIKELY(!valid || threads_in(config->block) > MAX_THREADS))
        return refuse_config(kernel, "block_range", "(Oii)", object, MAX_THREADS, MAX_BLOCK_Z);
    const unsigned *needed = kernel->plan.block;
    if (needed[0] && UNLIKELY(memcmp(needed, config->block, sizeof config->block) != 0))
        return refuse_config(kernel, "wrong_block", "(O(III))", object, needed[0], needed[1],
                             needed[2]);
    return 0;
}

static int read_shared(Kernel *kernel, PyObject *object, Config *config) {
    int64_t bytes;
    if (!to_size(object, &bytes))
        return refuse_config(kernel, "not_integer", "(sO)", "sharedmem", object);
    if (bytes < 0 || bytes > INT32_MAX) return refuse_config(kernel, "shared_range", "(O)", object);
    config->shared = (unsigned)bytes;
    return 0;
}

/* The usual form of __cuda_stream__. elements.py knows the rest, and gives None for no stream. */
static PyObject *handle_by_protocol(PyObject *object) {
    PyObject *method, *handle = NULL;
    if (optional_attribute(object, names.__cuda_stream__, &method) < 0) return NULL;
    if (!method) return policy("elements", "stream_handle", "(O)", object);
    PyObject *pair = PyTuple_Check(method) ? Py_NewRef(method) : PyObject_CallNoArgs(method);
    if (pair && PyTuple_Check(pair) && PyTuple_Size(pair) == 2 &&
        PyObject_Not(PyTuple_GetItem(pair, 0)) == 1)
        handle = Py_NewRef(PyTuple_GetItem(pair, 1));
    Py_XDECREF(pair);
    Py_DECREF(method);
    return handle;
}

/* The handle of a stream object. If it is not a stream: None, or NULL with no exception set. */
static PyObject *handle_of(PyObject *object) {
    Reader *reader = reader_of(Py_TYPE(object));
    if (!reader) return NULL;
    PyObject *handle = reader->kind == READ_STREAM
                           ? PyObject_GetAttr(object, reader->helpers[HELP_MAIN])
                           : handle_by_protocol(object);
    Py_DECREF((PyObject *)reader);
    return handle;
}

int read_stream(Kernel *kernel, PyObject *object, Config *config) {
    if (object == Py_None) return 0;
    bool is_number = PyIndex_Check(object) && !PyBool_Check(object);
    PyObject *number = is_number ? Py_NewRef(object) : handle_of(object);
    if (!number && PyErr_Occurred()) return -1;
    int64_t handle;
    bool valid = number && to_size(number, &handle);
    Py_XDECREF(number);
    if (!valid) return refuse_config(kernel, "not_stream", "(O)", object);
    if (handle < 0 || handle == INT64_MAX)
        return refuse_config(kernel, "stream_range", "(O)", object);
    config->stream = stream_from_handle((uint64_t)handle);
    config->stream_object = object;
    config->explicit_stream = handle != 0 || !is_number;
    return 0;
}

/* `stream` and `shared` may be NULL. */
static PyObject *new_launch(Kernel *kernel, Config *config, PyObject *stream, PyObject *shared) {
    if ((stream && read_stream(kernel, stream, config) < 0) ||
        (shared && read_shared(kernel, shared, config) < 0))
        return NULL;
    Configured *self = PyObject_New(Configured, launch_type);
    if (!self) return NULL;
    Py_INCREF((PyObject *)kernel);
    Py_XINCREF(stream);
    self->vectorcall = launch_vectorcall;
    self->kernel = kernel;
    self->stream = stream;
    self->config = *config;
    return (PyObject *)self;
}

PyObject *configure(PyObject *self, PyObject *key) {
    Kernel *kernel = (Kernel *)self;
    Py_ssize_t count = Py_IS_TYPE(key, &PyTuple_Type) || PyTuple_Check(key) ? Py_SIZE(key) : 1;
    if (UNLIKELY(count < 2 || count > 4)) {
        refuse_config(kernel, "config_count", "(n)", count);
        return NULL;
    }
    Config config = {0};
    if (read_grid(kernel, PyTuple_GetItem(key, 0), &config) < 0 ||
        read_block(kernel, PyTuple_GetItem(key, 1), &config) < 0)
        return NULL;
    return new_launch(kernel, &config, count > 2 ? PyTuple_GetItem(key, 2) : NULL,
                      count > 3 ? PyTuple_GetItem(key, 3) : NULL);
}

/* Fill `options` with ntasks, tpb, stream and sharedmem, leaving NULL for those not given. */
static int bind_forall(Kernel *kernel, PyObject *const *args, Py_ssize_t given, PyObject *keys,
                       PyObject *options[4]) {
    static const char *const keywords[] = {"ntasks", "tpb", "stream", "sharedmem"};
    if (given > 4) return refuse_config(kernel, "forall_usage", "()");
    for (Py_ssize_t i = 0; i < given; i++) options[i] = args[i];
    for (Py_ssize_t i = 0; keys && i < Py_SIZE(keys); i++) {
        int at = 0;
        while (at < 4 && PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keys, i), keywords[at]))
            at++;
        if (at == 4 || options[at]) return refuse_config(kernel, "forall_usage", "()");
        options[at] = args[given + i];
    }
    return options[0] ? 0 : refuse_config(kernel, "forall_usage", "()");
}

PyObject *configure_forall(PyObject *self, PyObject *const *args, Py_ssize_t given,
                           PyObject *keys) {
    Kernel *kernel = (Kernel *)self;
    PyObject *options[4] = {NULL};
    if (bind_forall(kernel, args, given, keys, options) < 0) return NULL;
    PyObject *tasks = options[0], *block = options[1], *stream = options[2], *shared = options[3];

    int64_t count = 0, threads = 0;
    int result = 0;
    Config config = {.size = {0, 1, 1}, .rank = 1};
    if (!to_size(tasks, &count))
        result = refuse_config(kernel, "not_integer", "(sO)", "ntasks", tasks);
    else if (count < 0)
        result = refuse_config(kernel, "negative_tasks", "(O)", tasks);
    else if (block && !to_size(block, &threads))
        result = refuse_config(kernel, "not_integer", "(sO)", "tpb", block);
    else if (threads != 0)
        result = read_block(kernel, block, &config);
    config.size[0] = (uint64_t)count;
    return result < 0 ? NULL : new_launch(kernel, &config, stream, shared);
}

static void launch_dealloc(PyObject *object) {
    Configured *self = (Configured *)object;
    Py_DECREF((PyObject *)self->kernel);
    Py_XDECREF(self->stream);
    PyObject_Free(self);
    Py_DECREF((PyObject *)launch_type);
}

static PyMemberDef launch_members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(Configured, vectorcall), READONLY, NULL},
    {NULL, 0, 0, 0, NULL},
};

static PyMethodDef launch_methods[] = {
    {"_route", (PyCFunction)(void (*)(void))launch_route, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot launch_slots[] = {
    {Py_tp_methods, launch_methods},
    {Py_tp_members, launch_members},
    {Py_tp_doc, "A kernel with its launch configuration. Call it with the kernel's arguments."},
    {Py_tp_call, launch_call},
    {Py_tp_dealloc, launch_dealloc},
    {0, NULL},
};

PyType_Spec launch_spec = {
    .name = "cubinet.Launch",
    .basicsize = sizeof(Configured),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = launch_slots,
};
