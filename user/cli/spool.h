/* Keeps what a launched command prints while the live view has the terminal. */
#pragma once

#include "base/error.h"

struct spool;

/*
 * Until spool__restore, those of our standard streams that are terminals lead to the spool, or for
 * input to /dev/null. A command that is started meanwhile inherits them so.
 */
struct spool *spool__new(int terminal, GError **error);
void spool__restore(struct spool *spool);
/* Prints the rest. If the command is `still_running`, the file stays, and this says where. */
void spool__free(struct spool *spool, bool still_running);

/* The last line so far, not yet made printable. The caller frees it. */
char *spool__last_line(const struct spool *spool);
/* Prints all so far, and from now on what comes, from GLib's default main context. */
void spool__release(struct spool *spool);
