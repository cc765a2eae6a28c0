/* The base class of kernels: the three ways to launch. kernel.py adds the rest. */
#include "binding.h"

#include <structmember.h>

static const Config from_over = {.size = {1, 1, 1}};

static PyObject *kernel_call(PyObject *self, PyObject *args, PyObject *kwargs) {
    return launch_tuple((Kernel *)self, &from_over, args, kwargs);
}

static PyObject *kernel_vectorcall(PyObject *self, PyObject *const *args, size_t count,
                                   PyObject *keys) {
    return launch_vector((Kernel *)self, &from_over, args, count, keys);
}

static PyObject *kernel_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
    PyObject *plan;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &plan)) return NULL;
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    ((Kernel *)self)->vectorcall = kernel_vectorcall;
    if (read_plan((Kernel *)self, plan) < 0) Py_CLEAR(self);
    return self;
}

static void kernel_dealloc(PyObject *self) {
    Py_XDECREF(((Kernel *)self)->watcher);
    free_plan((Kernel *)self);
    free_instance(self);
}

static PyObject *kernel_launches(PyObject *self, PyObject *args) {
    const Plan *plan = &((const Kernel *)self)->plan;
    int signature, variant;
    if (!PyArg_ParseTuple(args, "ii", &signature, &variant)) return NULL;
    if (signature < 0 || signature >= plan->signature_count || variant < 0 ||
        variant >= plan->signatures[signature].variant_count)
        return PyErr_Format(PyExc_IndexError, "no such variant");
    return PyLong_FromUnsignedLongLong(plan->signatures[signature].variants[variant].launches);
}

static PyObject *kernel_watch(PyObject *self, PyObject *watcher) {
    PyObject *former = ((Kernel *)self)->watcher;
    ((Kernel *)self)->watcher = Py_NewRef(watcher);
    Py_XDECREF(former);
    return Py_NewRef(Py_None);
}

static PyMethodDef kernel_methods[] = {
    {"forall", (PyCFunction)(void (*)(void))configure_forall, METH_FASTCALL | METH_KEYWORDS,
     "forall($self, /, ntasks, tpb=0, stream=0, sharedmem=0)\n--\n\n"
     "Configure a launch with at least `ntasks` threads, in blocks sized by occupancy."},
    {"_layouts", (PyCFunction)(void (*)(void))layouts_of, METH_FASTCALL, NULL},
    {"_watch", kernel_watch, METH_O, NULL},
    {"_launches", kernel_launches, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyMemberDef kernel_members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(Kernel, vectorcall), READONLY, NULL},
    {NULL, 0, 0, 0, NULL},
};

static PyType_Slot kernel_slots[] = {
    {Py_tp_members, kernel_members},
    {Py_tp_new, kernel_new},
    {Py_tp_dealloc, kernel_dealloc},
    {Py_tp_call, kernel_call},
    {Py_mp_subscript, configure},
    {Py_tp_methods, kernel_methods},
    {0, NULL},
};

PyType_Spec kernel_spec = {
    .name = "cubinet.KernelBase",
    .basicsize = sizeof(Kernel),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots = kernel_slots,
};
