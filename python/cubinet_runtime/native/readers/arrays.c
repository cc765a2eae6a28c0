/* Reading arrays through Python attributes and buffers. */
#include "readers.h"

/* Make `value` an array with room for its shape and strides. */
int begin_array(Call *call, Value *value, Py_ssize_t ndim) {
    if (UNLIKELY(ndim < 0 || ndim > MAX_RANK))
        return refuse(call, value, "rank", "(ni)", ndim, MAX_RANK);
    int64_t *shape = take(call, 2 * (size_t)ndim * sizeof *shape);
    if (!shape) return -1;
    if (value->kind != VALUE_ARRAY) {
        list_array(&call->launch, value);
        value->array = (Array){.device = ANY_DEVICE};
    }
    value->array.ndim = (int)ndim;
    value->array.shape = shape;
    value->array.strides = shape + ndim;
    return 0;
}

static inline int to_integer(PyObject *object, int64_t *result) {
    *result = PyLong_AsLongLong(object);
    return UNLIKELY(*result == -1) && PyErr_Occurred() ? -1 : 0;
}

static inline int to_address(PyObject *object, uint64_t *result) {
    PyObject *index = PyNumber_Index(object);
    if (!index) return -1;
    *result = PyLong_AsUnsignedLong(index);
    Py_DECREF(index);
    return UNLIKELY(*result == UINT64_MAX) && PyErr_Occurred() ? -1 : 0;
}

int to_integers(PyObject *tuple, int64_t *results, int count) {
    for (int i = 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, i);
        if (!item || to_integer(item, &results[i]) < 0) return -1;
    }
    return 0;
}

int read_dtype(Value *value, PyObject *object) {
    PyObject *dtype = PyObject_GetAttr(object, names.dtype);
    if (!dtype) return -1;
    int result = element_of_dtype(dtype, &value->element, &value->array.itemsize);
    Py_DECREF(dtype);
    return result;
}

static int begin_from_buffer(Call *call, Value *value, const Py_buffer *buffer) {
    if (!buffer || begin_array(call, value, buffer->ndim) < 0) return -1;
    Array *array = &value->array;
    array->data = (uintptr_t)buffer->buf;
    array->on_host = true;
    array->access = buffer->readonly ? READ_ONLY : WRITABLE;
    for (int axis = 0; axis < array->ndim; axis++) {
        array->shape[axis] = buffer->shape[axis];
        array->strides[axis] = buffer->strides ? buffer->strides[axis] : 0;
    }
    return 0;
}

/* The dtype says more than a buffer's format can: times, and the offsets of fields. */
int read_numpy(Call *call, Value *value, PyObject *object) {
    const Py_buffer *buffer = hold_buffer(call, object, PyBUF_STRIDES);
    if (begin_from_buffer(call, value, buffer) < 0 || read_dtype(value, object) < 0) return -1;
    return measure_array(call, value, buffer->strides != NULL);
}

int read_buffer(Call *call, Value *value, PyObject *object) {
    const Py_buffer *buffer = hold_buffer(call, object, PyBUF_RECORDS_RO);
    if (begin_from_buffer(call, value, buffer) < 0) return -1;
    PyObject *format =
        PyUnicode_FromFormat("%zd %s", buffer->itemsize, buffer->format ? buffer->format : "B");
    if (hold(call, format) < 0 ||
        element_of_text(format, "from_format", &value->element, &value->array.itemsize) < 0)
        return -1;
    return measure_array(call, value, buffer->strides != NULL);
}

static int malformed(Call *call, Value *value, const char *key) {
    if (call->refused || (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))) return -1;
    return refuse(call, value, "malformed_interface", "(s)", key);
}

/* The entry as a tuple that lasts for the call, or NULL if it is neither a tuple nor a list. */
static PyObject *tuple_entry(Call *call, PyObject *interface, PyObject *key) {
    PyObject *entry = PyDict_GetItem(interface, key);
    if (!entry || !(PyTuple_Check(entry) || PyList_Check(entry))) return NULL;
    PyObject *tuple = PySequence_Tuple(entry);
    return hold(call, tuple) < 0 ? NULL : tuple;
}

static bool has_entry(PyObject *interface, PyObject *key) {
    PyObject *entry = PyDict_GetItem(interface, key);
    return entry && entry != Py_None;
}

static int read_interface_type(Call *call, Value *value, PyObject *object, PyObject *interface) {
    Element *element = &value->element;
    int64_t *itemsize = &value->array.itemsize;
    PyObject *typestr = PyDict_GetItem(interface, names.typestr), *dtype;
    if (!typestr || !PyUnicode_Check(typestr) || PyUnicode_GetLength(typestr) < 3 ||
        hold(call, Py_NewRef(typestr)) < 0)
        return -1;
    if (PyUnicode_ReadChar(typestr, 1) != 'V')
        return element_of_text(typestr, "from_typestr", element, itemsize);

    /* Numba gives no `descr` for its records, and bfloat16 has no typestr of its own. */
    if (optional_attribute(object, names.dtype, &dtype) < 0) return -1;
    if (dtype) return hold(call, dtype) < 0 ? -1 : element_of_dtype(dtype, element, itemsize);
    PyObject *descr = PyDict_GetItem(interface, names.descr);
    PyObject *pair = policy("elements", "from_descr", "(OO)", typestr, descr ? descr : Py_None);
    return hold(call, pair) < 0 ? -1 : unpack_element(pair, element, itemsize);
}

/* Whether the interface allows writes. A masked array is refused. */
int read_interface_access(Call *call, Value *value, PyObject *interface, Access *access) {
    if (has_entry(interface, names.mask)) return refuse(call, value, "masked", "()");
    PyObject *data = tuple_entry(call, interface, names.data);
    int read_only;
    if (!data || PyTuple_Size(data) != 2 ||
        (read_only = PyObject_IsTrue(PyTuple_GetItem(data, 1))) < 0)
        return malformed(call, value, "data");
    *access = read_only ? READ_ONLY : WRITABLE;
    return 0;
}

/* Numba's interface calls a broadcast array contiguous, and for the default stream gives None or
 * the forbidden 0. */
int read_interface(Call *call, Value *value, PyObject *object, PyObject *interface, bool numba) {
    Array *array = &value->array;
    if (!PyDict_Check(interface))
        return refuse(call, value, "interface_type", "(O)", Py_TYPE(interface));
    PyObject *version = PyDict_GetItem(interface, names.version);
    if (!version || !PyLong_Check(version)) return malformed(call, value, "version");

    PyObject *shape = tuple_entry(call, interface, names.shape);
    if (!shape || begin_array(call, value, PyTuple_Size(shape)) < 0 ||
        to_integers(shape, array->shape, array->ndim) < 0)
        return malformed(call, value, "shape");

    bool has_strides = numba || has_entry(interface, names.strides);
    if (has_strides) {
        PyObject *strides = numba ? PyObject_GetAttr(object, names.strides)
                                  : tuple_entry(call, interface, names.strides);
        if (!strides || (numba && hold(call, strides) < 0) ||
            PyTuple_Size(strides) != array->ndim ||
            to_integers(strides, array->strides, array->ndim) < 0)
            return malformed(call, value, "strides");
    }

    if (read_interface_access(call, value, interface, &array->access) < 0) return -1;
    PyObject *data = tuple_entry(call, interface, names.data);
    if (!data || PyTuple_Size(data) != 2 || to_address(PyTuple_GetItem(data, 0), &array->data) < 0)
        return malformed(call, value, "data");

    if (read_interface_type(call, value, object, interface) < 0)
        return malformed(call, value, "typestr");

    if (UNLIKELY(has_entry(interface, names.cubinet_on_host))) { /* see host/protocols.py */
        array->on_host = true;
        return measure_array(call, value, has_strides);
    }
    array->has_stream = numba;
    if (has_entry(interface, names.stream)) {
        uint64_t handle;
        if (to_address(PyDict_GetItem(interface, names.stream), &handle) < 0 || !(handle || numba))
            return malformed(call, value, "stream");
        array->stream = stream_from_handle(handle);
        array->has_stream = true;
    }
    array->unlocated = true;
    return measure_array(call, value, has_strides);
}
