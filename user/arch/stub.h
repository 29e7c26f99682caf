/* Writes the machine code of stubs: counters, hooks and the instructions that a patch displaces. */
#pragma once

#include <glib.h>

#include "arch/instruction.h"

/* The jump that a patch begins with, and how far it reaches. */
#define STUB_JUMP_SIZE 5
#define STUB_REACH (1ULL << 30)

/*
 * Counters are 64-bit, in one row for each CPU. A thread whose CPU is not known uses one of the
 * rows just before the first.
 */
#define COUNTER_ROW_SHIFT 18
#define COUNTER_SPARE_ROWS 2

/* One block of stubs in one process. Addresses are that process's. */
struct stub_setup {
    uint64_t address;
    uint64_t bias; /* of the binary that is patched */
    uint64_t counters, doorbell;
    unsigned max_counts; /* the most calls of stub__count that will be made */
    /* Without rseq, a locked add keeps the count whole when a thread changes CPU. */
    bool rseq;
    int32_t rseq_offset;
    uint32_t rseq_signature;
};

struct stub_count {
    unsigned counter;
    /* If not 0, so many bytes of the register `tested` are tested, and 0 goes to the next counter.
     */
    uint8_t result_bytes;
    uint8_t tested;
    bool adds_result;
    uint32_t dead; /* the registers that it may change */
};

struct stub_writer {
    struct stub_setup setup;
    GByteArray *code; /* its size does not depend on the addresses in `setup` */
    unsigned descriptors;
    size_t ring; /* the offset of the routine that hooks call */
};

void stub__begin(struct stub_writer *writer, const struct stub_setup *setup);
/* Pads the code to where a stub should start. */
void stub__align(struct stub_writer *writer);

void stub__count(struct stub_writer *writer, const struct stub_count *count);
/* Rings the doorbell. Only where the flags are dead. */
void stub__hook(struct stub_writer *writer, unsigned reason);
/* An instruction of the binary, made to work here. Not a call. */
void stub__displace(struct stub_writer *writer, const struct instruction *instruction,
                    const uint8_t *bytes);
/* Makes the branch that was displaced just before `branch_end` come here when it is taken. */
void stub__divert(struct stub_writer *writer, size_t branch_end);
/* Jumps to an address of the binary. */
void stub__jump(struct stub_writer *writer, uint64_t address);

/* Where a patch at `address` leads, or 0 if these STUB_JUMP_SIZE bytes are not one. */
uint64_t stub__patch_target(const uint8_t *bytes, uint64_t address);
/* What fills the rest of a patch. A uprobe is the same byte. */
bool stub__is_trap(uint8_t byte);
/* The `size` bytes that send the code at `from` to `to`. */
void stub__patch(uint8_t *bytes, size_t size, uint64_t from, uint64_t to);
