/* Turning the tuples that kernel.py makes from a manifest entry into a Kernel's tables. */
#include "binding.h"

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
    return PyArg_ParseTuple(row, "iiiiCpppL|O", &node->kind, &node->size, &node->descendants,
                            &node->alignment, &node->layout, &node->written, &node->optional,
                            &node->output, &node->element, &node->constant);
}

static int read_parameter(PyObject *row, void *result) {
    Parameter *parameter = result;
    return PyArg_ParseTuple(row, "iiii", &parameter->node, &parameter->part, &parameter->axis,
                            &parameter->offset);
}

static int read_condition(PyObject *row, void *result) {
    Condition *condition = result;
    return PyArg_ParseTuple(row, "iiiiL", &condition->kind, &condition->node, &condition->bytes,
                            &condition->axis, &condition->value);
}

static int read_variant(PyObject *row, void *result) {
    Variant *variant = result;
    PyObject *conditions, *parameters;
    unsigned *block = variant->mapping.block, *axes = variant->mapping.axes,
             *work = variant->mapping.work;
    if (!PyArg_ParseTuple(row, "sOOi|(III)(III)(III)", &variant->entry, &conditions, &parameters,
                          &variant->buffer_size, &block[0], &block[1], &block[2], &axes[0],
                          &axes[1], &axes[2], &work[0], &work[1], &work[2]) ||
        !READ_TABLE(conditions, variant->conditions, variant->condition_count, read_condition) ||
        !READ_TABLE(parameters, variant->parameters, variant->parameter_count, read_parameter))
        return 0;
    for (int i = 0; i < variant->condition_count; i++) {
        const Condition *each = &variant->conditions[i];
        variant->needs_small_grid |= each->kind == IF_SMALL_GRID;
        if (each->kind == IF_BUSY) variant->least_threads = (uint64_t)each->value;
        if (each->kind == IF_FILLS) variant->mapping.least_threads = (uint64_t)each->value;
        if (each->kind == IF_WARP_SHAPE) variant->mapping.warp_shapes = (uint64_t)each->value;
    }
    return 1;
}

static int read_signature(PyObject *row, void *result) {
    Signature *signature = result;
    PyObject *nodes, *parameters, *variants;
    if (!PyArg_ParseTuple(row, "OOOpp", &nodes, &parameters, &variants, &signature->cooperative,
                          &signature->debug) ||
        !READ_TABLE(nodes, signature->nodes, signature->node_count, read_node) ||
        !READ_TABLE(parameters, signature->parameters, signature->parameter_count, read_parameter))
        return 0;
    find_runs(signature);
    return READ_TABLE(variants, signature->variants, signature->variant_count, read_variant);
}

static int read_extent(PyObject *row, void *result) {
    Extent *extent = result;
    return PyArg_ParseTuple(row, "iiiL", &extent->argument, &extent->axis, &extent->symbol,
                            &extent->fixed);
}

static int read_batch(PyObject *row, void *result) {
    Batch *batch = result;
    return PyArg_ParseTuple(row, "iii", &batch->argument, &batch->rank, &batch->symbol);
}

static int read_output(PyObject *row, void *result) {
    Output *output = result;
    return PyArg_ParseTuple(row, "ip", &output->argument, &output->zeroed);
}

static int read_name(PyObject *row, void *result) { return PyArg_Parse(row, "U", result); }

/* A row is empty where the argument has no default. */
static int read_default(PyObject *row, void *result) { return PyArg_ParseTuple(row, "|O", result); }

int read_plan(Kernel *kernel, PyObject *rows) {
    Plan *plan = &kernel->plan;
    PyObject *argument_names, *defaults, *signatures, *extents, *batches, *outputs;
    int *over = plan->over;
    unsigned *block = plan->block;
    kernel->rows = Py_NewRef(rows);
    if (!PyArg_ParseTuple(rows, "OOOOii(iii)(III)pOOspp", &argument_names, &defaults, &signatures,
                          &extents, &plan->symbol_count, &plan->over_count, &over[0], &over[1],
                          &over[2], &block[0], &block[1], &block[2], &plan->covers_blocks, &batches,
                          &outputs, &kernel->roles, &kernel->has_inner_output,
                          &kernel->has_cpu_code) ||
        !READ_TABLE(batches, plan->batches, plan->batch_count, read_batch) ||
        !READ_TABLE(outputs, plan->outputs, plan->output_count, read_output) ||
        !READ_TABLE(argument_names, kernel->names, plan->argument_count, read_name) ||
        !READ_TABLE(defaults, kernel->defaults, plan->argument_count, read_default) ||
        !READ_TABLE(signatures, plan->signatures, plan->signature_count, read_signature) ||
        !READ_TABLE(extents, plan->extents, plan->extent_count, read_extent))
        return -1;
    for (int i = 0; i < plan->signature_count; i++)
        plan->max_nodes = Py_MAX(plan->max_nodes, plan->signatures[i].node_count);
    return 0;
}

void free_plan(Kernel *kernel) {
    Plan *plan = &kernel->plan;
    for (int i = 0; i < plan->signature_count; i++) {
        Signature *signature = &plan->signatures[i];
        for (int j = 0; j < signature->variant_count; j++) {
            Variant *variant = &signature->variants[j];
            unload_variant(variant);
            PyMem_Free(variant->conditions);
            PyMem_Free(variant->parameters);
        }
        PyMem_Free(signature->variants);
        PyMem_Free(signature->parameters);
        PyMem_Free(signature->nodes);
    }
    PyMem_Free(plan->signatures);
    PyMem_Free(plan->extents);
    PyMem_Free(plan->batches);
    PyMem_Free(plan->outputs);
    PyMem_Free(kernel->defaults);
    PyMem_Free(kernel->names);
    Py_XDECREF(kernel->rows);
}
