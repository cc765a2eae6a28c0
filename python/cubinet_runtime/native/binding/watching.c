/* Telling `cubinet tune` of a launch that is about to start. Its _tune/launches.py reads this. */
#include "binding.h"

static PyObject *describe_values(const Value *values, int count);

static PyObject *describe_value(const Value *value) {
    const Array *array = &value->array;
    if (value->kind == VALUE_TUPLE) return describe_values(value->tuple.items, value->tuple.size);
    if (value->kind != VALUE_ARRAY) return Py_NewRef(value->object);
    return Py_BuildValue("[KLLLNN]", (unsigned long long)array->data, (long long)array->below,
                         (long long)array->above, (long long)array->itemsize,
                         tuple_of(array->shape, array->ndim),
                         tuple_of(array->strides, array->ndim));
}

static PyObject *describe_values(const Value *values, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = describe_value(&values[i]);
        if (!item || PyTuple_SetItem(tuple, i, item) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

/* Host arrays are staged by now. What the watcher puts on the stream finds every array ready. */
int tell_watcher(Call *call) {
    Launch *launch = &call->launch;
    const unsigned *grid = launch->asked.grid, *block = launch->asked.block;
    bool on_gpu = launch->target != &cpu_target;
    if (on_gpu && launch->other_count && check(call, order_streams(launch, true)) < 0) return -1;
    if (launch->any_needs_zeros && check(call, only_zero(launch)) < 0) return -1;
    PyObject *done = PyObject_CallFunction(
        call->kernel->watcher, "Onn(III)(III)INON", call->kernel,
        launch->signature - launch->plan->signatures, launch->variant - launch->signature->variants,
        grid[0], grid[1], grid[2], block[0], block[1], block[2], launch->config.shared,
        PyLong_FromVoidPtr(on_gpu ? launch->stream : NULL),
        on_gpu ? launch->context->object : Py_None,
        describe_values(launch->values, launch->plan->argument_count));
    Py_XDECREF(done);
    return done ? 0 : -1;
}
