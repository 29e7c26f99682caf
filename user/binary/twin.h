/* Pairs the functions of a binary with those of its twin: another build of it, with debug info. */
#pragma once

#include "binary/binary.h"

/* A function that is the same in both, seen from one of them. */
struct twin_piece {
    struct address_range range;
    uint64_t shift; /* what to add to get the other's address */
};

struct twin {
    GArray *from_twin, *to_twin; /* struct twin_piece, by address */
    GHashTable *data;            /* the addresses that the paired code uses, by the twin's */
    GPtrArray *differing;        /* the names of the binary's functions that have no pair */
    GPtrArray *leftovers;        /* where those are only addresses, the same of the twin */
    uint64_t paired_bytes;
    bool may_hide_operations; /* a differing function has code that could be a queue operation */
};

/* NULL unless most of the code of `binary` is in `file`. */
struct twin *twin__new(struct binary *binary, struct binary *file);
void twin__free(struct twin *twin);

/* Moves `address` by one of the two tables of pieces. False if it is in no paired function. */
bool twin__move(GArray *pieces, uint64_t *address);
/* Appends the paired parts of a range of the twin as the binary's. Returns whether that is all. */
bool twin__append_range(const struct twin *twin, struct address_range range, GArray *ranges);
/* Moves a symbol of the twin to where the binary has it, if that is known. */
bool twin__move_symbol(const struct twin *twin, struct symbol *symbol);
