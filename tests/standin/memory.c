/* Memory and copies. Device memory is host memory, so a test can look at it. */
#include "standin.h"

#include <stdlib.h>
#include <string.h>

Object *allocate(Kind kind, size_t size, Object *parent) {
    char *bytes = size <= 16ull << 30 ? aligned_alloc(256, (size + 255) / 256 * 256) : NULL;
    if (!bytes) return NULL;
    if (size <= 1 << 20) memset(bytes, 0xcd, size); /* a big block stays untouched, and so free */
    Object *memory = create(kind, current_context(), parent);
    memory->bytes = bytes;
    memory->size = size;
    return memory;
}

static Object *containing(CUdeviceptr address, size_t size) {
    FOR_EACH(memory) {
        if (memory->kind < MEMORY) continue;
        size_t offset = address - (CUdeviceptr)memory->bytes;
        if (offset < memory->size && size <= memory->size - offset) return memory;
    }
    return NULL;
}

static CUresult give(void *address, Kind kind, size_t size) {
    REQUIRE(size, INVALID_VALUE);
    Object *memory = allocate(kind, size, NULL);
    REQUIRE(memory, OUT_OF_MEMORY);
    memcpy(address, &memory->bytes, sizeof(void *));
    note(",\"address\":%llu,\"size\":%zu", (CUdeviceptr)memory->bytes, size);
    return end(CUDA_SUCCESS);
}

static CUresult take_back(CUdeviceptr address, Kind kind) {
    if (!address) return end(CUDA_SUCCESS);
    Object *memory = containing(address, 0);
    if (memory && memory->kind == MANAGED && kind == MEMORY) kind = MANAGED;
    FORBID(!memory || memory->kind != kind || (CUdeviceptr)memory->bytes != address,
           "not the start of a live allocation");
    note(",\"address\":%llu", address);
    destroy(memory);
    return end(CUDA_SUCCESS);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    BEGIN(CURRENT_CONTEXT);
    TRY(unsafe_in_capture());
    return give(address, MEMORY, size);
}

CUresult cuMemFree(CUdeviceptr address) {
    BEGIN(DRIVER);
    TRY(unsafe_in_capture());
    host_waits();
    return take_back(address, MEMORY);
}

CUresult cuMemHostAlloc(void **address, size_t size, unsigned int flags) {
    BEGIN(CURRENT_CONTEXT);
    REQUIRE(flags < 8, INVALID_VALUE);
    TRY(unsafe_in_capture());
    return give(address, PINNED, size);
}

CUresult cuMemFreeHost(void *address) {
    BEGIN(DRIVER);
    TRY(unsafe_in_capture());
    host_waits();
    return take_back((CUdeviceptr)address, PINNED);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned int flags) {
    BEGIN(CURRENT_CONTEXT);
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, INVALID_VALUE);
    TRY(unsafe_in_capture());
    return give(address, MANAGED, size);
}

CUresult cuMemHostRegister(void *address, size_t size, unsigned int flags) {
    BEGIN(CURRENT_CONTEXT);
    REQUIRE(size && flags < 16, INVALID_VALUE);
    TRY(unsafe_in_capture());
    REQUIRE(!containing((CUdeviceptr)address, 0), HOST_MEMORY_ALREADY_REGISTERED);
    Object *memory = create(REGISTERED, current_context(), NULL);
    memory->bytes = address;
    memory->size = size;
    return end(CUDA_SUCCESS);
}

CUresult cuMemHostUnregister(void *address) {
    BEGIN(DRIVER);
    TRY(unsafe_in_capture());
    host_waits();
    return take_back((CUdeviceptr)address, REGISTERED);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *result, void *address, unsigned int flags) {
    BEGIN(CURRENT_CONTEXT);
    REQUIRE(!flags && containing((CUdeviceptr)address, 0), INVALID_VALUE);
    *result = (CUdeviceptr)address;
    return end(CUDA_SUCCESS);
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
    BEGIN(CURRENT_CONTEXT);
    *available = *total = 80ull << 30;
    FOR_EACH(memory)
    if (memory->kind == MEMORY) *available -= memory->size;
    return end(CUDA_SUCCESS);
}

/* ---- Pointer attributes ---- */

static CUresult get_attribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    Object *memory = containing(address, 0);
    bool on_host = memory && (memory->kind == PINNED || memory->kind == REGISTERED);
#define ANSWER(name, type, known, unknown) \
    case CU_POINTER_ATTRIBUTE_##name: *(type *)value = memory ? (type)(known) : unknown; break
    switch (attribute) {
        ANSWER(CONTEXT, CUcontext, memory->context, NULL);
        ANSWER(MEMORY_TYPE, int, on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE, 0);
        ANSWER(DEVICE_ORDINAL, int, memory->context->device, -2);
        ANSWER(DEVICE_POINTER, CUdeviceptr, address, 0);
        ANSWER(IS_MANAGED, int, memory->kind == MANAGED, 0);
        ANSWER(RANGE_START_ADDR, CUdeviceptr, memory->bytes, 0);
        ANSWER(RANGE_SIZE, size_t, memory->size, 0);
    default: return misuse("this attribute is not imitated");
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    BEGIN(DRIVER);
    REQUIRE(containing(address, 0), INVALID_VALUE);
    return end(get_attribute(value, attribute, address));
}

/* Unlike the call above, this one succeeds for memory that CUDA does not know. */
CUresult cuPointerGetAttributes(unsigned int count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
    BEGIN(DRIVER);
    for (unsigned index = 0; index < count; index++)
        TRY(get_attribute(values[index], attributes[index], address));
    return end(CUDA_SUCCESS);
}

/* ---- Copies ---- */

typedef struct {
    CUdeviceptr address;
    bool on_device;
    size_t pitch;
} Side;

#define HOST(address) ((Side){(CUdeviceptr)(address), false, 0})
#define DEVICE(address) ((Side){address, true, 0})
#define SYNCHRONOUS wait_on_host(CU_STREAM_LEGACY)
#define ON(stream) enqueue(stream, &(Object *){NULL})

static bool is_outside(Side side, size_t width, size_t height) {
    return side.on_device && !containing(side.address, (height - 1) * side.pitch + width);
}

static CUresult copy(CUresult queued, Side to, Side from, size_t width, size_t height) {
    TRY(queued);
    note(",\"to\":%llu,\"from\":%llu,\"size\":%zu", to.address, from.address, width * height);
    if (!width || !height) return end(CUDA_SUCCESS);
    FORBID(is_outside(to, width, height) || is_outside(from, width, height),
           "the copy leaves its allocation");
    for (size_t row = 0; row < height; row++)
        memmove((char *)to.address + row * to.pitch, (char *)from.address + row * from.pitch,
                width);
    return end(CUDA_SUCCESS);
}

#define COPIES(name, To, to_side, From, from_side)                       \
    CUresult name(To to, From from, size_t size) {                       \
        BEGIN(CURRENT_CONTEXT);                                          \
        return copy(SYNCHRONOUS, to_side(to), from_side(from), size, 1); \
    }
#define COPIES_LATER(name, To, to_side, From, from_side)                \
    CUresult name(To to, From from, size_t size, CUstream stream) {     \
        BEGIN(CURRENT_CONTEXT);                                         \
        return copy(ON(stream), to_side(to), from_side(from), size, 1); \
    }
#define EITHER(address) ((Side){address, containing(address, 0) != NULL, 0})

COPIES(cuMemcpyHtoD, CUdeviceptr, DEVICE, const void *, HOST)
COPIES(cuMemcpyDtoH, void *, HOST, CUdeviceptr, DEVICE)
COPIES_LATER(cuMemcpyAsync, CUdeviceptr, EITHER, CUdeviceptr, EITHER)
COPIES_LATER(cuMemcpyHtoDAsync, CUdeviceptr, DEVICE, const void *, HOST)
COPIES_LATER(cuMemcpyDtoHAsync, void *, HOST, CUdeviceptr, DEVICE)
COPIES_LATER(cuMemcpyDtoDAsync, CUdeviceptr, DEVICE, CUdeviceptr, DEVICE)

static Side side_of(CUmemorytype type, const void *host, CUdeviceptr device, size_t x, size_t y,
                    size_t pitch) {
    CUdeviceptr address = (type == CU_MEMORYTYPE_HOST ? (CUdeviceptr)host : device) + y * pitch + x;
    return (Side){address, type != CU_MEMORYTYPE_HOST, pitch};
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *c, CUstream stream) {
    BEGIN(CURRENT_CONTEXT);
    size_t limit = ATTRIBUTE(current_context()->device, MAX_PITCH);
    REQUIRE(c->dstPitch >= c->WidthInBytes && c->srcPitch >= c->WidthInBytes, INVALID_VALUE);
    REQUIRE(c->dstPitch <= limit && c->srcPitch <= limit, INVALID_VALUE);
    Side to =
        side_of(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstXInBytes, c->dstY, c->dstPitch);
    Side from =
        side_of(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcXInBytes, c->srcY, c->srcPitch);
    return copy(ON(stream), to, from, c->WidthInBytes, c->Height);
}

static CUresult fill(CUresult queued, CUdeviceptr address, const void *value, size_t width,
                     size_t count) {
    TRY(queued);
    note(",\"to\":%llu,\"size\":%zu", address, width * count);
    FORBID(count && !containing(address, width * count), "the fill leaves its allocation");
    for (size_t index = 0; index < count; index++)
        memcpy((char *)address + index * width, value, width);
    return end(CUDA_SUCCESS);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t count, CUstream stream) {
    BEGIN(CURRENT_CONTEXT);
    return fill(ON(stream), address, &value, sizeof value, count);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned int value, size_t count, CUstream stream) {
    BEGIN(CURRENT_CONTEXT);
    return fill(ON(stream), address, &value, sizeof value, count);
}
