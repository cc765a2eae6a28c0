/* View: a base class for arrays whose description is fixed, so that a launch only copies it. */
#include "readers.h"

#include <structmember.h>

typedef struct {
    PyObject_HEAD
    unsigned long long address;
    long long element;
    long long itemsize;
    long long stream; /* -1 for none */
    int device;       /* -1 for host memory */
    int ndim;
    char read_only;
    char escaped;        /* its pool need not hear again that it is used on another stream */
    int64_t *dimensions; /* the shape, then the strides */
    Array measured;      /* by its first launch; until then its `shape` is NULL */
} View;

PyTypeObject *view_type;

static COLD int measure_view(Call *call, Value *value, View *view) {
    Array *array = &value->array;
    *array = (Array){
        .data = view->address,
        .itemsize = view->itemsize,
        .shape = view->dimensions,
        .strides = view->dimensions + view->ndim,
        .view = view,
        .ndim = view->ndim,
        .device = view->device < 0 ? ANY_DEVICE : view->device,
        .access = view->read_only ? READ_ONLY : WRITABLE,
        .on_host = view->device < 0,
    };
    if (measure_array(call, value, true) < 0) return -1;
    view->measured = *array;
    return 0;
}

int read_view(Call *call, Value *value, PyObject *object) {
    View *view = (View *)object;
    if (UNLIKELY(!view->dimensions)) return 0;
    if (UNLIKELY(!view->measured.shape) && measure_view(call, value, view) < 0) return -1;
    list_array(&call->launch, value);
    value->element = view->element;
    value->array = view->measured;
    value->array.has_stream = view->stream >= 0 && view->device >= 0;
    value->array.stream = stream_from_handle((uint64_t)view->stream);
    *(view->device < 0 ? &call->launch.any_on_host : &call->launch.any_on_device) = true;
    return 0;
}

/* Tell the array's pool, through Region._escape, of a use that its own stream does not wait for. */
int note_view_escape(PyObject *object, Stream stream, bool captured) {
    View *view = (View *)object;
    if (!captured && (view->escaped || stream_from_handle((uint64_t)view->stream))) return 0;
    PyObject *method;
    if (optional_attribute(object, names._escape, &method) < 0) return -1;
    if (!method) return 0;
    PyObject *done = PyObject_CallFunction(method, "N", PyLong_FromVoidPtr(captured ? stream : 0));
    Py_DECREF(method);
    Py_XDECREF(done);
    view->escaped = done != NULL;
    return done ? 0 : -1;
}

static int view_init(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"address", "shape",  "strides",   "element",
                               "device",  "stream", "read_only", NULL};
    View *view = (View *)self;
    PyObject *shape, *strides;
    int read_only = 0;
    if (view->dimensions) {
        PyErr_SetString(PyExc_TypeError, "an array is described only once");
        return -1;
    }
    view->stream = -1;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "KO!O!(LL)i|Lp", keywords, &view->address,
                                     &PyTuple_Type, &shape, &PyTuple_Type, &strides, &view->element,
                                     &view->itemsize, &view->device, &view->stream, &read_only))
        return -1;
    Py_ssize_t ndim = PyTuple_Size(shape);
    if (ndim > MAX_RANK || PyTuple_Size(strides) != ndim) {
        PyErr_Format(PyExc_ValueError, "an array has one stride for each of at most %d axes",
                     MAX_RANK);
        return -1;
    }
    int64_t *dimensions = PyMem_Malloc(2 * (size_t)ndim * sizeof *dimensions);
    if (!dimensions) {
        PyErr_NoMemory();
        return -1;
    }
    for (Py_ssize_t i = 0; i < 2 * ndim; i++) {
        dimensions[i] = PyLong_AsLongLong(PyTuple_GetItem(i < ndim ? shape : strides, i % ndim));
        if (dimensions[i] == -1 && PyErr_Occurred()) {
            PyMem_Free(dimensions);
            return -1;
        }
    }
    view->dimensions = dimensions;
    view->ndim = (int)ndim;
    view->read_only = (char)read_only;
    return 0;
}

static void view_dealloc(PyObject *self) {
    PyMem_Free(((View *)self)->dimensions);
    free_instance(self);
}

static PyMemberDef view_members[] = {
    {"_address", T_ULONGLONG, offsetof(View, address), READONLY, NULL},
    {"_device", T_INT, offsetof(View, device), READONLY, NULL},
    {"_stream", T_LONGLONG, offsetof(View, stream), 0, NULL},
    {"_read_only", T_BOOL, offsetof(View, read_only), READONLY, NULL},
    {NULL, 0, 0, 0, NULL},
};

static PyType_Slot view_slots[] = {
    {Py_tp_new, PyType_GenericNew},
    {Py_tp_init, view_init},
    {Py_tp_dealloc, view_dealloc},
    {Py_tp_members, view_members},
    {0, NULL},
};

PyType_Spec view_spec = {
    .name = "cubinet.View",
    .basicsize = sizeof(View),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots = view_slots,
};
