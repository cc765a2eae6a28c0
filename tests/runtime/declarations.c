/* The launcher declares what it needs of CUDA and DLPack by itself. Here each declaration meets the
 * real header. */
#include <cuda.h>
#include <dlpack.h>

#include "../../python/cubinet_runtime/native/readers/dlpack.h"
#include "../../python/cubinet_runtime/native/cuda/driver.h"

/* Their header, cudaProfiler.h, is in another of NVIDIA's packages. */
CUresult cuProfilerStart(void), cuProfilerStop(void);

#define SAME_FUNCTION(name, parameters) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), DriverStatus parameters), #name);
DRIVER_FUNCTIONS(SAME_FUNCTION)

#define SAME(ours, theirs) _Static_assert((uintptr_t)(ours) == (uintptr_t)(theirs), #ours)
SAME(STATUS_INVALID_CONTEXT, CUDA_ERROR_INVALID_CONTEXT);
SAME(STATUS_NOT_READY, CUDA_ERROR_NOT_READY);
SAME(STATUS_CONTEXT_DESTROYED, CUDA_ERROR_CONTEXT_IS_DESTROYED);
SAME(STATUS_NOT_SUPPORTED, CUDA_ERROR_NOT_SUPPORTED);
SAME(DEVICE_PAGEABLE_ACCESS, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
SAME(STREAM_LEGACY, CU_STREAM_LEGACY);
SAME(STREAM_PER_THREAD, CU_STREAM_PER_THREAD);
SAME(STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING);
SAME(EVENT_WITHOUT_TIMING, CU_EVENT_DISABLE_TIMING);
SAME(CAPTURE_MODE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(FUNCTION_MAX_DYNAMIC_SHARED, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME(POINTER_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
SAME(POINTER_IS_MANAGED, CU_POINTER_ATTRIBUTE_IS_MANAGED);
SAME(POINTER_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME(MEMORY_TYPE_DEVICE, CU_MEMORYTYPE_DEVICE);
SAME(LAUNCH_END, CU_LAUNCH_PARAM_END_AS_INT);
SAME(LAUNCH_BUFFER, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT);
SAME(LAUNCH_BUFFER_SIZE, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT);

/* driver.py reads the count of multiprocessors at this offset. */
SAME(96, offsetof(CUdevResource, sm.smCount));
_Static_assert(sizeof(CUdevResource) <= 1024, "CUdevResource");

SAME(DL_MAJOR, DLPACK_MAJOR_VERSION);
SAME(DL_CPU, kDLCPU);
SAME(DL_CUDA, kDLCUDA);
SAME(DL_PINNED, kDLCUDAHost);
SAME(DL_MANAGED, kDLCUDAManaged);
SAME(DL_INT, kDLInt);
SAME(DL_UINT, kDLUInt);
SAME(DL_FLOAT, kDLFloat);
SAME(DL_BFLOAT, kDLBfloat);
SAME(DL_COMPLEX, kDLComplex);
SAME(DL_BOOL, kDLBool);
SAME(DL_READ_ONLY, DLPACK_FLAG_BITMASK_READ_ONLY);
SAME(DL_COPIED, DLPACK_FLAG_BITMASK_IS_COPIED);

#define SAME_FIELD(Ours, ours, Theirs, theirs)            \
    SAME(offsetof(Ours, ours), offsetof(Theirs, theirs)); \
    SAME(sizeof(((Ours *)0)->ours), sizeof(((Theirs *)0)->theirs))
SAME_FIELD(Tensor, data, DLTensor, data);
SAME_FIELD(Tensor, device_type, DLTensor, device.device_type);
SAME_FIELD(Tensor, device_id, DLTensor, device.device_id);
SAME_FIELD(Tensor, ndim, DLTensor, ndim);
SAME_FIELD(Tensor, code, DLTensor, dtype.code);
SAME_FIELD(Tensor, bits, DLTensor, dtype.bits);
SAME_FIELD(Tensor, lanes, DLTensor, dtype.lanes);
SAME_FIELD(Tensor, shape, DLTensor, shape);
SAME_FIELD(Tensor, strides, DLTensor, strides);
SAME_FIELD(Tensor, byte_offset, DLTensor, byte_offset);
SAME_FIELD(LegacyTensor, tensor, DLManagedTensor, dl_tensor);
SAME_FIELD(LegacyTensor, deleter, DLManagedTensor, deleter);
SAME_FIELD(VersionedTensor, major, DLManagedTensorVersioned, version.major);
SAME_FIELD(VersionedTensor, deleter, DLManagedTensorVersioned, deleter);
SAME_FIELD(VersionedTensor, flags, DLManagedTensorVersioned, flags);
SAME_FIELD(VersionedTensor, tensor, DLManagedTensorVersioned, dl_tensor);
SAME_FIELD(Exchange, major, DLPackExchangeAPI, header.version.major);
SAME_FIELD(Exchange, previous, DLPackExchangeAPI, header.prev_api);
SAME_FIELD(Exchange, export_owned, DLPackExchangeAPI, managed_tensor_from_py_object_no_sync);
SAME_FIELD(Exchange, export_borrowed, DLPackExchangeAPI, dltensor_from_py_object_no_sync);
SAME_FIELD(Exchange, current_stream, DLPackExchangeAPI, current_work_stream);
