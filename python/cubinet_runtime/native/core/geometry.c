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

/* Set the smallest real launch that covers the asked one. Returns false if it cannot run. */
bool map_threads(Launch *launch, const Mapping *mapping) {
    for (int axis = 0; axis < 3; axis++) {
        unsigned from = mapping->axes[axis], block = mapping->block[axis];
        uint64_t threads = (uint64_t)launch->asked.grid[from] * launch->asked.block[from];
        uint64_t blocks = blocks_to_cover(threads, (uint64_t)block * mapping->work[axis]);
        if (blocks > (axis == 0 ? MAX_GRID_X : MAX_GRID_YZ)) return false;
        launch->real.grid[axis] = (unsigned)blocks;
        launch->real.block[axis] = block;
    }
    /* Threads that wait for the whole grid cannot take turns in one real thread. */
    return threads_in(mapping->block) <= launch->function->max_threads &&
           !launch->signature->cooperative;
}
