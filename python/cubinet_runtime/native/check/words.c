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
    if (LIKELY(cell < region->usual_words[shift - 2] &&
               (shared || mark(region, cell, SEEN_CELL)))) {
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
    if (LIKELY(cell < region->usual_words[shift - 2] && mark(region, cell, STORED))) {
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

INLINE bool read_first(const Checker *own, const Region *region, uintptr_t address, uint64_t site,
                       unsigned shift) {
    uint64_t cell = cell_at(region, address, shift);
    if (cell >= region->usual_words[shift - 2] || region->written) return false;
    Stamp *read = &region->planes[READ][cell];
    if (region->planes[WRITE][cell] >= own->grid_floor || *read >= own->grid_floor) return false;
    if (!mark(region, cell, SEEN_CELL)) return false;
    *read = own->stamp | site;
    return true;
}

INLINE bool write_first(const Checker *own, uintptr_t address, uint64_t site, uint64_t value,
                        unsigned shift) {
    const Region *region = own->recent[site % RECENT];
    uint64_t cell = cell_at(region, address, shift);
    if (cell >= region->usual_words[shift - 2] || region->written) return false;
    if (region->planes[WRITE][cell] >= own->grid_floor) return false;
    Stamp read = region->planes[READ][cell];
    if (read >= own->grid_floor) { /* which may be its own, as in y[i] += x[i] */
        if ((read ^ own->stamp) > SITE_MASK || region->planes[READ + 1][cell] >= own->grid_floor)
            return false;
        if (memcmp((const void *)address, &value, 1u << shift)) site |= OVERWROTE;
    }
    if (!mark(region, cell, STORED)) return false;
    region->planes[WRITE][cell] = own->stamp | site;
    return true;
}

/* Checked code tests `free_words` itself before a read: see _targets/cpu/checks/helpers.py. */
_Static_assert(offsetof(Checker, recent) == 0 && offsetof(Region, start) == 0 &&
                   offsetof(Region, free_words) == 40 && RECENT == 512,
               "as helpers.py has them");

/* Checked code keeps this at hand, and passes it to the commonest calls. */
Checker *cubinet_cpu_check_own(void) { return checker; }

/* Most often, no other thread has touched the element. That is tested first, on its own. */
#define WORD_CHECKS(size, shift)                                                              \
    static __attribute__((noinline)) void read_known##size(uintptr_t address, uint64_t site,  \
                                                           const Region *region) {            \
        read_word(region, address, site, shift, false);                                       \
    }                                                                                         \
    static __attribute__((noinline)) void read_shared##size(uintptr_t address, uint64_t site, \
                                                            const Region *region) {           \
        read_word(region, address, site, shift, true);                                        \
    }                                                                                         \
    static __attribute__((noinline)) void write_known##size(uintptr_t address, uint64_t site, \
                                                            uint64_t value) {                 \
        write_word(address, site, value, shift);                                              \
    }                                                                                         \
    void cubinet_cpu_check_read##size(uintptr_t address, uint64_t site, const Region *region, \
                                      const Checker *own) {                                   \
        if (region->shared)                                                                   \
            read_shared##size(address, site, region);                                         \
        else if (!read_first(own, region, address, site, shift))                              \
            read_known##size(address, site, region);                                          \
    }                                                                                         \
    void cubinet_cpu_check_write##size(uintptr_t address, uint64_t site, uint64_t value,      \
                                       const Checker *own) {                                  \
        if (!write_first(own, address, site, value, shift))                                   \
            write_known##size(address, site, value);                                          \
    }

WORD_CHECKS(4, 2)
WORD_CHECKS(8, 3)
