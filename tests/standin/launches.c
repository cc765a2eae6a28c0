/* Function attributes, occupancy and launches. */
#include "standin.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define OF_CURRENT(name) ATTRIBUTE(current_context()->device, name)

#define BEGIN_WITH(function, handle)                                                           \
    BEGIN(CURRENT_CONTEXT);                                                                    \
    FIND(function, handle, FUNCTION);                                                          \
    FORBID(function->context != current_context(), "the function belongs to another context"); \
    note(",\"entry\":\"%s\"", function->entry->name)

/* Registers go to whole warps in units of 256, and warps to four schedulers. */
static int resident_warps(const Entry *entry) {
    int per_warp = (entry->registers * 32 + 255) / 256 * 256;
    return OF_CURRENT(MAX_REGISTERS_PER_MULTIPROCESSOR) / 4 / per_warp * 4;
}

static int max_threads(const Entry *entry) {
    return MIN(entry->max_threads, 32 * resident_warps(entry));
}

static int resident_blocks(const Object *function, int threads, size_t dynamic) {
    const Entry *entry = function->entry;
    if (threads > max_threads(entry) || dynamic > (size_t)function->max_dynamic) return 0;
    int warps = MIN(resident_warps(entry), OF_CURRENT(MAX_THREADS_PER_MULTIPROCESSOR) / 32);
    int by_shared =
        OF_CURRENT(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / (entry->shared + dynamic + 1024);
    int by_warps = warps / ((threads + 31) / 32);
    return MIN(MIN(by_warps, by_shared), OF_CURRENT(MAX_BLOCKS_PER_MULTIPROCESSOR));
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle) {
    BEGIN_WITH(function, handle);
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = max_threads(function->entry); break;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: *value = function->entry->shared; break;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: *value = function->entry->registers; break;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: *value = function->max_dynamic; break;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: *value = function->carveout; break;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: *value = 0; break;
    default: return end(misuse("this attribute is not imitated"));
    }
    return end(CUDA_SUCCESS);
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
    BEGIN_WITH(function, handle);
    note(",\"attribute\":%d,\"value\":%d", attribute, value);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        int limit = OF_CURRENT(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - function->entry->shared;
        REQUIRE(value >= 0 && value <= limit, INVALID_VALUE);
        function->max_dynamic = value;
    } else {
        REQUIRE(attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, INVALID_VALUE);
        REQUIRE(value >= -1 && value <= 100, INVALID_VALUE);
        function->carveout = value;
    }
    return end(CUDA_SUCCESS);
}

CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *size) {
    BEGIN_WITH(function, handle);
    REQUIRE(index < (size_t)function->entry->parameter_count, INVALID_VALUE);
    *offset = function->entry->parameters[index].offset;
    if (size) *size = function->entry->parameters[index].size;
    return end(CUDA_SUCCESS);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction handle, int threads,
                                                     size_t dynamic) {
    BEGIN_WITH(function, handle);
    REQUIRE(threads > 0, INVALID_VALUE);
    *blocks = resident_blocks(function, threads, dynamic);
    return end(CUDA_SUCCESS);
}

CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction handle,
                                          CUoccupancyB2DSize callback, size_t dynamic, int limit) {
    BEGIN_WITH(function, handle);
    REQUIRE(limit >= 0, INVALID_VALUE);
    int largest = max_threads(function->entry), best = 0;
    *grid = *block = 0;
    for (int threads = limit ? MIN(limit, largest) : largest; threads > 0;
         threads = (threads - 1) / 32 * 32) {
        int blocks = resident_blocks(function, threads, callback ? callback(threads) : dynamic);
        if (blocks * threads <= best) continue;
        best = blocks * threads;
        *block = threads;
        *grid = blocks * OF_CURRENT(MULTIPROCESSOR_COUNT);
    }
    note(",\"shared\":%zu,\"block\":%d", dynamic, *block);
    return end(CUDA_SUCCESS);
}

static CUresult note_parameters(const Entry *entry, void **pointers, void **extra) {
    const unsigned char *buffer = NULL;
    size_t size = 0;
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = *(size_t *)extra[1];
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    int count = entry->parameter_count;
    size_t needed =
        count ? entry->parameters[count - 1].offset + entry->parameters[count - 1].size : 0;
    if (pointers && extra) return CUDA_ERROR_INVALID_VALUE;
    if (!pointers && (size != needed || (size && !buffer)))
        return misuse("the parameter buffer is not of the size that the image declares");
    if (!standin_machine.recording) return CUDA_SUCCESS;
    note(",\"parameters\":[");
    for (int index = 0; index < count; index++) {
        const unsigned char *bytes =
            pointers ? pointers[index] : buffer + entry->parameters[index].offset;
        note(index ? ",\"" : "\"");
        for (int at = 0; at < entry->parameters[index].size; at++) note("%02x", bytes[at]);
        note("\"");
    }
    note("]");
    return CUDA_SUCCESS;
}

static CUresult launch(CUfunction handle, const unsigned grid[3], const unsigned block[3],
                       unsigned shared, CUstream queue, void **pointers, void **extra,
                       bool cooperative) {
    FIND(function, handle, FUNCTION);
    FORBID(function->context != current_context(), "the function belongs to another context");
    const Image *image = function->parent->image;
    note(",\"entry\":\"%s\",\"image\":\"%s_%d\",\"shared\":%u,\"carveout\":%d",
         function->entry->name, image->ptx ? "compute" : "sm", image->capability, shared,
         function->carveout);
    note(",\"library\":%zu", (size_t)function->parent);
    note(",\"grid\":[%u,%u,%u],\"block\":[%u,%u,%u]", grid[0], grid[1], grid[2], block[0], block[1],
         block[2]);
    for (int axis = 0; axis < 3; axis++) {
        REQUIRE(grid[axis] && grid[axis] <= (unsigned)OF_CURRENT(MAX_GRID_DIM_X + axis),
                INVALID_VALUE);
        REQUIRE(block[axis] && block[axis] <= (unsigned)OF_CURRENT(MAX_BLOCK_DIM_X + axis),
                INVALID_VALUE);
    }
    int threads = block[0] * block[1] * block[2];
    REQUIRE(threads <= function->entry->max_threads, INVALID_VALUE);
    REQUIRE(threads <= max_threads(function->entry), LAUNCH_OUT_OF_RESOURCES);
    REQUIRE(shared <= (unsigned)function->max_dynamic, INVALID_VALUE);
    if (cooperative) {
        REQUIRE(OF_CURRENT(COOPERATIVE_LAUNCH), NOT_SUPPORTED);
        int fitting =
            resident_blocks(function, threads, shared) * multiprocessors_of(function->context);
        REQUIRE((double)grid[0] * grid[1] * grid[2] <= fitting, COOPERATIVE_LAUNCH_TOO_LARGE);
    }
    TRY(note_parameters(function->entry, pointers, extra));
    Object *stream;
    TRY(enqueue(queue, &stream));
    REQUIRE(!stream || stream->context == function->context, INVALID_HANDLE);
    return end_launch();
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream, void **pointers,
                        void **extra) {
    BEGIN(CURRENT_CONTEXT);
    unsigned grid[] = {gx, gy, gz}, block[] = {bx, by, bz};
    return launch(function, grid, block, shared, stream, pointers, extra, false);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz,
                                   unsigned bx, unsigned by, unsigned bz, unsigned shared,
                                   CUstream stream, void **pointers) {
    BEGIN(CURRENT_CONTEXT);
    unsigned grid[] = {gx, gy, gz}, block[] = {bx, by, bz};
    note(",\"cooperative\":true");
    return launch(function, grid, block, shared, stream, pointers, NULL, true);
}
