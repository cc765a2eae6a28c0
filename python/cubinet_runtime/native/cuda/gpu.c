/* Launching on a GPU. */
#include "launcher.h"

static int ask_driver_for_device(Call *call, Value *value) {
    unsigned attributes[] = {POINTER_MEMORY_TYPE, POINTER_IS_MANAGED, POINTER_DEVICE_ORDINAL};
    unsigned memory_type = 0, managed = 0;
    int ordinal = 0;
    void *results[] = {&memory_type, &managed, &ordinal};
    if (DRIVER(cuPointerGetAttributes, 3, attributes, results, value->array.data) < 0) return -1;
    if (!memory_type)
        return refuse(call, value, "not_device_memory", "(K)",
                      (unsigned long long)value->array.data);
    if (memory_type == MEMORY_TYPE_DEVICE && !managed) value->array.device = ordinal;
    return 0;
}

/* The device that holds the arrays, or ANY_DEVICE if none is tied to one. */
static int find_device(Call *call, int *device) {
    const Value *first = NULL;
    for (Value *value = call->arrays; value; value = value->next_array) {
        const Array *array = &value->array;
        if (UNLIKELY(array->on_host && array->never_moved))
            return refuse(call, value, "cpu_tensor", "()");
        if (array->unlocated && array->count && ask_driver_for_device(call, value) < 0) return -1;
        if (array->device == ANY_DEVICE) continue;
        if (!first)
            first = value;
        else if (UNLIKELY(array->device != first->array.device))
            return raise_object(policy("messages.refusals", "mixed_devices", "(ONiNi)",
                                       call->kernel, place_of(first), first->array.device,
                                       place_of(value), array->device));
    }
    *device = first ? first->array.device : ANY_DEVICE;
    return 0;
}

/* A kernel runs in its stream's context, so an explicit stream has the last word. */
static int enter(Call *call) {
    int device = ANY_DEVICE;
    if (find_device(call, &device) < 0) return -1;
    DriverStream stream = call->config.stream;
    call->context = (uintptr_t)stream > STREAM_PER_THREAD ? enter_context_of(stream, &call->pushed)
                                                          : enter_device(device, &call->pushed);
    if (!call->context) return -1;
    if (device != ANY_DEVICE && device != call->context->device)
        return refuse(call, NULL, "foreign_stream", "(ii)", call->context->device, device);
    return 0;
}

static inline Function *find_function(const Variant *variant, const Context *context) {
    Function *function = variant->functions;
    while (function && function->context != context) function = function->next;
    return function;
}

static COLD Function *load_function(Call *call, Variant *variant) {
    Function loaded = {.context = call->context};
    unsigned long long handle;
    PyObject *answer = policy("kernel", "load_for_launch", "(OnnO)", call->kernel,
                              call->signature - call->kernel->signatures,
                              variant - call->signature->variants, call->context->object);
    if (!answer || !PyArg_ParseTuple(answer, "OKIII", &loaded.object, &handle, &loaded.max_threads,
                                     &loaded.max_shared, &loaded.granted_shared)) {
        Py_XDECREF(answer);
        return NULL;
    }
    Function *function = find_function(variant, call->context); /* from a racing thread */
    if (!function && (function = PyMem_Malloc(sizeof *function))) {
        loaded.handle = (DriverFunction)(uintptr_t)handle;
        loaded.next = variant->functions;
        Py_INCREF(loaded.object);
        *function = loaded;
        variant->functions = function;
    }
    Py_DECREF(answer);
    return function ? function : (Function *)PyErr_NoMemory();
}

/* The limit is only ever raised, so a launch in another thread cannot lose what it was granted. */
static int grant_shared(Function *function, unsigned shared) {
    if (DRIVER(cuFuncSetAttribute, function->handle, FUNCTION_MAX_DYNAMIC_SHARED, (int)shared) < 0)
        return -1;
    function->granted_shared = shared;
    return 0;
}

/* Threads in the block with the best occupancy, or 0 with an exception set. */
static unsigned best_threads(Call *call, Function *function) {
    unsigned shared = call->config.shared;
    for (int i = 0; i < OCCUPANCIES; i++)
        if (function->occupancy[i].threads && function->occupancy[i].shared == shared)
            return function->occupancy[i].threads;
    int blocks, threads = 0;
    if (DRIVER(cuOccupancyMaxPotentialBlockSize, &blocks, &threads, function->handle, NULL, shared,
               (int)function->max_threads) < 0)
        return 0;
    if (threads <= 0) {
        refuse(call, NULL, "nothing_fits", "(I)", shared);
        return 0;
    }
    unsigned turn = function->occupancy_turn++ % OCCUPANCIES;
    function->occupancy[turn].shared = shared;
    return function->occupancy[turn].threads = (unsigned)threads;
}

enum { UNSUITED = 1 };

/* Size the launch for one variant. Only the general one turns UNSUITED into an error. */
static int size_launch(Call *call, Function *function, bool general, Geometry *geometry) {
    const Config *config = &call->config;
    if (UNLIKELY(config->shared > function->granted_shared)) {
        if (config->shared > function->max_shared)
            return general ? refuse(call, NULL, "shared_limit", "(II)", config->shared,
                                    function->max_shared)
                           : UNSUITED;
        if (grant_shared(function, config->shared) < 0) return -1;
    }

    if (config->block[0]) {
        memcpy(geometry->block, config->block, sizeof geometry->block);
        if (UNLIKELY(threads_in(config->block) > function->max_threads))
            return general ? refuse(call, NULL, "block_limit", "(II)", threads_in(config->block),
                                    function->max_threads)
                           : UNSUITED;
    } else {
        unsigned threads = best_threads(call, function);
        if (!threads) return -1;
        shape_block(threads, config->rank, config->size, geometry->block);
    }

    uint64_t max_blocks = 0;
    if (UNLIKELY(call->signature->cooperative)) {
        int blocks = 0;
        if (DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function->handle,
                   (int)threads_in(geometry->block), config->shared) < 0)
            return -1;
        max_blocks = (uint64_t)blocks * (uint64_t)call->context->multiprocessors;
        if (!general &&
            (!max_blocks || (config->explicit_grid &&
                             config->size[0] * config->size[1] * config->size[2] > max_blocks)))
            return UNSUITED;
        if (!max_blocks) return refuse(call, NULL, "nothing_fits", "(I)", config->shared);
    }
    return size_grid(call, geometry, max_blocks);
}

static inline int try_variant(Call *call, Variant *variant, bool general, Function **function,
                              Geometry *geometry) {
    *function = find_function(variant, call->context);
    if (UNLIKELY(!*function) && !(*function = load_function(call, variant))) return -1;
    return size_launch(call, *function, general, geometry);
}

/* The first variant whose conditions hold and that can take the launch. */
static Variant *choose_variant(Call *call, Function **function, Geometry *geometry) {
    Variant *general = &call->signature->variants[call->signature->variant_count - 1];
    /* A lighter variant may fit more blocks, but what is accepted must not depend on the data. */
    if (UNLIKELY(call->signature->cooperative) && call->config.explicit_grid &&
        try_variant(call, general, true, function, geometry) < 0)
        return NULL;
    for (Variant *variant = call->signature->variants;; variant++) {
        if (variant != general && !arguments_suit(call, variant)) continue;
        int result = try_variant(call, variant, variant == general, function, geometry);
        if (result < 0) return NULL;
        if (variant == general || (result == 0 && grid_suits(geometry, variant))) return variant;
    }
}

static int start(Call *call, DriverFunction function, const Geometry *geometry,
                 DriverStream stream) {
    const unsigned *grid = geometry->grid, *block = geometry->block;
    bool cooperative = call->signature->cooperative;
    size_t size = (size_t)call->signature->buffer_size;
    char *buffer = pack_parameters(call);
    void **pointers = NULL;
    if (!buffer || (cooperative && !(pointers = point_to_parameters(call, buffer)))) return -1;
    void *extra[] = {(void *)LAUNCH_BUFFER, buffer, (void *)LAUNCH_BUFFER_SIZE, &size,
                     (void *)LAUNCH_END};

    /* A launch waits when the stream's queue is full, perhaps for a callback that needs the GIL. */
    DriverStatus status;
    Py_BEGIN_ALLOW_THREADS
    if (cooperative)
        status = driver.cuLaunchCooperativeKernel(function, grid[0], grid[1], grid[2], block[0],
                                                  block[1], block[2], call->config.shared, stream,
                                                  pointers);
    else
        status =
            driver.cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                  call->config.shared, stream, NULL, size ? extra : NULL);
    Py_END_ALLOW_THREADS
    return check_status(cooperative ? "cuLaunchCooperativeKernel" : "cuLaunchKernel", status);
}

static int launch_on_streams(Call *call, const Streams *streams) {
    Function *function;
    Geometry geometry;
    Variant *variant = choose_variant(call, &function, &geometry);
    if (!variant) return -1;
    PyObject *watch = NULL;
    if (UNLIKELY(call->signature->debug) &&
        !(watch = policy("messages.debugging", "Watch", "(ON)", function->object,
                         PyLong_FromVoidPtr(streams->launch))))
        return -1;

    int result = streams->other_count ? order_streams(streams, true) : 0;
    if (result == 0 && (result = start(call, function->handle, &geometry, streams->launch)) == 0) {
        variant->launches++;
        if (streams->other_count || call->exports) result = protect_arguments(call, streams);
    }
    return watch ? finish_hook(watch, result) : result;
}

static int launch_in_context(Call *call) {
    Streams streams;
    PyObject *transfer = NULL;
    if (choose_streams(call, &streams) < 0 ||
        (call->any_on_host && !(transfer = stage_host_arrays(call, streams.launch))))
        return -1;
    int result =
        transfer && check_host_alignment(call) < 0 ? -1 : launch_on_streams(call, &streams);
    if (transfer) result = finish_hook(transfer, result);
    if (result == 0 && call->context->oldest) result = release_finished_exports(call->context);
    return result;
}

int launch_on_gpu(Call *call) {
    if (UNLIKELY(!driver_ready) && open_driver() < 0) return -1;
    int result = enter(call) < 0 ? -1 : launch_in_context(call);
    return call->pushed ? leave_contexts(call->pushed, result) : result;
}
