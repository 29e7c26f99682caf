/* Names samples of generated code while they are fresh, since a JIT compiler reuses addresses. */
#include "engine/sampler/jit_maps.h"

#include <glib.h>

#include "base/system.h"
#include "target/perf_map.h"

#define NAMELESS 0
/* Addresses of one process that wait for a name. A program with no map would add them for ever. */
#define MAX_WAITING 65536
/* What the maps of all processes may take together. */
#define MAX_MAP_BYTES (256UL << 20)
/* How old the last reading may be when a name is asked for. */
#define FRESH_NS (20 * NS_PER_MS)

struct jit_process {
    struct jit_maps *maps;
    struct perf_map *map; /* NULL if the process was gone at once */
    GHashTable *waiting;  /* address to number */
    uint64_t read_ns;
    bool gone;
};

struct jit_maps {
    GHashTable *processes; /* by PID */
    GPtrArray *names;      /* by number */
    GHashTable *numbers;   /* by name */
    GStringChunk *texts;
    size_t room;
    uint64_t read_ns;
};

static gboolean give_name(void *address, void *number, void *context)
{
    const struct jit_process *process = context;
    const char *name = perf_map__name_at(process->map, GPOINTER_TO_SIZE(address));

    if (name)
        process->maps->names->pdata[GPOINTER_TO_SIZE(number)] =
            g_string_chunk_insert_const(process->maps->texts, name);
    return name != NULL;
}

static void catch_up(struct jit_process *process)
{
    process->read_ns = system__now_ns();
    if (process->map && perf_map__read(process->map))
        g_hash_table_foreach_remove(process->waiting, give_name, process);
}

static void retire(void *pointer)
{
    struct jit_process *process = pointer;

    if (g_hash_table_size(process->waiting))
        catch_up(process);
    perf_map__free(process->map);
    g_hash_table_unref(process->waiting);
    g_free(process);
}

struct jit_maps *jit_maps__new(void)
{
    struct jit_maps *maps = g_new0(struct jit_maps, 1);

    maps->processes = g_hash_table_new_full(NULL, NULL, NULL, retire);
    maps->names = g_ptr_array_new();
    maps->numbers = g_hash_table_new(g_str_hash, g_str_equal);
    maps->texts = g_string_chunk_new(4096);
    maps->room = MAX_MAP_BYTES;
    g_ptr_array_add(maps->names, NULL);
    return maps;
}

void jit_maps__free(struct jit_maps *maps)
{
    if (!maps)
        return;
    g_hash_table_unref(maps->processes);
    g_hash_table_unref(maps->numbers);
    g_ptr_array_unref(maps->names);
    g_string_chunk_free(maps->texts);
    g_free(maps);
}

static struct jit_process *process_of(struct jit_maps *maps, pid_t pid)
{
    struct jit_process *process = g_hash_table_lookup(maps->processes, GINT_TO_POINTER(pid));

    if (!process) {
        process = g_new0(struct jit_process, 1);
        process->maps = maps;
        process->map = perf_map__new(pid, &maps->room);
        process->waiting = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(maps->processes, GINT_TO_POINTER(pid), process);
    }
    return process;
}

static uint64_t number_of(struct jit_maps *maps, GHashTable *numbers, void *key, char *name)
{
    uint64_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, key));

    if (number == NAMELESS && (name || g_hash_table_size(numbers) < MAX_WAITING)) {
        number = maps->names->len;
        g_ptr_array_add(maps->names, name);
        g_hash_table_insert(numbers, key, GSIZE_TO_POINTER(number));
    }
    return number;
}

uint64_t jit_maps__identify(struct jit_maps *maps, pid_t pid, uint64_t address, uint64_t time_ns)
{
    struct jit_process *process = process_of(maps, pid);
    const char *name;
    char *kept;

    if (!process->map)
        return NAMELESS;
    if (time_ns >= process->read_ns)
        catch_up(process);
    name = perf_map__name_at(process->map, address);
    if (!name)
        return number_of(maps, process->waiting, GSIZE_TO_POINTER(address), NULL);
    kept = g_string_chunk_insert_const(maps->texts, name);
    return number_of(maps, maps->numbers, kept, kept);
}

static void catch_up_if_waiting(G_GNUC_UNUSED void *pid, void *process, G_GNUC_UNUSED void *unused)
{
    if (g_hash_table_size(((struct jit_process *)process)->waiting))
        catch_up(process);
}

const char *jit_maps__name(struct jit_maps *maps, uint64_t number)
{
    if (!maps->names->pdata[number] && system__now_ns() > maps->read_ns + FRESH_NS) {
        g_hash_table_foreach(maps->processes, catch_up_if_waiting, NULL);
        maps->read_ns = system__now_ns();
    }
    return maps->names->pdata[number];
}

void jit_maps__retire(struct jit_maps *maps, pid_t pid)
{
    g_hash_table_remove(maps->processes, GINT_TO_POINTER(pid));
}

static gboolean was_gone(void *pid, void *value, G_GNUC_UNUSED void *unused)
{
    struct jit_process *process = value;
    bool before = process->gone;

    process->gone = system__is_gone(GPOINTER_TO_INT(pid));
    return before && process->gone;
}

void jit_maps__sweep(struct jit_maps *maps)
{
    g_hash_table_foreach_remove(maps->processes, was_gone, NULL);
}
