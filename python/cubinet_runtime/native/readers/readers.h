/* Reading Python objects into the core's Values. Each is read once, whatever the signatures are.
 *
 * The GIL guards the globals: the caches of readers.c, which any call into Python may empty, and
 * what torch.c has found out about PyTorch. */
#ifndef CUBINET_READERS_H
#define CUBINET_READERS_H

#include "bridge/bridge.h"
#include "dlpack.h"

enum { MAX_NESTING = 32, MAX_MEMBERS = 32768 }; /* of tuples */

/* How to read one Python type. A comment lists the helpers that elements.py gives with it. */
NAMED_ENUM(ReaderKind, READ_BOOL, READ_INT, READ_FLOAT, READ_COMPLEX, READ_TIME, READ_TUPLE,
           READ_ENUM, READ_VIEW, READ_EXCHANGE,
           READ_NUMBA, /* to a View, the attribute that keeps it, whether short cuts apply */
           READ_TORCH, /* to a capsule, current stream, whether short cuts apply, grad mode */
           READ_CUPY,  /* nothing, current stream, whether short cuts apply */
           READ_NUMPY, /* the one class that is known not to be device memory */
           READ_IMMUTABLE, READ_XLA_BUFFER, /* none: through __dlpack__, and never written */
           READ_UNWRAP,                     /* a function that gives the object to read instead */
           READ_INPUT,                      /* the same, and a host array is not copied back */
           READ_CONSTANT,                   /* the same, and the array is read-only */
           READ_STREAM,                     /* the attribute that holds the handle */
           READ_PROTOCOLS /* none: the CUDA Array Interface, __dlpack__, a buffer or __index__ */
);

enum { HELP_MAIN, HELP_STREAM, HELP_DIRECT, HELP_GRAD_MODE, HELPS };

typedef struct {
    PyObject_HEAD
    ReaderKind kind;
    uint64_t serial;          /* from 1: stands for the class, and no other reader ever has it */
    Element element;          /* of a scalar */
    const Exchange *exchange; /* the library's own table, or NULL */
    bool direct; /* the class overrides nothing, so its library's short cuts are right */
    PyObject *helpers[HELPS]; /* borrowed from `recipe` */
    PyObject *recipe;         /* owned: what elements.recipe_for gave */
} Reader;

/* readers.c */
extern PyType_Spec reader_spec;
extern PyTypeObject *reader_type;      /* set by the first import */
Reader *reader_of(PyTypeObject *type); /* a new reference */
int element_of_dtype(PyObject *dtype, Element *element, int64_t *itemsize);
int element_of_text(PyObject *text, const char *parser, Element *element, int64_t *itemsize);
int unpack_element(PyObject *pair, Element *element, int64_t *itemsize);

/* values.c */
int read_value(Call *call, Value *value, PyObject *object, const Value *parent, int position);
int optional_attribute(PyObject *object, PyObject *name, PyObject **result);

/* arrays.c. A reader of arrays begins one, fills it in, and measures it. */
int begin_array(Call *call, Value *value, Py_ssize_t ndim);
int to_integers(PyObject *tuple, int64_t *results, int count);
int read_dtype(Value *value, PyObject *object);
int read_numpy(Call *call, Value *value, PyObject *object);
int read_buffer(Call *call, Value *value, PyObject *object);
int read_interface_access(Call *call, Value *value, PyObject *interface, Access *access);
int read_interface(Call *call, Value *value, PyObject *object, PyObject *interface, bool numba);

static inline int measure_array(Call *call, Value *value, bool has_strides) {
    return check(call, measure(&call->launch, value, has_strides));
}

/* torch.c, cupy.c, numba.c, view.c */
int read_numba(Call *call, Value *value, PyObject *object, const Reader *reader);
int read_torch(Call *call, Value *value, PyObject *object, Reader *reader);
int bump_versions(Call *call); /* of the tensors that the kernel writes */
/* A tensor on the device of `like`. NULL with no exception set leaves it to allocation.py. */
PyObject *new_tensor(Call *call, const Array *like, const Form *form);
typedef enum { TENSOR_FAILED, TENSOR_OTHER, TENSOR_PLAIN, TENSOR_NEEDS_GRADIENT } TensorState;
TensorState state_of_tensor(PyObject *object); /* a subclass is TENSOR_OTHER */
/* Whether the thread's dispatch keys ask more of an operator than its launch: 1, 0, or -1. */
int has_dispatch_work(bool needs_gradient);
int read_cupy(Call *call, Value *value, PyObject *object, const Reader *reader);
extern PyType_Spec view_spec;
extern PyTypeObject *view_type; /* set by the first import */
int read_view(Call *call, Value *value, PyObject *object);
int note_view_escape(PyObject *object, Stream stream, bool captured);

/* dlpack.c */
int read_tensor(Call *call, Value *value, const Tensor *tensor);
PyObject *read_capsule(Call *call, Value *value, PyObject *capsule);
int read_work_stream(Call *call, Array *array, const Exchange *exchange);
int read_exchange(Call *call, Value *value, PyObject *object, const Reader *reader);
int read_dlpack(Call *call, Value *value, PyObject *object, Access access);
int export_remaining(Call *call);

#endif
