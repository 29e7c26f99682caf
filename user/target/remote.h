/* System calls made by a stopped thread on our behalf. The thread is safe if we die at any point.
 */
#pragma once

#include "arch/thread.h"
#include "target/maps.h"

struct remote;

/*
 * `tid` is in a ptrace stop, but not at the entry of a system call. Refuses a thread with a seccomp
 * filter, unless it is a `descendant` that has only inherited aeprof's own.
 */
struct remote *remote__begin(pid_t tid, const GArray *maps, bool descendant, GError **error);
/* Puts the thread back as it was, still stopped. */
void remote__end(struct remote *remote);

/* The call's result, or a negative errno. */
long remote__call(struct remote *remote, long number,
                  const uint64_t arguments[THREAD_CALL_ARGUMENTS]);
#define REMOTE_CALL(remote, number, ...)                                                           \
    remote__call(remote, number, (const uint64_t[THREAD_CALL_ARGUMENTS]){__VA_ARGS__})

/* Gives it a copy of our `fd`, whatever its user and namespaces. Its number, or a negative errno.
 */
int remote__give(struct remote *remote, int fd);

/* Where the thread's rseq area is, from its TLS pointer. False if it has none. */
bool remote__rseq(const struct remote *remote, int32_t *offset, uint32_t *signature);

/* Whether `address`, in that mapping, is where a thread runs the calls that we make for it. */
bool remote__is_call_code(const struct mapping *mapping, uint64_t address);
