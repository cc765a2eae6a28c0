/* Where the scheduler meets the checker, whose code is in ../check/.
 *
 * Only the launcher of `cubinet run --check` and `cubinet build --check` has that code. In any
 * other, CHECKING is 0, and the compiler drops every call of these functions. */
#ifndef CUBINET_CPU_CHECKS_H
#define CUBINET_CPU_CHECKS_H

#include "block.h"

#ifdef CUBINET_CHECK
#define CHECKING 1
#else
#define CHECKING 0
#endif

/* Bytes after a block's shared memory that belong to nobody, so that an access there is found. */
enum { CHECK_MARGIN = CHECKING * 4096 };

struct Launch;

/* In place of cubinet_cpu_run. It turns a finding into the host's error. */
cubinet_cpu_status check_run(struct Launch *launch, const cubinet_cpu_launch *run,
                             cubinet_cpu_fault *fault);

/* Whether other cores may help. check/trials.c explains. */
bool check_is_on_trial(void);

/* Around a thread's share of the blocks. It must take none if it cannot join, but a leader can. */
bool check_join(bool leads);
void check_leave(bool leads);

/* From a kernel, before what a trial could not take back. It does not return during one. */
void check_needs_order(void);

bool check_slot_new(cpu_slot *slot); /* false if memory is short */
void check_slot_free(cpu_slot *slot);
void check_slot_start(cpu_slot *slot, uint64_t position);

/* In place of cpu_slot_advance. A finding makes the block stuck. */
cpu_progress check_advance(cpu_slot *slot);

/* These four come from within check_advance, and do not return to it after a finding. */
void check_before_step(uint32_t rank);
void check_after_step(const cpu_thread *thread);
void check_warp_release(uint32_t warp, uint32_t released);
void check_barrier(void);

/* All blocks wait for the grid, unless one has `exited`. Returns whether they may go on. */
bool check_grid_barrier(const cpu_slot *waiting, const cpu_slot *exited);

#endif
