/* Handles, the record of calls, injected faults and start-up. */
#define _GNU_SOURCE
#include "standin.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pid_t initialised_by;
static CUresult sticky;

/* ---- Handles. Slots are reused in turn, so a stale handle stays dead for a long time. ---- */

enum { SLOTS = 16384 };
static Object slots[SLOTS];
Object *live_objects;

Object *create(Kind kind, Object *context, Object *parent) {
    static unsigned long long last_id = 100; /* smaller numbers name default streams */
    static size_t slot;
    for (int tried = 0; slots[slot = (slot + 1) % SLOTS].kind != DEAD; tried++) {
        if (tried == SLOTS) {
            fputs("stand-in driver: out of handles, so something leaks them\n", stderr);
            abort();
        }
    }
    Object *object = memset(&slots[slot], 0, sizeof(Object));
    object->kind = kind;
    object->context = context;
    object->parent = parent;
    object->id = ++last_id;
    object->next = live_objects;
    return live_objects = object;
}

void destroy_contents(Object *owner) {
    for (Object *object = live_objects; object;) {
        if (object->context == owner || object->parent == owner) {
            destroy(object);
            object = live_objects;
        } else {
            object = object->next;
        }
    }
}

void destroy(Object *object) {
    if (object->kind == CONTEXT || object->kind == LIBRARY) destroy_contents(object);
    if (object->kind == LIBRARY) free_image(object->image);
    if (object->kind >= MEMORY && object->kind != REGISTERED) free(object->bytes);
    Object **link = &live_objects;
    while (*link != object) link = &(*link)->next;
    *link = object->next;
    object->kind = DEAD;
}

Object *lookup(const void *handle, Kind kind) {
    uintptr_t offset = (uintptr_t)handle - (uintptr_t)slots;
    if (offset >= sizeof slots || offset % sizeof(Object)) return NULL;
    Object *object = &slots[offset / sizeof(Object)];
    return object->kind == kind ? object : NULL;
}

EXPORTED int standin_live(Kind kind) {
    int count = 0;
    pthread_mutex_lock(&mutex);
    FOR_EACH(object) count += object->kind == kind;
    pthread_mutex_unlock(&mutex);
    return count;
}

/* ---- The record: one line of JSON for each call. ---- */

static char *record;
static size_t record_size, record_capacity, line_start;
static char misuse_seen[256], call_name[64];

void note(const char *format, ...) {
    if (!standin_machine.recording) return;
    if (record_capacity - record_size < 4096)
        record = realloc(record, record_capacity = 2 * record_capacity + 8192);
    va_list values;
    va_start(values, format);
    record_size += vsprintf(record + record_size, format, values);
    va_end(values);
}

CUresult misuse(const char *what) {
    snprintf(misuse_seen, sizeof misuse_seen, "%s: %s", call_name, what);
    return CUDA_ERROR_INVALID_HANDLE;
}

EXPORTED const char *standin_misuse(void) { return misuse_seen; }

/* The record from byte `offset` on. Call it while no other thread is in the driver. */
EXPORTED const char *standin_record(size_t offset) { return record ? record + offset : ""; }

/* ---- Faults ---- */

static struct {
    char call[64]; /* empty for any call */
    CUresult status;
    int skip, times, delay_ms;
} fault;

EXPORTED void standin_inject(const char *call, CUresult status, int skip, int times, int delay_ms) {
    snprintf(fault.call, sizeof fault.call, "%s", call);
    fault.status = status;
    fault.skip = skip;
    fault.times = times;
    fault.delay_ms = delay_ms;
    sticky = CUDA_SUCCESS;
}

static bool is_sticky(int status) {
    return status == 700 || status == 702 || status == 710 || (status >= 714 && status <= 719);
}

static bool fault_is_due(const char *call) {
    if (fault.times == 0 || (fault.call[0] && strcmp(fault.call, call) != 0)) return false;
    if (fault.skip-- > 0) return false;
    fault.times--;
    return true;
}

/* ---- The frame around each call, which holds the mutex. ---- */

CUresult begin(const char *symbol, Needs needs) {
    char call[sizeof call_name];
    snprintf(call, sizeof call, "%.*s", (int)strcspn(symbol, "_"), symbol);
    pthread_mutex_lock(&mutex);
    bool faulty = fault_is_due(call);
    if (faulty && fault.delay_ms) {
        pthread_mutex_unlock(&mutex);
        usleep(1000 * fault.delay_ms);
        pthread_mutex_lock(&mutex);
    }
    strcpy(call_name, call);
    line_start = record_size;
    note("{\"name\":\"%s\"", call);
    if (faulty && fault.status) {
        if (is_sticky(fault.status)) sticky = fault.status;
        note(",\"injected\":true");
        return fault.status;
    }
    if (needs == NOTHING) return CUDA_SUCCESS;
    if (initialised_by != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
    if (needs == DRIVER) return CUDA_SUCCESS;
    Object *context = current_context();
    if (!context) return CUDA_ERROR_INVALID_CONTEXT;
    if (context->kind != CONTEXT || !context->active) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    note(",\"context\":%llu,\"device\":%d", context->id, context->device);
    return sticky;
}

CUresult end(CUresult status) {
    note(",\"status\":%d}\n", status);
    pthread_mutex_unlock(&mutex);
    return status;
}

/* Ends a good launch and hands its record to the test, which may play the kernel's part. */
CUresult end_launch(void) {
    note(",\"status\":0}\n");
    bool wanted = standin_machine.recording && standin_machine.on_launch;
    char *line = wanted ? strdup(record + line_start) : NULL;
    pthread_mutex_unlock(&mutex);
    if (line) standin_machine.on_launch(line);
    free(line);
    return CUDA_SUCCESS;
}

/* ---- Start-up ---- */

CUresult cuInit(unsigned int flags) {
    BEGIN(NOTHING);
    REQUIRE(flags == 0, INVALID_VALUE);
    REQUIRE(standin_machine.device_count > 0, NO_DEVICE);
    REQUIRE(!initialised_by || initialised_by == getpid(), NOT_INITIALIZED); /* after a fork */
    initialised_by = getpid();
    return end(CUDA_SUCCESS);
}

/* Lets the child of a fork go on, so that a test can try many things from one state. */
EXPORTED void standin_adopt(void) { initialised_by = getpid(); }

CUresult cuDriverGetVersion(int *version) {
    BEGIN(NOTHING);
    *version = standin_machine.driver_version;
    return end(CUDA_SUCCESS);
}

EXPORTED CUresult cuProfilerStart(void) {
    BEGIN(CURRENT_CONTEXT);
    return end(CUDA_SUCCESS);
}

EXPORTED CUresult cuProfilerStop(void) {
    BEGIN(CURRENT_CONTEXT);
    return end(CUDA_SUCCESS);
}

/* NVRTC calls this in any libcuda.so.1 that it finds, without checking that it is there. */
CUresult cuGetExportTable(const void **table, const CUuuid *id) {
    (void)id;
    *table = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGetErrorName(CUresult status, const char **name) {
#define NAMED(error) \
    case CUDA_ERROR_##error: *name = "CUDA_ERROR_" #error; return CUDA_SUCCESS
    switch (status) {
        NAMED(INVALID_VALUE);
        NAMED(OUT_OF_MEMORY);
        NAMED(NOT_INITIALIZED);
        NAMED(DEINITIALIZED);
        NAMED(STUB_LIBRARY);
        NAMED(NO_DEVICE);
        NAMED(INVALID_DEVICE);
        NAMED(INVALID_IMAGE);
        NAMED(INVALID_CONTEXT);
        NAMED(NO_BINARY_FOR_GPU);
        NAMED(JIT_COMPILER_NOT_FOUND);
        NAMED(UNSUPPORTED_PTX_VERSION);
        NAMED(JIT_COMPILATION_DISABLED);
        NAMED(INVALID_HANDLE);
        NAMED(NOT_FOUND);
        NAMED(ILLEGAL_ADDRESS);
        NAMED(LAUNCH_OUT_OF_RESOURCES);
        NAMED(CONTEXT_IS_DESTROYED);
        NAMED(LAUNCH_FAILED);
        NAMED(COOPERATIVE_LAUNCH_TOO_LARGE);
        NAMED(NOT_SUPPORTED);
        NAMED(SYSTEM_DRIVER_MISMATCH);
        NAMED(STREAM_CAPTURE_UNSUPPORTED);
        NAMED(STREAM_CAPTURE_INVALIDATED);
        NAMED(STREAM_CAPTURE_ISOLATION);
        NAMED(STREAM_CAPTURE_IMPLICIT);
        NAMED(UNKNOWN);
    default: *name = NULL; return CUDA_ERROR_INVALID_VALUE; /* as for a code from the future */
    }
}

CUresult cuGetErrorString(CUresult status, const char **text) {
    CUresult result = cuGetErrorName(status, text);
    if (*text) *text += strlen("CUDA_ERROR_");
    return result;
}
