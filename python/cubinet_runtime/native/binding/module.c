/* The extension module. _native.pyi describes what it offers. */
#include "binding.h"

#include "../cpu/checks.h"

extern const unsigned char cubinet_bundle[];
extern const size_t cubinet_bundle_size;

static PyTypeObject *kernel_type;

/* The numbers of element types, which must last as long as the caches that hold them. */
static PyObject *element_numbers;

static PyObject *enter_from_python(PyObject *Py_UNUSED(module), PyObject *number) {
    int device;
    if (!PyArg_Parse(number, "i", &device) || open_driver() < 0) return NULL;
    Call call; /* of no kernel, so only the driver and the host can fail */
    Launch *launch = &call.launch;
    call.kernel = NULL;
    begin_launch(launch, &python_host, NULL, &(Config){0});
    PyObject *answer = check(&call, enter_device(launch, device)) < 0
                           ? NULL
                           : Py_BuildValue("(Oi)", launch->context->object, launch->entered);
    if (!answer) leave_contexts(launch);
    return answer;
}

/* os.environ takes longer to say that a variable is not set than an allocation may take. */
static PyObject *device_setting(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    const char *setting = getenv("CUBINET_DEVICE");
    return PyUnicode_DecodeFSDefault(setting ? setting : "");
}

static PyObject *processor_limits(PyObject *Py_UNUSED(module), PyObject *entry) {
    const char *name = PyUnicode_AsUTF8AndSize(entry, NULL);
    if (!name) return NULL;
    const cubinet_cpu_kernel *kernel = cubinet_cpu_find(name);
    if (!kernel) return Py_NewRef(Py_None);
    cubinet_cpu_limits limits = cubinet_cpu_limits_of(kernel);
    return Py_BuildValue("(III)", limits.block, limits.max_threads, limits.static_shared);
}

static PyObject *processor_resident(PyObject *Py_UNUSED(module), PyObject *entry) {
    const char *name = PyUnicode_AsUTF8AndSize(entry, NULL);
    if (!name) return NULL;
    const cubinet_cpu_kernel *kernel = cubinet_cpu_find(name);
    return PyLong_FromUnsignedLong(kernel ? cubinet_cpu_limits_of(kernel).max_resident : 0);
}

static PyObject *shape_from_python(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned threads, block[3];
    int rank;
    if (!PyArg_ParseTuple(args, "Ii", &threads, &rank)) return NULL;
    const uint64_t large[3] = {MAX_THREADS, MAX_THREADS, rank > 2 ? MAX_THREADS : 1};
    shape_block(Py_MAX(threads, 1), rank, large, block);
    return Py_BuildValue("(III)", block[0], block[1], block[2]);
}

static PyMethodDef functions[] = {
    {"call", (PyCFunction)(void (*)(void))call_driver, METH_FASTCALL, NULL},
    {"has", driver_has, METH_O, NULL},
    {"describe_status", describe_status, METH_O, NULL},
    {"enter_device", enter_from_python, METH_O, NULL},
    {"device_setting", device_setting, METH_NOARGS, NULL},
    {"shape_block", shape_from_python, METH_VARARGS, NULL},
    {"copy_elements", copy_elements, METH_VARARGS, NULL},
    {"export_tensor", export_tensor, METH_VARARGS, NULL},
    {"address_of", address_of, METH_O, NULL},
    {"copy_strided", copy_strided, METH_VARARGS, NULL},
    {"make_operator", make_operator, METH_VARARGS, NULL},
    {"make_ufunc_call", make_ufunc_call, METH_VARARGS, NULL},
    {"cpu_limits", processor_limits, METH_O, NULL},
    {"cpu_resident", processor_resident, METH_O, NULL},
    {"offer_to_xla", offer_to_xla, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static int make_globals(void) {
#define INTERN(name) \
    if (!(names.name = PyUnicode_InternFromString(#name))) return -1;
    NAMES(INTERN)
#undef INTERN
    if (Py_Version >= 0x030C0000) {
        kernel_spec.flags |= HAS_VECTORCALL;
        launch_spec.flags |= HAS_VECTORCALL;
    }
    bool made = (kernel_type = (PyTypeObject *)PyType_FromSpec(&kernel_spec)) &&
                (launch_type = (PyTypeObject *)PyType_FromSpec(&launch_spec)) &&
                (reader_type = (PyTypeObject *)PyType_FromSpec(&reader_spec)) &&
                (view_type = (PyTypeObject *)PyType_FromSpec(&view_spec)) &&
                (element_numbers = PyDict_New());
    return made ? 0 : -1;
}

static int execute(PyObject *module) {
    if (!element_numbers && make_globals() < 0) return -1;
    PyObject *package = PyObject_GetAttrString(module, "__package__");
    if (!package) return -1;
    Py_XDECREF(package_name);
    package_name = package;

    PyObject *bundle = PyMemoryView_FromMemory((char *)cubinet_bundle,
                                               (Py_ssize_t)cubinet_bundle_size, PyBUF_READ);
    PyObject *enums = Py_BuildValue("(sssss)", NodeKind_members, Part_members,
                                    ConditionKind_members, ReaderKind_members, ValueKind_members);
    bool failed = PyModule_AddObjectRef(module, "enums", enums) < 0 ||
                  PyModule_AddObjectRef(module, "bundle", bundle) < 0 ||
                  PyModule_AddObjectRef(module, "checked", CHECKING ? Py_True : Py_False) < 0 ||
                  PyModule_AddObjectRef(module, "element_numbers", element_numbers) < 0 ||
                  PyModule_AddType(module, kernel_type) < 0 ||
                  PyModule_AddType(module, launch_type) < 0 ||
                  PyModule_AddType(module, view_type) < 0;
    Py_XDECREF(enums);
    Py_XDECREF(bundle);
    return failed ? -1 : 0;
}

static PyModuleDef_Slot slots[] = {{Py_mod_exec, execute}, {0, NULL}};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "_native",
    .m_doc = "The launcher, and the bundle of compiled kernels.",
    .m_methods = functions,
    .m_slots = slots,
};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
