/* Stopping and resuming threads with ptrace. */
#include "target/trace.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/thread.h"

#define SYSTEM_CALL_TRAP (SIGTRAP | 0x80)

struct stop trace__classify(int wait_status)
{
    int signal = WSTOPSIG(wait_status);

    if (!WIFSTOPPED(wait_status))
        return (struct stop){STOP_GONE, 0};
    switch (wait_status >> 16) {
    case 0:
        if (signal == SYSTEM_CALL_TRAP)
            return (struct stop){STOP_SYSTEM_CALL, 0};
        return (struct stop){STOP_SIGNAL, signal};
    case PTRACE_EVENT_STOP:
        return (struct stop){signal == SIGTRAP ? STOP_INTERRUPT : STOP_GROUP, 0};
    case PTRACE_EVENT_EXEC:
        return (struct stop){STOP_EXEC, 0};
    default:
        return (struct stop){STOP_CHILD, 0};
    }
}

bool trace__seize(pid_t tid, int options)
{
    return ptrace(PTRACE_SEIZE, tid, NULL, (long)(options | PTRACE_O_TRACESYSGOOD)) == 0;
}

struct stop trace__wait(pid_t tid)
{
    siginfo_t info;

    /*
     * Only look. A signal whose stop has not been collected is still delivered if we die, and
     * resuming the thread ends the stop anyway.
     */
    if (TEMP_FAILURE_RETRY(waitid(P_PID, tid, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL)) ||
        info.si_code != CLD_TRAPPED)
        return (struct stop){STOP_GONE, 0};
    return trace__classify(W_STOPCODE(info.si_status));
}

bool trace__interrupt(pid_t tid)
{
    for (;;) {
        struct stop stop;

        if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL))
            return false;
        stop = trace__wait(tid);
        if (stop.kind == STOP_GONE)
            return false;
        trace__undo_interruption(tid);
        if (stop.kind == STOP_INTERRUPT || stop.kind == STOP_GROUP)
            return true;
        ptrace(PTRACE_CONT, tid, NULL, (long)stop.signal);
    }
}

void trace__undo_interruption(pid_t tid)
{
    struct thread_state state;

    if (thread__get(tid, &state) && thread__is_native(&state) && thread__undo_interruption(&state))
        thread__set(tid, &state);
}

void trace__detach(pid_t tid, int signal)
{
    ptrace(PTRACE_DETACH, tid, NULL, (long)signal);
}
