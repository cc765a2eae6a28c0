#ifndef CUBINET_CPU_PRINT_H
#define CUBINET_CPU_PRINT_H

/* Write out whatever kernels have printed since the last call. */
void cpu_print_flush(void);

#endif
