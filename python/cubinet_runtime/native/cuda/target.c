/* Launching on a GPU. */
#include "target.h"

Driver driver;

/* Under HMM or ATS, as on Grace Hopper, a GPU reaches memory that CUDA has never heard of. */
static COLD Status check_pageable(Launch *launch, const Value *value) {
    int reaches = 0;
    TRY(DRIVER(cuDeviceGetAttribute, &reaches, DEVICE_PAGEABLE_ACCESS, launch->context->device));
    return reaches ? SUCCESS
                   : FAIL(launch, FAULT_NOT_DEVICE_MEMORY, .value = value,
                          .numbers = {value->array.data});
}

static Status ask_driver_for_device(Launch *launch, Value *value, const Value **pageable) {
    unsigned attributes[] = {POINTER_MEMORY_TYPE, POINTER_IS_MANAGED, POINTER_DEVICE_ORDINAL};
    unsigned memory_type = 0, managed = 0;
    int ordinal = 0;
    void *results[] = {&memory_type, &managed, &ordinal};
    TRY(DRIVER(cuPointerGetAttributes, 3, attributes, results, value->array.data));
    if (!memory_type && !*pageable) *pageable = value;
    if (memory_type == MEMORY_TYPE_DEVICE && !managed) value->array.device = ordinal;
    return SUCCESS;
}

/* The device that holds the arrays, or ANY_DEVICE if none is tied to one. */
static Status find_device(Launch *launch, int *device, const Value **pageable) {
    const Value *first = NULL;
    for (Value *value = launch->arrays; value; value = value->next_array) {
        const Array *array = &value->array;
        if (UNLIKELY(array->on_host && array->never_moved))
            return FAIL(launch, FAULT_CPU_TENSOR, .value = value);
        if (array->unlocated && array->count) TRY(ask_driver_for_device(launch, value, pageable));
        if (array->device == ANY_DEVICE) continue;
        if (!first) first = value;
        if (UNLIKELY(array->device != first->array.device))
            return FAIL(launch, FAULT_MIXED_DEVICES, .value = value, .other = first);
    }
    *device = first ? first->array.device : ANY_DEVICE;
    return SUCCESS;
}

/* Enter the context of the arrays' one stream. It is nearly always the current one, so the driver
 * is asked only about a new stream. If a known handle has since passed to another context, the
 * driver refuses the launch, and conclude() forgets them all. */
static Status follow_stream(Launch *launch) {
    Context *context = launch->context;
    for (int i = 0; i < KNOWN_STREAMS && !launch->signature->cooperative; i++)
        if (context->known[i] == launch->stream) return SUCCESS;
    TRY(enter_context_of(launch, launch->stream));
    if (launch->context == context)
        context->known[context->known_turn++ % KNOWN_STREAMS] = launch->stream;
    return SUCCESS;
}

/* A kernel runs in its stream's context. */
static Status enter(Launch *launch) {
    int device = ANY_DEVICE;
    const Value *pageable = NULL;
    TRY(find_device(launch, &device, &pageable));
    TRY(list_streams(launch));
    if (UNLIKELY(launch->other_count)) {
        TRY(settle_streams(launch, device));
    } else if (!is_default(launch->config.stream)) {
        TRY(enter_context_of(launch, launch->stream));
    } else {
        TRY(enter_device(launch, device));
        if (!is_default(launch->stream)) TRY(follow_stream(launch));
    }
    if (UNLIKELY(device != launch->context->device) && device != ANY_DEVICE)
        return FAIL(launch, FAULT_FOREIGN_STREAM, .numbers = {launch->context->device, device});
    return UNLIKELY(pageable) ? check_pageable(launch, pageable) : SUCCESS;
}

static Status load(Launch *launch, const Variant *variant, Function *function) {
    return launch->host->load(launch, variant, function);
}

static inline DriverFunction handle_of(const Launch *launch) {
    return (DriverFunction)launch->function->handle;
}

static Status grant_shared(Launch *launch) {
    return DRIVER(cuFuncSetAttribute, handle_of(launch), FUNCTION_MAX_DYNAMIC_SHARED,
                  (int)launch->config.shared);
}

static Status best_threads(Launch *launch, unsigned *threads) {
    int blocks, limit = (int)*threads;
    *threads = 0;
    return DRIVER(cuOccupancyMaxPotentialBlockSize, &blocks, (int *)threads, handle_of(launch),
                  NULL, launch->config.shared, limit);
}

static Status resident_blocks(Launch *launch, unsigned threads, uint64_t *blocks) {
    int each = 0;
    TRY(DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, &each, handle_of(launch), (int)threads,
               launch->config.shared));
    *blocks = (uint64_t)each * (uint64_t)launch->context->multiprocessors;
    return SUCCESS;
}

static unsigned multiprocessors(const Launch *launch) {
    return (unsigned)launch->context->multiprocessors;
}

/* On the launch's own stream, so that a graph which has the kernel has the zeroing too. */
static Status zero_arrays(Launch *launch) {
    Status status = SUCCESS;
    void *paused = launch->host->pause();
    for (const Value *value = launch->arrays; value && !status; value = value->next_array)
        if (value->array.needs_zeros)
            ATTEMPT(cuMemsetD8Async, value->array.data, 0, (size_t)value->array.above,
                    launch->stream);
    launch->host->resume(paused);
    return status;
}

/* The arrays' owners must not get ahead of what has been enqueued, even after a failure. */
static inline Status conclude(Launch *launch, Status status) {
    if (UNLIKELY(status)) {
        memset(launch->context->known, 0, sizeof launch->context->known);
        if (launch->other_count && launch->any_needs_zeros) wait_for_kernel(launch);
    } else if (launch->other_count && (status = order_streams(launch, false))) {
        wait_for_kernel(launch);
    }
    return status;
}

Status only_zero(Launch *launch) {
    if (launch->other_count) TRY(order_streams(launch, true));
    return conclude(launch, zero_arrays(launch));
}

static Status start(Launch *launch, char *buffer, void **addresses) {
    const unsigned *grid = launch->real.grid, *block = launch->real.block;
    size_t size = (size_t)launch->variant->buffer_size;
    void *extra[] = {(void *)LAUNCH_BUFFER, buffer, (void *)LAUNCH_BUFFER_SIZE, &size,
                     (void *)LAUNCH_END};
    if (launch->other_count) TRY(order_streams(launch, true));
    Status status = UNLIKELY(launch->any_needs_zeros) ? zero_arrays(launch) : SUCCESS;
    if (UNLIKELY(status)) return conclude(launch, status);

    /* A launch waits when the stream's queue is full, perhaps for a callback that needs the lock.
     */
    void *paused = launch->host->pause();
    if (addresses)
        status =
            DRIVER(cuLaunchCooperativeKernel, handle_of(launch), grid[0], grid[1], grid[2],
                   block[0], block[1], block[2], launch->config.shared, launch->stream, addresses);
    else
        status =
            DRIVER(cuLaunchKernel, handle_of(launch), grid[0], grid[1], grid[2], block[0], block[1],
                   block[2], launch->config.shared, launch->stream, NULL, size ? extra : NULL);
    launch->host->resume(paused);
    if (!status) launch->variant->launches++;
    return conclude(launch, status);
}

const Target cuda_target = {.enter = enter,
                            .leave = leave_contexts,
                            .load = load,
                            .grant_shared = grant_shared,
                            .best_threads = best_threads,
                            .resident_blocks = resident_blocks,
                            .multiprocessors = multiprocessors,
                            .start = start};
