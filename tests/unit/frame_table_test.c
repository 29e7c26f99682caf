/* Holds our reading of unwind tables against libdw's, and feeds it hostile ones. */
#include "fixture.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <sys/resource.h>

#include "binary/frame_table.h"
#include "unwind/machine.h"

static const struct recipe *recipe_of(const struct frame_rule *rule, unsigned reg)
{
    for (unsigned i = 0; i < rule->count; i++)
        if (rule->saved[i].target == reg)
            return &rule->saved[i];
    return NULL;
}

static void assert_same_row(const struct frame_rule *rule, Dwarf_Frame *row)
{
    Dwarf_Op buffer[3], *ops;
    size_t count;

    assert_int_equal(dwarf_frame_cfa(row, &ops, &count), 0);
    assert_int_equal(rule->cfa.length == 0, ops->atom == DW_OP_bregx);
    if (!rule->cfa.length) {
        assert_int_equal(rule->cfa.base, ops->number);
        assert_int_equal(rule->cfa.offset, ops->number2);
    }
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++) {
        const struct recipe *recipe = recipe_of(rule, reg);

        assert_int_equal(dwarf_frame_register(row, reg, buffer, &ops, &count), 0);
        assert_true(reg == REGISTER_SP || !recipe == !count);
        if (recipe && count == 2 && ops[1].atom == DW_OP_plus_uconst)
            assert_int_equal(recipe->offset, ops[1].number);
    }
}

static void the_c_library_reads_as_with_libdw(G_GNUC_UNUSED void **state)
{
    struct binary *binary;
    uint64_t start, end, compared = 0;
    Dwarf_CFI *truth;
    Dl_info library;

    assert_true(dladdr(qsort, &library));
    binary = binary__open_path(library.dli_fname, NULL);
    truth = dwarf_getcfi_elf(binary__elf(binary));
    binary__extent(binary, &start, &end);
    for (uint64_t address = start; address < end; address += 7) {
        struct frame_rule rule = {0};
        struct frame_entry entry;
        Dwarf_Frame *row = NULL;
        uint64_t row_start;
        bool described = binary__frame_entry_at(binary, address, &entry);

        assert_int_equal(described, dwarf_cfi_addrframe(truth, address, &row) == 0);
        if (described) {
            assert_true(frame_entry__rule_at(&entry, address, &rule, &row_start));
            assert_same_row(&rule, row);
            compared++;
        }
        free(row);
    }
    assert_true(compared > 100000);
    dwarf_cfi_end(truth);
    binary__unref(binary);
}

static bool read_program(const uint8_t *bytes, size_t size, struct frame_rule *rule)
{
    static const uint8_t initial[] = {DW_CFA_def_cfa, REGISTER_SP, 8, DW_CFA_offset + REGISTER_IP,
                                      1};
    const struct frame_entry entry = {
        .range = {0, 100},
        .common = {.initial_instructions = initial,
                   .initial_instructions_end = initial + sizeof(initial),
                   .code_alignment_factor = 1,
                   .data_alignment_factor = -8,
                   .return_address_register = REGISTER_IP,
                   .augmentation = ""},
        .program = {bytes, bytes + size, false},
    };
    uint64_t row_start;

    *rule = (struct frame_rule){0};
    return frame_entry__rule_at(&entry, 99, rule, &row_start);
}

static long peak_kilobytes(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void a_huge_register_number_costs_nothing(G_GNUC_UNUSED void **state)
{
    static const uint8_t program[] = {
        DW_CFA_undefined, 0xff, 0xff, 0xff, 0x1f, DW_CFA_remember_state, DW_CFA_def_cfa_offset, 32};
    long before = peak_kilobytes();
    struct frame_rule rule;

    assert_true(read_program(program, sizeof(program), &rule));
    assert_int_equal(rule.kind, RULE_TABLE);
    assert_int_equal(rule.cfa.offset, 32);
    assert_int_equal(rule.count, 1);
    assert_in_range(peak_kilobytes() - before, 0, 10000);
}

static void random_programs_stay_in_bounds(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const struct unwind_input input = {0};
    unsigned accepted = 0;

    for (int round = 0; round < 200000; round++) {
        size_t size = g_rand_int_range(random, 1, 12);
        g_autofree uint8_t *bytes = g_malloc(size);
        struct machine machine = {.input = &input, .known = UINT32_MAX};
        struct frame_rule rule;
        uint64_t value;

        for (size_t i = 0; i < size; i++)
            bytes[i] = g_rand_int_range(random, 0, round % 2 ? 256 : 24);
        machine__evaluate(&machine, bytes, size, &value);
        accepted += read_program(bytes, size, &rule);
        assert_in_range(rule.count, 0, REGISTER_COUNT);
        for (const struct recipe *each = rule.saved; each < rule.saved + rule.count; each++)
            assert_true(!each->length || each->expression + each->length <= bytes + size);
    }
    assert_true(accepted > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_c_library_reads_as_with_libdw),
        cmocka_unit_test(a_huge_register_number_costs_nothing),
        cmocka_unit_test(random_programs_stay_in_bounds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
