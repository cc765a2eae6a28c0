/* Measuring arrays, and checking the arguments against the chosen signature. */
#include "launch.h"

static bool in_f_order(const Array *array) {
    int64_t step = array->itemsize;
    for (int axis = 0; axis < array->ndim; axis++) {
        if (array->shape[axis] != 1 && array->strides[axis] != step) return false;
        step *= array->shape[axis];
    }
    return true;
}

Status measure(Launch *launch, Value *value, bool has_strides) {
    Array *array = &value->array;
    int64_t count = 1, step = array->itemsize, below = 0, above = array->itemsize, span;
    uint64_t stride_bits = 0;
    bool c_order = true, exact = true, broadcast = false, invalid = step < 0;

    for (int axis = array->ndim - 1; axis >= 0; axis--) {
        int64_t extent = array->shape[axis], reach;
        int64_t stride = has_strides ? array->strides[axis] : (array->strides[axis] = step);
        exact &= stride == step;
        if (extent > 1) {
            c_order &= stride == step;
            broadcast |= stride == 0;
            stride_bits |= (uint64_t)stride;
            invalid |= __builtin_mul_overflow(stride, extent - 1, &reach);
            invalid |= reach < 0 ? __builtin_sub_overflow(below, reach, &below)
                                 : __builtin_add_overflow(above, reach, &above);
            invalid |= __builtin_mul_overflow(step, extent, &step);
        }
        invalid |= (extent < 0) | __builtin_mul_overflow(count, extent, &count);
    }
    if (UNLIKELY(invalid || __builtin_add_overflow(below, above, &span)))
        return FAIL(launch, FAULT_IMPOSSIBLE_SHAPE, .value = value);

    bool empty = count == 0;
    if (UNLIKELY(!array->data && !empty)) return FAIL(launch, FAULT_NO_DATA, .value = value);
    array->count = count;
    array->below = empty ? 0 : below;
    array->above = empty ? 0 : above;
    array->stride_bits = stride_bits;
    array->broadcast = broadcast && !empty;
    array->exact_c_order = exact;
    array->c_order = c_order || empty;
    array->f_order = array->ndim <= 1 || empty ? array->c_order : in_f_order(array);
    if (array->on_host)
        launch->any_on_host = true;
    else
        launch->any_on_device = true;
    return SUCCESS;
}

static inline Status check_alignment(Launch *launch, const Value *value) {
    const Array *array = &value->array;
    if (UNLIKELY((array->data | array->stride_bits) & (uint64_t)(array->alignment - 1)))
        return FAIL(launch, FAULT_MISALIGNED, .value = value,
                    .numbers = {array->data, array->alignment});
    return SUCCESS;
}

/* Once host arrays are where the kernel finds them: a copy may be aligned where they are not. */
Status check_host_alignment(Launch *launch) {
    for (const Value *value = launch->arrays; value; value = value->next_array)
        if (value->array.on_host && value->array.count) TRY(check_alignment(launch, value));
    return SUCCESS;
}

static Status check_array(Launch *launch, const Node *node, Value *value) {
    static const Status faults[] = {
        [READ_ONLY] = FAULT_READ_ONLY, [IMMUTABLE] = FAULT_IMMUTABLE, [COPIED] = FAULT_COPIED};
    Array *array = &value->array;
    value->written = node->written;
    array->alignment = node->alignment;
    if (array->count == 0) return SUCCESS;
    if (!array->on_host) TRY(check_alignment(launch, value));
    if (node->written && UNLIKELY(array->access != WRITABLE))
        return FAIL(launch, faults[array->access], .value = value);
    if (node->written && UNLIKELY(array->broadcast))
        return FAIL(launch, FAULT_BROADCAST, .value = value);
    return SUCCESS;
}

/* Returns false for an argument that has no such extent, such as None. */
static inline bool find_extent(const Launch *launch, const Extent *extent, int64_t *size) {
    const Value *value = &launch->values[extent->argument];
    if (value->kind == VALUE_ARRAY && extent->axis >= 0 && extent->axis < value->array.ndim) {
        *size = value->array.shape[extent->axis];
    } else if (value->kind <= VALUE_INT && extent->axis < 0) {
        *size = (int64_t)value->integer.bits;
        if (value->integer.huge || (*size < 0) != value->integer.negative)
            *size = value->integer.negative ? INT64_MIN : INT64_MAX;
    } else {
        return false;
    }
    return true;
}

/* Enforce `shapes`, and for a launch with no configuration, take its size from `over` or `grid`. */
static Status check_extents(Launch *launch) {
    const Plan *plan = launch->plan;
    if (UNLIKELY(plan->batch_count)) TRY(check_batches(launch));
    Symbol *symbols = launch->symbols =
        reserve(launch, (size_t)plan->symbol_count * sizeof *symbols);
    if (!symbols) return FAULT_NO_MEMORY;
    for (int i = 0; i < plan->symbol_count; i++) symbols[i].source = -1;

    for (int i = 0; i < plan->extent_count; i++) {
        const Extent *extent = &plan->extents[i];
        int symbol = extent->symbol;
        int64_t size;
        if (!find_extent(launch, extent, &size)) continue;
        if (symbol >= 0 && symbols[symbol].source < 0) {
            symbols[symbol].size = size;
            symbols[symbol].source = i;
        }
        int64_t wanted = symbol < 0 ? extent->fixed : symbols[symbol].size;
        if (UNLIKELY(size != wanted))
            return FAIL(launch, FAULT_WRONG_EXTENT,
                        .numbers = {i, size, symbol < 0 ? -1 : symbols[symbol].source, wanted});
    }

    if (launch->config.rank > 0) return SUCCESS;
    launch->config.rank = plan->covers_blocks ? 1 : plan->over_count; /* of an automatic block */
    launch->config.explicit_grid = plan->covers_blocks;
    for (int axis = 0; axis < plan->over_count; axis++) {
        int symbol = plan->over[axis];
        if (UNLIKELY(symbols[symbol].source < 0 || symbols[symbol].size < 0))
            return FAIL(launch, FAULT_NO_EXTENT, .numbers = {axis});
        launch->config.size[axis] = (uint64_t)symbols[symbol].size;
    }
    return SUCCESS;
}

Status check_arguments(Launch *launch) {
    const Signature *signature = launch->signature;
    for (int i = 0; i < signature->node_count; i++) {
        Value *value = launch->slots[i].value;
        if (value && value->kind == VALUE_ARRAY)
            TRY(check_array(launch, &signature->nodes[i], value));
    }
    Config *config = &launch->config;
    if (!config->block[0]) memcpy(config->block, launch->plan->block, sizeof config->block);
    return launch->plan->extent_count ? check_extents(launch) : SUCCESS;
}
