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

Status start_variant(Launch *launch) {
    const Signature *signature = launch->signature;
    const Variant *variant = launch->variant;
    const Parameter *shared = signature->parameters, *own = variant->parameters;
    int count = signature->parameter_count;
    char *buffer = reserve(launch, (size_t)variant->buffer_size + sizeof(uint64_t));
    if (!buffer) return FAULT_NO_MEMORY;
    const Slot *slots = launch->slots;
    for (const Parameter *each = shared; each < shared + count; each++)
        put(buffer, each, word_for(each, slots));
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
