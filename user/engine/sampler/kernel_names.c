/*
 * The names of the kernel's functions. A BPF program asks for each in microseconds, where
 * /proc/kallsyms takes 50 ms to print. That list serves those who may not load BPF programs.
 */
#include "engine/sampler/kernel_names.h"

#include <bpf/bpf.h>

#include "arch/traps.h"
#include "engine/bpf_support.h"
#include "engine/sampler/kernel_symbols.h"
#include "kernel_names.skel.h"

#define LINES_AT_ONCE 15000

struct kernel_names {
    struct kernel_names_bpf *program; /* on first use, either this or `list` is made */
    struct kernel_symbols *list;
    uint64_t highest_expected;
    GHashTable *known; /* address -> name, or NULL */
    GStringChunk *texts;
};

struct kernel_names *kernel_names__new(void)
{
    struct kernel_names *names = g_new0(struct kernel_names, 1);

    names->known = g_hash_table_new(NULL, NULL);
    names->texts = g_string_chunk_new(4096);
    return names;
}

void kernel_names__free(struct kernel_names *names)
{
    if (!names)
        return;
    kernel_names_bpf__destroy(names->program);
    kernel_symbols__free(names->list);
    g_hash_table_unref(names->known);
    g_string_chunk_free(names->texts);
    g_free(names);
}

static bool can_ask(struct kernel_names *names)
{
    if (names->program || names->list)
        return names->program;
    if (bpf_support__check(NULL))
        names->program = kernel_names_bpf__open_and_load();
    if (!names->program)
        names->list = kernel_symbols__new("/proc/kallsyms");
    return names->program;
}

/* The answer lasts until the next question. */
static const char *ask(struct kernel_names_bpf *program, uint64_t address)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof address);
    char *answer = program->bss->answer;

    if (bpf_prog_test_run_opts(bpf_program__fd(program->progs.name_address), &run) != 0 ||
        g_ascii_isdigit(answer[0]))
        return NULL;
    answer[strcspn(answer, " ")] = '\0';
    return answer;
}

const char *kernel_names__at(struct kernel_names *names, uint64_t address)
{
    const char *known = g_hash_table_lookup(names->known, GSIZE_TO_POINTER(address)), *name;

    if (!can_ask(names))
        return kernel_symbols__name(names->list, address);
    /* Other code can take the place of a module or a BPF program. */
    if (known && !arch__may_be_unloaded(address))
        return known;
    name = ask(names->program, address);
    /* A call that never returns can be the last instruction of its function. */
    if (name && kernel_symbols__is_padding(name))
        name = ask(names->program, address - 1);
    if (name)
        known = g_string_chunk_insert_const(names->texts, arch__plain_kernel_name(name));
    g_hash_table_insert(names->known, GSIZE_TO_POINTER(address), (void *)known);
    return known;
}

void kernel_names__expect(struct kernel_names *names, uint64_t address)
{
    names->highest_expected = MAX(names->highest_expected, address);
    if (arch__may_be_unloaded(address) && can_ask(names) &&
        !g_hash_table_contains(names->known, GSIZE_TO_POINTER(address)))
        kernel_names__at(names, address);
}

void kernel_names__work_ahead(struct kernel_names *names)
{
    if (names->highest_expected && !can_ask(names))
        kernel_symbols__read_past(names->list, names->highest_expected, LINES_AT_ONCE);
}
