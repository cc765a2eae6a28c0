/* Threads that help a launching thread with its work. They start on first use and then sleep. */
#ifndef CUBINET_CPU_POOL_H
#define CUBINET_CPU_POOL_H

#include <stdbool.h>
#include <stdint.h>

#define CPU_POLL_NS 50000000

typedef struct cpu_job {
    /* Runs on the calling thread, which `leads`, and on helpers, until no work is left to claim. */
    void (*work)(void *context, bool leads);
    void (*poll)(void *context); /* on the calling thread, now and then, while helpers finish */
    void *context;
    uint64_t wanted; /* the most helpers that could be of use */
    /* The pool's own. */
    unsigned helping;
    struct cpu_job *next;
} cpu_job;

/* How many cores the process may use. */
unsigned cpu_pool_cores(void);

/* With no thread to be had, the caller does all of the work. If it has too little stack left, a
 * new thread leads in its place, and both poll. Returns false only if that thread cannot start. */
bool cpu_pool_run(cpu_job *job);

#endif
