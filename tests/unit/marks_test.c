/* The notes of marks are anyone's to write. Whatever they hold, only decoded code gets a site. */
#include <gelf.h>

#include "discover/mark_notes.h"
#include "discover/plan.h"

#include "fixture.h"

#define ROUNDS 1500

/* Returns how many sites the image has. */
static unsigned check_plan(const char *image, size_t size)
{
    struct binary *binary = binary__from_memory(image, size, "marked", NULL);
    struct catalog *catalog = catalog__new(NULL);
    struct plan *plan = plan__new(catalog, binary);
    unsigned count = plan->sites->len;

    for (unsigned i = 0; i < count; i++) {
        const struct site *site = &g_array_index(plan->sites, struct site, i);
        size_t room;
        const uint8_t *code = binary__bytes(binary, site->address, &room);

        assert_int_equal(flow__find(site->flow, site->address), site->node);
        assert_true(strlen(site->operation->name) <= MARK_MAX_NAME);
        if (site->kind == SITE_BRANCH)
            assert_int_equal(site->flow->nodes[site->node].instruction.flow, FLOW_BRANCH);
        else
            assert_memory_equal(code, "\x0f\x1f\x44", 3);
    }
    plan__free(plan);
    catalog__free(catalog);
    binary__unref(binary);
    return count;
}

/* The largest note segment. */
static GElf_Phdr find_notes(const char *path)
{
    struct binary *binary = binary__open_path(path, NULL);
    GElf_Phdr header, notes = {0};

    for (int i = 0; gelf_getphdr(binary__elf(binary), i, &header); i++)
        if (header.p_type == PT_NOTE && header.p_filesz > notes.p_filesz)
            notes = header;
    binary__unref(binary);
    return notes;
}

static void damaged_notes_never_put_a_site_off_a_nop(void **state)
{
    g_autofree char *path = fixture__path("marked"), *image = NULL;
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    unsigned whole, changed = 0;
    size_t size;

    (void)state;
    g_free(fixture__run("gcc -O2 -s -DAEPROF_MARKS -Iinclude -pthread -o '%s' "
                        "tests/workloads/marked/main.c tests/workloads/marked/part.c",
                        path));
    assert_true(g_file_get_contents(path, &image, &size, NULL));
    GElf_Phdr notes = find_notes(path);
    whole = check_plan(image, size);
    assert_true(whole >= 15);
    for (unsigned round = 0; round < ROUNDS; round++) {
        g_autofree char *copy = g_memdup2(image, size);

        for (int left = g_rand_int_range(random, 1, 12); left > 0; left--)
            copy[notes.p_offset + g_rand_int_range(random, 0, notes.p_filesz)] +=
                round % 2 ? g_rand_int_range(random, -5, 6) : (int)g_rand_int(random);
        changed += check_plan(copy, size) != whole;
    }
    assert_true(changed > ROUNDS / 2);
}

static void a_note_that_is_cut_short_is_no_mark(void **state)
{
    const struct {
        uint32_t owner_size, body_size, type;
        char owner[8];
        int32_t distance;
        uint32_t pair;
        char name[12];
    } note = {7, 19, AEPROF_MARK_END, "aeprof", -20, 9, "actor_step"};
    g_autoptr(GArray) marks = g_array_new(false, false, sizeof(struct mark));
    g_autoptr(GStringChunk) names = g_string_chunk_new(16);

    (void)state;
    for (size_t size = 1; size <= sizeof(note); size++) {
        g_autofree uint8_t *bytes = g_memdup2(&note, size);

        mark_notes__parse(bytes, size, 0x1000, marks, names);
        assert_int_equal(marks->len, size == sizeof(note));
    }
    assert_int_equal(g_array_index(marks, struct mark, 0).address, 0x1000);
    assert_string_equal(g_array_index(marks, struct mark, 0).name, "actor_step");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_notes_never_put_a_site_off_a_nop),
        cmocka_unit_test(a_note_that_is_cut_short_is_no_mark),
    };

    return cmocka_run_group_tests(tests, fixture__set_up, fixture__tear_down);
}
