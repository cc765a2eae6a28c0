/* Whether what a variant assumes holds for this launch. The manifest defines each condition. */
#include "launch.h"

#define SMALL_COUNT (INT64_C(1) << 30)
#define SMALL_BYTES (INT64_C(1) << 31)

static bool is_disjoint(const Launch *launch, const Value *value) {
    const Array *array = &value->array;
    uint64_t start = array->data - (uint64_t)array->below;
    uint64_t end = array->data + (uint64_t)array->above;
    for (int i = 0; i < launch->signature->node_count; i++) {
        const Value *other = launch->slots[i].value;
        if (!other || other == value) continue;
        if (launch->signature->nodes[i].kind == NODE_POINTER)
            return false; /* it may reach anything */
        if (other->kind == VALUE_ARRAY && other->array.data - (uint64_t)other->array.below < end &&
            start < other->array.data + (uint64_t)other->array.above)
            return false;
    }
    return true;
}

static bool is_small(const Value *value) {
    if (value->kind <= VALUE_INT) return !value->integer.huge && value->integer.bits < SMALL_COUNT;
    if (value->kind != VALUE_ARRAY) return false;
    const Array *array = &value->array;
    bool small = array->count < SMALL_COUNT && array->below + array->above < SMALL_BYTES;
    for (int axis = 0; axis < array->ndim; axis++)
        small &= array->shape[axis] < SMALL_COUNT && array->strides[axis] < SMALL_BYTES &&
                 array->strides[axis] > -SMALL_BYTES;
    return small;
}

/* An integer's bits are those of its value, since it fits its parameter. */
static uint64_t size_in(const Slot *slot, const Condition *condition) {
    if (slot->value->kind != VALUE_ARRAY) return slot->bits;
    return (uint64_t)slot->value->array.shape[condition->axis];
}

/* Rows of an uneven length need single rounds at either end, which only more wide ones repay. */
static bool is_long(uint64_t size, uint64_t width) {
    return size >= (size & (width - 1) ? 16 : 4) * width;
}

/* An automatic block is not known yet, so this counts the threads that were asked for. */
static double threads_asked(const Config *config) {
    double threads = config->explicit_grid ? threads_in(config->block) : 1;
    for (int axis = 0; axis < 3; axis++) threads *= (double)config->size[axis];
    return threads;
}

static bool holds(const Launch *launch, const Condition *condition) {
    /* Conditions on the grid are checked once it is known. */
    if (condition->kind >= IF_SMALL_GRID) return condition->kind != IF_UNKNOWN;
    const Value *value = launch->slots[condition->node].value;
    if (!value) return true;
    if (condition->kind == IF_SMALL) return is_small(value);
    const Slot *slot = &launch->slots[condition->node];
    uint64_t number = (uint64_t)condition->value;
    if (condition->kind == IF_EQUALS) return size_in(slot, condition) == number;
    if (condition->kind == IF_LONG) return is_long(size_in(slot, condition), number);
    if (condition->kind == IF_MULTIPLE) return (size_in(slot, condition) & (number - 1)) == 0;
    if (value->kind != VALUE_ARRAY) return false;
    if (condition->kind == IF_CROWDED)
        return threads_asked(&launch->config) >= (double)number * (double)value->array.count;
    if (condition->kind == IF_ALIGNED)
        return (value->array.data & (uint64_t)(condition->bytes - 1)) == 0;
    return condition->kind == IF_CONTIGUOUS ? value->array.exact_c_order
                                            : is_disjoint(launch, value);
}

static bool is_busy(const Launch *launch, uint64_t least) {
    if (!launch->target->multiprocessors) return true;
    return threads_asked(&launch->config) >=
           (double)least * launch->target->multiprocessors(launch);
}

bool arguments_suit(const Launch *launch, const Variant *variant) {
    if (variant->least_threads && !is_busy(launch, variant->least_threads)) return false;
    for (int i = 0; i < variant->condition_count; i++)
        if (!holds(launch, &variant->conditions[i])) return false;
    return true;
}

bool grid_suits(const Geometry *asked, const Variant *variant) {
    for (int axis = 0; variant->needs_small_grid && axis < 3; axis++)
        if ((int64_t)asked->grid[axis] * asked->block[axis] >= SMALL_COUNT) return false;
    return true;
}
