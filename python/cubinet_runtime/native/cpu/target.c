/* Launching on the `cpu` architecture, whose code is linked in. */
#include "target.h"

#include "checks.h"

/* There is no context to enter, and no stream. */
static Status enter(Launch *launch) {
    (void)launch;
    return SUCCESS;
}

static Status load(Launch *launch, const Variant *variant, Function *function) {
    const Signature *signature = launch->signature;
    const cubinet_cpu_kernel *general =
        cubinet_cpu_find(signature->variants[signature->variant_count - 1].entry);
    if (!general || !(function->handle = cubinet_cpu_find(variant->entry))) return SUCCESS;
    cubinet_cpu_limits limits = cubinet_cpu_limits_of(function->handle);
    unsigned most = cubinet_cpu_limits_of(general).max_threads;
    function->max_threads = limits.max_threads;
    function->max_asked = variant->mapping.block[0] ? most : LEAST(most, limits.max_threads);
    function->max_shared = function->granted_shared = limits.max_shared;
    return SUCCESS;
}

static Status best_threads(Launch *launch, unsigned *threads) {
    unsigned best = cubinet_cpu_limits_of(launch->function->handle).block;
    *threads = LEAST(best, *threads);
    return SUCCESS;
}

static Status resident_blocks(Launch *launch, unsigned threads, uint64_t *blocks) {
    *blocks = cubinet_cpu_limits_of(launch->function->handle).max_resident / threads;
    return SUCCESS;
}

static Status start(Launch *launch, char *buffer, void **addresses) {
    (void)buffer;
    cubinet_cpu_launch run = {.shared = launch->config.shared,
                              .parameters = addresses,
                              .interrupted = launch->host->interrupted};
    memcpy(run.grid, launch->real.grid, sizeof run.grid);
    memcpy(run.block, launch->real.block, sizeof run.block);
    cubinet_cpu_fault fault = {0};
    run.context = launch->host->pause();
    cubinet_cpu_status status = CHECKING ? check_run(launch, &run, &fault)
                                         : cubinet_cpu_run(launch->function->handle, &run, &fault);
    launch->host->resume(run.context);
    launch->variant->launches++;
    if (status == CUBINET_CPU_OK) return SUCCESS;

    static const Status faults[] = {[CUBINET_CPU_RAISED] = FAULT_RAISED,
                                    [CUBINET_CPU_DEADLOCK] = FAULT_DEADLOCK,
                                    [CUBINET_CPU_INVALID] = FAULT_CPU_LIMIT,
                                    [CUBINET_CPU_NO_MEMORY] = FAULT_NO_MEMORY,
                                    [CUBINET_CPU_INTERRUPTED] = FAULT_HOST};
    _Static_assert(sizeof launch->detail == sizeof fault.detail, "one is copied to the other");
    const uint32_t *block = fault.block, *thread = fault.thread;
    return FAIL(
        launch, faults[status], .text = memcpy(launch->detail, fault.detail, sizeof fault.detail),
        .numbers = {block[0], block[1], block[2], thread[0], thread[1], thread[2], fault.code});
}

/* All shared memory is granted from the start. */
const Target cpu_target = {.enter = enter,
                           .load = load,
                           .best_threads = best_threads,
                           .resident_blocks = resident_blocks,
                           .start = start,
                           .needs_addresses = true};
