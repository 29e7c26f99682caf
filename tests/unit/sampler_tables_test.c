/* The sampler's tables, which need no privileges: stacks, processes and kernel symbols. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */

#include "base/system.h"
#include "engine/sampler/kernel_symbols.h"
#include "engine/sampler/stacks.h"
#include "target/process.h"

enum {
    PATHS = 50000,
    PATH_BITS = 16,
    PAGES = 64,
    PAGE = 4096,
    PROCESSES = 4,
};

/* A path spells its number in binary, and has that number modulo 3, plus 1, samples. */
static void check_path(const struct sampled_stack *stack, void *seen)
{
    unsigned number = 0;

    assert_int_equal(stack->depth, PATH_BITS);
    for (size_t i = 0; i < stack->depth; i++)
        number |= stack->locations[i]->address << i;
    assert_int_equal(stack->samples, number % 3 + 1);
    assert_true(g_hash_table_add(seen, GUINT_TO_POINTER(number)));
}

static void no_path_is_lost_or_merged(G_GNUC_UNUSED void **state)
{
    const struct sampled_thread thread = {
        .pid = 1, .tid = 1, .process_name = "process", .name = "thread"};
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct stacks *stacks = stacks__new();
    struct location path[PATH_BITS];

    for (unsigned round = 0; round < 3; round++) {
        for (unsigned number = 0; number < PATHS; number++) {
            for (int i = 0; i < PATH_BITS; i++)
                path[i] = (struct location){NULL, number >> i & 1, LOCATION_CALLING};
            if (round <= number % 3)
                stacks__add(stacks, &thread, 0, true, path, PATH_BITS);
        }
    }
    stacks__each(stacks, check_path, seen);
    assert_int_equal(g_hash_table_size(seen), PATHS);
    stacks__free(stacks);
}

struct page {
    uint64_t inode, offset; /* inode 0: not mapped */
};

static void check_pages(const struct process *process, const struct page *pages)
{
    for (uint64_t i = 0; i < PAGES; i++) {
        const struct mapping *mapping = process__mapping_at(process, i * PAGE);

        assert_int_equal(mapping ? mapping->file.inode : 0, pages[i].inode);
        if (mapping)
            assert_int_equal(i * PAGE - mapping->start + mapping->offset, pages[i].offset);
    }
}

static void map_at_random(struct process *process, struct page *pages, GRand *random,
                          uint64_t inode)
{
    uint64_t first = g_rand_int_range(random, 0, PAGES);
    uint64_t end = g_rand_int_range(random, first + 1, PAGES + 1);

    process__map(process, &(struct mapping){.start = first * PAGE,
                                            .end = end * PAGE,
                                            .file.inode = inode,
                                            .path = "library"});
    for (uint64_t i = first; i < end; i++)
        pages[i] = (struct page){inode, (i - first) * PAGE};
}

static void mappings_agree_with_a_table_of_pages(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct process_table *table = process_table__new();
    struct page pages[PROCESSES][PAGES] = {0};

    for (uint64_t step = 1; step <= 5000; step++) {
        pid_t pid = g_rand_int_range(random, 0, PROCESSES), child = (pid + 1) % PROCESSES;
        int action = g_rand_int_range(random, 0, 10);

        if (action == 0) {
            process_table__fork(table, pid, child);
            memcpy(pages[child], pages[pid], sizeof pages[pid]);
        } else if (action == 1) {
            process__clear(process_table__get(table, pid));
            memset(pages[pid], 0, sizeof pages[pid]);
        } else {
            map_at_random(process_table__get(table, pid), pages[pid], random, step);
        }
        for (pid = 0; pid < PROCESSES; pid++)
            check_pages(process_table__get(table, pid), pages[pid]);
    }
    process_table__free(table);
}

static void an_exited_process_goes_at_the_second_sweep(G_GNUC_UNUSED void **state)
{
    struct process_table *table = process_table__new();
    pid_t child = fork();

    if (child == 0)
        _exit(0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    process_table__fork(table, getpid(), child);
    process_table__sweep(table);
    assert_non_null(process_table__find(table, child));
    process_table__sweep(table);
    assert_null(process_table__find(table, child));
    assert_non_null(process_table__find(table, getpid()));
    process_table__free(table);
}

static void kernel_symbols_include_unsorted_modules(G_GNUC_UNUSED void **state)
{
    static const char list[] = "0000000000000000 A per_cpu\n"
                               "ffffffff81000000 T first\n"
                               "ffffffff81000100 t second\n"
                               "ffffffff82000000 D data\n"
                               "ffffffffc0002000 t high\t[one]\n"
                               "ffffffffc0001000 t low\t[two]\n";
    g_autofree char *path = NULL;
    AUTO_CLOSE int fd = g_file_open_tmp(NULL, &path, NULL);
    struct kernel_symbols *symbols = kernel_symbols__new(path);

    assert_int_equal(write(fd, list, strlen(list)), strlen(list));
    assert_string_equal(kernel_symbols__name(symbols, 0xffffffff810000ff), "first");
    unlink(path);
    assert_string_equal(kernel_symbols__name(symbols, 0xffffffffc0001010), "low");
    assert_string_equal(kernel_symbols__name(symbols, 0xffffffffc0002000), "high");
    assert_string_equal(kernel_symbols__name(symbols, 0xffffffff81000100), "second");
    assert_null(kernel_symbols__name(symbols, 0xffffffff82000000));
    assert_null(kernel_symbols__name(symbols, 0x1000));
    kernel_symbols__free(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_path_is_lost_or_merged),
        cmocka_unit_test(mappings_agree_with_a_table_of_pages),
        cmocka_unit_test(an_exited_process_goes_at_the_second_sweep),
        cmocka_unit_test(kernel_symbols_include_unsorted_modules),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
