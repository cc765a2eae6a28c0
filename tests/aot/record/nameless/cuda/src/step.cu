#include "../common.h"
extern "C" __device__ int step(int *result) {
    *result = STEP;
    return 0;
}
