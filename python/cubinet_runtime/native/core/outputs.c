/* Outputs that the caller left out: the form that the host must give each, and taking them in. */
#include "launch.h"

static const Node *node_of(const Launch *launch, int argument) {
    const Node *node = launch->signature->nodes;
    for (int i = 0; i < argument; i++) node += 1 + node->descendants;
    return node;
}

/* The leading axes that an output gets back, or NULL if it just has the declared ones. */
static const Leading *leading_of(const Launch *launch, int argument) {
    const Plan *plan = launch->plan;
    for (int i = 0; i < plan->batch_count; i++) {
        if (plan->batches[i].argument != argument) continue;
        int first = first_batch_of(launch, plan->batches[i].symbol);
        return first < 0 ? NULL : &launch->leading[first];
    }
    return NULL;
}

Status form_output(Launch *launch, int argument, Form *form) {
    const Plan *plan = launch->plan;
    const Value *value = &launch->values[argument];
    const Node *node = node_of(launch, argument);
    const Leading *leading = leading_of(launch, argument);
    form->element = node->element;
    form->fortran = node->layout == 'F';
    form->ndim = leading ? leading->count : 0;
    if (form->ndim + node->size - !!leading > MAX_RANK)
        return FAIL(launch, FAULT_IMPOSSIBLE_SHAPE, .value = value);
    for (int axis = 0; axis < form->ndim; axis++) form->shape[axis] = leading->shape[axis];
    for (const Extent *each = plan->extents; each < plan->extents + plan->extent_count; each++) {
        if (each->argument != argument || (leading && each->axis == 0)) continue;
        const Symbol *symbol = each->symbol < 0 ? NULL : &launch->symbols[each->symbol];
        if (symbol && (symbol->source < 0 || symbol->size < 0 || symbol->size == INT64_MAX))
            return FAIL(launch, FAULT_IMPOSSIBLE_SHAPE, .value = value);
        form->shape[form->ndim++] = symbol ? symbol->size : each->fixed;
    }
    return SUCCESS;
}

/* A library's subclass may make what it likes, so the new arrays are checked as any others are. */
Status adopt_outputs(Launch *launch) {
    const Plan *plan = launch->plan;
    if (plan->batch_count) TRY(merge_batches(launch));
    for (int i = 0; i < plan->output_count; i++) {
        const Value *value = &launch->values[plan->outputs[i].argument];
        if (!is_array_for(node_of(launch, plan->outputs[i].argument), value))
            return FAIL(launch, FAULT_UNSUITED_OUTPUT, .value = value);
    }
    return check_arguments(launch);
}
