/* Searches and sorts arrays whose elements begin with a uint64_t address. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline int sorted__compare(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

/* The index of the first element at or above `address`; `count` if there is none. */
static inline size_t sorted__first_from(const void *elements, size_t count, size_t size,
                                        uint64_t address)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = low + (count - low) / 2;

        if (*(const uint64_t *)((const char *)elements + middle * size) < address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
