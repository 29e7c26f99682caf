/* Work of a steady cost, for the small workloads. */
#pragma once

#include <stdint.h>

/* Each multiplication waits for the one before, so a link costs three core cycles. */
static inline __attribute__((always_inline)) uint64_t chain(uint64_t value, uint64_t links)
{
    for (uint64_t i = 0; i < links; i++) {
        value *= 0x9e3779b97f4a7c15U;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}

/* Keeps a function whole and under its own name: not inlined, cloned or merged with an equal. */
#ifdef __clang__
#define OPAQUE __attribute__((noinline, used))
#else
#define OPAQUE __attribute__((noipa))
#endif

/* Keeps the call before it from becoming a jump, which would take its frame off the stack. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

/* Gives a function a push, which uprobes emulate. What a single step costs depends on the host. */
#define CHEAP_TO_PROBE() __asm__ volatile("" ::: "rbx")
