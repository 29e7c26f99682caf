/* What the BPF programs know about x86-64. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "../user/arch/x86_64/registers.h"

#define PAGE_SIZE 4096

static __always_inline bool arch__in_kernel(const struct pt_regs *regs)
{
    return (regs->cs & 3) == 0;
}

/* Every other way into the kernel stores -1 in place of the call's number. */
static __always_inline bool arch__in_system_call(const struct pt_regs *user)
{
    return (long)user->orig_ax >= 0;
}

static __always_inline __u64 arch__thread_pointer(struct task_struct *task)
{
    return BPF_CORE_READ(task, thread.fsbase);
}

static __always_inline void arch__dwarf_registers(__u64 *out, const struct pt_regs *regs)
{
    out[X86_RAX] = regs->ax;
    out[X86_RDX] = regs->dx;
    out[X86_RCX] = regs->cx;
    out[X86_RBX] = regs->bx;
    out[X86_RSI] = regs->si;
    out[X86_RDI] = regs->di;
    out[X86_RBP] = regs->bp;
    out[X86_RSP] = regs->sp;
    out[X86_R8] = regs->r8;
    out[X86_R9] = regs->r9;
    out[X86_R10] = regs->r10;
    out[X86_R11] = regs->r11;
    out[X86_R12] = regs->r12;
    out[X86_R13] = regs->r13;
    out[X86_R14] = regs->r14;
    out[X86_R15] = regs->r15;
    out[X86_RIP] = regs->ip;
}
