/* Jumps from one function into the middle of another, as assembly code makes: mempcpy into memcpy.
 */
#pragma once

#include "binary/binary.h"

struct jump {
    uint64_t target, source;
};

/* The long jumps that seem to leave their function: struct jump, by target. */
GArray *jumps__index(struct binary *binary);

/* Appends the jumps, long and short, that lead from outside into [start, end), but not to `start`.
 */
void jumps__into(struct binary *binary, const GArray *index, uint64_t start, uint64_t end,
                 GArray *out);
