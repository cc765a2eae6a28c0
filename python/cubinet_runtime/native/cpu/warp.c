#include "warp.h"

static uint32_t bit(uint32_t lane) { return 1u << lane; }

/* The lanes among `candidates` that wait in the same operation as `first`, with the same mask. */
static uint32_t group_of(const cpu_thread *lanes, const cpu_thread *first, uint32_t candidates) {
    uint32_t group = 0;
    FOR_EACH_LANE(lane, candidates) {
        if (lanes[lane].wait == first->wait && lanes[lane].mask == first->mask) group |= bit(lane);
    }
    return group;
}

static uint32_t lanes_holding(const cpu_thread *lanes, uint32_t members, uint64_t value) {
    uint32_t found = 0;
    FOR_EACH_LANE(lane, members) {
        if (lanes[lane].value == value) found |= bit(lane);
    }
    return found;
}

static void complete(cpu_thread *lanes, cpu_wait wait, uint32_t group, uint32_t members) {
    uint32_t ballot = wait == WAIT_VOTE ? lanes_holding(lanes, members, 1) : 0;
    FOR_EACH_LANE(lane, group) {
        cpu_thread *thread = &lanes[lane];
        thread->members = members;
        if (wait == WAIT_SHUFFLE) {
            /* CUDA leaves the value of an absent lane undefined. GPUs give 0. */
            uint32_t source = thread->argument % WARP_SIZE;
            thread->result = group & bit(source) ? (uint32_t)lanes[source].value : 0;
        } else if (wait == WAIT_MATCH) {
            thread->result = lanes_holding(lanes, members, thread->value);
        } else {
            thread->result = ballot;
        }
    }
}

/* Lanes that are behind go first, so that they catch up with the rest where branches join. */
static uint32_t converge(cpu_thread *lanes, uint32_t waiting) {
    uint32_t group = 0, earliest = UINT32_MAX;
    FOR_EACH_LANE(lane, waiting) {
        if (lanes[lane].wait != WAIT_CONVERGE || lanes[lane].argument > earliest) continue;
        if (lanes[lane].argument < earliest) group = 0;
        earliest = lanes[lane].argument;
        group |= bit(lane);
    }
    FOR_EACH_LANE(lane, group) lanes[lane].members = group;
    return group;
}

uint32_t cpu_warp_release(cpu_thread *lanes, uint32_t live, uint32_t waiting) {
    uint32_t released = 0;
    for (uint32_t rest = waiting; rest != 0;) {
        const cpu_thread *first = &lanes[__builtin_ctz(rest)];
        uint32_t group = group_of(lanes, first, rest);
        uint32_t members = first->mask & live;
        rest &= ~group;
        if (first->wait != WAIT_CONVERGE && (members & ~group) == 0) {
            complete(lanes, (cpu_wait)first->wait, group, members);
            released |= group;
        }
    }
    return released != 0 ? released : converge(lanes, waiting);
}
