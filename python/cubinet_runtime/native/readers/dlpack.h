/* The memory layout of DLPack 1.x and of its C exchange table. */
#ifndef CUBINET_DLPACK_H
#define CUBINET_DLPACK_H

#include <stdint.h>

enum { DL_MAJOR = 1, DL_MINOR = 3 };
enum { DL_CPU = 1, DL_CUDA = 2, DL_PINNED = 3, DL_MANAGED = 13 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_COMPLEX = 5, DL_BOOL = 6 };
enum { DL_READ_ONLY = 1, DL_COPIED = 2 };

typedef struct {
    void *data;
    int32_t device_type;
    int32_t device_id;
    int32_t ndim;
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in elements; NULL means C order */
    uint64_t byte_offset;
} Tensor;

typedef struct LegacyTensor {
    Tensor tensor;
    void *manager;
    void (*deleter)(struct LegacyTensor *);
} LegacyTensor;

typedef struct VersionedTensor {
    uint32_t major;
    uint32_t minor;
    void *manager;
    void (*deleter)(struct VersionedTensor *);
    uint64_t flags;
    Tensor tensor;
} VersionedTensor;

/* Its functions return 0, or -1 with a Python exception set. */
typedef struct Exchange {
    uint32_t major;
    uint32_t minor;
    const struct Exchange *previous;
    void *allocator;
    int (*export_owned)(void *object, VersionedTensor **tensor);
    void *import_owned;
    int (*export_borrowed)(void *object, Tensor *tensor); /* may be NULL */
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} Exchange;

#endif
