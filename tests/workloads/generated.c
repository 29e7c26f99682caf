/*
 * Runs code that has no file: `generated jit|late|bpf`. With jit, two functions take turns at one
 * address and the map is deleted before the exit. With late, it is written only at the exit.
 */
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

enum {
    MILLISECONDS = 150,
    /* Long enough for a profiler to have read what came before. */
    PAUSE_US = 400000,
    BPF_LENGTH = 2000,
};

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const char machine_code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
static char map_path[64];

OPAQUE static void first_callee(void)
{
    spin_for(MILLISECONDS);
}

OPAQUE static void second_callee(void)
{
    spin_for(MILLISECONDS);
}

static void announce(const void *code, const char *name)
{
    FILE *map = fopen(map_path, "a");

    if (!map)
        abort();
    fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(machine_code), name);
    fclose(map);
}

OPAQUE static void run_jit(int late)
{
    void *code =
        mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*call)(void (*)(void)) = code;

    memcpy(code, machine_code, sizeof(machine_code));
    snprintf(map_path, sizeof(map_path), "/tmp/perf-%d.map", getpid());
    if (!late)
        announce(code, "JS:*first one");
    call(first_callee);
    usleep(PAUSE_US);
    announce(code, "JS:*second");
    if (late)
        return;
    call(second_callee);
    usleep(PAUSE_US);
    unlink(map_path);
}

/* The program is attached to nothing. It stays loaded until the process has exited. */
OPAQUE static void run_bpf(const char *name)
{
    static struct bpf_insn code[BPF_LENGTH];
    static const char packet[64];
    union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                           .insn_cnt = BPF_LENGTH,
                           .insns = (uintptr_t)code,
                           .license = (uintptr_t) ""};
    union bpf_attr run = {
        .test = {.data_in = (uintptr_t)packet, .data_size_in = sizeof(packet), .repeat = 1000}};

    code[0] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1};
    for (int i = 1; i < BPF_LENGTH - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 7};
    code[BPF_LENGTH - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    snprintf(load.prog_name, sizeof(load.prog_name), "%s", name);
    run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    for (long end = used_milliseconds() + MILLISECONDS; used_milliseconds() < end;)
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) < 0)
            abort();
}

int main(int argc, char **argv)
{
    const char *mode = argc == 2 ? argv[1] : "";

    if (strcmp(mode, "bpf") == 0) {
        run_bpf("early");
        usleep(PAUSE_US);
        run_bpf("late");
        puts("finished");
        fflush(stdout);
        sleep(60);
    } else {
        run_jit(strcmp(mode, "late") == 0);
    }
    return 0;
}
