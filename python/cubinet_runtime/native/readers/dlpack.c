/* Reading arrays through DLPack: its C exchange table, or capsules. */
#include "readers.h"

static int locate(Call *call, Value *value, long device_type, long device_id) {
    Array *array = &value->array;
    array->on_host = device_type == DL_CPU || device_type == DL_PINNED;
    array->device = device_type == DL_CUDA ? (int)device_id : ANY_DEVICE;
    if (UNLIKELY(!array->on_host && device_type != DL_CUDA && device_type != DL_MANAGED))
        return refuse(call, value, "foreign_device", "(l)", device_type);
    return 0;
}

int read_tensor(Call *call, Value *value, const Tensor *tensor) {
    if (begin_array(call, value, tensor->ndim) < 0 ||
        locate(call, value, tensor->device_type, tensor->device_id) < 0)
        return -1;
    Array *array = &value->array;
    value->element = ELEMENT(tensor->code, tensor->bits) | (Element)(uint16_t)(tensor->lanes - 1)
                                                               << 16;
    array->itemsize = (tensor->bits * tensor->lanes + 7) / 8;
    array->data = tensor->data ? (uintptr_t)tensor->data + tensor->byte_offset : 0;
    bool invalid = tensor->ndim && !tensor->shape;
    for (int axis = 0; !invalid && axis < tensor->ndim; axis++) {
        array->shape[axis] = tensor->shape[axis];
        if (tensor->strides)
            invalid = __builtin_mul_overflow(tensor->strides[axis], array->itemsize,
                                             &array->strides[axis]);
    }
    if (UNLIKELY(invalid)) return refuse(call, value, "impossible_shape", "()");
    return measure_array(call, value, tensor->strides != NULL);
}

/* An owner is a capsule that calls a tensor's deleter. Its name says which kind of tensor. */
static const char VERSIONED[] = "cubinet.versioned", LEGACY[] = "cubinet.legacy";

static void call_deleter(void *tensor, const char *kind) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    if (kind == VERSIONED && ((VersionedTensor *)tensor)->deleter)
        ((VersionedTensor *)tensor)->deleter(tensor);
    if (kind == LEGACY && ((LegacyTensor *)tensor)->deleter)
        ((LegacyTensor *)tensor)->deleter(tensor);
    PyErr_Restore(type, error, traceback);
}

static void destroy_owner(PyObject *owner) {
    const char *kind = PyCapsule_GetName(owner);
    call_deleter(PyCapsule_GetPointer(owner, kind), kind);
}

/* Take over a tensor for the length of the call, and read it. Returns its owner, borrowed. */
static PyObject *read_owned(Call *call, Value *value, void *tensor, const char *kind) {
    PyObject *owner = PyCapsule_New(tensor, kind, destroy_owner);
    if (!owner && tensor) call_deleter(tensor, kind);
    if (hold(call, owner) < 0) return NULL;
    if (kind == LEGACY)
        return read_tensor(call, value, &((LegacyTensor *)tensor)->tensor) < 0 ? NULL : owner;

    const VersionedTensor *versioned = tensor;
    if (versioned->major != DL_MAJOR) {
        refuse(call, value, "dlpack_version", "(Ii)", versioned->major, DL_MAJOR);
        return NULL;
    }
    if (read_tensor(call, value, &versioned->tensor) < 0) return NULL;
    if (value->array.access == WRITABLE && versioned->flags & (DL_READ_ONLY | DL_COPIED))
        value->array.access = versioned->flags & DL_COPIED ? COPIED : READ_ONLY;
    return owner;
}

/* Steals `capsule`, which may be NULL after a failure. */
PyObject *read_capsule(Call *call, Value *value, PyObject *capsule) {
    if (hold(call, capsule) < 0) return NULL;
    bool versioned = PyCapsule_IsValid(capsule, "dltensor_versioned");
    if (!versioned && !PyCapsule_IsValid(capsule, "dltensor")) {
        refuse(call, value, "bad_capsule", "(O)", capsule);
        return NULL;
    }
    void *tensor = PyCapsule_GetPointer(capsule, versioned ? "dltensor_versioned" : "dltensor");
    if (PyCapsule_SetName(capsule, versioned ? "used_dltensor_versioned" : "used_dltensor") < 0)
        return NULL;
    return read_owned(call, value, tensor, versioned ? VERSIONED : LEGACY);
}

/* `stream` is NULL for host memory. */
static PyObject *export_capsule(PyObject *object, PyObject *stream) {
    PyObject *method = PyObject_GetAttr(object, names.__dlpack__), *capsule = NULL;
    PyObject *none = PyTuple_New(0);
    PyObject *keywords = Py_BuildValue("{O(ii)}", names.max_version, DL_MAJOR, DL_MINOR);
    if (method && none && keywords &&
        (!stream || PyDict_SetItem(keywords, names.stream, stream) == 0)) {
        capsule = PyObject_Call(method, none, keywords);
        if (!capsule && PyErr_ExceptionMatches(PyExc_TypeError)) {
            PyErr_Clear(); /* a producer from before DLPack 1.0 */
            if (PyDict_DelItem(keywords, names.max_version) == 0)
                capsule = PyObject_Call(method, none, keywords);
        }
    }
    Py_XDECREF(keywords);
    Py_XDECREF(none);
    Py_XDECREF(method);
    return capsule;
}

int read_dlpack(Call *call, Value *value, PyObject *object, Access access) {
    long device_type, device_id;
    PyObject *device = PyObject_CallMethodObjArgs(object, names.__dlpack_device__, NULL);
    if (hold(call, device) < 0 || !PyArg_Parse(device, "(ll)", &device_type, &device_id) ||
        begin_array(call, value, 0) < 0 || locate(call, value, device_type, device_id) < 0)
        return -1;
    value->array.access = access;
    if (value->array.on_host)
        return read_capsule(call, value, export_capsule(object, NULL)) ? 0 : -1;
    value->object = object;
    value->array.unexported = call->any_unexported = true;
    return 0;
}

/* Export the arrays whose producers want to be told the launch stream, and make it wait. */
int export_remaining(Call *call) {
    DriverStream stream = call->launch.config.stream;
    for (Value *value = call->launch.arrays; value && !call->launch.config.explicit_stream;
         value = value->next_array) {
        if (value->array.has_stream) {
            stream = value->array.stream;
            break;
        }
    }
    PyObject *handle = PyLong_FromSize_t(stream ? (uintptr_t)stream : STREAM_LEGACY);
    if (hold(call, handle) < 0 || !(call->exports = PyList_New(0))) return -1;
    for (Value *value = call->launch.arrays; value; value = value->next_array) {
        if (!value->array.unexported) continue;
        PyObject *owner = read_capsule(call, value, export_capsule(value->object, handle));
        if (!owner || PyList_Append(call->exports, owner) < 0) return blame(call, value);
        value->array.stream = stream;
        value->array.has_stream = true;
    }
    return 0;
}

int read_work_stream(Call *call, Array *array, const Exchange *exchange) {
    if (array->on_host) return 0;
    if (call->last_stream.source != exchange || call->last_stream.device != array->device) {
        void *stream = NULL;
        bool managed = array->device == ANY_DEVICE;
        if (exchange->current_stream(managed ? DL_MANAGED : DL_CUDA, managed ? 0 : array->device,
                                     &stream) != 0)
            return -1;
        call->last_stream.source = exchange;
        call->last_stream.device = array->device;
        call->last_stream.stream = stream_from_handle((uintptr_t)stream);
    }
    array->stream = call->last_stream.stream;
    array->has_stream = true;
    return 0;
}

/* Only the owning export says whether the array is read-only. */
int read_exchange(Call *call, Value *value, PyObject *object, const Reader *reader) {
    VersionedTensor *tensor = NULL;
    if (reader->exchange->export_owned(object, &tensor) != 0 ||
        !read_owned(call, value, tensor, VERSIONED))
        return -1;
    return read_work_stream(call, &value->array, reader->exchange);
}
