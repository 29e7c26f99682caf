/* Stopped threads on x86-64. */
#include "arch/thread.h"

#include <asm/prctl.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "arch/registers.h"

/* From the kernel's linux/errno.h. Only a tracer ever sees these. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,
};

#define USER_CS_64 0x33
#define SYSCALL_LENGTH 2

const uint8_t thread__call_code[THREAD_CALL_CODE_SIZE] = {
    0x0f, 0x05,                       /* syscall */
    0x58, 0x5f,     0x5e, 0x5a, 0x59, /* pop rax, rdi, rsi, rdx, rcx */
    0x41, 0x58,     0x41, 0x59,       /* pop r8, r9 */
    0x41, 0x5a,     0x41, 0x5b,       /* pop r10, r11 */
    0xc2, RED_ZONE, 0x00,             /* ret RED_ZONE */
};

bool thread__get(pid_t tid, struct thread_state *state)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, &state->registers) == 0;
}

bool thread__set(pid_t tid, const struct thread_state *state)
{
    return ptrace(PTRACE_SETREGS, tid, NULL, &state->registers) == 0;
}

bool thread__is_native(const struct thread_state *state)
{
    return state->registers.cs == USER_CS_64;
}

uint64_t thread__sp(const struct thread_state *state)
{
    return state->registers.rsp;
}

uint64_t thread__tls(const struct thread_state *state)
{
    return state->registers.fs_base;
}

long thread__call_number(const struct thread_state *state)
{
    return (long)state->registers.orig_rax;
}

long thread__call_result(const struct thread_state *state)
{
    return (long)state->registers.rax;
}

bool thread__call_sets_tls(const struct thread_state *state)
{
    return thread__call_number(state) == SYS_arch_prctl && state->registers.rdi == ARCH_SET_FS;
}

bool thread__undo_interruption(struct thread_state *state)
{
    long number = thread__call_number(state);

    /* An interrupted close has released its descriptor already. */
    if (number < 0 || number == SYS_close || thread__call_result(state) != -EINTR)
        return false;
    state->registers.rax = -ERESTARTNOHAND;
    return true;
}

/* The registers that the kernel would resume the thread with, restarting its system call. */
static struct user_regs_struct resumed(const struct thread_state *state)
{
    struct user_regs_struct registers = state->registers;

    if (thread__call_number(state) < 0)
        return registers;
    switch (-thread__call_result(state)) {
    case ERESTARTSYS:
    case ERESTARTNOINTR:
    case ERESTARTNOHAND:
        registers.rax = registers.orig_rax;
        break;
    case ERESTART_RESTARTBLOCK:
        registers.rax = SYS_restart_syscall;
        break;
    default:
        return registers;
    }
    registers.rip -= SYSCALL_LENGTH;
    return registers;
}

uint64_t thread__scratch_top(const struct thread_state *saved)
{
    return saved->registers.rsp - RED_ZONE - THREAD_CALL_FRAME_WORDS * sizeof(uint64_t);
}

void thread__prepare_call(const struct thread_state *saved, uint64_t code, long number,
                          const uint64_t arguments[THREAD_CALL_ARGUMENTS], struct thread_call *call)
{
    struct user_regs_struct old = resumed(saved);
    struct user_regs_struct *registers = &call->state.registers;

    *call = (struct thread_call){
        .state = *saved,
        .frame = {old.rax, old.rdi, old.rsi, old.rdx, old.rcx, old.r8, old.r9, old.r10, old.r11,
                  old.rip},
    };
    registers->rip = code;
    registers->rsp = thread__scratch_top(saved);
    registers->orig_rax = -1;
    registers->rax = number;
    registers->rdi = arguments[0];
    registers->rsi = arguments[1];
    registers->rdx = arguments[2];
    registers->r10 = arguments[3];
    registers->r8 = arguments[4];
    registers->r9 = arguments[5];
}
