/* Numba's device arrays. Their interface runs Python, so read what Numba's own launcher reads. */
#include "readers.h"

/* An attribute that is a number, or that int() makes one of. None is 0. */
static int read_handle(PyObject *object, PyObject *name, uint64_t *handle) {
    PyObject *attribute = PyObject_GetAttr(object, name);
    if (!attribute) return -1;
    PyObject *number = attribute == Py_None ? PyLong_FromLong(0) : PyNumber_Long(attribute);
    Py_DECREF(attribute);
    if (!number) return -1;
    *handle = PyLong_AsUnsignedLong(number);
    Py_DECREF(number);
    return UNLIKELY(*handle == UINT64_MAX) && PyErr_Occurred() ? -1 : 0;
}

static int read_directly(Call *call, Value *value, PyObject *object) {
    Array *array = &value->array;
    uint64_t stream = 0;
    PyObject *shape = PyObject_GetAttr(object, names.shape);
    PyObject *strides = shape ? PyObject_GetAttr(object, names.strides) : NULL;
    PyObject *view = strides ? PyObject_GetAttr(object, names._strided_memory_view_shim) : NULL;
    bool failed = !view || begin_array(call, value, PyTuple_Size(shape)) < 0 ||
                  to_integers(shape, array->shape, array->ndim) < 0 ||
                  to_integers(strides, array->strides, array->ndim) < 0 ||
                  read_handle(view, names.ptr, &array->data) < 0 ||
                  read_handle(object, names.stream, &stream) < 0 || read_dtype(value, object) < 0;
    Py_XDECREF(shape);
    Py_XDECREF(strides);
    Py_XDECREF(view);
    if (failed) return -1;
    array->stream = stream_from_handle(stream);
    array->has_stream = array->unlocated = true;
    return measure_array(call, value, true);
}

int read_numba(Call *call, Value *value, PyObject *object, const Reader *reader) {
    if (reader->direct) return read_directly(call, value, object);
    PyObject *interface = PyObject_GetAttr(object, names.__cuda_array_interface__);
    return hold(call, interface) < 0 ? -1 : read_interface(call, value, object, interface, true);
}
