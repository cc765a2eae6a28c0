/* What the launcher's files share. A launch goes through these steps, each with a file:
 *
 *   values.c, arrays.c, dlpack.c   read each argument once, whatever the signatures are
 *   match.c, scalars.c             choose a signature and check the arguments against it
 *   gpu.c or processor.c           choose a variant (conditions.c), size the launch (geometry.c),
 *                                  fill the parameters (pack.c) and start it
 *
 * Unless it says otherwise, a function needs the GIL, and one that returns int gives 0, or -1 with
 * a Python exception set. */
#ifndef CUBINET_LAUNCHER_H
#define CUBINET_LAUNCHER_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "readers/dlpack.h"
#include "cuda/driver.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((cold))

enum { MAX_RANK = 64, MAX_NESTING = 32, MAX_MEMBERS = 32768, ANY_DEVICE = -1 };

/* ---- Arguments, as given ---- */

/* An element type: DLPack's lanes - 1, code and bits, or a negative number from elements.py. */
typedef int64_t Element;
#define ELEMENT(code, bits) ((Element)(code) << 8 | (bits))

typedef enum { WRITABLE, READ_ONLY, IMMUTABLE, COPIED } Access;

typedef struct {
    uint64_t data;
    int64_t count;
    int64_t itemsize;
    int64_t *shape;
    int64_t *strides; /* in bytes */
    int64_t below;    /* it spans the bytes from data - below up to data + above */
    int64_t above;
    uint64_t stride_bits; /* the strides that are ever taken, or-ed together */
    DriverStream stream;  /* legacy is always spelled NULL */
    int ndim;
    int device;
    int alignment; /* what the chosen signature needs */
    Access access;
    bool has_stream;
    bool on_host;
    bool c_order, f_order, exact_c_order, broadcast;
    bool unlocated;   /* only the driver knows its device */
    bool unexported;  /* __dlpack__ waits until the launch stream is known */
    bool never_moved; /* a host array whose library expects no silent copy to the GPU */
    bool input_only;  /* writes to its copy on the GPU are discarded */
} Array;

/* Numbers come first, ordered so that each converts to those after it. */
typedef enum {
    VALUE_BOOL,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_COMPLEX,
    VALUE_TIME,
    VALUE_NONE,
    VALUE_TUPLE,
    VALUE_ARRAY,
    VALUE_UNKNOWN,
} ValueKind;

typedef struct Value {
    PyObject *object;
    const struct Value *parent; /* the enclosing tuple */
    struct Value *next_array;
    PyObject *enum_value; /* when `object` is a member of an enum, which the rest then describes */
    Element element;
    ValueKind kind;
    int position;
    bool defaulted;
    bool written; /* by the chosen signature */
    union {
        struct {
            uint64_t bits;
            bool negative, huge;
        } integer;
        struct {
            double real, imag;
        } number;
        struct {
            struct Value *items;
            int size;
        } tuple;
        Array array;
    };
} Value;

/* How to read one Python type. elements.py has the same numbers and says what each means. */
typedef enum {
    READ_BOOL,
    READ_INT,
    READ_FLOAT,
    READ_COMPLEX,
    READ_TIME,
    READ_TUPLE,
    READ_ENUM,
    READ_VIEW,
    READ_TORCH,
    READ_CUPY,
    READ_NUMPY,
    READ_NUMBA,
    READ_EXCHANGE,
    READ_IMMUTABLE,
    READ_UNWRAP,
    READ_INPUT,
    READ_STREAM,
    READ_PROTOCOLS,
} ReaderKind;

enum { HELP_MAIN, HELP_STREAM, HELP_DIRECT, HELP_GRAD_MODE, HELPS };

typedef struct {
    PyObject_HEAD
    ReaderKind kind;
    Element element;
    const Exchange *exchange;
    bool direct;       /* the class overrides nothing, so its library's short cuts are right */
    int tensor_offset; /* see torch.c; 0 until it has been looked for */
    PyObject *helpers[HELPS]; /* borrowed from `recipe` */
    PyObject *recipe;
} Reader;

/* ---- Kernels, as compiled. kernel.py builds these and has the same numbers. ---- */

typedef enum {
    NODE_BOOL,
    NODE_INT,
    NODE_UINT,
    NODE_FLOAT,
    NODE_BFLOAT,
    NODE_COMPLEX,
    NODE_TIME,
    NODE_ARRAY,
    NODE_RECORD,
    NODE_TUPLE,
    NODE_POINTER,
    NODE_NONE,
    NODE_OMITTED,
    NODE_UNSUPPORTED,
} NodeKind;

/* The type of an argument or tuple member. A tuple's members follow it. */
typedef struct {
    int kind;
    int size; /* bytes of a scalar, rank of an array, members of a tuple */
    int descendants;
    int alignment;
    int layout;
    int written;
    int optional;
    long long element; /* of a pointer: 0 for void */
    PyObject *extra;   /* enum: its name and values; omitted: the value; else None */
} Node;

typedef enum {
    PART_VALUE,
    PART_IMAG,
    PART_PRESENT,
    PART_ZERO,
    PART_DATA,
    PART_COUNT,
    PART_ITEMSIZE,
    PART_EXTENT,
    PART_STRIDE,
} Part;

typedef struct {
    int node, part, axis, offset, size;
} Parameter;

typedef enum {
    IF_DISJOINT,
    IF_SMALL,
    IF_ALIGNED,
    IF_CONTIGUOUS,
    IF_SMALL_GRID,
    IF_UNKNOWN,
} ConditionKind;

typedef struct {
    int kind, node, bytes;
} Condition;

typedef struct Retained Retained;

typedef struct Context {
    struct Context *next;
    unsigned long long id; /* never reused, unlike the handle */
    DriverContext handle;
    int device;
    int multiprocessors;
    bool primary;
    PyObject *object; /* driver.Context */
    Retained *oldest, *newest;
} Context;

enum { OCCUPANCIES = 4 };

/* A variant, loaded in one context. */
typedef struct Function {
    struct Function *next;
    const Context *context;
    DriverFunction handle;
    unsigned max_threads;
    unsigned max_shared;
    unsigned granted_shared;
    struct {
        unsigned shared, threads;
    } occupancy[OCCUPANCIES];
    unsigned occupancy_turn;
    PyObject *object; /* driver.Function */
} Function;

typedef struct {
    Condition *conditions;
    int condition_count;
    bool needs_small_grid;
    const char *entry;
    Function *functions;
    const struct cubinet_cpu_kernel *cpu;
    unsigned long long launches;
} Variant;

typedef struct {
    Node *nodes;
    Parameter *parameters;
    Variant *variants;
    int node_count, parameter_count, variant_count;
    int buffer_size;
    int cooperative;
    int debug;
} Signature;

/* An array's extent, or with axis -1 an integer argument, that must equal a symbol or `fixed`. */
typedef struct {
    int argument, axis, symbol;
    long long fixed;
} Extent;

/* The stable ABI has this way to call, which makes no tuple, only from Python 3.12. */
typedef PyObject *(*Vectorcall)(PyObject *self, PyObject *const *args, size_t count,
                                PyObject *keys);
#define HAS_VECTORCALL (1U << 11)

typedef struct {
    PyObject_HEAD
    Vectorcall vectorcall;
    PyObject *plan; /* owns every object and string that the fields below borrow */
    PyObject **names;
    PyObject **defaults; /* NULL where there is none */
    Signature *signatures;
    Extent *extents;
    int argument_count, signature_count, extent_count, symbol_count, max_nodes;
    int over[3], over_count;
    unsigned block[3]; /* zeros unless the kernel needs one shape */
} Kernel;

/* ---- One launch ---- */

typedef struct {
    uint64_t size[3];  /* blocks if `explicit_grid`, else threads to cover */
    unsigned block[3]; /* zeros leave it to us */
    unsigned shared;
    int rank;
    DriverStream stream;
    bool explicit_grid;
    bool explicit_stream;
} Config;

typedef struct {
    unsigned grid[3], block[3];
} Geometry;

/* What fills a node of the chosen signature; `value` is NULL under an absent optional. */
typedef struct {
    Value *value;
    uint64_t bits, imag;
} Slot;

typedef struct Cleanup Cleanup;

typedef struct {
    Kernel *kernel;
    Config config;
    Value *values;
    Value *arrays, **arrays_end;
    Signature *signature;
    Slot *slots;
    Context *context;
    Py_ssize_t tuple_members; /* in all: a few nested tuples can repeat one another endlessly */
    int pushed;               /* contexts to pop */
    bool refused;             /* the pending exception is ours, so it names its argument already */
    bool any_unexported, any_on_host, any_on_device;
    PyObject *exports; /* a list of the DLPack tensors that must outlive the kernel, or NULL */
    struct {
        const void *source;
        int device;
        DriverStream stream;
    } last_stream;
    Cleanup *cleanups;
    size_t scratch_used;
    _Alignas(16) char scratch[8192];
} Call;

/* module.c */
/* clang-format off */
#define NAMES(X)                                                                                 \
    X(__cuda_array_interface__)                                                                  \
    X(__cuda_stream__) X(__dlpack__) X(__dlpack_device__) X(data) X(descr) X(device_id) X(dtype) \
        X(mask) X(max_version) X(ptr) X(shape) X(stream) X(strides) X(typestr) X(_value_)        \
            X(version) X(is_neg) X(is_conj) X(requires_grad) X(ndim) X(size) X(_c_contiguous)
/* clang-format on */
typedef struct {
#define DECLARE(name) PyObject *name;
    NAMES(DECLARE)
#undef DECLARE
} Names;
extern Names names;
extern PyTypeObject *kernel_type, *launch_type, *reader_type, *view_type;
void free_instance(PyObject *self);

/* policy.c: calls into the package's Python modules. Formats are Py_BuildValue's, in brackets. */
extern PyObject *package_name;
PyObject *policy(const char *module, const char *function, const char *format, ...);
COLD int raise_object(PyObject *error);
COLD int refuse(Call *call, const Value *value, const char *reason, const char *format, ...);
COLD int refuse_config(Kernel *kernel, const char *reason, const char *format, ...);
COLD int blame(Call *call, const Value *value);
PyObject *place_of(const Value *value);
int finish_hook(PyObject *hook, int result);

/* call.c */
PyObject *launch_tuple(Kernel *kernel, const Config *config, PyObject *args, PyObject *kwargs);
PyObject *launch_vector(Kernel *kernel, const Config *config, PyObject *const *args, size_t count,
                        PyObject *keys);
void *take_from_heap(Call *call, size_t bytes);
int hold(Call *call, PyObject *object); /* steals it, also on failure; NULL just fails */
Py_buffer *hold_buffer(Call *call, PyObject *object, int flags);

/* Memory that lasts as long as the call. */
static inline void *take(Call *call, size_t bytes) {
    bytes = (bytes + 15) & ~(size_t)15;
    if (UNLIKELY(bytes > sizeof call->scratch - call->scratch_used))
        return take_from_heap(call, bytes);
    call->scratch_used += bytes;
    return call->scratch + call->scratch_used - bytes;
}

/* readers.c */
extern PyType_Spec reader_spec;
Reader *reader_of(PyTypeObject *type); /* a new reference */
int element_of_dtype(PyObject *dtype, Element *element, int64_t *itemsize);
int element_of_text(PyObject *text, const char *parser, Element *element, int64_t *itemsize);
int unpack_element(PyObject *pair, Element *element, int64_t *itemsize);

/* values.c */
int read_value(Call *call, Value *value, PyObject *object, const Value *parent, int position);
int optional_attribute(PyObject *object, PyObject *name, PyObject **result);

/* arrays.c */
int begin_array(Call *call, Value *value, Py_ssize_t ndim);
int measure_array(Call *call, Value *value, bool has_strides);
int to_integers(PyObject *tuple, int64_t *results, int count);
int read_dtype(Value *value, PyObject *object);
int read_numpy(Call *call, Value *value, PyObject *object);
int read_buffer(Call *call, Value *value, PyObject *object);
int read_interface_access(Call *call, Value *value, PyObject *interface, Access *access);
int read_interface(Call *call, Value *value, PyObject *object, PyObject *interface, bool numba);

static inline void list_array(Call *call, Value *value) {
    value->kind = VALUE_ARRAY;
    value->next_array = NULL;
    *call->arrays_end = value;
    call->arrays_end = &value->next_array;
}

/* torch.c, cupy.c */
int read_torch(Call *call, Value *value, PyObject *object, Reader *reader);
int read_cupy(Call *call, Value *value, PyObject *object, const Reader *reader);

/* dlpack.c */
int read_tensor(Call *call, Value *value, const Tensor *tensor);
PyObject *read_capsule(Call *call, Value *value, PyObject *capsule);
int read_work_stream(Call *call, Array *array, const Exchange *exchange);
int read_exchange(Call *call, Value *value, PyObject *object, const Reader *reader);
int read_dlpack(Call *call, Value *value, PyObject *object, Access access);
int export_remaining(Call *call);

/* view.c */
extern PyType_Spec view_spec;
int read_view(Call *call, Value *value, PyObject *object);

/* export.c */
PyObject *export_tensor(PyObject *module, PyObject *args);
PyObject *address_of(PyObject *module, PyObject *object);
PyObject *copy_strided(PyObject *module, PyObject *args);

/* plan.c */
int read_plan(Kernel *kernel, PyObject *plan);
void free_plan(Kernel *kernel);

/* match.c, scalars.c */
enum { WRONG_TYPE = -1, OUT_OF_RANGE = -2 };
int choose_signature(Call *call);
int check_arguments(Call *call);
int check_host_alignment(Call *call);
int64_t convert_scalar(const Node *node, const Value *value, Slot *slot); /* its cost, or a fault */

/* conditions.c, pack.c */
bool arguments_suit(const Call *call, const Variant *variant);
bool grid_suits(const Geometry *geometry, const Variant *variant);
char *pack_parameters(Call *call);
void **point_to_parameters(Call *call, char *buffer);

/* config.c, kernel.c */
extern PyType_Spec kernel_spec, launch_spec;
PyObject *configure(PyObject *kernel, PyObject *key);
PyObject *configure_forall(PyObject *kernel, PyObject *const *args, Py_ssize_t given,
                           PyObject *keys);
int read_stream(Kernel *kernel, PyObject *object, Config *config);

/* geometry.c */
enum { MAX_THREADS = 1024, MAX_BLOCK_Z = 64, MAX_GRID_X = 0x7fffffff, MAX_GRID_YZ = 65535 };
void shape_block(unsigned threads, int rank, const uint64_t size[3], unsigned block[3]);
int size_grid(Call *call, Geometry *geometry, uint64_t max_blocks);

static inline unsigned threads_in(const unsigned block[3]) {
    return block[0] * block[1] * block[2];
}

/* driver.c */
extern Driver driver;
extern bool driver_ready;
int open_driver(void);
COLD int driver_failed(const char *name, DriverStatus status);
PyObject *call_driver(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *driver_has(PyObject *module, PyObject *name);
PyObject *describe_status(PyObject *module, PyObject *status);

static inline int check_status(const char *name, DriverStatus status) {
    return UNLIKELY(status) ? driver_failed(name, status) : 0;
}
#define DRIVER(name, ...) check_status(#name, driver.name(__VA_ARGS__))

/* contexts.c */
Context *enter_device(int device, int *pushed);
Context *enter_context_of(DriverStream stream, int *pushed);
int leave_contexts(int pushed, int result);

/* streams.c */
typedef struct {
    DriverStream launch, *others;
    int other_count;
} Streams;
int choose_streams(Call *call, Streams *streams);
int order_streams(const Streams *streams, bool before);
int protect_arguments(Call *call, const Streams *streams);
void release_exports(Retained *list);
int release_finished_exports(Context *context);

static inline DriverStream stream_from_handle(uint64_t handle) {
    return (DriverStream)(uintptr_t)(handle == STREAM_LEGACY ? 0 : handle);
}

/* gpu.c, processor.c, staging.c */
int launch_on_gpu(Call *call);
int launch_on_processor(Call *call);
PyObject *processor_limits(PyObject *module, PyObject *entry);
PyObject *stage_host_arrays(Call *call, DriverStream stream);
PyObject *copy_elements(PyObject *module, PyObject *args);

#endif
