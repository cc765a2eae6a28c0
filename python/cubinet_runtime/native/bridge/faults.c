/* Turning the core's statuses into exceptions, which Python words. */
#include "bridge.h"

int driver_failed(const char *name, DriverStatus status) {
    return raise_object(policy("errors", "from_status", "(sI)", name, status));
}

/* FAULT_READ_ONLY is the reason "read_only". */
static void name_reason(Status status, char reason[32]) {
    const char *name = Status_members;
    for (unsigned i = 0; i < status; i++) name = strstr(name, "FAULT_") + strlen("FAULT_");
    for (; *name && *name != ','; name++) *reason++ = *name == '_' ? '_' : *name - 'A' + 'a';
    *reason = '\0';
}

int raise_fault(Call *call, Status status) {
    const Launch *launch = &call->launch;
    const Fault *fault = &launch->fault;
    Kernel *kernel = call->kernel;
    unsigned long long n[7];
    memcpy(n, fault->numbers, sizeof n);
    char reason[32];
    name_reason(status, reason);
    switch (status) {
    case FAULT_HOST: return -1;
    case FAULT_NO_MEMORY: PyErr_NoMemory(); return -1;
    case FAULT_DRIVER: return driver_failed(fault->text, (DriverStatus)n[0]);
    case FAULT_NO_IMAGE: /* on a GPU, loading has raised instead */
        return raise_object(policy("routing", "no_cpu_code", "(O)", kernel));
    case FAULT_MIXED_DEVICES:
        return raise_object(policy("messages.refusals", reason, "(ONiNi)", kernel,
                                   place_of(fault->other), fault->other->array.device,
                                   place_of(fault->value), fault->value->array.device));
    case FAULT_WRONG_EXTENT:
        return raise_object(
            policy("messages.refusals", reason, "(OLLLL)", kernel, n[0], n[1], n[2], n[3]));
    case FAULT_WRONG_BATCH: {
        const Leading *own = &launch->leading[n[0]], *other = &launch->leading[n[1]];
        return raise_object(policy("messages.refusals", reason, "(ONNNN)", kernel,
                                   place_of(fault->value), tuple_of(own->shape, own->count),
                                   place_of(fault->other), tuple_of(other->shape, other->count)));
    }
    case FAULT_NO_EXTENT:
        return raise_object(policy("messages.refusals", reason, "(OK)", kernel, n[0]));
    case FAULT_RAISED:
        return raise_object(policy("messages.debugging", "raised_on_cpu", "(OnL(KKK)(KKK))", kernel,
                                   launch->signature - launch->plan->signatures, n[6], n[3], n[4],
                                   n[5], n[0], n[1], n[2]));
    case FAULT_CPU_LIMIT: return refuse(call, NULL, reason, "(s)", fault->text);
    case FAULT_DEADLOCK:
        return refuse(call, NULL, reason, "((KKK)s)", n[0], n[1], n[2], fault->text);
    case FAULT_AUTOMATIC_GRID:
        return refuse(call, NULL, reason, "(KCKK)", n[0], 'x' + (int)n[1], n[2], n[3]);
    case FAULT_COOPERATIVE_GRID:
        return refuse(call, NULL, reason, "((KKK)KK)", n[0], n[1], n[2], n[3], n[4]);
    default: return refuse(call, fault->value, reason, "(KK)", n[0], n[1]);
    }
}
