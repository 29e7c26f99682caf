/* The memory mappings of a process, and the binaries behind them. */
#include "target/maps.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/system.h"
#include "binary/image.h"
#include "target/threads.h"

#define VDSO "[vdso]"
#define DELETED " (deleted)"
/* A 32-bit process has a vDSO of another kind, and no address above this. */
#define LOW_MEMORY_END (1ULL << 32)
/* A record that names a binary may wait this many ages for its turn. */
#define AGES_IN_USE 2
/* Each drop goes through all stacks, so obsolete binaries wait for company. */
#define AGES_WHEN_OBSOLETE 10
/* A build runs the same tools again and again, and their tables are slow to make. */
#define MAX_IDLE_BINARIES 128
/* Each release of a service may have a path of its own. */
#define MAX_IDLE_HEAVY_BINARIES 4

struct entry {
    struct binary *binary;
    struct file_id file;
    uint64_t last_used; /* an age */
    bool pinned, heavy;
};

struct binary_cache {
    struct debug_files *debug_files; /* or NULL */
    /*
     * struct file_id to struct binary. A binary keeps its file open, so the inode's number cannot
     * pass to another file. Failures are not kept, because there it could.
     */
    GHashTable *current;
    GHashTable *entries; /* struct binary -> struct entry, even if the file has been rewritten */
    uint64_t age;
    struct binary *vdso;
};

static void clear_mapping(void *mapping)
{
    g_free(((struct mapping *)mapping)->path);
}

static bool parse_line(const char *line, struct mapping *mapping)
{
    unsigned major, minor;
    char access[5];
    int path_at;

    *mapping = (struct mapping){0};
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4c %" SCNx64 " %x:%x %" SCNu64 " %n",
               &mapping->start, &mapping->end, access, &mapping->offset, &major, &minor,
               &mapping->file.inode, &path_at) != 7 ||
        mapping->start >= mapping->end)
        return false;
    mapping->file.device = makedev(major, minor);
    mapping->writable = access[1] == 'w';
    mapping->executable = access[2] == 'x';
    mapping->path = g_strndup(line + path_at, strcspn(line + path_at, "\n"));
    return true;
}

GArray *maps__parse(FILE *file)
{
    GArray *mappings = g_array_new(false, false, sizeof(struct mapping));
    g_autofree char *line = NULL;
    struct mapping mapping;
    size_t capacity = 0;

    g_array_set_clear_func(mappings, clear_mapping);
    while (getline(&line, &capacity, file) > 0)
        if (parse_line(line, &mapping))
            g_array_append_val(mappings, mapping);
    return mappings;
}

static GArray *read_maps(const char *path)
{
    FILE *file = fopen(path, "re");
    GArray *mappings = file ? maps__parse(file) : NULL;

    if (file)
        fclose(file);
    return mappings;
}

GArray *maps__read(pid_t pid, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", threads__living(pid));
    GArray *mappings = read_maps(path);

    if (!mappings && (errno == ENOENT || errno == ESRCH))
        error__set(error, ESRCH, "there is no process %d; check the PID with ps", pid);
    else if (!mappings)
        error__set(error, errno, "cannot read %s: %m; run aeprof as root", path);
    return mappings;
}

/* Our own mapping that starts at `address`, without its path. */
static bool own_mapping(uint64_t address, struct mapping *found)
{
    g_autoptr(GArray) mappings = read_maps("/proc/self/maps");

    for (unsigned i = 0; mappings && i < mappings->len; i++) {
        *found = g_array_index(mappings, struct mapping, i);
        found->path = NULL;
        if (found->start == address)
            return true;
    }
    return false;
}

static unsigned hash_file_id(const void *key)
{
    const struct file_id *id = key;

    return id->inode * 31 + id->device;
}

static gboolean same_file_id(const void *left, const void *right)
{
    return file_id__equal(*(const struct file_id *)left, *(const struct file_id *)right);
}

static void free_entry(void *entry)
{
    binary__unref(((struct entry *)entry)->binary);
    g_free(entry);
}

struct binary_cache *binary_cache__new(void)
{
    struct binary_cache *cache = g_new0(struct binary_cache, 1);

    cache->current = g_hash_table_new_full(hash_file_id, same_file_id, g_free, NULL);
    cache->entries = g_hash_table_new_full(NULL, NULL, NULL, free_entry);
    return cache;
}

void binary_cache__use(struct binary_cache *cache, struct debug_files *files)
{
    cache->debug_files = files;
}

void binary_cache__free(struct binary_cache *cache)
{
    if (!cache)
        return;
    g_hash_table_unref(cache->current);
    g_hash_table_unref(cache->entries);
    binary__unref(cache->vdso);
    g_free(cache);
}

void binary_cache__age(struct binary_cache *cache)
{
    cache->age++;
}

void binary_cache__mark(struct binary_cache *cache, const struct binary *binary)
{
    struct entry *entry = g_hash_table_lookup(cache->entries, binary);

    if (entry)
        entry->last_used = cache->age;
}

uint64_t binary_cache__present_age(const struct binary_cache *cache)
{
    return cache->age;
}

bool binary_cache__used_since(const struct binary_cache *cache, const struct binary *binary,
                              uint64_t age)
{
    const struct entry *entry = g_hash_table_lookup(cache->entries, binary);

    return !entry || entry->last_used + AGES_IN_USE > age;
}

void binary_cache__pin(struct binary_cache *cache, const struct binary *binary)
{
    ((struct entry *)g_hash_table_lookup(cache->entries, binary))->pinned = true;
}

void binary_cache__weigh_down(struct binary_cache *cache, const struct binary *binary)
{
    struct entry *entry = g_hash_table_lookup(cache->entries, binary);

    if (entry)
        entry->heavy = true;
}

bool binary_cache__is_obsolete(const struct binary *binary)
{
    struct stat status;

    return binary__changed(binary) || (fstat(binary__fd(binary), &status) == 0 && !status.st_nlink);
}

static int last_used_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return (a->last_used < b->last_used) - (a->last_used > b->last_used);
}

GPtrArray *binary_cache__surplus(const struct binary_cache *cache)
{
    g_autoptr(GList) entries =
        g_list_sort(g_hash_table_get_values(cache->entries), last_used_first);
    GPtrArray *surplus = g_ptr_array_new();
    unsigned idle = 0, spared = 0, heavy = 0;
    bool overdue = false;

    for (const GList *item = entries; item; item = item->next) {
        const struct entry *entry = item->data;
        uint64_t unused = cache->age - entry->last_used;
        bool unwanted;

        if (entry->pinned || unused < AGES_IN_USE)
            continue;
        unwanted = binary_cache__is_obsolete(entry->binary);
        overdue |= ++idle > MAX_IDLE_BINARIES || (unwanted && unused >= AGES_WHEN_OBSOLETE);
        if (entry->heavy && !unwanted && ++heavy > MAX_IDLE_HEAVY_BINARIES)
            overdue = unwanted = true;
        if (unwanted || ++spared > MAX_IDLE_BINARIES * 3 / 4)
            g_ptr_array_add(surplus, entry->binary);
    }
    if (!overdue)
        g_ptr_array_set_size(surplus, 0);
    return surplus;
}

void binary_cache__drop(struct binary_cache *cache, const struct binary *binary)
{
    const struct entry *entry = g_hash_table_lookup(cache->entries, binary);

    if (g_hash_table_lookup(cache->current, &entry->file) == binary)
        g_hash_table_remove(cache->current, &entry->file);
    g_hash_table_remove(cache->entries, binary);
}

/*
 * On btrfs and overlayfs, stat gives another device than a mapping does, and on overlayfs maybe
 * another inode. There we map the file ourselves and see what the kernel calls it.
 */
static bool is_file(int fd, const struct file_id *id)
{
    struct mapping ours;
    struct stat status;
    bool same;
    void *page;

    if (fstat(fd, &status) == 0 && status.st_dev == id->device && status.st_ino == id->inode)
        return true;
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return false;
    same = own_mapping((uintptr_t)page, &ours) && file_id__equal(ours.file, *id);
    munmap(page, 1);
    return same;
}

/* Even map_files is checked: the record may be old, and something else mapped there by now. */
static int open_mapped_file(pid_t pid, const struct mapping *mapping)
{
    g_autofree char *mapped = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
                                              mapping->start, mapping->end);
    g_autofree char *rooted = g_strdup_printf("/proc/%d/root%s", pid, mapping->path);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", pid);
    const char *paths[] = {mapped, rooted, program, mapping->path};

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        int fd = image__open_regular(paths[i]);

        if (fd >= 0 && is_file(fd, &mapping->file))
            return fd;
        system__close(&fd);
    }
    return -1;
}

static struct binary *binary_of_file(struct binary_cache *cache, pid_t pid,
                                     const struct mapping *mapping)
{
    struct binary *binary = g_hash_table_lookup(cache->current, &mapping->file);
    g_autofree char *path = NULL;
    int fd;

    if (binary && !binary__changed(binary))
        return binary;
    fd = open_mapped_file(threads__living(pid), mapping);
    if (fd < 0)
        return NULL;
    path = g_strdup(mapping->path);
    if (g_str_has_suffix(path, DELETED))
        path[strlen(path) - strlen(DELETED)] = '\0';
    binary = binary__open(fd, path, NULL);
    if (binary && cache->debug_files)
        debug_files__adopt(cache->debug_files, binary, pid);
    if (binary) {
        struct entry entry = {.binary = binary, .file = mapping->file};

        g_hash_table_insert(cache->entries, binary, g_memdup2(&entry, sizeof entry));
        g_hash_table_insert(cache->current, g_memdup2(&mapping->file, sizeof(mapping->file)),
                            binary);
    }
    return binary;
}

/* The kernel gives every 64-bit process the same one. */
static struct binary *binary_of_vdso(struct binary_cache *cache)
{
    struct mapping ours;

    if (!cache->vdso && own_mapping(getauxval(AT_SYSINFO_EHDR), &ours))
        cache->vdso = binary__from_memory((void *)ours.start, ours.end - ours.start, VDSO, NULL);
    return cache->vdso;
}

bool maps__resolve(struct binary_cache *cache, pid_t pid, struct mapping *mapping)
{
    struct binary *binary = NULL;

    if (mapping->file.inode)
        binary = binary_of_file(cache, pid, mapping);
    else if (g_strcmp0(mapping->path, VDSO) == 0 && mapping->start >= LOW_MEMORY_END)
        binary = binary_of_vdso(cache);
    binary_cache__mark(cache, binary);
    if (binary && !binary__bias(binary, mapping->start, mapping->file.inode ? mapping->offset : 0,
                                mapping->end - mapping->start, &mapping->bias))
        binary = NULL;
    mapping->binary = binary;
    return binary;
}
