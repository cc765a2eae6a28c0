/* Devices and contexts. */
#include "standin.h"

#include <stdio.h>
#include <string.h>

Machine standin_machine = {.driver_version = 13000, .device_count = 2, .recording = 1};

/* Each device starts as an H100. */
__attribute__((constructor)) static void describe_devices(void) {
    for (int device = 0; device < MAX_DEVICES; device++) {
#define SET(name, value) ATTRIBUTE(device, name) = value
        SET(COMPUTE_CAPABILITY_MAJOR, 9);
        SET(COMPUTE_CAPABILITY_MINOR, 0);
        SET(MULTIPROCESSOR_COUNT, 132);
        SET(WARP_SIZE, 32);
        SET(MAX_THREADS_PER_BLOCK, 1024);
        SET(MAX_THREADS_PER_MULTIPROCESSOR, 2048);
        SET(MAX_BLOCKS_PER_MULTIPROCESSOR, 32);
        SET(MAX_BLOCK_DIM_X, 1024);
        SET(MAX_BLOCK_DIM_Y, 1024);
        SET(MAX_BLOCK_DIM_Z, 64);
        SET(MAX_GRID_DIM_X, INT32_MAX);
        SET(MAX_GRID_DIM_Y, 65535);
        SET(MAX_GRID_DIM_Z, 65535);
        SET(MAX_REGISTERS_PER_BLOCK, 65536);
        SET(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536);
        SET(MAX_SHARED_MEMORY_PER_BLOCK, 48 * 1024);
        SET(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 227 * 1024);
        SET(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 228 * 1024);
        SET(TOTAL_CONSTANT_MEMORY, 65536);
        SET(MAX_PITCH, INT32_MAX);
        SET(COOPERATIVE_LAUNCH, 1);
        SET(UNIFIED_ADDRESSING, 1);
        SET(MANAGED_MEMORY, 1);
        SET(PCI_BUS_ID, device + 1);
    }
}

#define BEGIN_ON(device) \
    BEGIN(DRIVER);       \
    REQUIRE(device >= 0 && device < standin_machine.device_count, INVALID_DEVICE)

CUresult cuDeviceGetCount(int *count) {
    BEGIN(DRIVER);
    *count = standin_machine.device_count;
    return end(CUDA_SUCCESS);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    BEGIN_ON(ordinal);
    *device = ordinal;
    return end(CUDA_SUCCESS);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    BEGIN_ON(device);
    snprintf(name, size, "Stand-in GPU %d", device);
    return end(CUDA_SUCCESS);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    BEGIN_ON(device);
    memset(uuid, device + 1, sizeof *uuid);
    return end(CUDA_SUCCESS);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    BEGIN_ON(device);
    REQUIRE(attribute > 0 && (int)attribute < MAX_ATTRIBUTES, INVALID_VALUE);
    *value = standin_machine.attributes[device][attribute];
    return end(CUDA_SUCCESS);
}

/* ---- Primary contexts. As on a GPU, a reset keeps the handle and the retains, not the id. ---- */

static Object *primary[MAX_DEVICES];
static int retains[MAX_DEVICES];

EXPORTED int standin_retains(int device) { return retains[device]; }

static Object *create_context(int device) {
    Object *context = create(CONTEXT, NULL, NULL);
    context->device = device;
    context->active = true;
    return context;
}

static void reset(Object *context) {
    destroy_contents(context);
    context->active = false;
    context->id += 1ull << 32;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    BEGIN_ON(device);
    if (!primary[device]) primary[device] = create_context(device);
    primary[device]->active = true;
    retains[device]++;
    *context = (CUcontext)primary[device];
    return end(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    BEGIN_ON(device);
    FORBID(retains[device] == 0, "released more often than retained");
    if (--retains[device] == 0) reset(primary[device]);
    return end(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
    BEGIN_ON(device);
    if (primary[device]) reset(primary[device]);
    return end(CUDA_SUCCESS);
}

/* ---- Each thread's stack of contexts ---- */

enum { MAX_DEPTH = 16 };
static _Thread_local Object *stack[MAX_DEPTH];
static _Thread_local int depth;

Object *current_context(void) { return depth ? stack[depth - 1] : NULL; }

EXPORTED int standin_depth(void) { return depth; }

CUresult cuCtxGetCurrent(CUcontext *context) {
    BEGIN(DRIVER);
    *context = (CUcontext)current_context();
    return end(CUDA_SUCCESS);
}

CUresult cuCtxSetCurrent(CUcontext handle) {
    BEGIN(DRIVER);
    FORBID(handle && !lookup(handle, CONTEXT), "not a live CONTEXT handle");
    if (depth) depth--;
    if (handle) stack[depth++] = (Object *)handle;
    return end(CUDA_SUCCESS);
}

CUresult cuCtxPushCurrent(CUcontext handle) {
    BEGIN(DRIVER);
    FIND(context, handle, CONTEXT);
    FORBID(depth == MAX_DEPTH, "contexts are pushed and never popped");
    stack[depth++] = context;
    return end(CUDA_SUCCESS);
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    BEGIN(DRIVER);
    REQUIRE(depth, INVALID_CONTEXT);
    if (context) *context = (CUcontext)current_context();
    depth--;
    return end(CUDA_SUCCESS);
}

CUresult cuCtxGetDevice(CUdevice *device) {
    BEGIN(DRIVER);
    Object *context = current_context();
    REQUIRE(context, INVALID_CONTEXT);
    REQUIRE(context->kind == CONTEXT, CONTEXT_IS_DESTROYED);
    *device = context->device;
    return end(CUDA_SUCCESS);
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long *id) {
    BEGIN(DRIVER);
    REQUIRE(handle || depth, INVALID_CONTEXT);
    Object *context = lookup(handle ? (Object *)handle : current_context(), CONTEXT);
    REQUIRE(context && context->active, CONTEXT_IS_DESTROYED);
    *id = context->id;
    return end(CUDA_SUCCESS);
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
    BEGIN(CURRENT_CONTEXT);
    REQUIRE(limit == CU_LIMIT_STACK_SIZE, UNSUPPORTED_LIMIT);
    *value = current_context()->stack_bytes ? current_context()->stack_bytes : 1024;
    return end(CUDA_SUCCESS);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
    BEGIN(CURRENT_CONTEXT);
    REQUIRE(limit == CU_LIMIT_STACK_SIZE, UNSUPPORTED_LIMIT);
    current_context()->stack_bytes = value;
    return end(CUDA_SUCCESS);
}

CUresult cuCtxSynchronize(void) {
    BEGIN(CURRENT_CONTEXT);
    TRY(break_captures_of(current_context()));
    host_waits();
    return end(CUDA_SUCCESS);
}

EXPORTED CUresult cuCtxCreate_v2(CUcontext *context, unsigned int flags, CUdevice device) {
    BEGIN_ON(device);
    REQUIRE(flags == 0 && depth < MAX_DEPTH, INVALID_VALUE);
    *context = (CUcontext)(stack[depth++] = create_context(device));
    return end(CUDA_SUCCESS);
}

/* Makes a context that was created above stand for a green one. */
EXPORTED void standin_partition(Object *context, int multiprocessors) {
    context->multiprocessors = multiprocessors;
}

int multiprocessors_of(const Object *context) {
    return context->multiprocessors ? context->multiprocessors
                                    : ATTRIBUTE(context->device, MULTIPROCESSOR_COUNT);
}

CUresult cuCtxGetDevResource(CUcontext handle, CUdevResource *resource, CUdevResourceType type) {
    BEGIN(DRIVER);
    FIND(context, handle, CONTEXT);
    REQUIRE(type == CU_DEV_RESOURCE_TYPE_SM, INVALID_RESOURCE_TYPE);
    *resource = (CUdevResource){.type = type, .sm.smCount = multiprocessors_of(context)};
    return end(CUDA_SUCCESS);
}

CUresult cuCtxDestroy(CUcontext handle) {
    BEGIN(DRIVER);
    FIND(context, handle, CONTEXT);
    FORBID(context == primary[context->device], "a primary context is not the caller's to destroy");
    if (context == current_context()) depth--;
    destroy(context);
    return end(CUDA_SUCCESS);
}
