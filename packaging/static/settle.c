/*
 * One of the self-contained binary's libraries. Before main, it undoes what the launcher needed, so
 * that a launched command inherits only the environment, descriptors and capabilities that the user
 * gave.
 */
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "handover.h"

/* A capability that is not inheritable is not ambient either. */
static void keep_capabilities_to_ourselves(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    syscall(SYS_capget, &header, sets);
    for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
        sets[i].inheritable = 0;
    if (syscall(SYS_capset, &header, sets) != 0)
        abort();
}

__attribute__((constructor)) static void settle(void)
{
    char **last = environ;

    while (last[1])
        last++;
    for (char *next = *last; (next = strstr(next, DESCRIPTORS));)
        close((int)strtol(next + strlen(DESCRIPTORS), &next, 10));
    if (strstr(*last, CARRIED))
        keep_capabilities_to_ourselves();
    *last = NULL;
    /* The kernel named the process after a descriptor, which pgrep aeprof would not find. */
    prctl(PR_SET_NAME, program_invocation_short_name);
}
