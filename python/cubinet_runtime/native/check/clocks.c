#include "state.h"

/* Past this, neighbouring spans are joined. That may hide a race, but invents none. */
enum { MAX_SPANS = 4096 };

void drop_clock(Clock **clock) {
    if (*clock && --(*clock)->references == 0) free(*clock);
    *clock = NULL;
}

static void append(Clock *clock, Span span) {
    Span *last = clock->count ? &clock->spans[clock->count - 1] : NULL;
    if (last && last->time == span.time && last->last + 1 == span.first)
        last->last = span.last;
    else
        clock->spans[clock->count++] = span;
}

static void coarsen(Clock *clock) {
    size_t count = 0;
    for (size_t i = 0; i < clock->count; i++) {
        Span span = clock->spans[i];
        if (i + 1 < clock->count && clock->spans[i + 1].first >> 32 == span.first >> 32) {
            span.last = clock->spans[++i].last;
            if (clock->spans[i].time > span.time) span.time = clock->spans[i].time;
        }
        clock->spans[count++] = span;
    }
    clock->count = count;
}

void join_spans(Clock **into, const Span *spans, size_t count) {
    size_t own = *into ? (*into)->count : 0;
    Clock *made = malloc(sizeof *made + 2 * (own + count) * sizeof(Span));
    if (!made) stop_for_memory();
    *made = (Clock){.references = 1};
    const Span *lists[2] = {own ? (*into)->spans : NULL, spans};
    size_t left[2] = {own, count};
    for (uint64_t key = 0; left[0] || left[1];) {
        /* The next piece starts at the first key that is covered, and ends at the next edge. */
        Span piece = {UINT64_MAX, UINT64_MAX, 0};
        for (int i = 0; i < 2; i++)
            if (left[i] && lists[i]->first < piece.first) piece.first = lists[i]->first;
        if (piece.first < key) piece.first = key;
        for (int i = 0; i < 2; i++) {
            if (!left[i]) continue;
            bool covers = lists[i]->first <= piece.first;
            uint64_t edge = covers ? lists[i]->last : lists[i]->first - 1;
            if (edge < piece.last) piece.last = edge;
            if (covers && lists[i]->time > piece.time) piece.time = lists[i]->time;
        }
        append(made, piece);
        key = piece.last + 1;
        for (int i = 0; i < 2; i++)
            if (left[i] && lists[i]->last < key) lists[i]++, left[i]--;
    }
    if (made->count > MAX_SPANS) coarsen(made);
    if (made->count == own && (!own || !memcmp(made->spans, (*into)->spans, own * sizeof(Span)))) {
        free(made); /* so that equal clocks stay one, and their next join costs nothing */
        return;
    }
    Clock *shrunk = realloc(made, sizeof *made + made->count * sizeof(Span));
    drop_clock(into);
    *into = shrunk ? shrunk : made;
}

void join_clock(Clock **into, Clock *other) {
    if (!other || other == *into) return;
    if (*into) join_spans(into, other->spans, other->count);
    if (*into && ((*into)->count != other->count ||
                  memcmp((*into)->spans, other->spans, other->count * sizeof(Span))))
        return;
    drop_clock(into);
    other->references++;
    *into = other;
}

uint64_t time_in(const Clock *clock, uint64_t key) {
    for (size_t low = 0, high = clock->count; low < high;) {
        size_t middle = (low + high) / 2;
        const Span *span = &clock->spans[middle];
        if (key < span->first)
            high = middle;
        else if (key > span->last)
            low = middle + 1;
        else
            return span->time;
    }
    return 0;
}

/* The entry of `address`, or the empty one where it belongs. */
static struct Release *probe(const Releases *releases, uintptr_t address) {
    for (size_t i = address * 0x9e3779b97f4a7c15u >> 24;; i++) {
        struct Release *entry = &releases->entries[i & (releases->capacity - 1)];
        if (entry->address == address || !entry->address) return entry;
    }
}

Clock **release_at(Releases *releases, uintptr_t address, bool make) {
    if (make && 2 * releases->count >= releases->capacity) {
        Releases larger = {NULL, releases->count, releases->capacity ? 2 * releases->capacity : 8};
        if (!(larger.entries = calloc(larger.capacity, sizeof *larger.entries))) stop_for_memory();
        for (size_t i = 0; i < releases->capacity; i++) {
            struct Release entry = releases->entries[i];
            if (entry.address) *probe(&larger, entry.address) = entry;
        }
        free(releases->entries);
        *releases = larger;
    }
    struct Release *entry = releases->capacity ? probe(releases, address) : NULL;
    if (make && !entry->address) entry->address = address, releases->count++;
    return entry && entry->address ? &entry->clock : NULL;
}

void clear_releases(Releases *releases) {
    for (size_t i = 0; i < releases->capacity; i++) drop_clock(&releases->entries[i].clock);
    free(releases->entries);
    *releases = (Releases){0};
}
