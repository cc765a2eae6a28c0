/* Choosing the signature that suits the arguments best. */
#include "launch.h"

/* No number of scalar conversions outweighs one of these, so the arrays decide. */
#define STRIDED_COST (INT64_C(1) << 24)
#define POINTER_COST (INT64_C(1) << 40)

static inline int64_t match_array(const Node *node, const Value *value) {
    const Array *array = &value->array;
    if (UNLIKELY(value->kind != VALUE_ARRAY))
        return node->output && value->kind == VALUE_NONE ? node->layout != 'C' : WRONG_TYPE;
    if (value->element != node->element || array->ndim != node->size) return WRONG_TYPE;
    if (node->layout == 'A') return STRIDED_COST;
    return (node->layout == 'C' ? array->c_order : array->f_order) ? 0 : WRONG_TYPE;
}

bool is_array_for(const Node *node, const Value *value) {
    return value->kind == VALUE_ARRAY && match_array(node, value) >= 0;
}

static int64_t match_pointer(const Node *node, const Value *value, Slot *slot) {
    if (value->kind == VALUE_INT) {
        slot->bits = value->integer.bits;
        return value->integer.negative || value->integer.huge ? OUT_OF_RANGE : 64;
    }
    bool suits = value->kind == VALUE_ARRAY &&
                 (node->layout == 'A' || value->array.c_order || value->array.f_order) &&
                 (!node->element || node->element == value->element);
    return suits ? POINTER_COST : WRONG_TYPE;
}

static inline int64_t match_scalar(const Host *host, const Node *node, const Value *value,
                                   Slot *slot) {
    int64_t extra = 0;
    if (UNLIKELY(node->constant || value->enum_value) &&
        (extra = host->match_constant(node, value)) < 0)
        return extra;
    int64_t cost = convert_scalar(host, node, value, slot);
    return cost < 0 ? cost : cost + extra;
}

/* Fill the slots of `count` sibling nodes. Returns the cost, or a negative number if they do not
 * match. With a listener, goes on after a mismatch and reports every one. */
static int64_t match(const Host *host, const Node *node, Slot *slot, Value *values, int count,
                     Listener *listener) {
    int64_t total = 0;
    for (Value *value = values; value < values + count; value++) {
        int64_t cost = WRONG_TYPE;
        slot->value = value;
        if (UNLIKELY(node->optional) && value->kind == VALUE_NONE) {
            for (int i = 0; i <= node->descendants; i++) slot[i].value = NULL;
            cost = 0;
        } else if (node->kind == NODE_ARRAY || node->kind == NODE_RECORD) {
            cost = match_array(node, value);
        } else if (node->kind <= NODE_TIME) {
            cost = match_scalar(host, node, value, slot);
        } else if (node->kind == NODE_TUPLE) {
            if (value->kind == VALUE_TUPLE && value->tuple.size == node->size)
                cost = match(host, node + 1, slot + 1, value->tuple.items, node->size, listener);
        } else if (node->kind == NODE_POINTER) {
            cost = match_pointer(node, value, slot);
        } else if (node->kind == NODE_NONE) {
            cost = value->kind == VALUE_NONE ? 0 : WRONG_TYPE;
        } else if (node->kind == NODE_OMITTED) {
            cost = value->defaulted ? 0 : host->match_constant(node, value);
        }

        if (cost >= 0)
            total += cost + node->optional;
        else if (listener)
            listener->note(listener, value, cost);
        else
            return cost;
        slot += 1 + node->descendants;
        node += 1 + node->descendants;
    }
    return total;
}

void list_mismatches(Launch *launch, const Signature *signature, Listener *listener) {
    match(launch->host, signature->nodes, launch->slots, launch->values,
          launch->plan->argument_count, listener);
}

Status choose_signature(Launch *launch) {
    const Plan *plan = launch->plan;
    if (UNLIKELY(plan->batch_count)) TRY(merge_batches(launch));
    size_t size = (size_t)plan->max_nodes * sizeof(Slot);
    Slot *trial = launch->slots = reserve(launch, size), *spare = reserve(launch, size);
    if (!trial || !spare) return FAULT_NO_MEMORY;
    int64_t lowest = INT64_MAX;
    for (int i = 0; i < plan->signature_count && lowest > 0; i++) {
        Signature *signature = &plan->signatures[i];
        int64_t cost = match(launch->host, signature->nodes, trial, launch->values,
                             plan->argument_count, NULL);
        if (cost >= 0 && cost < lowest) {
            lowest = cost;
            launch->signature = signature;
            launch->slots = trial;
            trial = spare;
            spare = launch->slots;
        }
    }
    return lowest == INT64_MAX ? FAULT_NO_SIGNATURE : SUCCESS;
}
