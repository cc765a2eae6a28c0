/* Choosing the launch stream, and ordering the arrays' other streams around it. */
#include "target.h"

Status is_capturing(Launch *launch, DriverStream stream, bool *capturing) {
    unsigned capture = 0;
    DriverStatus status = driver.cuStreamIsCapturing(stream, &capture);
    *capturing = !status && capture;
    /* That status is the legacy stream's, while another stream is captured. */
    return status == STATUS_CAPTURE_IMPLICIT ? SUCCESS
                                             : check_driver(launch, "cuStreamIsCapturing", status);
}

/* A graph runs later, so it cannot be ordered against streams outside its capture, and trying
 * would end the capture. Those are left out, and a stream that is captured takes the launch. */
static Status respect_capture(Launch *launch) {
    bool capturing, other;
    int kept = 0;
    TRY(is_capturing(launch, launch->stream, &capturing));
    for (int i = 0; i < launch->other_count; i++) {
        TRY(is_capturing(launch, launch->others[i], &other));
        if (other && !capturing && !launch->config.explicit_stream) {
            launch->stream = launch->others[i];
            capturing = true;
            kept = 0;
        } else if (other || !capturing) {
            launch->others[kept++] = launch->others[i];
        }
    }
    launch->other_count = kept;
    return SUCCESS;
}

/* The driver itself orders the legacy stream against every blocking one. Events on top of that
 * would make independent streams wait for each other, by way of the legacy stream. */
static Status drop_implicitly_ordered(Launch *launch) {
    int kept = 0;
    for (int i = 0; i < launch->other_count; i++) {
        DriverStream other = launch->others[i];
        unsigned flags = STREAM_NON_BLOCKING;
        if (!other || !launch->stream)
            TRY(DRIVER(cuStreamGetFlags, other ? other : launch->stream, &flags));
        if (flags & STREAM_NON_BLOCKING) launch->others[kept++] = other;
    }
    launch->other_count = kept;
    return SUCCESS;
}

static Status add_other(Launch *launch, const Value *value) {
    if (!launch->other_count) {
        size_t room = 0;
        for (const Value *rest = value; rest; rest = rest->next_array) room++;
        if (!(launch->others = reserve(launch, room * sizeof(Stream)))) return FAULT_NO_MEMORY;
    }
    for (int i = 0; i < launch->other_count; i++)
        if (launch->others[i] == value->array.stream) return SUCCESS;
    launch->others[launch->other_count++] = value->array.stream;
    return SUCCESS;
}

Status choose_streams(Launch *launch) {
    launch->stream = launch->config.stream;
    launch->other_count = 0;
    bool chosen = launch->config.explicit_stream;
    for (const Value *value = launch->arrays; value; value = value->next_array) {
        if (!value->array.has_stream) continue;
        if (!chosen) launch->stream = value->array.stream;
        if (UNLIKELY(value->array.stream != launch->stream)) TRY(add_other(launch, value));
        chosen = true;
    }
    if (!launch->other_count) return SUCCESS;
    TRY(respect_capture(launch));
    return drop_implicitly_ordered(launch);
}

/* Make the launch stream wait for the others, or them for it. The host does not wait. */
Status order_streams(Launch *launch, bool before) {
    Status status = SUCCESS;
    DriverEvent event;
    void *paused = launch->host->pause();
    if (ATTEMPT(cuEventCreate, &event, EVENT_WITHOUT_TIMING)) {
        for (int i = 0; i < launch->other_count; i++) {
            DriverStream other = launch->others[i];
            if (!ATTEMPT(cuEventRecord, event, before ? other : launch->stream) ||
                !ATTEMPT(cuStreamWaitEvent, before ? launch->stream : other, event, 0))
                break;
        }
        ATTEMPT(cuEventDestroy_v2, event);
    }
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
