/* The state of XLA's launches, its lock, and the hooks that reach Python on a first launch. */
#include "xla.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Context *own_contexts;

/* Kept for good, since XLA does not say when the last program that uses one has gone. */
static struct Twin {
    struct Twin *next;
    int64_t key;
    Kernel *kernel;
} *twins;

void lock_xla(void) { pthread_mutex_lock(&lock); }
void unlock_xla(void) { pthread_mutex_unlock(&lock); }

Kernel *find_twin(int64_t key) {
    const struct Twin *twin = twins;
    while (twin && twin->key != key) twin = twin->next;
    return twin ? twin->kernel : NULL;
}

bool add_twin(int64_t key, Kernel *kernel) {
    struct Twin *twin = malloc(sizeof *twin);
    if (!twin) return false;
    *twin = (struct Twin){twins, key, kernel};
    twins = twin;
    return true;
}

Status fail_with(Request *request, const char *message) {
    XlaErrorRequest error = {XLA_SIZE(XlaErrorRequest, code), NULL, message, XLA_UNKNOWN};
    if (!request->error) request->error = request->frame->api->make_error(&error);
    return FAULT_HOST;
}

Status enter_python(Request *request, PyGILState_STATE *state) {
    /* Python would end this thread if it asked for the GIL now. */
    if (!Py_IsInitialized()) return fail_with(request, "Python is shutting down.");
    unlock_xla();
    *state = PyGILState_Ensure();
    return SUCCESS;
}

/* The exception becomes text here, because it would go with the thread's state. */
static Status keep_exception(Request *request) {
    Status status = SUCCESS;
    if (PyErr_Occurred()) {
        PyObject *type, *error, *traceback;
        PyErr_Fetch(&type, &error, &traceback);
        PyErr_NormalizeException(&type, &error, &traceback);
        PyObject *text = policy("ops.xla", "text_of", "(N)", error);
        status = fail_with(request, text ? PyBytes_AsString(text) : "A kernel's launch failed.");
        Py_XDECREF(text);
        Py_XDECREF(type);
        Py_XDECREF(traceback);
        PyErr_Clear();
    }
    return status;
}

Status leave_python(Request *request, PyGILState_STATE state) {
    Status status = keep_exception(request);
    PyGILState_Release(state);
    lock_xla();
    return status;
}

static Request *request_of(Launch *launch) {
    return (Request *)((char *)launch - offsetof(Request, call.launch));
}

static void take_exception(Launch *launch) { keep_exception(request_of(launch)); }

static void *pause_launch(void) {
    unlock_xla();
    return NULL;
}

static void resume_launch(void *Py_UNUSED(paused)) { lock_xla(); }

/* While JAX traced the call, Python checked its enums and converted its times. */
static int64_t match_constant(const Node *Py_UNUSED(node), const Value *Py_UNUSED(value)) {
    return 0;
}

static int64_t convert_time(const Node *node, const Value *value, Slot *Py_UNUSED(slot)) {
    return match_constant(node, value);
}

static Status load(Launch *launch, const Variant *variant, Function *function) {
    PyGILState_STATE state;
    TRY(enter_python(request_of(launch), &state));
    python_host.load(launch, variant, function);
    return leave_python(request_of(launch), state);
}

static Context *meet_context(Launch *launch, unsigned long long id) {
    PyGILState_STATE state;
    if (enter_python(request_of(launch), &state)) return NULL;
    Context *described = describe_context(id);
    if (leave_python(request_of(launch), state)) return NULL;
    /* Another thread may have got there meanwhile. Then ours is never found, but stays listed. */
    Context **link = &own_contexts;
    while (*link) link = &(*link)->next;
    *link = described;
    return find_context(own_contexts, id);
}

/* A launch always has a stream of XLA's, so it never needs a primary context. */
const Host xla_host = {.pause = pause_launch,
                       .resume = resume_launch,
                       .match_constant = match_constant,
                       .convert_time = convert_time,
                       .load = load,
                       .contexts = &own_contexts,
                       .meet_context = meet_context,
                       .take_exception = take_exception};
