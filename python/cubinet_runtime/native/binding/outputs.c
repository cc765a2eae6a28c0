/* Declared outputs: binding arguments around them, allocating those left out, returning them. */
#include "binding.h"

#include "cpu/checks.h"

static bool is_output(const Kernel *kernel, int position) { return kernel->roles[position] == 'o'; }

int set_positional_aside(Call *call, Py_ssize_t given) {
    if (!(call->positional = take(call, (size_t)(given + 1) * sizeof *call->positional))) return -1;
    for (Py_ssize_t i = 0; i < given; i++) {
        call->positional[i] = call->launch.values[i].object;
        call->launch.values[i].object = NULL;
    }
    call->positional[given] = NULL;
    return 0;
}

/* Whether the positional arguments make sense in the kernel's own order, outputs included: 1, 0, or
 * -1 after a failure. Only a keyword has put an object in `values` so far. */
static int suit_own_order(Call *call, int given) {
    const Kernel *kernel = call->kernel;
    const Value *values = call->launch.values;
    if (given > kernel->plan.argument_count - kernel->plan.output_count) return 1;
    for (int i = given; i < kernel->plan.argument_count; i++)
        if (!values[i].object && !kernel->defaults[i]) return 0;
    for (int i = 0; i < given; i++) {
        if (values[i].object) return 0;
        if (kernel->roles[i] == '-' || call->positional[i] == Py_None) continue;
        Reader *reader = reader_of(Py_TYPE(call->positional[i]));
        if (!reader) return -1;
        bool is_array = reader->kind > READ_ENUM;
        Py_DECREF((PyObject *)reader);
        if (!is_array) return 0;
    }
    return 1;
}

/* Where an input follows an output, positional arguments may pass over the outputs. */
int place_positional(Call *call) {
    const Kernel *kernel = call->kernel;
    int given = 0;
    while (call->positional[given]) given++;
    int own_order = suit_own_order(call, given);
    if (own_order < 0) return -1;
    for (int i = 0, at = 0; i < given; i++, at++) {
        while (!own_order && is_output(kernel, at)) at++;
        if (call->launch.values[at].object)
            return refuse(call, NULL, "given_twice", "(O)", kernel->names[at]);
        call->launch.values[at].object = call->positional[i];
    }
    return 0;
}

/* The array whose library allocates: the first on a device, or else the first tensor or array. */
static const Value *find_model(const Launch *launch) {
    const Value *tensor = NULL;
    for (const Value *value = launch->arrays; value; value = value->next_array) {
        if (!value->array.on_host) return value;
        if (!tensor && value->array.tensor) tensor = value;
    }
    return tensor ? tensor : launch->arrays;
}

static PyObject *allocate(Call *call, const Value *model, const Output *output, const Form *form) {
    const Launch *launch = &call->launch;
    PyObject *like = !model ? Py_None : model->array.tensor ? model->array.tensor : model->object;
    if (model && model->array.plain_tensor && !form->fortran) {
        PyObject *tensor = new_tensor(call, &model->array, form);
        if (tensor || PyErr_Occurred()) return tensor;
    }
    /* Where the model is, and the stream to use unless its library has a current one. */
    int device = model && !model->array.on_host ? model->array.device : ANY_DEVICE;
    const Config *config = &launch->config;
    bool has_stream = model && model->array.has_stream;
    bool named = config->explicit_stream && (!has_stream || model->array.stream == config->stream);
    PyObject *stream = named ? Py_NewRef(config->stream_object) /* which the array keeps alive */
                             : PyLong_FromVoidPtr(has_stream ? model->array.stream : NULL);
    return policy("allocation", "for_launch", "(OniONiN)", call->kernel,
                  launch->signature - launch->plan->signatures, output->argument, like,
                  tuple_of(form->shape, form->ndim), device, stream);
}

/* Zero an output that is declared so: at once on the host, and as part of the launch on a GPU. A
 * library's own way takes several times as long, and a graph might not capture its stream. */
static int zero_output(Call *call, Value *value) {
    Array *array = &value->array;
    if (!array->count) return 0;
    if (!array->c_order && !array->f_order)
        return check(call, FAIL(&call->launch, FAULT_UNSUITED_OUTPUT, .value = value));
    if (!array->on_host) {
        array->needs_zeros = call->launch.any_needs_zeros = true;
        return 0;
    }
    memset((void *)(uintptr_t)array->data, 0, (size_t)array->above);
    return CHECKING ? hold(call, policy("unwritten", "fill", "(KL)",
                                        (unsigned long long)array->data, (long long)array->above))
                    : 0;
}

int zero_outputs(Call *call, bool passed_too) {
    const Plan *plan = call->launch.plan;
    for (const Output *each = plan->outputs; each < plan->outputs + plan->output_count; each++) {
        Value *value = &call->launch.values[each->argument];
        if (each->zeroed && value->kind == VALUE_ARRAY && (passed_too || value->array.is_new) &&
            zero_output(call, value) < 0)
            return -1;
    }
    return 0;
}

int allocate_outputs(Call *call) {
    Launch *launch = &call->launch;
    const Plan *plan = launch->plan;
    const Value *model = find_model(launch);
    bool any = false;
    for (const Output *each = plan->outputs; each < plan->outputs + plan->output_count; each++) {
        Value *value = &launch->values[each->argument];
        if (value->kind != VALUE_NONE) continue;
        Form form;
        if (check(call, form_output(launch, each->argument, &form)) < 0) return -1;
        PyObject *array = allocate(call, model, each, &form);
        if (hold(call, array) < 0 || read_value(call, value, array, NULL, each->argument) < 0)
            return -1;
        if (value->kind == VALUE_ARRAY) value->array.is_new = true;
        any = true;
    }
    if (!any) return 0;
    return check(call, adopt_outputs(launch)) < 0 ? -1 : zero_outputs(call, false);
}

PyObject *outputs_of(const Call *call) {
    const Plan *plan = call->launch.plan;
    const Value *values = call->launch.values;
    if (plan->output_count == 1) return Py_NewRef(values[plan->outputs[0].argument].object);
    PyObject *tuple = PyTuple_New(plan->output_count);
    for (int i = 0; tuple && i < plan->output_count; i++)
        PyTuple_SetItem(tuple, i, Py_NewRef(values[plan->outputs[i].argument].object));
    return tuple;
}
