/* What every engine needs before it loads a BPF program. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/*
 * Call it before opening a skeleton. Fails, with the cure, without the privileges or without BTF.
 * It also silences libbpf, unless AEPROF_DEBUG is set in the environment.
 */
bool bpf_support__check(GError **error);

/* Sets *error for a skeleton that did not load, and returns false. `code` is an errno value. */
bool bpf_support__load_failed(GError **error, int code, const char *what);

/* The inode of the kernel's own PID namespace, PROC_PID_INIT_INO. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

/* The value for `pid_namespace_inode` in bpf/pid_namespace.h. */
uint32_t bpf_support__pid_namespace(void);

#ifdef __clang_analyzer__
/* The analyzer takes it that no function of a system header frees, and sees a leak in skeletons. */
struct bpf_object_skeleton;
/* NOLINTNEXTLINE(readability-redundant-declaration) */
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s)
    __attribute__((ownership_takes(malloc, 1)));
#endif
