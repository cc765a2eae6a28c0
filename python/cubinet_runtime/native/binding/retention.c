/* Keeping DLPack tensors alive until an event says that their kernel has finished.
 *
 * __dlpack__ does not say on which stream its producer reuses memory, so nothing can be ordered
 * after the kernel. */
#include "binding.h"

typedef struct Retained {
    struct Retained *next; /* a newer one */
    DriverEvent event;     /* recorded after the kernel */
    PyObject *exports;     /* owned */
} Retained;

static Status retain(Launch *launch, PyObject *exports) {
    bool capturing;
    TRY(is_capturing(launch, launch->stream, &capturing));
    if (capturing) return SUCCESS; /* whoever replays a graph keeps its memory alive */
    Retained *retained = PyMem_Calloc(1, sizeof *retained);
    if (!retained) return FAULT_NO_MEMORY;
    Status status = SUCCESS;
    Py_BEGIN_ALLOW_THREADS
    if (ATTEMPT(cuEventCreate, &retained->event, EVENT_WITHOUT_TIMING) &&
        !ATTEMPT(cuEventRecord, retained->event, launch->stream))
        ATTEMPT(cuEventDestroy_v2, retained->event);
    Py_END_ALLOW_THREADS
    if (status) {
        PyMem_Free(retained);
        return status;
    }
    Context *context = launch->context;
    retained->exports = Py_NewRef(exports);
    *(context->oldest ? &context->newest->next : &context->oldest) = retained;
    context->newest = retained;
    return SUCCESS;
}

int retain_exports(Call *call) {
    Status status = retain(&call->launch, call->exports);
    if (status) wait_for_kernel(&call->launch);
    return check(call, status);
}

/* A deleter may run any code, even another launch, so the list must belong to no context. */
void release_exports(Retained *list) {
    while (list) {
        Retained *retained = list;
        list = retained->next;
        Py_DECREF(retained->exports);
        PyMem_Free(retained);
    }
}

int release_finished_exports(Call *call) {
    Launch *launch = &call->launch;
    Context *context = launch->context;
    /* In the default mode, a query would break a capture that some other stream is in. */
    unsigned mode = CAPTURE_MODE_RELAXED;
    Status status = DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    if (status) return raise_fault(call, status);
    Retained *finished = NULL;
    while (context->oldest && !status) {
        Retained *retained = context->oldest;
        DriverStatus query = driver.cuEventQuery(retained->event);
        if (query == STATUS_NOT_READY || !attempt(launch, &status, "cuEventQuery", query)) break;
        ATTEMPT(cuEventDestroy_v2, retained->event);
        context->oldest = retained->next;
        retained->next = finished;
        finished = retained;
    }
    ATTEMPT(cuThreadExchangeStreamCaptureMode, &mode);
    release_exports(finished);
    return check(call, status);
}
