/* One launch from start to end, and the memory and references that last as long as it does. */
#include "launcher.h"

/* One thing to release: a reference, a buffer, or the heap block that this is the start of. */
struct Cleanup {
    _Alignas(16) Cleanup *next;
    PyObject *object;
    Py_buffer *buffer;
};

static void add_cleanup(Call *call, Cleanup *cleanup, PyObject *object, Py_buffer *buffer) {
    *cleanup = (Cleanup){call->cleanups, object, buffer};
    call->cleanups = cleanup;
}

void *take_from_heap(Call *call, size_t bytes) {
    Cleanup *block = PyMem_Malloc(sizeof *block + bytes);
    if (!block) return PyErr_NoMemory();
    add_cleanup(call, block, NULL, NULL);
    return block + 1;
}

int hold(Call *call, PyObject *object) {
    Cleanup *cleanup = object ? take(call, sizeof *cleanup) : NULL;
    if (!cleanup) {
        Py_XDECREF(object);
        return -1;
    }
    add_cleanup(call, cleanup, object, NULL);
    return 0;
}

Py_buffer *hold_buffer(Call *call, PyObject *object, int flags) {
    struct {
        Cleanup cleanup;
        Py_buffer buffer;
    } *held = take(call, sizeof *held);
    if (!held || PyObject_GetBuffer(object, &held->buffer, flags) < 0) return NULL;
    add_cleanup(call, &held->cleanup, NULL, &held->buffer);
    return &held->buffer;
}

/* Newest first, so that a heap block outlasts the entries in it. */
static void clean_up(Call *call) {
    /* A producer's destructor may be Python code, which must not see our exception. */
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    Py_XDECREF(call->exports);
    while (call->cleanups) {
        Cleanup *cleanup = call->cleanups;
        call->cleanups = cleanup->next;
        if (cleanup->object)
            Py_DECREF(cleanup->object);
        else if (cleanup->buffer)
            PyBuffer_Release(cleanup->buffer);
        else
            PyMem_Free(cleanup);
    }
    PyErr_Restore(type, error, traceback);
}

static int position_of(const Kernel *kernel, PyObject *name) {
    for (int i = 0; i < kernel->argument_count; i++)
        if (kernel->names[i] == name) return i;
    for (int i = 0; PyUnicode_Check(name) && i < kernel->argument_count; i++)
        if (PyUnicode_Compare(kernel->names[i], name) == 0) return i;
    return -1;
}

/* `stream` is ours unless the kernel has an argument of that name. */
static int place_keyword(Call *call, PyObject *name, PyObject *object) {
    int position = position_of(call->kernel, name);
    if (position >= 0 && call->values[position].object)
        return refuse(call, NULL, "given_twice", "(O)", name);
    if (position >= 0)
        call->values[position].object = object;
    else if (call->config.rank == 0 && PyObject_RichCompareBool(name, names.stream, Py_EQ) > 0)
        return read_stream(call->kernel, object, &call->config);
    else
        return refuse(call, NULL, "unknown_keyword", "(O)", name);
    return 0;
}

/* Start a call with room for its values. The caller puts the object of each in place. */
static inline int begin(Call *call, Kernel *kernel, const Config *config, Py_ssize_t given) {
    memset(call, 0, offsetof(Call, scratch));
    call->kernel = kernel;
    call->config = *config;
    call->arrays_end = &call->arrays;
    int count = kernel->argument_count;
    if (UNLIKELY(config->rank == 0 && kernel->over_count == 0))
        return refuse(call, NULL, "no_config", "()");
    if (UNLIKELY(given > count)) return refuse(call, NULL, "too_many", "(in)", count, given);
    if (!(call->values = take(call, (size_t)count * sizeof(Value)))) return -1;
    for (Py_ssize_t i = given; i < count; i++) call->values[i].object = NULL;
    return 0;
}

static int read_arguments(Call *call) {
    const Kernel *kernel = call->kernel;
    Value *values = call->values;
    for (int i = 0; i < kernel->argument_count; i++) {
        bool defaulted = !values[i].object;
        PyObject *object = defaulted ? kernel->defaults[i] : values[i].object;
        if (UNLIKELY(!object)) return refuse(call, NULL, "missing", "(O)", kernel->names[i]);
        if (read_value(call, &values[i], object, NULL, i) < 0) return -1;
        values[i].defaulted = defaulted;
    }
    return call->any_unexported ? export_remaining(call) : 0;
}

/* Device arrays always go to the GPU; routing.py decides for the rest. Returns 1 for the CPU. */
static int runs_on_processor(Call *call) {
    if (call->any_on_device || (driver_ready && !call->any_on_host && !getenv("CUBINET_DEVICE") &&
                                call->signature->variants[0].functions))
        return 0;
    PyObject *answer = policy("routing", "runs_on_cpu", "(O)", call->kernel);
    int result = answer ? answer == Py_True : -1;
    Py_XDECREF(answer);
    return result;
}

static int run(Call *call) {
    if (read_arguments(call) < 0 || choose_signature(call) < 0 || check_arguments(call) < 0)
        return -1;
    Config *config = &call->config;
    if (config->size[0] == 0 || config->size[1] == 0 || config->size[2] == 0) return 0;
    if (!config->block[0]) memcpy(config->block, call->kernel->block, sizeof config->block);
    int on_processor = runs_on_processor(call);
    if (on_processor < 0) return -1;
    return on_processor ? launch_on_processor(call) : launch_on_gpu(call);
}

static inline PyObject *finish(Call *call, int result) {
    if (result == 0) result = run(call);
    if (call->cleanups) clean_up(call);
    return result < 0 ? NULL : Py_NewRef(Py_None);
}

PyObject *launch_tuple(Kernel *kernel, const Config *config, PyObject *args, PyObject *kwargs) {
    Call call;
    int result = begin(&call, kernel, config, Py_SIZE(args));
    for (Py_ssize_t i = 0; result == 0 && i < Py_SIZE(args); i++)
        call.values[i].object = PyTuple_GetItem(args, i);
    PyObject *name, *object;
    for (Py_ssize_t next = 0; result == 0 && kwargs && PyDict_Next(kwargs, &next, &name, &object);)
        result = hold(&call, Py_NewRef(object)) < 0 ? -1 : place_keyword(&call, name, object);
    return finish(&call, result);
}

PyObject *launch_vector(Kernel *kernel, const Config *config, PyObject *const *args, size_t count,
                        PyObject *keys) {
    Call call;
    Py_ssize_t given = (Py_ssize_t)(count & (SIZE_MAX >> 1)); /* the top bit is a flag */
    int result = begin(&call, kernel, config, given);
    for (Py_ssize_t i = 0; result == 0 && i < given; i++) call.values[i].object = args[i];
    for (Py_ssize_t i = 0; result == 0 && keys && i < Py_SIZE(keys); i++)
        result = place_keyword(&call, PyTuple_GetItem(keys, i), args[given + i]);
    return finish(&call, result);
}
