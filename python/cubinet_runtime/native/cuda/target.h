/* The target for NVIDIA's GPUs. The host fills `driver` before it enters. */
#ifndef CUBINET_CUDA_TARGET_H
#define CUBINET_CUDA_TARGET_H

#include "core/launch.h"
#include "driver.h"

enum { KNOWN_STREAMS = 8 };

/* A context that a launch has run in. Never freed: once destroyed, it never matches again. */
typedef struct Context {
    struct Context *next;  /* an older one */
    unsigned long long id; /* never reused, unlike the handle */
    DriverContext handle;
    int device; /* an ordinal */
    int multiprocessors;
    bool primary; /* it is its device's primary context, and the host holds a reference */
    Stream known[KNOWN_STREAMS]; /* the last streams that were found to be its own */
    unsigned known_turn;
    void *object;                     /* the host's */
    struct Retained *oldest, *newest; /* the host's: memory that running kernels still use */
} Context;

/* A stream to order around a launch. The handle of a default stream is the same in every context.
 */
typedef struct OtherStream {
    DriverStream stream;
    DriverContext context;
} OtherStream;

extern const Target cuda_target;
extern Driver driver; /* written once, before any launch reads it */

/* Search a host's `contexts`, which its lock guards. For an id that is not there, its
 * `meet_context` adds the current context. Its `retain_primary` gives the handle of a device's
 * primary one. */
static inline Context *find_context(Context *context, unsigned long long id) {
    while (context && context->id != id) context = context->next;
    return context;
}

/* The legacy stream is always spelled NULL. */
static inline Stream stream_from_handle(uint64_t handle) {
    return (Stream)(uintptr_t)(handle == STREAM_LEGACY ? 0 : handle);
}

static inline bool is_default(Stream stream) { return (uintptr_t)stream <= STREAM_PER_THREAD; }

static inline Status check_driver(Launch *launch, const char *name, DriverStatus status) {
    return UNLIKELY(status) ? FAIL(launch, FAULT_DRIVER, .text = name, .numbers = {status})
                            : SUCCESS;
}
#define DRIVER(name, ...) check_driver(launch, #name, driver.name(__VA_ARGS__))

/* For a run of calls that all have to be made: the first failure goes in `status`. */
static inline bool attempt(Launch *launch, Status *status, const char *name, DriverStatus result) {
    if (!*status) *status = check_driver(launch, name, result);
    return !*status;
}
#define ATTEMPT(name, ...) attempt(launch, &status, #name, driver.name(__VA_ARGS__))

/* target.c. Zero the arrays that need it, in order with their streams, and start no kernel. */
Status only_zero(Launch *launch);

/* contexts.c. Entering sets the launch's `context`, and `entered` also after a failure. */
bool prepare_contexts(void); /* before all the rest; false if memory is short */
Status enter_device(Launch *launch, int device);
Status enter_context_of(Launch *launch, DriverStream stream);
Status find_owner(Launch *launch, DriverStream stream, DriverContext *owner);
Status leave_contexts(Launch *launch);
void doubt_context(void); /* after anything that may have left the thread without one */

/* streams.c */
Status is_capturing(Launch *launch, DriverStream stream, bool *capturing);
Status list_streams(Launch *launch);
Status settle_streams(Launch *launch, int device);
Status order_streams(Launch *launch, bool before);
void wait_for_kernel(Launch *launch);

#endif
