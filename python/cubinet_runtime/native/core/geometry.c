/* The shapes of automatic blocks and grids, and the real launch of a variant with a mapping. */
#include "launch.h"

enum { WARP = 32 };

static inline uint64_t blocks_to_cover(uint64_t size, uint64_t threads) {
    return (size + threads - 1) / threads; /* both are below 2**63 */
}

void shape_block(unsigned threads, int rank, const uint64_t size[3], unsigned block[3]) {
    block[0] = threads;
    block[1] = block[2] = 1;
    if (rank <= 1) return;
    unsigned width = LEAST(threads, WARP), rows = threads / width;
    unsigned depth = rows >= 16 ? 4 : rows >= 4 ? 2 : 1;
    block[2] = (unsigned)LEAST(depth, size[2]);
    block[1] = (unsigned)LEAST(rows / block[2], size[1]);
    block[0] = rows / (block[1] * block[2]) * width;

    /* A grid is short in y and z, so a very tall problem needs taller blocks. */
    for (int axis = 1; axis < 3; axis++) {
        unsigned limit = axis == 1 ? MAX_THREADS : MAX_BLOCK_Z;
        while (size[axis] > (uint64_t)block[axis] * MAX_GRID_YZ && block[0] > 1 &&
               2 * block[axis] <= limit) {
            block[0] /= 2;
            block[axis] *= 2;
        }
    }
}

/* Set the asked grid for the asked block. `max_blocks` is 0 unless the kernel is cooperative. */
Status size_grid(Launch *launch, uint64_t max_blocks) {
    const uint64_t *size = launch->config.size;
    bool explicit_grid = launch->config.explicit_grid;
    Geometry *asked = &launch->asked;
    uint64_t room = max_blocks;
    for (int axis = 0; axis < 3; axis++) {
        uint64_t blocks = size[axis], limit = axis == 0 ? MAX_GRID_X : MAX_GRID_YZ;
        if (!explicit_grid && blocks > 1) blocks = blocks_to_cover(blocks, asked->block[axis]);
        if (UNLIKELY(max_blocks)) {
            if (explicit_grid && blocks > room)
                return FAIL(
                    launch, FAULT_COOPERATIVE_GRID,
                    .numbers = {size[0], size[1], size[2], max_blocks, threads_in(asked->block)});
            blocks = LEAST(blocks, room);
            room /= blocks;
        }
        if (UNLIKELY(blocks > limit))
            return FAIL(launch, FAULT_AUTOMATIC_GRID, .numbers = {size[axis], axis, blocks, limit});
        asked->grid[axis] = (unsigned)blocks;
    }
    return SUCCESS;
}

static inline unsigned floor_log2(unsigned number) { return 31 - (unsigned)__builtin_clz(number); }

/* Whether an asked block has one of the sizes, or its warps one of the shapes, in a `warp_shape`
 * condition. */
static bool has_warp_shape(const unsigned block[3], uint64_t shapes) {
    unsigned x = floor_log2(LEAST(block[0], (unsigned)WARP));
    unsigned y = floor_log2(LEAST(block[1], (unsigned)WARP >> x));
    unsigned threads = threads_in(block);
    return threads < WARP || ((shapes >> (6 * x + y) | shapes >> (31 + floor_log2(threads))) & 1);
}

/* Give the smallest real launch that covers the asked one. Returns false if it cannot run, or if
 * the conditions on the launch say that it would gain nothing. */
bool map_threads(const Launch *launch, const Mapping *mapping, Geometry *real) {
    const Geometry *asked = &launch->asked;
    double threads = 1, least = 0; /* a product of three axes can pass 64 bits */
    for (int axis = 0; axis < 3; axis++) threads *= (double)asked->grid[axis] * asked->block[axis];
    if (mapping->least_threads && launch->target->multiprocessors)
        least = (double)mapping->least_threads * launch->target->multiprocessors(launch);
    /* Threads that wait for the whole grid cannot take turns in one real thread. */
    if (threads < least || launch->signature->cooperative) return false;
    if (mapping->warp_shapes && !has_warp_shape(asked->block, mapping->warp_shapes)) return false;

    double room = 1;
    for (int axis = 0; axis < 3; axis++) {
        unsigned from = mapping->axes[axis];
        uint64_t tile = (uint64_t)mapping->block[axis] * mapping->work[axis];
        uint64_t blocks = blocks_to_cover((uint64_t)asked->grid[from] * asked->block[from], tile);
        if (blocks > (axis == 0 ? MAX_GRID_X : MAX_GRID_YZ)) return false;
        real->grid[axis] = (unsigned)blocks;
        real->block[axis] = mapping->block[axis];
        room *= (double)(blocks * tile);
    }
    return !mapping->least_threads || 4 * threads >= 3 * room;
}
