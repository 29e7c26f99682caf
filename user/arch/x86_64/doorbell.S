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
#define AT_EMPTY_PATH 0x1000
#define EINVAL 22
#define SET_ID_BITS 06000
#define MAX_HASHED_BYTES 65536

/* The frame: a struct stat, then the ticket, the two keys and the saved registers. */
#define STAT_INODE 8
#define STAT_MODE 24
#define STAT_CTIME 104
#define TICKET 144
#define KEY 152
#define LINE 160
#define FRAME 168
#define SAVED_RSI (FRAME + 5 * 8)
#define SAVED_RDX (FRAME + 6 * 8)
#define ARGUMENTS (FRAME + 10 * 8 + 8)

/* While a command line is hashed, these take the place of the struct stat. */
#define CHECKED_LIST 0
#define CHECKED_TEXT 8
#define BYTES_LEFT 16

/* The key is in %r9. */
.macro done_if_exempt
    mov %r9d, %eax
    and $DOORBELL_KEY_COUNT-1, %eax
    cmp %r9, DOORBELL_KEYS(%rbx, %rax, 8)
    je .Ldone
.endm

/*
 * A bad pointer must fail the exec, not crash the program. So the kernel reads from each new page
 * first, in a call that it then rejects for its first argument.
 */
.macro check_page pointer, checked
    mov \pointer, %rax
    and $-4096, %rax
    cmp %rax, \checked(%rsp)
    je 9f
    mov %rax, \checked(%rsp)
    push %rdx
    mov $-1, %edi
    mov %rax, %rsi
    xor %edx, %edx
    mov $8, %r10d
    mov $__NR_rt_sigprocmask, %eax
    syscall
    pop %rdx
    cmp $-EINVAL, %eax
    jne .Lticket
9:
.endm

/* Hashes the strings of argv or envp into %r9. */
.macro hash_list saved
    mov \saved(%rsp), %r8
    test $7, %r8b
    jnz .Lticket
1:  check_page %r8, CHECKED_LIST
    mov (%r8), %rdx
    add $8, %r8
    test %rdx, %rdx
    jz 3f
2:  check_page %rdx, CHECKED_TEXT
    decl BYTES_LEFT(%rsp)
    jz .Lticket
    movzbl (%rdx), %eax
    inc %rdx
    imul $DOORBELL_KEY_FACTOR, %r9
    add %rax, %r9
    test %eax, %eax
    jnz 2b
    jmp 1b
3:  rol $32, %r9
.endm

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
    movq $0, KEY(%rsp)
    movq $0, LINE(%rsp)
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
    mov %r9, KEY(%rsp)
    done_if_exempt

    movb $0, TICKET(%rsp)
    lea TICKET(%rsp), %rsi
    mov $AT_EMPTY_PATH, %r10d
    mov $__NR_newfstatat, %eax
    syscall
    test %eax, %eax
    jnz .Lticket
    imul $DOORBELL_KEY_FACTOR, %r9
    add STAT_INODE(%rsp), %r9
    movq $-1, CHECKED_LIST(%rsp)
    movq $-1, CHECKED_TEXT(%rsp)
    movl $MAX_HASHED_BYTES, BYTES_LEFT(%rsp)
    hash_list SAVED_RSI
    hash_list SAVED_RDX
    mov %r9, LINE(%rsp)
    done_if_exempt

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
    mov KEY(%rsp), %rax
    mov %rax, DOORBELL_SLOT_KEY(%r8)
    mov LINE(%rsp), %rax
    mov %rax, DOORBELL_SLOT_LINE(%r8)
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
