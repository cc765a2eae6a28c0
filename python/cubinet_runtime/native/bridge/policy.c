/* Calls from C into the Python modules that decide and word things, imported on first need. */
#include "bridge.h"

PyObject *package_name;

static PyObject *call_policy(const char *module, const char *function, PyObject *args) {
    if (!args) return NULL;
    PyObject *name = PyUnicode_FromFormat("%U.%s", package_name, module);
    PyObject *imported = name ? PyImport_GetModule(name) : NULL;
    if (!imported && !PyErr_Occurred()) imported = PyImport_Import(name);
    PyObject *callable = imported ? PyObject_GetAttrString(imported, function) : NULL;
    PyObject *result = callable ? PyObject_CallObject(callable, args) : NULL;
    Py_XDECREF(callable);
    Py_XDECREF(imported);
    Py_XDECREF(name);
    Py_DECREF(args);
    return result;
}

PyObject *policy(const char *module, const char *function, const char *format, ...) {
    va_list details;
    va_start(details, format);
    PyObject *args = Py_VaBuildValue(format, details);
    va_end(details);
    return call_policy(module, function, args);
}

/* Raise `error` and release it. NULL means that making it has raised already. */
int raise_object(PyObject *error) {
    if (error) {
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
        Py_DECREF(error);
    }
    return -1;
}

/* The argument's position, then the index in each enclosing tuple. */
PyObject *place_of(const Value *value) {
    PyObject *place = PyList_New(0);
    for (; place && value; value = value->parent) {
        PyObject *position = PyLong_FromLong(value->position);
        if (!position || PyList_Insert(place, 0, position) < 0) Py_CLEAR(place);
        Py_XDECREF(position);
    }
    return place;
}

static int raise_refusal(Kernel *kernel, const Value *value, const char *reason,
                         PyObject *details) {
    if (!details) return -1;
    return raise_object(
        policy("messages.refusals", "refusal", "(ONsN)", kernel, place_of(value), reason, details));
}

/* Raise the error that refusals.py lists under `reason`, in place of any pending one. */
int refuse(Call *call, const Value *value, const char *reason, const char *format, ...) {
    PyErr_Clear();
    va_list list;
    va_start(list, format);
    PyObject *details = Py_VaBuildValue(format, list);
    va_end(list);
    call->refused = true;
    return raise_refusal(call->kernel, value, reason, details);
}

int refuse_config(Kernel *kernel, const char *reason, const char *format, ...) {
    PyErr_Clear();
    va_list list;
    va_start(list, format);
    PyObject *details = Py_VaBuildValue(format, list);
    va_end(list);
    return raise_refusal(kernel, NULL, reason, details);
}

/* Add the argument's name to an exception that its own library raised. */
int blame(Call *call, const Value *value) {
    if (call->refused) return -1;
    call->refused = true;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    Py_XDECREF(
        policy("messages.refusals", "annotate", "(ONO)", call->kernel, place_of(value), error));
    PyErr_Restore(type, error, traceback);
    return -1;
}

/* Call hook.finish(succeeded) and release the hook. The first of two failures is the one raised. */
int finish_hook(PyObject *hook, int result) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *outcome = PyObject_CallMethod(hook, "finish", "O", result < 0 ? Py_False : Py_True);
    Py_DECREF(hook);
    if (result < 0)
        PyErr_Restore(type, error, traceback);
    else if (!outcome)
        result = -1;
    Py_XDECREF(outcome);
    return result;
}
