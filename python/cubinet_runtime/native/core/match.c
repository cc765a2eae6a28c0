/* Choosing the signature that suits the arguments best, and checking them against it. */
#include "launcher.h"

/* No number of scalar conversions outweighs one of these, so the arrays decide. */
#define STRIDED_COST (INT64_C(1) << 24)
#define POINTER_COST (INT64_C(1) << 40)

static inline int64_t match_array(const Node *node, const Value *value) {
    const Array *array = &value->array;
    if (value->kind != VALUE_ARRAY || value->element != node->element || array->ndim != node->size)
        return WRONG_TYPE;
    if (node->layout == 'A') return STRIDED_COST;
    return (node->layout == 'C' ? array->c_order : array->f_order) ? 0 : WRONG_TYPE;
}

static int64_t match_pointer(const Node *node, const Value *value, Slot *slot) {
    if (value->kind == VALUE_INT) {
        slot->bits = value->integer.bits;
        return value->integer.negative || value->integer.huge ? OUT_OF_RANGE : 64;
    }
    bool suits = value->kind == VALUE_ARRAY && (value->array.c_order || value->array.f_order) &&
                 (!node->element || node->element == value->element);
    return suits ? POINTER_COST : WRONG_TYPE;
}

static bool is_true(int answer) {
    if (answer < 0) PyErr_Clear();
    return answer > 0;
}

static int64_t match_omitted(const Node *node, const Value *value) {
    if (value->defaulted) return 0;
    PyObject *given = value->enum_value ? value->enum_value : value->object;
    bool same =
        value->kind < VALUE_ARRAY && is_true(PyObject_RichCompareBool(given, node->extra, Py_EQ));
    return same ? 1 : WRONG_TYPE;
}

/* An enum parameter takes its members or their values; of members, a number takes only ints. */
static int64_t match_enum(const Node *node, const Value *value) {
    if (node->extra == Py_None) return PyLong_Check(value->object) ? 1 : WRONG_TYPE;
    if (value->kind > VALUE_COMPLEX) return WRONG_TYPE;
    PyObject *given = value->enum_value ? value->enum_value : value->object;
    if (!is_true(PySequence_Contains(PyTuple_GetItem(node->extra, 1), given))) return WRONG_TYPE;
    if (!value->enum_value) return 256;
    PyObject *name = PyType_GetName(Py_TYPE(value->object));
    bool same =
        is_true(name ? PyObject_RichCompareBool(name, PyTuple_GetItem(node->extra, 0), Py_EQ) : -1);
    Py_XDECREF(name);
    return same ? 0 : WRONG_TYPE;
}

static inline int64_t match_scalar(const Node *node, const Value *value, Slot *slot) {
    int64_t extra = 0;
    if (UNLIKELY(node->extra != Py_None || value->enum_value) &&
        (extra = match_enum(node, value)) < 0)
        return extra;
    int64_t cost = convert_scalar(node, value, slot);
    return cost < 0 ? cost : cost + extra;
}

static COLD void note_fault(PyObject *faults, const Value *value, int64_t fault) {
    PyObject *entry =
        Py_BuildValue("(NO)", place_of(value), fault == OUT_OF_RANGE ? Py_True : Py_False);
    if (!entry || PyList_Append(faults, entry) < 0) PyErr_Clear();
    Py_XDECREF(entry);
}

/* Fill the slots of `count` sibling nodes. Returns the cost, or a negative number if they do not
 * match. With `faults`, goes on after a mismatch and lists every one. */
static int64_t match(const Node *node, Slot *slot, Value *values, int count, PyObject *faults) {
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
            cost = match_scalar(node, value, slot);
        } else if (node->kind == NODE_TUPLE) {
            if (value->kind == VALUE_TUPLE && value->tuple.size == node->size)
                cost = match(node + 1, slot + 1, value->tuple.items, node->size, faults);
        } else if (node->kind == NODE_POINTER) {
            cost = match_pointer(node, value, slot);
        } else if (node->kind == NODE_NONE) {
            cost = value->kind == VALUE_NONE ? 0 : WRONG_TYPE;
        } else if (node->kind == NODE_OMITTED) {
            cost = match_omitted(node, value);
        }

        if (cost >= 0)
            total += cost + node->optional;
        else if (faults)
            note_fault(faults, value, cost);
        else
            return cost;
        slot += 1 + node->descendants;
        node += 1 + node->descendants;
    }
    return total;
}

/* A list of (object, element, rank, layout): rank -1 for no array. A tuple's element is a list. */
static COLD PyObject *describe(const Value *values, int count) {
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        const Value *value = &values[i];
        const Array *array = &value->array;
        PyObject *item;
        if (value->kind == VALUE_TUPLE)
            item = Py_BuildValue("(ONis)", value->object,
                                 describe(value->tuple.items, value->tuple.size), -1, "");
        else if (value->kind == VALUE_ARRAY)
            item = Py_BuildValue("(OLiC)", value->object, (long long)value->element, array->ndim,
                                 array->c_order   ? 'C'
                                 : array->f_order ? 'F'
                                                  : 'A');
        else if (value->kind <= VALUE_TIME)
            item = Py_BuildValue("(OLis)", value->object, (long long)value->element, -1, "");
        else
            item = Py_BuildValue("(OOis)", value->object, Py_None, -1, "");
        if (!item || PyList_SetItem(list, i, item) < 0) Py_CLEAR(list);
    }
    return list;
}

static COLD int refuse_all(Call *call) {
    Kernel *kernel = call->kernel;
    PyObject *faults = PyList_New(kernel->signature_count);
    if (hold(call, faults) < 0) return -1;
    for (int i = 0; i < kernel->signature_count; i++) {
        PyObject *list = PyList_New(0);
        if (!list || PyList_SetItem(faults, i, list) < 0) return -1;
        match(kernel->signatures[i].nodes, call->slots, call->values, kernel->argument_count, list);
    }
    return raise_object(policy("messages.mismatch", "no_signature", "(ONO)", kernel,
                               describe(call->values, kernel->argument_count), faults));
}

int choose_signature(Call *call) {
    const Kernel *kernel = call->kernel;
    size_t size = (size_t)kernel->max_nodes * sizeof(Slot);
    Slot *trial = call->slots = take(call, size), *spare = take(call, size);
    if (!trial || !spare) return -1;
    int64_t lowest = INT64_MAX;
    for (int i = 0; i < kernel->signature_count && lowest > 0; i++) {
        Signature *signature = &kernel->signatures[i];
        int64_t cost = match(signature->nodes, trial, call->values, kernel->argument_count, NULL);
        if (cost >= 0 && cost < lowest) {
            lowest = cost;
            call->signature = signature;
            call->slots = trial;
            trial = spare;
            spare = call->slots;
        }
    }
    return lowest == INT64_MAX ? refuse_all(call) : 0;
}

static inline int check_alignment(Call *call, const Value *value) {
    const Array *array = &value->array;
    if (UNLIKELY((array->data | array->stride_bits) & (uint64_t)(array->alignment - 1)))
        return refuse(call, value, "misaligned", "(Ki)", (unsigned long long)array->data,
                      array->alignment);
    return 0;
}

/* Once host arrays are where the kernel will find them: a copy may be aligned where they are not.
 */
int check_host_alignment(Call *call) {
    for (const Value *value = call->arrays; value; value = value->next_array)
        if (value->array.on_host && value->array.count && check_alignment(call, value) < 0)
            return -1;
    return 0;
}

static int check_array(Call *call, const Node *node, Value *value) {
    static const char *const reasons[] = {
        [READ_ONLY] = "read_only", [IMMUTABLE] = "immutable", [COPIED] = "copied"};
    Array *array = &value->array;
    value->written = node->written;
    array->alignment = node->alignment;
    if (array->count == 0) return 0;
    if (!array->on_host && check_alignment(call, value) < 0) return -1;
    if (node->written && UNLIKELY(array->access != WRITABLE))
        return refuse(call, value, reasons[array->access], "()");
    if (node->written && UNLIKELY(array->broadcast)) return refuse(call, value, "broadcast", "()");
    return 0;
}

/* Returns false for an argument that has no such extent, such as None. */
static inline bool find_extent(const Call *call, const Extent *extent, int64_t *size) {
    const Value *value = &call->values[extent->argument];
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

/* Enforce `shapes`, and for a launch with no configuration, take its size from `over`. */
static int check_extents(Call *call) {
    const Kernel *kernel = call->kernel;
    struct {
        int64_t size;
        int source;
    } *symbols = take(call, (size_t)kernel->symbol_count * sizeof *symbols);
    if (!symbols) return -1;
    for (int i = 0; i < kernel->symbol_count; i++) symbols[i].source = -1;

    for (int i = 0; i < kernel->extent_count; i++) {
        const Extent *extent = &kernel->extents[i];
        int symbol = extent->symbol;
        int64_t size;
        if (!find_extent(call, extent, &size)) continue;
        if (symbol >= 0 && symbols[symbol].source < 0) {
            symbols[symbol].size = size;
            symbols[symbol].source = i;
        }
        int64_t wanted = symbol < 0 ? extent->fixed : symbols[symbol].size;
        if (UNLIKELY(size != wanted))
            return raise_object(policy("messages.refusals", "wrong_extent", "(OiLiL)", kernel, i,
                                       (long long)size, symbol < 0 ? -1 : symbols[symbol].source,
                                       (long long)wanted));
    }

    if (call->config.rank > 0) return 0;
    call->config.rank = kernel->over_count;
    for (int axis = 0; axis < kernel->over_count; axis++) {
        int symbol = kernel->over[axis];
        if (UNLIKELY(symbols[symbol].source < 0 || symbols[symbol].size < 0))
            return raise_object(policy("messages.refusals", "no_extent", "(Oi)", kernel, axis));
        call->config.size[axis] = (uint64_t)symbols[symbol].size;
    }
    return 0;
}

int check_arguments(Call *call) {
    const Signature *signature = call->signature;
    for (int i = 0; i < signature->node_count; i++) {
        Value *value = call->slots[i].value;
        if (value && value->kind == VALUE_ARRAY &&
            check_array(call, &signature->nodes[i], value) < 0)
            return -1;
    }
    return call->kernel->extent_count ? check_extents(call) : 0;
}
