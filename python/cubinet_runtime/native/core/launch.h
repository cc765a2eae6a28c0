/* The launch core. It knows neither Python nor a vendor, and has no global state.
 *
 * A host (binding/ is the one for Python) takes a launch through these steps:
 *
 *   begin_launch             then it fills `values`, with list_array and measure for each array
 *   choose_signature         batches.c, match.c, scalars.c
 *   check_arguments          checks.c
 *   form_output              outputs.c; only for an output that is None, which the host then makes
 *   adopt_outputs            only if it made any. The host skips to the end if is_empty.
 *   enter_target             cuda/ or cpu/; then it moves host arrays to where they are needed
 *   choose_variant           variants.c, conditions.c, geometry.c
 *   start_variant            pack.c, then the target
 *   leave_target, end_launch also after a failure
 *
 * Each step returns a Status, and after a failure `fault` has the detail for its message.
 * The host holds one lock throughout (for Python, the GIL), except between `pause` and `resume`.
 * Two hosts can launch at once, each under its own lock, if they share no Plan: see xla/xla.h. */
#ifndef CUBINET_LAUNCH_H
#define CUBINET_LAUNCH_H

#include <stdlib.h>
#include <string.h>

#include "plan.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((cold))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))

enum { MAX_THREADS = 1024, MAX_BLOCK_Z = 64, MAX_GRID_X = 0x7fffffff, MAX_GRID_YZ = 65535 };

/* A comment lists a fault's `numbers`. messages/refusals.py words most under the same name. */
NAMED_ENUM(
    Status, SUCCESS,
    FAULT_HOST, /* a hook failed or interrupted the launch, and the host knows why */
    FAULT_NO_MEMORY, FAULT_DRIVER, /* its status; `text` is the function */
    FAULT_NO_SIGNATURE, /* nothing has happened, so another kernel can take the same values */
    /* Of the array in `value`. */
    FAULT_IMPOSSIBLE_SHAPE, FAULT_NO_DATA, FAULT_READ_ONLY, FAULT_IMMUTABLE, FAULT_COPIED,
    FAULT_BROADCAST, FAULT_CPU_TENSOR, FAULT_MISALIGNED, /* address, alignment */
    FAULT_NOT_DEVICE_MEMORY,                             /* address */
    FAULT_MIXED_DEVICES,                                 /* `other` is an earlier array */
    FAULT_UNSUITED_OUTPUT, FAULT_UNMERGEABLE,            /* its number of leading axes */
    /* Of the arguments together. */
    FAULT_WRONG_BATCH,    /* the batches of `value` and of `other` */
    FAULT_FOREIGN_STREAM, /* the stream's device, the arrays' */
    FAULT_WRONG_EXTENT,   /* extent, its size, the extent it differs from or -1, wanted size */
    FAULT_NO_EXTENT,      /* axis of `over` */
    /* Of a kernel on the processor. */
    FAULT_CPU_LIMIT, /* `text` says which */
    FAULT_DEADLOCK,  /* block x, y, z; `text` says where */
    FAULT_RAISED,    /* block x, y, z, thread x, y, z, code */
    /* From here on, a variant gives way to the next, and only the last one fails. */
    FAULT_NO_IMAGE, FAULT_SHARED_LIMIT, /* bytes, limit */
    FAULT_BLOCK_LIMIT,                  /* threads, limit */
    FAULT_NOTHING_FITS,                 /* bytes of shared memory */
    FAULT_AUTOMATIC_GRID,               /* threads, axis, blocks, limit */
    FAULT_COOPERATIVE_GRID              /* grid x, y, z, limit of blocks, threads in each */
);

typedef struct {
    const Value *value, *other; /* NULL if no argument is to blame */
    const char *text;           /* lasts as long as the Launch */
    uint64_t numbers[7];
} Fault;

/* Note the members of a Fault, and give `status`. */
#define FAIL(launch, status, ...) ((launch)->fault = (Fault){__VA_ARGS__}, (status))
#define TRY(step)                              \
    do {                                       \
        Status status_ = (step);               \
        if (UNLIKELY(status_)) return status_; \
    } while (0)

/* The launch that the caller asked for. */
typedef struct {
    uint64_t size[3];    /* blocks if `explicit_grid`, else threads to cover */
    unsigned block[3];   /* zeros leave it to us */
    unsigned shared;     /* bytes of dynamic shared memory */
    int rank;            /* 0 takes the size from the kernel's `over`; give a size of ones then */
    Stream stream;       /* only if `explicit_stream`; else that of the first array with one */
    void *stream_object; /* for the host alone: what it read `stream` from */
    bool explicit_grid, explicit_stream;
} Config;

typedef struct {
    unsigned grid[3], block[3];
} Geometry;

/* What fills a node of the chosen signature. */
typedef struct {
    Value *value;        /* NULL under an optional that is None */
    uint64_t bits, imag; /* a scalar, converted to the node's type */
} Slot;

/* The leading axes of one of the plan's batches, as the caller gave them. */
typedef struct {
    const int64_t *shape;
    int count; /* -1 while the argument is no array */
} Leading;

/* What a name in `shapes` stands for. */
typedef struct {
    int64_t size;
    int source; /* the extent that gave it, or -1 */
} Symbol;

/* What a new output must be. It is contiguous. */
typedef struct {
    Element element;
    int ndim;
    bool fortran; /* else it is in C order */
    int64_t shape[MAX_RANK];
} Form;

/* Matching gives a cost, where 0 is exact, or one of these. */
enum { WRONG_TYPE = -1, OUT_OF_RANGE = -2 };

typedef struct Launch Launch;

/* What the core and the targets ask of a host. It may leave out what its launches never need. */
typedef struct {
    /* Let go of the lock around a call that may wait, and take it again. */
    void *(*pause)(void);
    void (*resume)(void *paused);
    /* Whether to abandon a kernel on the processor. Called while paused; may be NULL. */
    bool (*interrupted)(void *paused);
    /* The cost of a value where it or the node is an enum, or the node is omitted. */
    int64_t (*match_constant)(const Node *node, const Value *value);
    /* Put a time in `slot` in the node's unit, which is not its own. Returns the cost. */
    int64_t (*convert_time)(const Node *node, const Value *value, Slot *slot);
    /* These serve the first launch in a GPU's context, and may let go of the lock. The first is
     * the target's `load`. The others return NULL if they fail: see cuda/target.h. */
    Status (*load)(Launch *launch, const Variant *variant, Function *function);
    struct Context *(*meet_context)(Launch *launch, unsigned long long id);
    void *(*retain_primary)(int device);
    struct Context **contexts; /* the list of those that this host has met */
    /* Hear that the launch is captured, or that it is on a blocking stream with arrays of the
     * legacy one. Either way, an array's stream no longer tells when it is free. May be NULL. */
    Status (*note_escape)(Launch *launch, bool captured);
    /* Make Python's exception the launch's error, while paused. NULL if it can stay pending. */
    void (*take_exception)(Launch *launch);
} Host;

/* Where kernels run: cuda_target or cpu_target. */
typedef struct {
    /* Choose the context and the streams. `leave` undoes it if `entered` is not 0. */
    Status (*enter)(Launch *launch);
    Status (*leave)(Launch *launch);
    /* Fill in the handle and the limits of a variant in this context. Called once. */
    Status (*load)(Launch *launch, const Variant *variant, Function *function);
    /* These three are about `launch->function`, with the launch's dynamic shared memory: allow it
     * that much; give the best size of a block, or 0; count the blocks that can run at once. */
    Status (*grant_shared)(Launch *launch);
    /* `*threads` comes in as the most that the block may have. */
    Status (*best_threads)(Launch *launch, unsigned *threads);
    Status (*resident_blocks)(Launch *launch, unsigned threads, uint64_t *blocks);
    /* How many multiprocessors a launch has to fill. NULL if any launch is large enough. */
    unsigned (*multiprocessors)(const Launch *launch);
    /* Run or enqueue the kernel, and count the launch. `addresses` points to each parameter in
     * `buffer`, and is NULL unless the kernel is cooperative or the target `needs_addresses`. */
    Status (*start)(Launch *launch, char *buffer, void **addresses);
    bool needs_addresses;
} Target;

/* One launch, on the host's stack. Each step fills the fields that the next ones read. */
struct Launch {
    Value *arrays;                   /* all of them, in tuples too, linked by `next_array` */
    struct Block *heap;              /* what did not fit in `scratch`; end_launch() frees it */
    Leading *leading;                /* one for each of the plan's batches */
    size_t scratch_used;             /* bytes */
    struct Context *context;         /* the target's; NULL on the processor */
    int entered;                     /* contexts that the target has to leave */
    bool any_on_host, any_on_device; /* among the arrays */
    bool any_needs_zeros;
    /* The fields above start at zero. */
    Value **arrays_end; /* the last link */
    const Host *host;
    const Plan *plan;
    Config config;
    Value *values;        /* one for each of the plan's arguments */
    Signature *signature; /* the chosen one, with a slot for each of its nodes */
    Slot *slots;
    Symbol *symbols; /* one for each of the plan's */
    const Target *target;
    Stream stream;              /* the kernel's */
    struct OtherStream *others; /* the arrays' other streams, which are ordered around it */
    int other_count;
    Variant *variant; /* the chosen one, and its code in `context` */
    Function *function;
    Geometry asked; /* what the kernel's source sees */
    Geometry real;  /* what is launched: the same, unless the variant has a mapping */
    Fault fault;
    char detail[256]; /* room for a fault's text */
    _Alignas(16) char scratch[8192];
};

static inline void begin_launch(Launch *launch, const Host *host, const Plan *plan,
                                const Config *config) {
    memset(launch, 0, offsetof(Launch, arrays_end));
    launch->arrays_end = &launch->arrays;
    launch->host = host;
    launch->plan = plan;
    launch->config = *config;
}

/* Memory that lasts until end_launch(), or NULL. */
void *reserve_on_heap(Launch *launch, size_t bytes);
static inline void *reserve(Launch *launch, size_t bytes) {
    bytes = (bytes + 15) & ~(size_t)15;
    if (UNLIKELY(bytes > sizeof launch->scratch - launch->scratch_used))
        return reserve_on_heap(launch, bytes);
    launch->scratch_used += bytes;
    return launch->scratch + launch->scratch_used - bytes;
}

static inline void list_array(Launch *launch, Value *value) {
    value->kind = VALUE_ARRAY;
    value->next_array = NULL;
    *launch->arrays_end = value;
    launch->arrays_end = &value->next_array;
}

/* Derive the rest of an Array. Without `has_strides`, also fill in those of C order. */
Status measure(Launch *launch, Value *value, bool has_strides);
Status choose_signature(Launch *launch);
Status check_arguments(Launch *launch);
Status form_output(Launch *launch, int argument, Form *form);
Status adopt_outputs(Launch *launch);
Status choose_variant(Launch *launch);
Status start_variant(Launch *launch);
void end_launch(Launch *launch);
void unload_variant(Variant *variant);
void find_runs(Signature *signature); /* optional, and once: it makes start_variant faster */

static inline bool is_empty(const Launch *launch) {
    return !launch->config.size[0] || !launch->config.size[1] || !launch->config.size[2];
}

static inline Status enter_target(Launch *launch, const Target *target) {
    launch->target = target;
    return target->enter(launch);
}

static inline Status leave_target(Launch *launch) {
    return launch->entered ? launch->target->leave(launch) : SUCCESS;
}

/* After FAULT_NO_SIGNATURE: tell `listener` of each value that a signature does not take. */
typedef struct Listener {
    void (*note)(struct Listener *listener, const Value *value, int64_t fault);
} Listener;
void list_mismatches(Launch *launch, const Signature *signature, Listener *listener);

/* Arrange at most `threads` threads for a problem of this rank and size, with x widest. */
void shape_block(unsigned threads, int rank, const uint64_t size[3], unsigned block[3]);

static inline unsigned threads_in(const unsigned block[3]) {
    return block[0] * block[1] * block[2];
}

/* For the core's own files. */
int64_t convert_scalar(const Host *host, const Node *node, const Value *value, Slot *slot);
bool is_array_for(const Node *node, const Value *value);
Status merge_batches(Launch *launch); /* of the arrays that it has not met yet */
Status check_batches(Launch *launch);
int first_batch_of(const Launch *launch, int symbol); /* that was given, or -1 */
Status check_host_alignment(Launch *launch);
bool arguments_suit(const Launch *launch, const Variant *variant);
bool grid_suits(const Geometry *asked, const Variant *variant);
Status size_grid(Launch *launch, uint64_t max_blocks);
bool map_threads(const Launch *launch, const Mapping *mapping, Geometry *real);

#endif
