/* Where an output goes: a file that is replaced whole or not at all, or a stream. */
#pragma once

#include "base/error.h"
#include "output/format.h"

struct destination;

/* Makes sure that `path` can be written, and changes no file. "-" is standard output. */
struct destination *destination__open(const char *path, GError **error);
void destination__free(struct destination *destination);

/* Whether it is a file, as opposed to a pipe, a device or an inherited descriptor. */
bool destination__is_file(const struct destination *destination);
bool destination__is_terminal(const struct destination *destination);
/* What messages call it. */
const char *destination__name(const struct destination *destination);
/* The number of the inherited descriptor that it names, or -1. */
int destination__descriptor(const struct destination *destination);
/* Whether one would overwrite the other or be mixed into it. */
bool destination__clashes(const struct destination *a, const struct destination *b);

bool destination__write(struct destination *destination, format_writer *writer,
                        const struct views *views, GError **error);

/* The same for what is not one profile. */
typedef void any_writer(const void *subject, FILE *out);
bool destination__write_any(struct destination *destination, any_writer *writer,
                            const void *subject, GError **error);
