/* One call of a kernel: binding its arguments, and taking them through the core's steps. */
#include "binding.h"

static int position_of(const Kernel *kernel, PyObject *name) {
    for (int i = 0; i < kernel->plan.argument_count; i++)
        if (kernel->names[i] == name) return i;
    for (int i = 0; PyUnicode_Check(name) && i < kernel->plan.argument_count; i++)
        if (PyUnicode_Compare(kernel->names[i], name) == 0) return i;
    return -1;
}

/* `stream` is ours unless the kernel has an argument of that name. */
static int place_keyword(Call *call, PyObject *name, PyObject *object) {
    int position = position_of(call->kernel, name);
    if (position >= 0 && call->launch.values[position].object)
        return refuse(call, NULL, "given_twice", "(O)", name);
    if (position >= 0)
        call->launch.values[position].object = object;
    else if (call->launch.config.rank == 0 &&
             PyObject_RichCompareBool(name, names.stream, Py_EQ) > 0)
        return read_stream(call->kernel, object, &call->launch.config);
    else
        return refuse(call, NULL, "unknown_keyword", "(O)", name);
    return 0;
}

/* Start a call with room for its values. The caller puts the object of each in place. */
static inline int begin(Call *call, Kernel *kernel, const Config *config, Py_ssize_t given) {
    memset(call, 0, offsetof(Call, launch));
    call->kernel = kernel;
    begin_launch(&call->launch, &python_host, &kernel->plan, config);
    int count = kernel->plan.argument_count;
    if (UNLIKELY(config->rank == 0 && kernel->plan.over_count == 0))
        return refuse(call, NULL, "no_config", "()");
    if (UNLIKELY(given > count)) return refuse(call, NULL, "too_many", "(in)", count, given);
    if (!(call->launch.values = take(call, (size_t)count * sizeof(Value)))) return -1;
    for (Py_ssize_t i = given; i < count; i++) call->launch.values[i].object = NULL;
    return 0;
}

static int read_arguments(Call *call) {
    const Kernel *kernel = call->kernel;
    Value *values = call->launch.values;
    if (UNLIKELY(call->positional) && place_positional(call) < 0) return -1;
    for (int i = 0; i < kernel->plan.argument_count; i++) {
        bool defaulted = !values[i].object;
        PyObject *object = defaulted ? kernel->defaults[i] : values[i].object;
        if (UNLIKELY(!object)) return refuse(call, NULL, "missing", "(O)", kernel->names[i]);
        if (read_value(call, &values[i], object, NULL, i) < 0) return -1;
        values[i].defaulted = defaulted;
    }
    return call->any_unexported ? export_remaining(call) : 0;
}

/* Device arrays always go to the GPU, and CPU tensors to the processor unless CUBINET_DEVICE says
 * otherwise. routing.py decides for the rest. */
static const Target *choose_target(Call *call) {
    bool on_cpu = false;
    if (!call->launch.any_on_device && (!driver_ready || call->launch.any_on_host ||
                                        !call->kernel->on_gpu || getenv("CUBINET_DEVICE"))) {
        const char *setting = getenv("CUBINET_DEVICE");
        if (setting && setting[strspn(setting, " \t\r\n")]
                ? strcmp(setting, "cpu") == 0
                : call->trace_checked && call->kernel->has_cpu_code)
            return &cpu_target;
        PyObject *answer = policy("routing", "runs_on_cpu", "(O)", call->kernel);
        if (!answer) return NULL;
        on_cpu = answer == Py_True;
        Py_DECREF(answer);
    }
    return on_cpu ? &cpu_target : driver_ready || open_driver() == 0 ? &cuda_target : NULL;
}

static inline int choose(Call *call) {
    if (check(call, choose_variant(&call->launch)) < 0) return -1;
    return UNLIKELY(call->kernel->watcher) ? tell_watcher(call) : 0;
}

/* On a GPU, Python adds to the core's steps: it watches for exceptions, and keeps exports. */
static int start_on_gpu(Call *call) {
    Launch *launch = &call->launch;
    PyObject *watch = NULL;
    if (choose(call) < 0) return -1;
    if (UNLIKELY(launch->signature->debug) &&
        !(watch = policy("messages.debugging", "Watch", "(ON)", launch->function->object,
                         PyLong_FromVoidPtr(launch->stream))))
        return -1;
    int result = check(call, start_variant(launch));
    if (result == 0 && call->exports) result = retain_exports(call);
    return watch ? finish_hook(watch, result) : result;
}

static int start(Call *call) {
    Launch *launch = &call->launch;
    if (call->trace_checked && bump_versions(call) < 0) return -1;
    if (launch->target == &cpu_target)
        return choose(call) < 0 ? -1 : check(call, start_variant(launch));
    PyObject *transfer = NULL;
    if (launch->any_on_host && !(transfer = stage_host_arrays(call))) return -1;
    int result = start_on_gpu(call);
    if (transfer) result = finish_hook(transfer, result);
    return result == 0 && launch->context->oldest ? release_finished_exports(call) : result;
}

static int run_checked(Call *call) {
    Launch *launch = &call->launch;
    if (UNLIKELY(launch->plan->output_count) && allocate_outputs(call) < 0) return -1;
    bool empty = is_empty(launch);
    if (empty && !launch->any_needs_zeros) return 0;
    const Target *target = choose_target(call);
    if (!target) return -1;
    int result = check(call, enter_target(launch, target));
    if (result == 0) result = UNLIKELY(empty) ? check(call, only_zero(launch)) : start(call);
    Status status = leave_target(launch);
    return result < 0 ? -1 : check(call, status);
}

static inline int run(Call *call) {
    Status status = choose_signature(&call->launch);
    if (UNLIKELY(status == FAULT_NO_SIGNATURE)) return refuse_signatures(call);
    if (check(call, status) < 0 || check(call, check_arguments(&call->launch)) < 0) return -1;
    return run_checked(call);
}

int run_call(Call *call) { return run(call); }

static inline PyObject *conclude(Call *call, int result) {
    PyObject *answer = result < 0                                  ? NULL
                       : UNLIKELY(call->kernel->plan.output_count) ? outputs_of(call)
                                                                   : Py_NewRef(Py_None);
    end_call(call);
    return answer;
}

static inline PyObject *finish(Call *call, int result) {
    return conclude(call, result < 0 || read_arguments(call) < 0 ? -1 : run(call));
}

PyObject *launch_if_suited(Kernel *kernel, PyObject *positions, PyObject *const *args,
                           Py_ssize_t count) {
    Call call;
    int result = begin(&call, kernel, &(Config){.size = {1, 1, 1}}, 0);
    for (Py_ssize_t i = 0; result == 0 && i < count; i++) {
        PyObject *position = PyTuple_GetItem(positions, i);
        size_t at = position ? PyLong_AsSize_t(position) : SIZE_MAX;
        if (at >= (size_t)kernel->plan.argument_count)
            result = -1;
        else
            call.launch.values[at].object = args[i];
    }
    if (result == 0 && read_arguments(&call) == 0 && !choose_signature(&call.launch) &&
        !check_arguments(&call.launch) && zero_outputs(&call, true) == 0)
        return conclude(&call, run_checked(&call));
    end_call(&call);
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)) return NULL;
    PyErr_Clear();
    return Py_NewRef(Py_NotImplemented);
}

PyObject *launch_tuple(Kernel *kernel, const Config *config, PyObject *args, PyObject *kwargs) {
    Call call;
    int result = begin(&call, kernel, config, Py_SIZE(args));
    for (Py_ssize_t i = 0; result == 0 && i < Py_SIZE(args); i++)
        call.launch.values[i].object = PyTuple_GetItem(args, i);
    if (UNLIKELY(kernel->has_inner_output) && result == 0)
        result = set_positional_aside(&call, Py_SIZE(args));
    PyObject *name, *object;
    for (Py_ssize_t next = 0; result == 0 && kwargs && PyDict_Next(kwargs, &next, &name, &object);)
        result = hold(&call, Py_NewRef(object)) < 0 ? -1 : place_keyword(&call, name, object);
    return finish(&call, result);
}

PyObject *launch_vector(Kernel *kernel, const Config *config, PyObject *const *args, size_t count,
                        PyObject *keys) {
    Call call;
    Py_ssize_t given = (Py_ssize_t)(count & (SIZE_MAX >> 1)); /* the top bit is a flag */
    int result = begin(&call, kernel, config, given);
    for (Py_ssize_t i = 0; result == 0 && i < given; i++) call.launch.values[i].object = args[i];
    if (UNLIKELY(kernel->has_inner_output) && result == 0)
        result = set_positional_aside(&call, given);
    for (Py_ssize_t i = 0; result == 0 && keys && i < Py_SIZE(keys); i++)
        result = place_keyword(&call, PyTuple_GetItem(keys, i), args[given + i]);
    return finish(&call, result);
}

PyObject *launch_routed(Kernel *kernel, const Config *config, PyObject *routes, PyObject *args) {
    Call call;
    int count = kernel->plan.argument_count;
    if (Py_SIZE(args) != count) return PyBytes_FromString("");
    int result = begin(&call, kernel, config, count);
    call.routed = true;
    for (int i = 0; result == 0 && i < count; i++)
        call.launch.values[i].object = PyTuple_GetItem(args, i);
    if (result == 0) result = read_arguments(&call);
    PyObject *answer = result == 0 ? key_of_values(call.launch.values, count) : NULL;
    PyObject *chosen = answer ? PyDict_GetItem(routes, answer) : NULL;
    if (chosen && Py_IS_TYPE(chosen, Py_TYPE((PyObject *)kernel)) &&
        ((Kernel *)chosen)->plan.argument_count == count) {
        Py_DECREF(answer);
        call.kernel = (Kernel *)chosen;
        call.launch.plan = &call.kernel->plan;
        answer = hold(&call, Py_NewRef(chosen)) < 0 || run(&call) < 0 ? NULL : Py_NewRef(Py_None);
    } else if (!answer && (!PyErr_Occurred() || PyErr_ExceptionMatches(PyExc_Exception))) {
        PyErr_Clear(); /* Numba meets the same arguments next, and has its own errors for them */
        answer = PyBytes_FromString("");
    }
    end_call(&call);
    return answer;
}
