/* Two bits for each possible PID. */
#include "target/lineage.h"

#include <glib.h>
#include <stdbool.h>

/* The kernel's PID_MAX_LIMIT. */
#define MAX_PIDS (4U << 20)

struct lineage {
    guint8 pairs[MAX_PIDS / 4];
};

struct lineage *lineage__new(void)
{
    return g_new0(struct lineage, 1);
}

void lineage__free(struct lineage *lineage)
{
    g_free(lineage);
}

enum membership lineage__get(const struct lineage *lineage, pid_t pid)
{
    return (unsigned)pid < MAX_PIDS ? lineage->pairs[pid / 4] >> pid % 4 * 2 & 3 : MEMBER_NOT;
}

void lineage__set(struct lineage *lineage, pid_t pid, enum membership membership)
{
    if ((unsigned)pid < MAX_PIDS && lineage__get(lineage, pid) != membership)
        lineage->pairs[pid / 4] ^= (lineage__get(lineage, pid) ^ membership) << pid % 4 * 2;
}

void lineage__fork(struct lineage *lineage, pid_t parent, pid_t child)
{
    bool inherits = lineage__get(lineage, parent) == MEMBER_WITH_CHILDREN;

    lineage__set(lineage, child, inherits ? MEMBER_WITH_CHILDREN : MEMBER_NOT);
}
