/* Whatever is damaged in a program or in its twin, reading them ends and sites stay in the code. */
#include "fixture.h"

#include <gelf.h>
#include <unistd.h>

#include "binary/debug_files.h"
#include "discover/plan.h"
#include "workload.h"

#define SEED 7
#define ROUNDS 150
#define MAX_CHANGES 12
#define MAX_SECONDS 120

static char *workload(void)
{
    return workload__path("actors-gcc-O2");
}

/* Each section and the headers are as likely as any other, since the small ones matter most. */
static struct address_range pick_part(Elf *elf, GRand *random)
{
    GElf_Ehdr file;
    GElf_Shdr section;
    int index;

    assert_non_null(gelf_getehdr(elf, &file));
    index = g_rand_int_range(random, -1, file.e_shnum);
    if (index < 0)
        return (struct address_range){file.e_shoff, file.e_shoff + file.e_shnum * sizeof(section)};
    assert_non_null(gelf_getshdr(elf_getscn(elf, index), &section));
    if (section.sh_type == SHT_NOBITS || !section.sh_size)
        return (struct address_range){0, file.e_phoff + file.e_phnum * sizeof(GElf_Phdr)};
    return (struct address_range){section.sh_offset, section.sh_offset + section.sh_size};
}

static void write_damaged(const char *source, const char *path, GRand *random)
{
    static const int extremes[] = {0, 0x7f, 0x80, 0xff};
    struct binary *whole = binary__open_path(source, NULL);
    struct address_range part = pick_part(binary__elf(whole), random);
    g_autofree char *bytes = NULL;
    size_t size;

    assert_true(g_file_get_contents(source, &bytes, &size, NULL));
    for (int left = g_rand_int_range(random, 1, MAX_CHANGES); left > 0; left--)
        bytes[g_rand_int_range(random, part.start, part.end)] =
            g_rand_boolean(random) ? extremes[g_rand_int_range(random, 0, G_N_ELEMENTS(extremes))]
                                   : g_rand_int_range(random, 0, 256);
    assert_true(g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    binary__unref(whole);
}

static unsigned count_inlined_sites(struct binary *binary)
{
    struct catalog *catalog = catalog__new(NULL);
    struct plan *plan = plan__new(catalog, binary);
    unsigned inlined = 0;

    for (unsigned i = 0; i < plan->sites->len; i++) {
        const struct site *site = &g_array_index(plan->sites, struct site, i);
        struct source_frame frames[8];
        uint64_t offset;

        assert_true(binary__offset_of_address(binary, site->address, &offset));
        assert_in_range(binary__frames_at(binary, site->address, frames, G_N_ELEMENTS(frames)), 1,
                        G_N_ELEMENTS(frames));
        inlined += site->inlined;
    }
    plan__free(plan);
    catalog__free(catalog);
    return inlined;
}

/* Returns whether the twin gave any site. */
static bool read_pair(const char *program, char *twin)
{
    g_autoptr(GError) error = NULL;
    struct debug_files *files = debug_files__new((char *[]){twin, NULL}, &error);
    struct binary *binary = files ? binary__open_path(program, &error) : NULL;
    bool found = false;

    assert_true(!binary != !error);
    if (binary) {
        debug_files__adopt(files, binary, 0);
        found = count_inlined_sites(binary) > 0;
        g_strfreev(debug_files__notes(files));
    }
    binary__unref(binary);
    debug_files__free(files);
    return found;
}

static void damage_in_turns(const char *strip_option)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autofree char *program = fixture__path("program");
    g_autofree char *damaged = fixture__path("damaged");
    g_autofree char *twin = workload();
    unsigned served = 0;

    g_free(fixture__run("objcopy %s -R .note.gnu.build-id '%s' '%s'", strip_option, twin, program));
    assert_true(read_pair(program, twin));
    for (unsigned round = 0; round < ROUNDS; round++) {
        write_damaged(round % 2 ? twin : program, damaged, random);
        served += round % 2 ? read_pair(program, damaged) : read_pair(damaged, twin);
    }
    /* Otherwise the damage was so great that little was read, or so slight that none mattered. */
    assert_in_range(served, ROUNDS / 2, ROUNDS - 1);
}

static void damage_with_symbols(G_GNUC_UNUSED void **state)
{
    damage_in_turns("--strip-debug");
}

static void damage_when_stripped(G_GNUC_UNUSED void **state)
{
    damage_in_turns("--strip-all");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damage_with_symbols),
        cmocka_unit_test(damage_when_stripped),
    };

    alarm(MAX_SECONDS);
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    return cmocka_run_group_tests(tests, fixture__set_up, fixture__tear_down);
}
