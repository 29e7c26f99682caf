/*
 * Runs a program with a breakpoint on each site of a plan, and adds up the sites' effects. Each
 * instruction runs from a copy at the program's entry point, so no thread slips past a breakpoint.
 */
#pragma once

#include <fcntl.h>
#include <gelf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "discover/plan.h"

#define MAX_OPERATIONS 1024

struct site_counter {
    const struct plan *plan;
    int memory;
    uint64_t bias, scratch;
    int64_t count[MAX_OPERATIONS], misses[MAX_OPERATIONS];
};

static void poke(const struct site_counter *counter, uint64_t address, const void *bytes,
                 size_t size)
{
    g_assert_cmpint(pwrite(counter->memory, bytes, size, address), ==, size);
}

static void plant_breakpoints(struct site_counter *counter, pid_t pid)
{
    g_autofree char *auxv_path = g_strdup_printf("/proc/%d/auxv", pid);
    g_autofree char *memory_path = g_strdup_printf("/proc/%d/mem", pid);
    g_autofree Elf64_auxv_t *auxv = NULL;
    const GArray *sites = counter->plan->sites;

    g_assert_true(g_file_get_contents(auxv_path, (char **)&auxv, NULL, NULL));
    for (const Elf64_auxv_t *entry = auxv; entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_ENTRY)
            counter->scratch = entry->a_un.a_val;
    counter->bias = counter->scratch - elf64_getehdr(binary__elf(counter->plan->binary))->e_entry;
    counter->memory = open(memory_path, O_RDWR);
    for (unsigned i = 0; i < sites->len; i++)
        poke(counter, counter->bias + g_array_index(sites, struct site, i).address, "\xcc", 1);
}

/* Runs one instruction, and leaves `regs` as if it had run in its place. */
static void step_copy(struct site_counter *counter, pid_t thread, const struct instruction *step,
                      struct user_regs_struct *regs)
{
    uint64_t shift = counter->bias + step->address - counter->scratch;
    uint64_t after = counter->bias + step->address + step->length;
    uint8_t code[16];
    size_t size;

    memcpy(code, binary__bytes(counter->plan->binary, step->address, &size), step->length);
    int32_t distance = step->reference - step->address - step->length;
    void *field = step->reference ? memmem(code, step->length, &distance, sizeof(distance)) : NULL;
    distance += shift;
    if (field)
        memcpy(field, &distance, sizeof(distance));
    poke(counter, counter->scratch, code, step->length);
    regs->rip = counter->scratch;
    ptrace(PTRACE_SETREGS, thread, NULL, regs);
    ptrace(PTRACE_SINGLESTEP, thread, NULL, NULL);
    waitpid(thread, NULL, __WALL);
    ptrace(PTRACE_GETREGS, thread, NULL, regs);
    if (step->flow == FLOW_NEXT || step->target)
        regs->rip += shift;
    if (step->flow == FLOW_CALL)
        poke(counter, regs->rsp, &after, sizeof(after));
    ptrace(PTRACE_SETREGS, thread, NULL, regs);
}

static uint64_t tested_value(const struct site *site, const struct user_regs_struct *regs)
{
    const uint64_t by_number[] = {regs->rax, regs->rdx, regs->rcx, regs->rbx, regs->rsi, regs->rdi,
                                  regs->rbp, regs->rsp, regs->r8,  regs->r9,  regs->r10, regs->r11,
                                  regs->r12, regs->r13, regs->r14, regs->r15};
    uint64_t value = 0;

    memcpy(&value, &by_number[site->tested], site->result_bytes);
    return value;
}

static void count_hit(struct site_counter *counter, pid_t thread)
{
    const GArray *sites = counter->plan->sites;
    struct user_regs_struct regs;
    bool stepped = false;

    ptrace(PTRACE_GETREGS, thread, NULL, &regs);
    const struct user_regs_struct before = regs;
    uint64_t address = regs.rip - 1 - counter->bias;
    for (unsigned i = 0; i < sites->len; i++) {
        const struct site *site = &g_array_index(sites, struct site, i);
        const struct instruction *step = &site->flow->nodes[site->node].instruction;

        if (site->address != address)
            continue;
        if (!stepped)
            step_copy(counter, thread, step, &regs);
        stepped = true;
        uint64_t result = tested_value(site, &before);
        bool outcome = site->kind == SITE_BRANCH ? regs.rip - counter->bias == step->target
                                                 : site->kind != SITE_PASS && result == 0;

        counter->count[site->operation->id] +=
            site->counts_result ? (int64_t)result : site->effect[outcome].count;
        counter->misses[site->operation->id] += site->effect[outcome].misses;
    }
}

/* Returns the wait status of the program, whose standard output is thrown away. */
static int site_counter__run(struct site_counter *counter, char *const *argv)
{
    int status;
    pid_t pid = fork();

    if (pid == 0) {
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execv(argv[0], argv);
        _exit(127);
    }
    waitpid(pid, &status, 0);
    ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
    plant_breakpoints(counter, pid);
    ptrace(PTRACE_CONT, pid, NULL, NULL);
    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status) && thread == pid)
            break;
        long signal = WSTOPSIG(status);

        if (status >> 8 == SIGTRAP)
            count_hit(counter, thread);
        ptrace(PTRACE_CONT, thread, NULL, signal == SIGTRAP || signal == SIGSTOP ? 0 : signal);
    }
    close(counter->memory);
    return status;
}
