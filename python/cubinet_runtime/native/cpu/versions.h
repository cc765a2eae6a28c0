/* A newer glibc gives old functions new versions, which an older one cannot load. Asking for the
 * platform's first version keeps the extension manylinux wherever it is built. */
#ifndef CUBINET_CPU_VERSIONS_H
#define CUBINET_CPU_VERSIONS_H

#include <stdlib.h> /* defines __GLIBC__ */

#if defined(__GLIBC__) && defined(__x86_64__)
#define FIRST_VERSION(name) __asm__(".symver " #name "," #name "@GLIBC_2.2.5");
#elif defined(__GLIBC__)
#define FIRST_VERSION(name) __asm__(".symver " #name "," #name "@GLIBC_2.17");
#else
#define FIRST_VERSION(name)
#endif

#endif
