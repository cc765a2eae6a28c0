/* Filling the entry point's parameters, as the manifest lays them out. */
#include "launcher.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || UINTPTR_MAX != UINT64_MAX
#error "CUDA needs a little-endian 64-bit host"
#endif

static inline uint64_t word_for(const Parameter *parameter, const Slot *slot) {
    const Value *value = slot->value;
    if (!value) return 0;
    switch ((Part)parameter->part) {
    case PART_VALUE: return value->kind == VALUE_ARRAY ? value->array.data : slot->bits;
    case PART_IMAG: return slot->imag;
    case PART_PRESENT: return 1;
    case PART_ZERO: return 0;
    case PART_DATA: return value->array.data;
    case PART_COUNT: return (uint64_t)value->array.count;
    case PART_ITEMSIZE: return (uint64_t)value->array.itemsize;
    case PART_EXTENT: return (uint64_t)value->array.shape[parameter->axis];
    case PART_STRIDE: return (uint64_t)value->array.strides[parameter->axis];
    }
    return 0;
}

char *pack_parameters(Call *call) {
    const Signature *signature = call->signature;
    char *buffer = take(call, (size_t)signature->buffer_size + sizeof(uint64_t));
    if (!buffer) return NULL;
    /* Offsets rise, so writing whole words is safe: the next parameter overwrites the excess. */
    const Parameter *end = signature->parameters + signature->parameter_count;
    for (const Parameter *parameter = signature->parameters; parameter < end; parameter++) {
        uint64_t word = word_for(parameter, &call->slots[parameter->node]);
        memcpy(buffer + parameter->offset, &word, sizeof word);
    }
    return buffer;
}

void **point_to_parameters(Call *call, char *buffer) {
    const Signature *signature = call->signature;
    void **pointers = take(call, (size_t)signature->parameter_count * sizeof *pointers);
    for (int i = 0; pointers && i < signature->parameter_count; i++)
        pointers[i] = buffer + signature->parameters[i].offset;
    return pointers;
}
