/* The part of the CUDA driver's interface that a launch needs. Rarer calls are made from Python. */
#ifndef CUBINET_DRIVER_H
#define CUBINET_DRIVER_H

#include <stddef.h>
#include <stdint.h>

typedef unsigned int DriverStatus;
typedef struct CUctx_st *DriverContext;
typedef struct CUevent_st *DriverEvent;
typedef struct CUfunc_st *DriverFunction;
typedef struct CUstream_st *DriverStream;

enum {
    STATUS_INVALID_CONTEXT = 201,
    STATUS_NOT_READY = 600,
    STATUS_CONTEXT_DESTROYED = 709,
    STATUS_CAPTURE_IMPLICIT = 906,

    STREAM_LEGACY = 1,
    STREAM_PER_THREAD = 2,
    STREAM_NON_BLOCKING = 1,
    EVENT_WITHOUT_TIMING = 2,
    CAPTURE_MODE_RELAXED = 2,
    FUNCTION_MAX_DYNAMIC_SHARED = 8,
    POINTER_MEMORY_TYPE = 2,
    POINTER_IS_MANAGED = 8,
    POINTER_DEVICE_ORDINAL = 9,
    MEMORY_TYPE_DEVICE = 2,
    LAUNCH_END = 0,
    LAUNCH_BUFFER = 1,
    LAUNCH_BUFFER_SIZE = 2,
};

/* Each symbol with its parameters. Enumerations are passed as unsigned int. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit, (unsigned))                                                                          \
    X(cuCtxGetId, (DriverContext, unsigned long long *))                                           \
    X(cuCtxPopCurrent_v2, (DriverContext *))                                                       \
    X(cuCtxPushCurrent_v2, (DriverContext))                                                        \
    X(cuEventCreate, (DriverEvent *, unsigned))                                                    \
    X(cuEventDestroy_v2, (DriverEvent))                                                            \
    X(cuEventQuery, (DriverEvent))                                                                 \
    X(cuEventRecord, (DriverEvent, DriverStream))                                                  \
    X(cuFuncSetAttribute, (DriverFunction, unsigned, int))                                         \
    X(cuLaunchCooperativeKernel, (DriverFunction, unsigned, unsigned, unsigned, unsigned,          \
                                  unsigned, unsigned, unsigned, DriverStream, void **))            \
    X(cuLaunchKernel, (DriverFunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                       unsigned, DriverStream, void **, void **))                                  \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *, DriverFunction, int, size_t))           \
    X(cuOccupancyMaxPotentialBlockSize,                                                            \
      (int *, int *, DriverFunction, size_t (*)(int), size_t, int))                                \
    X(cuPointerGetAttributes, (unsigned, unsigned *, void **, unsigned long long))                 \
    X(cuStreamGetCtx, (DriverStream, DriverContext *))                                             \
    X(cuStreamGetFlags, (DriverStream, unsigned *))                                                \
    X(cuStreamIsCapturing, (DriverStream, unsigned *))                                             \
    X(cuStreamSynchronize, (DriverStream))                                                         \
    X(cuStreamWaitEvent, (DriverStream, DriverEvent, unsigned))                                    \
    X(cuThreadExchangeStreamCaptureMode, (unsigned *))

typedef struct {
#define DECLARE(name, parameters) DriverStatus(*name) parameters;
    DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
} Driver;

#endif
