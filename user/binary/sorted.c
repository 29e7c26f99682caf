/* Arrays whose elements start with an address. GLib can only search for an exact match. */
#include "binary/internal.h"

size_t sorted__count_up_to(GArray *array, uint64_t address)
{
    size_t size = g_array_get_element_size(array), low = 0, high = array->len;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (*(const uint64_t *)(array->data + middle * size) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int sorted__compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}
