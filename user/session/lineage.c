/* The descendants of one process, as a bit for each PID, so that no exit need be seen. */
#include "session/lineage.h"

#include <glib.h>

/* PID_MAX_LIMIT. Only the pages that are written take memory. */
#define PID_LIMIT (4 << 20)

struct lineage {
    unsigned char bits[PID_LIMIT / CHAR_BIT];
};

static void set(struct lineage *lineage, pid_t pid, bool value)
{
    if (pid > 0 && pid < PID_LIMIT && lineage__has(lineage, pid) != value)
        lineage->bits[pid / CHAR_BIT] ^= 1U << pid % CHAR_BIT;
}

struct lineage *lineage__new(pid_t ancestor)
{
    struct lineage *lineage = g_new0(struct lineage, 1);

    set(lineage, ancestor, true);
    return lineage;
}

void lineage__free(struct lineage *lineage)
{
    g_free(lineage);
}

void lineage__fork(struct lineage *lineage, pid_t parent, pid_t child)
{
    set(lineage, child, lineage__has(lineage, parent));
}

bool lineage__has(const struct lineage *lineage, pid_t pid)
{
    return lineage && pid > 0 && pid < PID_LIMIT &&
           lineage->bits[pid / CHAR_BIT] & 1U << pid % CHAR_BIT;
}
