/* The concurrent reads and atomics for which a cell's two planes have no room.
 *
 * Those two stand for all the others where barriers order threads. But through a fence or a
 * syncwarp, a thread may wait for just those two. So a kernel that has either lists the others
 * here, as far as one table of a fixed size holds them. */
#include "state.h"

enum { CAPACITY = 1 << 20 };

static Bystander table[CAPACITY + 1]; /* 0 ends a list */

static Stamp *head_of(const Region *region, int plane, size_t cell) {
    Stamp *heads = region->planes[CROWD + (plane == ATOMIC)];
    return heads ? &heads[cell] : NULL;
}

void clear_crowds(void) {
    checker->crowd_count = 0;
    checker->lists_crowds[false] = is_meant(0, GLOBAL_CROWDS);
    checker->lists_crowds[true] = is_meant(0, SHARED_CROWDS);
}

/* A head may be left from another launch, or from a cell that has been split since. */
const Bystander *crowd_at(const Region *region, int plane, size_t cell) {
    const Stamp *head = head_of(region, plane, cell);
    if (!head || !*head || *head > checker->crowd_count) return NULL;
    const Bystander *first = &table[*head];
    bool fits = first->address == address_of_cell(region, cell) && first->plane == plane;
    return fits ? first : NULL;
}

const Bystander *next_in_crowd(const Bystander *one) {
    return one->next ? &table[one->next] : NULL;
}

void join_crowd(Region *region, int plane, size_t cell, Stamp stamp) {
    const Bystander *first = crowd_at(region, plane, cell);
    if (first && !((first->stamp ^ stamp) & checker->thread_mask)) { /* as in a loop */
        if (stamp > first->stamp) table[first - table].stamp = stamp;
        return;
    }
    if (!head_of(region, plane, cell)) use_plane(region, CROWD + (plane == ATOMIC));
    uint32_t next = first ? (uint32_t)(first - table) : 0;
    table[++checker->crowd_count] = (Bystander){stamp, address_of_cell(region, cell), next, plane};
    *head_of(region, plane, cell) = checker->crowd_count;
    if (checker->crowd_count == CAPACITY)
        memset(checker->lists_crowds, 0, sizeof checker->lists_crowds);
}

void forget_crowd(const Region *region, int plane, size_t cell) {
    if (crowd_at(region, plane, cell)) *head_of(region, plane, cell) = 0;
}
