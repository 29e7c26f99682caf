/* Two bits for each possible PID. */
#include "engine/sampler/members.h"

#include <glib.h>
#include <stdbool.h>

/* The kernel's PID_MAX_LIMIT. */
#define MAX_PIDS (4U << 20)

struct members {
    guint8 pairs[MAX_PIDS / 4];
};

struct members *members__new(void)
{
    return g_new0(struct members, 1);
}

void members__free(struct members *members)
{
    g_free(members);
}

enum membership members__get(const struct members *members, pid_t pid)
{
    return (unsigned)pid < MAX_PIDS ? members->pairs[pid / 4] >> pid % 4 * 2 & 3 : MEMBER_NOT;
}

void members__set(struct members *members, pid_t pid, enum membership membership)
{
    if ((unsigned)pid < MAX_PIDS && members__get(members, pid) != membership)
        members->pairs[pid / 4] ^= (members__get(members, pid) ^ membership) << pid % 4 * 2;
}

void members__fork(struct members *members, pid_t parent, pid_t child)
{
    bool inherits = members__get(members, parent) == MEMBER_WITH_CHILDREN;

    members__set(members, child, inherits ? MEMBER_WITH_CHILDREN : MEMBER_NOT);
}
