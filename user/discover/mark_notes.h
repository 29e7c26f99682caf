/* The marks that include/aeprof/profile.h leaves in a binary, as its notes list them. */
#pragma once

#include "aeprof/profile.h"
#include "binary/binary.h"

#define MARK_MAX_NAME 255

struct mark {
    uint64_t address; /* any number: nothing has been checked against the code */
    uint32_t pair;    /* the same for a start and its ends */
    enum aeprof_mark_type type;
    const char *name; /* of at most MARK_MAX_NAME bytes, and empty for a start */
};

/* An array of struct mark, by address, with no two equal. `names` keeps their names. */
GArray *mark_notes__read(const struct binary *binary, GStringChunk *names);
/* Appends the marks of one note segment, which is loaded at `address`. */
void mark_notes__parse(const uint8_t *bytes, size_t size, uint64_t address, GArray *marks,
                       GStringChunk *names);
