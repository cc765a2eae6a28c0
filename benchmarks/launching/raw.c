/* The floor: the driver's own launch, in a C loop. */
#include <stddef.h>

typedef int Launch(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   void *, void **, void **);

int launch_many(Launch *launch, void *function, unsigned threads, void **parameters, int count) {
    int status = 0;
    while (status == 0 && count-- > 0)
        status = launch(function, 1, 1, 1, threads, 1, 1, 0, NULL, parameters, NULL);
    return status;
}
