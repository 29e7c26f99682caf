/* Chooses and stops the thread through which a process is patched. */
#include "target/hold.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/system.h"
#include "target/threads.h"
#include "target/trace.h"

/* From worst to best. */
enum fitness {
    UNFIT,           /* dead, or in a wait that no stop can end */
    IN_OTHER_CALL,   /* a long write could come back short */
    IN_TIMED_WAIT,   /* the call starts again, and so does its timeout */
    RUNNING,         /* it loses a millisecond */
    IN_RESUMED_WAIT, /* the kernel takes the call up where it was */
};

static enum fitness fitness_of(pid_t tid)
{
    g_autofree char *state = system__status_text(tid, "State");
    g_autofree char *call = NULL;

    if (!state || !strchr("RST", state[0]))
        return UNFIT;
    call = system__proc_text(tid, "syscall", NULL);
    if (!call || !g_ascii_isdigit(call[0]))
        return RUNNING;
    switch (strtol(call, NULL, 10)) {
    case SYS_futex:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_restart_syscall:
        return IN_RESUMED_WAIT;
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendfile:
    case SYS_recvfrom:
    case SYS_recvmsg:
        return IN_OTHER_CALL;
    default:
        return IN_TIMED_WAIT;
    }
}

bool hold__choose(struct hold *hold, pid_t pid, GError **error)
{
    g_autoptr(GArray) threads = threads__list(pid);
    enum fitness best = UNFIT;

    if (system__status_number(pid, "TracerPid") > 0)
        return fail(error, EBUSY, "a debugger is attached to it");
    for (unsigned i = 0; best < IN_RESUMED_WAIT && i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        enum fitness fitness = fitness_of(tid);

        if (fitness > best) {
            best = fitness;
            *hold = (struct hold){tid, pid, false};
        }
    }
    return best != UNFIT || fail(error, ESRCH, "none of its threads can be stopped");
}

bool hold__stop(struct hold *hold, GError **error)
{
    if (!hold->stopped)
        hold->stopped = trace__seize(hold->tid, 0) && trace__interrupt(hold->tid);
    return hold->stopped || fail(error, errno, "it cannot be stopped with ptrace");
}

void hold__release(struct hold *hold)
{
    if (hold->stopped)
        trace__detach(hold->tid, 0);
    hold->stopped = false;
}
