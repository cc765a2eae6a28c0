/* Loads and stores of 4 and 8 bytes, which are most of a checked launch's time.
 *
 * These settle the usual cases as accesses.c would, with no call, and leave
 * all others to it. */
#include "state.h"

#define INLINE static inline __attribute__((always_inline))

static const uint64_t ONES = 0x0101010101010101;

/* A misaligned address gives a huge number, so one comparison tests that and both bounds. */
INLINE uint64_t cell_at(const Region *region, uintptr_t address, unsigned shift) {
    uint64_t offset = address - region->start;
    return offset >> shift | offset << (64 - shift);
}

/* `shared` is the region's own, as a constant. */
INLINE void read_word(const Region *region, uintptr_t address, uint64_t site, unsigned shift,
                      bool shared) {
    if (region->shared != shared) __builtin_unreachable();
    uint64_t cell = cell_at(region, address, shift), size = 1u << shift;
    if (LIKELY(cell < region->usual_words[shift] && (shared || mark(region, cell, SEEN_CELL)))) {
        Stamp last = region->planes[WRITE][cell], *first = &region->planes[READ][cell];
        bool sound = is_plainly_past(region, last) && (!shared || is_of_block(last));
        if (!shared && region->written)
            sound &= !memcmp(region->written + (cell << shift), &ONES, size);
        if (LIKELY(sound) && is_plainly_past(region, *first)) {
            *first = checker->stamp | site;
            return;
        }
        if (LIKELY(sound && !checker->knows_more && !checker->lists_crowds[shared])) {
            Stamp *second = &region->planes[READ + 1][cell];
            if (checker->subtle && is_past_in_warp(*first))
                *first = checker->stamp | site;
            else if (is_farther(checker->stamp, *second, *first) ||
                     is_plainly_past(region, *second) ||
                     (checker->subtle && is_past_in_warp(*second)))
                *second = checker->stamp | site;
            return;
        }
    }
    cubinet_cpu_check_read(address, size, size, site);
}

static __attribute__((noinline)) void write_slowly(uintptr_t address, uint64_t site, uint64_t value,
                                                   uint64_t size) {
    cubinet_cpu_check_write(address, size, size, site, (const char *)&value); /* little-endian */
}

INLINE void write_word(uintptr_t address, uint64_t site, uint64_t value, unsigned shift) {
    const Region *region = checker->recent[site % RECENT];
    uint64_t cell = cell_at(region, address, shift), size = 1u << shift;
    if (LIKELY(cell < region->usual_words[shift] && mark(region, cell, STORED))) {
        Stamp *last = &region->planes[WRITE][cell], read = region->planes[READ][cell];
        if (LIKELY(is_plainly_past(region, *last) &&
                   (read < checker->grid_floor ||
                    (!checker->subtle && is_plainly_past(region, read) &&
                     is_plainly_past(region, region->planes[READ + 1][cell]))))) {
            uint64_t old = 0;
            memcpy(&old, (const void *)address, size);
            *last = stamp_of_write(*last, read, site, old == value);
            if (region->written) memcpy(region->written + (cell << shift), &ONES, size);
            return;
        }
    }
    write_slowly(address, site, value, size);
}

/* Checked code settles an element's first accesses itself: see _targets/cpu/checks/words.py. */
_Static_assert(offsetof(Checker, stamp) == 0 && offsetof(Checker, grid_floor) == 8 &&
                   offsetof(Checker, in_order) == 24 && offsetof(Checker, recent) == 32 &&
                   offsetof(Region, start) == 0 && offsetof(Region, free_words) == 8 &&
                   offsetof(Region, inline_words) == 48 && offsetof(Region, written) == 88 &&
                   offsetof(Region, marks) == 96 && offsetof(Region, planes) == 104,
               "as words.py has them");
_Static_assert(RECENT == 512 && WRITE == 0 && READ == 2 && OVERWROTE == 0x8000 &&
                   RANK_SHIFT == 16 && SEEN_CELL == 1 && STORED == 3 && PAGE_CELLS == 1024,
               "as words.py has them");

/* Checked code keeps this at hand. */
Checker *cubinet_cpu_check_own(void) { return checker; }

#define WORD_CHECKS(size, shift)                                                                \
    static __attribute__((noinline)) void read_global##size(uintptr_t address, uint64_t site,   \
                                                            const Region *region) {             \
        read_word(region, address, site, shift, false);                                         \
    }                                                                                           \
    void cubinet_cpu_check_read##size(uintptr_t address, uint64_t site, const Region *region) { \
        if (region->shared)                                                                     \
            read_word(region, address, site, shift, true);                                      \
        else                                                                                    \
            read_global##size(address, site, region);                                           \
    }                                                                                           \
    void cubinet_cpu_check_write##size(uintptr_t address, uint64_t site, uint64_t value) {      \
        write_word(address, site, value, shift);                                                \
    }

WORD_CHECKS(4, 2)
WORD_CHECKS(8, 3)
