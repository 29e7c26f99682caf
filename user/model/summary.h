/* The message summary: how many messages were sent, and what one costs. */
#pragma once

#include "model/profile.h"

struct summary {
    bool has_sends;  /* some mailbox or send operation was found */
    bool from_sends; /* the outermost send calls stand in for the mailbox operations */
    struct figure messages;
    struct figure cycles_per_message;
    struct figure throughput;    /* messages a second for a core that did nothing but send */
    struct figure observed_rate; /* messages a second of wall time */
};

struct summary summary__of(const struct profile *profile);
