/* Stubs for x86-64. The comments beside the bytes are in Intel syntax. */
#include "arch/stub.h"

#include <Zydis/Zydis.h>
#include <cpuid.h>
#include <linux/rseq.h>
#include <string.h>

#include "arch/registers.h"

extern const uint8_t stub__ring_code[], stub__ring_code_end[];

/* A block starts with these words, then the rseq descriptors, then the code. */
enum {
    WORD_COUNTERS = 0,
    WORD_DOORBELL = 8,
    DESCRIPTORS = sizeof(struct rseq_cs),
};

enum {
    INT3 = 0xcc,
    JMP = 0xe9,
    /* The kernel puts the CPU's number in the low bits of this segment's limit and of RDPID. */
    CPU_SEGMENT = 0x7b,
    CPU_MASK = 0xfff,
};

#define EMIT(writer, ...)                                                                          \
    g_byte_array_append((writer)->code, (const uint8_t[]){__VA_ARGS__},                            \
                        sizeof((const uint8_t[]){__VA_ARGS__}))
#define BYTES32(value)                                                                             \
    (uint8_t)(value), (uint8_t)((value) >> 8), (uint8_t)((value) >> 16), (uint8_t)((value) >> 24)
/* The prefix for 64-bit operands, and the byte that names them. */
#define REX(reg, rm) (0x48 | ((reg) >> 3) << 2 | (rm) >> 3)
#define MODRM(mode, reg, rm) ((mode) << 6 | ((reg)&7) << 3 | ((rm)&7))
#define RIP_RELATIVE(reg) MODRM(0, reg, 5), BYTES32(0)
#define ABSOLUTE(reg, address) MODRM(0, reg, 4), 0x25, BYTES32(address)

/* Those that may be borrowed: not the result, the stack registers, or R12, which encodes apart. */
static const uint8_t borrowable[] = {X86_RCX, X86_RDX, X86_RSI, X86_RDI, X86_R8,  X86_R9,
                                     X86_R10, X86_R11, X86_RBX, X86_R13, X86_R14, X86_R15};

static uint8_t encoding_of(uint8_t dwarf)
{
    static const uint8_t first_eight[] = {0, 2, 1, 3, 6, 7, 5, 4};

    return dwarf < sizeof(first_eight) ? first_eight[dwarf] : dwarf;
}

/* The registers that one counter works with, and what it must put back. */
struct scratch {
    uint8_t registers[2];
    unsigned count, free; /* the first `free` of them were dead */
    bool saves_flags;
};

static void put32(uint8_t *at, uint32_t value)
{
    memcpy(at, &value, sizeof(value));
}

/* Points the instruction that ends at `end`, with a 32-bit distance, at an offset in the block. */
static void aim(struct stub_writer *writer, size_t end, uint64_t offset)
{
    put32(writer->code->data + end - 4, offset - end);
}

static void aim_last(struct stub_writer *writer, uint64_t offset)
{
    aim(writer, writer->code->len, offset);
}

static uint64_t offset_of(const struct stub_writer *writer, uint64_t address_in_binary)
{
    return address_in_binary + writer->setup.bias - writer->setup.address;
}

static void move_stack_pointer(struct stub_writer *writer, int32_t bytes)
{
    EMIT(writer, 0x48, 0x8d, 0xa4, 0x24, BYTES32(bytes)); /* lea rsp, [rsp + bytes] */
}

void stub__begin(struct stub_writer *writer, const struct stub_setup *setup)
{
    size_t size = DESCRIPTORS + 2 * sizeof(struct rseq_cs) * setup->max_counts;

    *writer = (struct stub_writer){
        .setup = *setup,
        .code = g_byte_array_new_take(g_malloc0(size), size),
        .ring = size,
    };
    memcpy(writer->code->data + WORD_COUNTERS, &setup->counters, sizeof(uint64_t));
    memcpy(writer->code->data + WORD_DOORBELL, &setup->doorbell, sizeof(uint64_t));
    g_byte_array_append(writer->code, stub__ring_code, stub__ring_code_end - stub__ring_code);
}

void stub__align(struct stub_writer *writer)
{
    /* A typical stub then fits one cache line. */
    while (writer->code->len % 64)
        EMIT(writer, INT3);
}

static struct scratch choose_scratch(const struct stub_count *count)
{
    unsigned needed = count->adds_result ? 2 : 1;
    struct scratch scratch = {.saves_flags = !(count->dead & REGISTER_SET_FLAGS)};

    if (!count->result_bytes && (count->dead & 1U << X86_RAX))
        scratch.free = scratch.count = 1; /* RAX is encoded as 0 */
    for (int dead = 1; dead >= 0; dead--) {
        for (size_t i = 0; i < G_N_ELEMENTS(borrowable) && scratch.count < needed; i++) {
            if ((int)(count->dead >> borrowable[i] & 1) == dead) {
                scratch.registers[scratch.count++] = encoding_of(borrowable[i]);
                scratch.free += dead;
            }
        }
    }
    return scratch;
}

static bool uses_stack(const struct scratch *scratch)
{
    return scratch->saves_flags || scratch->free < scratch->count;
}

static void save(struct stub_writer *writer, const struct scratch *scratch)
{
    if (uses_stack(scratch))
        move_stack_pointer(writer, -RED_ZONE);
    if (scratch->saves_flags)
        EMIT(writer, 0x9c); /* pushfq */
    for (unsigned i = scratch->free; i < scratch->count; i++)
        EMIT(writer, REX(0, scratch->registers[i]), 0x50 | (scratch->registers[i] & 7)); /* push */
}

static void restore(struct stub_writer *writer, const struct scratch *scratch)
{
    for (unsigned i = scratch->count; i-- > scratch->free;)
        EMIT(writer, REX(0, scratch->registers[i]), 0x58 | (scratch->registers[i] & 7)); /* pop */
    if (scratch->saves_flags)
        EMIT(writer, 0x9d); /* popfq */
    if (uses_stack(scratch))
        move_stack_pointer(writer, RED_ZONE);
}

/* Turns the CPU's number in the first scratch register into its row, and adds to a counter there.
 */
static void add_in_row(struct stub_writer *writer, const struct scratch *scratch, unsigned counter,
                       bool adds_second)
{
    uint8_t row = scratch->registers[0], amount = scratch->registers[1];

    EMIT(writer, REX(0, row), 0xc1, MODRM(3, 4, row), COUNTER_ROW_SHIFT); /* shl row, SHIFT */
    EMIT(writer, REX(row, 0), 0x03, RIP_RELATIVE(row));                   /* add row, [counters] */
    aim_last(writer, WORD_COUNTERS);
    if (!writer->setup.rseq)
        EMIT(writer, 0xf0); /* lock */
    if (adds_second)        /* add [row + counter], amount */
        EMIT(writer, REX(amount, row), 0x01, MODRM(2, amount, row), BYTES32(counter * 8));
    else /* inc qword [row + counter] */
        EMIT(writer, REX(0, row), 0xff, MODRM(2, 0, row), BYTES32(counter * 8));
}

/* The kernel starts this sequence again if the thread is preempted before the add has run. */
static void add_restartable(struct stub_writer *writer, const struct scratch *scratch,
                            unsigned counter, bool adds_second)
{
    const struct stub_setup *setup = &writer->setup;
    size_t descriptor = DESCRIPTORS + writer->descriptors++ * sizeof(struct rseq_cs);
    int32_t section_field = setup->rseq_offset + (int32_t)offsetof(struct rseq, rseq_cs);
    int32_t cpu_field = setup->rseq_offset + (int32_t)offsetof(struct rseq, cpu_id);
    uint8_t row = scratch->registers[0];
    struct rseq_cs section = {0};

    /* The place to restart from must follow the signature, which hides in a nop. */
    EMIT(writer, 0x0f, 0x1f, 0x05, BYTES32(setup->rseq_signature));
    section.abort_ip = setup->address + writer->code->len;
    EMIT(writer, REX(row, 0), 0x8d, RIP_RELATIVE(row)); /* lea row, [descriptor] */
    aim_last(writer, descriptor);
    EMIT(writer, 0x64, REX(row, 0), 0x89, ABSOLUTE(row, section_field)); /* mov fs:[rseq_cs], row */
    section.start_ip = setup->address + writer->code->len;
    EMIT(writer, 0x64, REX(row, 0), 0x63, ABSOLUTE(row, cpu_field)); /* movsxd row, fs:[cpu_id] */
    add_in_row(writer, scratch, counter, adds_second);
    section.post_commit_offset = setup->address + writer->code->len - section.start_ip;
    memcpy(writer->code->data + descriptor, &section, sizeof(section));
}

static bool has_rdpid(void)
{
    static int known = -1; /* cpuid traps in a virtual machine */
    unsigned a, b, c, d;

    if (known < 0)
        known = __get_cpuid_count(7, 0, &a, &b, &c, &d) && (c & bit_RDPID);
    return known;
}

static void add_locked(struct stub_writer *writer, const struct scratch *scratch, unsigned counter,
                       bool adds_second)
{
    uint8_t row = scratch->registers[0];

    if (has_rdpid()) {
        EMIT(writer, 0xf3, REX(0, row), 0x0f, 0xc7, MODRM(3, 7, row)); /* rdpid row */
    } else {
        EMIT(writer, REX(0, row), 0xc7, MODRM(3, 0, row), BYTES32(CPU_SEGMENT)); /* mov row, ... */
        EMIT(writer, REX(row, row), 0x0f, 0x03, MODRM(3, row, row));             /* lsl row, row */
    }
    EMIT(writer, REX(0, row), 0x81, MODRM(3, 4, row), BYTES32(CPU_MASK)); /* and row, MASK */
    add_in_row(writer, scratch, counter, adds_second);
}

/* Zero-extends the tested register into another, which may be the same, and tests that. */
static void test_result(struct stub_writer *writer, uint8_t into, const struct stub_count *count)
{
    uint8_t from = encoding_of(count->tested), bytes = count->result_bytes;

    EMIT(writer, REX(into, from), 0x8b, MODRM(3, into, from)); /* mov into, from */
    if (bytes < 8) {
        EMIT(writer, REX(0, into), 0xc1, MODRM(3, 4, into), 64 - 8 * bytes); /* shl */
        EMIT(writer, REX(0, into), 0xc1, MODRM(3, 5, into), 64 - 8 * bytes); /* shr */
    }
    EMIT(writer, REX(into, into), 0x85, MODRM(3, into, into)); /* test into, into */
}

void stub__count(struct stub_writer *writer, const struct stub_count *count)
{
    void (*add)(struct stub_writer *, const struct scratch *, unsigned, bool) =
        writer->setup.rseq ? add_restartable : add_locked;
    struct scratch scratch = choose_scratch(count);

    save(writer, &scratch);
    if (count->result_bytes) {
        size_t if_zero, past_zero;

        test_result(writer, scratch.registers[scratch.count - 1], count);
        if_zero = EMIT(writer, 0x0f, 0x84, BYTES32(0))->len; /* jz */
        add(writer, &scratch, count->counter, count->adds_result);
        past_zero = EMIT(writer, JMP, BYTES32(0))->len;
        stub__divert(writer, if_zero);
        add(writer, &scratch, count->counter + 1, false);
        stub__divert(writer, past_zero);
    } else {
        add(writer, &scratch, count->counter, false);
    }
    restore(writer, &scratch);
}

void stub__hook(struct stub_writer *writer, unsigned reason)
{
    move_stack_pointer(writer, -RED_ZONE);
    EMIT(writer, 0x68, BYTES32(reason)); /* push reason */
    EMIT(writer, 0xff, RIP_RELATIVE(6)); /* push [doorbell] */
    aim_last(writer, WORD_DOORBELL);
    EMIT(writer, 0xe8, BYTES32(0)); /* call */
    aim_last(writer, writer->ring);
    move_stack_pointer(writer, RED_ZONE + 16);
}

void stub__jump(struct stub_writer *writer, uint64_t address)
{
    EMIT(writer, JMP, BYTES32(0));
    aim_last(writer, offset_of(writer, address));
}

void stub__displace(struct stub_writer *writer, const struct instruction *instruction,
                    const uint8_t *bytes)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    size_t start = writer->code->len;

    if (instruction->flow == FLOW_BRANCH) {
        EMIT(writer, 0x0f, 0x80 | instruction->condition, BYTES32(0));
        aim_last(writer, offset_of(writer, instruction->target));
        return;
    }
    if (instruction->flow == FLOW_JUMP && instruction->target) {
        stub__jump(writer, instruction->target);
        return;
    }
    g_byte_array_append(writer->code, bytes, instruction->length);
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, instruction->length, &decoded)) &&
        (decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE))
        put32(writer->code->data + start + decoded.raw.disp.offset,
              decoded.raw.disp.value + offset_of(writer, instruction->address) - start);
}

void stub__divert(struct stub_writer *writer, size_t branch_end)
{
    aim(writer, branch_end, writer->code->len);
}

void stub__patch(uint8_t *bytes, size_t size, uint64_t from, uint64_t to)
{
    memset(bytes, INT3, size);
    bytes[0] = JMP;
    put32(bytes + 1, to - from - STUB_JUMP_SIZE);
}

uint64_t stub__patch_target(const uint8_t *bytes, uint64_t address)
{
    int32_t distance;

    memcpy(&distance, bytes + 1, sizeof(distance));
    return bytes[0] == JMP ? address + STUB_JUMP_SIZE + distance : 0;
}

bool stub__is_trap(uint8_t byte)
{
    return byte == INT3;
}
