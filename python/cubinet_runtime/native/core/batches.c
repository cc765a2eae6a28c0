/* Leading batch axes: the kernel sees one axis where the caller gave any number of them. */
#include "launch.h"

/* The stride of the first `count` axes as one. False if their elements are not evenly spaced. */
static bool merged_stride(const Array *array, int count, int64_t *stride) {
    int64_t next = 0;
    bool found = false;
    for (int axis = count - 1; axis >= 0 && array->count; axis--) {
        if (array->shape[axis] == 1) continue;
        if (found && array->strides[axis] != next) return false;
        if (!found) *stride = array->strides[axis];
        found = true;
        if (__builtin_mul_overflow(array->strides[axis], array->shape[axis], &next))
            next = INT64_MIN;
    }
    /* Any stride suits an axis of one, and that of C order suits the most variants. */
    if (!found && (count == array->ndim ||
                   __builtin_mul_overflow(array->strides[count], array->shape[count], stride)))
        *stride = array->itemsize;
    return true;
}

/* The host's shape and strides may be its array's own, so the merged ones are a copy. */
static Status merge(Launch *launch, Value *value, int count) {
    Array *array = &value->array;
    int rest = array->ndim - count;
    int64_t *shape = reserve(launch, 2 * (size_t)(rest + 1) * sizeof *shape);
    if (!shape) return FAULT_NO_MEMORY;
    int64_t *strides = shape + rest + 1;
    if (!merged_stride(array, count, strides))
        return FAIL(launch, FAULT_UNMERGEABLE, .value = value, .numbers = {count});
    shape[0] = 1;
    for (int axis = 0; axis < count; axis++)
        if (__builtin_mul_overflow(shape[0], array->shape[axis], shape))
            return FAIL(launch, FAULT_IMPOSSIBLE_SHAPE, .value = value);
    for (int axis = 0; axis < rest; axis++) {
        shape[1 + axis] = array->shape[count + axis];
        strides[1 + axis] = array->strides[count + axis];
    }
    array->shape = shape;
    array->strides = strides;
    array->ndim = rest + 1;
    return measure(launch, value, true);
}

Status merge_batches(Launch *launch) {
    const Plan *plan = launch->plan;
    if (!launch->leading) {
        launch->leading = reserve(launch, (size_t)plan->batch_count * sizeof(Leading));
        if (!launch->leading) return FAULT_NO_MEMORY;
        for (int i = 0; i < plan->batch_count; i++) launch->leading[i].count = -1;
    }
    for (int i = 0; i < plan->batch_count; i++) {
        Value *value = &launch->values[plan->batches[i].argument];
        if (value->kind != VALUE_ARRAY || launch->leading[i].count >= 0) continue;
        int count = value->array.ndim - plan->batches[i].rank + 1;
        if (count < 0) continue; /* no signature takes it */
        launch->leading[i] = (Leading){value->array.shape, count};
        if (count != 1) TRY(merge(launch, value, count));
    }
    return SUCCESS;
}

int first_batch_of(const Launch *launch, int symbol) {
    for (int i = 0; i < launch->plan->batch_count; i++)
        if (launch->plan->batches[i].symbol == symbol && launch->leading[i].count >= 0) return i;
    return -1;
}

/* Equal products are not enough: (2, 3) and (3, 2) would pair the wrong rows. */
Status check_batches(Launch *launch) {
    const Plan *plan = launch->plan;
    for (int i = 1; i < plan->batch_count; i++) {
        const Leading *own = &launch->leading[i];
        if (own->count < 0) continue;
        int first = first_batch_of(launch, plan->batches[i].symbol);
        const Leading *other = &launch->leading[first];
        if (own->count == 1 && other->count == 1) continue; /* as any other extent */
        bool same = own->count == other->count;
        for (int axis = 0; same && axis < own->count; axis++)
            same = own->shape[axis] == other->shape[axis];
        if (!same)
            return FAIL(
                launch, FAULT_WRONG_BATCH, .value = &launch->values[plan->batches[i].argument],
                .other = &launch->values[plan->batches[first].argument], .numbers = {i, first});
    }
    return SUCCESS;
}
