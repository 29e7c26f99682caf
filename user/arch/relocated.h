/* Compares code that was linked at different addresses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A copy of one function's code. */
struct relocatable {
    uint8_t *code;
    size_t size;
    uint64_t address;
    /* In a file with fixed addresses, the constants from `low` up to `high` are addresses. */
    uint64_t low, high;
};

/*
 * Zeroes the fields that hold an address outside the function, and passes each such address to
 * `found`. False if the bytes are not all instructions.
 */
bool relocatable__blank(const struct relocatable *function,
                        void (*found)(void *context, uint64_t address), void *context);
