/* Turning the tuples that kernel.py makes from a manifest entry into a Kernel's tables. */
#include "launcher.h"

typedef int (*RowReader)(PyObject *row, void *result);

/* Fill `*table` with one entry for each row. On failure, what was read stays there to be freed. */
static int read_table(PyObject *rows, void *table, int *count, size_t size, RowReader read_row) {
    Py_ssize_t length = PyTuple_Size(rows);
    if (length < 0) return -1;
    char *entries = PyMem_Calloc((size_t)length, size);
    if (!entries) {
        PyErr_NoMemory();
        return -1;
    }
    memcpy(table, &entries, sizeof entries);
    *count = (int)length;
    for (Py_ssize_t i = 0; i < length; i++)
        if (!read_row(PyTuple_GetItem(rows, i), entries + (size_t)i * size)) return -1;
    return 0;
}

#define READ_TABLE(rows, table, count, read_row) \
    (read_table(rows, &(table), &(count), sizeof *(table), read_row) == 0)

static int read_node(PyObject *row, void *result) {
    Node *node = result;
    return PyArg_ParseTuple(row, "iiiiCppLO", &node->kind, &node->size, &node->descendants,
                            &node->alignment, &node->layout, &node->written, &node->optional,
                            &node->element, &node->extra);
}

static int read_parameter(PyObject *row, void *result) {
    Parameter *parameter = result;
    return PyArg_ParseTuple(row, "iiiii", &parameter->node, &parameter->part, &parameter->axis,
                            &parameter->offset, &parameter->size);
}

static int read_condition(PyObject *row, void *result) {
    Condition *condition = result;
    return PyArg_ParseTuple(row, "iii", &condition->kind, &condition->node, &condition->bytes);
}

static int read_variant(PyObject *row, void *result) {
    Variant *variant = result;
    PyObject *conditions;
    if (!PyArg_ParseTuple(row, "sO", &variant->entry, &conditions) ||
        !READ_TABLE(conditions, variant->conditions, variant->condition_count, read_condition))
        return 0;
    for (int i = 0; i < variant->condition_count; i++)
        variant->needs_small_grid |= variant->conditions[i].kind == IF_SMALL_GRID;
    return 1;
}

static int read_signature(PyObject *row, void *result) {
    Signature *signature = result;
    PyObject *nodes, *parameters, *variants;
    return PyArg_ParseTuple(row, "OOOipp", &nodes, &parameters, &variants, &signature->buffer_size,
                            &signature->cooperative, &signature->debug) &&
           READ_TABLE(nodes, signature->nodes, signature->node_count, read_node) &&
           READ_TABLE(parameters, signature->parameters, signature->parameter_count,
                      read_parameter) &&
           READ_TABLE(variants, signature->variants, signature->variant_count, read_variant);
}

static int read_extent(PyObject *row, void *result) {
    Extent *extent = result;
    return PyArg_ParseTuple(row, "iiiL", &extent->argument, &extent->axis, &extent->symbol,
                            &extent->fixed);
}

static int read_name(PyObject *row, void *result) { return PyArg_Parse(row, "U", result); }

/* A row is empty where the argument has no default. */
static int read_default(PyObject *row, void *result) { return PyArg_ParseTuple(row, "|O", result); }

int read_plan(Kernel *kernel, PyObject *plan) {
    PyObject *argument_names, *defaults, *signatures, *extents;
    int *over = kernel->over;
    unsigned *block = kernel->block;
    kernel->plan = Py_NewRef(plan);
    if (!PyArg_ParseTuple(plan, "OOOOii(iii)(III)", &argument_names, &defaults, &signatures,
                          &extents, &kernel->symbol_count, &kernel->over_count, &over[0], &over[1],
                          &over[2], &block[0], &block[1], &block[2]) ||
        !READ_TABLE(argument_names, kernel->names, kernel->argument_count, read_name) ||
        !READ_TABLE(defaults, kernel->defaults, kernel->argument_count, read_default) ||
        !READ_TABLE(signatures, kernel->signatures, kernel->signature_count, read_signature) ||
        !READ_TABLE(extents, kernel->extents, kernel->extent_count, read_extent))
        return -1;
    for (int i = 0; i < kernel->signature_count; i++)
        kernel->max_nodes = Py_MAX(kernel->max_nodes, kernel->signatures[i].node_count);
    return 0;
}

static void free_variant(Variant *variant) {
    while (variant->functions) {
        Function *function = variant->functions;
        variant->functions = function->next;
        Py_DECREF(function->object);
        PyMem_Free(function);
    }
    PyMem_Free(variant->conditions);
}

void free_plan(Kernel *kernel) {
    for (int i = 0; i < kernel->signature_count; i++) {
        Signature *signature = &kernel->signatures[i];
        for (int j = 0; j < signature->variant_count; j++) free_variant(&signature->variants[j]);
        PyMem_Free(signature->variants);
        PyMem_Free(signature->parameters);
        PyMem_Free(signature->nodes);
    }
    PyMem_Free(kernel->signatures);
    PyMem_Free(kernel->extents);
    PyMem_Free(kernel->defaults);
    PyMem_Free(kernel->names);
    Py_XDECREF(kernel->plan);
}
