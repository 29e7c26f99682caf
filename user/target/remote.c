/* System calls made by a stopped thread on our behalf. */
#include "target/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "target/memory.h"
#include "target/trace.h"

#define MAX_LOCK_WAIT_MS 100

static const uint8_t zeros[THREAD_CALL_CODE_SIZE];

struct remote {
    pid_t tid, pid;
    int memory, lock;
    struct thread_state saved;
    uint64_t code; /* where thread__call_code is */
    bool mask_changed;
    uint64_t mask;
};

static bool has_unknown_seccomp_filter(pid_t tid, bool descendant)
{
    if (system__status_number(tid, "Seccomp") <= 0)
        return false;
    return !descendant || system__status_number(tid, "Seccomp_filters") !=
                              system__status_number(getpid(), "Seccomp_filters");
}

/* The code goes in the zeros that fill the vDSO's last page. A killed aeprof leaves it there. */
static bool find_spare_bytes(struct remote *remote, const GArray *maps)
{
    uint8_t found[THREAD_CALL_CODE_SIZE];

    for (unsigned i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);

        if (g_str_equal(mapping->path, "[vdso]"))
            remote->code = mapping->end - sizeof(found);
    }
    return remote->code && memory__read(remote->memory, remote->code, found, sizeof(found)) &&
           (!memcmp(found, zeros, sizeof(found)) ||
            !memcmp(found, thread__call_code, sizeof(found)));
}

bool remote__is_call_code(const struct mapping *mapping, uint64_t address)
{
    return mapping && mapping->end - address <= THREAD_CALL_CODE_SIZE &&
           g_str_equal(mapping->path, "[vdso]");
}

/* Two aeprofs could hold two threads of one process, and take the code from under each other. */
static bool lock_process(struct remote *remote)
{
    g_autofree char *path = g_strdup_printf("/proc/%d", remote->pid);

    remote->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int waits = 0; remote->lock >= 0 && waits < MAX_LOCK_WAIT_MS; waits++) {
        if (flock(remote->lock, LOCK_EX | LOCK_NB) == 0)
            return true;
        g_usleep(1000);
    }
    return false;
}

static bool prepare(struct remote *remote, const GArray *maps, bool descendant, GError **error)
{
    if (has_unknown_seccomp_filter(remote->tid, descendant))
        return fail(error, EPERM, "it has a seccomp filter");
    if (!lock_process(remote))
        return fail(error, EBUSY, "another aeprof is at work on it");
    if (!thread__get(remote->tid, &remote->saved) || !thread__is_native(&remote->saved) ||
        !find_spare_bytes(remote, maps))
        return fail(error, ENOSPC, "it has no vDSO with bytes to spare");
    return memory__write(remote->memory, remote->code, thread__call_code, THREAD_CALL_CODE_SIZE) ||
           fail(error, errno, "its code cannot be written: %m");
}

static void release(struct remote *remote)
{
    system__close(&remote->memory);
    system__close(&remote->lock);
    g_free(remote);
}

struct remote *remote__begin(pid_t tid, const GArray *maps, bool descendant, GError **error)
{
    struct remote *remote = g_new(struct remote, 1);

    *remote = (struct remote){.tid = tid,
                              .pid = system__status_number(tid, "Tgid"),
                              .memory = memory__open(tid),
                              .lock = -1};
    if (prepare(remote, maps, descendant, error))
        return remote;
    release(remote);
    return NULL;
}

void remote__end(struct remote *remote)
{
    if (!remote)
        return;
    if (remote->mask_changed)
        ptrace(PTRACE_SETSIGMASK, remote->tid, sizeof(remote->mask), &remote->mask);
    thread__set(remote->tid, &remote->saved);
    memory__write(remote->memory, remote->code, zeros, sizeof(zeros));
    release(remote);
}

/* Blocks a signal that is about to be delivered, so that the kernel queues it again, whole. */
static void postpone(struct remote *remote, int signal)
{
    uint64_t mask = 0;

    ptrace(PTRACE_GETSIGMASK, remote->tid, sizeof(mask), &mask);
    if (!remote->mask_changed)
        remote->mask = mask;
    remote->mask_changed = true;
    mask |= 1ULL << (signal - 1);
    ptrace(PTRACE_SETSIGMASK, remote->tid, sizeof(mask), &mask);
}

static bool run_to_system_call_stop(struct remote *remote)
{
    struct stop stop = {0};

    do {
        if (stop.signal)
            postpone(remote, stop.signal);
        if (ptrace(PTRACE_SYSCALL, remote->tid, NULL, (long)stop.signal))
            return false;
        stop = trace__wait(remote->tid);
    } while (stop.kind != STOP_GONE && stop.kind != STOP_SYSTEM_CALL);
    return stop.kind == STOP_SYSTEM_CALL;
}

long remote__call(struct remote *remote, long number,
                  const uint64_t arguments[THREAD_CALL_ARGUMENTS])
{
    struct thread_call call;

    thread__prepare_call(&remote->saved, remote->code, number, arguments, &call);
    if (!memory__write(remote->memory, thread__sp(&call.state), call.frame, sizeof(call.frame)) ||
        !thread__set(remote->tid, &call.state))
        return -EFAULT;
    for (int stops = 0; stops < 2; stops++) /* the entry, then the exit */
        if (!run_to_system_call_stop(remote))
            return -ESRCH;
    return thread__get(remote->tid, &call.state) ? thread__call_result(&call.state) : -ESRCH;
}

/* A message that carries one descriptor, laid out to be copied into either process. */
struct parcel {
    struct msghdr header;
    struct iovec vector;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    char byte;
};

static void parcel__place(struct parcel *parcel, uint64_t address)
{
    parcel->vector = (struct iovec){(void *)(address + offsetof(struct parcel, byte)), 1};
    parcel->header = (struct msghdr){
        .msg_iov = (void *)(address + offsetof(struct parcel, vector)),
        .msg_iovlen = 1,
        .msg_control = (void *)(address + offsetof(struct parcel, control)),
        .msg_controllen = sizeof(parcel->control),
    };
}

/* A main thread that has exited has no descriptors. Since Linux 6.9, another can stand in. */
static int open_descriptor_owner(const struct remote *remote)
{
    const int pidfd_thread = O_EXCL;
    int thread = syscall(SYS_pidfd_open, remote->tid, pidfd_thread);

    return thread >= 0 ? thread : syscall(SYS_pidfd_open, remote->pid, 0);
}

/* Sends `fd` into the thread's own socket, which we borrow. */
static bool post(const struct remote *remote, int their_socket, int fd)
{
    AUTO_CLOSE int process = open_descriptor_owner(remote);
    AUTO_CLOSE int socket = syscall(SYS_pidfd_getfd, process, their_socket, 0);
    struct parcel parcel = {0};
    struct cmsghdr *rights = (struct cmsghdr *)parcel.control;

    parcel__place(&parcel, (uint64_t)&parcel);
    *rights = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
    return socket >= 0 && sendmsg(socket, &parcel.header, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

static int collect(struct remote *remote, int socket, uint64_t scratch)
{
    struct parcel parcel = {0};
    long result;
    int fd;

    parcel__place(&parcel, scratch);
    if (!memory__write(remote->memory, scratch, &parcel, sizeof(parcel)))
        return -EFAULT;
    result = REMOTE_CALL(remote, SYS_recvmsg, socket, scratch, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (result < 0)
        return result;
    if (!memory__read(remote->memory, scratch, &parcel, sizeof(parcel)) ||
        (parcel.header.msg_flags & MSG_CTRUNC))
        return -EMFILE;
    memcpy(&fd, CMSG_DATA((struct cmsghdr *)parcel.control), sizeof(fd));
    return fd;
}

int remote__give(struct remote *remote, int fd)
{
    uint64_t scratch = (thread__scratch_top(&remote->saved) - sizeof(struct parcel)) & ~15ULL;
    int sockets[2];
    int result =
        REMOTE_CALL(remote, SYS_socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, scratch);

    if (result < 0)
        return result;
    if (!memory__read(remote->memory, scratch, sockets, sizeof(sockets)))
        return -EFAULT;
    result = post(remote, sockets[0], fd) ? collect(remote, sockets[1], scratch) : -errno;
    REMOTE_CALL(remote, SYS_close, sockets[0]);
    REMOTE_CALL(remote, SYS_close, sockets[1]);
    return result;
}

bool remote__rseq(const struct remote *remote, int32_t *offset, uint32_t *signature)
{
    struct __ptrace_rseq_configuration rseq;
    int64_t distance;

    if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, remote->tid, sizeof(rseq), &rseq) < 0 ||
        !rseq.rseq_abi_pointer)
        return false;
    /* Only an area in static TLS is at the same distance in every thread. */
    distance = rseq.rseq_abi_pointer - thread__tls(&remote->saved);
    *offset = distance;
    *signature = rseq.signature;
    return *offset == distance;
}
