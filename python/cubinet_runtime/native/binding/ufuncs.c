/* The call of a ufunc. Python plans a route once for each key of layouts.c, and this takes it.
 *
 * A route is a function of the arguments and the stream, or a tuple that stands for one launch into
 * one output. That launch needs no Python, and uses the arrays as they were read for the key. */
#include "binding.h"

/* The members of the tuple that the call has as `self`. */
enum {
    KERNEL,   /* any of the ufunc's: all take as many arguments, under the same names */
    INPUTS,   /* how many there are */
    ROUTES,   /* a dict, by key */
    PLAN,     /* plan(key, args) gives a route that is not among them */
    KEYWORDS, /* takes a call that has any keyword but `stream` */
};

/* The members of a route that is a tuple. ufuncs/routes.py makes them. */
enum {
    LAUNCH,    /* a kernel with its configuration */
    SLOTS,     /* bytes: which operand each of its arguments is. An array is in its own place. */
    CONSTANTS, /* for each of its arguments that is no operand, the value */
    MAKE,      /* make(args[model]) gives the output. None if that is among the arguments. */
    MODEL,
};

static PyObject *output_for(PyObject *route, PyObject *args, Py_ssize_t inputs) {
    PyObject *make = PyTuple_GetItem(route, MAKE);
    if (make == Py_None) return Py_NewRef(PyTuple_GetItem(args, inputs));
    PyObject *model = PyTuple_GetItem(args, PyLong_AsSsize_t(PyTuple_GetItem(route, MODEL)));
    return PyObject_CallFunctionObjArgs(make, model, NULL);
}

/* Returns the output. */
static PyObject *launch_once(Call *call, PyObject *route, PyObject *args, Py_ssize_t inputs) {
    PyObject *out = output_for(route, args, inputs);
    if (hold(call, out) < 0) return NULL;
    const Configured *chosen = (const Configured *)PyTuple_GetItem(route, LAUNCH);
    Config *config = &call->launch.config, given = *config;
    call->kernel = chosen->kernel;
    call->launch.plan = &chosen->kernel->plan;
    *config = chosen->config;
    config->stream = given.stream;
    config->stream_object = given.stream_object;
    config->explicit_stream = given.explicit_stream;

    const unsigned char *slots = (void *)PyBytes_AsString(PyTuple_GetItem(route, SLOTS));
    PyObject *constants = PyTuple_GetItem(route, CONSTANTS);
    for (int i = 0; i < call->launch.plan->argument_count; i++) {
        Value *value = &call->launch.values[i];
        if (i < Py_SIZE(args) && value->kind == VALUE_ARRAY) continue;
        PyObject *object = slots[i] < inputs    ? PyTuple_GetItem(args, slots[i])
                           : slots[i] == inputs ? out
                                                : PyTuple_GetItem(constants, i);
        if (read_value(call, value, object, NULL, i) < 0) return NULL;
        if (value->kind == VALUE_ARRAY) value->array.is_new = true;
    }
    return run_call(call) < 0 ? NULL : Py_NewRef(out);
}

static PyObject *route_for(PyObject *self, PyObject *key, PyObject *args) {
    PyObject *route = PyDict_GetItem(PyTuple_GetItem(self, ROUTES), key);
    return route ? Py_NewRef(route)
                 : PyObject_CallFunctionObjArgs(PyTuple_GetItem(self, PLAN), key, args, NULL);
}

static PyObject *call_ufunc(PyObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *stream = kwargs ? PyDict_GetItem(kwargs, names.stream) : NULL;
    if (kwargs && PyDict_Size(kwargs) > (stream != NULL))
        return PyObject_Call(PyTuple_GetItem(self, KEYWORDS), args, kwargs);
    stream = Py_NewRef(stream ? stream : Py_None);

    Call call;
    Py_ssize_t inputs = PyLong_AsSsize_t(PyTuple_GetItem(self, INPUTS));
    PyObject *key =
        read_layouts(&call, (Kernel *)PyTuple_GetItem(self, KERNEL), args, inputs, stream);
    PyObject *route = key ? route_for(self, key, args) : NULL, *result = NULL;
    bool is_launch = route && Py_IS_TYPE(route, &PyTuple_Type);
    if (is_launch) result = launch_once(&call, route, args, inputs);
    end_call(&call);
    if (route && !is_launch) result = PyObject_CallFunctionObjArgs(route, args, stream, NULL);
    Py_XDECREF(route);
    Py_XDECREF(key);
    Py_DECREF(stream);
    return result;
}

PyObject *make_ufunc_call(PyObject *Py_UNUSED(module), PyObject *members) {
    static PyMethodDef method = {"__call__", (PyCFunction)(void (*)(void))call_ufunc,
                                 METH_VARARGS | METH_KEYWORDS, NULL};
    return PyCFunction_NewEx(&method, members, NULL);
}
