/* The extension module, which is the launch core's host for Python. _native.pyi describes it.
 *
 * The GIL guards the globals: those below, the library that driver.c has opened, and the types and
 * element numbers that module.c makes at the first import. */
#ifndef CUBINET_BINDING_H
#define CUBINET_BINDING_H

#include "cpu/target.h"
#include "readers/readers.h"

/* The stable ABI has this way to call, which makes no tuple, only from Python 3.12. */
typedef PyObject *(*Vectorcall)(PyObject *self, PyObject *const *args, size_t count,
                                PyObject *keys);
#define HAS_VECTORCALL (1U << 11)

struct Kernel {
    PyObject_HEAD
    Vectorcall vectorcall;
    PyObject *rows;       /* from kernel.py; owns every object and string that the rest borrows */
    PyObject **names;     /* of the arguments */
    PyObject **defaults;  /* NULL where there is none */
    Plan plan;            /* free_plan() frees its tables, and the two above */
    const char *roles;    /* of each argument: 'o' for an output, 'a' for another array, or '-' */
    int has_inner_output; /* an input follows an output */
    int has_cpu_code;
    PyObject *watcher; /* NULL except under `cubinet tune` */
    bool on_gpu;       /* a variant has been loaded on one */
};

/* An object of `launch_type`. */
typedef struct {
    PyObject_HEAD
    Vectorcall vectorcall;
    Kernel *kernel;
    PyObject *stream; /* kept alive, because it may own its handle */
    Config config;
} Configured;

extern const Host python_host;
extern PyType_Spec kernel_spec, launch_spec;
extern PyTypeObject *launch_type; /* set by the first import */
extern bool driver_ready;         /* `driver` is filled in; cleared in the child of a fork */

/* call.c */
PyObject *launch_tuple(Kernel *kernel, const Config *config, PyObject *args, PyObject *kwargs);
PyObject *launch_vector(Kernel *kernel, const Config *config, PyObject *const *args, size_t count,
                        PyObject *keys);
PyObject *launch_routed(Kernel *kernel, const Config *config, PyObject *routes, PyObject *args);
/* `args` go to `positions`, and outputs among them are zeroed as new ones would be. NotImplemented
 * if they do not suit, and then nothing has been launched. */
PyObject *launch_if_suited(Kernel *kernel, PyObject *positions, PyObject *const *args,
                           Py_ssize_t count);
int run_call(Call *call); /* whose arguments have all been read */

static inline void end_call(Call *call) {
    if (call->held) release_held(call);
    if (UNLIKELY(call->launch.heap)) end_launch(&call->launch);
}

/* host.c. The current context, which has this id; it is in no list yet. */
Context *describe_context(unsigned long long id);

/* xla/handler.c */
PyObject *offer_to_xla(PyObject *module, PyObject *args);

/* operators.c */
PyObject *make_operator(PyObject *module, PyObject *members);

/* outputs.c */
int set_positional_aside(Call *call, Py_ssize_t given);
int place_positional(Call *call);
int allocate_outputs(Call *call);
int zero_outputs(Call *call, bool passed_too);
PyObject *outputs_of(const Call *call);

/* watching.c */
COLD int tell_watcher(Call *call);

/* routes.c. NULL, perhaps with an exception set, if the values have no key. */
PyObject *key_of_values(const Value *values, int count);

/* ufuncs.c */
PyObject *make_ufunc_call(PyObject *module, PyObject *members);

/* layouts.c. The first begins `call`, which the caller must end even after a failure, reads `args`
 * as the kernel's first arguments, and returns their key: empty if they are too many or too few. */
PyObject *read_layouts(Call *call, Kernel *kernel, PyObject *args, Py_ssize_t inputs,
                       PyObject *stream);
PyObject *layouts_of(PyObject *kernel, PyObject *const *args, Py_ssize_t given);

/* config.c */
PyObject *configure(PyObject *kernel, PyObject *key);
PyObject *configure_forall(PyObject *kernel, PyObject *const *args, Py_ssize_t given,
                           PyObject *keys);
int read_stream(Kernel *kernel, PyObject *object, Config *config);

/* plan.c, mismatch.c */
int read_plan(Kernel *kernel, PyObject *rows);
void free_plan(Kernel *kernel);
COLD int refuse_signatures(Call *call);

/* retention.c */
int retain_exports(Call *call);
int release_finished_exports(Call *call);
void release_exports(struct Retained *list);

/* staging.c, export.c */
PyObject *stage_host_arrays(Call *call);
PyObject *copy_elements(PyObject *module, PyObject *args);
PyObject *export_tensor(PyObject *module, PyObject *args);
PyObject *address_of(PyObject *module, PyObject *object);
PyObject *copy_strided(PyObject *module, PyObject *args);

/* driver.c */
int open_driver(void);
PyObject *call_driver(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *driver_has(PyObject *module, PyObject *name);
PyObject *describe_status(PyObject *module, PyObject *status);

#endif
