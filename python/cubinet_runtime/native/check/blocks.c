#include "state.h"

PER_CORE Checker *checker;
Checker *leader;

enum {
    WIDEST_CELL_SHIFT = 4,
    IDLE_TURNS_PER_SLOT = 64, /* in which the scheduler comes to each block several times */
};

static uint32_t threads_of(const cpu_slot *slot) {
    return slot->thread_count ? slot->thread_count : 1;
}

static uint32_t warps_of(const cpu_slot *slot) {
    return (threads_of(slot) + WARP_SIZE - 1) / WARP_SIZE;
}

bool check_slot_new(cpu_slot *slot) {
    Block *block = slot->check = calloc(1, sizeof *block + threads_of(slot) * sizeof(Thread));
    if (!block) return false;
    block->slot = slot;
    checker->slot_count++;
    block->shared = (Region){.start = (uintptr_t)slot->block.shared,
                             .size = slot->kernel->static_shared + slot->block.dynamic_shared,
                             .shift = WIDEST_CELL_SHIFT,
                             .shared = true};
    return open_region(&block->shared, &block->store);
}

static void forget_fences(Block *block) {
    if (!block->has_clocks) return;
    for (uint32_t i = 0; i < threads_of(block->slot); i++) forget_clocks(&block->threads[i]);
    clear_releases(&block->releases);
    block->has_clocks = false;
}

static void forget_lanes(Block *block) {
    for (uint32_t w = 0; w < warps_of(block->slot); w++) {
        free(block->warps[w].lanes);
        block->warps[w] = (Warp){0};
    }
}

void check_slot_free(cpu_slot *slot) {
    if (!slot->check) return;
    checker->slot_count--;
    forget_fences(slot->check);
    forget_lanes(slot->check);
    free_store(&slot->check->store);
    free(slot->check);
}

static void set_time(Block *block, uint64_t time) {
    block->time = block->latest = time;
    for (uint32_t i = 0; i < threads_of(block->slot); i++) block->threads[i].time = time;
}

void check_slot_start(cpu_slot *slot, uint64_t position) {
    Block *block = slot->check;
    block->position = position;
    forget_fences(block);
    forget_lanes(block);
    set_time(block, checker->grid_time);
}

static bool has_room_for(uint64_t time) { return time < UINT64_MAX >> checker->time_shift; }

void take_time(uint64_t time) {
    if (!has_room_for(time)) stop((Finding){.kind = "time"});
    if (time > checker->block->latest) checker->block->latest = time;
    if (time > checker->latest) checker->latest = time;
}

void enter_thread(uint32_t rank) {
    Block *block = checker->block;
    Thread *thread = checker->thread = &block->threads[block->slot->thread_count ? rank : 0];
    const Warp *warp = &block->warps[rank / WARP_SIZE];
    checker->stamp = thread->time << checker->time_shift | block->position << checker->block_shift |
                     (Stamp)rank << RANK_SHIFT;
    checker->warp_floor = warp->time << checker->time_shift;
    checker->knows_more = thread->clocks[KNOWN] || warp->partial_time > block->time;
    checker->subtle = checker->knows_more || warp->time > block->time;
}

/* The start of a thread, unless it is `in_order`. Those that never wait share one Thread. */
void cubinet_cpu_check_begin(const Sites *sites) {
    Thread *thread = checker->thread;
    Block *block = checker->block;
    if (!checker->sites) {
        checker->sites = sites;
        if (is_meant(0, GLOBAL_CROWDS)) check_needs_order(); /* there is one table of them */
        clear_crowds();
    }
    if (thread->repeat_count) memset(thread->repeats, 0, sizeof thread->repeats);
    thread->repeat_count = 0;
    thread->is_idle = false;
    if (block->slot->thread_count) return;
    if (block->has_clocks) forget_clocks(thread);
    thread->time = block->time;
    enter_thread(checker->stamp ? own_rank() + 1 : 0);
    checker->in_order = !block->has_clocks;
}

/* Before a barrier or a warp operation. */
void cubinet_cpu_check_wait(uint64_t site, uint64_t mode) {
    checker->thread->site = (uint32_t)site;
    checker->thread->mode = (uint32_t)mode;
}

/* In each round of a loop that changes nothing, and after it. */
void cubinet_cpu_check_idle(uint64_t site, uint64_t is_idle) {
    checker->thread->site = (uint32_t)site;
    checker->thread->is_idle = is_idle;
    if (!is_idle) checker->idle_turns = 0;
}

void check_before_step(uint32_t rank) {
    enter_thread(rank);
    if (!checker->thread->is_idle) checker->idle_turns = 0;
}

static Event waiting(const Block *block, uint32_t rank) {
    static const char *const actions[] = {
        [WAIT_EXITED] = "exit",         [WAIT_GRID] = "grid",         [WAIT_COUNT] = "barrier",
        [WAIT_SYNCTHREADS] = "barrier", [WAIT_SYNCWARP] = "syncwarp", [WAIT_SHUFFLE] = "shuffle",
        [WAIT_VOTE] = "vote",           [WAIT_MATCH] = "match",       [WAIT_PAUSE] = "spin",
    };
    const char *action = actions[block->slot->threads[rank].wait];
    return (Event){action, block->threads[rank].site, rank, block->position};
}

void check_after_step(const cpu_thread *thread) {
    if (thread->wait >= WAIT_SYNCWARP && !(thread->mask >> own_rank() % WARP_SIZE & 1))
        stop((Finding){
            "own_mask", {waiting(checker->block, own_rank())}, .numbers = {thread->mask}});
}

static void sync_warp(uint32_t number, uint32_t mask) {
    Block *block = checker->block;
    Warp *warp = &block->warps[number];
    Thread *lanes = &block->threads[number * WARP_SIZE];
    uint32_t count = block->slot->thread_count - number * WARP_SIZE;
    uint32_t all = count < WARP_SIZE ? (1u << count) - 1 : UINT32_MAX;
    uint64_t time = 0;
    mask &= all;
    FOR_EACH_LANE(lane, mask) time = lanes[lane].time >= time ? lanes[lane].time + 1 : time;
    take_time(time);
    FOR_EACH_LANE(lane, mask) lanes[lane].time = time;
    if (block->has_clocks) pool_clocks(lanes, (uint32_t)__builtin_popcount(all), mask, false);
    if (mask == all) {
        warp->time = time;
        return;
    }
    if (!warp->lanes && !(warp->lanes = calloc(WARP_SIZE, sizeof *warp->lanes))) stop_for_memory();
    uint64_t known[WARP_SIZE] = {0};
    FOR_EACH_LANE(lane, mask) {
        for (int i = 0; i < WARP_SIZE; i++)
            if (warp->lanes[lane][i] > known[i]) known[i] = warp->lanes[lane][i];
    }
    FOR_EACH_LANE(lane, mask) known[lane] = time;
    FOR_EACH_LANE(lane, mask) memcpy(warp->lanes[lane], known, sizeof known);
    if (time > warp->partial_time) warp->partial_time = time;
}

/* Two threads that do not meet. That at the earlier site waits at what the other has left out. */
static Finding divergence(const Block *block, uint32_t one, uint32_t other) {
    const cpu_thread *threads = block->slot->threads;
    bool swap = threads[one].wait < WAIT_SYNCWARP && threads[other].wait != WAIT_EXITED &&
                (threads[other].wait >= WAIT_SYNCWARP ||
                 block->threads[other].site < block->threads[one].site);
    uint32_t first = swap ? other : one, second = swap ? one : other;
    return (Finding){threads[first].wait >= WAIT_SYNCWARP ? "mask" : "barrier",
                     {waiting(block, first), waiting(block, second)},
                     .numbers = {threads[first].mask, threads[second].mask}};
}

/* Of the warp operations, only syncwarp orders memory. */
void check_warp_release(uint32_t number, uint32_t released) {
    const cpu_thread *lanes = &checker->block->slot->threads[number * WARP_SIZE];
    Thread *own = &checker->block->threads[number * WARP_SIZE];
    uint32_t synced = 0;
    FOR_EACH_LANE(lane, released) {
        const cpu_thread *thread = &lanes[lane];
        if (thread->wait < WAIT_SYNCWARP) continue;
        /* Lanes may meet from different lines, but a GPU needs them in one kind of operation. */
        uint32_t first = (uint32_t)__builtin_ctz(thread->members), base = number * WARP_SIZE;
        if (own[lane].mode != own[first].mode)
            stop(divergence(checker->block, base + first, base + lane));
        if (thread->wait == WAIT_SHUFFLE) {
            uint32_t source = thread->argument % WARP_SIZE;
            uint32_t origin = 1u << 31 | source << 21 | lane << 16 | own[lane].site;
            own[lane].received = thread->members >> source & 1 ? own[source].offered : origin;
        } else if (thread->wait == WAIT_SYNCWARP && !(synced >> lane & 1)) {
            sync_warp(number, thread->mask);
            synced |= thread->members;
        }
    }
}

static void require_all_threads(void) {
    const Block *block = checker->block;
    const cpu_thread *threads = block->slot->threads;
    uint32_t first = 0;
    while (threads[first].wait == WAIT_EXITED) first++;
    uint32_t site = block->threads[first].site;
    for (uint32_t i = 0; i < block->slot->thread_count; i++) {
        bool exited = threads[i].wait == WAIT_EXITED;
        if (LIKELY(!exited && block->threads[i].site == site)) continue;
        if (checker->sites && !is_meant(site, MEANT_BARRIER)) stop(divergence(block, first, i));
    }
}

/* No write can race with an unwritten read of shared memory once its block has synchronised. */
static void settle_unwritten(void) {
    const Finding *read = &checker->unwritten;
    if (read->kind && read->address - checker->shared.start < checker->shared.size) stop(*read);
}

void check_barrier(void) {
    Block *block = checker->block;
    require_all_threads();
    if (checker->race.kind) stop(checker->race);
    settle_unwritten();
    take_time(block->latest + 1);
    set_time(block, block->latest);
    if (block->has_clocks) pool_clocks(block->threads, block->slot->thread_count, UINT32_MAX, true);
}

static void explain_stuck(const Block *block) {
    uint32_t one, other;
    /* A warp operation comes first, since a barrier waits for whoever is stuck in one. */
    if (cpu_slot_find_stuck(block->slot, WAIT_SYNCWARP, &one, &other) ||
        cpu_slot_find_stuck(block->slot, WAIT_START, &one, &other))
        stop(divergence(block, one, other));
}

/* Name a thread that spins, and any that waits for it and might otherwise have let it go on. */
static void explain_hang(const Block *block) {
    Finding finding = {.kind = "hang"};
    for (uint32_t i = block->slot->thread_count; i-- > 0;) {
        uint32_t wait = block->slot->threads[i].wait;
        if (wait == WAIT_PAUSE || wait >= WAIT_GRID)
            finding.accesses[wait != WAIT_PAUSE] = waiting(block, i);
    }
    stop(finding);
}

cpu_progress check_advance(cpu_slot *slot) {
    Block *block = checker->block = slot->check;
    if (block->time < checker->grid_time) { /* it has passed a grid sync */
        forget_fences(block);
        set_time(block, checker->grid_time);
    }
    checker->shared = block->shared;
    checker->block_floor = block->time << checker->time_shift;
    checker->thread = block->threads;
    checker->stamp = 0;
    checker->in_order = false;
    checker->stack = (uintptr_t)__builtin_frame_address(0);
    if (_setjmp(checker->escape)) return slot->progress = BLOCK_STUCK;
    cpu_progress progress = cpu_slot_advance(slot);
    if (progress == BLOCK_STUCK) explain_stuck(block);
    if (progress != BLOCK_POLLING)
        checker->idle_turns = 0;
    else if (++checker->idle_turns > IDLE_TURNS_PER_SLOT * checker->slot_count)
        explain_hang(block);
    if (progress == BLOCK_AT_GRID) require_all_threads();
    if (checker->race.kind) stop(checker->race);
    if (progress == BLOCK_AT_GRID || progress == BLOCK_DONE) settle_unwritten();
    return progress;
}

bool check_grid_barrier(const cpu_slot *held, const cpu_slot *exited) {
    if (exited) {
        uint32_t rank = 0;
        while (held->threads[rank].wait == WAIT_EXITED) rank++;
        note_finding(
            (Finding){.kind = "barrier",
                      .accesses = {waiting(held->check, rank), waiting(exited->check, 0)}});
    } else if (checker->unwritten.kind || !has_room_for(checker->latest + 1)) {
        note_finding((Finding){.kind = "time"});
    } else {
        checker->grid_time = ++checker->latest;
        checker->grid_floor = checker->grid_time << checker->time_shift;
        clear_releases(&checker->releases);
        clear_crowds();
    }
    return !checker->finding.kind;
}
