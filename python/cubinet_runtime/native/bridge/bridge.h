/* What the readers and the binding share: a launch that Python called, and the way back to Python.
 *
 * From here up, every function needs the GIL, which also guards every global. A function that
 * returns int gives 0, or -1 with an exception set. */
#ifndef CUBINET_BRIDGE_H
#define CUBINET_BRIDGE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "cuda/target.h"

typedef struct Kernel Kernel; /* a Python object: see binding/binding.h */

typedef struct {
    Kernel *kernel;        /* borrowed */
    struct Held *held;     /* references and buffers, which release_held() gives up */
    PyObject *exports;     /* a list of the DLPack tensors that must outlive the kernel, or NULL */
    PyObject **positional; /* up to a NULL, while they wait for the keywords: see outputs.c */
    Py_ssize_t tuple_members; /* in all: a few nested tuples can repeat one another endlessly */
    struct {
        const void *source;
        int device;
        Stream stream;
    } last_stream;       /* spares asking one library twice for its current stream */
    bool refused;        /* the pending exception is ours, so it names its argument already */
    bool trace_checked;  /* a tensor has been read, and PyTorch is not tracing */
    bool routed;         /* it stands for a launch of Numba's: see binding/routes.c */
    bool device_checked; /* PyTorch's current device is that on which outputs are allocated */
    bool any_unexported; /* among the arrays */
    Launch launch;       /* the fields above start at zero */
} Call;

/* clang-format off */
#define NAMES(X)                                                                                  \
    X(__cuda_array_interface__) X(__cuda_stream__) X(__dlpack__) X(__dlpack_device__) X(data)     \
    X(descr) X(device_id) X(dtype) X(mask) X(max_version) X(ptr) X(shape) X(stream) X(strides)    \
    X(typestr) X(_value_) X(version) X(is_neg) X(is_conj) X(requires_grad) X(ndim) X(size)        \
    X(_c_contiguous) X(cubinet_on_host) X(_escape) X(untyped_storage) X(data_ptr)
/* clang-format on */
typedef struct {
#define DECLARE(name) PyObject *name;
    NAMES(DECLARE)
#undef DECLARE
} Names;

extern Names names;            /* interned strings; set by the first import */
extern PyObject *package_name; /* where policy() finds its modules; set by each import */

/* references.c */
int hold(Call *call, PyObject *object); /* steals it, also on failure; NULL just fails */
Py_buffer *hold_buffer(Call *call, PyObject *object, int flags);
void release_held(Call *call);
void free_instance(PyObject *self);
PyObject *tuple_of(const int64_t *numbers, int count);

/* Memory that lasts as long as the call. */
static inline void *take(Call *call, size_t bytes) {
    void *memory = reserve(&call->launch, bytes);
    return memory ? memory : PyErr_NoMemory();
}

/* policy.c: calls into the package's Python modules. Formats are Py_BuildValue's, in brackets. */
PyObject *policy(const char *module, const char *function, const char *format, ...);
COLD int raise_object(PyObject *error);
COLD int refuse(Call *call, const Value *value, const char *reason, const char *format, ...);
COLD int refuse_config(Kernel *kernel, const char *reason, const char *format, ...);
COLD int blame(Call *call, const Value *value);
PyObject *place_of(const Value *value);
int finish_hook(PyObject *hook, int result);

/* faults.c: the exception for what a step of the core has returned. */
COLD int driver_failed(const char *name, DriverStatus status);
COLD int raise_fault(Call *call, Status status);
static inline int check(Call *call, Status status) {
    return UNLIKELY(status) ? raise_fault(call, status) : 0;
}

#endif
