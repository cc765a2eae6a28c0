/* Reading a launch's values from the attribute `call` and from XLA's buffers.
 *
 * Each value is a Record. A tuple's members follow it, as do an array's extents and strides. */
#include "xla.h"

typedef struct {
    int64_t kind;    /* a ValueKind */
    int64_t element; /* of an array, or of a scalar that is in a buffer */
    int64_t buffer;  /* among the operands and then the results; -1 if the value is all here */
    int64_t data[2]; /* bits and sign of an integer; two doubles; a tuple's size; an array's rank */
} Record;

Status malformed(Request *request) {
    return fail_with(request,
                     "The call does not have the form that this kernel's jax_op gives it.");
}

/* The next `count` words, or NULL. */
static const void *take_words(Request *request, uint64_t count) {
    if (count > (uint64_t)(request->end - request->next)) return NULL;
    request->next += count;
    return request->next - count;
}

static const XlaBuffer *find_buffer(const XlaFrame *frame, int64_t index, int64_t *count) {
    const XlaBuffers *list = index < frame->operands.count ? &frame->operands : &frame->results;
    if (list == &frame->results) index -= frame->operands.count;
    if (index < 0 || index >= list->count || list->kinds[index] != XLA_BUFFER) return NULL;
    const XlaBuffer *buffer = list->buffers[index];
    if (buffer->size < sizeof *buffer) return NULL;
    *count = 1;
    for (int64_t axis = 0; axis < buffer->rank; axis++) *count *= buffer->shape[axis];
    return buffer;
}

static int64_t size_of(Element element) { return (element & 0xff) / 8; }

static Status read_array(Request *request, Value *value, const Record *record) {
    Launch *launch = &request->call.launch;
    int64_t count, rank = record->data[0];
    const XlaBuffer *buffer = find_buffer(request->frame, record->buffer, &count);
    const void *layout = (uint64_t)rank <= MAX_RANK ? take_words(request, 2 * rank) : NULL;
    if (!buffer || !layout) return malformed(request);
    int64_t *shape = reserve(launch, 2 * rank * sizeof *shape); /* the core may change it */
    if (!shape) return FAULT_NO_MEMORY;
    Array *array = &value->array;
    *array =
        (Array){.data = (uintptr_t)buffer->data,
                .itemsize = size_of(record->element),
                .shape = memcpy(shape, layout, 2 * rank * sizeof *shape),
                .strides = shape + rank,
                .ndim = (int)rank,
                .device = ANY_DEVICE,
                .access = record->buffer < request->frame->operands.count ? IMMUTABLE : WRITABLE,
                .on_host = launch->target == &cpu_target};
    list_array(launch, value);
    TRY(measure(launch, value, true));
    return array->below || array->above > count * array->itemsize ? malformed(request) : SUCCESS;
}

/* A kernel takes a scalar by value, so on a GPU the host has to wait until it is computed. */
static Status fetch(Launch *launch, void *to, const void *from, size_t bytes) {
    if (launch->target == &cpu_target) {
        memcpy(to, from, bytes);
        return SUCCESS;
    }
    Stream stream = launch->config.stream;
    TRY(enter_context_of(launch, stream));
    Status status = SUCCESS;
    unlock_xla();
    if (ATTEMPT(cuMemcpyDtoHAsync_v2, to, (uintptr_t)from, bytes, stream))
        ATTEMPT(cuStreamSynchronize, stream);
    lock_xla();
    return status;
}

/* Put a traced scalar in the record, as if it were static. Python has widened 16-bit floats. */
static Status read_traced(Request *request, Record *record) {
    int64_t count, size = size_of(record->element), *data = record->data;
    const XlaBuffer *buffer = find_buffer(request->frame, record->buffer, &count);
    if (!buffer || count != 1 || !size || size > (record->kind == VALUE_COMPLEX ? 16 : 8))
        return malformed(request);
    data[0] = data[1] = 0;
    TRY(fetch(&request->call.launch, data, buffer->data, (size_t)size));
    if (record->element >> 8 == DL_INT) {
        int spare = 64 - 8 * (int)size;
        data[0] = (int64_t)((uint64_t)data[0] << spare) >> spare;
        data[1] = data[0] < 0;
    } else if (record->element == ELEMENT(DL_FLOAT, 32) ||
               record->element == ELEMENT(DL_COMPLEX, 64)) {
        float narrow[2];
        memcpy(narrow, data, sizeof narrow);
        memcpy(data, (double[]){narrow[0], narrow[1]}, sizeof record->data);
    }
    return SUCCESS;
}

static Status read_record(Request *request, Value *value, Record record) {
    if (record.kind == VALUE_ARRAY) return read_array(request, value, &record);
    if (record.kind == VALUE_TUPLE) {
        value->tuple.size = (int)record.data[0];
        return read_values(request, &value->tuple.items, record.data[0], value);
    }
    if (record.buffer >= 0) TRY(read_traced(request, &record));
    if (record.kind == VALUE_FLOAT || record.kind == VALUE_COMPLEX) {
        memcpy(&value->number, record.data, sizeof record.data);
    } else {
        value->integer.bits = (uint64_t)record.data[0];
        value->integer.negative = record.data[1];
    }
    return SUCCESS;
}

Status read_values(Request *request, Value **values, int64_t count, const Value *parent) {
    if (count < 0 || count > request->end - request->next) return malformed(request);
    if (!(*values = reserve(&request->call.launch, (size_t)count * sizeof(Value))))
        return FAULT_NO_MEMORY;
    for (int i = 0; i < count; i++) {
        const Record *record = take_words(request, sizeof *record / sizeof(int64_t));
        if (!record || (uint64_t)record->kind >= VALUE_UNKNOWN) return malformed(request);
        Value *value = &(*values)[i];
        *value = (Value){.parent = parent,
                         .element = record->element,
                         .kind = (ValueKind)record->kind,
                         .position = i};
        TRY(read_record(request, value, *record));
    }
    return SUCCESS;
}
