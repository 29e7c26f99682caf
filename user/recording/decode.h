/* Fills a profile from the parts of a recording, trusting none of them. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "model/profile.h"

/* What a recording may unfold to, as text and as the model. */
#define RECORDING_MAX_BYTES (2ULL << 30)

struct decoder {
    struct profile *profile;
    uint64_t text_bytes; /* of the parts so far, which the caller adds up */
    uint64_t bytes;      /* of the model so far */
    GError *error;       /* the first; after one, the profile is only fit to be freed */
};

/* The first part sets every field, to its default if need be. Later ones only add to lists. */
void decoder__add(struct decoder *decoder, const json_t *part, bool first);
/* Checks what the parts say of each other, such as indexes. */
void decoder__finish(struct decoder *decoder);
