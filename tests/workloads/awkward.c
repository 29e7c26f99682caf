/*
 * Functions that leave a patch no easy way: `awkward CALLS`. Each is called CALLS times, but
 * awkward_joined only once. The program prints "calls CALLS" only if all of them were left whole.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name, body)                                                                       \
    ".text\n.p2align 4\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" body           \
    ".size " #name ", . - " #name "\n"
#define BORROWABLE "rcx, rdx, rsi, r8, r9, r10, r11, rbx, r13, r14, r15"

uint64_t keeps_everything(uint64_t value);
uint64_t awkward_relative(void);
uint64_t awkward_loop(uint64_t turns);
uint64_t awkward_short(void);
uint64_t awkward_joined(void);
uint64_t joins_neighbour(void);
uint32_t relative_word = 7;

/*
 * awkward_state is entered by a jump, with the carry flag, every register and the red zone in use.
 * It returns 13 times the value, plus 1.
 */
// clang-format off
__asm__(FUNCTION(keeps_everything,
                 ".irp r, rbx, r13, r14, r15\n push %\\r\n .endr\n"
                 ".irp r, rax, " BORROWABLE "\n mov %rdi, %\\r\n .endr\n"
                 "call 1f\n"
                 ".irp r, r15, r14, r13, rbx\n pop %\\r\n .endr\n"
                 "ret\n"
                 "1: mov %rdi, -8(%rsp)\n mov %rdi, -128(%rsp)\n stc\n jmp awkward_state\n")
        FUNCTION(awkward_state,
                 "nopl 0x100(%rax)\n jc 1f\n ud2\n"
                 "1: adc -8(%rsp), %rax\n add -128(%rsp), %rax\n sub %rdi, %rax\n"
                 ".irp r, " BORROWABLE "\n add %\\r, %rax\n .endr\n"
                 "ret\n")
        /* The distance to the word is not the instruction's last field. */
        FUNCTION(awkward_relative, "imul $1000, relative_word(%rip), %eax\n ret\n")
        /* Jumps back to its own first instruction, which is not another call. */
        FUNCTION(awkward_loop, "1: lea -1(%rdi), %rdi\n test %rdi, %rdi\n jnz 1b\n"
                               "mov $5, %eax\n ret\n")
        /* Its neighbour jumps in after the first instruction, which is not a call of it. */
        FUNCTION(joins_neighbour, "mov $2, %eax\n jmp .Ljoin\n")
        FUNCTION(awkward_joined, "xor %eax, %eax\n .Ljoin: add $1000, %eax\n ret\n")
        /* Shorter than a jump, so the patch needs the padding after it. */
        FUNCTION(awkward_short, "xor %eax, %eax\n ret\n")
        FUNCTION(after_the_padding, "ud2\n"));
// clang-format on

int main(int argc, char **argv)
{
    uint64_t calls = argc == 2 ? strtoull(argv[1], NULL, 10) : 0;

    for (uint64_t i = 0; i < calls; i++) {
        if (keeps_everything(i) != 13 * i + 1 || awkward_relative() != 7000 ||
            awkward_loop(3) != 5 || awkward_short() != 0 || joins_neighbour() != 1002 ||
            (i == 0 && awkward_joined() != 1000)) {
            fprintf(stderr, "awkward: wrong result in call %" PRIu64 "\n", i);
            return 1;
        }
    }
    printf("calls %" PRIu64 "\n", calls);
    return 0;
}
