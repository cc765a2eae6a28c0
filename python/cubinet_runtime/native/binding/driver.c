/* Opening the driver on first use, and calling it from Python. */
#include "binding.h"

#include <dlfcn.h>
#include <pthread.h>

#include "cpu/versions.h"

FIRST_VERSION(dlopen)
FIRST_VERSION(dlsym)
FIRST_VERSION(dlerror)

bool driver_ready;
static void *library;
static bool forked;

static void after_fork(void) {
    driver_ready = false;
    forked = true;
}

static int resolve(const char *name, void *function) {
    void *address = dlsym(library, name);
    if (!address) return raise_object(policy("errors", "missing_symbol", "(s)", name));
    memcpy(function, &address, sizeof address);
    return 0;
}

int open_driver(void) {
    if (driver_ready) return 0;
    if (forked) return raise_object(policy("errors", "forked", "()"));
    if (!library && !(library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL)))
        return raise_object(
            policy("errors", "no_library", "(N)", PyUnicode_DecodeFSDefault(dlerror())));

    /* First, because a stub library or a machine with no GPU explains more than a
     * lost symbol. */
    if (resolve("cuInit", &driver.cuInit) < 0) return -1;
    DriverStatus status;
    Py_BEGIN_ALLOW_THREADS
    status = driver.cuInit(0);
    Py_END_ALLOW_THREADS
    if (status) return driver_failed("cuInit", status);
    if (driver_ready)
        return 0; /* another thread was quicker, and launches may be reading `driver` */

#define RESOLVE(name, parameters) \
    if (resolve(#name, &driver.name) < 0) return -1;
    LAUNCH_FUNCTIONS(RESOLVE)
#undef RESOLVE
    if (!prepare_contexts() || (!driver_ready && pthread_atfork(NULL, NULL, after_fork) != 0)) {
        PyErr_NoMemory();
        return -1;
    }
    driver_ready = true;
    return 0;
}

/* What a parameter takes from Python, by its C type. */
typedef enum { NO_MORE, BYTE, INT, UNSIGNED, WORD, CONST_POINTER, POINTER } ParameterKind;

// clang-format off
#define KIND(type)                                                                                 \
    _Generic((type *)0, void *: NO_MORE, unsigned char *: BYTE, int *: INT, unsigned *: UNSIGNED,  \
        size_t *: WORD, DriverAddress *: WORD, DriverContext *: WORD, DriverEvent *: WORD,         \
        DriverFunction *: WORD, DriverKernel *: WORD, DriverLibrary *: WORD, DriverStream *: WORD, \
        DriverGraph *: WORD, DriverUserObject *: WORD, DriverCallback *: WORD,                     \
        DriverDestructor *: WORD,                                                                  \
        const void **: CONST_POINTER, const char **: CONST_POINTER,                                \
        const DriverRows **: CONST_POINTER, default: POINTER)
#define FIRST_KINDS(a, b, c, d, e, f, g, h, i, ...)                                                \
    {KIND(a), KIND(b), KIND(c), KIND(d), KIND(e), KIND(f), KIND(g), KIND(h), KIND(i)}
#define KINDS(...) FIRST_KINDS(__VA_ARGS__, void, void, void, void, void, void, void, void, void)
#define DESCRIBE(name, parameters) {#name, KINDS parameters},
// clang-format on

/* Every 64-bit ABI that CUDA supports passes integers and pointers alike, and lets a function
 * ignore the arguments that it does not declare. */
enum { MAX_WORDS = 8 };
typedef DriverStatus (*AnyFunction)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                                    uint64_t, uint64_t);

static const struct {
    const char *name;
    char kinds[MAX_WORDS + 1]; /* not terminated if it has too many parameters for Python */
} declared[] = {DRIVER_FUNCTIONS(DESCRIBE)};

enum { DECLARED = sizeof declared / sizeof *declared };
static AnyFunction resolved[DECLARED]; /* each at its first call */

/* Where `name` is in the table, which must declare it with `count` parameters; or -1. */
static Py_ssize_t find_declared(PyObject *name, Py_ssize_t count) {
    static PyObject *positions;
    if (!positions && !(positions = PyDict_New())) return -1;
    for (Py_ssize_t i = PyDict_Size(positions); i < DECLARED; i++) {
        PyObject *position = PyLong_FromSsize_t(i);
        int result = position ? PyDict_SetItemString(positions, declared[i].name, position) : -1;
        Py_XDECREF(position);
        if (result < 0) return -1;
    }
    PyObject *found = PyDict_GetItem(positions, name);
    Py_ssize_t at = found ? PyLong_AsSsize_t(found) : -1;
    if (found && !declared[at].kinds[MAX_WORDS] && strlen(declared[at].kinds) == (size_t)count)
        return at;
    PyErr_Format(PyExc_TypeError, "driver.h offers no %S with %zd parameters", name, count);
    return -1;
}

static int word_of(PyObject *object, ParameterKind kind, uint64_t *word, uint64_t *output,
                   Py_buffer *buffer) {
    buffer->obj = NULL; /* then there is nothing to release */
    if (kind == POINTER && object == Py_Ellipsis) {
        *word = (uintptr_t)output;
    } else if (kind < CONST_POINTER || PyLong_Check(object)) {
        *word = PyLong_AsUnsignedLongLongMask(object);
        if (PyErr_Occurred()) return -1;
        if ((kind == BYTE && *word != (uint8_t)*word) ||
            (kind == INT && *word != (uint64_t)(int32_t)*word) ||
            (kind == UNSIGNED && *word != (uint32_t)*word)) {
            PyErr_Format(PyExc_OverflowError, "%R does not fit the driver's parameter", object);
            return -1;
        }
    } else if (object != Py_None) {
        int flags = PyBUF_ANY_CONTIGUOUS | (kind == POINTER ? PyBUF_WRITABLE : 0);
        if (PyObject_GetBuffer(object, buffer, flags) < 0) return -1;
        *word = (uintptr_t)buffer->buf;
    }
    return 0;
}

static PyObject *results_of(DriverStatus status, PyObject *const *args, const uint64_t *outputs,
                            Py_ssize_t count) {
    uint64_t numbers[1 + MAX_WORDS] = {status};
    Py_ssize_t length = 1;
    for (Py_ssize_t i = 0; i < count; i++)
        if (args[i] == Py_Ellipsis) numbers[length++] = outputs[i];
    PyObject *results = PyList_New(length);
    for (Py_ssize_t i = 0; results && i < length; i++) {
        PyObject *number = PyLong_FromUnsignedLongLong(numbers[i]);
        if (!number || PyList_SetItem(results, i, number) < 0) Py_CLEAR(results);
    }
    return results;
}

PyObject *call_driver(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    if (count < 1) return PyErr_Format(PyExc_TypeError, "expected a function's name");
    Py_ssize_t at = find_declared(args[0], count - 1);
    if (at < 0 || open_driver() < 0) return NULL;
    const char *name = declared[at].name, *kinds = declared[at].kinds;
    if (!resolved[at] && resolve(name, &resolved[at]) < 0) return NULL;
    AnyFunction function = resolved[at];
    if (strcmp(name, "cuCtxPopCurrent_v2") == 0 || strcmp(name, "cuCtxSetCurrent") == 0)
        doubt_context();

    uint64_t words[MAX_WORDS] = {0}, outputs[MAX_WORDS] = {0};
    Py_buffer buffers[MAX_WORDS];
    Py_ssize_t done = 0;
    args++, count--;
    while (done < count &&
           word_of(args[done], kinds[done], &words[done], &outputs[done], &buffers[done]) == 0)
        done++;

    PyObject *results = NULL;
    if (done == count) {
        DriverStatus status;
        Py_BEGIN_ALLOW_THREADS
        status = function(words[0], words[1], words[2], words[3], words[4], words[5], words[6],
                          words[7]);
        Py_END_ALLOW_THREADS
        results = results_of(status, args, outputs, count);
    }
    for (Py_ssize_t i = 0; i < done; i++) PyBuffer_Release(&buffers[i]);
    return results;
}

PyObject *driver_has(PyObject *Py_UNUSED(module), PyObject *name) {
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    if (!text || open_driver() < 0) return NULL;
    return PyBool_FromLong(dlsym(library, text) != NULL);
}

static const char *status_text(const char *symbol, DriverStatus status) {
    DriverStatus (*function)(DriverStatus, const char **);
    void *address = library ? dlsym(library, symbol) : NULL;
    memcpy(&function, &address, sizeof address);
    const char *text = NULL;
    return function && function(status, &text) == 0 ? text : NULL;
}

/* Works also where the driver failed to start. */
PyObject *describe_status(PyObject *Py_UNUSED(module), PyObject *status) {
    DriverStatus code = (DriverStatus)PyLong_AsUnsignedLongMask(status);
    if (PyErr_Occurred()) return NULL;
    return Py_BuildValue("(zz)", status_text("cuGetErrorName", code),
                         status_text("cuGetErrorString", code));
}
