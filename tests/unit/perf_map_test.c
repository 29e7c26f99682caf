/* Writes this process's perf-PID.map in good ways and bad, and reads it. */
#include "fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "target/perf_map.h"

#define ROOM (1 << 20)

static char path[64], other[64];
static struct perf_map *map;
static size_t room;

static int set_up(G_GNUC_UNUSED void **state)
{
    g_snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    g_snprintf(other, sizeof(other), "/tmp/perf-%d.other", getpid());
    unlink(path);
    room = ROOM;
    map = perf_map__new(getpid(), &room);
    return !map;
}

static int tear_down(G_GNUC_UNUSED void **state)
{
    perf_map__free(map);
    unlink(path);
    unlink(other);
    return room != ROOM;
}

static void put(const char *name, const char *mode, const char *text)
{
    FILE *file = fopen(name, mode);

    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static const char *name_at(uint64_t address)
{
    perf_map__read(map);
    return perf_map__name_at(map, address) ?: "";
}

static void it_grows_and_is_rewritten(G_GNUC_UNUSED void **state)
{
    assert_string_equal(name_at(0x10), "");
    put(path, "a", "0x10 0x10 one two\nnonsense\nffffffffffffffff 22 wraps\n20 10 ha");
    assert_string_equal(name_at(0x1f), "one two");
    assert_string_equal(name_at(0x20), "");
    put(path, "a", "lf\n18 4 inside\n");
    assert_string_equal(name_at(0x20), "half");
    assert_string_equal(name_at(0x18), "inside");
    assert_string_equal(name_at(0x10), "");
    put(path, "w",
        "20 10 written again from the start, and at a greater length than it had been before\n");
    assert_true(g_str_has_prefix(name_at(0x20), "written again"));
}

static void only_the_process_s_own_file_is_read(G_GNUC_UNUSED void **state)
{
    const struct timespec long_ago[] = {{.tv_sec = 1}, {.tv_sec = 1}};

    put(other, "w", "10 10 name\n");
    assert_int_equal(symlink(other, path), 0);
    assert_string_equal(name_at(0x10), "");
    assert_int_equal(unlink(path) | mkfifo(path, 0600), 0);
    assert_string_equal(name_at(0x10), "");
    assert_int_equal(unlink(path) | link(other, path), 0);
    assert_string_equal(name_at(0x10), "");
    assert_int_equal(unlink(other) | chown(path, 12345, 0), 0);
    assert_string_equal(name_at(0x10), "");
    assert_int_equal(chown(path, 0, 0) | utimensat(AT_FDCWD, path, long_ago, 0), 0);
    assert_string_equal(name_at(0x10), "");
    put(path, "a", "\n");
    assert_string_equal(name_at(0x10), "name");
}

static void memory_and_reading_are_bounded(G_GNUC_UNUSED void **state)
{
    g_autofree char *name = g_strnfill(2000, 'x');
    g_autoptr(GString) text = g_string_new(NULL);

    for (unsigned i = 0; i < 2000; i++)
        g_string_append_printf(text, "%x 1 %s\n", i, name);
    put(path, "w", text->str);
    assert_int_equal(truncate(path, 1L << 40), 0);
    assert_in_range(strlen(name_at(0)), 1000, 1024);
    assert_string_equal(name_at(1999), "");
    assert_in_range(room, 0, 2000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(it_grows_and_is_rewritten),
        TEST(only_the_process_s_own_file_is_read),
        TEST(memory_and_reading_are_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
