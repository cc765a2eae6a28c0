/* The arguments of a launch, as they were given, whatever the kernel's signatures are. */
#ifndef CUBINET_VALUES_H
#define CUBINET_VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An enum that counts from 0, and the text of its members, from which Python learns them. */
#define NAMED_ENUM(Name, ...)          \
    typedef enum { __VA_ARGS__ } Name; \
    __attribute__((unused)) static const char Name##_members[] = #__VA_ARGS__

enum { MAX_RANK = 64, ANY_DEVICE = -1 };

/* An element type: DLPack's lanes - 1, code and bits, or a negative number from elements.py. */
typedef int64_t Element;
#define ELEMENT(code, bits) ((Element)(code) << 8 | (bits))

/* A target's queue of work. NULL is its default one. */
typedef void *Stream;

typedef enum { WRITABLE, READ_ONLY, IMMUTABLE, COPIED } Access;

typedef struct {
    /* The host fills these. */
    uint64_t data;    /* the address of the first element */
    int64_t itemsize; /* bytes */
    int64_t *shape;   /* the host's memory, as are the strides */
    int64_t *strides; /* bytes */
    Stream stream;    /* where its owner works on it, if `has_stream` */
    void *view;       /* for the host alone: its own array that this describes, or NULL */
    void *tensor;     /* for the host alone: PyTorch's tensor that this describes, or NULL */
    int ndim;
    int device; /* an ordinal, or ANY_DEVICE */
    Access access;
    bool has_stream;
    bool on_host;
    bool unlocated;    /* only the driver knows its device */
    bool never_moved;  /* a host array whose library expects no silent copy to the GPU */
    bool unexported;   /* for the host alone: __dlpack__ waits until the stream is known */
    bool input_only;   /* for the host alone: writes to its copy on the GPU are discarded */
    bool plain_tensor; /* for the host alone: PyTorch's short cuts apply to `tensor` */
    bool is_new;       /* for the host alone: it has allocated the array for this launch */
    bool needs_zeros;  /* it is contiguous and on a GPU, and the launch must zero it first */
    /* measure() derives these. */
    bool c_order, f_order; /* contiguous, whatever the strides of axes of size 1 */
    bool exact_c_order;    /* on those axes too */
    bool broadcast;        /* a stride of 0 makes elements coincide */
    int alignment;         /* bytes; from the chosen signature instead */
    int64_t count;         /* elements */
    int64_t below, above;  /* it spans the bytes from data - below up to data + above */
    uint64_t stride_bits;  /* the strides that are ever taken, or-ed together */
} Array;

/* Numbers come first, ordered so that each converts to those after it. */
NAMED_ENUM(ValueKind, VALUE_BOOL, VALUE_INT, VALUE_FLOAT, VALUE_COMPLEX, VALUE_TIME, VALUE_NONE,
           VALUE_TUPLE, VALUE_ARRAY, VALUE_UNKNOWN);

/* An argument, or a member of a tuple. The host owns it and all that it points to. */
typedef struct Value {
    void *object;     /* what the host read it from */
    void *enum_value; /* if `object` is a member of an enum: its value, which the rest describes */
    const struct Value *parent; /* the enclosing tuple, or NULL */
    struct Value *next_array;   /* set by list_array() */
    Element element;            /* of an array or a scalar */
    ValueKind kind;
    int position;   /* among the arguments, or in `parent` */
    bool defaulted; /* the caller left it out */
    bool written;   /* by the chosen signature */
    union {
        struct {
            uint64_t bits; /* two's complement; also a bool, or the ticks of a time */
            bool negative;
            bool huge;      /* it needs more than 64 bits, so only `rounded` holds it */
            double rounded; /* infinite if it is too large for that as well */
        } integer;
        struct {
            double real, imag;
        } number;
        struct {
            struct Value *items;
            int size;
        } tuple;
        Array array;
    };
} Value;

#endif
