/* Choosing the launch stream, and ordering the arrays' other streams around it. */
#include "target.h"

/* The legacy stream is never captured, and asking is an error while a blocking stream is. */
Status is_capturing(Launch *launch, DriverStream stream, bool *capturing) {
    unsigned capture = 0;
    if (stream) TRY(DRIVER(cuStreamIsCapturing, stream, &capture));
    *capturing = capture;
    return SUCCESS;
}

static Status note_escape(Launch *launch, bool captured) {
    return launch->host->note_escape ? launch->host->note_escape(launch, captured) : SUCCESS;
}

/* A graph runs later, so it cannot be ordered against streams outside its capture, and trying
 * would end the capture. Those are left out, and a stream that is captured takes the launch. */
static Status respect_capture(Launch *launch) {
    bool capturing, other;
    int kept = 0;
    TRY(is_capturing(launch, launch->stream, &capturing));
    for (int i = 0; i < launch->other_count; i++) {
        TRY(is_capturing(launch, launch->others[i].stream, &other));
        if (other && !capturing && !launch->config.explicit_stream) {
            launch->stream = launch->others[i].stream;
            capturing = true;
            kept = 0;
        } else if (other || !capturing) {
            launch->others[kept++] = launch->others[i];
        }
    }
    launch->other_count = kept;
    return capturing ? note_escape(launch, true) : SUCCESS;
}

/* The driver itself orders a context's legacy stream against its blocking ones. Events on top of
 * that would make independent streams wait for each other, by way of the legacy stream. */
static Status drop_implicitly_ordered(Launch *launch) {
    int kept = 0;
    for (int i = 0; i < launch->other_count; i++) {
        OtherStream other = launch->others[i];
        unsigned flags = STREAM_NON_BLOCKING;
        if ((!other.stream || !launch->stream) && other.context == launch->context->handle)
            TRY(DRIVER(cuStreamGetFlags, other.stream ? other.stream : launch->stream, &flags));
        if (flags & STREAM_NON_BLOCKING)
            launch->others[kept++] = other;
        else if (!other.stream)
            TRY(note_escape(launch, false));
    }
    launch->other_count = kept;
    return SUCCESS;
}

static Status add_other(Launch *launch, const Value *value) {
    if (!launch->other_count) {
        size_t room = 0;
        for (const Value *rest = value; rest; rest = rest->next_array) room++;
        if (!(launch->others = reserve(launch, room * sizeof(OtherStream)))) return FAULT_NO_MEMORY;
    }
    for (int i = 0; i < launch->other_count; i++)
        if (launch->others[i].stream == value->array.stream) return SUCCESS;
    launch->others[launch->other_count++] = (OtherStream){.stream = value->array.stream};
    return SUCCESS;
}

/* Take the explicit stream or the first array's, and list the others. Calls no driver. */
Status list_streams(Launch *launch) {
    launch->stream = launch->config.stream;
    launch->other_count = 0;
    bool chosen = launch->config.explicit_stream;
    for (const Value *value = launch->arrays; value; value = value->next_array) {
        if (!value->array.has_stream) continue;
        if (!chosen) launch->stream = value->array.stream;
        if (UNLIKELY(value->array.stream != launch->stream)) TRY(add_other(launch, value));
        chosen = true;
    }
    return SUCCESS;
}

/* Enter the context of a launch with several streams, and keep those that need events.
 *
 * A default stream is that of the caller's context, or of the primary one where the caller has
 * none on `device`. So that context is found before the launch stream's is pushed. */
Status settle_streams(Launch *launch, int device) {
    bool any_default = is_default(launch->stream);
    for (int i = 0; i < launch->other_count; i++)
        any_default |= is_default(launch->others[i].stream);
    TRY(any_default ? enter_device(launch, device) : enter_context_of(launch, launch->stream));
    DriverContext home = launch->context->handle;
    DriverStream entered = any_default ? NULL : launch->stream;

    TRY(respect_capture(launch));
    if (!is_default(launch->stream) && launch->stream != entered)
        TRY(enter_context_of(launch, launch->stream));
    for (int i = 0; i < launch->other_count; i++) {
        OtherStream *other = &launch->others[i];
        other->context = home;
        if (!is_default(other->stream)) TRY(find_owner(launch, other->stream, &other->context));
    }
    return drop_implicitly_ordered(launch);
}

/* An event is made and recorded in its stream's context, but any context can wait for it. */
static Status order_pair(Launch *launch, OtherStream first, OtherStream then) {
    DriverContext current = launch->context->handle, popped;
    Status status = SUCCESS;
    DriverEvent event = NULL;
    if (first.context != current) TRY(DRIVER(cuCtxPushCurrent_v2, first.context));
    if (ATTEMPT(cuEventCreate, &event, EVENT_WITHOUT_TIMING))
        ATTEMPT(cuEventRecord, event, first.stream);
    if (first.context != current) ATTEMPT(cuCtxPopCurrent_v2, &popped);

    if (!status && (then.context == current || ATTEMPT(cuCtxPushCurrent_v2, then.context))) {
        ATTEMPT(cuStreamWaitEvent, then.stream, event, 0);
        if (then.context != current) ATTEMPT(cuCtxPopCurrent_v2, &popped);
    }
    if (event) ATTEMPT(cuEventDestroy_v2, event);
    return status;
}

/* Make the launch stream wait for the others, or them for it. The host does not wait. */
Status order_streams(Launch *launch, bool before) {
    Status status = SUCCESS;
    OtherStream own = {launch->stream, launch->context->handle};
    void *paused = launch->host->pause();
    for (int i = 0; i < launch->other_count && !status; i++)
        status = before ? order_pair(launch, launch->others[i], own)
                        : order_pair(launch, own, launch->others[i]);
    launch->host->resume(paused);
    return status;
}

/* The last way to keep the arrays' owners from reusing memory while the kernel runs. The failure
 * that led here is the one to report. */
void wait_for_kernel(Launch *launch) {
    void *paused = launch->host->pause();
    driver.cuStreamSynchronize(launch->stream);
    launch->host->resume(paused);
}
