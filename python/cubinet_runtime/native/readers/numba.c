/* Numba's device arrays. */
#include "readers.h"

/* The array's View, which elements.py makes at its first launch and keeps among its attributes. */
static PyObject *view_of(PyObject *object, const Reader *reader) {
    PyObject *view;
    if (optional_attribute(object, reader->helpers[HELP_STREAM], &view) < 0) return NULL;
    if (!view) view = PyObject_CallFunctionObjArgs(reader->helpers[HELP_MAIN], object, NULL);
    if (!view || Py_IS_TYPE(view, view_type)) return view;
    Py_DECREF(view);
    return PyErr_Format(PyExc_TypeError, "%R is not a View", reader->helpers[HELP_STREAM]);
}

/* Like Numba's launcher, describe an array once, and take it to be in reach of the context. */
static int read_as_numba_does(Call *call, Value *value, PyObject *object, const Reader *reader) {
    PyObject *view = view_of(object, reader);
    if (hold(call, view) < 0 || read_view(call, value, view) < 0) return -1;
    PyObject *stream = PyObject_GetAttr(object, names.stream);
    PyObject *number = stream ? PyNumber_Long(stream) : NULL;
    uint64_t handle = number ? PyLong_AsUnsignedLong(number) : UINT64_MAX;
    Py_XDECREF(stream);
    Py_XDECREF(number);
    value->array.device = ANY_DEVICE;
    value->array.stream = stream_from_handle(handle);
    value->array.has_stream = true;
    return UNLIKELY(handle == UINT64_MAX) && PyErr_Occurred() ? -1 : 0;
}

int read_numba(Call *call, Value *value, PyObject *object, const Reader *reader) {
    if (call->routed && reader->direct) return read_as_numba_does(call, value, object, reader);
    PyObject *interface = PyObject_GetAttr(object, names.__cuda_array_interface__);
    return hold(call, interface) < 0 ? -1 : read_interface(call, value, object, interface, true);
}
