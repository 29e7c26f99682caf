/* What every fuzzer shares. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

/* libFuzzer calls the first two, and provides the third. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* From 0 up to, but without, `limit`. The same state gives the same numbers. */
static inline size_t draw(unsigned *state, size_t limit)
{
    return limit ? (size_t)rand_r(state) % limit : 0;
}

/* The name of a file in memory, the same at each call. */
static inline const char *scratch_path(void)
{
    static char *path;

    return path ?: (path = g_strdup_printf("/proc/self/fd/%d", memfd_create("input", 0)));
}

/* Replaces the content of a file that the code under test opens by name. */
static inline FILE *rewrite(const char *path)
{
    FILE *file = fopen(path, "we");

    g_assert_nonnull(file);
    return file;
}
