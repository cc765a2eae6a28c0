/* Streams, events and graph capture. Work completes at once; the record shows how it was ordered.
 */
#include "standin.h"

#include <stdlib.h>
#include <time.h>

/* A graph is only the list of user objects that it holds. */
typedef struct Held {
    struct Held *next;
    CUhostFn destructor;
    void *data;
} Held;

/* One capture at a time. Each stream that takes part holds its number. */
static struct {
    Object *origin;
    int number;
    bool invalidated;
    CUstreamCaptureMode mode;
    Held *graph; /* the head of its list, which holds nothing itself */
} capture;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/* From a host function, which stands for slow work, until the host waits. */
static bool busy;

static bool is_captured(const Object *object) {
    return object && capture.origin && object->capture == capture.number;
}

static CUresult invalidate(CUresult status) {
    capture.invalidated = true;
    return status;
}

CUresult unsafe_in_capture(void) {
    bool banned = capture.origin && capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
                  thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return banned ? invalidate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) : CUDA_SUCCESS;
}

CUresult break_captures_of(const Object *context) {
    bool banned = capture.origin && capture.origin->context == context;
    return banned ? invalidate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) : CUDA_SUCCESS;
}

/* Both set `stream` to NULL for a default stream. */
#define FIND_OR_DEFAULT(stream, handle)      \
    Object *stream = lookup(handle, STREAM); \
    FORBID(!stream && handle > CU_STREAM_PER_THREAD, "not a live STREAM handle")

static CUresult find_stream(CUstream handle, Object **stream) {
    *stream = lookup(handle, STREAM);
    if (!*stream && handle > CU_STREAM_PER_THREAD) return misuse("not a live STREAM handle");
    note(",\"stream\":%zu", (size_t)(handle ? handle : CU_STREAM_LEGACY));
    if (*stream) note(",\"owner\":%llu", (*stream)->context->id);
    if (*stream ? (*stream)->blocking : handle == CU_STREAM_PER_THREAD) note(",\"blocking\":true");
    if (is_captured(*stream)) note(",\"captured\":true");
    return CUDA_SUCCESS;
}

static bool legacy_meets_capture(CUstream handle) {
    return (!handle || handle == CU_STREAM_LEGACY) && capture.origin && capture.origin->blocking &&
           capture.origin->context == current_context();
}

static CUresult use_stream(CUstream handle, Object **stream) {
    CUresult status = find_stream(handle, stream);
    if (status) return status;
    if (legacy_meets_capture(handle)) return invalidate(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    bool broken = is_captured(*stream) && capture.invalidated;
    return broken ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult enqueue(CUstream handle, Object **stream) {
    CUresult status = use_stream(handle, stream);
    if (!status && is_captured(*stream)) (*stream)->work++;
    return status;
}

void host_waits(void) {
    busy = false;
    note(",\"host_waits\":true");
}

CUresult wait_on_host(CUstream handle) {
    Object *stream;
    CUresult status = use_stream(handle, &stream);
    if (status) return status;
    if (is_captured(stream)) return invalidate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    host_waits();
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *handle, unsigned int flags) {
    BEGIN(CURRENT_CONTEXT);
    REQUIRE(flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
    Object *stream = create(STREAM, current_context(), NULL);
    stream->blocking = flags == CU_STREAM_DEFAULT;
    *handle = (CUstream)stream;
    return end(CUDA_SUCCESS);
}

CUresult cuStreamDestroy(CUstream handle) {
    BEGIN(DRIVER);
    FIND(stream, handle, STREAM);
    destroy(stream);
    return end(CUDA_SUCCESS);
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context) {
    BEGIN(DRIVER);
    FIND_OR_DEFAULT(stream, handle);
    REQUIRE(stream || current_context(), INVALID_CONTEXT);
    *context = (CUcontext)(stream ? stream->context : current_context());
    return end(CUDA_SUCCESS);
}

CUresult cuStreamGetFlags(CUstream handle, unsigned int *flags) {
    BEGIN(DRIVER);
    FIND_OR_DEFAULT(stream, handle);
    if (is_captured(stream)) return end(invalidate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    *flags = stream && !stream->blocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
    return end(CUDA_SUCCESS);
}

CUresult cuStreamGetId(CUstream handle, unsigned long long *id) {
    BEGIN(DRIVER);
    FIND(stream, handle, STREAM);
    if (is_captured(stream)) return end(invalidate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    *id = stream->id;
    return end(CUDA_SUCCESS);
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void *data,
                             unsigned int flags) {
    BEGIN(CURRENT_CONTEXT);
    REQUIRE(!flags, INVALID_VALUE);
    TRY(enqueue(handle, &(Object *){NULL}));
    end(CUDA_SUCCESS);
    callback(handle, CUDA_SUCCESS, data);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle) {
    BEGIN(CURRENT_CONTEXT);
    return end(wait_on_host(handle));
}

CUresult cuStreamQuery(CUstream handle) {
    BEGIN(CURRENT_CONTEXT);
    Object *stream;
    TRY(use_stream(handle, &stream));
    if (is_captured(stream)) return end(invalidate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    return end(busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS);
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data) {
    BEGIN(CURRENT_CONTEXT);
    (void)function, (void)data;
    TRY(enqueue(handle, &(Object *){NULL}));
    busy = true;
    return end(CUDA_SUCCESS);
}

/* ---- Events ---- */

CUresult cuEventCreate(CUevent *event, unsigned int flags) {
    BEGIN(CURRENT_CONTEXT);
    REQUIRE(flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING), INVALID_VALUE);
    Object *made = create(EVENT, current_context(), NULL);
    made->recorded_at = flags & CU_EVENT_DISABLE_TIMING ? -1 : 0;
    *event = (CUevent)made;
    return end(CUDA_SUCCESS);
}

CUresult cuEventDestroy(CUevent handle) {
    BEGIN(DRIVER);
    FIND(event, handle, EVENT);
    destroy(event);
    return end(CUDA_SUCCESS);
}

CUresult cuEventRecord(CUevent handle, CUstream queue) {
    BEGIN(CURRENT_CONTEXT);
    FIND(event, handle, EVENT);
    Object *stream;
    TRY(use_stream(queue, &stream));
    REQUIRE(event->context == (stream ? stream->context : current_context()), INVALID_HANDLE);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (event->recorded_at >= 0) event->recorded_at = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
    event->recorder = stream;
    event->capture = is_captured(stream) ? capture.number : 0;
    event->work = stream ? stream->work : 0;
    note(",\"event\":%llu", event->id);
    return end(CUDA_SUCCESS);
}

CUresult cuStreamWaitEvent(CUstream queue, CUevent handle, unsigned int flags) {
    BEGIN(CURRENT_CONTEXT);
    FIND(event, handle, EVENT);
    REQUIRE(flags == 0, INVALID_VALUE);
    Object *stream;
    TRY(use_stream(queue, &stream));
    if (is_captured(event)) {
        if (!stream) return end(invalidate(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT));
        stream->capture = capture.number;
        if (event->recorder != stream) event->recorder->joined = event->work;
        stream->work++;
    } else if (is_captured(stream)) {
        return end(invalidate(CUDA_ERROR_STREAM_CAPTURE_ISOLATION));
    }
    note(",\"event\":%llu", event->id);
    return end(CUDA_SUCCESS);
}

CUresult cuEventQuery(CUevent handle) {
    BEGIN(DRIVER);
    FIND(event, handle, EVENT);
    if (is_captured(event)) return end(invalidate(CUDA_ERROR_CAPTURED_EVENT));
    TRY(unsafe_in_capture());
    return end(busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS);
}

CUresult cuEventSynchronize(CUevent handle) {
    BEGIN(DRIVER);
    FIND(event, handle, EVENT);
    if (is_captured(event)) return end(invalidate(CUDA_ERROR_CAPTURED_EVENT));
    TRY(unsafe_in_capture());
    host_waits();
    return end(CUDA_SUCCESS);
}

#undef cuEventElapsedTime /* the name that every driver has */
EXPORTED CUresult cuEventElapsedTime(float *milliseconds, CUevent first, CUevent second) {
    BEGIN(DRIVER);
    FIND(start, first, EVENT);
    FIND(stop, second, EVENT);
    REQUIRE(start->recorded_at > 0 && stop->recorded_at > 0, INVALID_HANDLE);
    REQUIRE(!busy, NOT_READY);
    *milliseconds = (float)(stop->recorded_at - start->recorded_at);
    return end(CUDA_SUCCESS);
}

/* ---- Capture. No graph is built: captured work is marked in the record. ---- */

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
    BEGIN(CURRENT_CONTEXT);
    FIND(stream, handle, STREAM);
    REQUIRE(!capture.origin, ILLEGAL_STATE);
    capture.origin = stream;
    capture.mode = mode;
    capture.graph = calloc(1, sizeof(Held));
    capture.invalidated = false;
    stream->capture = ++capture.number;
    return end(CUDA_SUCCESS);
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
    BEGIN(CURRENT_CONTEXT);
    FIND(origin, handle, STREAM);
    REQUIRE(origin == capture.origin, ILLEGAL_STATE);
    bool joined = true;
    FOR_EACH(stream) {
        if (stream->kind != STREAM || !is_captured(stream)) continue;
        joined &= stream == origin || stream->joined == stream->work;
        stream->work = stream->joined = 0;
    }
    capture.origin = NULL;
    *graph = (CUgraph)capture.graph;
    REQUIRE(!capture.invalidated, STREAM_CAPTURE_INVALIDATED);
    REQUIRE(joined, STREAM_CAPTURE_UNJOINED);
    return end(CUDA_SUCCESS);
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
    BEGIN(CURRENT_CONTEXT);
    FIND_OR_DEFAULT(stream, handle);
    REQUIRE(!legacy_meets_capture(handle), STREAM_CAPTURE_IMPLICIT);
    *status = !is_captured(stream)  ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture.invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                    : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return end(CUDA_SUCCESS);
}

CUresult cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **nodes,
                                   const CUgraphEdgeData **edges, size_t *count) {
    BEGIN(CURRENT_CONTEXT);
    FIND(stream, handle, STREAM);
    FORBID(!is_captured(stream) || nodes || edges || count, "this use is not imitated");
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    *id = capture.number;
    *graph = (CUgraph)capture.graph;
    return end(CUDA_SUCCESS);
}

CUresult cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destructor,
                            unsigned int count, unsigned int flags) {
    BEGIN(DRIVER);
    REQUIRE(count == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, INVALID_VALUE);
    Held *held = malloc(sizeof *held);
    *held = (Held){NULL, destructor, data};
    *object = (CUuserObject)held;
    return end(CUDA_SUCCESS);
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned int count,
                                 unsigned int flags) {
    BEGIN(DRIVER);
    FORBID(count != 1 || flags != CU_GRAPH_USER_OBJECT_MOVE, "this use is not imitated");
    ((Held *)object)->next = ((Held *)graph)->next;
    ((Held *)graph)->next = (Held *)object;
    return end(CUDA_SUCCESS);
}

CUresult cuGraphDestroy(CUgraph graph) {
    BEGIN(DRIVER);
    for (Held *held = (Held *)graph, *next; held; held = next) {
        if (held->destructor) held->destructor(held->data);
        next = held->next;
        free(held);
    }
    return end(CUDA_SUCCESS);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    BEGIN(DRIVER);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return end(CUDA_SUCCESS);
}
