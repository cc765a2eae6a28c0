// saxpy through tvm-ffi's cubin launcher, with no checks beyond the argument types.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/cuda/cubin_launcher.h>
#include <tvm/ffi/function.h>

TVM_FFI_EMBED_CUBIN(image);

void saxpy(float a, tvm::ffi::TensorView x, tvm::ffi::TensorView y, tvm::ffi::TensorView out) {
    static auto kernel = TVM_FFI_EMBED_CUBIN_GET_KERNEL(image, "saxpy");
    void *pointers[] = {x.data_ptr(), y.data_ptr(), out.data_ptr()};
    int n = static_cast<int>(out.size(0));
    void *parameters[] = {&a, &pointers[0], &pointers[1], &pointers[2], &n};
    void *stream = TVMFFIEnvGetStream(out.device().device_type, out.device().device_id);
    TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(
        kernel.Launch(parameters, tvm::ffi::dim3((n + 255) / 256), tvm::ffi::dim3(256),
                      static_cast<tvm::ffi::cuda_api::StreamHandle>(stream)));
}
