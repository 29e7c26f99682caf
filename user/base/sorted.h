/* Searches and sorts arrays whose elements begin with a uint64_t address. */
#pragma once

#include <glib.h>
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

/* How many elements start at or before `address`. */
static inline size_t sorted__count_up_to(GArray *array, uint64_t address)
{
    if (address == UINT64_MAX)
        return array->len;
    return sorted__first_from(array->data, array->len, g_array_get_element_size(array),
                              address + 1);
}
