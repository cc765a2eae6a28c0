/* The calls that checked code makes before each load, store and atomic. */
#include "state.h"

typedef enum {
    LOADS,
    COPIES, /* loads a whole record, of which padding and some fields may be unwritten */
    STORES,
    MOVES,     /* stores another element of its array, as in a[i] = a[0] */
    UPDATES,   /* an atomic whose result nobody reads */
    FETCHES,   /* one whose result is read */
    DRAWS,     /* one whose result is compared with another number, as a ticket is */
    EXCHANGES, /* one that needs no earlier value */
} Kind;

enum { CROWD_SAMPLE = 64 };

static const char *const actions[CROWD] = {"write", "write", "read", "read", "atomic", "atomic"};

static inline bool is_past(const Region *region, Stamp stamp) {
    if (is_plainly_past(region, stamp)) return true;
    return checker->subtle && (is_past_in_warp(stamp) || (checker->knows_more && is_known(stamp)));
}

static inline bool is_live(const Region *region, Stamp stamp) {
    return stamp >= checker->grid_floor && (!region->shared || is_of_block(stamp));
}

/* Note a read or an atomic in its two planes. */
static inline void note(Region *region, int plane, size_t cell, Stamp own) {
    Stamp *first = &region->planes[plane][cell], *second = &region->planes[plane + 1][cell];
    if (is_past(region, *first)) {
        *first = own;
    } else if (is_past(region, *second)) {
        *second = own;
    } else {
        Stamp nearer = own;
        if (is_farther(own, *second, *first)) nearer = *second, *second = own;
        if (checker->lists_crowds[region->shared]) join_crowd(region, plane, cell, nearer);
    }
}

static inline bool holds(uintptr_t address, const void *value, uint64_t size) {
    return value && !memcmp((const void *)address, value, size);
}

static inline Stamp stamp_in(const Region *region, int plane, size_t cell) {
    return region->planes[plane] ? region->planes[plane][cell] : 0;
}

/* Stop, unless an access of one plane is in the past of one that belongs in `own_plane`. */
static inline void require(const Region *region, Stamp stamp, int plane, size_t cell, int own_plane,
                           uint64_t site) {
    if (LIKELY(is_past(region, stamp))) return;
    if (!is_of_block(stamp)) check_needs_order();
    uint32_t other = stamp & SITE_MASK;
    if (checker->race.kind || is_meant(site, MEANT_RACE) || is_meant(other, MEANT_RACE)) return;
    if (own_plane == ATOMIC && plane >= READ && is_meant(other, POLLS)) return;
    if (own_plane == READ && plane >= ATOMIC && is_meant(site, POLLS)) return;
    Event earlier = {actions[plane], other, rank_of(stamp), block_of(stamp)};
    Finding finding = {.kind = "race", .accesses = {own_access(actions[own_plane], site), earlier}};
    locate(&finding, address_of_cell(region, cell));
    if (!checker->block->slot->thread_count || !is_of_block(stamp)) stop(finding);
    checker->race = finding;
}

/* A write ends the list. Other accesses may be many, so each looks only at its latest entries. */
static void require_crowd(const Region *region, int plane, size_t cell, int own_plane,
                          uint64_t site) {
    const Bystander *each = crowd_at(region, plane, cell);
    for (int i = 0; each && (own_plane == WRITE || i < CROWD_SAMPLE); i++) {
        require(region, each->stamp, plane, cell, own_plane, site);
        each = next_in_crowd(each);
    }
    if (own_plane == WRITE) forget_crowd(region, plane, cell);
}

static inline void require_all(const Region *region, int plane, size_t cell, int own_plane,
                               uint64_t site) {
    if (!region->planes[plane]) return;
    require(region, stamp_in(region, plane, cell), plane, cell, own_plane, site);
    require(region, stamp_in(region, plane + 1, cell), plane, cell, own_plane, site);
    if (checker->subtle && plane != WRITE) require_crowd(region, plane, cell, own_plane, site);
}

/* Where threads have stored one value, to come after any of them is enough to see it. */
static void require_value(const Region *region, size_t cell, uint64_t site) {
    Stamp twin = stamp_in(region, WRITE + 1, cell);
    if (is_live(region, twin)) {
        if (is_past(region, twin)) return;
        for (int i = 0; i < REPEATS; i++)
            if (checker->thread->repeats[i] == address_of_cell(region, cell)) return;
    }
    require(region, region->planes[WRITE][cell], WRITE, cell, READ, site);
}

static void store_cell(Region *region, size_t cell, uint64_t site, const void *value, bool moves) {
    uintptr_t address = address_of_cell(region, cell);
    Stamp last = region->planes[WRITE][cell], twin = stamp_in(region, WRITE + 1, cell);
    bool last_past = is_past(region, last), twin_past = is_past(region, twin);
    bool same = holds(address, value, 1u << region->shift);
    bool repeats = same && !(last_past && twin_past);
    if (!last_past && !is_of_block(last)) check_needs_order();
    if (moves && same && !repeats && (!region->shared || is_of_block(last))) {
        require_all(region, ATOMIC, cell, WRITE, site); /* to readers it is as good as a read */
        note(region, READ, cell, checker->stamp | site);
        return;
    }
    if (!repeats) require_all(region, WRITE, cell, WRITE, site);
    /* Those who have read the value that is stored again lose nothing. */
    if (!repeats || last & OVERWROTE) require_all(region, READ, cell, WRITE, site);
    require_all(region, ATOMIC, cell, WRITE, site);
    if (!repeats) {
        region->planes[WRITE][cell] = stamp_of_write(last, region->planes[READ][cell], site, same);
        if (twin) region->planes[WRITE + 1][cell] = 0;
        return;
    }
    if (!region->planes[WRITE + 1]) use_plane(region, WRITE + 1);
    twin = region->planes[WRITE + 1][cell];
    if (!last_past && (is_past(region, twin) || !is_farther(twin, last, checker->stamp)))
        region->planes[WRITE + 1][cell] = last;
    region->planes[WRITE][cell] = checker->stamp | site | (last & OVERWROTE);
    checker->thread->repeats[checker->thread->repeat_count++ % REPEATS] = address;
    checker->in_order = false;
}

static void update_cell(Region *region, size_t cell, uint64_t site, bool supersedes) {
    require_all(region, WRITE, cell, ATOMIC, site);
    require_all(region, READ, cell, ATOMIC, site);
    if (supersedes) {
        region->planes[ATOMIC][cell] = region->planes[ATOMIC + 1][cell] = 0;
        forget_crowd(region, ATOMIC, cell);
    }
    note(region, ATOMIC, cell, checker->stamp | site);
}

static Finding unwritten(Kind kind, uintptr_t address, uint64_t site) {
    const char *action = kind > MOVES ? "atomic" : "read";
    Finding finding = {.kind = "unwritten", .accesses = {own_access(action, site)}};
    locate(&finding, address);
    return finding;
}

static bool needs_value(Kind kind, uint64_t site) {
    return kind != STORES && kind != MOVES && kind != EXCHANGES && !is_meant(site, MEANT_UNWRITTEN);
}

static bool is_unwritten(Kind kind, const unsigned char *written, uint64_t size) {
    uint64_t count = 0;
    for (uint64_t i = 0; i < size; i++) count += written[i];
    return kind == COPIES ? count == 0 : count < size;
}

static bool lacks_value(const Region *region, Kind kind, uint64_t offset, uint64_t size) {
    if (region->shared) {
        size_t count = 0, first = offset >> region->shift, cells = size >> region->shift;
        for (size_t cell = first; cell < first + cells; cell++)
            count += is_of_block(region->planes[WRITE][cell]) ||
                     is_of_block(stamp_in(region, ATOMIC, cell));
        return kind == COPIES ? count == 0 : count < cells;
    }
    if (!region->written || !is_unwritten(kind, region->written + offset, size)) return false;
    /* It began as zeros. Anything else was written in a way that nobody told us of. */
    for (uint64_t i = offset; i < offset + size; i++)
        if (!region->written[i] && ((const char *)region->start)[i]) return false;
    return true;
}

static bool access_local(Kind kind, uintptr_t address, uint64_t size, uint64_t site) {
    for (Local *local = checker->thread->locals; local; local = local->next) {
        uint64_t offset = address - local->start;
        if (offset >= local->size) continue;
        if (size > local->size - offset) size = local->size - offset;
        if (kind >= STORES && !needs_value(kind, site))
            for (uint64_t i = 0; i < size; i++) local->written[offset + i] = 1;
        else if (is_unwritten(kind, local->written + offset, size) && needs_value(kind, site))
            stop(unwritten(kind, address, site));
        return true;
    }
    return false;
}

static _Noreturn void stop_at(const char *problem, Kind kind, uintptr_t address, uint64_t number,
                              uint64_t site) {
    const char *action = kind > MOVES ? "atomic" : kind >= STORES ? "write" : "read";
    Finding finding = {problem, {own_access(action, site)}, .numbers = {(int64_t)number}};
    locate(&finding, address);
    stop(finding);
}

/* Whether it is a variable of the running thread, on the stack or in its frame. */
static bool is_private(uintptr_t address) {
    const cpu_slot *slot = checker->block->slot;
    return address - (uintptr_t)slot->frames < slot->thread_count * slot->frame_size ||
           (address > (uintptr_t)__builtin_frame_address(0) && address < checker->stack);
}

/* On trial. What an atomic returns depends on the order of the blocks. So does which of them finds
 * an element unwritten, and that matters if one is excused. */
static unsigned marks_for(const Region *region, Kind kind, uint64_t site) {
    if (kind > UPDATES && !region->shared) give_up();
    return kind < STORES                                ? SEEN_CELL
           : kind == UPDATES && needs_value(kind, site) ? CHANGED
                                                        : STORED;
}

/* Every kind of access to every kind of memory. `value` is what a store will put there. */
static __attribute__((noinline)) void examine(uintptr_t address, uint64_t size, uint64_t alignment,
                                              uint64_t site, const char *value, Kind kind) {
    if (address & (alignment - 1)) stop_at("misaligned", kind, address, alignment, site);
    if (!size) return;
    Region *region = checker->recent[site % RECENT];
    if (address - region->start >= region->size) {
        if (access_local(kind, address, size, site)) return;
        if (!(region = region_at(address))) { /* a constant, or behind a raw pointer */
            if (kind >= STORES && !is_private(address)) check_needs_order(); /* it has no copy */
            return;
        }
        checker->recent[site % RECENT] = region;
    }
    uint64_t offset = address - region->start;
    if (offset + size > region->size) stop_at("overrun", kind, address, size, site);
    if (checker->on_trial) mark_bytes(region, offset, size, marks_for(region, kind, site));
    if (!region->read_only && (offset | size) & ((1u << region->shift) - 1))
        split_cells(region, (unsigned)__builtin_ctzll(offset | size));

    if (needs_value(kind, site) && !checker->unwritten.kind &&
        lacks_value(region, kind, offset, size))
        checker->unwritten = unwritten(kind, address, site);
    if (kind >= STORES && region->written) memset(region->written + offset, 1, size);
    if (region->read_only) return;

    bool supersedes = false;
    if (kind > MOVES) {
        if (!region->planes[ATOMIC]) use_plane(region, ATOMIC), use_plane(region, ATOMIC + 1);
        /* It has seen the earlier atomics, so what comes after it comes after them. That holds in
         * this order of threads only, unless the thread acts on which turn it has got. */
        bool fenced = pass_clocks(address, region->shared, kind != UPDATES);
        supersedes = kind == DRAWS || (kind != UPDATES && fenced);
    }
    for (uint64_t done = 0; done < size; done += 1u << region->shift) {
        size_t cell = (offset + done) >> region->shift;
        if (kind > MOVES) {
            update_cell(region, cell, site, supersedes);
        } else if (kind >= STORES) {
            store_cell(region, cell, site, value ? value + done : NULL, kind == MOVES);
        } else {
            require_value(region, cell, site);
            require_all(region, ATOMIC, cell, READ, site);
            note(region, READ, cell, checker->stamp | site);
        }
    }
}

/* The short ways below serve one whole cell of the region that the site has met last. */
static inline bool is_usual(const Region *region, uint64_t offset, uint64_t size) {
    return size == region->usual && !(offset & (size - 1));
}

static inline bool is_inside(const Region *region, uintptr_t address, uint64_t size,
                             uint64_t alignment) {
    uint64_t offset = address - region->start;
    return offset < region->size && offset + size <= region->size && !(address & (alignment - 1));
}

static __attribute__((noinline)) void
read_shadowed(uintptr_t address, uint64_t size, uint64_t alignment, uint64_t site, Region *region) {
    uint64_t offset = address - region->start;
    if (!region->written || !is_unwritten(LOADS, region->written + offset, size)) {
        if (region->read_only) return;
        size_t cell = offset >> region->shift;
        if (LIKELY(is_usual(region, offset, size) && mark(region, cell, SEEN_CELL))) {
            Stamp last = region->planes[WRITE][cell];
            if (LIKELY(is_past(region, last) && (!region->shared || is_of_block(last)))) {
                note(region, READ, cell, checker->stamp | site);
                return;
            }
        }
    }
    examine(address, size, alignment, site, NULL, LOADS);
}

void cubinet_cpu_check_read(uintptr_t address, uint64_t size, uint64_t alignment, uint64_t site) {
    Region *region = checker->recent[site % RECENT];
    if (!is_inside(region, address, size, alignment))
        examine(address, size, alignment, site, NULL, LOADS);
    else if (!region->read_only || region->written)
        read_shadowed(address, size, alignment, site, region);
}

void cubinet_cpu_check_write(uintptr_t address, uint64_t size, uint64_t alignment, uint64_t site,
                             const char *value) {
    const Region *region = checker->recent[site % RECENT];
    uint64_t offset = address - region->start;
    if (LIKELY(is_inside(region, address, size, alignment) && is_usual(region, offset, size))) {
        size_t cell = offset >> region->shift;
        Stamp *last = &region->planes[WRITE][cell], read = region->planes[READ][cell];
        if (LIKELY(mark(region, cell, STORED) && is_past(region, *last) &&
                   (read < checker->grid_floor ||
                    (is_past(region, read) && is_past(region, region->planes[READ + 1][cell]) &&
                     !(checker->subtle && crowd_at(region, READ, cell)))))) {
            *last = stamp_of_write(*last, read, site, holds(address, value, size));
            if (region->written) memset(region->written + offset, 1, size);
            return;
        }
    }
    examine(address, size, alignment, site, value, STORES);
}

void cubinet_cpu_check_move(uintptr_t address, uint64_t size, uint64_t alignment, uint64_t site,
                            const char *value) {
    examine(address, size, alignment, site, value, MOVES);
}

void cubinet_cpu_check_access(uintptr_t address, uint64_t size, uint64_t alignment, uint64_t site,
                              int64_t kind) {
    examine(address, size, alignment, site, NULL, (Kind)kind);
}

/* At `cuda.local.array`. Its function takes the list back when it returns. */
void cubinet_cpu_check_local(uintptr_t start, uint64_t size, Local *local, uint64_t site) {
    Local **link = &checker->thread->locals;
    while (*link && *link != local) link = &(*link)->next;
    if (!*link) {
        *local = (Local){checker->thread->locals, start, size, site};
        checker->thread->locals = local;
    }
    memset(local->written, 0, size);
}

Local *cubinet_cpu_check_enter(void) { return checker->thread->locals; }

void cubinet_cpu_check_leave(Local *locals) { checker->thread->locals = locals; }

/* At `cuda.shared.array`, so that a finding can name the array. */
void cubinet_cpu_check_shared(uintptr_t start, uint64_t site) {
    unsigned i = 0;
    while (i < checker->shared_count && checker->shared_arrays[i].site != site) i++;
    if (i < checker->shared_count || i == MAX_SHARED_ARRAYS) return;
    checker->shared_arrays[i].site = (uint32_t)site;
    checker->shared_arrays[i].offset = (uint32_t)(start - checker->shared.start);
    checker->shared_count++;
}
