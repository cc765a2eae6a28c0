/* A launch: its limits, and the sharing of its blocks among the cores. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "checks.h"
#include "pool.h"
#include "print.h"

enum {
    AUTOMATIC_BLOCK = 256,
    MAX_RESIDENT = 1 << 18, /* about what a large GPU holds */
    MULTIPROCESSORS = 160,  /* of a large GPU */
    BLOCKS_PER_MULTIPROCESSOR = 32,
    THREADS_PER_MULTIPROCESSOR = 2048,
    THREADS_PER_CLAIM = 1 << 14,
    CLAIMS_PER_CORE = 16,
    PAUSES_PER_TURN = 8,
};

/* From the generated source, sorted by entry. Weak, since a module may have no such table. */
#define OPTIONAL __attribute__((weak, visibility("hidden")))
extern const cubinet_cpu_kernel *const cubinet_cpu_kernels[] OPTIONAL;
extern const unsigned cubinet_cpu_kernel_count OPTIONAL;

typedef struct {
    void (*work)(void *run, bool leads); /* each thread's share of a sweep */
    const cubinet_cpu_kernel *kernel;
    const cubinet_cpu_launch *launch;
    cubinet_cpu_fault *fault;
    uint64_t blocks;
    uint64_t blocks_per_claim;
    cpu_slot *first;     /* for the launching thread, which frees it */
    cpu_slot **resident; /* instead, for a cooperative kernel: one for each block */
    pthread_t launcher;  /* the only thread that may ask the host about interrupts */
    int64_t next_poll;
    bool interrupted;
    cpu_raised raised;
    atomic_bool stopped;
    atomic_bool stuck;
    atomic_bool starved; /* of memory */
    atomic_uint parked;
    _Alignas(64) atomic_uint_fast64_t unclaimed; /* the first such block; on its own cache line */
} grid;

static int compare_entry(const void *entry, const void *kernel) {
    return strcmp(entry, (*(const cubinet_cpu_kernel *const *)kernel)->entry);
}

/* The kernels that were loaded at run time. Their host's lock guards the list. */
static struct Added {
    struct Added *next;
    const cubinet_cpu_kernel *kernel;
    char entry[];
} *added;

bool cubinet_cpu_add(const char *entry, const cubinet_cpu_kernel *kernel) {
    struct Added *link = malloc(sizeof *link + strlen(entry) + 1);
    if (link == NULL) return false;
    link->next = added;
    link->kernel = kernel;
    strcpy(link->entry, entry);
    added = link;
    return true;
}

const cubinet_cpu_kernel *cubinet_cpu_find(const char *entry) {
    for (const struct Added *link = added; link != NULL; link = link->next)
        if (strcmp(link->entry, entry) == 0) return link->kernel;
    if (&cubinet_cpu_kernel_count == NULL) return NULL;
    const cubinet_cpu_kernel *const *found =
        bsearch(entry, cubinet_cpu_kernels, cubinet_cpu_kernel_count, sizeof *found, compare_entry);
    return found != NULL ? *found : NULL;
}

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

static uint64_t volume(const uint32_t size[3]) { return (uint64_t)size[0] * size[1] * size[2]; }

cubinet_cpu_limits cubinet_cpu_limits_of(const cubinet_cpu_kernel *kernel) {
    return (cubinet_cpu_limits){
        .block = (uint32_t)least(AUTOMATIC_BLOCK, kernel->max_threads),
        .max_threads = kernel->max_threads,
        .static_shared = kernel->static_shared,
        .max_shared = CUBINET_CPU_MAX_SHARED - kernel->static_shared,
        .max_resident = kernel->cooperative ? MAX_RESIDENT : 0,
    };
}

static bool within(const char *what, uint64_t value, uint64_t low, uint64_t high,
                   cubinet_cpu_fault *fault) {
    if (low <= value && value <= high) return true;
    snprintf(fault->detail, sizeof fault->detail,
             "%s is %" PRIu64 ", but must be from %" PRIu64 " to %" PRIu64, what, value, low, high);
    return false;
}

static bool is_valid(const cubinet_cpu_kernel *kernel, const cubinet_cpu_launch *launch,
                     cubinet_cpu_fault *fault) {
    cubinet_cpu_limits limits = cubinet_cpu_limits_of(kernel);
    const uint32_t *blocks = launch->grid, *threads = launch->block;
    return within("the grid's x extent", blocks[0], 1, CUBINET_CPU_MAX_GRID_X, fault) &&
           within("the grid's y extent", blocks[1], 1, CUBINET_CPU_MAX_GRID_YZ, fault) &&
           within("the grid's z extent", blocks[2], 1, CUBINET_CPU_MAX_GRID_YZ, fault) &&
           within("the block's x extent", threads[0], 1, CUBINET_CPU_MAX_THREADS, fault) &&
           within("the block's y extent", threads[1], 1, CUBINET_CPU_MAX_THREADS, fault) &&
           within("the block's z extent", threads[2], 1, CUBINET_CPU_MAX_BLOCK_Z, fault) &&
           within("the number of threads in a block", volume(threads), 1, limits.max_threads,
                  fault) &&
           within("the size of dynamic shared memory", launch->shared, 0, limits.max_shared,
                  fault) &&
           (!kernel->cooperative ||
            within("the number of blocks in a cooperative grid", volume(blocks), 1,
                   MAX_RESIDENT / volume(threads), fault));
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void poll_launcher(void *context) {
    grid *run = context;
    if (!pthread_equal(pthread_self(), run->launcher)) return;
    if (run->launch->interrupted == NULL || run->interrupted || now() < run->next_poll) return;
    run->interrupted = run->launch->interrupted(run->launch->context);
    if (run->interrupted) run->stopped = true;
    run->next_poll = now() + CPU_POLL_NS;
}

/* Stop the launch. Returns whether `slot` is the first block to be stuck, and so the one named. */
static bool report_stuck(grid *run, const cpu_slot *slot) {
    run->stopped = true;
    if (atomic_exchange(&run->stuck, true)) return false;
    memcpy(run->fault->block, slot->block.index, sizeof run->fault->block);
    return true;
}

/* Run a block until it is done, waits for the grid, or has polled for a while. */
static void advance(grid *run, cpu_slot *slot, bool leads) {
    for (unsigned pauses = 0; pauses < PAUSES_PER_TURN && !run->stopped;) {
        cpu_progress progress = CHECKING ? check_advance(slot) : cpu_slot_advance(slot);
        if (leads) poll_launcher(run);
        if (progress == BLOCK_STUCK && report_stuck(run, slot) && !CHECKING) {
            cpu_slot_explain(slot, run->fault->detail, sizeof run->fault->detail);
        }
        if (progress != BLOCK_READY && progress != BLOCK_POLLING) return;
        pauses += progress == BLOCK_POLLING; /* also when there are barriers in between */
    }
}

/* The position of this thread's next block. Blocks start in order, as they do on a GPU. */
static bool claim(grid *run, uint64_t *position, uint64_t *end) {
    if (++*position >= *end) {
        *position = atomic_fetch_add(&run->unclaimed, run->blocks_per_claim);
        *end = least(*position + run->blocks_per_claim, run->blocks);
    }
    return *position < *end && !run->stopped;
}

static void work_with_checks(void *context, bool leads) {
    grid *run = context;
    if (CHECKING && (leads || run->unclaimed < run->blocks) && check_join(leads)) {
        run->work(run, leads);
        check_leave(leads);
    }
}

static void sweep(grid *run, void (*work)(void *run, bool leads)) {
    run->unclaimed = 0;
    cpu_job job = {.work = work, .poll = poll_launcher, .context = run, .wanted = run->blocks - 1};
    if (CHECKING) {
        run->work = work;
        job.work = work_with_checks;
        if (!check_is_on_trial()) job.wanted = 0;
    }
    if (cpu_pool_run(&job)) return;
    cpu_slot_free(run->first);
    run->starved = run->stopped = true;
}

/* How many blocks of this launch a large GPU would hold at once. */
static uint64_t blocks_held(const grid *run) {
    uint64_t shared = run->kernel->static_shared + run->launch->shared;
    uint64_t each = least(THREADS_PER_MULTIPROCESSOR / volume(run->launch->block),
                          CUBINET_CPU_MAX_SHARED / (shared > 0 ? shared : 1));
    return MULTIPROCESSORS * least(each, BLOCKS_PER_MULTIPROCESSOR);
}

/* Give the parked block at `link` a turn. If it ends, free it and return true. */
static bool revisit(grid *run, cpu_slot **link, bool leads) {
    cpu_slot *slot = *link;
    advance(run, slot, leads);
    if (slot->progress == BLOCK_POLLING && !run->stopped) return false;
    *link = slot->next;
    run->parked--;
    cpu_slot_free(slot);
    return true;
}

/* A block that keeps polling may be waiting for one that has not started, as in a hand-written
 * grid barrier. It is parked to make way, up to as many blocks as a GPU would hold at once.
 * More often it waits for an earlier block, so the oldest is tried before any other. */
static void work_independently(void *context, bool leads) {
    grid *run = context;
    if (!leads && run->unclaimed >= run->blocks) return;
    cpu_slot *slot = leads ? run->first : NULL;
    cpu_slot *parked = NULL, **turn = &parked;
    uint64_t position = 0, end = 0;
    for (bool more = true; more || parked != NULL;) {
        while (parked != NULL && revisit(run, &parked, leads)) turn = &parked;
        if (more && slot == NULL && (parked == NULL || run->parked < blocks_held(run))) {
            slot = cpu_slot_new(run->kernel, run->launch, &run->raised);
        }
        if (more && slot != NULL) {
            if (!(more = claim(run, &position, &end))) continue;
            cpu_slot_start(slot, position);
            advance(run, slot, leads);
            if (slot->progress != BLOCK_POLLING) continue;
            cpu_slot **last = &parked;
            while (*last != NULL) last = &(*last)->next;
            *last = slot;
            slot = NULL;
            run->parked++;
        } else if (parked != NULL) {
            if (*turn == NULL) turn = &parked;
            if (!revisit(run, turn, leads)) turn = &(*turn)->next;
        } else if (more) {
            /* Another core can do this one's share, unless it has begun. */
            if (leads || position + 1 < end) run->starved = run->stopped = true;
            break;
        }
    }
    cpu_slot_free(slot);
}

static bool run_independent(grid *run) {
    run->first = cpu_slot_new(run->kernel, run->launch, &run->raised);
    if (run->first == NULL) return false;
    sweep(run, work_independently);
    return !run->starved;
}

static void work_on_resident(void *context, bool leads) {
    grid *run = context;
    uint64_t position = 0, end = 0;
    while (claim(run, &position, &end)) {
        cpu_slot *slot = run->resident[position];
        if (slot->progress == BLOCK_READY || slot->progress == BLOCK_POLLING) {
            advance(run, slot, leads);
        }
    }
}

/* After a sweep of a cooperative grid: whether another is needed. */
static bool pass_grid_barrier(grid *run) {
    const cpu_slot *waiting = NULL, *done = NULL;
    for (uint64_t i = run->blocks; i-- > 0;) {
        const cpu_slot *slot = run->resident[i];
        if (slot->progress == BLOCK_POLLING) return true;
        *(slot->progress == BLOCK_DONE ? &done : &waiting) = slot;
    }
    if (waiting == NULL) return false;
    if (CHECKING && !check_grid_barrier(waiting, done)) {
        report_stuck(run, waiting);
        return false;
    }
    if (done != NULL) {
        const uint32_t *index = done->block.index;
        report_stuck(run, waiting);
        snprintf(run->fault->detail, sizeof run->fault->detail,
                 "it waits in a grid sync, but block (%u, %u, %u) has exited", index[0], index[1],
                 index[2]);
        return false;
    }
    for (uint64_t i = 0; i < run->blocks; i++) cpu_slot_release(run->resident[i]);
    return true;
}

static bool run_cooperative(grid *run) {
    run->resident = calloc(run->blocks, sizeof *run->resident);
    if (run->resident == NULL) return false;
    uint64_t made = 0;
    for (; made < run->blocks; made++) {
        run->resident[made] = cpu_slot_new(run->kernel, run->launch, &run->raised);
        if (run->resident[made] == NULL) break;
        cpu_slot_start(run->resident[made], made);
    }
    if (made == run->blocks) {
        do sweep(run, work_on_resident);
        while (!run->stopped && pass_grid_barrier(run));
    }
    for (uint64_t i = 0; i < made; i++) cpu_slot_free(run->resident[i]);
    free(run->resident);
    return made == run->blocks && !run->starved;
}

cubinet_cpu_status cubinet_cpu_run(const cubinet_cpu_kernel *kernel,
                                   const cubinet_cpu_launch *launch, cubinet_cpu_fault *fault) {
    *fault = (cubinet_cpu_fault){0};
    if (!is_valid(kernel, launch, fault)) return CUBINET_CPU_INVALID;
    uint64_t blocks = volume(launch->grid);
    grid run = {
        .kernel = kernel,
        .launch = launch,
        .fault = fault,
        .blocks = blocks,
        .blocks_per_claim = least(1 + blocks / (CLAIMS_PER_CORE * cpu_pool_cores()),
                                  THREADS_PER_CLAIM / volume(launch->block)),
        .launcher = pthread_self(),
        .next_poll = now() + CPU_POLL_NS,
    };
    if (!(kernel->cooperative ? run_cooperative(&run) : run_independent(&run))) {
        return CUBINET_CPU_NO_MEMORY;
    }
    cpu_print_flush();
    if (run.interrupted) return CUBINET_CPU_INTERRUPTED;
    /* An exception ends its thread, so it is the likelier cause of a stuck grid. */
    if (run.raised.code != 0) {
        fault->code = run.raised.code;
        memcpy(fault->thread, run.raised.thread, sizeof fault->thread);
        memcpy(fault->block, run.raised.block, sizeof fault->block);
        return CUBINET_CPU_RAISED;
    }
    return run.stuck ? CUBINET_CPU_DEADLOCK : CUBINET_CPU_OK;
}
