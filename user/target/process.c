/* The profiled processes, and the code that each has mapped. */
#include "target/process.h"

#include "base/system.h"
#include "target/threads.h"

struct process {
    pid_t pid;
    char name[16];
    bool gone;
    uint64_t scanned_ns;
    /*
     * struct mapping, by address, each with a GRefString as its path. A fork shares the array, and
     * whichever side changes it first takes a copy.
     */
    GArray *mappings;
    bool shared;
};

struct process_table {
    GHashTable *by_pid;
};

static void release_mapping(void *mapping)
{
    g_ref_string_release(((struct mapping *)mapping)->path);
}

static GArray *new_mappings(void)
{
    GArray *mappings = g_array_new(false, false, sizeof(struct mapping));

    g_array_set_clear_func(mappings, release_mapping);
    return mappings;
}

static struct mapping *nth(const GArray *mappings, unsigned index)
{
    return &g_array_index(mappings, struct mapping, index);
}

static void insert(GArray *mappings, unsigned index, struct mapping mapping)
{
    mapping.path = g_ref_string_new_intern(mapping.path);
    g_array_insert_val(mappings, index, mapping);
}

static unsigned first_ending_after(const GArray *mappings, uint64_t address)
{
    unsigned low = 0, high = mappings->len;

    while (low < high) {
        unsigned middle = low + (high - low) / 2;

        if (nth(mappings, middle)->end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

pid_t process__pid(const struct process *process)
{
    return process->pid;
}

const char *process__name(const struct process *process)
{
    return process->name;
}

uint64_t process__scanned_ns(const struct process *process)
{
    return process->scanned_ns;
}

const struct mapping *process__mapping_at(const struct process *process, uint64_t address)
{
    const GArray *mappings = process->mappings;
    unsigned index = first_ending_after(mappings, address);

    return index < mappings->len && nth(mappings, index)->start <= address ? nth(mappings, index)
                                                                           : NULL;
}

void process__rename(struct process *process, const char *name)
{
    g_strlcpy(process->name, name, sizeof process->name);
}

void process__clear(struct process *process)
{
    g_array_unref(process->mappings);
    process->mappings = new_mappings();
    process->shared = false;
}

static GArray *own_mappings(struct process *process)
{
    if (process->shared) {
        g_autoptr(GArray) shared = g_array_ref(process->mappings);

        process__clear(process);
        for (unsigned i = 0; i < shared->len; i++)
            insert(process->mappings, i, *nth(shared, i));
    }
    return process->mappings;
}

/* Splits the mapping that straddles `address`. Returns the index of the first one from there on. */
static unsigned split_at(GArray *mappings, uint64_t address)
{
    unsigned index = first_ending_after(mappings, address);
    struct mapping upper;

    if (index == mappings->len || nth(mappings, index)->start >= address)
        return index;
    upper = *nth(mappings, index);
    upper.offset += address - upper.start;
    upper.start = address;
    nth(mappings, index)->end = address;
    insert(mappings, index + 1, upper);
    return index + 1;
}

void process__map(struct process *process, const struct mapping *mapping)
{
    GArray *mappings = own_mappings(process);
    unsigned first = split_at(mappings, mapping->start);
    unsigned last = split_at(mappings, mapping->end);

    g_array_remove_range(mappings, first, last - first);
    insert(mappings, first, *mapping);
}

static bool has_byte_of(const struct process *process, const struct mapping *mapping,
                        uint64_t address)
{
    const struct mapping *known = process__mapping_at(process, address);

    /* Not the device: on btrfs and overlayfs, the kernel's interfaces differ about it. */
    return known && known->file.inode == mapping->file.inode &&
           (!known->file.inode || known->start - known->offset == mapping->start - mapping->offset);
}

bool process__scan(struct process *process, struct binary_cache *binaries,
                   void (*on_new)(void *context, pid_t pid, const struct mapping *mapping),
                   void *context, GError **error)
{
    pid_t tid = threads__living(process->pid);
    g_autoptr(GArray) found = maps__read(tid, error);
    g_autofree char *name = threads__name(process->pid);

    process->scanned_ns = system__now_ns();
    if (!found)
        return false;
    if (name)
        process__rename(process, name);
    for (unsigned i = 0; i < found->len; i++) {
        struct mapping *mapping = nth(found, i);

        if (!mapping->executable || (has_byte_of(process, mapping, mapping->start) &&
                                     has_byte_of(process, mapping, mapping->end - 1)))
            continue;
        maps__resolve(binaries, tid, mapping);
        process__map(process, mapping);
        on_new(context, process->pid, mapping);
    }
    return true;
}

static void free_process(void *pointer)
{
    struct process *process = pointer;

    g_array_unref(process->mappings);
    g_free(process);
}

struct process_table *process_table__new(void)
{
    struct process_table *table = g_new0(struct process_table, 1);

    table->by_pid = g_hash_table_new_full(NULL, NULL, NULL, free_process);
    return table;
}

void process_table__free(struct process_table *table)
{
    if (!table)
        return;
    g_hash_table_destroy(table->by_pid);
    g_free(table);
}

struct process *process_table__find(const struct process_table *table, pid_t pid)
{
    return g_hash_table_lookup(table->by_pid, GINT_TO_POINTER(pid));
}

static struct process *add(struct process_table *table, struct process process)
{
    struct process *copy = g_memdup2(&process, sizeof process);

    g_hash_table_insert(table->by_pid, GINT_TO_POINTER(process.pid), copy);
    return copy;
}

struct process *process_table__get(struct process_table *table, pid_t pid)
{
    struct process *process = process_table__find(table, pid);

    return process ? process : add(table, (struct process){.pid = pid, .mappings = new_mappings()});
}

void process_table__fork(struct process_table *table, pid_t parent, pid_t child)
{
    struct process *from = process_table__get(table, parent);
    struct process copy = {.pid = child, .mappings = g_array_ref(from->mappings), .shared = true};

    from->shared = true;
    process__rename(&copy, from->name);
    add(table, copy);
}

/* Asks the kernel: a count of the threads that start and end goes wrong if one event is lost. */
static gboolean was_gone(G_GNUC_UNUSED void *key, void *value, G_GNUC_UNUSED void *unused)
{
    struct process *process = value;
    bool before = process->gone;

    /* Process 0 stands for the idle CPUs, and stays. */
    process->gone = process->pid && system__is_gone(process->pid);
    return before && process->gone;
}

void process_table__sweep(struct process_table *table)
{
    g_hash_table_foreach_remove(table->by_pid, was_gone, NULL);
}

void process_table__mark_binaries(const struct process_table *table, struct binary_cache *binaries)
{
    GHashTableIter iterator;
    void *process;

    binary_cache__age(binaries);
    g_hash_table_iter_init(&iterator, table->by_pid);
    while (g_hash_table_iter_next(&iterator, NULL, &process)) {
        const GArray *mappings = ((struct process *)process)->mappings;

        for (unsigned i = 0; i < mappings->len; i++)
            binary_cache__mark(binaries, nth(mappings, i)->binary);
    }
}
