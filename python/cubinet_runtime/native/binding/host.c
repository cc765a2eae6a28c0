/* The hooks through which the core asks Python. core/launch.h says what each does. */
#include "binding.h"

static void *release_gil(void) { return PyEval_SaveThread(); }
static void take_gil(void *thread) { PyEval_RestoreThread(thread); }

static bool interrupted(void *thread) {
    PyEval_RestoreThread(thread);
    bool raised = PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    return raised;
}

static bool is_true(int answer) {
    if (answer < 0) PyErr_Clear();
    return answer > 0;
}

/* An enum parameter takes its members or their values; of members, a number takes only ints.
 * An enum's constant is its name and its values. */
static int64_t match_constant(const Node *node, const Value *value) {
    PyObject *object = value->object, *given = value->enum_value ? value->enum_value : object;
    if (node->kind == NODE_OMITTED)
        return value->kind < VALUE_ARRAY &&
                       is_true(PyObject_RichCompareBool(given, node->constant, Py_EQ))
                   ? 1
                   : WRONG_TYPE;
    if (!node->constant) return PyLong_Check(object) ? 1 : WRONG_TYPE;
    if (value->kind > VALUE_COMPLEX ||
        !is_true(PySequence_Contains(PyTuple_GetItem(node->constant, 1), given)))
        return WRONG_TYPE;
    if (!value->enum_value) return 256;
    PyObject *name = PyType_GetName(Py_TYPE(object)), *wanted = PyTuple_GetItem(node->constant, 0);
    bool same = is_true(name ? PyObject_RichCompareBool(name, wanted, Py_EQ) : -1);
    Py_XDECREF(name);
    return same ? 0 : WRONG_TYPE;
}

static int64_t convert_time(const Node *node, const Value *value, Slot *slot) {
    PyObject *ticks = policy("elements", "convert_time", "(OL)", value->object, node->element);
    if (!ticks) {
        bool overflow = PyErr_ExceptionMatches(PyExc_OverflowError);
        PyErr_Clear();
        return overflow ? OUT_OF_RANGE : WRONG_TYPE;
    }
    slot->bits = PyLong_AsUnsignedLongLongMask(ticks);
    Py_DECREF(ticks);
    return 1;
}

/* The kernel keeps the driver.Function that `object` borrows. */
static Status load(Launch *launch, const Variant *variant, Function *function) {
    Kernel *kernel = ((Call *)((char *)launch - offsetof(Call, launch)))->kernel;
    unsigned long long handle = 0;
    PyObject *answer = policy("kernel", "load_for_launch", "(OnnO)", kernel,
                              launch->signature - launch->plan->signatures,
                              variant - launch->signature->variants, launch->context->object);
    bool loaded = answer && PyArg_ParseTuple(answer, "|OKIIIII", &function->object, &handle,
                                             &function->max_threads, &function->max_asked,
                                             &function->max_shared, &function->granted_shared,
                                             &function->max_large);
    Py_XDECREF(answer);
    function->handle = (void *)(uintptr_t)handle;
    kernel->on_gpu |= handle != 0;
    return loaded ? SUCCESS : FAULT_HOST;
}

/* A handle with a new id means that the context which had it is gone, and its events with it. */
static void bury_predecessors(const Context *context) {
    for (Context *older = context->next; older; older = older->next) {
        if (older->handle != context->handle) continue;
        struct Retained *list = older->oldest;
        older->oldest = NULL;
        release_exports(list);
    }
}

Context *describe_context(unsigned long long id) {
    PyObject *answer = policy("driver", "describe_current", "(K)", id), *object;
    unsigned long long handle;
    int device, multiprocessors;
    Context *context = NULL;
    if (answer && PyArg_ParseTuple(answer, "OKii", &object, &handle, &device, &multiprocessors)) {
        if ((context = PyMem_Malloc(sizeof *context)))
            *context = (Context){.id = id,
                                 .handle = (DriverContext)(uintptr_t)handle,
                                 .device = device,
                                 .multiprocessors = multiprocessors,
                                 .object = Py_NewRef(object)};
        else
            PyErr_NoMemory();
    }
    Py_XDECREF(answer);
    return context;
}

static Context *contexts; /* newest first */

static Context *meet_context(Launch *Py_UNUSED(launch), unsigned long long id) {
    Context *context = describe_context(id), *known = find_context(contexts, id);
    if (!context) return NULL;
    if (known) { /* another thread has got there meanwhile */
        Py_DECREF((PyObject *)context->object);
        PyMem_Free(context);
        return known;
    }
    context->next = contexts;
    contexts = context;
    bury_predecessors(context);
    return context;
}

static void *retain_primary(int device) {
    PyObject *answer = policy("driver", "retain_primary", "(i)", device);
    void *handle = answer ? PyLong_AsVoidPtr(answer) : NULL;
    Py_XDECREF(answer);
    return handle;
}

static Status note_escape(Launch *launch, bool captured) {
    for (const Value *value = launch->arrays; value; value = value->next_array)
        if (value->array.view && note_view_escape(value->array.view, launch->stream, captured) < 0)
            return FAULT_HOST;
    return SUCCESS;
}

const Host python_host = {.pause = release_gil,
                          .resume = take_gil,
                          .interrupted = interrupted,
                          .match_constant = match_constant,
                          .convert_time = convert_time,
                          .load = load,
                          .meet_context = meet_context,
                          .retain_primary = retain_primary,
                          .contexts = &contexts,
                          .note_escape = note_escape};
