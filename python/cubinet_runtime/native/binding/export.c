/* What the host API cannot do in Python: make DLPack capsules, and reach the memory of buffers. */
#include "binding.h"

#include <stdlib.h>

/* The shape and strides follow the tensor, whose `manager` is the array that owns the memory. */
typedef struct {
    union {
        LegacyTensor legacy;
        VersionedTensor versioned;
    };
    int64_t dimensions[];
} Export;

/* A consumer may call a deleter from any thread, and even once the interpreter has gone. */
static void release(void *export, PyObject *owner) {
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(owner);
        PyGILState_Release(state);
    }
    free(export);
}

static void delete_legacy(LegacyTensor *tensor) { release(tensor, tensor->manager); }

static void delete_versioned(VersionedTensor *tensor) { release(tensor, tensor->manager); }

/* A consumer renames the capsule when it takes the tensor over. */
static void destroy_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor"))
        delete_legacy(PyCapsule_GetPointer(capsule, "dltensor"));
    else if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        delete_versioned(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
}

static int read_integers(PyObject *tuple, int64_t *results, Py_ssize_t count) {
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, i);
        if (!item || ((results[i] = PyLong_AsLongLong(item)) == -1 && PyErr_Occurred())) return -1;
    }
    return 0;
}

PyObject *export_tensor(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner, *shape, *strides;
    unsigned long long address, flags;
    int versioned;
    Tensor tensor = {.lanes = 1};
    if (!PyArg_ParseTuple(args, "OK(ii)(bb)O!O!pK", &owner, &address, &tensor.device_type,
                          &tensor.device_id, &tensor.code, &tensor.bits, &PyTuple_Type, &shape,
                          &PyTuple_Type, &strides, &versioned, &flags))
        return NULL;
    Py_ssize_t ndim = PyTuple_Size(shape);
    Export *export = malloc(sizeof *export + 2 * (size_t)ndim * sizeof(int64_t));
    if (!export) return PyErr_NoMemory();
    tensor.data = (void *)(uintptr_t)address;
    tensor.ndim = (int32_t)ndim;
    tensor.shape = export->dimensions;
    tensor.strides = export->dimensions + ndim;
    if (versioned)
        export->versioned =
            (VersionedTensor){DL_MAJOR, DL_MINOR, owner, delete_versioned, flags, tensor};
    else
        export->legacy = (LegacyTensor){tensor, owner, delete_legacy};

    PyObject *capsule = NULL;
    if (read_integers(shape, tensor.shape, ndim) == 0 &&
        read_integers(strides, tensor.strides, ndim) == 0)
        capsule =
            PyCapsule_New(export, versioned ? "dltensor_versioned" : "dltensor", destroy_capsule);
    if (capsule)
        Py_INCREF(owner);
    else
        free(export);
    return capsule;
}

PyObject *address_of(PyObject *Py_UNUSED(module), PyObject *object) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(object, &buffer, PyBUF_STRIDES) < 0) return NULL;
    PyObject *address = PyLong_FromVoidPtr(buffer.buf);
    PyBuffer_Release(&buffer);
    return address;
}

typedef struct {
    int64_t extent[MAX_RANK], to[MAX_RANK], from[MAX_RANK];
    size_t run;
} Runs;

static void copy_runs(char *to, const char *from, const Runs *plan, Py_ssize_t axis) {
    int64_t extent = plan->extent[axis], to_step = plan->to[axis], from_step = plan->from[axis];
    for (int64_t i = 0; i < extent; i++) {
        if (axis)
            copy_runs(to + i * to_step, from + i * from_step, plan, axis - 1);
        else
            memcpy(to + i * to_step, from + i * from_step, plan->run);
    }
}

/* The first axis is the innermost. */
PyObject *copy_strided(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long to, from;
    Py_ssize_t run;
    PyObject *extents, *to_strides, *from_strides;
    if (!PyArg_ParseTuple(args, "KKnO!O!O!", &to, &from, &run, &PyTuple_Type, &extents,
                          &PyTuple_Type, &to_strides, &PyTuple_Type, &from_strides))
        return NULL;
    Py_ssize_t ndim = Py_MIN(PyTuple_Size(extents), MAX_RANK);
    Runs plan = {.extent = {1}, .run = (size_t)run};
    if (read_integers(extents, plan.extent, ndim) < 0 ||
        read_integers(to_strides, plan.to, ndim) < 0 ||
        read_integers(from_strides, plan.from, ndim) < 0)
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    copy_runs((char *)(uintptr_t)to, (const char *)(uintptr_t)from, &plan, Py_MAX(ndim - 1, 0));
    Py_END_ALLOW_THREADS
    return Py_NewRef(Py_None);
}
