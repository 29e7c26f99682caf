/* What aeprof sends its keeper. Each message that places a group carries the file's descriptor. */
#pragma once

#include <sys/socket.h>

#include "engine/uprobe/keeper.h"

struct keeper_message {
    bool removes;
    struct keeper_order order;
    uint64_t words[2 * MAX_LINK_PROBES]; /* the offsets, then the cookies */
};

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

/* The keeper's whole life. */
G_NORETURN void keeper__serve(const struct programs *programs, int channel);
