/* Recognises the few instructions that a loop's counter, or a copy's length, is made of. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What becomes of the one register that an instruction overwrites. Its source is what it reads. */
enum arithmetic {
    ARITHMETIC_OTHER,
    ARITHMETIC_ZERO,
    ARITHMETIC_POSITIVE, /* a small constant above zero */
    ARITHMETIC_COPY,     /* the source */
    ARITHMETIC_INCREASE, /* the source plus a small constant above zero */
};

enum arithmetic arithmetic__of(const uint8_t *code, size_t size);

/* The bytes that each turn of a repeated copy moves, or 0. `counter` is the set of its count's
 * register. */
unsigned arithmetic__repeated_copy(const uint8_t *code, size_t size, uint32_t *counter);
