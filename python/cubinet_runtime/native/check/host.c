/* A checked launch from start to end. Python says which bytes are unwritten, and words findings. */
#include "../binding/binding.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "../cpu/pool.h"
#include "state.h"

/* A stamp has room for so many threads, and shadow memory takes 8 to 64 bytes for an element. */
#define MAX_CHECKED_THREADS ((uint64_t)1 << 31)
#define MAX_CHECKED_CELLS ((uint64_t)1 << 28)

/* Other cores pay only for a launch that takes longer than this on one. */
enum { LEAST_TRIAL_NS = 1000000, FIRST_GUESS_NS = 32, PACES = 251 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Checker launcher;
/* How long each kernel has last taken, for each of its threads and its arrays' elements. */
static struct Pace {
    const cubinet_cpu_kernel *kernel;
    double nanoseconds;
} paces[PACES];
static Stamp highest; /* no stamp in shadow memory is as high */
/* The GIL guards these. */
static pid_t process;
static pthread_t holder;
static bool is_held;

static int by_start(const void *one, const void *other) {
    uintptr_t a = ((const Region *)one)->start, b = ((const Region *)other)->start;
    return (a > b) - (a < b);
}

/* Arguments that overlap become one region, so that each byte has one shadow. */
static size_t list_regions(const Launch *launch, Region *regions) {
    size_t count = 0, kept = 0;
    for (const Value *value = launch->arrays; value; value = value->next_array) {
        const Array *array = &value->array;
        if (!array->count || !array->itemsize) continue;
        uint64_t steps = (uint64_t)array->itemsize | array->stride_bits | 16;
        regions[count++] = (Region){.start = array->data - (uint64_t)array->below,
                                    .size = (uint64_t)(array->below + array->above),
                                    .shift = (unsigned)__builtin_ctzll(steps),
                                    .read_only = !value->written};
    }
    qsort(regions, count, sizeof *regions, by_start);
    for (size_t i = 0; i < count; i++) {
        Region next = regions[i], *last = &regions[kept ? kept - 1 : 0];
        uint64_t offset = next.start - last->start;
        if (!kept || offset >= last->size) {
            regions[kept++] = next;
            continue;
        }
        if (offset + next.size > last->size) last->size = offset + next.size;
        last->shift = (unsigned)__builtin_ctzll(offset | 1u << last->shift | 1u << next.shift);
        last->read_only &= next.read_only;
    }
    return kept;
}

static uint64_t volume(const uint32_t size[3]) { return (uint64_t)size[0] * size[1] * size[2]; }

static bool is_within_limits(const cubinet_cpu_launch *run, const Region *regions, size_t count,
                             cubinet_cpu_fault *fault) {
    uint64_t cells = 0, blocks = volume(run->grid), threads = volume(run->block);
    for (size_t i = 0; i < count; i++)
        if (!regions[i].read_only) cells += regions[i].size >> regions[i].shift;
    if (threads && blocks > MAX_CHECKED_THREADS / threads) {
        snprintf(fault->detail, sizeof fault->detail,
                 "a checked launch has at most %" PRIu64 " threads, and this one has %" PRIu64
                 " blocks of %" PRIu64,
                 MAX_CHECKED_THREADS, blocks, threads);
    } else if (cells > MAX_CHECKED_CELLS) {
        snprintf(fault->detail, sizeof fault->detail,
                 "the arrays that a checked launch may write span at most %" PRIu64
                 " elements, and these span %" PRIu64,
                 MAX_CHECKED_CELLS, cells);
    }
    return !fault->detail[0];
}

static bool find_unwritten(Region *regions, size_t count) {
    for (Region *region = regions; region < regions + count; region++) {
        unsigned long long start = region->start, size = region->size;
        PyObject *address = policy("unwritten", "map_at", "(KK)", start, size);
        if (!address) return false;
        region->written = PyLong_AsVoidPtr(address);
        Py_DECREF(address);
    }
    return true;
}

static unsigned bits_for(uint64_t count) {
    return count > 1 ? 64 - (unsigned)__builtin_clzll(count - 1) : 0;
}

static bool begin(const cubinet_cpu_launch *run, Region *regions, size_t count) {
    checker = leader = memset(&launcher, 0, offsetof(Checker, axes));
    checker->block_shift = RANK_SHIFT + bits_for(volume(run->block));
    checker->time_shift = checker->block_shift + bits_for(volume(run->grid));
    Stamp tick = (Stamp)1 << checker->time_shift;
    checker->thread_mask = tick - (1 << RANK_SHIFT);
    checker->block_mask = tick - ((Stamp)1 << checker->block_shift);
    Stamp lanes = (WARP_SIZE - 1) << RANK_SHIFT;
    checker->warp_mask = (checker->thread_mask & ~lanes) | checker->block_mask;
    if (highest >> 62) free_stores(), highest = 0;
    checker->grid_time = checker->latest = (highest >> checker->time_shift) + 1;
    checker->grid_floor = checker->grid_time << checker->time_shift;
    checker->regions = regions;
    checker->region_count = count;
    for (int i = 0; i < RECENT; i++) checker->recent[i] = &checker->shared;
    return open_regions();
}

static void end(void) {
    highest = (checker->latest + 1) << checker->time_shift;
    clear_releases(&checker->releases);
}

/* Trials work on a copy of the regions, so that they leave no trace in a launch on one core. */
static Verdict try_all_cores(const cubinet_cpu_kernel *kernel, const cubinet_cpu_launch *run,
                             const Region *regions, size_t count) {
    Region *own = calloc(count + 1, sizeof *own);
    if (!own) return TRIAL_FAILS;
    memcpy(own, regions, count * sizeof *own);
    Verdict verdict;
    do {
        verdict = begin(run, own, count) ? run_trial(kernel, run) : TRIAL_FAILS;
        end();
        for (size_t i = 0; i < count; i++) {
            unsigned shift = own[i].shift;
            own[i] = regions[i];
            own[i].shift = shift;
        }
    } while (verdict == TRIAL_NEEDS_CELLS);
    free(own);
    return verdict;
}

static cubinet_cpu_status run_checked(const cubinet_cpu_kernel *kernel,
                                      const cubinet_cpu_launch *run, Region *regions, size_t count,
                                      cubinet_cpu_fault *fault) {
    double size = (double)(volume(run->grid) * volume(run->block));
    for (size_t i = 0; i < count; i++) size += (double)(regions[i].size >> regions[i].shift);
    struct Pace *pace = &paces[(uintptr_t)kernel % PACES];
    double expected = size * (pace->kernel == kernel ? pace->nanoseconds : FIRST_GUESS_NS);
    Verdict verdict = TRIAL_FAILS;
    if (expected > LEAST_TRIAL_NS && volume(run->grid) > 1 && !kernel->cooperative &&
        cpu_pool_cores() > 1)
        verdict = try_all_cores(kernel, run, regions, count);
    if (verdict == TRIAL_INTERRUPTED) return CUBINET_CPU_INTERRUPTED;

    cubinet_cpu_status status = CUBINET_CPU_OK;
    if (verdict == TRIAL_FAILS) {
        status = begin(run, regions, count) ? cubinet_cpu_run(kernel, run, fault)
                                            : CUBINET_CPU_NO_MEMORY;
        end();
    }
    if (status == CUBINET_CPU_OK) *pace = (struct Pace){kernel, (double)checker->busy / size};
    return status;
}

/* Takes both references. NULL stands for a failure, in and out. */
static PyObject *with(PyObject *list, PyObject *item) {
    if (list && (!item || PyList_Append(list, item) < 0)) Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

static PyObject *list_of(const int64_t *numbers, int count) {
    PyObject *list = PyList_New(0);
    for (int i = 0; i < count; i++) list = with(list, PyLong_FromLongLong(numbers[i]));
    return list;
}

/* The finding, as the fields of `Evidence` in messages/findings.py. */
static PyObject *evidence(const Launch *launch, const cubinet_cpu_launch *run) {
    const Finding *found = &checker->finding;
    PyObject *accesses = PyList_New(0), *axes = PyList_New(0);
    PyObject *arguments = PyList_New(0), *declared = PyList_New(0);
    for (const Event *each = found->accesses; each < found->accesses + 2 && each->action; each++)
        accesses = with(accesses, Py_BuildValue("(sIIK)", each->action, each->site, each->rank,
                                                (unsigned long long)each->block));
    for (unsigned i = 0; i < checker->axis_count; i++)
        axes = with(axes, list_of(checker->axes[i], 2));
    for (const Value *value = launch->arrays; value; value = value->next_array) {
        const Array *array = &value->array;
        arguments = with(
            arguments, Py_BuildValue("(NKLNN)", place_of(value), (unsigned long long)array->data,
                                     (long long)array->itemsize, list_of(array->shape, array->ndim),
                                     list_of(array->strides, array->ndim)));
    }
    for (unsigned i = 0; i < checker->shared_count; i++) {
        unsigned long long start = found->shared + checker->shared_arrays[i].offset;
        declared = with(declared, Py_BuildValue("(IK)", checker->shared_arrays[i].site, start));
    }
    if (found->local)
        declared = with(declared,
                        Py_BuildValue("(IK)", found->local_site, (unsigned long long)found->local));
    const uint32_t *grid = run->grid, *block = run->block;
    const char *sites = (const char *)checker->sites->flags + checker->sites->count;
    return Py_BuildValue("(ssNKNNNN(III)(III)n)", found->kind, sites, accesses,
                         (unsigned long long)found->address, list_of(found->numbers, 2), axes,
                         arguments, declared, grid[0], grid[1], grid[2], block[0], block[1],
                         block[2], (Py_ssize_t)run->shared);
}

/* Fail with the pending exception. */
static cubinet_cpu_status hand_over(Launch *launch) {
    if (launch->host->take_exception) launch->host->take_exception(launch);
    return CUBINET_CPU_INTERRUPTED;
}

/* With the GIL, which it lets go of while it waits for the lock and while the kernel runs. */
static cubinet_cpu_status run_alone(Launch *launch, const cubinet_cpu_launch *run, Region *regions,
                                    size_t count, cubinet_cpu_fault *fault) {
    if (process != getpid()) { /* another thread may have been checking when the process forked */
        lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        if (is_held) highest = UINT64_MAX;
        process = getpid();
        is_held = false;
    }
    if (is_held && pthread_equal(holder, pthread_self())) {
        snprintf(fault->detail, sizeof fault->detail, "one checked launch has interrupted another");
        return CUBINET_CPU_INVALID;
    }
    PyThreadState *state = PyEval_SaveThread();
    pthread_mutex_lock(&lock);
    PyEval_RestoreThread(state);
    holder = pthread_self();
    is_held = true;

    state = PyEval_SaveThread();
    cubinet_cpu_status status = run_checked(launch->function->handle, run, regions, count, fault);
    PyEval_RestoreThread(state);

    if (status == CUBINET_CPU_OK && checker->unwritten.kind) checker->finding = checker->unwritten;
    const char *kind = status == CUBINET_CPU_INTERRUPTED ? NULL : checker->finding.kind;
    /* A debug=True kernel's exception ends its thread, which others then miss at a barrier. */
    if (status == CUBINET_CPU_RAISED) kind = NULL;
    if (kind && !strcmp(kind, "memory")) status = CUBINET_CPU_NO_MEMORY, kind = NULL;
    if (kind && !strcmp(kind, "time")) {
        snprintf(fault->detail, sizeof fault->detail,
                 "its threads synchronise too often for a checked grid of this size");
        status = CUBINET_CPU_INVALID, kind = NULL;
    }
    PyObject *found = kind ? evidence(launch, run) : NULL;
    is_held = false;
    pthread_mutex_unlock(&lock);
    if (!kind) return status;
    raise_object(policy("messages.findings", "error_of", "(N)", found));
    return hand_over(launch);
}

cubinet_cpu_status check_run(Launch *launch, const cubinet_cpu_launch *run,
                             cubinet_cpu_fault *fault) {
    size_t count = 1;
    for (const Value *value = launch->arrays; value; value = value->next_array) count++;
    Region *regions = reserve(launch, count * sizeof *regions);
    if (!regions) return CUBINET_CPU_NO_MEMORY;
    count = list_regions(launch, regions);
    if (!is_within_limits(run, regions, count, fault)) return CUBINET_CPU_INVALID;

    PyGILState_STATE state = PyGILState_Ensure();
    cubinet_cpu_status status = find_unwritten(regions, count)
                                    ? run_alone(launch, run, regions, count, fault)
                                    : hand_over(launch);
    PyGILState_Release(state);
    return status;
}
