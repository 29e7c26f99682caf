/* Whatever `diff` and `report --trend` are given: a recording, a compact line or a CSV. */
#pragma once

#include "base/error.h"
#include "model/digest.h"

struct source {
    struct digest *digest;
    struct profile *profile; /* only of a recording */
};

/* `operand` is a file, or a compact line itself. A damaged recording is an error. */
bool source__read(struct source *source, const char *operand, GError **error);
void source__clear(struct source *source);
