/* One machine instruction, described without reference to a particular CPU. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where control goes next. */
enum instruction_flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* conditional: to `target`, or to the next instruction */
    FLOW_JUMP,   /* to `target`, which is 0 for an indirect jump */
    FLOW_CALL,   /* likewise */
    FLOW_RETURN,
    FLOW_STOP, /* traps or halts */
};

enum instruction_trait {
    TRAIT_LOCKED = 1 << 0,   /* an atomic read-modify-write, or a fence */
    TRAIT_STORES = 1 << 1,   /* writes memory that is not at a fixed offset in the stack frame */
    TRAIT_PADDING = 1 << 2,  /* a nop, or the filler between functions */
    TRAIT_EMULATED = 1 << 3, /* the kernel emulates it under a uprobe, which is 4 times cheaper */
    TRAIT_PINNED = 1 << 4, /* cannot run at another address, or is a landing mark or system call */
    TRAIT_PAUSE = 1 << 5,  /* the hint of a spin loop */
    TRAIT_FRAME_BASED = 1 << 6, /* its store is at a fixed offset from the frame pointer register */
    TRAIT_LOADS = 1 << 7, /* reads memory that is not at a fixed offset from the stack pointer */
    TRAIT_UNPROBEABLE = 1 << 8, /* a uprobe on it fires more than once, or runs it wrongly */
};

/* In a register set, bit N is DWARF register N (arch/registers.h). This bit is the status flags. */
#define REGISTER_SET_FLAGS (1U << 31)

#define STORED_UNKNOWN UINT8_MAX

struct instruction {
    uint64_t address;
    uint64_t target;
    uint64_t reference; /* the fixed address that it reads, writes or forms, or 0 */
    uint64_t constant;  /* an immediate or a displacement that could be an address, or 0 */
    uint32_t reads;     /* registers whose old value matters */
    uint32_t writes;    /* registers that may change */
    uint32_t kills;     /* registers that it always overwrites whole */
    uint8_t length;
    uint8_t flow;      /* enum instruction_flow */
    uint16_t traits;   /* enum instruction_trait */
    uint8_t condition; /* of a branch, in the CPU's own encoding */
    uint8_t stored;    /* bytes of memory written; STORED_UNKNOWN for a repeated store */
};

/* Decodes the instruction at `code`, which runs at `address`. False if the bytes are not one. */
bool instruction__decode(struct instruction *out, const uint8_t *code, size_t size,
                         uint64_t address);

/* How far a short jump reaches. */
#define SHORT_JUMP_REACH 130

/*
 * The next place from `*offset` whose bytes look like a direct jump, long ones only unless
 * `short_too`. Far quicker than decoding, but it also finds bytes inside other instructions.
 */
bool instruction__find_jump(const uint8_t *code, size_t size, bool short_too, size_t *offset,
                            int64_t *distance);
