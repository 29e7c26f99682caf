/* Empty functions on which the cost of a uprobe is measured. */
    .text
    .globl arch__emulated_target, arch__stepped_target
arch__emulated_target:
    push %rax
    pop %rax
    ret
arch__stepped_target:
    ret

    .section .note.GNU-stack, "", @progbits
