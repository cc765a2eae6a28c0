/* Findings, and the calls by which checked code reports those that it makes itself. */
#include "state.h"

Event own_access(const char *action, uint64_t site) {
    return (Event){action, (uint32_t)site, own_rank(), checker->block->position};
}

void locate(Finding *finding, uintptr_t address) {
    finding->address = address;
    finding->shared = checker->shared.start;
    for (const Local *local = checker->thread->locals; local; local = local->next) {
        if (address - local->start >= local->size) continue;
        finding->local = local->start;
        finding->local_site = (uint32_t)local->site;
    }
}

/* Of the findings so far, keep the likeliest cause of the others. */
void note_finding(Finding finding) {
    const char *kind = finding.kind;
    if (strcmp(kind, "barrier") && strcmp(kind, "mask")) {
        if (checker->race.kind)
            finding = checker->race;
        else if (checker->unwritten.kind && strcmp(kind, "race"))
            finding = checker->unwritten;
    }
    checker->finding = finding;
}

void stop(Finding finding) {
    note_finding(finding);
    if (checker->on_trial) trial_is_lost = true;
    _longjmp(checker->escape, 1);
}

void stop_for_memory(void) { stop((Finding){.kind = "memory"}); }

void cubinet_cpu_check_axis(int64_t index, int64_t extent) {
    if (checker->axis_count == MAX_AXES) return;
    checker->axes[checker->axis_count][0] = index;
    checker->axes[checker->axis_count++][1] = extent;
}

/* After cubinet_cpu_check_axis for each axis. The two masks say which are sliced, and unsigned. */
void cubinet_cpu_check_outside(uintptr_t data, int64_t sliced, int64_t is_unsigned, uint64_t site) {
    Finding finding = {"bounds", {own_access("index", site)}, .numbers = {sliced, is_unsigned}};
    locate(&finding, data);
    stop(finding);
}

void cubinet_cpu_check_raise(int64_t error, uint64_t site) {
    if (!is_meant(site, MEANT_RAISE))
        stop((Finding){"raise", {own_access("raise", site)}, .numbers = {error}});
}

/* Checked code follows each value that a shuffle gives: see _targets/cpu/checks/shuffles.py. */
void cubinet_cpu_check_offer(uint64_t origin) { checker->thread->offered = (uint32_t)origin; }

uint64_t cubinet_cpu_check_received(void) { return checker->thread->received; }

/* `origin` holds the shuffle's site, the lane that ran it and the absent one. `site` may be -1. */
void cubinet_cpu_check_absent(uint64_t origin, int64_t site) {
    Event shuffle = own_access("shuffle", origin & SITE_MASK);
    shuffle.rank = shuffle.rank - shuffle.rank % WARP_SIZE + (origin >> 16 & 31);
    Event use = own_access(site < 0 ? NULL : "use", (uint64_t)site);
    stop((Finding){"shuffle", {shuffle, use}, .numbers = {origin >> 21 & 31}});
}
