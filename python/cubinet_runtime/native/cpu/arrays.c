/* The helpers that Numba links into a kernel for reshaping and for allocating arrays. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "checks.h"

/* Strides with which `shape` views the same elements in the same order. Returns 0 if none exist. */
int64_t cubinet_cpu_reshape(int64_t old_ndim, const int64_t *old_shape, const int64_t *old_strides,
                            int64_t ndim, const int64_t *shape, int64_t *strides, int64_t itemsize,
                            int64_t fortran) {
    bool empty = false;
    for (int64_t i = 0; i < old_ndim; i++) empty |= old_shape[i] == 0;
    /* From the fastest axis on, old axes merge into a run of `left` elements that are `stride`
     * apart, and new axes divide that run up. */
    int64_t merged = 0, left = 1, stride = itemsize;
    for (int64_t i = 0; i < ndim; i++) {
        int64_t axis = fortran ? i : ndim - 1 - i;
        if (empty) {
            strides[axis] = itemsize;
            continue;
        }
        if (shape[axis] <= 0) return 0;
        while (left % shape[axis] != 0) {
            if (merged == old_ndim) return 0;
            int64_t old = fortran ? merged : old_ndim - 1 - merged;
            merged++;
            if (old_shape[old] == 1) continue;
            if (left == 1) stride = old_strides[old];
            if (old_strides[old] != stride * left) return 0;
            left *= old_shape[old];
        }
        strides[axis] = stride;
        stride *= shape[axis];
        left /= shape[axis];
    }
    return 1;
}

/* Scratch space, as for assigning one slice to another that may overlap it. */
void *cubinet_cpu_malloc(int64_t size) {
    if (CHECKING) check_needs_order();
    return malloc((size_t)size);
}

void cubinet_cpu_free(void *memory) { free(memory); }

/* Opaque to kernels. The data follows it in the same allocation. */
typedef struct {
    atomic_size_t references;
    void *data;
} allocation;

allocation *cubinet_cpu_allocate(int64_t size, int64_t alignment) {
    if (CHECKING) check_needs_order();
    allocation *made = size < 0 ? NULL : malloc(sizeof *made + (size_t)size + (size_t)alignment);
    if (made == NULL) return NULL;
    char *start = (char *)(made + 1);
    atomic_init(&made->references, 1);
    made->data = start + (-(uintptr_t)start & ((uintptr_t)alignment - 1));
    return made;
}

void *cubinet_cpu_data_of(const allocation *owner) { return owner->data; }

void cubinet_cpu_retain(allocation *owner) {
    if (owner != NULL) owner->references++;
}

void cubinet_cpu_release(allocation *owner) {
    if (owner != NULL && --owner->references == 0) free(owner);
}
