/* Libraries and what is in them. A library's code is checked when a context first uses it. */
#include "standin.h"

#include <string.h>

static CUresult get_entry(Object **found, Kind kind, Object *owner, const char *name) {
    Object *context = kind == FUNCTION ? current_context() : NULL;
    FOR_EACH(object) {
        if (object->kind == kind && object->parent == owner && object->context == context &&
            strcmp(object->entry->name, name) == 0) {
            *found = object;
            return CUDA_SUCCESS;
        }
    }
    const Image *image = owner->image;
    CUresult status = context ? check_image(image, context->device) : CUDA_SUCCESS;
    if (status) return status;
    for (const Entry *entry = image->entries; entry < image->entries + image->entry_count;
         entry++) {
        if (strcmp(entry->name, name) != 0) continue;
        *found = create(kind, context, owner);
        (*found)->entry = entry;
        (*found)->max_dynamic = 48 * 1024 - entry->shared;
        (*found)->carveout = -1;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

static CUresult get_global(CUdeviceptr *address, size_t *size, Object *owner, const char *name) {
    for (int index = 0; index < owner->image->global_count; index++) {
        const Global *global = &owner->image->globals[index];
        if (strcmp(global->name, name) != 0) continue;
        Object *found = NULL;
        FOR_EACH(object) {
            if (object->kind == GLOBAL && object->global == global &&
                object->context == current_context())
                found = object;
        }
        if (!found) {
            found = allocate(GLOBAL, global->size, owner);
            found->global = global;
            memset(found->bytes, 0, found->size);
        }
        if (address) *address = (CUdeviceptr)found->bytes;
        if (size) *size = found->size;
        note(",\"global\":\"%s\",\"address\":%llu", name, (CUdeviceptr)found->bytes);
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *bytes, CUjit_option *jit_options,
                           void **jit_values, unsigned int jit_count, CUlibraryOption *options,
                           void **values, unsigned int count) {
    BEGIN(DRIVER);
    FORBID((jit_count && !(jit_options && jit_values)) || (count && !(options && values)),
           "options are counted but not given");
    Image *image = read_image(bytes);
    REQUIRE(image, INVALID_IMAGE);
    note(",\"image\":\"%s_%d\"", image->ptx ? "compute" : "sm", image->capability);
    Object *loaded = create(LIBRARY, NULL, NULL);
    loaded->image = image;
    *library = (CUlibrary)loaded;
    return end(CUDA_SUCCESS);
}

CUresult cuLibraryUnload(CUlibrary handle) {
    BEGIN(DRIVER);
    FIND(library, handle, LIBRARY);
    TRY(unsafe_in_capture());
    destroy(library);
    return end(CUDA_SUCCESS);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary handle, const char *name) {
    BEGIN(DRIVER);
    FIND(library, handle, LIBRARY);
    return end(get_entry((Object **)kernel, KERNEL, library, name));
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel handle) {
    BEGIN(CURRENT_CONTEXT);
    FIND(kernel, handle, KERNEL);
    return end(get_entry((Object **)function, FUNCTION, kernel->parent, kernel->entry->name));
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary handle,
                            const char *name) {
    BEGIN(CURRENT_CONTEXT);
    FIND(library, handle, LIBRARY);
    return end(get_global(address, size, library, name));
}
