/* Choosing the launch stream, and ordering other streams and other owners' memory around it. */
#include "launcher.h"

static int is_capturing(DriverStream stream) {
    unsigned capture = 0;
    DriverStatus status = driver.cuStreamIsCapturing(stream, &capture);
    if (status == STATUS_CAPTURE_IMPLICIT)
        return 0; /* the legacy stream, while another stream is captured */
    return check_status("cuStreamIsCapturing", status) < 0 ? -1 : capture != 0;
}

/* A graph runs later, so it cannot be ordered against streams outside its capture, and trying
 * would end the capture. Those are left out, and a stream that is captured takes the launch. */
static int respect_capture(Streams *streams, bool explicit_stream) {
    int capturing = is_capturing(streams->launch), kept = 0;
    if (capturing < 0) return -1;
    for (int i = 0; i < streams->other_count; i++) {
        int other = is_capturing(streams->others[i]);
        if (other < 0) return -1;
        if (other && !capturing && !explicit_stream) {
            streams->launch = streams->others[i];
            capturing = true;
            kept = 0;
        } else if (other || !capturing) {
            streams->others[kept++] = streams->others[i];
        }
    }
    streams->other_count = kept;
    return 0;
}

/* The driver itself orders the legacy stream against every blocking one. Events on top of that
 * would make independent streams wait for each other, by way of the legacy stream. */
static int drop_implicitly_ordered(Streams *streams) {
    int kept = 0;
    for (int i = 0; i < streams->other_count; i++) {
        DriverStream other = streams->others[i];
        unsigned flags = STREAM_NON_BLOCKING;
        if ((!other || !streams->launch) &&
            DRIVER(cuStreamGetFlags, other ? other : streams->launch, &flags) < 0)
            return -1;
        if (flags & STREAM_NON_BLOCKING) streams->others[kept++] = other;
    }
    streams->other_count = kept;
    return 0;
}

static int add_other(Call *call, Streams *streams, const Value *value) {
    if (!streams->others) {
        size_t room = 0;
        for (const Value *rest = value; rest; rest = rest->next_array) room++;
        if (!(streams->others = take(call, room * sizeof *streams->others))) return -1;
    }
    for (int i = 0; i < streams->other_count; i++)
        if (streams->others[i] == value->array.stream) return 0;
    streams->others[streams->other_count++] = value->array.stream;
    return 0;
}

int choose_streams(Call *call, Streams *streams) {
    *streams = (Streams){.launch = call->config.stream};
    bool chosen = call->config.explicit_stream;
    for (const Value *value = call->arrays; value; value = value->next_array) {
        if (!value->array.has_stream) continue;
        if (!chosen)
            streams->launch = value->array.stream;
        else if (value->array.stream != streams->launch && add_other(call, streams, value) < 0)
            return -1;
        chosen = true;
    }
    if (streams->other_count == 0) return 0;
    return respect_capture(streams, call->config.explicit_stream) < 0
               ? -1
               : drop_implicitly_ordered(streams);
}

typedef struct {
    const char *name;
    DriverStatus status;
} Failure;

static bool attempt(Failure *failure, const char *name, DriverStatus status) {
    if (status && !failure->status) *failure = (Failure){name, status};
    return !failure->status;
}
#define ATTEMPT(name, ...) attempt(&failure, #name, driver.name(__VA_ARGS__))

/* Make the launch stream wait for the others, or them for it. The host does not wait. */
int order_streams(const Streams *streams, bool before) {
    Failure failure = {0};
    DriverEvent event;
    Py_BEGIN_ALLOW_THREADS
    if (ATTEMPT(cuEventCreate, &event, EVENT_WITHOUT_TIMING)) {
        for (int i = 0; i < streams->other_count; i++) {
            DriverStream other = streams->others[i];
            if (!ATTEMPT(cuEventRecord, event, before ? other : streams->launch) ||
                !ATTEMPT(cuStreamWaitEvent, before ? streams->launch : other, event, 0))
                break;
        }
        ATTEMPT(cuEventDestroy_v2, event);
    }
    Py_END_ALLOW_THREADS
    return check_status(failure.name, failure.status);
}

/* __dlpack__ does not say on which stream its producer reuses memory, so nothing can be ordered
 * after the kernel. The tensors are kept instead, until an event says that it has finished. */
struct Retained {
    Retained *next;
    DriverEvent event;
    PyObject *exports;
};

static int retain_exports(Call *call, DriverStream stream) {
    int capturing = is_capturing(stream);
    if (capturing)
        return capturing < 0 ? -1 : 0; /* whoever replays a graph keeps its memory alive */
    Retained *retained = PyMem_Calloc(1, sizeof *retained);
    if (!retained) {
        PyErr_NoMemory();
        return -1;
    }
    Failure failure = {0};
    Py_BEGIN_ALLOW_THREADS
    if (ATTEMPT(cuEventCreate, &retained->event, EVENT_WITHOUT_TIMING) &&
        !ATTEMPT(cuEventRecord, retained->event, stream))
        ATTEMPT(cuEventDestroy_v2, retained->event);
    Py_END_ALLOW_THREADS
    if (failure.status) {
        PyMem_Free(retained);
        return driver_failed(failure.name, failure.status);
    }
    Context *context = call->context;
    retained->exports = Py_NewRef(call->exports);
    *(context->oldest ? &context->newest->next : &context->oldest) = retained;
    context->newest = retained;
    return 0;
}

/* After a launch, keep the arrays' owners from reusing their memory while the kernel runs. */
int protect_arguments(Call *call, const Streams *streams) {
    if ((!streams->other_count || order_streams(streams, false) == 0) &&
        (!call->exports || retain_exports(call, streams->launch) == 0))
        return 0;
    /* Waiting is the only safe way left. The failure before it is the one to report. */
    Py_BEGIN_ALLOW_THREADS
    driver.cuStreamSynchronize(streams->launch);
    Py_END_ALLOW_THREADS
    return -1;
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

int release_finished_exports(Context *context) {
    /* In the default mode, a query would break a capture that some other stream is in. */
    Failure failure = {0};
    unsigned mode = CAPTURE_MODE_RELAXED;
    if (DRIVER(cuThreadExchangeStreamCaptureMode, &mode) < 0) return -1;
    Retained *finished = NULL;
    while (context->oldest && !failure.status) {
        Retained *retained = context->oldest;
        DriverStatus status = driver.cuEventQuery(retained->event);
        if (status == STATUS_NOT_READY || !attempt(&failure, "cuEventQuery", status)) break;
        ATTEMPT(cuEventDestroy_v2, retained->event);
        context->oldest = retained->next;
        retained->next = finished;
        finished = retained;
    }
    ATTEMPT(cuThreadExchangeStreamCaptureMode, &mode);
    release_exports(finished);
    return check_status(failure.name, failure.status);
}
