/* Taking one of XLA's calls through the core's steps. */
#include "xla.h"

#include <stdio.h>

/* Open the driver, or see that Python has. */
static Status need_driver(Request *request) {
    static bool opened;
    if (opened) return SUCCESS;
    PyGILState_STATE state;
    TRY(enter_python(request, &state));
    open_driver();
    TRY(leave_python(request, state));
    opened = true;
    return SUCCESS;
}

static Status take_stream(Request *request) {
    Config *config = &request->call.launch.config;
    XlaStreamRequest asked = {sizeof asked, NULL, request->frame->context, NULL};
    if ((request->error = request->frame->api->get_stream(&asked))) return FAULT_HOST;
    if (is_default(asked.stream)) return fail_with(request, "XLA gave no stream of its own.");
    config->stream = asked.stream;
    config->explicit_stream = true;
    return need_driver(request);
}

/* The attributes are `call`, and `kernel` with its name. */
static Status read_heading(Request *request, const Heading **heading) {
    const XlaAttributes *attributes = &request->frame->attributes;
    if (attributes->count != 2 || attributes->kinds[0] != XLA_ARRAY ||
        attributes->kinds[1] != XLA_STRING)
        return malformed(request);
    const XlaArray *call = attributes->values[0];
    if (call->dtype != XLA_INT64 || call->count < sizeof(Heading) / sizeof(int64_t))
        return malformed(request);
    *heading = (const Heading *)call->words;
    request->next = (const int64_t *)(*heading + 1);
    request->end = call->words + call->count;
    if ((request->call.kernel = find_twin((*heading)->key)))
        return (uint64_t)(*heading)->signature <
                       (uint64_t)request->call.kernel->plan.signature_count
                   ? SUCCESS
                   : malformed(request);
    const XlaString *name = attributes->values[1];
    char *message = request->call.launch.detail;
    snprintf(message, sizeof request->call.launch.detail,
             "This program needs %.*s.jax_op() to have been called, on the build of that kernel "
             "with which it was traced.",
             (int)LEAST(name->length, 120), name->text);
    return fail_with(request, message);
}

/* The signature is the one that gave the results their types. */
static Status match_signature(Launch *launch, int64_t index) {
    const Plan *whole = launch->plan;
    Plan one = *whole;
    one.signatures += index;
    one.signature_count = 1;
    launch->plan = &one;
    Status status = choose_signature(launch);
    launch->plan = whole;
    launch->signature = &whole->signatures[index];
    return status;
}

static COLD Status start_watched(Request *request) {
    Launch *launch = &request->call.launch;
    PyGILState_STATE state;
    TRY(enter_python(request, &state));
    PyObject *watch = policy("messages.debugging", "Watch", "(ON)", launch->function->object,
                             PyLong_FromVoidPtr(launch->stream));
    if (watch) {
        Status status;
        Py_BEGIN_ALLOW_THREADS
        lock_xla();
        status = start_variant(launch);
        unlock_xla();
        Py_END_ALLOW_THREADS
        finish_hook(watch, check(&request->call, status));
    }
    return leave_python(request, state);
}

static Status run(Request *request, const Target *target) {
    Launch *launch = &request->call.launch;
    const Heading *heading = NULL;
    TRY(read_heading(request, &heading));
    launch->plan = &request->call.kernel->plan;
    launch->target = target;
    Config *config = &launch->config;
    config->rank = (int)heading->rank;
    config->explicit_grid = heading->explicit_grid;
    config->shared = (unsigned)heading->shared;
    for (int axis = 0; axis < 3; axis++) {
        config->size[axis] = (uint64_t)heading->size[axis];
        config->block[axis] = (unsigned)heading->block[axis];
    }
    if (target == &cuda_target) TRY(take_stream(request));
    TRY(read_values(request, &launch->values, launch->plan->argument_count, NULL));
    TRY(match_signature(launch, heading->signature));
    TRY(check_arguments(launch));
    if (is_empty(launch)) return SUCCESS;
    TRY(enter_target(launch, target));
    TRY(choose_variant(launch));
    return UNLIKELY(launch->signature->debug) && target == &cuda_target ? start_watched(request)
                                                                        : start_variant(launch);
}

static void note_misfit(Listener *listener, const Value *value, int64_t Py_UNUSED(fault)) {
    *(const Value **)(listener + 1) = value;
}

static COLD void report(Request *request, Status status) {
    Launch *launch = &request->call.launch;
    struct {
        Listener listener;
        const Value *value;
    } misfit = {{note_misfit}, NULL};
    if (status == FAULT_NO_SIGNATURE) list_mismatches(launch, launch->signature, &misfit.listener);
    PyGILState_STATE state;
    if (request->error || enter_python(request, &state)) return;
    if (status == FAULT_NO_SIGNATURE)
        raise_object(policy("ops.xla", "misfit", "(OnN)", request->call.kernel,
                            launch->signature - launch->plan->signatures, place_of(misfit.value)));
    else
        raise_fault(&request->call, status);
    if (!leave_python(request, state)) fail_with(request, "A kernel's launch failed.");
}

/* XLA's threads flush subnormal numbers to zero. A kernel must not, and the threads that help it
 * would inherit the habit. Sets the flushing bits to `wanted`, and returns what they were. */
static uint64_t set_flushing(uint64_t wanted) {
    uint64_t control = 0, bits = 0;
#if defined(__x86_64__)
    control = __builtin_ia32_stmxcsr(), bits = 0x8040;
    if ((control & bits) != wanted) __builtin_ia32_ldmxcsr((unsigned)((control & ~bits) | wanted));
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    bits = 1 << 24;
    __asm__ volatile("msr fpcr, %0" : : "r"((control & ~bits) | wanted) : "memory");
#else
    (void)wanted;
#endif
    return control & bits;
}

/* Any minor version has what we use. XLA refuses a handler of another major version. */
static void describe_handler(const XlaFrame *frame, XlaMetadata *metadata, uint32_t traits) {
    const XlaVersion *theirs = frame->api ? &frame->api->version : NULL;
    if (metadata->size < XLA_SIZE(XlaMetadata, traits)) return;
    metadata->version = (XlaVersion){sizeof(XlaVersion), NULL, XLA_MAJOR, XLA_OLDEST_MINOR};
    if (theirs && theirs->major == XLA_MAJOR) metadata->version.minor = theirs->minor;
    metadata->traits = traits;
}

static XlaError *handle(const XlaFrame *frame, const Target *target, uint32_t traits) {
    if (frame->extension && frame->extension->kind == XLA_METADATA) {
        describe_handler(frame, frame->extension->metadata, traits);
        return NULL;
    }
    Request request;
    Launch *launch = &request.call.launch;
    memset(&request.call, 0, offsetof(Call, launch));
    request.frame = frame;
    request.error = NULL;
    if (frame->size < sizeof *frame || frame->api->size < sizeof *frame->api ||
        frame->api->version.major != XLA_MAJOR || frame->operands.size != sizeof frame->operands ||
        frame->results.size != sizeof frame->results) {
        fail_with(&request, "This kernel was built before the XLA interface of this JAX.");
        return request.error;
    }
    uint64_t flushing = set_flushing(0);
    begin_launch(launch, &xla_host, NULL, &(Config){0});
    lock_xla();
    Status status = run(&request, target);
    if (UNLIKELY(status)) report(&request, status);
    if (UNLIKELY(status = leave_target(launch))) report(&request, status);
    unlock_xla();
    end_launch(launch);
    set_flushing(flushing);
    return request.error;
}

static XlaError *on_cpu(const XlaFrame *frame) { return handle(frame, &cpu_target, 0); }
static XlaError *on_gpu(const XlaFrame *frame) { return handle(frame, &cuda_target, 0); }
static XlaError *in_graph(const XlaFrame *frame) {
    return handle(frame, &cuda_target, XLA_CAPTURABLE);
}

PyObject *offer_to_xla(PyObject *module, PyObject *args) {
    PyObject *type = PyObject_GetAttrString(module, "KernelBase"), *twin;
    long long key;
    bool parsed = type && PyArg_ParseTuple(args, "LO!", &key, type, &twin);
    Py_XDECREF(type);
    if (!parsed) return NULL;
    lock_xla();
    bool known = find_twin(key), added = !known && add_twin(key, (Kernel *)twin);
    unlock_xla();
    if (!known && !added) return PyErr_NoMemory();
    if (added) Py_INCREF(twin);
    return Py_BuildValue("(NNN)", PyCapsule_New((void *)on_cpu, NULL, NULL),
                         PyCapsule_New((void *)on_gpu, NULL, NULL),
                         PyCapsule_New((void *)in_graph, NULL, NULL));
}
