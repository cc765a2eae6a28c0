/* All that we use of the CUDA driver, from C and from Python. tests/runtime/declarations.c checks
 * it against the real cuda.h. */
#ifndef CUBINET_DRIVER_H
#define CUBINET_DRIVER_H

#include <stddef.h>
#include <stdint.h>

typedef unsigned int DriverStatus;
typedef struct CUctx_st *DriverContext;
typedef struct CUevent_st *DriverEvent;
typedef struct CUfunc_st *DriverFunction;
typedef struct CUkern_st *DriverKernel;
typedef struct CUlib_st *DriverLibrary;
typedef struct CUstream_st *DriverStream;
typedef struct CUDA_MEMCPY2D_st DriverRows;
typedef struct CUuuid_st DriverUuid;
typedef unsigned long long DriverAddress;
typedef struct CUgraph_st *DriverGraph;
typedef struct CUgraphNode_st *DriverNode;
typedef struct CUgraphEdgeData_st DriverEdge;
typedef struct CUuserObject_st *DriverUserObject;
typedef struct CUdevResource_st DriverResource;
typedef size_t (*DriverSharedOfBlock)(int);
typedef void (*DriverCallback)(DriverStream, DriverStatus, void *);
typedef void (*DriverDestructor)(void *);

enum {
    STATUS_INVALID_CONTEXT = 201,
    STATUS_NOT_READY = 600,
    STATUS_CONTEXT_DESTROYED = 709,
    STATUS_NOT_SUPPORTED = 801,

    STREAM_LEGACY = 1,
    STREAM_PER_THREAD = 2,
    STREAM_NON_BLOCKING = 1,
    EVENT_WITHOUT_TIMING = 2,
    CAPTURE_MODE_RELAXED = 2,
    DEVICE_PAGEABLE_ACCESS = 88,
    FUNCTION_MAX_DYNAMIC_SHARED = 8,
    POINTER_MEMORY_TYPE = 2,
    POINTER_IS_MANAGED = 8,
    POINTER_DEVICE_ORDINAL = 9,
    MEMORY_TYPE_DEVICE = 2,
    LAUNCH_END = 0,
    LAUNCH_BUFFER = 1,
    LAUNCH_BUFFER_SIZE = 2,
};

/* Each symbol with its parameters. Enumerations are passed as unsigned int. Python may call any of
 * them. C calls only the first group, which is looked up when the driver is opened. */
#define DRIVER_FUNCTIONS(X) LAUNCH_FUNCTIONS(X) OTHER_FUNCTIONS(X)

#define LAUNCH_FUNCTIONS(X)                                                                        \
    X(cuInit, (unsigned))                                                                          \
    X(cuCtxGetCurrent, (DriverContext *))                                                          \
    X(cuCtxGetId, (DriverContext, unsigned long long *))                                           \
    X(cuCtxPopCurrent_v2, (DriverContext *))                                                       \
    X(cuCtxPushCurrent_v2, (DriverContext))                                                        \
    X(cuDeviceGetAttribute, (int *, unsigned, int))                                                \
    X(cuEventCreate, (DriverEvent *, unsigned))                                                    \
    X(cuEventDestroy_v2, (DriverEvent))                                                            \
    X(cuEventQuery, (DriverEvent))                                                                 \
    X(cuEventRecord, (DriverEvent, DriverStream))                                                  \
    X(cuFuncSetAttribute, (DriverFunction, unsigned, int))                                         \
    X(cuLaunchCooperativeKernel, (DriverFunction, unsigned, unsigned, unsigned, unsigned,          \
                                  unsigned, unsigned, unsigned, DriverStream, void **))            \
    X(cuLaunchKernel, (DriverFunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                       unsigned, DriverStream, void **, void **))                                  \
    X(cuMemcpyDtoHAsync_v2, (void *, DriverAddress, size_t, DriverStream))                         \
    X(cuMemsetD8Async, (DriverAddress, unsigned char, size_t, DriverStream))                       \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *, DriverFunction, int, size_t))           \
    X(cuOccupancyMaxPotentialBlockSize,                                                            \
      (int *, int *, DriverFunction, DriverSharedOfBlock, size_t, int))                            \
    X(cuPointerGetAttributes, (unsigned, unsigned *, void **, DriverAddress))                      \
    X(cuStreamGetCtx, (DriverStream, DriverContext *))                                             \
    X(cuStreamGetFlags, (DriverStream, unsigned *))                                                \
    X(cuStreamIsCapturing, (DriverStream, unsigned *))                                             \
    X(cuStreamSynchronize, (DriverStream))                                                         \
    X(cuStreamWaitEvent, (DriverStream, DriverEvent, unsigned))                                    \
    X(cuThreadExchangeStreamCaptureMode, (unsigned *))

#define OTHER_FUNCTIONS(X)                                                              \
    X(cuCtxGetDevResource, (DriverContext, DriverResource *, unsigned))                 \
    X(cuCtxGetDevice, (int *))                                                          \
    X(cuCtxGetLimit, (size_t *, unsigned))                                              \
    X(cuCtxSetCurrent, (DriverContext))                                                 \
    X(cuCtxSetLimit, (unsigned, size_t))                                                \
    X(cuCtxSynchronize, (void))                                                         \
    X(cuDeviceGet, (int *, int))                                                        \
    X(cuDeviceGetCount, (int *))                                                        \
    X(cuDeviceGetName, (char *, int, int))                                              \
    X(cuDeviceGetUuid_v2, (DriverUuid *, int))                                          \
    X(cuDevicePrimaryCtxRelease_v2, (int))                                              \
    X(cuDevicePrimaryCtxRetain, (DriverContext *, int))                                 \
    X(cuDriverGetVersion, (int *))                                                      \
    X(cuEventElapsedTime, (float *, DriverEvent, DriverEvent))                          \
    X(cuEventSynchronize, (DriverEvent))                                                \
    X(cuFuncGetAttribute, (int *, unsigned, DriverFunction))                            \
    X(cuFuncGetParamInfo, (DriverFunction, size_t, size_t *, size_t *))                 \
    X(cuGetErrorName, (DriverStatus, const char **))                                    \
    X(cuGetErrorString, (DriverStatus, const char **))                                  \
    X(cuGraphRetainUserObject, (DriverGraph, DriverUserObject, unsigned, unsigned))     \
    X(cuKernelGetFunction, (DriverFunction *, DriverKernel))                            \
    X(cuLibraryGetGlobal, (DriverAddress *, size_t *, DriverLibrary, const char *))     \
    X(cuLibraryGetKernel, (DriverKernel *, DriverLibrary, const char *))                \
    X(cuLibraryLoadData, (DriverLibrary *, const void *, unsigned *, void **, unsigned, \
                          unsigned *, void **, unsigned))                               \
    X(cuLibraryUnload, (DriverLibrary))                                                 \
    X(cuMemAlloc_v2, (DriverAddress *, size_t))                                         \
    X(cuMemAllocManaged, (DriverAddress *, size_t, unsigned))                           \
    X(cuMemcpy2DAsync_v2, (const DriverRows *, DriverStream))                           \
    X(cuMemcpyAsync, (DriverAddress, DriverAddress, size_t, DriverStream))              \
    X(cuMemcpyHtoDAsync_v2, (DriverAddress, const void *, size_t, DriverStream))        \
    X(cuMemFree_v2, (DriverAddress))                                                    \
    X(cuMemFreeHost, (void *))                                                          \
    X(cuMemGetInfo_v2, (size_t *, size_t *))                                            \
    X(cuMemHostAlloc, (void **, size_t, unsigned))                                      \
    X(cuMemHostGetDevicePointer_v2, (DriverAddress *, void *, unsigned))                \
    X(cuMemHostRegister_v2, (void *, size_t, unsigned))                                 \
    X(cuMemHostUnregister, (void *))                                                    \
    X(cuProfilerStart, (void))                                                          \
    X(cuProfilerStop, (void))                                                           \
    X(cuStreamAddCallback, (DriverStream, DriverCallback, void *, unsigned))            \
    X(cuStreamCreate, (DriverStream *, unsigned))                                       \
    X(cuStreamDestroy_v2, (DriverStream))                                               \
    X(cuStreamGetCaptureInfo_v3, (DriverStream, unsigned *, uint64_t *, DriverGraph *,  \
                                  const DriverNode **, const DriverEdge **, size_t *))  \
    X(cuStreamGetId, (DriverStream, unsigned long long *))                              \
    X(cuStreamQuery, (DriverStream))                                                    \
    X(cuUserObjectCreate, (DriverUserObject *, void *, DriverDestructor, unsigned, unsigned))

typedef struct {
#define DECLARE(name, parameters) DriverStatus(*name) parameters;
    LAUNCH_FUNCTIONS(DECLARE)
#undef DECLARE
} Driver;

#endif
