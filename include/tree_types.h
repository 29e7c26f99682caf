/* What bpf/tree.bpf.c tells user space about the processes of a launched command. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define TREE_MAX_LIVE 32768
#define TREE_RING_BYTES (4 << 20)
#define TREE_ARGUMENT_BYTES 256
#define TREE_NAME_SIZE 16
#define TREE_ROOT_ID 1

enum tree_event_kind {
    TREE_FORK,
    TREE_EXEC,
    TREE_END,     /* the last word on a process */
    TREE_EXITED,  /* on request: the same, of one that the kernel has not freed yet */
    TREE_RUNNING, /* on request */
};

struct tree_fork {
    __u64 parent;
    __u32 pid;
};

struct tree_exec {
    char name[TREE_NAME_SIZE];
    __u64 full_size; /* of the arguments, each with its NUL */
    char arguments[TREE_ARGUMENT_BYTES];
};

struct tree_end {
    __u64 user_ns, system_ns;
    __u64 peak_pages; /* 0 if it had no memory of its own, or the kernel does not tell */
    __s32 status;     /* as from wait */
};

struct tree_event {
    __u64 id; /* unlike a PID, never used again */
    __u64 time_ns;
    __u32 kind;
    union {
        struct tree_fork fork;
        struct tree_exec exec;
        struct tree_end end;
    };
};
