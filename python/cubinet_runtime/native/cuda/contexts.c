/* Making a context on the right device current, and putting the caller's back. */
#include "target.h"

#include <pthread.h>

#include "cpu/versions.h"

FIRST_VERSION(pthread_getspecific)
FIRST_VERSION(pthread_key_create)
FIRST_VERSION(pthread_setspecific)

/* Whether the thread had a context when we last looked. Asking for the id of none is an error,
 * which compute-sanitizer would report, so until then a launch first asks whether there is one. */
static pthread_key_t had_context; /* _Thread_local would need a newer glibc on ppc64le */

/* Another library may take a context away again, which costs one failing call and does no harm.
 * Under compute-sanitizer it would be a false report, so there every launch asks. */
static bool sanitized;

bool prepare_contexts(void) {
    static bool prepared;
    sanitized = getenv("NV_SANITIZER_INJECTION_PORT_BASE") != NULL;
    return prepared || (prepared = pthread_key_create(&had_context, NULL) == 0);
}

void doubt_context(void) { pthread_setspecific(had_context, NULL); }

static inline Status use_context(Launch *launch, unsigned long long id) {
    if ((launch->context = find_context(*launch->host->contexts, id))) return SUCCESS;
    return (launch->context = launch->host->meet_context(launch, id)) ? SUCCESS : FAULT_HOST;
}

static inline bool is_no_context(DriverStatus status) {
    return status == STATUS_INVALID_CONTEXT || status == STATUS_CONTEXT_DESTROYED;
}

static Status push(Launch *launch, DriverContext handle) {
    TRY(DRIVER(cuCtxPushCurrent_v2, handle));
    launch->entered++;
    return SUCCESS;
}

static Status enter_context(Launch *launch, DriverContext handle) {
    unsigned long long id;
    TRY(push(launch, handle));
    TRY(DRIVER(cuCtxGetId, NULL, &id));
    return use_context(launch, id);
}

static Status enter_primary(Launch *launch, int device) {
    Context *context = *launch->host->contexts;
    while (context && !(context->primary && context->device == device)) context = context->next;
    if (context) {
        /* We hold a reference, so the handle is valid; but a reset leaves it without a context. */
        unsigned long long id;
        DriverStatus status = driver.cuCtxGetId(context->handle, &id);
        if (status == 0 && id == context->id) {
            launch->context = context;
            return push(launch, context->handle);
        }
        if (!is_no_context(status)) TRY(check_driver(launch, "cuCtxGetId", status));
        context->primary = false;
    }
    DriverContext handle = launch->host->retain_primary(device);
    TRY(handle ? enter_context(launch, handle) : FAULT_HOST);
    launch->context->primary = true;
    return SUCCESS;
}

/* The launch's context stays NULL if the thread has none. */
static inline Status use_current(Launch *launch) {
    if (UNLIKELY(!pthread_getspecific(had_context))) {
        DriverContext handle;
        TRY(DRIVER(cuCtxGetCurrent, &handle));
        if (!handle) return SUCCESS;
        if (!sanitized) pthread_setspecific(had_context, handle);
    }
    unsigned long long id;
    DriverStatus status = driver.cuCtxGetId(NULL, &id);
    if (!UNLIKELY(status)) return use_context(launch, id);
    doubt_context();
    return is_no_context(status) ? SUCCESS : check_driver(launch, "cuCtxGetId", status);
}

/* Keep the current context if it is on `device`, else push that device's primary context. */
Status enter_device(Launch *launch, int device) {
    TRY(use_current(launch));
    if (launch->context && (device == launch->context->device || device == ANY_DEVICE))
        return SUCCESS;
    return enter_primary(launch, device == ANY_DEVICE ? 0 : device);
}

/* Drivers before CUDA 13 may decline to say for a green context's stream. That leaves `owner` as
 * it is, and the driver refuses whatever then does not suit the stream. */
Status find_owner(Launch *launch, DriverStream stream, DriverContext *owner) {
    DriverContext found;
    DriverStatus status = driver.cuStreamGetCtx(stream, &found);
    if (!status) *owner = found;
    return status == STATUS_NOT_SUPPORTED && *owner
               ? SUCCESS
               : check_driver(launch, "cuStreamGetCtx", status);
}

/* Push the stream's context, unless it is current. */
Status enter_context_of(Launch *launch, DriverStream stream) {
    if (!launch->context) TRY(use_current(launch));
    DriverContext current = launch->context ? launch->context->handle : NULL, owner = current;
    TRY(find_owner(launch, stream, &owner));
    return owner == current ? SUCCESS : enter_context(launch, owner);
}

Status leave_contexts(Launch *launch) {
    Status status = SUCCESS;
    DriverContext popped;
    doubt_context();
    for (; launch->entered > 0; launch->entered--) ATTEMPT(cuCtxPopCurrent_v2, &popped);
    return status;
}
