/* DWARF register numbers, from the System V x86-64 psABI. */
#pragma once

enum {
    X86_RAX,
    X86_RDX,
    X86_RCX,
    X86_RBX,
    X86_RSI,
    X86_RDI,
    X86_RBP,
    X86_RSP,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_RIP,
    REGISTER_COUNT,

    REGISTER_RESULT = X86_RAX,
    REGISTER_ARGUMENT = X86_RDI, /* the first */
    REGISTER_FOURTH_ARGUMENT = X86_RCX,
    REGISTER_FP = X86_RBP,
    REGISTER_SP = X86_RSP,
    REGISTER_IP = X86_RIP,
};

/* Bytes below the stack pointer that a function may use. */
#define RED_ZONE 128
