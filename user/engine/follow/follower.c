/* Takes launched processes through exec, start-up and fork, with ptrace. */
#include "engine/follow/follower.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/thread.h"
#include "base/system.h"
#include "engine/follow/exemptions.h"
#include "target/memory.h"
#include "target/privileges.h"
#include "target/trace.h"

#define ALL_CHILDREN (PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE)

/* A thread that makes this many stops without getting to the point is let go. */
#define MAX_ANNOUNCED_STOPS 200
#define MAX_STARTING_STOPS 100000

enum phase {
    PHASE_LAUNCHED,  /* our own child, before its exec */
    PHASE_ANNOUNCED, /* a hook said that an exec or a fork comes next */
    PHASE_STARTING,  /* from the exec until the C library has set up its first thread */
    PHASE_TRACED,    /* FOLLOW_BY_TRACING */
    PHASE_WATCHED,   /* FOLLOW_BY_CALLS */
    PHASE_LEAVING,   /* to be let go at its next stop */
    PHASE_UNCLAIMED, /* a new child, stopped, whose parent has not told of it yet */
};

struct traced {
    pid_t tid;
    enum phase phase;
    unsigned stops;
    bool needs_setup, has_tls; /* while starting */
    struct exec_keys keys;     /* from the hook */
    bool maps_code;            /* the system call that it is in, while watched */
};

struct follower {
    struct follower_options options;
    pid_t child;
    bool stopped, wants_forks;
    bool unprivileged;   /* so a program whose exec it traces gains no privileges */
    GHashTable *threads; /* tid -> struct traced */
    struct doorbell *doorbell;
    struct exemptions *exemptions; /* there while the doorbell is */
    int signals;
    unsigned source;
};

static struct traced *find(const struct follower *follower, pid_t tid)
{
    return g_hash_table_lookup(follower->threads, GINT_TO_POINTER(tid));
}

static struct traced *track(struct follower *follower, pid_t tid, enum phase phase)
{
    struct traced *thread = g_new(struct traced, 1);

    *thread = (struct traced){.tid = tid, .phase = phase};
    g_hash_table_insert(follower->threads, GINT_TO_POINTER(tid), thread);
    return thread;
}

static void forget(struct follower *follower, pid_t tid)
{
    g_hash_table_remove(follower->threads, GINT_TO_POINTER(tid));
}

static void resume(struct follower *follower, const struct traced *thread, int signal)
{
    bool stepping = thread->phase == PHASE_ANNOUNCED || thread->phase == PHASE_STARTING ||
                    thread->phase == PHASE_WATCHED ||
                    (thread->phase == PHASE_LAUNCHED && follower->unprivileged);

    if (thread->phase == PHASE_LEAVING) {
        trace__detach(thread->tid, signal);
        forget(follower, thread->tid);
    } else {
        ptrace(stepping ? PTRACE_SYSCALL : PTRACE_CONT, thread->tid, NULL, (long)signal);
    }
}

static pid_t event_tid(pid_t tid)
{
    unsigned long message = 0;

    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return message;
}

/* The state of a thread that is leaving a system call. False when it is entering one. */
static bool at_call_exit(pid_t tid, struct thread_state *state)
{
    struct __ptrace_syscall_info info;

    return ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), &info) > 0 &&
           info.op == PTRACE_SYSCALL_INFO_EXIT && thread__get(tid, state);
}

/*
 * glibc, static or not, maps the libraries, sets the TLS pointer and registers rseq, in that order,
 * before any code of the program runs. Without rseq, the first call after the TLS set-up will do.
 */
static bool is_set_up(struct traced *thread, const struct thread_state *state)
{
    long number = thread__call_number(state);

    if (thread__call_sets_tls(state)) {
        thread->has_tls = true;
        return false;
    }
    return !thread->needs_setup ||
           (thread->has_tls && number != SYS_set_tid_address && number != SYS_set_robust_list);
}

static void start(struct follower *follower, struct traced *thread)
{
    struct hold hold = {thread->tid, thread->tid, true};
    enum following following = follower->options.on_start(follower->options.context, &hold);

    if (following >= FOLLOW_BY_TRACING && follower->unprivileged)
        following = FOLLOW_BY_HOOKS;
    if (following == FOLLOW_NOT && thread->keys.program)
        doorbell__exempt(follower->doorbell, thread->keys.program);
    else if (thread->keys.program)
        exemptions__count_run(follower->exemptions, thread->tid, thread->keys);
    thread->phase = following == FOLLOW_BY_TRACING ? PHASE_TRACED : PHASE_LEAVING;
    if (following == FOLLOW_BY_CALLS)
        thread->phase = PHASE_WATCHED;
    if (thread->phase != PHASE_LEAVING)
        ptrace(PTRACE_SETOPTIONS, thread->tid, NULL,
               (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | ALL_CHILDREN));
}

static bool is_exec_or_fork(long number)
{
    return number == SYS_execve || number == SYS_execveat || number == SYS_clone ||
           number == SYS_clone3;
}

/* The path, if the thread is entering an exec of a program that gains privileges. */
static char *privileged_program(pid_t tid)
{
    struct __ptrace_syscall_info info;
    AUTO_CLOSE int memory = -1;
    char path[PATH_MAX + 1] = {0};
    bool at;

    if (ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), &info) <= 0 ||
        info.op != PTRACE_SYSCALL_INFO_ENTRY ||
        (info.entry.nr != SYS_execve && info.entry.nr != SYS_execveat))
        return NULL;
    at = info.entry.nr == SYS_execveat;
    memory = memory__open(tid);
    /* A thread that forbids us to look is treated with the same care. */
    if (pread(memory, path, PATH_MAX, info.entry.args[at]) <= 0)
        return g_strdup("a program");
    if (!privileges__gained_by(tid, at ? (int)info.entry.args[0] : AT_FDCWD, path))
        return NULL;
    return g_strdup(path[0] ? path : "a program");
}

static void on_system_call(struct follower *follower, struct traced *thread)
{
    bool starting = thread->phase == PHASE_STARTING;
    g_autofree char *spared = follower->unprivileged ? privileged_program(thread->tid) : NULL;
    struct thread_state state;

    if (spared) {
        thread->phase = PHASE_LEAVING;
        follower->options.on_spared(follower->options.context, spared);
    }
    if (spared || thread->phase == PHASE_LAUNCHED || !at_call_exit(thread->tid, &state))
        return;
    if (!thread__is_native(&state) ||
        ++thread->stops > (starting ? MAX_STARTING_STOPS : MAX_ANNOUNCED_STOPS) ||
        (!starting && is_exec_or_fork(thread__call_number(&state)))) /* which has failed */
        thread->phase = PHASE_LEAVING;
    else if (starting && is_set_up(thread, &state))
        start(follower, thread);
}

/* Without hooks, a library's mmap is the one sure moment before its constructors. */
static void on_watched_call(struct follower *follower, struct traced *thread)
{
    struct __ptrace_syscall_info info = {0};

    if (thread->maps_code) {
        struct hold hold = {thread->tid, system__status_number(thread->tid, "Tgid"), true};

        follower->options.on_load(follower->options.context, &hold, true);
    }
    ptrace(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof(info), &info);
    thread->maps_code = info.op == PTRACE_SYSCALL_INFO_ENTRY && info.entry.nr == SYS_mmap &&
                        (info.entry.args[2] & PROT_EXEC) && !(info.entry.args[3] & MAP_ANONYMOUS);
}

/* The thread that called exec has taken the PID, and the others are gone. */
static struct traced *on_exec(struct follower *follower, pid_t pid)
{
    pid_t caller = event_tid(pid);
    struct exec_keys keys =
        find(follower, caller) ? find(follower, caller)->keys : (struct exec_keys){0};
    struct traced *thread;

    forget(follower, caller);
    thread = track(follower, pid, follower->stopped ? PHASE_LEAVING : PHASE_STARTING);
    thread->keys = keys;
    thread->needs_setup =
        !follower->stopped && follower->options.needs_setup(follower->options.context, pid);
    return thread;
}

static void on_child(struct follower *follower, struct traced *parent)
{
    pid_t tid = event_tid(parent->tid);
    bool has_stopped = find(follower, tid);
    const struct traced *child;

    if (tid <= 0)
        return;
    if (parent->phase != PHASE_LEAVING && follower->wants_forks &&
        system__status_number(tid, "Tgid") == tid)
        follower->options.on_fork(follower->options.context,
                                  system__status_number(parent->tid, "Tgid"), tid);
    if (parent->phase == PHASE_ANNOUNCED)
        parent->phase = PHASE_LEAVING;
    child = track(follower, tid,
                  parent->phase == PHASE_TRACED || parent->phase == PHASE_WATCHED ? parent->phase
                                                                                  : PHASE_LEAVING);
    if (has_stopped)
        resume(follower, child, 0);
}

static void on_stop(struct follower *follower, pid_t tid, struct stop stop)
{
    struct traced *thread = stop.kind == STOP_EXEC ? on_exec(follower, tid) : find(follower, tid);

    if (!thread) {
        thread = track(follower, tid, follower->stopped ? PHASE_LEAVING : PHASE_UNCLAIMED);
        if (thread->phase == PHASE_UNCLAIMED)
            return;
    }
    if (stop.kind == STOP_CHILD)
        on_child(follower, thread);
    else if (stop.kind == STOP_SYSTEM_CALL && thread->phase == PHASE_WATCHED)
        on_watched_call(follower, thread);
    else if (stop.kind == STOP_SYSTEM_CALL && thread->phase != PHASE_LEAVING)
        on_system_call(follower, thread);
    else if (stop.kind == STOP_SIGNAL || stop.kind == STOP_INTERRUPT)
        trace__undo_interruption(tid);

    if (stop.kind == STOP_GROUP && thread->phase != PHASE_LEAVING)
        ptrace(PTRACE_LISTEN, tid, NULL, NULL);
    else
        resume(follower, thread, stop.signal);
}

static void collect(struct follower *follower)
{
    struct rusage usage;
    int status;
    pid_t tid;

    while ((tid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
        if (WIFSTOPPED(status)) {
            on_stop(follower, tid, trace__classify(status));
            continue;
        }
        forget(follower, tid);
        if (tid == follower->child)
            follower->options.on_exit(follower->options.context, status, &usage);
    }
}

static gboolean on_child_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    struct signalfd_siginfo info;

    if (read(fd, &info, sizeof(info)) > 0)
        collect(data);
    return G_SOURCE_CONTINUE;
}

static void on_load(struct follower *follower, pid_t tid)
{
    struct hold hold = {tid, system__status_number(tid, "Tgid"), false};

    follower->options.on_load(follower->options.context, &hold,
                              !doorbell__missed(follower->doorbell));
    hold__release(&hold);
}

static void on_ring(void *context, const struct ring *ring)
{
    struct follower *follower = context;
    int events = ring->reason == DOORBELL_FORK ? PTRACE_O_TRACEFORK : PTRACE_O_TRACEEXEC;

    if (ring->reason == DOORBELL_LOAD) {
        on_load(follower, ring->tid);
    } else if (trace__seize(ring->tid, events)) {
        /* It stops before it leaves the hook, and is stepped from there. */
        track(follower, ring->tid, PHASE_ANNOUNCED)->keys = ring->keys;
        ptrace(PTRACE_INTERRUPT, ring->tid, NULL, NULL);
    }
}

struct follower *follower__new(const struct follower_options *options, pid_t child)
{
    struct follower *follower = g_new0(struct follower, 1);
    sigset_t signals;

    follower->options = *options;
    follower->child = child;
    follower->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, no status would reach us */
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    follower->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    follower->source = g_unix_fd_add(follower->signals, G_IO_IN, on_child_signal, follower);
    if (options->doorbell) {
        follower->doorbell = doorbell__new(&(struct doorbell_options){
            options->doorbell, options->doorbell_file, on_ring, follower});
        doorbell__want(follower->doorbell, DOORBELL_EXEC_PATH | DOORBELL_EXEC | DOORBELL_LOAD);
        follower->exemptions = exemptions__new(follower->doorbell);
    }
    follower->unprivileged = privileges__lost_by_tracing();
    if (!trace__seize(child, PTRACE_O_TRACEEXEC))
        return follower;
    track(follower, child, PHASE_LAUNCHED);
    if (follower->unprivileged) /* so that it is stepped up to its exec */
        ptrace(PTRACE_INTERRUPT, child, NULL, NULL);
    return follower;
}

void follower__stop(struct follower *follower)
{
    g_autoptr(GList) threads = g_hash_table_get_values(follower->threads);

    if (follower->stopped)
        return;
    follower->stopped = true;
    g_clear_pointer(&follower->exemptions, exemptions__free);
    g_clear_pointer(&follower->doorbell, doorbell__free);
    for (GList *item = threads; item; item = item->next) {
        struct traced *thread = item->data;
        bool has_stopped = thread->phase == PHASE_UNCLAIMED;

        thread->phase = PHASE_LEAVING;
        if (has_stopped)
            resume(follower, thread, 0);
        else if (ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL))
            forget(follower, thread->tid);
    }
}

void follower__free(struct follower *follower)
{
    if (!follower)
        return;
    follower__stop(follower);
    /* A thread that we left to the kernel at our exit would see its system call fail. */
    for (int waits = 0; waits < 100 && g_hash_table_size(follower->threads); waits++) {
        g_usleep(1000);
        collect(follower);
    }
    g_source_remove(follower->source);
    close(follower->signals);
    g_hash_table_unref(follower->threads);
    g_free(follower);
}

void follower__want_forks(struct follower *follower)
{
    follower->wants_forks = true;
    if (follower->doorbell)
        doorbell__want(follower->doorbell, DOORBELL_FORK);
}

void follower__want_all(struct follower *follower)
{
    if (follower->exemptions)
        exemptions__withdraw(follower->exemptions);
}

bool follower__is_starting(const struct follower *follower, pid_t pid)
{
    const struct traced *thread = find(follower, pid);

    return thread && (thread->phase == PHASE_LAUNCHED || thread->phase == PHASE_STARTING);
}
