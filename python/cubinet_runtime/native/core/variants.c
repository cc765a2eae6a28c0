/* Choosing the first variant that can take a launch, and sizing the launch for it. */
#include "launch.h"

static inline Function *find_function(const Variant *variant, const struct Context *context) {
    Function *function = variant->functions;
    while (function && function->context != context) function = function->next;
    return function;
}

static COLD Status load_function(Launch *launch, Variant *variant) {
    Function loaded = {.context = launch->context};
    TRY(launch->target->load(launch, variant, &loaded));
    /* Loading lets go of the lock, so another thread may have got there meanwhile. */
    if ((launch->function = find_function(variant, launch->context))) return SUCCESS;
    if (!(launch->function = malloc(sizeof loaded))) return FAULT_NO_MEMORY;
    loaded.next = variant->functions;
    *launch->function = loaded;
    variant->functions = launch->function;
    return SUCCESS;
}

void unload_variant(Variant *variant) {
    while (variant->functions) {
        Function *function = variant->functions;
        variant->functions = function->next;
        free(function);
    }
}

/* A launch that one block can hold keeps it, and so does one that small blocks could not cover. */
static unsigned automatic_limit(const Launch *launch) {
    const Function *function = launch->function;
    const uint64_t *size = launch->config.size;
    bool coverable = size[0] <= MAX_GRID_X && size[1] <= MAX_GRID_YZ && size[2] <= MAX_GRID_YZ;
    bool large = coverable && size[0] * size[1] * size[2] > MAX_THREADS;
    return large && function->max_large && !launch->config.shared ? function->max_large
                                                                  : function->max_asked;
}

/* The size of an automatic block. */
static Status best_threads(Launch *launch, unsigned *threads) {
    Function *function = launch->function;
    unsigned shared = launch->config.shared, limit = automatic_limit(launch);
    for (int i = 0; i < OCCUPANCIES; i++)
        if (function->occupancy[i].shared == shared && function->occupancy[i].limit == limit &&
            (*threads = function->occupancy[i].threads))
            return SUCCESS;
    *threads = limit;
    TRY(launch->target->best_threads(launch, threads));
    if (!*threads) return FAIL(launch, FAULT_NOTHING_FITS, .numbers = {shared});
    unsigned turn = function->occupancy_turn++ % OCCUPANCIES;
    function->occupancy[turn].shared = shared;
    function->occupancy[turn].limit = limit;
    function->occupancy[turn].threads = *threads;
    return SUCCESS;
}

/* Load the variant, and allow it the launch's dynamic shared memory. */
static inline Status prepare_function(Launch *launch, Variant *variant) {
    const Config *config = &launch->config;
    launch->function = find_function(variant, launch->context);
    if (UNLIKELY(!launch->function)) TRY(load_function(launch, variant));
    Function *function = launch->function;
    if (UNLIKELY(!function->handle)) return FAULT_NO_IMAGE;

    if (UNLIKELY(config->shared > function->granted_shared)) {
        if (config->shared > function->max_shared)
            return FAIL(launch, FAULT_SHARED_LIMIT,
                        .numbers = {config->shared, function->max_shared});
        TRY(launch->target->grant_shared(launch));
        function->granted_shared = config->shared;
    }
    return SUCCESS;
}

/* Load the variant, and settle the asked grid and block within its limits. */
static Status size_launch(Launch *launch, Variant *variant) {
    TRY(prepare_function(launch, variant));
    const Config *config = &launch->config;
    const Function *function = launch->function;
    unsigned threads, *block = launch->asked.block;
    if (config->block[0]) {
        memcpy(block, config->block, sizeof config->block);
        if (UNLIKELY((threads = threads_in(block)) > function->max_asked))
            return FAIL(launch, FAULT_BLOCK_LIMIT, .numbers = {threads, function->max_asked});
    } else {
        TRY(best_threads(launch, &threads));
        shape_block(threads, config->rank, config->size, block);
    }

    if (!launch->signature->cooperative) return size_grid(launch, 0);
    uint64_t max_blocks;
    TRY(launch->target->resident_blocks(launch, threads_in(block), &max_blocks));
    if (!max_blocks) return FAIL(launch, FAULT_NOTHING_FITS, .numbers = {config->shared});
    return size_grid(launch, max_blocks);
}

/* Choose a variant with a mapping, if it suits the asked launch. FAULT_NO_IMAGE says that it does
 * not. The cheap tests come first, so a launch that is too small does not even load it. */
static Status try_mapping(Launch *launch, Variant *variant) {
    Geometry real;
    if (!map_threads(launch, &variant->mapping, &real) || !grid_suits(&launch->asked, variant) ||
        !arguments_suit(launch, variant))
        return FAULT_NO_IMAGE;
    TRY(prepare_function(launch, variant));
    if (threads_in(real.block) > launch->function->max_threads ||
        threads_in(launch->asked.block) > launch->function->max_asked)
        return FAULT_NO_IMAGE;
    launch->variant = variant;
    launch->real = real;
    return SUCCESS;
}

/* An automatic block comes from the first variant without a mapping that suits, so that a mapping
 * never changes which threads run. Only then can those from `first` on be tried. */
static Status try_earlier_mappings(Launch *launch, Variant *first) {
    Function *unmapped = launch->function;
    for (Variant *variant = first; variant != launch->variant; variant++) {
        Status status = variant->mapping.block[0] ? try_mapping(launch, variant) : FAULT_NO_IMAGE;
        if (status < FAULT_NO_IMAGE) return status;
    }
    launch->function = unmapped;
    return SUCCESS;
}

Status choose_variant(Launch *launch) {
    const Signature *signature = launch->signature;
    Variant *variant = signature->variants, *general = variant + signature->variant_count - 1;
    if (launch->any_on_host) TRY(check_host_alignment(launch));
    /* A lighter variant may fit more blocks, but what is accepted must not depend on the data. */
    if (UNLIKELY(signature->cooperative) && launch->config.explicit_grid)
        TRY(size_launch(launch, general));
    for (Variant *postponed = NULL;; variant++) {
        if (variant->mapping.block[0]) {
            if (launch->config.block[0]) {
                memcpy(launch->asked.block, launch->config.block, sizeof launch->asked.block);
                Status status = size_grid(launch, 0);
                if (!status) status = try_mapping(launch, variant);
                if (status < FAULT_NO_IMAGE) return status;
            } else if (!postponed) {
                postponed = variant;
            }
            continue;
        }
        if (variant != general && !arguments_suit(launch, variant)) continue;
        Status status = size_launch(launch, variant);
        if (UNLIKELY(status) && (variant == general || status < FAULT_NO_IMAGE)) return status;
        if (status || !grid_suits(&launch->asked, variant)) continue;
        launch->variant = variant;
        launch->real = launch->asked;
        return postponed ? try_earlier_mappings(launch, postponed) : SUCCESS;
    }
}
