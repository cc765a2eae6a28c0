/* Launching on the `cpu` architecture, in place on host arrays. */
#include "launcher.h"

#include "cpu/cpu.h"

static bool interrupted(void *thread) {
    PyEval_RestoreThread(thread);
    bool raised = PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    return raised;
}

static int size_launch(Call *call, const Variant *variant, Geometry *geometry) {
    const Config *config = &call->config;
    cubinet_cpu_limits limits = cubinet_cpu_limits_of(variant->cpu);
    if (config->shared > limits.max_shared)
        return refuse(call, NULL, "shared_limit", "(II)", config->shared, limits.max_shared);
    if (config->block[0])
        memcpy(geometry->block, config->block, sizeof geometry->block);
    else
        shape_block(limits.block, config->rank, config->size, geometry->block);
    unsigned threads = threads_in(geometry->block);
    if (threads > limits.max_threads)
        return refuse(call, NULL, "block_limit", "(II)", threads, limits.max_threads);
    return size_grid(call, geometry, limits.max_resident / threads);
}

static Variant *choose_variant(Call *call, Geometry *geometry) {
    Variant *general = &call->signature->variants[call->signature->variant_count - 1];
    for (Variant *variant = call->signature->variants; variant <= general; variant++) {
        if (!variant->cpu) variant->cpu = cubinet_cpu_find(variant->entry);
        if (!variant->cpu || !arguments_suit(call, variant)) continue;
        if (size_launch(call, variant, geometry) < 0) return NULL;
        if (grid_suits(geometry, variant)) return variant;
    }
    raise_object(policy("routing", "no_cpu_code", "(O)", call->kernel));
    return NULL;
}

static COLD int report(Call *call, cubinet_cpu_status status, const cubinet_cpu_fault *fault) {
    const uint32_t *thread = fault->thread, *block = fault->block;
    switch (status) {
    case CUBINET_CPU_RAISED:
        return raise_object(policy("messages.debugging", "raised_on_cpu", "(Oni(III)(III))",
                                   call->kernel, call->signature - call->kernel->signatures,
                                   fault->code, thread[0], thread[1], thread[2], block[0], block[1],
                                   block[2]));
    case CUBINET_CPU_DEADLOCK:
        return refuse(call, NULL, "deadlock", "((III)s)", block[0], block[1], block[2],
                      fault->detail);
    case CUBINET_CPU_INVALID: return refuse(call, NULL, "cpu_limit", "(s)", fault->detail);
    case CUBINET_CPU_NO_MEMORY: PyErr_NoMemory(); return -1;
    default: return -1; /* a signal's handler has raised */
    }
}

int launch_on_processor(Call *call) {
    if (check_host_alignment(call) < 0) return -1;
    Geometry geometry;
    Variant *variant = choose_variant(call, &geometry);
    char *buffer = variant ? pack_parameters(call) : NULL;
    cubinet_cpu_launch launch = {.shared = call->config.shared, .interrupted = interrupted};
    if (!buffer || !(launch.parameters = point_to_parameters(call, buffer))) return -1;
    memcpy(launch.grid, geometry.grid, sizeof launch.grid);
    memcpy(launch.block, geometry.block, sizeof launch.block);

    cubinet_cpu_fault fault = {0};
    launch.context = PyEval_SaveThread();
    cubinet_cpu_status status = cubinet_cpu_run(variant->cpu, &launch, &fault);
    PyEval_RestoreThread(launch.context);
    variant->launches++;
    return status == CUBINET_CPU_OK ? 0 : report(call, status, &fault);
}

PyObject *processor_limits(PyObject *Py_UNUSED(module), PyObject *entry) {
    const char *name = PyUnicode_AsUTF8AndSize(entry, NULL);
    if (!name) return NULL;
    const cubinet_cpu_kernel *kernel = cubinet_cpu_find(name);
    if (!kernel) return Py_NewRef(Py_None);
    cubinet_cpu_limits limits = cubinet_cpu_limits_of(kernel);
    return Py_BuildValue("(III)", limits.block, limits.max_threads, limits.static_shared);
}
