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

/* Whether it is inside a call of futex, and has no result yet. Then sets its second and third
 * arguments. */
static __always_inline bool arch__in_futex(const struct pt_regs *user, __u32 *command, __u32 *value)
{
    *command = user->si;
    *value = user->dx;
    return user->orig_ax == 202 && (long)user->ax == -38; /* ENOSYS, from the way in */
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

/* Where the return address lies, in the frame with that canonical address. */
static __always_inline __u64 arch__return_slot(__u64 frame)
{
    return frame - sizeof(__u64);
}

/* One register, by its DWARF number. Inlined, its array would take a quarter of the BPF stack. */
static inline __noinline __u64 arch__register(const struct pt_regs *regs, __u32 number)
{
    __u64 values[REGISTER_COUNT];

    arch__dwarf_registers(values, regs);
    return values[number % X86_RIP];
}

/* Whether a jcc with this condition code is taken. The lowest bit negates the rest. */
static __always_inline bool arch__branch_taken(const struct pt_regs *regs, __u32 condition)
{
    __u32 flags = regs->flags;
    __u32 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    __u32 sign = flags >> 7 & 1, overflow = flags >> 11 & 1;
    __u32 tests = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                  parity << 5 | (sign ^ overflow) << 6 | (zero | (sign ^ overflow)) << 7;

    return (tests >> (condition >> 1) ^ condition) & 1;
}

/* Of the user function whose canonical frame address is `frame`. */
static __always_inline __u64 arch__return_address(__u64 frame)
{
    __u64 address = 0;

    bpf_probe_read_user(&address, sizeof(address), (void *)frame - sizeof(address));
    return address;
}
