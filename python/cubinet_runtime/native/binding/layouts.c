/* The layouts of a call's arguments, as one key.
 *
 * It holds all that a ufunc needs to choose its kernel and geometry, and no address or value, so
 * that it can keep what it has worked out. ufuncs/operands.py reads the words. */
#include "binding.h"

enum { WORDS_OF_A_VALUE = 8, MAX_OPERANDS = 63 };

static bool spans_meet(const Array *a, const Array *b) {
    return a->count && b->count && a->data - (uint64_t)a->below < b->data + (uint64_t)b->above &&
           b->data - (uint64_t)b->below < a->data + (uint64_t)a->above;
}

/* Of the array `own`. The outputs are `values` from `inputs` on. Returns the next free word. */
static int64_t *add_array(int64_t *word, const Value *own, const Value *values, int inputs,
                          int count) {
    const Array *array = &own->array;
    int64_t overlaps = 0, same_start = 0;
    for (int i = inputs; i < count; i++) {
        const Value *other = &values[i];
        if (other == own || other->kind != VALUE_ARRAY || !spans_meet(array, &other->array))
            continue;
        overlaps |= INT64_C(1) << i;
        same_start |= (int64_t)(array->data == other->array.data) << i;
    }
    uint64_t steps = array->data | array->stride_bits | (uint64_t)array->itemsize | 8;
    *word++ = array->on_host;
    *word++ = (int64_t)(steps & -steps);
    *word++ = overlaps;
    *word++ = same_start;
    *word++ = array->ndim;
    for (int axis = 0; axis < array->ndim; axis++) {
        *word++ = array->shape[axis];
        *word++ = array->strides[axis];
    }
    return word;
}

static PyObject *key_of_layouts(Call *call, const Value *values, int inputs, int count) {
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += WORDS_OF_A_VALUE + (values[i].kind == VALUE_ARRAY ? 2 * values[i].array.ndim : 0);
    int64_t *words = take(call, size * sizeof *words), *word = words;
    if (!words) return NULL;
    for (const Value *value = values; value < values + count; value++) {
        Reader *reader = reader_of(Py_TYPE((PyObject *)value->object));
        if (!reader) return NULL;
        *word++ = value->kind;
        *word++ = (int64_t)reader->serial;
        *word++ = value->kind <= VALUE_TIME || value->kind == VALUE_ARRAY ? value->element : 0;
        Py_DECREF((PyObject *)reader);
        if (value->kind == VALUE_ARRAY) word = add_array(word, value, values, inputs, count);
    }
    return PyBytes_FromStringAndSize((const char *)words, (char *)word - (char *)words);
}

PyObject *read_layouts(Call *call, Kernel *kernel, PyObject *args, Py_ssize_t inputs,
                       PyObject *stream) {
    static const Config none;
    memset(call, 0, offsetof(Call, launch));
    call->kernel = kernel;
    begin_launch(&call->launch, &python_host, &kernel->plan, &none);
    Py_ssize_t count = Py_SIZE(args), room = kernel->plan.argument_count;
    if (count > LEAST(room, MAX_OPERANDS) || inputs < 0 || inputs > count)
        return PyErr_Occurred() ? NULL : PyBytes_FromString("");
    Value *values = call->launch.values = take(call, (size_t)room * sizeof *values);
    if (!values || read_stream(kernel, stream, &call->launch.config) < 0) return NULL;
    for (int i = 0; i < count; i++)
        if (read_value(call, &values[i], PyTuple_GetItem(args, i), NULL, i) < 0) return NULL;
    if (call->any_unexported && export_remaining(call) < 0) return NULL;
    return key_of_layouts(call, values, (int)inputs, (int)count);
}

/* kernel._layouts(args, inputs). The kernel only gives its names to errors. */
PyObject *layouts_of(PyObject *self, PyObject *const *args, Py_ssize_t given) {
    if (given != 2 || !PyTuple_Check(args[0]) || !PyLong_Check(args[1]))
        return PyErr_Format(PyExc_TypeError, "_layouts takes a tuple and a number");
    Call call;
    PyObject *key =
        read_layouts(&call, (Kernel *)self, args[0], PyLong_AsSsize_t(args[1]), Py_None);
    end_call(&call);
    return key;
}
