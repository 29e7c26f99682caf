/* Checks graphs and call counts on hand-written code, whose shape is known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */

#include "arch/registers.h"
#include "engine/hot/windows.h"
#include "site_counter.h"

/* Each `std` marks an instruction that is also reached by falling through. */
__asm__(".pushsection .text\n"
        ".macro begin name\n .p2align 4\n .type \\name, @function\n \\name:\n .endm\n"
        ".macro finish name\n .size \\name, . - \\name\n .endm\n"

        "begin shape_switch\n"
        "  lea 3f(%rip), %rax\n movslq (%rax,%rdi,4), %rdx\n add %rdx, %rax\n jmp *%rax\n"
        "  nop\n 1: cld\n 2: std\n cld\n ret\n"
        "finish shape_switch\n"
        ".pushsection .rodata\n .p2align 2\n 3: .long 1b - 3b, 2b - 3b, 0\n .popsection\n"

        "begin shape_goto\n"
        "  lea 3f(%rip), %rax\n jmp *(%rax,%rdi,8)\n 1: cld\n 2: std\n cld\n ret\n"
        "finish shape_goto\n"
        ".pushsection .data\n .p2align 3\n 3: .quad 0, 1b, 0, 2b\n .popsection\n"

        "begin shape_catch\n"
        "  .cfi_startproc\n .cfi_lsda 0x1b, .Lshape_lsda\n"
        "  call abort@PLT\n 2: std\n cld\n ret\n .cfi_endproc\n"
        "finish shape_catch\n"
        ".pushsection .gcc_except_table, \"a\"\n"
        ".Lshape_lsda: .byte 0xff, 0xff, 1, 4, 0, 5\n .uleb128 2b - shape_catch\n .byte 0\n"
        ".popsection\n"

        "begin shape_split\n jz shape_split.cold\n cld\n 1: ret\n finish shape_split\n"
        "begin shape_split.cold\n jc 1b\n call abort@PLT\n finish shape_split.cold\n"
        "begin shape_tiny\n ret\n finish shape_tiny\n"
        "begin shape_outer\n .byte 0xb8\n"
        "  .type shape_inner, @function\n shape_inner: mov $0x90909090, %eax\n ret\n"
        "finish shape_inner\n finish shape_outer\n"
        ".globl shape_loop\n"
        "begin shape_loop\n dec %edi\n jnz shape_loop\n ret\n finish shape_loop\n"
        ".popsection\n");

void shape_loop(int turns);

static struct flow *flow_of(struct binary *binary, const char *name)
{
    struct flow *flow = flow__new(binary, binary__symbol_named(binary, name)->address, NULL);

    assert_non_null(flow);
    return flow;
}

static void hidden_targets_are_entered(void **state)
{
    static const char *const names[] = {"shape_switch", "shape_goto", "shape_catch"};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        struct flow *flow = flow_of(*state, names[i]);
        uint32_t mark = 0, first, last;
        size_t size;

        while (*binary__bytes(*state, flow->nodes[mark].instruction.address, &size) != 0xfd)
            mark++;
        assert_true(flow->nodes[mark].entered);
        flow__straight_run(flow, mark + 1, &first, &last);
        assert_int_equal(first, mark);
        assert_int_equal(last, mark + 2);
        flow__free(flow);
    }
}

static void cold_piece_is_part_of_the_graph(void **state)
{
    struct flow *flow = flow_of(*state, "shape_split.cold");
    uint32_t cold = flow->nodes[flow->entry].taken;

    assert_string_equal(flow->function->name, "shape_split");
    assert_int_equal(flow->nodes[cold].taken, flow->entry + 2);
    assert_int_equal(flow->nodes[flow->entry + 2].predecessor_count, 2);
    assert_int_equal(flow->nodes[cold + 1].next, FLOW_NONE);
    flow__free(flow);
}

static void padding_follows_a_tiny_function(void **state)
{
    struct flow *flow = flow_of(*state, "shape_tiny");
    unsigned padding = 0;

    for (uint32_t i = 0; i < flow->count; i++)
        padding += flow->nodes[i].unreachable ? flow->nodes[i].instruction.length : 0;
    assert_int_equal(padding, 15);
    flow__free(flow);
}

/* shape_inner starts at the second byte of shape_outer's first instruction. */
static void patches_share_no_byte(void **state)
{
    struct flow *flows[] = {flow_of(*state, "shape_outer"), flow_of(*state, "shape_inner")};

    for (int first = 0; first < 2; first++) {
        struct windows *windows = windows__new(true);

        assert_int_not_equal(windows__cost(windows, flows[first], 0), WINDOW_IMPOSSIBLE);
        windows__cover(windows, flows[first], 0);
        assert_int_equal(windows__cost(windows, flows[!first], 0), WINDOW_IMPOSSIBLE);
        windows__free(windows);
    }
    flow__free(flows[0]);
    flow__free(flows[1]);
}

static void loop_to_the_entry_is_no_call(void **state)
{
    struct catalog *catalog = catalog__new((const char *[]){"shape_loop", NULL});
    struct plan *plan = plan__new(catalog, *state);
    struct site_counter counter = {.plan = plan};

    assert_int_equal(site_counter__run(&counter, (char *[]){"/proc/self/exe", "loop", NULL}), 0);
    assert_int_equal(counter.count[catalog__size(catalog) - 1], 2);
    plan__free(plan);
    catalog__free(catalog);
}

static struct instruction decode(const char *code)
{
    struct instruction step;

    assert_true(instruction__decode(&step, (const uint8_t *)code, strlen(code), 0x1000));
    return step;
}

static void partial_writes_kill_nothing(void **state)
{
    (void)state;
    assert_int_equal(decode("\x31\xc0").kills, 1U << X86_RAX | REGISTER_SET_FLAGS); /* xor */
    assert_int_equal(decode("\x31\xc0").reads, 0);
    assert_int_equal(decode("\xb0\x01").kills, 0);                      /* mov $1,%al */
    assert_int_equal(decode("\x0f\x44\xc1").kills, 0);                  /* cmove */
    assert_int_equal(decode("\xff\xc0").kills & REGISTER_SET_FLAGS, 0); /* inc */
    assert_int_equal(decode("\xd3\xe0").kills & REGISTER_SET_FLAGS, 0); /* shl %cl */
    assert_true(decode("\xe3\x02").traits & TRAIT_PINNED);              /* jrcxz */
    assert_true(decode("\x87\x07").traits & TRAIT_LOCKED);              /* xchg %eax,(%rdi) */
    assert_int_equal(decode("\x41\x54").traits, TRAIT_EMULATED);        /* push %r12 */
    assert_true(decode("\x66\x90").traits & TRAIT_PADDING);
}

static int open_self(void **state)
{
    *state = binary__open_path("/proc/self/exe", NULL);
    return !*state;
}

static int close_self(void **state)
{
    binary__unref(*state);
    return 0;
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hidden_targets_are_entered),
        cmocka_unit_test(cold_piece_is_part_of_the_graph),
        cmocka_unit_test(padding_follows_a_tiny_function),
        cmocka_unit_test(patches_share_no_byte),
        cmocka_unit_test(loop_to_the_entry_is_no_call),
        cmocka_unit_test(partial_writes_kill_nothing),
    };

    if (argc == 2 && strcmp(argv[1], "loop") == 0) {
        shape_loop(7);
        shape_loop(3);
        _exit(0); /* a leak checker cannot run under ptrace */
    }
    return cmocka_run_group_tests(tests, open_self, close_self);
}
