/* A strict stand-in for libcuda.so.1. It checks and records calls; it runs no GPU code.
 *
 * It is compiled against NVIDIA's cuda.h, which fixes its prototypes and adds the _v2 suffixes.
 * tests/support/standin.py drives it through the names that start with standin_. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#define EXPORTED __attribute__((visibility("default")))

enum { MAX_DEVICES = 8, MAX_ATTRIBUTES = 192, MAX_PARAMETERS = 4096 };

/* The machine that is imitated. Tests write to it. */
typedef struct {
    int driver_version;
    int device_count;
    int recording;
    int attributes[MAX_DEVICES][MAX_ATTRIBUTES];
    void (*on_launch)(const char *record);
} Machine;
extern EXPORTED Machine standin_machine;

/* ---- image.c: what a cubin or PTX text says about itself ---- */

typedef struct {
    char *name;
    int parameter_count;
    struct {
        uint16_t offset, size;
    } *parameters;
    int registers, shared, max_threads;
} Entry;

typedef struct {
    char *name;
    size_t size;
} Global;

typedef struct {
    bool ptx;
    int capability; /* 90 for sm_90 */
    char suffix;    /* 'a', 'f' or 0; PTX only, as a cubin's header does not say */
    int needs;      /* the oldest driver version that loads it */
    int entry_count, global_count;
    Entry *entries;
    Global *globals;
} Image;

Image *read_image(const void *bytes);
void free_image(Image *image);
CUresult check_image(const Image *image, int device);

/* ---- core.c: handles ---- */

typedef enum {
    DEAD,
    CONTEXT,
    LIBRARY,
    KERNEL,
    FUNCTION,
    STREAM,
    EVENT,
    MEMORY,
    PINNED,
    GLOBAL,
    MANAGED,
    REGISTERED /* the caller's own memory */
} Kind;

/* Every handle points at one of these, so a stale or foreign one is noticed and never followed. */
typedef struct Object Object;
struct Object {
    Kind kind;
    Object *context, *parent; /* it dies with either */
    Object *next;             /* in the list of live objects */
    unsigned long long id;    /* never reused */
    union {
        /* A context. */
        struct {
            int device;
            bool active;
            int multiprocessors; /* of a green one; else 0 */
            size_t stack_bytes;  /* or 0 for the driver's default */
        };
        /* A library. */
        Image *image;
        /* A kernel or a function. */
        struct {
            const Entry *entry;
            int max_dynamic, carveout;
        };
        /* A stream; or an event, with the stream that recorded it and that one's state then. */
        struct {
            bool blocking;
            int capture, work, joined;
            Object *recorder;
            double recorded_at; /* milliseconds; 0 before then, and -1 without timing */
        };
        /* Memory of any kind. */
        struct {
            char *bytes;
            size_t size;
            const Global *global;
        };
    };
};

extern Object *live_objects;
#define FOR_EACH(object) for (Object *object = live_objects; object; object = object->next)

Object *create(Kind kind, Object *context, Object *parent);
void destroy(Object *object);
void destroy_contents(Object *owner);
Object *lookup(const void *handle, Kind kind);

/* ---- core.c: the frame around each call ---- */

typedef enum { NOTHING, DRIVER, CURRENT_CONTEXT } Needs;

CUresult begin(const char *call, Needs needs);
CUresult end(CUresult status);
CUresult end_launch(void);
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define TRY(expression)                     \
    do {                                    \
        CUresult failure_ = (expression);   \
        if (failure_) return end(failure_); \
    } while (0)
#define BEGIN(needs) TRY(begin(__func__, needs))
#define REQUIRE(condition, error) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_##error)

/* For what a real driver answers with a crash or a wrong result. It fails the test. */
CUresult misuse(const char *what);
#define FORBID(condition, what) TRY((condition) ? misuse(what) : CUDA_SUCCESS)
#define FIND(name, handle, kind)         \
    Object *name = lookup(handle, kind); \
    FORBID(!name, "not a live " #kind " handle")

/* ---- devices.c, streams.c, memory.c ---- */

#define ATTRIBUTE(device, name) standin_machine.attributes[device][CU_DEVICE_ATTRIBUTE_##name]

Object *current_context(void);
int multiprocessors_of(const Object *context);
CUresult enqueue(CUstream handle, Object **stream);
void host_waits(void);
CUresult wait_on_host(CUstream handle);
CUresult unsafe_in_capture(void);
CUresult break_captures_of(const Object *context);
Object *allocate(Kind kind, size_t size, Object *parent);
