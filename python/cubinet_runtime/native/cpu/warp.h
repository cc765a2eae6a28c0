/* Operations among the 32 lanes of a warp. */
#ifndef CUBINET_CPU_WARP_H
#define CUBINET_CPU_WARP_H

#include "abi.h"

enum { WARP_SIZE = 32 };

#define FOR_EACH_LANE(lane, set)                                                  \
    for (uint32_t rest_##lane = (set), lane;                                      \
         rest_##lane != 0 && (lane = (uint32_t)__builtin_ctz(rest_##lane), true); \
         rest_##lane &= rest_##lane - 1)

/* Complete the operations for which all lanes have arrived, and return the lanes that may go on.
 * `live` are the lanes that have not exited; `waiting` are those in a warp operation. */
uint32_t cpu_warp_release(cpu_thread *lanes, uint32_t live, uint32_t waiting);

#endif
