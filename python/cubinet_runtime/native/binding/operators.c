/* A kernel as an operator of PyTorch: the two calls of ops/torch.py that must be quick.
 *
 *   attempt(*inputs)   launches if the tensors suit the kernel as they are; else NotImplemented
 *   call(*inputs)      does what the dispatcher would, if that is only to launch or to record the
 *                      call for autograd; else it calls the dispatcher
 *
 * Going through the dispatcher into Python and back costs about as much as the launch. */
#include "binding.h"

/* The members of the tuple that both have as `self`. */
enum {
    KERNEL,
    POSITIONS, /* of each input among the kernel's arguments */
    LETTERS,   /* bytes, for each input: see `takes` */
    DISPATCH,  /* the dispatcher's own function */
    RECORD,    /* what records a call for autograd, or None */
    GRAD_MODE, /* whether it is on */
    HAS_MODE,  /* whether a mode of __torch_function__ is active */
    SWITCHES,  /* (dict, key, value): PyTorch's globals, each with its value while it is off. Or
                  (set, key): a registration that must be absent. */
    DEFAULTS,  /* of the last inputs */
    MEMBERS
};

/* The twin of ops/torch_buffers.py takes the outputs after the inputs. */
static bool is_buffer(char letter) { return letter == 'O'; }

static PyObject *try_launch(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    PyObject *letters = PyTuple_GetItem(self, LETTERS);
    const char *letter = PyBytes_AsString(letters);
    bool is_twin = Py_SIZE(letters) && is_buffer(letter[Py_SIZE(letters) - 1]);
    if (is_twin && count != Py_SIZE(letters)) return Py_NewRef(Py_NotImplemented);
    PyObject *results = launch_if_suited((Kernel *)PyTuple_GetItem(self, KERNEL),
                                         PyTuple_GetItem(self, POSITIONS), args, count);
    if (!is_twin || !results || results == Py_NotImplemented) return results;
    Py_DECREF(results);
    return Py_NewRef(Py_None);
}

/* Whether the dispatcher would pass the value on as it is. */
static TensorState takes(char letter, PyObject *object) {
    if (letter == 'T' || is_buffer(letter) || (letter == 't' && object != Py_None))
        return state_of_tensor(object);
    bool same = letter == 't' || (letter == 'i' && PyLong_CheckExact(object)) ||
                (letter == 'f' && PyFloat_CheckExact(object)) ||
                (letter == 'b' && PyBool_Check(object));
    return same ? TENSOR_PLAIN : TENSOR_OTHER;
}

/* 1, 0, or -1 after a failure. */
static int is_on(PyObject *function) {
    PyObject *answer = PyObject_CallNoArgs(function);
    Py_XDECREF(answer);
    return answer ? answer != Py_False : -1;
}

static int is_watched(PyObject *self) {
    PyObject *switches = PyTuple_GetItem(self, SWITCHES);
    for (Py_ssize_t i = 0; i < Py_SIZE(switches); i++) {
        PyObject *each = PyTuple_GetItem(switches, i);
        PyObject *place = PyTuple_GetItem(each, 0), *key = PyTuple_GetItem(each, 1);
        int on = Py_SIZE(each) == 2 ? PySet_Contains(place, key)
                                    : PyDict_GetItem(place, key) != PyTuple_GetItem(each, 2);
        if (on) return on;
    }
    return is_on(PyTuple_GetItem(self, HAS_MODE));
}

static PyObject *pass_on(PyObject *function, PyObject *const *args, Py_ssize_t count,
                         PyObject *keys) {
    PyObject *tuple = PyTuple_New(count), *keywords = keys ? PyDict_New() : NULL, *result = NULL;
    bool valid = tuple && (keywords || !keys);
    for (Py_ssize_t i = 0; valid && i < count; i++) PyTuple_SetItem(tuple, i, Py_NewRef(args[i]));
    for (Py_ssize_t i = 0; valid && keys && i < Py_SIZE(keys); i++)
        valid = PyDict_SetItem(keywords, PyTuple_GetItem(keys, i), args[count + i]) == 0;
    if (valid) result = PyObject_Call(function, tuple, keywords);
    Py_XDECREF(keywords);
    Py_XDECREF(tuple);
    return result;
}

/* The record wants every input, so the defaults are filled in. */
static PyObject *record_call(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    PyObject *defaults = PyTuple_GetItem(self, DEFAULTS);
    Py_ssize_t total = Py_SIZE(PyTuple_GetItem(self, LETTERS));
    Py_ssize_t required = total - Py_SIZE(defaults);
    if (count < required) return Py_NewRef(Py_NotImplemented);
    PyObject *all = PyTuple_New(total);
    if (!all) return NULL;
    for (Py_ssize_t i = 0; i < total; i++)
        PyTuple_SetItem(all, i,
                        Py_NewRef(i < count ? args[i] : PyTuple_GetItem(defaults, i - required)));
    PyObject *result = PyObject_Call(PyTuple_GetItem(self, RECORD), all, NULL);
    Py_DECREF(all);
    return result;
}

/* NotImplemented leaves the call to the dispatcher. */
static PyObject *short_cut(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    PyObject *letters = PyTuple_GetItem(self, LETTERS), *record = PyTuple_GetItem(self, RECORD);
    if (count > Py_SIZE(letters)) return Py_NewRef(Py_NotImplemented);
    const char *letter = PyBytes_AsString(letters);
    int needs_gradient = 0;
    for (Py_ssize_t i = 0; i < count; i++) {
        TensorState state = takes(letter[i], args[i]);
        if (state == TENSOR_FAILED) return NULL;
        if (state == TENSOR_OTHER) return Py_NewRef(Py_NotImplemented);
        needs_gradient |= state == TENSOR_NEEDS_GRADIENT;
    }
    if (needs_gradient && (needs_gradient = is_on(PyTuple_GetItem(self, GRAD_MODE))) < 0)
        return NULL;
    int busy = needs_gradient && record == Py_None ? 1 : has_dispatch_work(needs_gradient);
    if (!busy) busy = is_watched(self);
    if (busy) return busy < 0 ? NULL : Py_NewRef(Py_NotImplemented);
    return (needs_gradient ? record_call : try_launch)(self, args, count);
}

static PyObject *call(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keys) {
    if (!keys || !Py_SIZE(keys)) {
        PyObject *result = short_cut(self, args, count);
        if (result != Py_NotImplemented) return result;
        Py_DECREF(result);
    }
    return pass_on(PyTuple_GetItem(self, DISPATCH), args, count, keys);
}

PyObject *make_operator(PyObject *module, PyObject *members) {
    static PyMethodDef methods[] = {
        {"attempt", (PyCFunction)(void (*)(void))try_launch, METH_FASTCALL, NULL},
        {"call", (PyCFunction)(void (*)(void))call, METH_FASTCALL | METH_KEYWORDS, NULL},
    };
    PyObject *type = PyObject_GetAttrString(module, "KernelBase"), *each[MEMBERS];
    bool valid =
        type && PyArg_ParseTuple(members, "O!O!SOOOOO!O!", type, &each[KERNEL], &PyTuple_Type,
                                 &each[POSITIONS], &each[LETTERS], &each[DISPATCH], &each[RECORD],
                                 &each[GRAD_MODE], &each[HAS_MODE], &PyTuple_Type, &each[SWITCHES],
                                 &PyTuple_Type, &each[DEFAULTS]);
    Py_XDECREF(type);
    return valid ? Py_BuildValue("(NN)", PyCFunction_NewEx(&methods[0], members, NULL),
                                 PyCFunction_NewEx(&methods[1], members, NULL))
                 : NULL;
}
