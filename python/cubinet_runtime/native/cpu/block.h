/* The state of one block, and the scheduler that takes turns among its threads. */
#ifndef CUBINET_CPU_BLOCK_H
#define CUBINET_CPU_BLOCK_H

#include "warp.h"

typedef enum {
    BLOCK_DONE,
    BLOCK_READY,   /* its threads can run */
    BLOCK_POLLING, /* some can, but may be waiting for another block */
    BLOCK_AT_GRID, /* every live thread waits for the grid */
    BLOCK_STUCK,
} cpu_progress;

typedef struct {
    uint32_t live;  /* lanes that have not exited */
    uint32_t ready; /* lanes that can run */
    uint32_t in_warp_operation;
} cpu_warp;

/* Holds one block at a time, so memory does not depend on the size of the grid. */
typedef struct cpu_slot {
    cpu_block block;
    struct cpu_slot *next; /* for its owner to use */
    const cubinet_cpu_kernel *kernel;
    cpu_progress progress;
    uint32_t thread_count;
    size_t frame_size;
    cpu_thread *threads;
    unsigned char *frames;
    struct check_block *check; /* the checker's, if the launcher has one */
    cpu_warp warps[CUBINET_CPU_MAX_THREADS / WARP_SIZE];
} cpu_slot;

/* NULL if memory is short. */
cpu_slot *cpu_slot_new(const cubinet_cpu_kernel *kernel, const cubinet_cpu_launch *launch,
                       cpu_raised *raised);
void cpu_slot_free(cpu_slot *slot); /* which may be NULL */

/* Take on the block with this position in the grid, x fastest. */
void cpu_slot_start(cpu_slot *slot, uint64_t position);

/* Run the block up to its next barrier at most, and set `progress`. */
cpu_progress cpu_slot_advance(cpu_slot *slot);

/* Let every live thread go on from the barrier at which it waits. */
void cpu_slot_release(cpu_slot *slot);

/* In a stuck block: a thread whose wait is at least `least`, and one that it waits for. */
bool cpu_slot_find_stuck(const cpu_slot *slot, cpu_wait least, uint32_t *waiter, uint32_t *awaited);

/* Say which threads of a stuck block wait for each other. */
void cpu_slot_explain(const cpu_slot *slot, char *text, size_t size);

#endif
