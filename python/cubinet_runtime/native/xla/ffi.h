/* All that we use of XLA's foreign function interface. tests/runtime/jax_ops/declarations.c checks
 * it against jaxlib's header.
 *
 * Within one major version, XLA only adds fields at the end of a struct, and each struct starts
 * with its own size. So a struct that we are given ends here with the last field that we read. */
#ifndef CUBINET_XLA_FFI_H
#define CUBINET_XLA_FFI_H

#include <stddef.h>
#include <stdint.h>

enum {
    XLA_MAJOR = 0,
    XLA_OLDEST_MINOR = 1,
    XLA_METADATA = 1, /* a kind of extension */
    XLA_BUFFER = 1,   /* a kind of operand or result */
    XLA_ARRAY = 1,    /* two kinds of attribute */
    XLA_STRING = 4,
    XLA_INT64 = 5,
    XLA_CAPTURABLE = 1, /* a trait: XLA may record the handler's work in a CUDA graph */
    XLA_UNKNOWN = 2,    /* the code of an error */
};

#define XLA_HEAD \
    size_t size; \
    struct XlaExtension *extension
#define XLA_SIZE(Type, last) (offsetof(Type, last) + sizeof(((Type *)0)->last))

typedef struct XlaError XlaError;

typedef struct {
    XLA_HEAD;
    int major, minor;
} XlaVersion;

typedef struct {
    size_t size;
    XlaVersion version;
    uint32_t traits;
} XlaMetadata;

typedef struct XlaExtension {
    size_t size;
    int kind;
    struct XlaExtension *next;
    XlaMetadata *metadata; /* only in that kind */
} XlaExtension;

typedef struct {
    XLA_HEAD;
    const char *message;
    int code;
} XlaErrorRequest;

typedef struct {
    XLA_HEAD;
    void *context, *stream;
} XlaStreamRequest;

typedef struct {
    XLA_HEAD;
    XlaVersion version;
    const void *internal;
    XlaError *(*make_error)(XlaErrorRequest *);
    void *unused[3];
    XlaError *(*get_stream)(XlaStreamRequest *);
} XlaApi;

typedef struct {
    XLA_HEAD;
    int dtype;
    void *data;
    int64_t rank, *shape;
} XlaBuffer;

typedef struct {
    XLA_HEAD;
    int64_t count;
    int *kinds;
    XlaBuffer **buffers;
} XlaBuffers;

typedef struct {
    const char *text; /* with no NUL */
    size_t length;
} XlaString;

typedef struct {
    int dtype;
    size_t count;
    const int64_t *words;
} XlaArray;

typedef struct {
    XLA_HEAD;
    int64_t count;
    int *kinds;
    XlaString **names; /* sorted */
    void **values;
} XlaAttributes;

typedef struct {
    XLA_HEAD;
    const XlaApi *api;
    void *context;
    int stage;
    XlaBuffers operands, results;
    XlaAttributes attributes;
} XlaFrame;

#endif
