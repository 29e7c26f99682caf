/* Follows a perf-PID.map as it grows. The target writes it, so nothing about it is trusted. */
#include "target/perf_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/sorted.h"
#include "base/system.h"
#include "binary/image.h"
#include "target/threads.h"

#define MAX_NAME 1024
#define CHUNK_BYTES 65536
/* A sparse file can be of any size. The rest waits for the next reading. */
#define MAX_BYTES_AT_ONCE (64 << 20)
#define MAX_FILE_BYTES (1L << 30)
#define TAIL_BYTES 64
/* A range, its node in the tree, and the allocator's share. */
#define RANGE_BYTES 128

struct range {
    uint64_t start, end;
    char name[];
};

struct perf_map {
    int folder, file;
    char *file_name;
    uid_t owner;
    time_t started;
    off_t offset;
    char tail[TAIL_BYTES]; /* what came before the offset, to tell when the file is rewritten */
    GString *line;         /* the part of it that has been read */
    GTree *ranges;         /* they do not overlap */
    size_t *room;
};

/* The file's name has the PID that the process knows itself by: the last one of NStgid. */
static bool read_identity(struct perf_map *map, pid_t pid)
{
    g_autofree char *status = system__proc_text(pid, "status", NULL);
    const char *user = status ? strstr(status, "\nUid:") : NULL;
    const char *pids = status ? strstr(status, "\nNStgid:") : NULL;
    long own_pid = pid;

    if (!user || sscanf(user, " Uid: %*u %*u %*u %u", &map->owner) != 1)
        return false;
    for (const char *at = pids ? strchr(pids, '\t') : ""; at && *at == '\t';)
        own_pid = strtol(at, (char **)&at, 10);
    map->file_name = g_strdup_printf("perf-%ld.map", own_pid);
    return true;
}

/* In seconds of the calendar, and rather too early. */
static time_t start_time(pid_t pid)
{
    time_t booted = time(NULL) - system__clock_ns(CLOCK_BOOTTIME) / NS_PER_SECOND;
    uint64_t fields[STAT_FIELDS];

    return system__stat(pid, fields) ? booted + fields[STAT_START_TICKS] / sysconf(_SC_CLK_TCK) - 2
                                     : 0;
}

static int open_folder(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/root", threads__living(pid));
    AUTO_CLOSE int root = open(path, O_PATH | O_CLOEXEC);

    return image__find_in_root(root, "tmp/");
}

static int by_start(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    return sorted__compare(left, right);
}

struct perf_map *perf_map__new(pid_t pid, size_t *room)
{
    struct perf_map *map = g_new0(struct perf_map, 1);

    map->folder = open_folder(pid);
    map->file = -1;
    map->started = start_time(pid);
    map->line = g_string_new(NULL);
    map->ranges = g_tree_new_full(by_start, NULL, g_free, NULL);
    map->room = room;
    if (map->folder >= 0 && read_identity(map, pid))
        return map;
    perf_map__free(map);
    return NULL;
}

static void remove_range(struct perf_map *map, const struct range *range)
{
    *map->room += RANGE_BYTES + strlen(range->name);
    g_tree_remove(map->ranges, range);
}

void perf_map__free(struct perf_map *map)
{
    if (!map)
        return;
    for (GTreeNode *node; (node = g_tree_node_first(map->ranges));)
        remove_range(map, g_tree_node_key(node));
    g_tree_unref(map->ranges);
    g_string_free(map->line, true);
    system__close(&map->folder);
    system__close(&map->file);
    g_free(map->file_name);
    g_free(map);
}

/* The last range that has any of the addresses from `first` to `last`. */
static const struct range *overlapping(const struct perf_map *map, uint64_t first, uint64_t last)
{
    GTreeNode *after = g_tree_upper_bound(map->ranges, &(struct range){.start = last});
    GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(map->ranges);
    const struct range *range = node ? g_tree_node_key(node) : NULL;

    return range && range->end > first ? range : NULL;
}

static bool read_number(const char **at, uint64_t *number)
{
    char *end;

    if (!g_ascii_isxdigit(**at))
        return false;
    *number = g_ascii_strtoull(*at, &end, 16);
    *at = end + strspn(end, " \t");
    return *at > end;
}

/* Code that has been partly overwritten is dead, so all of it loses its name. */
static void add_line(struct perf_map *map, const char *line)
{
    uint64_t start, size;
    struct range *range;
    size_t length;

    if (!read_number(&line, &start) || !read_number(&line, &size) || start + size <= start)
        return;
    for (const struct range *old; (old = overlapping(map, start, start + size - 1));)
        remove_range(map, old);
    length = strlen(line);
    if (!length || *map->room < RANGE_BYTES + length)
        return;
    *map->room -= RANGE_BYTES + length;
    range = g_malloc(sizeof(*range) + length + 1);
    range->start = start;
    range->end = start + size;
    memcpy(range->name, line, length + 1);
    g_tree_insert(map->ranges, range, NULL);
}

static void add_bytes(struct perf_map *map, const char *bytes, const char *end)
{
    while (bytes < end) {
        const char *newline = memchr(bytes, '\n', end - bytes);
        size_t length = (newline ?: end) - bytes;

        g_string_append_len(map->line, bytes, MIN(length, MAX_NAME - map->line->len));
        if (!newline)
            return;
        add_line(map, map->line->str);
        g_string_truncate(map->line, 0);
        bytes = newline + 1;
    }
}

/*
 * Anyone can write to /tmp, and an earlier holder of the PID may have left its map there. The file
 * that is open stays open if the target deletes it.
 */
static void reopen(struct perf_map *map)
{
    AUTO_CLOSE int handle = openat(map->folder, map->file_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink > 1 ||
        (status.st_uid != map->owner && status.st_uid != 0) || status.st_mtime < map->started)
        return;
    system__close(&map->file);
    map->file = image__reopen_regular(handle);
}

static void read_tail(const struct perf_map *map, char *tail)
{
    ssize_t size = MIN(map->offset, TAIL_BYTES);
    ssize_t got = pread(map->file, tail, size, map->offset - size);

    got = MAX(got, 0);
    memset(tail + got, 0, TAIL_BYTES - got);
}

bool perf_map__read(struct perf_map *map)
{
    char bytes[CHUNK_BYTES];
    size_t total = 0;
    ssize_t got;

    reopen(map);
    if (map->file < 0)
        return false;
    read_tail(map, bytes);
    if (memcmp(bytes, map->tail, TAIL_BYTES) != 0) {
        map->offset = 0;
        g_string_truncate(map->line, 0);
    }
    while (total < MAX_BYTES_AT_ONCE && map->offset < MAX_FILE_BYTES &&
           (got = pread(map->file, bytes, sizeof(bytes), map->offset)) > 0) {
        add_bytes(map, bytes, bytes + got);
        map->offset += got;
        total += got;
    }
    read_tail(map, map->tail);
    return total > 0;
}

const char *perf_map__name_at(const struct perf_map *map, uint64_t address)
{
    const struct range *range = overlapping(map, address, address);

    return range ? range->name : NULL;
}
