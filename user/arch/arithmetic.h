/* Recognises the few instructions that a loop's counter is made of. */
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
