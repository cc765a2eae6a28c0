/* Reading PyTorch's tensors, telling autograd of writes to them, and making new ones. */
#include "readers.h"

#include <dlfcn.h>
#include <pthread.h>

#include "cpu/versions.h"

FIRST_VERSION(dlopen)
FIRST_VERSION(dlsym)
FIRST_VERSION(pthread_getspecific)
FIRST_VERSION(pthread_key_create)
FIRST_VERSION(pthread_setspecific)

/* Asking a tensor for its flags in Python costs more than the rest of a launch's checks together,
 * so we ask the C++ functions behind them. elements.py allows that on tested releases only. An
 * at::Tensor is one pointer to a c10::TensorImpl, and is held inside the Python object. */
static struct {
    bool (*is_neg)(void *const *tensor);
    bool (*is_conj)(void *const *tensor);
    bool (*requires_grad)(const void *implementation);
    void *const *(*version_counter)(void *const *tensor); /* which is one pointer, or NULL */
    void (*bump_version)(void *const *tensor);            /* throws if there is no counter */
    size_t offset; /* of the at::Tensor; 0 unless the functions have passed their trial */
    int waited;    /* tensors so far, until the trial */
} libtorch;

/* The trial costs more than the functions save on this many tensors, so a first launch skips it. */
enum { TENSORS_BEFORE_TRIAL = 64 };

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
           find_symbol(library, "_ZN5torch8autograd4impl15version_counterERKN2at6TensorE",
                       &libtorch.version_counter) &&
           find_symbol(library, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE",
                       &libtorch.bump_version) &&
           find_symbol(library, "_ZNK3c1010TensorImpl13requires_gradEv", &libtorch.requires_grad);
}

/* Where the functions agree with Python about a sample, the offset of its at::Tensor; else 0. The
 * layout is not assumed: the offset is where the tensor's own `_cdata` turns up in it. */
static size_t try_sample(PyObject *sample) {
    PyObject *object;
    unsigned long long size, implementation;
    int negative, conjugate, gradient, inference;
    if (!PyArg_ParseTuple(sample, "OKKpppp", &object, &size, &implementation, &negative, &conjugate,
                          &gradient, &inference))
        return 0;
    for (size_t at = sizeof(PyObject); at + sizeof(void *) <= size; at += sizeof(void *)) {
        void *const *tensor = (void *const *)((char *)object + at);
        if ((uintptr_t)*tensor != implementation) continue;
        bool agree = libtorch.is_neg(tensor) == negative && libtorch.is_conj(tensor) == conjugate &&
                     libtorch.requires_grad(*tensor) == gradient &&
                     (*libtorch.version_counter(tensor) == NULL) == inference;
        return agree ? at : 0;
    }
    return 0;
}

static COLD int try_libtorch(void) {
    if (!find_libtorch()) return 0;
    PyObject *samples = policy("elements", "torch_samples", "()");
    if (!samples) return -1;
    size_t offset = 0;
    for (Py_ssize_t i = 0; i < PyList_Size(samples) && (i == 0 || offset); i++) {
        size_t found = try_sample(PyList_GetItem(samples, i));
        offset = i == 0 || found == offset ? found : 0;
    }
    Py_DECREF(samples);
    libtorch.offset = offset;
    return PyErr_Occurred() ? -1 : 0;
}

/* Whether the tensor is known to have no flag that matters. If not, Python has the last word. */
static inline bool is_plain(PyObject *object, const Reader *reader, Element element) {
    if (!reader->direct || !libtorch.offset) return false;
    void *const *tensor = (void *const *)((char *)object + libtorch.offset);
    if (libtorch.is_neg(tensor) || (element >> 8 == DL_COMPLEX && libtorch.is_conj(tensor)))
        return false;
    if (!libtorch.requires_grad(*tensor)) return true;
    /* Inside an autograd.Function most tensors require a gradient, and the mode is off. */
    PyObject *mode = PyObject_CallNoArgs(reader->helpers[HELP_GRAD_MODE]);
    if (!mode) PyErr_Clear();
    Py_XDECREF(mode);
    return mode == Py_False;
}

/* A tracer cannot see a launch, and would leave it out. Every tracer adds to the thread's set of
 * dispatch keys, whose first word is otherwise 0. That word only says when to ask Python. */
static pthread_key_t keys_of_thread; /* two words: the keys included, then those excluded */
static bool has_keys_of_thread;
static const uint64_t unknown_keys[2];

static inline bool may_be_traced(void) {
    const uint64_t *keys = has_keys_of_thread ? pthread_getspecific(keys_of_thread) : NULL;
    return !keys || keys[0];
}

static const uint64_t *find_dispatch_keys(void) {
    if (!has_keys_of_thread && pthread_key_create(&keys_of_thread, NULL) != 0) return unknown_keys;
    has_keys_of_thread = true;
    const uint64_t *keys = pthread_getspecific(keys_of_thread);
    if (keys) return keys;
    void *library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!library || !(keys = dlsym(library, "_ZN3c104impl26raw_local_dispatch_key_setE")))
        keys = unknown_keys;
    pthread_setspecific(keys_of_thread, keys);
    return keys;
}

static COLD int check_tracing(Call *call) {
    static uint64_t harmless[2]; /* the last keys that Python found so, as in inference mode */
    const uint64_t *keys = find_dispatch_keys();
    if (!keys[0] || memcmp(keys, harmless, sizeof harmless) == 0) return 0;
    PyObject *tracer = policy("elements", "torch_tracer", "()");
    if (hold(call, tracer) < 0) return -1;
    if (tracer == Py_None) memcpy(harmless, keys, sizeof harmless);
    return PyObject_IsTrue(tracer) ? refuse(call, NULL, "traced", "(O)", tracer) : 0;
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
    PyObject *storage = PyObject_CallMethodObjArgs(object, names.untyped_storage, NULL);
    if (hold(call, storage) < 0) return -1;
    int truth = truth_of(PyObject_CallMethodObjArgs(storage, names.data_ptr, NULL));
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

/* The export that borrows has no flags, so elements.py deals with the one read-only subclass. */
static inline int read_exported(Call *call, Value *value, PyObject *object, Reader *reader) {
    const Exchange *exchange = reader->exchange;
    if (!call->trace_checked) {
        if (UNLIKELY(may_be_traced()) && check_tracing(call) < 0) return -1;
        call->trace_checked = true;
    }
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
    value->array.tensor = object;
    value->array.plain_tensor = reader->direct;
    if (UNLIKELY(value->array.data < LOW_ADDRESS) && value->array.count &&
        check_storage(call, value, object) < 0)
        return -1;
    if (is_plain(object, reader, value->element)) return 0;
    if (reader->direct && libtorch.waited < TENSORS_BEFORE_TRIAL &&
        ++libtorch.waited == TENSORS_BEFORE_TRIAL && try_libtorch() < 0)
        return -1;
    return check_torch_flags(call, value, object, reader);
}

/* PyTorch's own error for a tensor that a transform has wrapped does not name that cause. */
static COLD int explain_failure(Call *call, Value *value, PyObject *object) {
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return -1;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *transform = policy("elements", "torch_transform", "(O)", object);
    PyErr_Restore(type, error, traceback);
    if (transform && transform != Py_None) refuse(call, value, "transformed", "(O)", transform);
    Py_XDECREF(transform);
    return -1;
}

int read_torch(Call *call, Value *value, PyObject *object, Reader *reader) {
    return UNLIKELY(read_exported(call, value, object, reader) < 0)
               ? explain_failure(call, value, object)
               : 0;
}

TensorState state_of_tensor(PyObject *object) {
    Reader *reader = reader_of(Py_TYPE(object));
    if (!reader) return TENSOR_FAILED;
    bool plain = reader->kind == READ_TORCH && reader->direct;
    Py_DECREF((PyObject *)reader);
    if (!plain) return TENSOR_OTHER;
    int truth = libtorch.offset
                    ? libtorch.requires_grad(*(void **)((char *)object + libtorch.offset))
                    : truth_of(PyObject_GetAttr(object, names.requires_grad));
    return truth < 0 ? TENSOR_FAILED : truth ? TENSOR_NEEDS_GRADIENT : TENSOR_PLAIN;
}

/* Both words are 0 in a thread that is in no mode. Python judges the rest, such as inference. */
int has_dispatch_work(bool needs_gradient) {
    static uint64_t judged[2];
    static bool verdict;
    const uint64_t *keys = find_dispatch_keys();
    if (keys == unknown_keys) return 1;
    if (!keys[0] && !keys[1]) return 0;
    if (needs_gradient) return 1;
    if (memcmp(keys, judged, sizeof judged) != 0) {
        int only_launches = truth_of(policy("elements", "torch_only_launches", "()"));
        if (only_launches < 0) return -1;
        verdict = !only_launches;
        memcpy(judged, keys, sizeof judged);
    }
    return verdict;
}

/* Autograd compares versions to find that a value which it saved has been overwritten. */
int bump_versions(Call *call) {
    for (const Value *value = call->launch.arrays; value; value = value->next_array) {
        const Array *array = &value->array;
        if (!value->written || !array->tensor || array->is_new) continue;
        if (array->plain_tensor && libtorch.offset) {
            void *const *tensor = (void *const *)((char *)array->tensor + libtorch.offset);
            if (*libtorch.version_counter(tensor)) libtorch.bump_version(tensor);
        } else if (hold(call, policy("elements", "bump_version", "(O)", array->tensor)) < 0) {
            return -1;
        }
    }
    return 0;
}

enum { MAKE_ON_CPU, MAKE_ON_GPU, CURRENT_DEVICE, DTYPE };

/* What allocation.py gives for an element type: a tuple of the above, or None. Borrowed. */
static PyObject *makers_for(Element element) {
    static PyObject *known;
    if (!known && !(known = PyDict_New())) return NULL;
    PyObject *key = PyLong_FromLongLong(element);
    PyObject *makers = key ? PyDict_GetItemWithError(known, key) : NULL;
    if (!makers && !PyErr_Occurred()) {
        PyObject *answer = policy("allocation", "torch_makers", "(O)", key);
        if (answer && PyDict_SetItem(known, key, answer) == 0) makers = answer;
        Py_XDECREF(answer);
    }
    Py_XDECREF(key);
    return makers;
}

/* The functions that torch.compile's own code allocates with. They pass by the parser of arguments
 * and the dispatcher, which take most of torch.empty's time, and know only the current device. */
PyObject *new_tensor(Call *call, const Array *like, const Form *form) {
    PyObject *makers = makers_for(form->element);
    if (!makers || makers == Py_None) return NULL;
    if (!like->on_host && !call->device_checked) {
        PyObject *current = PyObject_CallNoArgs(PyTuple_GetItem(makers, CURRENT_DEVICE));
        call->device_checked = current && PyLong_AsLong(current) == like->device;
        Py_XDECREF(current);
        if (!call->device_checked) return NULL;
    }
    int64_t strides[MAX_RANK], step = 1;
    for (int axis = form->ndim - 1; axis >= 0; axis--) {
        strides[axis] = step;
        if (__builtin_mul_overflow(step, Py_MAX(form->shape[axis], 1), &step)) return NULL;
    }
    PyObject *shape = tuple_of(form->shape, form->ndim);
    PyObject *steps = shape ? tuple_of(strides, form->ndim) : NULL;
    PyObject *make = PyTuple_GetItem(makers, like->on_host ? MAKE_ON_CPU : MAKE_ON_GPU);
    PyObject *dtype = PyTuple_GetItem(makers, DTYPE);
    PyObject *tensor = steps ? PyObject_CallFunctionObjArgs(make, shape, steps, dtype, NULL) : NULL;
    Py_XDECREF(steps);
    Py_XDECREF(shape);
    return tensor;
}
