/*
 * The self-contained binary: a static program that carries aeprof, its libraries and their loader,
 * and runs them from memory.
 *
 * Linking aeprof itself statically is not possible with Debian's or Ubuntu's packages, which have
 * no static Zydis or p11-kit. This way it is also the very program that the tests ran, and it keeps
 * dlopen, on which directory services' users and debuginfod depend.
 *
 * Only the program and the loader are closed by exec. settle.c removes the other traces.
 */
#include <elf.h>
#include <errno.h>
#include <error.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "handover.h"

/* aeprof's own exit status for a failure. */
#define FAILED 125
#define CURE "use the package where vm.memfd_noexec is 2 or a policy forbids that"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

struct file {
    const char *name;
    const char *start, *end;
};

/* payload.sh writes these. The libraries end with a NULL name. */
extern const struct file payload_program, payload_loader, payload_libraries[];

static int unpack(const struct file *file, unsigned flags)
{
    int fd = memfd_create(file->name, flags | MFD_EXEC);

    /* Before Linux 6.3 there is no such flag, and every memory file may be run. */
    if (fd < 0 && errno == EINVAL)
        fd = memfd_create(file->name, flags);
    for (const char *next = file->start; next < file->end;) {
        ssize_t written = fd < 0 ? -1 : write(fd, next, file->end - next);

        if (written < 0)
            error(FAILED, errno, "cannot unpack %s into memory; " CURE, file->name);
        next += written;
    }
    return fd;
}

/* The kernel starts the loader that the program names, so that name is changed to our copy's. */
static void name_loader(int program, int loader)
{
    const Elf64_Ehdr *header = (const void *)payload_program.start;
    const Elf64_Phdr *segments = (const void *)(payload_program.start + header->e_phoff);
    char path[sizeof(DESCRIPTORS "2147483647")];
    ssize_t size = snprintf(path, sizeof(path), DESCRIPTORS "%d", loader) + 1;

    if (access(path, F_OK) != 0)
        error(FAILED, errno, "cannot reach %s; mount /proc", path);
    for (int i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_INTERP && segments[i].p_filesz >= (size_t)size &&
            pwrite(program, path, size, (off_t)segments[i].p_offset) == size)
            return;
    error(FAILED, errno, "cannot give the program its loader; run make static again");
}

/* What setcap gave this file survives the exec only as ambient capabilities. */
static bool carry_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

    if (!getauxval(AT_SECURE) || syscall(SYS_capget, &header, sets) != 0)
        return false;
    for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
        sets[i].inheritable = sets[i].effective;
    if (syscall(SYS_capset, &header, sets) != 0)
        return false;
    for (int each = 0; each < 32 * _LINUX_CAPABILITY_U32S_3; each++)
        if (sets[CAP_TO_INDEX(each)].effective & 1U << each % 32)
            prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, each, 0, 0);
    return true;
}

/* A library that is already loaded is not searched for, so none comes from this machine. */
static char *unpack_libraries(bool carried)
{
    char *variable = NULL;
    size_t size;
    FILE *stream = open_memstream(&variable, &size);

    if (!stream)
        return NULL;
    fputs(PRELOAD, stream);
    for (const struct file *library = payload_libraries; library->name; library++)
        fprintf(stream, DESCRIPTORS "%d ", unpack(library, 0));
    if (carried)
        fputs(CARRIED, stream);
    fclose(stream);
    return variable;
}

int main(int argc, char **argv)
{
    int program = unpack(&payload_program, MFD_CLOEXEC);
    char *preload = unpack_libraries(carry_capabilities());
    size_t count = 0;

    (void)argc;
    name_loader(program, unpack(&payload_loader, MFD_CLOEXEC));
    while (environ[count])
        count++;

    /* The loader obeys the last LD_PRELOAD, so the user's own stays for a launched command. */
    char *environment[count + 2];

    memcpy(environment, environ, count * sizeof(*environ));
    environment[count] = preload;
    environment[count + 1] = NULL;
    if (preload)
        fexecve(program, argv, environment);
    error(0, errno, "cannot run from memory; " CURE);
    return FAILED;
}
