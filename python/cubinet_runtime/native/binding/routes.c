/* Routes: launching for Numba's dispatchers without asking Numba for the arguments' types.
 *
 * A key holds all of the arguments that their Numba types depend on. So once Numba has chosen a
 * kernel for some arguments, it would choose the same for any others with that key. Arguments whose
 * types may depend on more have no key, and always go to Numba. jit/dispatchers.py is the user. */
#include "binding.h"

enum { MAX_WORDS = 768, WORDS_OF_A_VALUE = 3 };

typedef struct {
    size_t count;
    uint64_t words[MAX_WORDS];
} Key;

static bool is_typed_by_its_key(ReaderKind kind) {
    const unsigned typed = 1 << READ_BOOL | 1 << READ_INT | 1 << READ_FLOAT | 1 << READ_COMPLEX |
                           1 << READ_TIME | 1 << READ_TUPLE | 1 << READ_ENUM | 1 << READ_VIEW |
                           1 << READ_NUMBA | 1 << READ_NUMPY | 1 << READ_TORCH | 1 << READ_CUPY |
                           1 << READ_EXCHANGE | 1 << READ_IMMUTABLE;
    return typed >> kind & 1;
}

static uint64_t traits_of_array(const Array *array) {
    bool zero_stride = false;
    for (int axis = 0; axis < array->ndim; axis++) zero_stride |= array->strides[axis] == 0;
    return (uint64_t)array->ndim << 8 | (uint64_t)array->access << 4 | (array->count == 0) << 3 |
           zero_stride << 2 | array->c_order << 1 | array->f_order;
}

/* The element of a record leaves out its titles, the order of its fields and its alignment. */
static bool add_dtype(Key *key, PyObject *array) {
    PyObject *dtype = PyObject_GetAttr(array, names.dtype);
    Py_hash_t hash = dtype ? PyObject_Hash(dtype) : -1;
    Py_XDECREF(dtype);
    key->words[key->count++] = (uint64_t)hash;
    return hash != -1;
}

/* False if the values have no key, perhaps with an exception set. */
static bool add_values(Key *key, const Value *values, int count) {
    for (const Value *value = values; value < values + count; value++) {
        if (value->kind == VALUE_UNKNOWN || key->count + WORDS_OF_A_VALUE > MAX_WORDS) return false;
        PyTypeObject *type = Py_TYPE((PyObject *)value->object);
        uint64_t serial = 0, traits = 0;
        if (type != &PyFloat_Type && type != &PyLong_Type && value->object != Py_None) {
            Reader *reader = reader_of(type);
            if (!reader) return false;
            serial = is_typed_by_its_key(reader->kind) ? reader->serial : 0;
            Py_DECREF((PyObject *)reader);
            if (!serial) return false;
        }
        if (value->kind == VALUE_ARRAY) {
            traits = traits_of_array(&value->array);
        } else if (value->kind == VALUE_TUPLE) {
            traits = (uint64_t)value->tuple.size;
        } else if (value->kind == VALUE_INT && type == &PyLong_Type) {
            /* From 2^63 on it is a uint64, and Numba counts the bits of -2^63 as too many. */
            if (value->integer.huge || value->integer.bits == UINT64_C(1) << 63) return false;
            traits = !value->integer.negative && value->integer.bits >> 63;
        }
        bool has_element = value->kind <= VALUE_TIME || value->kind == VALUE_ARRAY;
        key->words[key->count++] = serial << 24 | traits << 4 | value->kind;
        key->words[key->count++] = has_element ? (uint64_t)value->element : 0;
        if (value->kind == VALUE_ARRAY && value->element < 0 && !add_dtype(key, value->object))
            return false;
        if (value->kind == VALUE_TUPLE && !add_values(key, value->tuple.items, value->tuple.size))
            return false;
    }
    return true;
}

PyObject *key_of_values(const Value *values, int count) {
    Key key;
    key.count = 1;
    key.words[0] = (uint64_t)count;
    if (!add_values(&key, values, count)) return NULL;
    return PyBytes_FromStringAndSize((const char *)key.words,
                                     (Py_ssize_t)(key.count * sizeof *key.words));
}
