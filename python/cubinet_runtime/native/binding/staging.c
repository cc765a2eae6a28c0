/* The C side of staging.py, which copies host arrays to the GPU and back. */
#include "binding.h"

static bool needs_copy(const Value *value) { return value->array.on_host && value->array.count; }

static PyObject *describe_host_array(const Value *value) {
    const Array *array = &value->array;
    return Py_BuildValue("(KKKiOLNN)", (unsigned long long)(array->data - (uint64_t)array->below),
                         (unsigned long long)(array->data + (uint64_t)array->above),
                         (unsigned long long)array->data, array->alignment,
                         value->written && !array->input_only ? Py_True : Py_False,
                         (long long)array->itemsize, tuple_of(array->shape, array->ndim),
                         tuple_of(array->strides, array->ndim));
}

/* Copy the host arrays in and point their values at the copies. Returns a hook to finish. */
PyObject *stage_host_arrays(Call *call) {
    PyObject *arrays = PyList_New(0);
    if (hold(call, arrays) < 0) return NULL;
    for (const Value *value = call->launch.arrays; value; value = value->next_array) {
        if (!needs_copy(value)) continue;
        PyObject *array = describe_host_array(value);
        if (hold(call, array) < 0 || PyList_Append(arrays, array) < 0) return NULL;
    }
    PyObject *answer =
        policy("staging", "stage", "(ON)", arrays, PyLong_FromVoidPtr(call->launch.stream));
    if (!answer) return NULL;
    Py_ssize_t next = 1;
    for (Value *value = call->launch.arrays; value; value = value->next_array)
        if (needs_copy(value))
            value->array.data = PyLong_AsUnsignedLongLongMask(PyTuple_GetItem(answer, next++));
    PyObject *transfer = Py_NewRef(PyTuple_GetItem(answer, 0));
    Py_DECREF(answer);
    return transfer;
}

typedef struct {
    int64_t shape[MAX_RANK], strides[MAX_RANK], itemsize;
    int ndim;
} Layout;

static void copy_axis(char *target, const char *source, const Layout *layout, int axis) {
    if (axis == layout->ndim) {
        memcpy(target, source, (size_t)layout->itemsize);
        return;
    }
    int64_t stride = layout->strides[axis];
    if (axis == layout->ndim - 1 && stride == layout->itemsize) {
        memcpy(target, source, (size_t)(stride * layout->shape[axis]));
        return;
    }
    for (int64_t i = 0; i < layout->shape[axis]; i++)
        copy_axis(target + i * stride, source + i * stride, layout, axis + 1);
}

PyObject *copy_elements(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long target;
    long long offset, itemsize;
    Py_buffer source;
    PyObject *shape, *strides;
    if (!PyArg_ParseTuple(args, "Ky*LLO!O!", &target, &source, &offset, &itemsize, &PyTuple_Type,
                          &shape, &PyTuple_Type, &strides))
        return NULL;
    Layout layout = {.itemsize = itemsize, .ndim = (int)Py_MIN(PyTuple_Size(shape), MAX_RANK)};
    for (int axis = 0; axis < layout.ndim; axis++) {
        layout.shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
        layout.strides[axis] = PyLong_AsLongLong(PyTuple_GetItem(strides, axis));
    }
    bool valid = !PyErr_Occurred();
    Py_BEGIN_ALLOW_THREADS
    if (valid) copy_axis((char *)(uintptr_t)target, (const char *)source.buf + offset, &layout, 0);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&source);
    return valid ? Py_NewRef(Py_None) : NULL;
}
