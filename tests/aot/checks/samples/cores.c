/* Preloaded, it tells a process that it has CORES cores, whatever the machine has. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>

int sched_getaffinity(pid_t process, size_t size, cpu_set_t *cores) {
    (void)process;
    CPU_ZERO_S(size, cores);
    for (int i = atoi(getenv("CORES")); i-- > 0;) CPU_SET_S(i, size, cores);
    return 0;
}
