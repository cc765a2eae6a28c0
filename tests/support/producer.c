/* The C half of the imitated array libraries: DLPack capsules and exchange tables.
 * It is compiled against the real dlpack.h, so it shares no declaration with the launcher. */
#include <Python.h>
#include <dlpack.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RANK = 16 };

typedef struct {
    union {
        DLManagedTensor legacy;
        DLManagedTensorVersioned versioned;
    };
    PyObject *owner;
    int64_t shape[MAX_RANK], strides[MAX_RANK];
} Export;

static long exported, deleted;

static int64_t *copy_tuple(PyObject *tuple, int64_t *values) {
    if (tuple == Py_None) return NULL;
    for (Py_ssize_t axis = 0; axis < PyTuple_Size(tuple); axis++)
        values[axis] = PyLong_AsLongLong(PyTuple_GetItem(tuple, axis));
    return values;
}

/* Fills `tensor` from the tuple that `owner.describe()` returns. */
static int describe(PyObject *owner, Export *export, DLTensor *tensor, uint64_t *flags) {
    PyObject *fields = PyObject_CallMethod(owner, "describe", NULL), *shape, *strides;
    int parsed =
        fields && PyArg_ParseTuple(fields, "KK(ii)(BBH)iOOK", &tensor->data, &tensor->byte_offset,
                                   &tensor->device.device_type, &tensor->device.device_id,
                                   &tensor->dtype.code, &tensor->dtype.bits, &tensor->dtype.lanes,
                                   &tensor->ndim, &shape, &strides, flags);
    if (parsed) {
        tensor->shape = copy_tuple(shape, export->shape);
        tensor->strides = copy_tuple(strides, export->strides);
    }
    Py_XDECREF(fields);
    return parsed ? 0 : -1;
}

static void release(Export *export) {
    PyGILState_STATE state = PyGILState_Ensure();
    deleted++;
    Py_DECREF(export->owner);
    PyGILState_Release(state);
    free(export);
}

static void delete_legacy(DLManagedTensor *managed) { release((Export *)managed); }
static void delete_versioned(DLManagedTensorVersioned *managed) { release((Export *)managed); }

/* Major version 0 makes the struct from before versions. */
static Export *make_export(PyObject *owner, unsigned major) {
    Export *export = calloc(1, sizeof *export);
    uint64_t flags;
    DLTensor *tensor = major ? &export->versioned.dl_tensor : &export->legacy.dl_tensor;
    if (describe(owner, export, tensor, &flags) < 0) {
        free(export);
        return NULL;
    }
    if (major) {
        export->versioned.version = (DLPackVersion){major, 1};
        export->versioned.flags = flags;
        export->versioned.deleter = delete_versioned;
    } else {
        export->legacy.deleter = delete_legacy;
    }
    export->owner = Py_NewRef(owner);
    exported++;
    return export;
}

static void drop_unless_taken(PyObject *capsule) {
    const char *name = PyCapsule_GetName(capsule);
    if (strncmp(name, "used_", 5) != 0) release(PyCapsule_GetPointer(capsule, name));
}

static PyObject *capsule(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner;
    unsigned major;
    Export *export =
        PyArg_ParseTuple(args, "OI", &owner, &major) ? make_export(owner, major) : NULL;
    if (!export) return NULL;
    return PyCapsule_New(export, major ? "dltensor_versioned" : "dltensor", drop_unless_taken);
}

/* ---- The exchange table ---- */

static PyObject *current_stream;

static int managed_from_py(void *owner, DLManagedTensorVersioned **managed) {
    return (*managed = (DLManagedTensorVersioned *)make_export(owner, 1)) ? 0 : -1;
}

/* Each call overwrites the last one's shape and strides, which were only lent. */
static int tensor_from_py(void *owner, DLTensor *tensor) {
    static Export lent;
    return describe(owner, &lent, tensor, &(uint64_t){0});
}

static int work_stream(DLDeviceType type, int32_t device, void **stream) {
    PyObject *handle = PyObject_CallFunction(current_stream, "i", (int)device);
    if (!handle) return -1;
    *stream = type == kDLCPU ? NULL : PyLong_AsVoidPtr(handle);
    Py_DECREF(handle);
    return 0;
}

static PyObject *exchange_table(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *get_stream, *older;
    unsigned major;
    if (!PyArg_ParseTuple(args, "OIO", &get_stream, &major, &older)) return NULL;
    current_stream = Py_NewRef(get_stream);
    DLPackExchangeAPI *table = calloc(1, sizeof *table); /* lives for the process, by protocol */
    table->header.version = (DLPackVersion){major, 3};
    if (older != Py_None)
        table->header.prev_api = PyCapsule_GetPointer(older, "dlpack_exchange_api");
    if (major == 1) {
        table->managed_tensor_from_py_object_no_sync = managed_from_py;
        table->dltensor_from_py_object_no_sync = tensor_from_py;
        table->current_work_stream = work_stream;
    }
    return PyCapsule_New(table, "dlpack_exchange_api", NULL);
}

static PyObject *counts(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return Py_BuildValue("ll", exported, deleted);
}

static PyMethodDef functions[] = {
    {"capsule", capsule, METH_VARARGS, "capsule(array, major): export the array."},
    {"exchange_table", exchange_table, METH_VARARGS, "exchange_table(get_stream, major, older)"},
    {"counts", counts, METH_NOARGS, "How many tensors were exported, and how many deleted."},
    {0},
};

PyMODINIT_FUNC PyInit_producer(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "producer",
                                 .m_methods = functions};
    return PyModule_Create(&module);
}
