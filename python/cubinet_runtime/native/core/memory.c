/* The memory of a launch that outgrows its scratch space. */
#include "launch.h"

/* The start of an allocation. */
typedef struct Block {
    _Alignas(16) struct Block *next;
} Block;

void *reserve_on_heap(Launch *launch, size_t bytes) {
    Block *block = malloc(sizeof *block + bytes);
    if (!block) return NULL;
    block->next = launch->heap;
    launch->heap = block;
    return block + 1;
}

void end_launch(Launch *launch) {
    while (launch->heap) {
        Block *block = launch->heap;
        launch->heap = block->next;
        free(block);
    }
}
