/* The target that runs kernels on the processor, in place on host arrays. */
#ifndef CUBINET_CPU_TARGET_H
#define CUBINET_CPU_TARGET_H

#include "../core/launch.h"
#include "cpu.h"

extern const Target cpu_target;

#endif
