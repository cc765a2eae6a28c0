/* Running kernels on the processor: the launcher's one way in. Nothing here touches Python.
 *
 * Every function may be called from any number of threads at once, and in the child of a fork.
 * All state is private to the extension, so two wheels in one process share nothing. */
#ifndef CUBINET_CPU_H
#define CUBINET_CPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The limits of a GPU, so that a launch which works here also works there. */
#define CUBINET_CPU_MAX_GRID_X 2147483647u
#define CUBINET_CPU_MAX_GRID_YZ 65535u
#define CUBINET_CPU_MAX_BLOCK_Z 64u
#define CUBINET_CPU_MAX_THREADS 1024u
#define CUBINET_CPU_MAX_SHARED (227u * 1024u) /* static and dynamic together */

typedef struct cubinet_cpu_kernel cubinet_cpu_kernel;

typedef struct {
    uint32_t block;         /* threads in a block whose size the caller leaves to us */
    uint32_t max_threads;   /* in a block; lower than the general limit under launch_bounds */
    uint32_t static_shared; /* bytes */
    uint32_t max_shared;    /* dynamic bytes */
    uint32_t max_resident;  /* threads in the whole grid of a cooperative kernel; else 0 */
} cubinet_cpu_limits;

typedef struct {
    uint32_t grid[3];
    uint32_t block[3];
    size_t shared;     /* dynamic shared memory, in bytes */
    void **parameters; /* as for cuLaunchKernel: the address of each of the manifest's parameters */
    /* May be NULL. Called on the launching thread about every 50 ms, between blocks and with no
     * lock held. Once it returns true it is not called again, and no further block starts. */
    bool (*interrupted)(void *context);
    void *context;
} cubinet_cpu_launch;

typedef enum {
    CUBINET_CPU_OK,
    CUBINET_CPU_RAISED,      /* debug=True: `code`, `thread` and `block` are set */
    CUBINET_CPU_DEADLOCK,    /* a barrier can never complete: `block` and `detail` are set */
    CUBINET_CPU_INVALID,     /* the launch is past a limit, and nothing ran: `detail` is set */
    CUBINET_CPU_NO_MEMORY,   /* some blocks, or all, did not run */
    CUBINET_CPU_INTERRUPTED, /* `interrupted` returned true; wins over any other status */
} cubinet_cpu_status;

typedef struct {
    int32_t code; /* a key of the manifest's `raises` */
    uint32_t thread[3];
    uint32_t block[3];
    char detail[256]; /* a clause with no final stop, such as "thread (0, 0, 0) waits in ..." */
} cubinet_cpu_fault;

/* The kernel with a variant's `entry` name, or NULL if none is linked in. */
const cubinet_cpu_kernel *cubinet_cpu_find(const char *entry);

/* Let cubinet_cpu_find give, for good, a kernel that was loaded at run time. It hides an earlier
 * one of that name. No other call of either may be under way. False if memory ran out. */
bool cubinet_cpu_add(const char *entry, const cubinet_cpu_kernel *kernel);

cubinet_cpu_limits cubinet_cpu_limits_of(const cubinet_cpu_kernel *kernel);

/* Run the whole grid, wait for it, and flush what it printed. Release the GIL around this. */
cubinet_cpu_status cubinet_cpu_run(const cubinet_cpu_kernel *kernel,
                                   const cubinet_cpu_launch *launch, cubinet_cpu_fault *fault);

#endif
