/* Describing arguments that no signature takes, for messages/mismatch.py. */
#include "binding.h"

typedef struct {
    Listener listener;
    PyObject *list; /* of (place, whether only its value is wrong) */
} Mismatches;

static void note(Listener *listener, const Value *value, int64_t fault) {
    PyObject *entry =
        Py_BuildValue("(NO)", place_of(value), fault == OUT_OF_RANGE ? Py_True : Py_False);
    if (!entry || PyList_Append(((Mismatches *)listener)->list, entry) < 0) PyErr_Clear();
    Py_XDECREF(entry);
}

/* A list of (object, element, rank, layout): rank -1 for no array. A tuple's element is a list. */
static PyObject *describe(const Value *values, int count) {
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

int refuse_signatures(Call *call) {
    const Plan *plan = call->launch.plan;
    PyObject *faults = PyList_New(plan->signature_count);
    if (hold(call, faults) < 0) return -1;
    for (int i = 0; i < plan->signature_count; i++) {
        Mismatches found = {{note}, PyList_New(0)};
        if (!found.list || PyList_SetItem(faults, i, found.list) < 0) return -1;
        list_mismatches(&call->launch, &plan->signatures[i], &found.listener);
    }
    return raise_object(policy("messages.mismatch", "no_signature", "(ONO)", call->kernel,
                               describe(call->launch.values, plan->argument_count), faults));
}
