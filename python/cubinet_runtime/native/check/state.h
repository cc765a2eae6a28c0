/* The checker. Checked code tells it of each access, and the scheduler of each synchronisation.
 *
 * Checked launches run one at a time, under host.c's lock. Each core of one has its own `checker`.
 *
 *   host.c      starts a launch, and gives a finding to Python, which words it
 *   trials.c    tries a launch on all cores, and takes it back if its blocks meet
 *   blocks.c    follows the scheduler: barriers, warp operations, and threads that miss them
 *   fences.c    what threads learn of each other through fences and atomics
 *   clocks.c    the sets in which they keep that
 *   accesses.c  compares an access with the earlier ones to the same memory
 *   words.c     does so sooner, for the commonest that checked code has not settled itself
 *   crowds.c    lists those of many threads to one element
 *   regions.c   the shadow memory in which those are noted
 *   findings.c  ends a launch
 *
 * Each thread has a *time*, which rises when it synchronises. An access is noted as a *stamp*.
 * Two accesses race if the later thread cannot know that the earlier stamp is in its past. So the
 * order in which the scheduler happened to run them counts for nothing. */
#ifndef CUBINET_CHECK_STATE_H
#define CUBINET_CHECK_STATE_H

#include <setjmp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "../cpu/checks.h"

#pragma GCC visibility push(hidden)

/* From the highest bits down: time, block, rank in the block, OVERWROTE, site. Times go on rising
 * from launch to launch, so shadow memory is never cleared. */
typedef uint64_t Stamp;
enum {
    SITE_MASK = 0x7fff,
    OVERWROTE = 0x8000, /* of a write: the old value had been read since the last barrier */
    RANK_SHIFT = 16,
};

/* A site is a statement, together with the calls that led to it. _targets/cpu/checks/sites.py
 * writes a kernel's table: a byte of flags for each site, and then JSON that describes them. */
typedef struct {
    uint32_t count;
    unsigned char flags[];
} Sites;
enum { MEANT_RACE = 1, MEANT_BARRIER = 2, MEANT_RAISE = 4, MEANT_UNWRITTEN = 8, POLLS = 16 };
enum { GLOBAL_CROWDS = 32, SHARED_CROWDS = 64 }; /* of site 0: which crowds.c must list */

/* What a thread knows: each span says that some threads' times below `time` are in its past.
 * A key is a rank, or WHOLE_BLOCK, above a block's position. Like threads of consecutive blocks
 * then share a span, which keeps a clock small in a large grid. NULL is the empty clock. */
typedef struct {
    uint64_t first, last, time;
} Span;
typedef struct {
    size_t references, count; /* a clock never changes, so threads share it */
    Span spans[];
} Clock;
#define WHOLE_BLOCK CUBINET_CPU_MAX_THREADS
#define KEY(rank, block) ((uint64_t)(rank) << 32 | (block))

/* The clock that fences have left at each address of an atomic. */
typedef struct {
    struct Release {
        uintptr_t address;
        Clock *clock;
    } *entries;
    size_t count, capacity;
} Releases;

/* A local array. Checked code gives this room beside it. */
typedef struct Local {
    struct Local *next;
    uintptr_t start;
    uint64_t size, site;
    unsigned char written[];
} Local;

/* A thread's clocks. The others than KNOWN come in pairs, by a fence's scope. */
enum { KNOWN, SEEN, FENCED = SEEN + 2, CLOCKS = FENCED + 2 };
enum { IN_BLOCK, IN_GRID };
enum { REPEATS = 4 };

typedef struct {
    uint64_t time;
    Clock *clocks[CLOCKS]; /* SEEN: through atomics, and not yet KNOWN. FENCED: its to pass on. */
    Local *locals;
    uint32_t site, mode;        /* where it waits, and in which kind of shuffle or vote */
    uint32_t offered, received; /* of a shuffle: 0, or where an absent lane's value came in */
    bool is_idle;               /* it is in a loop that waits for memory to change */
    uint32_t repeat_count;
    uintptr_t repeats[REPEATS]; /* where it has lately stored what another thread had */
} Thread;

typedef struct {
    uint64_t time;                /* of its last syncwarp with all lanes */
    uint64_t (*lanes)[WARP_SIZE]; /* NULL until one has fewer: what each lane knows of each */
    uint64_t partial_time;        /* of the last such */
} Warp;

/* For each cell of memory, the stamps of two writes, two reads and two atomics, in a plane each.
 * A second write is one of the same value. Of many concurrent accesses, the two that lie farthest
 * apart in the grid are kept: a barrier that covers both covers those between them. The last
 * two planes hold no stamps, but the first `Bystander` of the other reads, and of the atomics. */
enum { WRITE, READ = 2, ATOMIC = 4, CROWD = 6, PLANES = 8 };

typedef struct {
    Stamp stamp;
    uintptr_t address;
    uint32_t next;
    int plane;
} Bystander;

typedef struct {
    Stamp *planes[PLANES];
    size_t capacity[PLANES];
    unsigned char *copy; /* of the bytes that a trial may change */
    size_t copy_size;
} Store;

/* On trial, a worker has two marks for each cell, in pages that it makes as it comes to them.
 * A read has seen the cell, and an atomic whose result is dropped has only changed it. */
enum { SEEN_CELL = 1, CHANGED = 2, STORED = SEEN_CELL | CHANGED };
enum { MARKS_PER_WORD = 32, PAGE_CELLS = 1024 };

enum { WORD_SIZES = 5 }; /* from 1 to 16 bytes */

/* A block's shared memory, or the bytes that some overlapping arguments span. */
typedef struct {
    uintptr_t start;
    /* By the log of a word's size: how many need no check when read, and how many checked code may
     * note itself. Each is all of them or 0. */
    uint64_t free_words[WORD_SIZES], inline_words[WORD_SIZES];
    unsigned char *written; /* a byte for each of a `device_array`; NULL if all have been */
    uint64_t **marks;       /* by page; NULL unless a trial may write here */
    Stamp *planes[PLANES];  /* of `store`, those that are in use */
    uint64_t size;
    uint64_t usual; /* an access of this size may take the short way; 0 if none may */
    uint64_t usual_words[WORD_SIZES]; /* likewise, for words.c */
    unsigned shift; /* a cell has 2 ** shift bytes, and is split when an access is smaller */
    bool read_only, shared;
    Store *store;
} Region;

typedef struct check_block {
    cpu_slot *slot;
    uint64_t position;
    uint64_t time;   /* of its last barrier */
    uint64_t latest; /* of any of its threads */
    bool has_clocks;
    Region shared;
    Store store;
    Releases releases;
    Warp warps[CUBINET_CPU_MAX_THREADS / WARP_SIZE];
    Thread threads[]; /* one only, if they run one after another */
} Block;

typedef struct {
    const char *action; /* NULL if there is no such access */
    uint32_t site, rank;
    uint64_t block;
} Event;

typedef struct {
    const char *kind; /* NULL if nothing is found. messages/findings.py words each. */
    Event accesses[2];
    uintptr_t address;
    uintptr_t shared; /* the start of the block's shared memory */
    int64_t numbers[2];
    uintptr_t local; /* the start of the local array that holds `address`, and its site */
    uint32_t local_site;
} Finding;

enum { RECENT = 512, MAX_AXES = 64, MAX_SHARED_ARRAYS = 256 };

typedef struct {
    Stamp stamp;                   /* the running thread's, with no site */
    Stamp grid_floor, block_floor; /* lower stamps are from before the last barrier of each */
    bool in_order;                 /* the next thread differs from this one only in its rank */
    Region *recent[RECENT];        /* by site */
    Stamp thread_mask, block_mask;
    Stamp warp_mask, warp_floor; /* its lower stamps are from before a syncwarp of all lanes */
    bool subtle;                 /* the thread knows more than barriers say */
    bool knows_more;             /* and more than that syncwarp does */
    bool lists_crowds[2];        /* by `Region.shared` */
    bool on_trial;
    uint32_t crowd_count;
    Thread *thread;
    Block *block;
    const Sites *sites;
    unsigned block_shift, time_shift;
    uint64_t grid_time, latest;
    Region *regions; /* by address */
    size_t region_count;
    Region shared; /* a copy of the running block's, so that `recent` can point to it */
    Releases releases;
    /* Two findings wait for the next barrier, which may show their cause: an unwritten read may be
     * half of a race, and a race within a block may come from a barrier that some have left out. */
    Finding finding, unwritten, race;
    unsigned axis_count, shared_count;
    uint64_t slot_count, idle_turns; /* turns of blocks, since any thread was not idle */
    uint64_t busy;                   /* nanoseconds */
    uintptr_t stack;                 /* the running thread's lies below this */
    /* The fields above are set anew for each launch. */
    int64_t axes[MAX_AXES][2]; /* of an index that is outside: its value and extent */
    struct {
        uint32_t site, offset;
    } shared_arrays[MAX_SHARED_ARRAYS];
    jmp_buf escape;
} Checker;

/* Every access reads this pointer, and the usual model would make that a call. Only glibc keeps
 * room for the quick one in a library that is loaded late. */
#ifdef __GLIBC__
#define PER_CORE _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define PER_CORE _Thread_local
#endif

extern PER_CORE Checker *checker;
extern Checker *leader; /* that of the launching thread, or of the one that leads in its place */
extern atomic_bool trial_is_lost; /* so a worker gives up at its next access that may be a wait */

#define LIKELY(condition) __builtin_expect(!!(condition), 1)

static inline uint32_t rank_of(Stamp stamp) {
    return (uint32_t)((stamp & checker->thread_mask & ~checker->block_mask) >> RANK_SHIFT);
}

static inline uint64_t block_of(Stamp stamp) {
    return (stamp & checker->block_mask) >> checker->block_shift;
}

static inline bool is_of_block(Stamp stamp) {
    return stamp && !((stamp ^ checker->stamp) & checker->block_mask);
}

/* Whether barriers alone put an access in the running thread's past, or it is its own. Shared
 * memory starts anew in each block. */
static inline bool is_plainly_past(const Region *region, Stamp stamp) {
    Stamp apart = stamp ^ checker->stamp;
    if (stamp < checker->grid_floor || !(apart & checker->thread_mask)) return true;
    return apart & checker->block_mask ? region->shared : stamp < checker->block_floor;
}

static inline bool is_past_in_warp(Stamp stamp) {
    return stamp < checker->warp_floor && !((stamp ^ checker->stamp) & checker->warp_mask);
}

static inline bool is_farther(Stamp one, Stamp other, Stamp from) {
    return ((one ^ from) & checker->thread_mask) >= ((other ^ from) & checker->thread_mask);
}

/* For a write that follows a cell's `last` write and its `read`, and may store the `same` value. */
static inline Stamp stamp_of_write(Stamp last, Stamp read, uint64_t site, bool same) {
    Stamp own = checker->stamp | site;
    if (read < checker->block_floor || !is_of_block(read)) return own;
    if (!same) return own | OVERWROTE;
    return last >= checker->block_floor && is_of_block(last) ? own | (last & OVERWROTE) : own;
}

static inline uintptr_t address_of_cell(const Region *region, size_t cell) {
    return region->start + (cell << region->shift);
}

static inline uint32_t own_rank(void) { return rank_of(checker->stamp); }

static inline bool is_meant(uint64_t site, unsigned flag) {
    return checker->sites->flags[site] & flag;
}

static inline void mark_in(uint64_t *page, size_t cell, uint64_t marks) {
    page[cell % PAGE_CELLS / MARKS_PER_WORD] |= marks << cell % MARKS_PER_WORD * 2;
}

/* Before an access that takes a short way. False if it must go to mark_bytes instead. */
static inline bool mark(const Region *region, size_t cell, uint64_t marks) {
    if (LIKELY(!region->marks)) return true;
    uint64_t *page = region->marks[cell / PAGE_CELLS];
    if (!LIKELY(page) || atomic_load_explicit(&trial_is_lost, memory_order_relaxed)) return false;
    mark_in(page, cell, marks);
    return true;
}

/* trials.c. One that fails, or needs cells, has been taken back. The second has set smaller ones in
 * the regions, with which it may yet stand. */
typedef enum { TRIAL_STANDS, TRIAL_FAILS, TRIAL_NEEDS_CELLS, TRIAL_INTERRUPTED } Verdict;
Verdict run_trial(const cubinet_cpu_kernel *kernel, const cubinet_cpu_launch *run);
void mark_bytes(const Region *region, uint64_t offset, uint64_t size, unsigned marks);
_Noreturn void give_up(void);
void lock_stores(void);
void unlock_stores(void);
uint64_t nanoseconds(void);

/* blocks.c */
void take_time(uint64_t time); /* the running block has reached it */
void enter_thread(uint32_t rank);

/* fences.c */
bool is_known(Stamp stamp); /* through syncwarp or fences */
void forget_clocks(Thread *thread);
void pool_clocks(Thread *threads, uint32_t count, uint32_t lanes, bool acquires);
bool pass_clocks(uintptr_t address, bool shared, bool fetches); /* whether a fence had been there */

/* clocks.c */
void drop_clock(Clock **clock);
void join_clock(Clock **into, Clock *other);
void join_spans(Clock **into, const Span *spans, size_t count); /* in the order of their keys */
uint64_t time_in(const Clock *clock, uint64_t key);
Clock **release_at(Releases *releases, uintptr_t address, bool make);
void clear_releases(Releases *releases);

/* crowds.c, where `plane` is READ or ATOMIC. The latest bystander comes first. */
void clear_crowds(void);
const Bystander *crowd_at(const Region *region, int plane, size_t cell);
const Bystander *next_in_crowd(const Bystander *one);
void join_crowd(Region *region, int plane, size_t cell, Stamp stamp);
void forget_crowd(const Region *region, int plane, size_t cell);

/* regions.c */
bool open_region(Region *region, Store *store); /* false if memory is short */
bool open_regions(void);
void free_store(Store *store);
void free_stores(void);
Region *region_at(uintptr_t address);
void use_plane(Region *region, int plane);
void split_cells(Region *region, unsigned shift);

/* findings.c */
Event own_access(const char *action, uint64_t site);
void locate(Finding *finding, uintptr_t address);
void note_finding(Finding finding);
_Noreturn void stop(Finding finding);
_Noreturn void stop_for_memory(void);

#pragma GCC visibility pop

/* accesses.c, for checked code too */
void cubinet_cpu_check_read(uintptr_t address, uint64_t size, uint64_t alignment, uint64_t site);
void cubinet_cpu_check_write(uintptr_t address, uint64_t size, uint64_t alignment, uint64_t site,
                             const char *value);

#endif
