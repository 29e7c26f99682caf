/* Stopping and resuming threads with ptrace, without their noticing. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum stop_kind {
    STOP_GONE,        /* it has exited */
    STOP_SYSTEM_CALL, /* at the entry or the exit */
    STOP_SIGNAL,      /* a signal is about to be delivered */
    STOP_GROUP,       /* stopped by job control */
    STOP_INTERRUPT,   /* we asked for it, or it is a new child's first stop */
    STOP_EXEC,
    STOP_CHILD, /* it has made a process or a thread */
};

struct stop {
    enum stop_kind kind;
    int signal; /* to pass on when it is resumed, or 0 */
};

struct stop trace__classify(int wait_status);

/* Starts to trace a thread, which keeps running. `options` are added to those that stops need. */
bool trace__seize(pid_t tid, int options);
/* Waits for its next stop. An exit is left for its parent's code to collect. */
struct stop trace__wait(pid_t tid);
/* Stops a seized thread and waits for that. Signals on the way are delivered. */
bool trace__interrupt(pid_t tid);
/* A stop, or an ignored signal that only a tracer gets, must not fail the thread's system call. */
void trace__undo_interruption(pid_t tid);
void trace__detach(pid_t tid, int signal);
