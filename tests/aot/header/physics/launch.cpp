// Launches a Python kernel with the driver API and the generated header, and nothing else.
#include <cuda.h>

#include "kernels.h"

extern "C" CUresult launch(const char *image, physics_record_moves_0_particles_t *particles,
                           float *out, int count) {
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    CUresult status = cuLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (!status) status = cuLibraryGetKernel(&kernel, library, physics_record_moves_0_entry);
    if (!status) status = cuKernelGetFunction(&function, kernel);
    if (status) return status;

    auto parameters = physics_record_moves_0_pack(-2, particles, count, 1, 10, out, count, 3, 7);
    size_t size = physics_record_moves_0_size;
    void *extra[] = {
        CU_LAUNCH_PARAM_BUFFER_POINTER,
        &parameters,
        CU_LAUNCH_PARAM_BUFFER_SIZE,
        &size,
        CU_LAUNCH_PARAM_END,
    };
    return cuLaunchKernel(function, (count + 63) / 64, 1, 1, 64, 1, 1, 0, nullptr, nullptr, extra);
}
