/* The references and buffers that last as long as a call. */
#include "bridge.h"

Names names;

typedef struct Held {
    struct Held *next; /* an older one */
    PyObject *object;  /* or NULL, and then a buffer follows */
    Py_buffer buffer[];
} Held;

int hold(Call *call, PyObject *object) {
    Held *held = object ? take(call, sizeof *held) : NULL;
    if (!held) {
        Py_XDECREF(object);
        return -1;
    }
    *held = (Held){call->held, object};
    call->held = held;
    return 0;
}

Py_buffer *hold_buffer(Call *call, PyObject *object, int flags) {
    Held *held = take(call, sizeof *held + sizeof(Py_buffer));
    if (!held || PyObject_GetBuffer(object, held->buffer, flags) < 0) return NULL;
    *held = (Held){call->held, NULL};
    call->held = held;
    return held->buffer;
}

void release_held(Call *call) {
    /* A producer's destructor may be Python code, which must not see our exception. */
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    Py_XDECREF(call->exports);
    for (Held *held = call->held; held; held = held->next) {
        if (held->object)
            Py_DECREF(held->object);
        else
            PyBuffer_Release(held->buffer);
    }
    PyErr_Restore(type, error, traceback);
}

PyObject *tuple_of(const int64_t *numbers, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (!number || PyTuple_SetItem(tuple, i, number) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

void free_instance(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF((PyObject *)type);
}
