/* The course of a session: when it ends, what becomes of the command, and the exit status. */
#pragma once

#include "cli/interrupts.h"
#include "session/session.h"

/* A GLib timeout counts milliseconds in 32 bits. */
#define COURSE_MAX_SECONDS 4000000

struct course {
    struct session *session; /* the caller frees it */
    bool launched;
    bool exited;    /* the command, or the last PID */
    bool timed_out; /* --duration is over */
    bool given_up;  /* a signal came, and there is no more to wait for */
    int signal;     /* the first one, or 0 */
    uint64_t signal_ns;
};

/* After interrupts__catch. It sets `user`, `on_exit` and `context` of the options itself. */
bool course__start(struct course *course, const struct session_options *options, GError **error);
/* Says why a session did not start, and returns the exit status for that. */
int course__fail_to_start(const GError *error);
/* For a signal that asks for the end. A command gets it too, and some time to finish. */
void course__end_on(struct course *course, const struct interrupt *interrupt);
/* Runs the main loop until the target exits, `seconds` have passed (0: never) or a signal ends it.
 */
void course__wait(struct course *course, double seconds);
/* What a shell would make of it. */
int course__exit_status(int wait_status);
/* Stays with a command that outlives the measuring, as a shell would. Returns the exit status. */
int course__finish(struct course *course, bool quiet);
