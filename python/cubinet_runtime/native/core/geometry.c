/* The shapes of automatic blocks and grids. */
#include "launcher.h"

enum { WARP = 32 };

static inline uint64_t blocks_to_cover(uint64_t size, unsigned threads) {
    return (size + threads - 1) / threads; /* a size is below 2**63 */
}

/* Arrange at most `threads` threads for a problem of this rank and size, with x widest. */
void shape_block(unsigned threads, int rank, const uint64_t size[3], unsigned block[3]) {
    block[0] = threads;
    block[1] = block[2] = 1;
    if (rank <= 1) return;
    unsigned width = Py_MIN(threads, WARP), rows = threads / width;
    unsigned depth = rows >= 16 ? 4 : rows >= 4 ? 2 : 1;
    block[2] = (unsigned)Py_MIN(depth, size[2]);
    block[1] = (unsigned)Py_MIN(rows / block[2], size[1]);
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

/* Set the grid for the block in `geometry`. `max_blocks` is 0 unless the kernel is cooperative. */
int size_grid(Call *call, Geometry *geometry, uint64_t max_blocks) {
    const Config *config = &call->config;
    uint64_t room = max_blocks;
    for (int axis = 0; axis < 3; axis++) {
        uint64_t blocks = config->size[axis], limit = axis == 0 ? MAX_GRID_X : MAX_GRID_YZ;
        if (!config->explicit_grid && blocks > 1)
            blocks = blocks_to_cover(blocks, geometry->block[axis]);
        if (max_blocks) {
            if (config->explicit_grid && blocks > room)
                return refuse(call, NULL, "cooperative_grid", "((KKK)KI)",
                              (unsigned long long)config->size[0],
                              (unsigned long long)config->size[1],
                              (unsigned long long)config->size[2], (unsigned long long)max_blocks,
                              threads_in(geometry->block));
            blocks = Py_MIN(blocks, room);
            room /= blocks;
        }
        if (UNLIKELY(blocks > limit))
            return refuse(call, NULL, "automatic_grid", "(KCKK)",
                          (unsigned long long)config->size[axis], 'x' + axis,
                          (unsigned long long)blocks, (unsigned long long)limit);
        geometry->grid[axis] = (unsigned)blocks;
    }
    return 0;
}
