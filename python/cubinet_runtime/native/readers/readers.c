/* Caches of what Python has worked out: how to read each type, and what each dtype is. */
#include "readers.h"

/* Keys are compared by address, so each entry keeps its key alive. A full table is emptied, which
 * bounds the memory of a program that makes types without end. */
enum { TABLE_SIZE = 256, TABLE_LIMIT = 128 };

typedef struct {
    PyObject *key;
    PyObject *reader; /* for a type; the rest is for a dtype */
    Element element;
    int64_t itemsize;
} Entry;

typedef struct {
    Entry entries[TABLE_SIZE];
    int used;
} Table;

static Table readers, dtypes;
PyTypeObject *reader_type;

static inline size_t probe(const Table *table, const PyObject *key) {
    size_t index = (uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 56;
    while (table->entries[index].key && table->entries[index].key != key)
        index = (index + 1) % TABLE_SIZE;
    return index;
}

static void remember(Table *table, Entry entry) {
    /* Releasing an entry can run any code, so the table is whole before that happens. */
    Table dropped = {0};
    if (table->used == TABLE_LIMIT) {
        dropped = *table;
        memset(table, 0, sizeof *table);
    }
    size_t index = probe(table, entry.key);
    if (!table->entries[index].key) {
        Py_INCREF(entry.key);
        Py_XINCREF(entry.reader);
        table->entries[index] = entry;
        table->used++;
    }
    for (int i = 0; i < TABLE_SIZE; i++) {
        Py_XDECREF(dropped.entries[i].key);
        Py_XDECREF(dropped.entries[i].reader);
    }
}

static void reader_dealloc(PyObject *self) {
    Py_XDECREF(((Reader *)self)->recipe);
    free_instance(self);
}

static PyType_Slot reader_slots[] = {{Py_tp_dealloc, reader_dealloc}, {0, NULL}};

PyType_Spec reader_spec = {
    .name = "cubinet.Reader",
    .basicsize = sizeof(Reader),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = reader_slots,
};

static const Exchange *exchange_in(PyObject *capsule) {
    if (!PyCapsule_IsValid(capsule, "dlpack_exchange_api")) return NULL;
    const Exchange *exchange = PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
    while (exchange && exchange->major != DL_MAJOR) exchange = exchange->previous;
    return exchange && exchange->export_owned && exchange->current_stream ? exchange : NULL;
}

static COLD Reader *make_reader(PyTypeObject *type) {
    PyObject *recipe = policy("elements", "recipe_for", "(O)", type);
    Reader *reader = recipe ? (Reader *)PyType_GenericAlloc(reader_type, 0) : NULL;
    if (!reader) {
        Py_XDECREF(recipe);
        return NULL;
    }
    static uint64_t made;
    reader->serial = ++made;
    reader->recipe = recipe;
    int kind;
    long long element;
    PyObject *capsule, **helpers = reader->helpers;
    if (!PyArg_ParseTuple(recipe, "iLO|OOOO", &kind, &element, &capsule, &helpers[0], &helpers[1],
                          &helpers[2], &helpers[3])) {
        Py_DECREF((PyObject *)reader);
        return NULL;
    }
    reader->exchange = exchange_in(capsule);
    reader->kind = kind == READ_EXCHANGE && !reader->exchange ? READ_PROTOCOLS : (ReaderKind)kind;
    reader->element = element;
    reader->direct = helpers[HELP_DIRECT] == Py_True;
    remember(&readers, (Entry){.key = (PyObject *)type, .reader = (PyObject *)reader});
    return reader;
}

Reader *reader_of(PyTypeObject *type) {
    PyObject *reader = readers.entries[probe(&readers, (PyObject *)type)].reader;
    if (UNLIKELY(!reader)) return make_reader(type);
    Py_INCREF(reader);
    return (Reader *)reader;
}

/* `pair` is an element type and its size, as elements.py returns them. */
int unpack_element(PyObject *pair, Element *element, int64_t *itemsize) {
    *element = PyLong_AsLongLong(PyTuple_GetItem(pair, 0));
    *itemsize = PyLong_AsLongLong(PyTuple_GetItem(pair, 1));
    return *itemsize == -1 && PyErr_Occurred() ? -1 : 0;
}

int element_of_dtype(PyObject *dtype, Element *element, int64_t *itemsize) {
    const Entry *entry = &dtypes.entries[probe(&dtypes, dtype)];
    if (entry->key) {
        *element = entry->element;
        *itemsize = entry->itemsize;
        return 0;
    }
    PyObject *pair = policy("elements", "from_dtype", "(O)", dtype);
    int result = pair ? unpack_element(pair, element, itemsize) : -1;
    Py_XDECREF(pair);
    if (result == 0) remember(&dtypes, (Entry){dtype, NULL, *element, *itemsize});
    return result;
}

/* `text` is an array interface's typestr or a buffer's format, which never look alike. */
int element_of_text(PyObject *text, const char *parser, Element *element, int64_t *itemsize) {
    static PyObject *known;
    if (!known && !(known = PyDict_New())) return -1;
    PyObject *pair = PyDict_GetItemWithError(known, text);
    if (pair) return unpack_element(pair, element, itemsize);
    if (PyErr_Occurred() || !(pair = policy("elements", parser, "(O)", text))) return -1;
    if (PyDict_Size(known) >= TABLE_LIMIT) PyDict_Clear(known);
    int result =
        PyDict_SetItem(known, text, pair) < 0 ? -1 : unpack_element(pair, element, itemsize);
    Py_DECREF(pair);
    return result;
}
