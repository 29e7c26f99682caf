/* A placement turned into code for one process: a block of stubs, and the patches that lead there.
 */
#pragma once

#include "engine/hot/placement.h"

struct patch {
    const struct window *window;
    size_t stub; /* its offset in the block */
};

/* A thread at `offset` in the block has just run the program's own code, and is as if at `address`.
 */
struct resumption {
    uint64_t offset;
    uint64_t address;
};

struct assembly {
    GByteArray *code;
    GArray *patches;     /* struct patch */
    GArray *resumptions; /* struct resumption, by offset */
};

/* Only `code` depends on the addresses in `setup`. */
struct assembly *assembly__new(const struct binary *binary, const struct placement *placement,
                               unsigned first_counter, struct stub_setup setup);
void assembly__free(struct assembly *assembly);

/* False where a sample at `offset` is the cost of a stub. */
bool assembly__original_address(const struct assembly *assembly, size_t offset, uint64_t *address);
