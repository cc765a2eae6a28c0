#include "block.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"

enum { OPERATIONS_PER_TURN = 256 };

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static uint32_t warp_count(const cpu_slot *slot) {
    return (slot->thread_count + WARP_SIZE - 1) / WARP_SIZE;
}

cpu_slot *cpu_slot_new(const cubinet_cpu_kernel *kernel, const cubinet_cpu_launch *launch,
                       cpu_raised *raised) {
    const uint32_t *size = launch->block;
    uint32_t count = kernel->step != NULL ? size[0] * size[1] * size[2] : 0;
    size_t frame_size = count > 0 ? kernel->frame_size() : 0;
    size_t shared_size =
        round_up(kernel->static_shared + launch->shared + CHECK_MARGIN, kernel->alignment);
    /* Shared memory is last, so that a kernel which overruns it spares the scheduler's state. */
    size_t frames = round_up(sizeof(cpu_slot) + count * sizeof(cpu_thread), kernel->alignment);
    size_t shared = frames + round_up(count * frame_size, kernel->alignment);
    unsigned char *memory = aligned_alloc(kernel->alignment, shared + shared_size);
    if (memory == NULL) return NULL;

    cpu_slot *slot = (cpu_slot *)memory;
    *slot = (cpu_slot){
        .block = {.dynamic_shared = (uint32_t)launch->shared,
                  .shared = memset(memory + shared, 0, shared_size),
                  .parameters = launch->parameters,
                  .raised = raised},
        .kernel = kernel,
        .thread_count = count,
        .frame_size = frame_size,
        .threads = (cpu_thread *)(slot + 1),
        .frames = memory + frames,
    };
    memcpy(slot->block.size, size, sizeof slot->block.size);
    memcpy(slot->block.grid, launch->grid, sizeof slot->block.grid);
    for (uint32_t i = 0; i < count; i++) {
        slot->threads[i] =
            (cpu_thread){.index = {i % size[0], i / size[0] % size[1], i / size[0] / size[1]}};
    }
    if (CHECKING && !check_slot_new(slot)) {
        cpu_slot_free(slot);
        return NULL;
    }
    return slot;
}

void cpu_slot_free(cpu_slot *slot) {
    if (CHECKING && slot != NULL) check_slot_free(slot);
    free(slot);
}

void cpu_slot_start(cpu_slot *slot, uint64_t position) {
    cpu_block *block = &slot->block;
    uint64_t row = position < block->grid[0] ? 0 : position / block->grid[0];
    block->index[0] = (uint32_t)(position - row * block->grid[0]);
    block->index[1] = (uint32_t)row % block->grid[1];
    block->index[2] = (uint32_t)row / block->grid[1];
    slot->progress = BLOCK_READY;
    for (uint32_t i = 0; i < slot->thread_count; i++) slot->threads[i].wait = WAIT_START;
    for (uint32_t w = 0; w < warp_count(slot); w++) {
        uint32_t count = slot->thread_count - w * WARP_SIZE;
        uint32_t lanes = count < WARP_SIZE ? (1u << count) - 1 : UINT32_MAX;
        slot->warps[w] = (cpu_warp){.live = lanes, .ready = lanes};
    }
    if (CHECKING) check_slot_start(slot, position);
}

/* Run a warp until each of its lanes has exited, has paused, or waits for something outside it.
 * Returns false if its turn ended first: it may be looping until another warp has run. */
static bool advance_warp(cpu_slot *slot, uint32_t number) {
    cpu_warp warp = slot->warps[number];
    cpu_thread *lanes = slot->threads + number * WARP_SIZE;
    unsigned char *frames = slot->frames + number * WARP_SIZE * slot->frame_size;
    uint32_t paused = 0;
    for (unsigned count = 0; warp.ready != 0 && count < OPERATIONS_PER_TURN; count++) {
        FOR_EACH_LANE(lane, warp.ready) {
            if (CHECKING) check_before_step(number * WARP_SIZE + lane);
            slot->kernel->step(&slot->block, &lanes[lane], frames + lane * slot->frame_size);
            if (CHECKING) check_after_step(&lanes[lane]);
            uint32_t wait = lanes[lane].wait, bit = 1u << lane;
            if (wait == WAIT_EXITED) warp.live &= ~bit;
            if (wait == WAIT_PAUSE) paused |= bit;
            if (wait == WAIT_CONVERGE || wait >= WAIT_SYNCWARP) warp.in_warp_operation |= bit;
        }
        warp.ready = cpu_warp_release(lanes, warp.live, warp.in_warp_operation);
        warp.in_warp_operation &= ~warp.ready;
        if (CHECKING) check_warp_release(number, warp.ready);
    }
    bool settled = warp.ready == 0;
    warp.ready |= paused;
    slot->warps[number] = warp;
    return settled;
}

void cpu_slot_release(cpu_slot *slot) {
    for (uint32_t w = 0; w < warp_count(slot); w++) slot->warps[w].ready = slot->warps[w].live;
    slot->progress = BLOCK_READY;
}

static void count_predicates(cpu_slot *slot) {
    uint32_t members = 0, count = 0;
    for (uint32_t i = 0; i < slot->thread_count; i++) {
        if (slot->threads[i].wait == WAIT_EXITED) continue;
        members++;
        count += slot->threads[i].value != 0;
    }
    for (uint32_t i = 0; i < slot->thread_count; i++) {
        slot->threads[i].members = members;
        slot->threads[i].result = count;
    }
}

cpu_progress cpu_slot_advance(cpu_slot *slot) {
    if (slot->kernel->step == NULL) {
        slot->kernel->run_block(&slot->block);
        return slot->progress = BLOCK_DONE;
    }
    bool settled = true;
    for (uint32_t w = 0; w < warp_count(slot); w++) settled &= advance_warp(slot, w);

    /* As on a GPU, no barrier waits for a thread that has exited. */
    uint32_t waits = 0;
    for (uint32_t i = 0; i < slot->thread_count; i++) waits |= 1u << slot->threads[i].wait;
    waits &= ~(1u << WAIT_EXITED);

    if (waits == 0) return slot->progress = BLOCK_DONE;
    if (waits == 1u << WAIT_GRID) return slot->progress = BLOCK_AT_GRID;
    if (waits & 1u << WAIT_PAUSE) return slot->progress = BLOCK_POLLING;
    if (!settled) return slot->progress = BLOCK_READY;
    if (waits == 1u << WAIT_COUNT) {
        count_predicates(slot);
    } else if (waits != 1u << WAIT_SYNCTHREADS) {
        return slot->progress = BLOCK_STUCK;
    }
    if (CHECKING) check_barrier();
    cpu_slot_release(slot);
    return slot->progress;
}

static int describe(const cpu_thread *thread, const char *before, char *text, size_t size) {
    static const char *const names[] = {
        [WAIT_GRID] = "a grid sync",  [WAIT_SYNCTHREADS] = "syncthreads",
        [WAIT_SYNCWARP] = "syncwarp", [WAIT_COUNT] = "syncthreads_count, _and or _or",
        [WAIT_SHUFFLE] = "a shuffle", [WAIT_VOTE] = "a vote",
        [WAIT_MATCH] = "a match",
    };
    char mask[24] = "";
    if (thread->wait >= WAIT_SYNCWARP) {
        snprintf(mask, sizeof mask, " with mask 0x%08x", thread->mask);
    }
    return snprintf(text, size, "%sthread (%u, %u, %u) waits in %s%s", before, thread->index[0],
                    thread->index[1], thread->index[2], names[thread->wait], mask);
}

/* Whether thread `i` cannot go on until thread `j` does. */
static bool waits_for(const cpu_thread *threads, uint32_t i, uint32_t j) {
    const cpu_thread *a = &threads[i], *b = &threads[j];
    if (a->wait == WAIT_EXITED || b->wait == WAIT_EXITED) return false;
    if (a->wait < WAIT_SYNCWARP) return a->wait != b->wait;
    return i / WARP_SIZE == j / WARP_SIZE && (a->mask >> j % WARP_SIZE & 1) &&
           (a->wait != b->wait || a->mask != b->mask);
}

bool cpu_slot_find_stuck(const cpu_slot *slot, cpu_wait least, uint32_t *waiter,
                         uint32_t *awaited) {
    for (*waiter = 0; *waiter < slot->thread_count; ++*waiter) {
        if (slot->threads[*waiter].wait < least) continue;
        for (*awaited = 0; *awaited < slot->thread_count; ++*awaited) {
            if (waits_for(slot->threads, *waiter, *awaited)) return true;
        }
    }
    return false;
}

void cpu_slot_explain(const cpu_slot *slot, char *text, size_t size) {
    uint32_t i, j;
    if (!cpu_slot_find_stuck(slot, WAIT_START, &i, &j)) return;
    size_t used = (size_t)describe(&slot->threads[i], "", text, size);
    if (used < size) describe(&slot->threads[j], ", but ", text + used, size - used);
}
