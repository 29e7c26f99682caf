/* What libbpf needs to know of the running kernel's types, read once for all BPF objects. */
#pragma once

#include <bpf/libbpf.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* The options to open a skeleton with. It must use no kernel structure but those of vmlinux.h. */
const struct bpf_object_open_opts *kernel_types__open_options(void);
bool kernel_types__has_tracepoint(const char *name);
