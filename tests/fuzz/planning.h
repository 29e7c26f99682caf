/* Takes an ELF file as far as it goes without a process: to its plan, and to each kind of patch. */
#pragma once

#include "elf_file.h"
#include "engine/hot/assembly.h"

#define MAX_NESTED_OPERATIONS 8

/* A wrong patch harms the target: each must cover whole instructions that nothing jumps between. */
static inline void check_patches(const struct binary *binary, const GArray *patches)
{
    uint64_t end = 0;

    for (unsigned i = 0; i < patches->len; i++) {
        const struct window *window = g_array_index(patches, struct patch, i).window;
        size_t room;

        g_assert_nonnull(binary__bytes(binary, window__address(window), &room));
        g_assert_cmpuint(window__size(window), <=, room);
        g_assert_cmpuint(window__size(window), >=, STUB_JUMP_SIZE);
        g_assert_cmpuint(window__address(window), >=, end);
        end = window__address(window) + window__size(window);
        for (uint32_t node = window->first + 1; node <= window->last; node++)
            g_assert_false(window->flow->nodes[node].entered);
    }
}

static inline void patch(const struct plan *plan, bool running)
{
    struct placement_options options = {.counters = true, .hooks = true, .running = running};
    struct placement *placement = placement__new(plan, options);
    struct stub_setup setup = {.address = STUB_REACH / 2, .rseq = running};
    struct assembly *assembly = assembly__new(plan->binary, placement, 0, setup);

    check_patches(plan->binary, assembly->patches);
    assembly__free(assembly);
    placement__free(placement);
}

static inline void plan_and_patch(const uint8_t *data, size_t size, const char *const *globs)
{
    struct binary *binary = binary__from_memory(data, size, "input", NULL);
    const struct operation *operations[MAX_NESTED_OPERATIONS];
    struct catalog *catalog;
    struct plan *plan;

    if (!binary)
        return;
    catalog = catalog__new(globs);
    plan = plan__new(catalog, binary);
    for (unsigned i = 0; i < plan->sites->len; i++) {
        const struct site *site = &g_array_index(plan->sites, struct site, i);

        g_assert_cmpuint(site->node, <, site->flow->count);
        g_assert_cmpuint(flow__find(site->flow, site->address), ==, site->node);
        plan__operations_at(plan, site->address, operations, G_N_ELEMENTS(operations));
    }
    patch(plan, false);
    patch(plan, true);
    g_array_unref(catalog__absences(catalog));
    plan__free(plan);
    catalog__free(catalog);
    binary__unref(binary);
}
