/* What compiled kernels and the scheduler share. The tool's _targets/cpu/abi.py is the other side.
 *
 * Kernels also call the `cubinet_cpu_*` functions of math.c, rounding.c, arrays.c and print.c.
 * Those take and return only doubles, floats, pointers and 64-bit integers, so that no platform's
 * rule for widening arguments matters. */
#ifndef CUBINET_CPU_ABI_H
#define CUBINET_CPU_ABI_H

#include "cpu.h"

/* The first exception of a debug=True launch. The kernel claims `code` atomically. */
typedef struct {
    int32_t code;
    uint32_t thread[3];
    uint32_t block[3];
} cpu_raised;

typedef struct {
    uint32_t index[3];
    uint32_t size[3];
    uint32_t grid[3];
    uint32_t dynamic_shared;
    unsigned char *shared; /* the static arrays, then the dynamic one */
    void **parameters;
    cpu_raised *raised;
} cpu_block;

/* Why a thread is not running. */
typedef enum {
    WAIT_START,
    WAIT_EXITED,
    WAIT_PAUSE,    /* lets others run, since it may be polling for them */
    WAIT_CONVERGE, /* activemask; `argument` is its place in program order */
    WAIT_GRID,
    WAIT_SYNCTHREADS,
    WAIT_COUNT, /* syncthreads_count, _and and _or */
    WAIT_SYNCWARP,
    WAIT_SHUFFLE,
    WAIT_VOTE,
    WAIT_MATCH,
} cpu_wait;

typedef struct {
    uint64_t value;
    uint32_t wait;
    uint32_t mask;     /* the lanes that a warp operation waits for */
    uint32_t argument; /* of a shuffle: the lane to read */
    uint32_t result;
    uint32_t members; /* how many threads, or which lanes, took part */
    uint32_t index[3];
    void *handle; /* its coroutine, once started */
} cpu_thread;

/* A kernel has `run_block` if its threads never wait for each other, else `step`. */
struct cubinet_cpu_kernel {
    const char *entry;
    void (*run_block)(const cpu_block *block);
    /* Run one thread, whose variables live in `frame`, until it waits or exits. */
    void (*step)(const cpu_block *block, cpu_thread *thread, void *frame);
    uint64_t (*frame_size)(void);
    uint32_t static_shared;
    uint32_t alignment; /* of shared memory and of frames */
    uint32_t max_threads;
    uint32_t cooperative;
};

#endif
