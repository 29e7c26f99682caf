/* The input as /proc/PID/maps, and as a perf map that is written in two steps and then anew. */
#include <unistd.h>

#include "target/perf_map.h"
#include "target/process.h"
#include "text.h"

/* So little that inputs run out of it. */
#define ROOM 2048

static void read_mappings(const uint8_t *data, size_t size)
{
    FILE *file = fmemopen((void *)data, size, "r");
    g_autoptr(GArray) mappings = maps__parse(file);
    struct process_table *table = process_table__new();
    struct process *process = process_table__get(table, 1);

    for (unsigned i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

        process__map(process, mapping);
        g_assert_cmpstr(process__mapping_at(process, mapping->start)->path, ==, mapping->path);
        g_assert_cmpstr(process__mapping_at(process, mapping->end - 1)->path, ==, mapping->path);
    }
    process_table__fork(table, 1, 2);
    process_table__free(table);
    fclose(file);
}

static void look_up_each_line(const struct perf_map *map, const char *text)
{
    for (const char *line = text; line; line = strchr(line + !!*line, '\n')) {
        const char *name = perf_map__name_at(map, g_ascii_strtoull(line, NULL, 16));

        g_assert_true(!name || (*name && !strchr(name, '\n')));
    }
}

static void read_perf_map(const uint8_t *data, size_t size)
{
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", getpid());
    g_autofree char *text = g_strndup((char *)data, size);
    const size_t pieces[][2] = {{0, size / 2}, {0, size}, {size / 3, size}};
    size_t room = ROOM;
    struct perf_map *map = perf_map__new(getpid(), &room);

    for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++) {
        FILE *file = rewrite(path);

        fwrite(data + pieces[i][0], 1, pieces[i][1] - pieces[i][0], file);
        fclose(file);
        perf_map__read(map);
        g_assert_cmpuint(room, <=, ROOM);
        look_up_each_line(map, text);
    }
    unlink(path);
    perf_map__free(map);
    g_assert_cmpuint(room, ==, ROOM);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size) {
        read_mappings(data, size);
        read_perf_map(data, size);
    }
    return 0;
}
