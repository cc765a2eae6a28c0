/* Making a context on the right device current, and putting the caller's back. */
#include "launcher.h"

/* Every context that we have met, newest first. An entry is never freed: a context that has been
 * destroyed simply never matches again. */
static Context *contexts;

static inline Context *find_context(unsigned long long id) {
    Context *context = contexts;
    while (context && context->id != id) context = context->next;
    return context;
}

/* A handle with a new id means that the context which had it is gone, and its events with it. */
static void bury_predecessors(const Context *context) {
    for (Context *older = context->next; older; older = older->next) {
        if (older->handle != context->handle) continue;
        Retained *list = older->oldest;
        older->oldest = NULL;
        release_exports(list);
    }
}

static COLD Context *meet_current_context(unsigned long long id) {
    PyObject *answer = policy("driver", "describe_current", "(K)", id), *object;
    unsigned long long handle;
    int device, multiprocessors;
    if (!answer || !PyArg_ParseTuple(answer, "OKii", &object, &handle, &device, &multiprocessors)) {
        Py_XDECREF(answer);
        return NULL;
    }
    Context *context = find_context(id); /* another thread may have got there meanwhile */
    if (!context && (context = PyMem_Malloc(sizeof *context))) {
        *context = (Context){.next = contexts,
                             .id = id,
                             .handle = (DriverContext)(uintptr_t)handle,
                             .device = device,
                             .multiprocessors = multiprocessors,
                             .object = Py_NewRef(object)};
        contexts = context;
        bury_predecessors(context);
    }
    Py_DECREF(answer);
    return context ? context : (Context *)PyErr_NoMemory();
}

static inline bool is_no_context(DriverStatus status) {
    return status == STATUS_INVALID_CONTEXT || status == STATUS_CONTEXT_DESTROYED;
}

static Context *enter_context(DriverContext handle, int *pushed) {
    unsigned long long id;
    if (DRIVER(cuCtxPushCurrent_v2, handle) < 0) return NULL;
    ++*pushed;
    if (DRIVER(cuCtxGetId, NULL, &id) < 0) return NULL;
    Context *context = find_context(id);
    return context ? context : meet_current_context(id);
}

static Context *enter_primary(int device, int *pushed) {
    Context *context = contexts;
    while (context && !(context->primary && context->device == device)) context = context->next;
    if (context) {
        /* We hold a reference, so the handle is valid; but a reset leaves it without a context. */
        unsigned long long id;
        DriverStatus status = driver.cuCtxGetId(context->handle, &id);
        if (status == 0 && id == context->id) {
            if (DRIVER(cuCtxPushCurrent_v2, context->handle) < 0) return NULL;
            ++*pushed;
            return context;
        }
        if (!is_no_context(status) && check_status("cuCtxGetId", status) < 0) return NULL;
        context->primary = false;
    }
    PyObject *handle = policy("driver", "retain_primary", "(i)", device);
    if (!handle) return NULL;
    context = enter_context(PyLong_AsVoidPtr(handle), pushed);
    Py_DECREF(handle);
    if (context) context->primary = true;
    return context;
}

/* `*context` is NULL if the thread has none. */
static inline int find_current(Context **context) {
    unsigned long long id;
    DriverStatus status = driver.cuCtxGetId(NULL, &id);
    *context = NULL;
    if (UNLIKELY(status)) return is_no_context(status) ? 0 : driver_failed("cuCtxGetId", status);
    return (*context = find_context(id)) || (*context = meet_current_context(id)) ? 0 : -1;
}

/* Keep the current context if it is on `device`, else push that device's primary context.
 * `*pushed` counts what leave_contexts must pop, also after a failure. */
Context *enter_device(int device, int *pushed) {
    Context *current;
    if (find_current(&current) < 0) return NULL;
    if (current && (device == current->device || device == ANY_DEVICE)) return current;
    return enter_primary(device == ANY_DEVICE ? 0 : device, pushed);
}

/* Push the stream's context, unless it is current. */
Context *enter_context_of(DriverStream stream, int *pushed) {
    DriverContext owner;
    Context *current;
    if (DRIVER(cuStreamGetCtx, stream, &owner) < 0 || find_current(&current) < 0) return NULL;
    return current && current->handle == owner ? current : enter_context(owner, pushed);
}

/* Returns `result`, or -1 if this is the first failure. */
int leave_contexts(int pushed, int result) {
    for (; pushed > 0; pushed--) {
        DriverContext popped;
        DriverStatus status = driver.cuCtxPopCurrent_v2(&popped);
        if (result == 0) result = check_status("cuCtxPopCurrent_v2", status);
    }
    return result;
}
