/* Builds small profiles by hand, for the tests of the model and the outputs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/views.h"

/* Two cores at 2 GHz, for 2 s, with a sample each millisecond. */
static inline struct profile *new_profile(void)
{
    struct profile *profile = profile__new(2);

    profile->seconds = 2;
    profile->cycles_per_ns = 2;
    profile->sample_period_ns = profile->sample_weight_ns = 1e6;
    return profile;
}

/* An operation that ran on core 1 only. */
static inline struct operation_profile *add_operation(struct profile *profile, const char *name,
                                                      enum operation_role role, struct figure count,
                                                      struct figure cycles)
{
    struct operation_profile *operation = profile__add_operation(profile, name, name, role);

    operation->total = operation->cores[1] = (struct measures){.count = count, .cycles = cycles};
    operation->can_miss = role == ROLE_MESSAGE || role == ROLE_QUEUE;
    return operation;
}

static inline uint32_t add_thread(struct profile *profile, const char *name)
{
    struct thread thread = {.name = profile__text(profile, name)};

    return g_array_append_val(profile->threads, thread)->len - 1;
}

/* A whole stack of frames that the caller fills in. */
static inline struct stack *add_frames(struct profile *profile, uint32_t thread, uint32_t depth,
                                       uint64_t samples)
{
    struct stack stack = {.thread = thread,
                          .samples = samples,
                          .whole = true,
                          .depth = depth,
                          .frames = g_new0(uint32_t, depth)};

    g_array_append_val(profile->stacks, stack);
    return &g_array_index(profile->stacks, struct stack, profile->stacks->len - 1);
}

/* `names` are set apart by spaces, root first. Each call gives its frames new line numbers. */
static inline struct stack *add_stack(struct profile *profile, uint32_t thread, const char *names,
                                      uint64_t samples)
{
    g_auto(GStrv) list = g_strsplit(names, " ", -1);
    struct stack *stack = add_frames(profile, thread, g_strv_length(list), samples);

    for (uint32_t i = 0; i < stack->depth; i++) {
        struct frame frame = {.name = list[i],
                              .line = profile->stacks->len,
                              .inlined = g_str_has_prefix(list[i], "inline"),
                              .kernel = g_str_has_prefix(list[i], "sys")};

        stack->frames[i] = profile__add_frame(profile, &frame);
    }
    return stack;
}
