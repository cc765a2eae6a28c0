/* A kernel as it was compiled: its entry in the manifest, as tables.
 *
 * The host builds a Plan, owns its tables and keeps them until its last launch has ended. Launches
 * change only a variant's `functions` and `launches`, under the host's lock. */
#ifndef CUBINET_PLAN_H
#define CUBINET_PLAN_H

#include "values.h"

/* The names in these three are the manifest's, which says what each means. */
NAMED_ENUM(NodeKind, NODE_BOOL, NODE_INT, NODE_UINT, NODE_FLOAT, NODE_BFLOAT, NODE_COMPLEX,
           NODE_TIME, NODE_ARRAY, NODE_RECORD, NODE_TUPLE, NODE_POINTER, NODE_NONE, NODE_OMITTED,
           NODE_UNSUPPORTED);
NAMED_ENUM(Part, PART_VALUE, PART_IMAG, PART_PRESENT, PART_ZERO, PART_DATA, PART_COUNT,
           PART_ITEMSIZE, PART_EXTENT, PART_STRIDE, PART_GRID, PART_BLOCK);
NAMED_ENUM(ConditionKind, IF_DISJOINT, IF_SMALL, IF_ALIGNED, IF_CONTIGUOUS, IF_EQUALS, IF_MULTIPLE,
           IF_LONG, IF_CROWDED, IF_SMALL_GRID, IF_BUSY, IF_MAPPED, IF_FILLS, IF_WARP_SHAPE,
           IF_UNKNOWN);

/* The type of an argument or tuple member. A tuple's members follow it. */
typedef struct {
    int kind;          /* a NodeKind */
    int size;          /* bytes of a scalar, rank of an array, members of a tuple */
    int descendants;   /* how many of the following nodes are inside it */
    int alignment;     /* bytes, of an array's elements */
    int layout;        /* 'C', 'F' or 'A' */
    int written;       /* the kernel may store to it */
    int optional;      /* None is accepted too */
    long long element; /* an Element; of a pointer, 0 for void */
    void *constant;    /* the host's record of an enum or an omitted value; else NULL */
    int output;        /* None is accepted too, and then the host allocates the array */
} Node;

/* One parameter of the entry point. */
typedef struct {
    int node;   /* whose value fills it; unused for the grid and the block */
    int part;   /* a Part */
    int axis;   /* of an extent, a stride, the grid or the block */
    int offset; /* bytes, in the parameter buffer; rises from one parameter to the next */
    int run;    /* if a whole array starts here, its number of parameters: see pack.c. Else 0. */
} Parameter;

typedef struct {
    int kind;        /* a ConditionKind */
    int node;        /* whose value it tests, if any */
    int bytes;       /* IF_ALIGNED: a power of two */
    int axis;        /* IF_EQUALS, IF_MULTIPLE and IF_LONG, of an array */
    long long value; /* those three, IF_CROWDED, IF_BUSY, IF_FILLS and IF_WARP_SHAPE */
} Condition;

/* How a variant's real threads cover those that were asked for. Each array is by real axis. */
typedef struct {
    unsigned block[3];      /* the real block; zeros if the variant is launched as asked */
    unsigned axes[3];       /* the asked axis that runs along this one */
    unsigned work[3];       /* asked threads for each real thread */
    uint64_t least_threads; /* the value of the variant's IF_FILLS, or 0 */
    uint64_t warp_shapes;   /* the value of its IF_WARP_SHAPE, or 0 */
} Mapping;

enum { OCCUPANCIES = 4 };

/* A variant, loaded in one context. The core allocates it, and unload_variant() frees it. */
typedef struct Function {
    struct Function *next;         /* the same variant in another context */
    const struct Context *context; /* NULL on the processor */
    const void *handle;      /* the target's; NULL if the variant has no image that runs here */
    void *object;            /* the host's, borrowed */
    unsigned max_threads;    /* in a real block */
    unsigned max_asked;      /* in an asked block: no more than the general variant takes */
    unsigned max_large;      /* in an automatic block of a large launch; 0 for `max_asked` */
    unsigned max_shared;     /* bytes of dynamic shared memory */
    unsigned granted_shared; /* as many of those as need no further request; only rises */
    struct {
        unsigned shared, limit, threads;
    } occupancy[OCCUPANCIES]; /* recent automatic blocks */
    unsigned occupancy_turn;  /* the next of them to replace */
} Function;

typedef struct {
    const char *entry; /* its symbol */
    Condition *conditions;
    Parameter *parameters; /* those that follow the signature's: the asked grid and block */
    int condition_count, parameter_count;
    int buffer_size;        /* bytes, of the signature's parameters and these */
    bool needs_small_grid;  /* IF_SMALL_GRID is among its conditions */
    uint64_t least_threads; /* the value of its IF_BUSY, or 0 */
    Mapping mapping;
    Function *functions;         /* a list that only grows */
    unsigned long long launches; /* so far */
} Variant;

typedef struct {
    Node *nodes; /* of all arguments, in order */
    Parameter *parameters;
    Variant *variants; /* in order of preference; the last has no conditions and no mapping */
    int node_count, parameter_count, variant_count;
    int cooperative; /* all of its blocks must run at once */
    int debug;       /* it can raise, which the host has to watch for */
} Signature;

/* A size that the kernel's `shapes` or `over` names. */
typedef struct {
    int argument; /* a position */
    int axis;     /* of that array, or -1 for an integer */
    int symbol;   /* it equals the others with this number; with -1, it equals `fixed` */
    long long fixed;
} Extent;

/* An array whose first axis stands for any number of leading axes. */
typedef struct {
    int argument; /* a position */
    int rank;     /* as the kernel sees it */
    int symbol;   /* of its first axis */
} Batch;

/* An array that a call may leave out. */
typedef struct {
    int argument; /* a position */
    int zeroed;   /* a new one starts as zeros */
} Output;

typedef struct {
    Signature *signatures;
    Extent *extents;
    Batch *batches;
    Output *outputs; /* in the order in which they are returned */
    int argument_count, signature_count, extent_count, symbol_count, batch_count, output_count;
    int max_nodes;           /* of any signature */
    int over[3], over_count; /* the symbols that a launch with no configuration covers */
    int covers_blocks;       /* with blocks, as `grid` declares; else with threads */
    unsigned block[3];       /* zeros unless the kernel needs one shape */
} Plan;

#endif
