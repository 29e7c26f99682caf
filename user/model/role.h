/* What an operation means to the report. */
#pragma once

#include <stdbool.h>

enum operation_role {
    ROLE_QUEUE,    /* a mailbox or queue operation that is not one of the next */
    ROLE_MESSAGE,  /* puts messages in a mailbox: these make up Total Messages */
    ROLE_STEP,     /* runs an actor */
    ROLE_SEND,     /* one of the runtime's send functions; they call each other */
    ROLE_ANY_SEND, /* the outermost send calls, each message once; only for the summary */
    ROLE_FUNCTION, /* asked for with --func */
    ROLE_MARKED,   /* a region or an event that only the marks of aeprof/profile.h name */
    /* The rest are details, which the report shows by actor type and not as operations. */
    ROLE_ACTOR,   /* the steps of one actor type */
    ROLE_HANDLER, /* those that handle one kind of message */
    ROLE_PANIC,
};

static inline bool role__is_detail(enum operation_role role)
{
    return role >= ROLE_ACTOR;
}
