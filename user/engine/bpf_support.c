/* What every engine needs before it loads a BPF program. */
#include "engine/bpf_support.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/kernel_types.h"

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & 1U << capability % 32);
}

bool bpf_support__check(GError **error)
{
    if (!g_getenv("AEPROF_DEBUG"))
        libbpf_set_print(NULL);
    if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return fail(error, EPERM,
                    "loading BPF programs needs CAP_BPF and CAP_PERFMON: run aeprof with sudo, or "
                    "in a privileged container");
    if (access(KERNEL_BTF, R_OK) != 0)
        return fail(error, ENOENT,
                    "cannot read the kernel's BTF, " KERNEL_BTF
                    ": mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF=y");
    return true;
}

bool bpf_support__load_failed(GError **error, int code, const char *what)
{
    const char *cure = code == EPERM ? "run aeprof as the host's root, or in a privileged container"
                       : code == EMFILE
                           ? "raise ulimit -n"
                           : "aeprof needs Linux 5.15 or later; AEPROF_DEBUG=1 shows the details";

    return fail(error, code, "cannot load the BPF programs for %s (%s): %s", what, g_strerror(code),
                cure);
}

uint32_t bpf_support__pid_namespace(void)
{
    struct stat status;

    /* A kernel without CONFIG_PID_NS has no other. */
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : FIRST_PID_NAMESPACE;
}
