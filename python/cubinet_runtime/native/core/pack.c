/* Filling the entry point's parameters, as the manifest lays them out, and starting it. */
#include "launch.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || UINTPTR_MAX != UINT64_MAX
#error "CUDA needs a little-endian 64-bit host"
#endif

static inline uint64_t word_for(const Parameter *parameter, const Slot *slots) {
    if (parameter->part == PART_ZERO) return 0;
    const Slot *slot = &slots[parameter->node];
    const Value *value = slot->value;
    if (!value) return 0;
    switch (parameter->part) {
    case PART_VALUE: return value->kind == VALUE_ARRAY ? value->array.data : slot->bits;
    case PART_IMAG: return slot->imag;
    case PART_PRESENT: return 1;
    case PART_DATA: return value->array.data;
    case PART_COUNT: return (uint64_t)value->array.count;
    case PART_ITEMSIZE: return (uint64_t)value->array.itemsize;
    case PART_EXTENT: return (uint64_t)value->array.shape[parameter->axis];
    case PART_STRIDE: return (uint64_t)value->array.strides[parameter->axis];
    default: __builtin_unreachable(); /* the grid and the block are a variant's own */
    }
}

/* Offsets rise, so writing whole words is safe: the next parameter overwrites the excess. */
static inline void put(char *buffer, const Parameter *parameter, uint64_t word) {
    memcpy(buffer + parameter->offset, &word, sizeof word);
}

/* Most parameters come in runs of this head, then an array's extents, then its strides. Such a run
 * is filled in one go. */
static const int run_head[] = {PART_ZERO, PART_ZERO, PART_COUNT, PART_ITEMSIZE, PART_DATA};
enum { HEAD = sizeof run_head / sizeof *run_head };

static bool starts_run(const Parameter *first, int rank) {
    for (int i = 0; i < HEAD + 2 * rank; i++) {
        int part = i < HEAD ? run_head[i] : i < HEAD + rank ? PART_EXTENT : PART_STRIDE;
        if (first[i].node != first->node || first[i].part != part ||
            first[i].offset != first->offset + 8 * i ||
            (i >= HEAD && first[i].axis != (i - HEAD) % rank))
            return false;
    }
    return true;
}

void find_runs(Signature *signature) {
    for (int i = 0; i < signature->parameter_count; i++) {
        Parameter *first = &signature->parameters[i];
        if (first->part != PART_ZERO || first->node < 0) continue;
        const Node *node = &signature->nodes[first->node];
        int length = HEAD + 2 * node->size;
        if (node->kind == NODE_ARRAY && !node->optional &&
            length <= signature->parameter_count - i && starts_run(first, node->size))
            first->run = length;
    }
}

static inline void put_run(char *to, const Array *array) {
    const uint64_t head[HEAD] = {0, 0, (uint64_t)array->count, (uint64_t)array->itemsize,
                                 array->data};
    memcpy(to, head, sizeof head);
    for (int axis = 0, rank = array->ndim; axis < rank; axis++) {
        memcpy(to + 8 * (HEAD + axis), &array->shape[axis], 8);
        memcpy(to + 8 * (HEAD + rank + axis), &array->strides[axis], 8);
    }
}

Status start_variant(Launch *launch) {
    const Signature *signature = launch->signature;
    const Variant *variant = launch->variant;
    const Parameter *shared = signature->parameters, *own = variant->parameters;
    int count = signature->parameter_count;
    char *buffer = reserve(launch, (size_t)variant->buffer_size + sizeof(uint64_t));
    if (!buffer) return FAULT_NO_MEMORY;
    const Slot *slots = launch->slots;
    for (const Parameter *each = shared; each < shared + count;) {
        if (each->run && slots[each->node].value) {
            put_run(buffer + each->offset, &slots[each->node].value->array);
            each += each->run;
        } else {
            put(buffer, each, word_for(each, slots));
            each++;
        }
    }
    for (int i = 0; i < variant->parameter_count; i++)
        put(buffer, &own[i],
            (own[i].part == PART_GRID ? launch->asked.grid : launch->asked.block)[own[i].axis]);

    void **addresses = NULL;
    if (signature->cooperative || launch->target->needs_addresses) {
        int total = count + variant->parameter_count;
        if (!(addresses = reserve(launch, (size_t)total * sizeof *addresses)))
            return FAULT_NO_MEMORY;
        for (int i = 0; i < total; i++)
            addresses[i] = buffer + (i < count ? shared[i] : own[i - count]).offset;
    }
    return launch->target->start(launch, buffer, addresses);
}
