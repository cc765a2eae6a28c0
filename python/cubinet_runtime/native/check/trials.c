/* A *trial* runs a launch on all cores, in the hope that it is sound and its blocks independent.
 *
 * Each worker has a Checker of its own, and marks the cells that it has seen and has changed. The
 * trial stands if nothing is found, and no worker has seen a cell that another has changed. Each
 * block has then read what it would have on one core, and has been checked as it would have there.
 * Otherwise the arrays are put back, and host.c runs the launch on one core. So every finding comes
 * from one core, and none depends on timing.
 *
 * Workers share the planes of stamps with no lock. A stamp can be lost only in a cell that two of
 * them use. If both only read it, or both only update it atomically, it has no race. In any other
 * case their marks clash. */
#include <pthread.h>
#include <sched.h>
#include <time.h>

#include "state.h"

enum { PAGE_WORDS = PAGE_CELLS / MARKS_PER_WORD };
enum { UNSAVED, SAVING, SAVED };

static const uint64_t ALL_SEEN = UINT64_MAX / 3;

/* What the workers share about a region that may be written. */
typedef struct {
    atomic_uchar *states; /* of each page's copy */
    uint64_t **marks;     /* of the workers that have left */
    unsigned shift;       /* the cells that its accesses need */
} Record;

static struct {
    pthread_mutex_t lock; /* guards the stores, and what follows `model` */
    Checker model;        /* each worker starts as this */
    Record *records;      /* by region */
    uint64_t latest, busy;
    bool failed;
} trial;

atomic_bool trial_is_lost;

uint64_t nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static size_t pages_of(const Region *region) {
    return (region->size >> region->shift) / PAGE_CELLS + 1;
}

static void free_marks(uint64_t **marks, const Region *region) {
    for (size_t page = 0; marks && page < pages_of(region); page++) free(marks[page]);
    free(marks);
}

void give_up(void) { stop((Finding){.kind = "trial"}); }

void check_needs_order(void) {
    if (checker->on_trial) give_up();
}

bool check_is_on_trial(void) { return checker->on_trial; }

void lock_stores(void) {
    if (checker->on_trial) pthread_mutex_lock(&trial.lock);
}

void unlock_stores(void) {
    if (checker->on_trial) pthread_mutex_unlock(&trial.lock);
}

/* Other workers are using the cells, so the next trial starts with smaller ones. */
static _Noreturn void ask_for_cells(const Region *region, unsigned shift) {
    Record *record = &trial.records[region - checker->regions];
    lock_stores();
    if (shift < record->shift) record->shift = shift;
    unlock_stores();
    give_up();
}

/* The store's `copy` holds the region's bytes, and then its `written`. */
static void save_page(const Region *region, size_t page) {
    atomic_uchar *state = &trial.records[region - checker->regions].states[page];
    if (atomic_compare_exchange_strong(state, &(unsigned char){UNSAVED}, SAVING)) {
        uint64_t size = (uint64_t)PAGE_CELLS << region->shift, at = page * size;
        if (size > region->size - at) size = region->size - at;
        unsigned char *copy = region->store->copy;
        memcpy(copy + at, (const char *)region->start + at, size);
        if (region->written) memcpy(copy + region->size + at, region->written + at, size);
        *state = SAVED;
    }
    while (*state != SAVED) sched_yield();
}

void mark_bytes(const Region *region, uint64_t offset, uint64_t size, unsigned marks) {
    /* It may be waiting for a store that the worker which gave up will never make. */
    if (trial_is_lost) give_up();
    if (region->shared) return;
    if (region->read_only) {
        if (marks & CHANGED) give_up(); /* through a raw pointer */
        return;
    }
    if ((offset | size) & ((1u << region->shift) - 1))
        ask_for_cells(region, (unsigned)__builtin_ctzll(offset | size));
    for (size_t cell = offset >> region->shift; cell < (offset + size) >> region->shift; cell++) {
        uint64_t **page = &region->marks[cell / PAGE_CELLS];
        if (!*page) {
            if (!(*page = calloc(PAGE_WORDS, sizeof **page))) give_up();
            save_page(region, cell / PAGE_CELLS);
        }
        mark_in(*page, cell, marks);
    }
}

/* Only the cells that have changed, since those between them may be another program thread's. */
static void restore(const Region *region, uint64_t *const *marks) {
    const unsigned char *copy = region->store->copy;
    size_t size = (size_t)1 << region->shift;
    for (size_t page = 0; page < pages_of(region); page++) {
        for (size_t word = 0; marks[page] && word < PAGE_WORDS; word++) {
            for (uint64_t rest = marks[page][word] & ~ALL_SEEN; rest; rest &= rest - 1) {
                size_t cell = page * PAGE_CELLS + word * MARKS_PER_WORD + __builtin_ctzll(rest) / 2;
                size_t at = cell * size;
                memcpy((char *)region->start + at, copy + at, size);
                if (region->written) memcpy(region->written + at, copy + region->size + at, size);
            }
        }
    }
}

/* Take over a worker's pages. Returns whether they clash with those of another. */
static bool merge(const Region *region, uint64_t **all) {
    uint64_t clashes = 0;
    for (size_t page = 0; page < pages_of(region); page++) {
        uint64_t *own = region->marks[page], *others = all[page];
        if (!own) continue;
        for (size_t word = 0; others && word < PAGE_WORDS; word++) {
            clashes |= (own[word] & others[word] >> 1) | (own[word] >> 1 & others[word]);
            own[word] |= others[word];
        }
        free(others);
        all[page] = own;
    }
    return clashes & ALL_SEEN;
}

static void free_worker(Checker *worker) {
    for (size_t i = 0; i < worker->region_count; i++) free(worker->regions[i].marks);
    free(worker);
}

/* NULL if memory is short. Its regions follow it. */
static Checker *new_worker(void) {
    size_t count = trial.model.region_count;
    Checker *worker = malloc(sizeof *worker + count * sizeof(Region));
    if (!worker) return NULL;
    memcpy(worker, &trial.model, offsetof(Checker, axes));
    worker->regions = memcpy(worker + 1, trial.model.regions, count * sizeof(Region));
    for (int i = 0; i < RECENT; i++) worker->recent[i] = &worker->shared;
    for (Region *region = worker->regions; region < worker->regions + count; region++) {
        if (region->read_only) continue;
        if ((region->marks = calloc(pages_of(region), sizeof *region->marks))) continue;
        free_worker(worker);
        return NULL;
    }
    return worker;
}

static void dismiss(Checker *worker) {
    pthread_mutex_lock(&trial.lock);
    for (size_t i = 0; i < worker->region_count; i++)
        if (worker->regions[i].marks)
            trial.failed |= merge(&worker->regions[i], trial.records[i].marks);
    trial.failed |= worker->finding.kind || worker->unwritten.kind;
    if (worker->latest > trial.latest) trial.latest = worker->latest;
    trial.busy += worker->busy;
    pthread_mutex_unlock(&trial.lock);
    free_worker(worker);
}

bool check_join(bool leads) {
    if (!(checker = leads ? leader : new_worker())) return false;
    checker->busy -= nanoseconds();
    return true;
}

void check_leave(bool leads) {
    checker->busy += nanoseconds();
    if (!leads) dismiss(checker);
}

static bool open_record(Record *record, const Region *region) {
    record->shift = region->shift;
    if (region->read_only) return true;
    Store *store = region->store;
    size_t size = region->size * (region->written ? 2 : 1);
    if (store->copy_size < size) {
        free(store->copy);
        store->copy_size = (store->copy = malloc(size)) ? size : 0;
    }
    record->states = calloc(pages_of(region), sizeof *record->states);
    record->marks = calloc(pages_of(region), sizeof *record->marks);
    return store->copy && record->states && record->marks;
}

Verdict run_trial(const cubinet_cpu_kernel *kernel, const cubinet_cpu_launch *run) {
    Checker *own = checker;
    size_t count = own->region_count;
    trial.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; /* a fork may have left it held */
    trial.model = *own;
    trial.model.on_trial = true;
    trial.latest = own->latest, trial.busy = 0, trial.failed = trial_is_lost = false;
    if (!(trial.records = calloc(count + 1, sizeof *trial.records))) return TRIAL_FAILS;

    bool ready = true;
    for (size_t i = 0; i < count; i++) ready &= open_record(&trial.records[i], &own->regions[i]);
    cubinet_cpu_status status = CUBINET_CPU_NO_MEMORY;
    if (ready && (checker = leader = new_worker())) {
        status = cubinet_cpu_run(kernel, run, &(cubinet_cpu_fault){0});
        dismiss(leader);
    }
    checker = leader = own;
    own->latest = trial.latest, own->busy = trial.busy;

    Verdict verdict = status == CUBINET_CPU_INTERRUPTED           ? TRIAL_INTERRUPTED
                      : status == CUBINET_CPU_OK && !trial.failed ? TRIAL_STANDS
                                                                  : TRIAL_FAILS;
    bool undoes = verdict == TRIAL_FAILS;
    for (size_t i = 0; i < count; i++) {
        Record *record = &trial.records[i];
        Region *region = &own->regions[i];
        if (undoes && record->marks) restore(region, record->marks);
        free_marks(record->marks, region);
        free(record->states);
        if (undoes && record->shift < region->shift)
            region->shift = record->shift, verdict = TRIAL_NEEDS_CELLS;
    }
    free(trial.records);
    return verdict;
}
