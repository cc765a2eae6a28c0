/* Reading a Python object into a Value. */
#include "readers.h"

static int read_object(Call *call, Value *value, PyObject *object, int wrappers);

int optional_attribute(PyObject *object, PyObject *name, PyObject **result) {
    if ((*result = PyObject_GetAttr(object, name))) return 0;
    if (!PyErr_ExceptionMatches(PyExc_AttributeError)) return -1;
    PyErr_Clear();
    return 0;
}

/* `object` is an int. */
static void read_int(Value *value, PyObject *object) {
    int overflow;
    long long small = PyLong_AsLongLongAndOverflow(object, &overflow);
    value->kind = VALUE_INT;
    value->integer.bits = (uint64_t)small;
    value->integer.negative = overflow ? overflow < 0 : small < 0;
    value->integer.huge = overflow < 0;
    if (UNLIKELY(overflow > 0)) {
        value->integer.bits = PyLong_AsUnsignedLongLong(object);
        value->integer.huge = PyErr_Occurred() != NULL;
        PyErr_Clear();
    }
    if (UNLIKELY(value->integer.huge)) {
        double rounded = PyLong_AsDouble(object);
        value->integer.rounded = PyErr_Occurred() ? HUGE_VAL : rounded;
        PyErr_Clear();
    }
}

static int read_index(Value *value, PyObject *object) {
    PyObject *index = PyNumber_Index(object);
    if (!index) return -1;
    read_int(value, index);
    Py_DECREF(index);
    return 0;
}

static int read_bool(Value *value, PyObject *object) {
    int truth = PyObject_IsTrue(object);
    value->kind = VALUE_BOOL;
    value->integer.bits = (uint64_t)truth;
    value->integer.negative = value->integer.huge = false;
    return truth < 0 ? -1 : 0;
}

static int read_float(Value *value, PyObject *object) {
    value->kind = VALUE_FLOAT;
    value->number.real = PyFloat_AsDouble(object);
    value->number.imag = 0;
    return value->number.real == -1 && PyErr_Occurred() ? -1 : 0;
}

static int read_complex(Value *value, PyObject *object) {
    PyObject *number = PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, object, NULL);
    if (!number) return -1;
    value->kind = VALUE_COMPLEX;
    value->number.real = PyComplex_RealAsDouble(number);
    value->number.imag = PyComplex_ImagAsDouble(number);
    Py_DECREF(number);
    return 0;
}

static int read_time(Call *call, Value *value, PyObject *object) {
    int64_t size;
    Py_buffer *buffer = hold_buffer(call, object, PyBUF_SIMPLE);
    PyObject *dtype = buffer ? PyObject_GetAttr(object, names.dtype) : NULL;
    if (hold(call, dtype) < 0 || element_of_dtype(dtype, &value->element, &size) < 0) return -1;
    if (buffer->len == sizeof value->integer.bits) {
        value->kind = VALUE_TIME;
        memcpy(&value->integer.bits, buffer->buf, sizeof value->integer.bits);
    }
    return 0;
}

static int read_tuple(Call *call, Value *value, PyObject *object) {
    int depth = 0;
    for (const Value *outer = value->parent; outer; outer = outer->parent) depth++;
    Py_ssize_t size = PyTuple_Size(object);
    call->tuple_members += size;
    if (depth >= MAX_NESTING || call->tuple_members > MAX_MEMBERS)
        return refuse(call, value, "huge_tuple", "(ii)", MAX_MEMBERS, MAX_NESTING);
    value->kind = VALUE_TUPLE;
    value->tuple.size = (int)size;
    if (!(value->tuple.items = take(call, (size_t)size * sizeof(Value)))) return -1;
    for (int i = 0; i < size; i++)
        if (read_value(call, &value->tuple.items[i], PyTuple_GetItem(object, i), value, i) < 0)
            return -1;
    return 0;
}

/* Whether to prefer the producer's DLPack export: before version 3 the interface has no stream. */
static bool lacks_stream(PyObject *interface) {
    PyObject *version = PyDict_Check(interface) ? PyDict_GetItem(interface, names.version) : NULL;
    int overflow;
    return version && PyLong_Check(version) && PyLong_AsLongAndOverflow(version, &overflow) < 3;
}

/* Any instance may have the CUDA Array Interface, so that is never decided for a whole type. */
static int read_protocols(Call *call, Value *value, PyObject *object, const Reader *reader) {
    PyObject *interface, *exporter = NULL;
    if (optional_attribute(object, names.__cuda_array_interface__, &interface) < 0) return -1;
    if (interface && hold(call, interface) < 0) return -1;
    if (!interface && reader->kind == READ_NUMPY) return read_numpy(call, value, object);
    if (!interface || lacks_stream(interface)) {
        if (optional_attribute(object, names.__dlpack__, &exporter) < 0) return -1;
        if (exporter) {
            Py_DECREF(exporter);
            /* An old capsule says neither that the array is read-only, nor that it has a mask. */
            Access access = WRITABLE;
            if (interface && read_interface_access(call, value, interface, &access) < 0) return -1;
            return read_dlpack(call, value, object, access);
        }
    }
    if (interface) return read_interface(call, value, object, interface, false);
    if (PyObject_CheckBuffer(object)) return read_buffer(call, value, object);
    if (PyIndex_Check(object)) {
        value->element = ELEMENT(DL_INT, 64);
        return read_index(value, object);
    }
    return 0;
}

static int read_wrapped(Call *call, Value *value, PyObject *inner, int wrappers) {
    if (hold(call, inner) < 0) return -1;
    return wrappers < MAX_NESTING ? read_object(call, value, inner, wrappers + 1) : 0;
}

static int read_with(Call *call, Value *value, PyObject *object, Reader *reader, int wrappers) {
    PyObject *helper = reader->helpers[HELP_MAIN];
    value->element = reader->element;
    switch (reader->kind) {
    case READ_TORCH: return read_torch(call, value, object, reader);
    case READ_CUPY: return read_cupy(call, value, object, reader);
    case READ_VIEW: return read_view(call, value, object);
    case READ_EXCHANGE: return read_exchange(call, value, object, reader);
    case READ_IMMUTABLE: return read_dlpack(call, value, object, IMMUTABLE);
    case READ_XLA_BUFFER: /* it does not know XLA's stream, and a write on any other would race */
        if (read_dlpack(call, value, object, WRITABLE) < 0) return -1;
        if (!value->array.on_host && !call->launch.config.explicit_stream)
            value->array.access = IMMUTABLE;
        return 0;
    case READ_NUMPY:
        if ((PyObject *)Py_TYPE(object) == helper) return read_numpy(call, value, object);
        return read_protocols(call, value, object, reader);
    case READ_NUMBA: return read_numba(call, value, object, reader);
    case READ_PROTOCOLS: return read_protocols(call, value, object, reader);
    case READ_BOOL: return read_bool(value, object);
    case READ_INT: return read_index(value, object);
    case READ_FLOAT: return read_float(value, object);
    case READ_COMPLEX: return read_complex(value, object);
    case READ_TIME: return read_time(call, value, object);
    case READ_TUPLE: return read_tuple(call, value, object);
    case READ_ENUM:
        value->enum_value = PyObject_GetAttr(object, names._value_);
        return read_wrapped(call, value, value->enum_value, wrappers);
    case READ_UNWRAP:
    case READ_INPUT:
    case READ_CONSTANT:
        if (read_wrapped(call, value, PyObject_CallFunctionObjArgs(helper, object, NULL), wrappers))
            return -1;
        if (reader->kind == READ_INPUT && value->kind == VALUE_ARRAY)
            value->array.input_only = true;
        if (reader->kind == READ_CONSTANT && value->kind == VALUE_ARRAY)
            value->array.access = READ_ONLY;
        return 0;
    case READ_STREAM: break;
    }
    return 0;
}

static int read_object(Call *call, Value *value, PyObject *object, int wrappers) {
    PyTypeObject *type = Py_TYPE(object);
    if (type == &PyFloat_Type) {
        value->element = ELEMENT(DL_FLOAT, 64);
        return read_float(value, object);
    }
    if (type == &PyLong_Type) {
        value->element = ELEMENT(DL_INT, 64);
        read_int(value, object);
        return 0;
    }
    if (object == Py_None) {
        value->kind = VALUE_NONE;
        return 0;
    }
    Reader *reader = reader_of(type);
    if (!reader) return -1;
    int result = read_with(call, value, object, reader, wrappers);
    Py_DECREF((PyObject *)reader);
    return result;
}

int read_value(Call *call, Value *value, PyObject *object, const Value *parent, int position) {
    value->object = object;
    value->parent = parent;
    value->position = position;
    value->kind = VALUE_UNKNOWN;
    value->enum_value = NULL;
    value->defaulted = value->written = false;
    return UNLIKELY(read_object(call, value, object, 0) < 0) ? blame(call, value) : 0;
}
