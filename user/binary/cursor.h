/* Reads the numbers of DWARF's byte codes, and never past the end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool overrun; /* it has read zeros in place of bytes that are not there */
};

static inline bool cursor__has_more(const struct cursor *cursor)
{
    return !cursor->overrun && cursor->at < cursor->end;
}

/* Returns where the bytes begin, or NULL. */
static inline const uint8_t *cursor__skip(struct cursor *cursor, uint64_t size)
{
    cursor->overrun |= cursor->at > cursor->end || size > (uint64_t)(cursor->end - cursor->at);
    if (cursor->overrun)
        return NULL;
    cursor->at += size;
    return cursor->at - size;
}

static inline uint64_t cursor__unsigned(struct cursor *cursor, unsigned size)
{
    const uint8_t *bytes = cursor__skip(cursor, size);
    uint64_t value = 0;

    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint64_t cursor__extend_sign(uint64_t value, unsigned bits)
{
    return bits && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

static inline uint64_t cursor__signed(struct cursor *cursor, unsigned size)
{
    return cursor__extend_sign(cursor__unsigned(cursor, size), 8 * size);
}

/* A signed number comes in two's complement, so that arithmetic on it cannot overflow. */
static inline uint64_t cursor__leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0, byte = 0x80;
    unsigned bits = 0;

    for (; byte & 0x80 && bits < 64; bits += 7) {
        byte = cursor__unsigned(cursor, 1);
        value |= (byte & 0x7f) << bits;
    }
    return is_signed ? cursor__extend_sign(value, bits) : value;
}
