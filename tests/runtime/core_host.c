/* A host with no Python: it launches fill(out, value) through the core and a target that prints. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/launch.h"

enum { INT32 = ELEMENT(0, 32), INT64 = ELEMENT(0, 64) };

static Node nodes[] = {
    {.kind = NODE_ARRAY, .size = 1, .alignment = 4, .layout = 'C', .written = 1, .element = INT32},
    {.kind = NODE_INT, .size = 4, .element = INT32},
};
static Parameter parameters[] = {
    {0, PART_DATA, 0, 0, 0}, {0, PART_EXTENT, 0, 8, 0}, {1, PART_VALUE, 0, 16, 0}};
static Parameter asked[] = {{-1, PART_GRID, 0, 20, 0}, {-1, PART_BLOCK, 0, 24, 0}};
static Condition aligned = {.kind = IF_ALIGNED, .bytes = 16};
static Variant variants[] = {
    {.entry = "absent", .buffer_size = 20},
    {.entry = "wide",
     .conditions = &aligned,
     .condition_count = 1,
     .parameters = asked,
     .parameter_count = 2,
     .buffer_size = 28,
     .mapping = {{32, 1, 1}, {0, 1, 2}, {4, 1, 1}}},
    {.entry = "general", .buffer_size = 20},
};
static Signature signature = {.nodes = nodes,
                              .parameters = parameters,
                              .variants = variants,
                              .node_count = 2,
                              .parameter_count = 3,
                              .variant_count = 3};
static Extent extent = {0};
static const Plan plan = {.signatures = &signature,
                          .extents = &extent,
                          .argument_count = 2,
                          .signature_count = 1,
                          .extent_count = 1,
                          .symbol_count = 1,
                          .max_nodes = 2,
                          .over_count = 1};

static Status enter(Launch *launch) {
    (void)launch;
    return SUCCESS;
}

static Status load(Launch *launch, const Variant *variant, Function *function) {
    (void)launch;
    function->handle = strcmp(variant->entry, "absent") ? variant->entry : NULL;
    function->max_threads = function->max_asked = 512;
    return SUCCESS;
}

static Status best_threads(Launch *launch, unsigned *threads) {
    *threads = launch->function->max_asked / 2;
    return SUCCESS;
}

static Status start(Launch *launch, char *buffer, void **addresses) {
    assert(!addresses);
    printf("%s[%u, %u]", launch->variant->entry, launch->real.grid[0], launch->real.block[0]);
    for (int32_t at = 0, word; at < launch->variant->buffer_size; at += 4) {
        memcpy(&word, buffer + at, sizeof word);
        printf(" %d", word);
    }
    return SUCCESS;
}

static const Target printer = {
    .enter = enter, .load = load, .best_threads = best_threads, .start = start};

static Status run(Launch *launch) {
    list_array(launch, &launch->values[0]);
    TRY(measure(launch, &launch->values[0], false));
    TRY(choose_signature(launch));
    TRY(check_arguments(launch));
    if (is_empty(launch)) return SUCCESS;
    TRY(enter_target(launch, &printer));
    TRY(choose_variant(launch));
    return start_variant(launch);
}

/* With `block` 0, the launch is sized from the array. */
static Status fill(uint64_t address, int64_t count, uint64_t number, unsigned block) {
    static const Host host = {0};
    int64_t stride;
    Value values[] = {
        {.element = INT32,
         .array = {.data = address, .itemsize = 4, .shape = &count, .strides = &stride, .ndim = 1}},
        {.element = INT64, .kind = VALUE_INT, .position = 1, .integer = {.bits = number}},
    };
    Config config = {
        .size = {1, 1, 1}, .block = {block, 1, 1}, .rank = !!block, .explicit_grid = block};
    Launch launch;
    begin_launch(&launch, &host, &plan, &config);
    launch.values = values;
    Status status = run(&launch);
    if (status == FAULT_MISALIGNED || status == FAULT_BLOCK_LIMIT)
        printf("%s: %" PRIu64 " %" PRIu64, launch.fault.value == values ? "out" : "launch",
               launch.fault.numbers[0], launch.fault.numbers[1]);
    puts(status ? " refused" : " done");
    assert(leave_target(&launch) == SUCCESS);
    end_launch(&launch);
    return status;
}

int main(void) {
    assert(fill(4096, 1000, 7, 0) == SUCCESS);
    assert(fill(4100, 1000, 7, 0) == SUCCESS);
    assert(fill(4096, 1000, 7, 300) == SUCCESS);
    assert(fill(4096, 0, 7, 0) == SUCCESS);
    assert(fill(4098, 1000, 7, 0) == FAULT_MISALIGNED);
    assert(fill(4096, 1000, 7, 1024) == FAULT_BLOCK_LIMIT);
    assert(fill(4096, 1000, UINT64_C(1) << 40, 0) == FAULT_NO_SIGNATURE);
    for (int i = 0; i < signature.variant_count; i++) unload_variant(&variants[i]);
}
