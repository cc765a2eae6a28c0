/* A newer glibc gives old functions new versions, which an older one cannot load. Asking for the
 * platform's first version keeps the extension manylinux wherever it is built. */
#ifndef CUBINET_CPU_VERSIONS_H
#define CUBINET_CPU_VERSIONS_H

#include <stdlib.h> /* defines __GLIBC__ */

/* The sanitizers have these with no version. */
#if !defined(__GLIBC__) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define FIRST_VERSION(name)
#elif defined(__x86_64__)
#define FIRST_VERSION(name) __asm__(".symver " #name "," #name "@GLIBC_2.2.5");
#else
#define FIRST_VERSION(name) __asm__(".symver " #name "," #name "@GLIBC_2.17");
#endif

#endif
