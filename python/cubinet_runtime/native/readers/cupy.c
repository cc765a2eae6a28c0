/* Reading CuPy's arrays by their attributes, which are faster than its protocols. */
#include "readers.h"

static inline int integer_attribute(PyObject *object, PyObject *name, int64_t *result) {
    PyObject *attribute = PyObject_GetAttr(object, name);
    if (!attribute) return -1;
    *result = PyLong_AsLong(attribute);
    Py_DECREF(attribute);
    return UNLIKELY(*result == -1) && PyErr_Occurred() ? -1 : 0;
}

static int read_stream_of_device(Call *call, Array *array, PyObject *current_stream) {
    if (call->last_stream.source != current_stream || call->last_stream.device != array->device) {
        int64_t handle = 0;
        PyObject *device = PyLong_FromLong(array->device);
        PyObject *stream =
            device ? PyObject_CallFunctionObjArgs(current_stream, device, NULL) : NULL;
        int result = stream ? integer_attribute(stream, names.ptr, &handle) : -1;
        Py_XDECREF(stream);
        Py_XDECREF(device);
        if (result < 0) return -1;
        call->last_stream.source = current_stream;
        call->last_stream.device = array->device;
        call->last_stream.stream = stream_from_handle((uint64_t)handle);
    }
    array->stream = call->last_stream.stream;
    array->has_stream = true;
    return 0;
}

static int read_memory(Array *array, PyObject *object) {
    int64_t address, device;
    PyObject *memory = PyObject_GetAttr(object, names.data);
    bool valid = memory && integer_attribute(memory, names.ptr, &address) == 0 &&
                 integer_attribute(memory, names.device_id, &device) == 0;
    Py_XDECREF(memory);
    if (!valid) return -1;
    array->data = (uint64_t)address;
    array->device = (int)device;
    return 0;
}

/* CuPy builds `shape` and `strides` anew for each reader, so they are asked for only if need be. */
static int read_shape(Call *call, Value *value, PyObject *object, bool direct) {
    int64_t ndim = 0;
    if (direct && integer_attribute(object, names.ndim, &ndim) < 0) return -1;
    if (ndim == 1)
        return begin_array(call, value, 1) < 0
                   ? -1
                   : integer_attribute(object, names.size, value->array.shape);
    PyObject *shape = PyObject_GetAttr(object, names.shape);
    bool valid = shape && begin_array(call, value, PyTuple_Size(shape)) == 0 &&
                 to_integers(shape, value->array.shape, value->array.ndim) == 0;
    Py_XDECREF(shape);
    return valid ? 0 : -1;
}

/* Returns 1 if it read them, and 0 if they follow from the shape. */
static int read_strides(Array *array, PyObject *object, bool direct) {
    for (int axis = 0; axis < array->ndim; axis++)
        direct &= array->shape[axis] > 1; /* else even a contiguous array may have any stride */
    if (direct) {
        PyObject *contiguous = PyObject_GetAttr(object, names._c_contiguous);
        Py_XDECREF(contiguous);
        if (!contiguous || contiguous == Py_True) return contiguous ? 0 : -1;
    }
    PyObject *strides = PyObject_GetAttr(object, names.strides);
    bool valid = strides && to_integers(strides, array->strides, array->ndim) == 0;
    Py_XDECREF(strides);
    return valid ? 1 : -1;
}

int read_cupy(Call *call, Value *value, PyObject *object, const Reader *reader) {
    Array *array = &value->array;
    int has_strides;
    if (read_shape(call, value, object, reader->direct) < 0 ||
        (has_strides = read_strides(array, object, reader->direct)) < 0 ||
        read_memory(array, object) < 0 || read_dtype(value, object) < 0 ||
        read_stream_of_device(call, array, reader->helpers[HELP_STREAM]) < 0)
        return -1;
    return measure_array(call, value, has_strides);
}
