/*
 * The routine that rings the doorbell, copied into a launched program. It keeps every register but
 * the flags. Above the return address are the doorbell's address, then the reason.
 */
#include <asm/unistd.h>

#include "doorbell_layout.h"

#define FUTEX_WAIT 0
#define FUTEX_WAKE 1
#define FUTEX_OWNER_DIED 0x40000000
#define ETIMEDOUT 110
#define AT_FDCWD -100
#define SET_ID_BITS 06000

/* The frame: a struct stat, then the ticket, then the saved registers. */
#define STAT_INODE 8
#define STAT_MODE 24
#define STAT_CTIME 104
#define TICKET 144
#define FRAME 152
#define ARGUMENTS (FRAME + 10 * 8 + 8)

    .section .rodata
    .globl stub__ring_code, stub__ring_code_end
    .hidden stub__ring_code, stub__ring_code_end
stub__ring_code:
    .irp name, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    push %\name
    .endr
    sub $FRAME, %rsp
    mov ARGUMENTS(%rsp), %rbx
    mov ARGUMENTS+8(%rsp), %eax
    test %eax, DOORBELL_WANTED(%rbx)
    jz .Ldone
    testl $FUTEX_OWNER_DIED, DOORBELL_OWNER(%rbx)
    jnz .Ldone
    xor %r9d, %r9d /* the key */
    cmp $DOORBELL_EXEC_PATH, %eax
    jne .Lticket

    mov %rdi, %rsi
    mov $AT_FDCWD, %edi
    mov %rsp, %rdx
    xor %r10d, %r10d
    mov $__NR_newfstatat, %eax
    syscall
    test %eax, %eax /* the exec will fail too */
    jnz .Ldone
    testl $SET_ID_BITS, STAT_MODE(%rsp) /* a tracer would cost it its privileges */
    jnz .Ldone
    imul $DOORBELL_KEY_FACTOR, STAT_INODE(%rsp), %r9
    add STAT_CTIME(%rsp), %r9
    add STAT_CTIME+8(%rsp), %r9
    mov %r9d, %eax
    and $DOORBELL_KEY_COUNT-1, %eax
    cmp %r9, DOORBELL_KEYS(%rbx, %rax, 8)
    je .Ldone

.Lticket:
    mov $4, %edx
    lock xadd %edx, DOORBELL_TICKETS(%rbx)
    mov %edx, TICKET(%rsp)
    mov %edx, %r8d
    and $(DOORBELL_SLOT_COUNT-1) * 4, %r8d
    shl $DOORBELL_SLOT_SHIFT-2, %r8d
    lea DOORBELL_SLOTS(%rbx, %r8), %r8
    add $DOORBELL_FILLING, %edx
    xor %eax, %eax
    lock cmpxchg %edx, DOORBELL_SLOT_STATE(%r8)
    jne .Lgive_up

    mov $__NR_gettid, %eax
    syscall
    mov %eax, DOORBELL_SLOT_TID(%r8)
    mov ARGUMENTS+8(%rsp), %eax
    mov %eax, DOORBELL_SLOT_REASON(%r8)
    lea TICKET(%rsp), %rax
    mov %rax, DOORBELL_SLOT_PROOF(%r8)
    mov %r9, DOORBELL_SLOT_KEY(%r8)
    lock incl DOORBELL_SLOT_STATE(%r8)
    lea DOORBELL_BELL(%rbx), %rdi
    lock incl (%rdi)
    mov $FUTEX_WAKE, %esi
    mov $1, %edx
    mov $__NR_futex, %eax
    syscall

.Lwait:
    mov DOORBELL_SLOT_STATE(%r8), %edx
    mov %edx, %eax
    sub TICKET(%rsp), %eax
    sub $DOORBELL_RUNG, %eax
    cmp $DOORBELL_TAKEN-DOORBELL_RUNG, %eax
    ja .Ldone
    testl $FUTEX_OWNER_DIED, DOORBELL_OWNER(%rbx)
    jnz .Ldone
    lea DOORBELL_SLOT_STATE(%r8), %rdi
    mov $FUTEX_WAIT, %esi
    movq $DOORBELL_PATIENCE_SECONDS, (%rsp)
    movq $0, 8(%rsp)
    mov %rsp, %r10
    mov $__NR_futex, %eax
    syscall
    cmp $-ETIMEDOUT, %eax
    jne .Lwait
    /* Take the request back, unless aeprof is at work on it. */
    mov TICKET(%rsp), %eax
    add $DOORBELL_RUNG, %eax
    xor %edx, %edx
    lock cmpxchg %edx, DOORBELL_SLOT_STATE(%r8)
    jne .Lwait

.Lgive_up:
    movl $0, DOORBELL_WANTED(%rbx)
.Ldone:
    add $FRAME, %rsp
    .irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rbx, rax
    pop %\name
    .endr
    ret
stub__ring_code_end:

    .section .note.GNU-stack, "", @progbits
