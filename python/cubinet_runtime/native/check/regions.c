#include "state.h"

/* The shadow of the arguments, which the next launch uses again. The largest region comes first,
 * so that they hold no more than the largest launches need. */
static Store *stores;
static size_t store_count;

static size_t cells_of(const Region *region) { return (region->size >> region->shift) + 1; }

/* Only the pages of a plane that are touched take memory. */
static bool provide(Region *region, int plane, size_t cells, size_t kept) {
    Store *store = region->store;
    if (store->capacity[plane] < cells) {
        Stamp *larger = calloc(cells, sizeof *larger);
        if (!larger) return false;
        for (size_t i = 0; i < kept; i++)
            if (store->planes[plane][i]) larger[i] = store->planes[plane][i];
        free(store->planes[plane]);
        store->planes[plane] = larger;
        store->capacity[plane] = cells;
    }
    region->planes[plane] = store->planes[plane];
    return true;
}

static void changed(Region *region) {
    bool plain = !region->read_only && !region->planes[WRITE + 1] && !region->planes[ATOMIC];
    region->usual = plain ? 1u << region->shift : 0;
    for (unsigned shift = 0; shift < WORD_SIZES; shift++) {
        uint64_t words = region->start % (1u << shift) ? 0 : region->size >> shift;
        region->usual_words[shift] = region->usual == 1u << shift ? words : 0;
        region->inline_words[shift] = region->shared ? 0 : region->usual_words[shift];
        region->free_words[shift] = region->read_only && !region->written ? words : 0;
    }
    if (region == &checker->shared) checker->block->shared = *region;
}

bool open_region(Region *region, Store *store) {
    region->store = store;
    changed(region);
    size_t cells = cells_of(region);
    return provide(region, WRITE, cells, 0) && provide(region, READ, cells, 0) &&
           provide(region, READ + 1, cells, 0);
}

bool open_regions(void) {
    if (store_count < checker->region_count) {
        Store *more = realloc(stores, checker->region_count * sizeof *more);
        if (!more) return false;
        memset(more + store_count, 0, (checker->region_count - store_count) * sizeof *more);
        stores = more;
        store_count = checker->region_count;
    }
    for (size_t i = 0; i < checker->region_count; i++) changed(&checker->regions[i]);
    for (Store *store = stores;; store++) {
        Region *largest = NULL;
        for (size_t i = 0; i < checker->region_count; i++) {
            Region *each = &checker->regions[i];
            if (each->store || each->read_only) continue;
            if (!largest || cells_of(each) > cells_of(largest)) largest = each;
        }
        if (!largest) return true;
        if (!open_region(largest, store)) return false;
    }
}

void free_store(Store *store) {
    for (int plane = 0; plane < PLANES; plane++) free(store->planes[plane]);
    free(store->copy);
    *store = (Store){0};
}

void free_stores(void) {
    for (size_t i = 0; i < store_count; i++) free_store(&stores[i]);
}

Region *region_at(uintptr_t address) {
    if (address - checker->shared.start < checker->shared.size + CHECK_MARGIN)
        return &checker->shared;
    for (size_t low = 0, high = checker->region_count; low < high;) {
        Region *region = &checker->regions[(low + high) / 2];
        if (address < region->start)
            high = (low + high) / 2;
        else if (address - region->start >= region->size)
            low = (low + high) / 2 + 1;
        else
            return region;
    }
    return NULL;
}

void use_plane(Region *region, int plane) {
    lock_stores();
    bool provided = provide(region, plane, cells_of(region), 0);
    unlock_stores();
    if (!provided) stop_for_memory();
    changed(region);
}

void split_cells(Region *region, unsigned shift) {
    size_t old = cells_of(region);
    unsigned by = region->shift - shift;
    region->shift = shift;
    for (int plane = 0; plane < PLANES; plane++) {
        if (!region->planes[plane]) continue;
        if (!provide(region, plane, cells_of(region), old)) stop_for_memory();
        Stamp *stamps = region->planes[plane];
        for (size_t i = cells_of(region); i-- > 0;)
            if (stamps[i] != stamps[i >> by]) stamps[i] = stamps[i >> by];
    }
    changed(region);
}
