/* Order through fences and atomics, as in a lock or where the last block finishes a sum:
 *
 *   one thread                        another
 *   data[0] = ...
 *   threadfence()     its past is FENCED
 *   atomic on flag    and left at the flag
 *                                     atomic on flag    it has SEEN that past
 *                                     threadfence()     which is now KNOWN
 *                                     ... = data[0]
 *
 * A block's barrier does for the second fence, as in the example of CUDA's own guide. */
#include "state.h"

/* The time below which the running thread knows a lane's accesses through syncwarp. */
static uint64_t time_of_lane(uint32_t lane) {
    const Warp *warp = &checker->block->warps[own_rank() / WARP_SIZE];
    uint64_t time = warp->lanes ? warp->lanes[own_rank() % WARP_SIZE][lane] : 0;
    return time > warp->time ? time : warp->time;
}

bool is_known(Stamp stamp) {
    uint64_t time = stamp >> checker->time_shift, block = block_of(stamp);
    uint32_t rank = rank_of(stamp);
    if (block == checker->block->position && rank / WARP_SIZE == own_rank() / WARP_SIZE &&
        time < time_of_lane(rank % WARP_SIZE))
        return true;
    const Clock *known = checker->thread->clocks[KNOWN];
    return known && (time < time_in(known, KEY(WHOLE_BLOCK, block)) ||
                     time < time_in(known, KEY(rank, block)));
}

static void use_clocks(void) {
    checker->block->has_clocks = true;
    checker->in_order = false;
}

void forget_clocks(Thread *thread) {
    for (int i = 0; i < CLOCKS; i++) drop_clock(&thread->clocks[i]);
}

/* Threads that synchronise share their clocks. `lanes` picks among each 32 of them. */
void pool_clocks(Thread *threads, uint32_t count, uint32_t lanes, bool acquires) {
    for (int which = CLOCKS; which-- > 0;) {
        Clock **all = &threads[__builtin_ctz(lanes)].clocks[which];
        for (uint32_t i = 0; i < count; i++) {
            if (!(lanes >> i % WARP_SIZE & 1)) continue;
            join_clock(all, threads[i].clocks[which]);
            for (int scope = 0; acquires && which == KNOWN && scope < 2 && i == 0; scope++)
                join_clock(all, threads[0].clocks[SEEN + scope]);
        }
        for (uint32_t i = 0; *all && i < count; i++) {
            if (!(lanes >> i % WARP_SIZE & 1) || threads[i].clocks[which] == *all) continue;
            drop_clock(&threads[i].clocks[which]);
            (threads[i].clocks[which] = *all)->references++;
        }
    }
}

void cubinet_cpu_check_fence(int64_t scope) {
    Block *block = checker->block;
    Thread *thread = checker->thread;
    use_clocks();
    for (int each = 0; each <= scope; each++) {
        join_clock(&thread->clocks[KNOWN], thread->clocks[SEEN + each]);
        drop_clock(&thread->clocks[SEEN + each]);
    }
    take_time(++thread->time);

    Span own[WARP_SIZE + 1];
    size_t count = 0;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        uint32_t rank = own_rank() - own_rank() % WARP_SIZE + lane;
        uint64_t time = rank == own_rank() ? thread->time : time_of_lane(lane);
        uint64_t key = KEY(rank, block->position);
        if (time > block->time) own[count++] = (Span){key, key, time};
    }
    uint64_t key = KEY(WHOLE_BLOCK, block->position);
    if (block->time > checker->grid_time) own[count++] = (Span){key, key, block->time};

    Clock **fenced = &thread->clocks[FENCED];
    join_clock(&fenced[IN_BLOCK], thread->clocks[KNOWN]);
    join_spans(&fenced[IN_BLOCK], own, count);
    if (scope == IN_GRID) {
        drop_clock(&fenced[IN_GRID]);
        join_clock(&fenced[IN_GRID], fenced[IN_BLOCK]);
    }
    enter_thread(own_rank());
}

bool pass_clocks(uintptr_t address, bool shared, bool fetches) {
    Clock **clocks = checker->thread->clocks;
    Releases *tables[] = {[IN_BLOCK] = &checker->block->releases, [IN_GRID] = &checker->releases};
    bool found = false;
    for (int scope = shared ? IN_BLOCK : IN_GRID; scope >= 0; scope--) {
        Clock **left = release_at(tables[scope], address, clocks[FENCED + scope] != NULL);
        if (!left) continue;
        found = true;
        use_clocks();
        if (fetches) join_clock(&clocks[SEEN + scope], *left);
        join_clock(left, clocks[FENCED + scope]);
    }
    return found;
}

/* A load with a cache hint, by which a thread may be waiting for an atomic. */
void cubinet_cpu_check_poll(uintptr_t address) {
    Releases *tables[] = {[IN_BLOCK] = &checker->block->releases, [IN_GRID] = &checker->releases};
    for (int scope = 0; scope < 2; scope++) {
        Clock **left = release_at(tables[scope], address, false);
        if (!left) continue;
        use_clocks();
        join_clock(&checker->thread->clocks[SEEN + scope], *left);
    }
}
