/* Reading PyTorch's tensors. */
#include "launcher.h"

#include <dlfcn.h>

#include "cpu/versions.h"

FIRST_VERSION(dlopen)
FIRST_VERSION(dlsym)

enum { NOT_FOUND = -1 };

/* Asking a tensor for its flags in Python costs more than the rest of a launch's checks together,
 * so we ask the C++ functions behind them, where the loaded PyTorch exports those. An at::Tensor is
 * one pointer to a c10::TensorImpl, and is held inside the Python object. */
static struct {
    bool (*is_neg)(void *const *tensor);
    bool (*is_conj)(void *const *tensor);
    bool (*requires_grad)(const void *implementation);
} libtorch;

static bool find_symbol(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static bool find_libtorch(void) {
    void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    return library &&
           find_symbol(library, "_ZN2at6native6is_negERKNS_6TensorE", &libtorch.is_neg) &&
           find_symbol(library, "_ZN2at6native7is_conjERKNS_6TensorE", &libtorch.is_conj) &&
           find_symbol(library, "_ZNK3c1010TensorImpl13requires_gradEv", &libtorch.requires_grad);
}

static size_t size_attribute(PyObject *object, const char *name) {
    PyObject *attribute = PyObject_GetAttrString(object, name);
    size_t size = attribute ? PyLong_AsSize_t(attribute) : 0;
    Py_XDECREF(attribute);
    if (!PyErr_Occurred()) return size;
    PyErr_Clear();
    return 0;
}

/* The layout is not assumed: the offset is where a tensor's own `_cdata` turns up in it. */
static COLD int find_tensor_offset(PyObject *object) {
    size_t implementation = size_attribute(object, "_cdata");
    size_t size = size_attribute((PyObject *)Py_TYPE(object), "__basicsize__");
    if (!implementation || !find_libtorch()) return NOT_FOUND;
    for (size_t offset = sizeof(PyObject); offset + sizeof(void *) <= size;
         offset += sizeof(void *))
        if (memcmp((char *)object + offset, &implementation, sizeof implementation) == 0)
            return (int)offset;
    return NOT_FOUND;
}

/* Whether the tensor is known to have none of the flags. If not, Python has the last word. */
static inline bool is_plain(PyObject *object, Reader *reader) {
    if (UNLIKELY(reader->tensor_offset == 0))
        reader->tensor_offset = reader->direct ? find_tensor_offset(object) : NOT_FOUND;
    if (reader->tensor_offset == NOT_FOUND) return false;
    void *const *tensor = (void *const *)((char *)object + reader->tensor_offset);
    return !libtorch.is_neg(tensor) && !libtorch.is_conj(tensor) &&
           !libtorch.requires_grad(*tensor);
}

/* Steals `result`. Returns its truth, or -1. */
static inline int truth_of(PyObject *result) {
    if (UNLIKELY(!result)) return -1;
    int truth = result == Py_False ? 0 : PyObject_IsTrue(result);
    Py_DECREF(result);
    return truth;
}

/* PyTorch exports a tensor's raw memory whatever these flags say. */
static int check_torch_flags(Call *call, Value *value, PyObject *object, const Reader *reader) {
    int code = (int)(value->element >> 8 & 0xff), truth;
    if ((truth = truth_of(PyObject_CallMethodObjArgs(object, names.is_neg, NULL))))
        return truth < 0 ? -1 : refuse(call, value, "negative_bit", "()");
    if (code == DL_INT || code == DL_UINT || code == DL_BOOL) return 0;
    if (code == DL_COMPLEX &&
        (truth = truth_of(PyObject_CallMethodObjArgs(object, names.is_conj, NULL))))
        return truth < 0 ? -1 : refuse(call, value, "conjugate_bit", "()");

    truth = truth_of(PyObject_GetAttr(object, names.requires_grad));
    if (truth > 0) truth = truth_of(PyObject_CallNoArgs(reader->helpers[HELP_GRAD_MODE]));
    return truth > 0 ? refuse(call, value, "requires_grad", "()") : truth;
}

/* A view of a tensor that has no memory (a fake one, or one whose storage was freed) gives its
 * offset as its address. A GPU's memory lies above this, so a good launch never has to ask. */
#define LOW_ADDRESS (UINT64_C(1) << 32)

static COLD int check_storage(Call *call, Value *value, PyObject *object) {
    PyObject *storage = PyObject_CallMethod(object, "untyped_storage", NULL);
    if (hold(call, storage) < 0) return -1;
    int truth = truth_of(PyObject_CallMethod(storage, "data_ptr", NULL));
    return truth == 0 ? refuse(call, value, "no_data", "()") : truth;
}

static int read_old_torch(Call *call, Value *value, PyObject *object, const Reader *reader) {
    Array *array = &value->array;
    PyObject *capsule = PyObject_CallFunctionObjArgs(reader->helpers[HELP_MAIN], object, NULL);
    if (!read_capsule(call, value, capsule)) return -1;
    if (array->on_host) return 0;
    PyObject *handle = PyObject_CallFunction(reader->helpers[HELP_STREAM], "i", array->device);
    if (hold(call, handle) < 0) return -1;
    array->stream = stream_from_handle(PyLong_AsUnsignedLongLong(handle));
    array->has_stream = true;
    return PyErr_Occurred() ? -1 : 0;
}

/* A PyTorch tensor is never read-only, so the export that borrows is enough. */
int read_torch(Call *call, Value *value, PyObject *object, Reader *reader) {
    const Exchange *exchange = reader->exchange;
    if (exchange && exchange->export_borrowed) {
        Tensor tensor;
        if (exchange->export_borrowed(object, &tensor) != 0 ||
            read_tensor(call, value, &tensor) < 0 ||
            read_work_stream(call, &value->array, exchange) < 0)
            return -1;
    } else if ((exchange ? read_exchange : read_old_torch)(call, value, object, reader) < 0) {
        return -1;
    }
    value->array.never_moved = true;
    if (UNLIKELY(value->array.data < LOW_ADDRESS) && value->array.count &&
        check_storage(call, value, object) < 0)
        return -1;
    return is_plain(object, reader) ? 0 : check_torch_flags(call, value, object, reader);
}
