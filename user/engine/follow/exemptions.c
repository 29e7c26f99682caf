/* Exempts the tools and the shell command lines that a script runs over and over. */
#include "engine/follow/exemptions.h"

#include "base/system.h"

#define RUNS_BEFORE_EXEMPTION 16
#define MAX_COUNTED_KEYS 4096

/* Starting a program is a rare sideline of these, if they can at all. */
static const char *const tools[] = {
    "awk", "chmod", "cp",   "date",  "diff", "egrep", "fgrep", "gawk", "grep", "gzip", "id",
    "ln",  "ls",    "mawk", "mkdir", "mv",   "nawk",  "rm",    "sed",  "sort", "stat", NULL,
};
/* With -c, what these run follows from their arguments, environment and directory. */
static const char *const shells[] = {"sh", "ash", "bash", "dash", "ksh", "zsh", NULL};

struct exemptions {
    struct doorbell *doorbell;
    GHashTable *runs; /* by key */
    bool withdrawn;
};

struct exemptions *exemptions__new(struct doorbell *doorbell)
{
    struct exemptions *exemptions = g_new0(struct exemptions, 1);

    exemptions->doorbell = doorbell;
    exemptions->runs = g_hash_table_new(NULL, NULL);
    return exemptions;
}

void exemptions__free(struct exemptions *exemptions)
{
    if (!exemptions)
        return;
    g_hash_table_unref(exemptions->runs);
    g_free(exemptions);
}

/* The key under which this run may be exempted, or 0. */
static uint64_t key_for(pid_t pid, struct exec_keys keys)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *program = g_file_read_link(link, NULL), *line = NULL;
    const char *name = program ? strrchr(program, '/') : NULL;
    size_t size;

    if (name && g_strv_contains(tools, name + 1))
        return keys.program;
    if (name && g_strv_contains(shells, name + 1) &&
        (line = system__proc_text(pid, "cmdline", &size)) && strlen(line) < size &&
        g_str_equal(line + strlen(line) + 1, "-c"))
        return keys.line;
    return 0;
}

void exemptions__count_run(struct exemptions *exemptions, pid_t pid, struct exec_keys keys)
{
    uint64_t key = exemptions->withdrawn ? 0 : key_for(pid, keys);
    size_t runs = GPOINTER_TO_SIZE(g_hash_table_lookup(exemptions->runs, GSIZE_TO_POINTER(key)));

    if (!key)
        return;
    if (g_hash_table_size(exemptions->runs) >= MAX_COUNTED_KEYS)
        g_hash_table_remove_all(exemptions->runs);
    g_hash_table_insert(exemptions->runs, GSIZE_TO_POINTER(key), GSIZE_TO_POINTER(++runs));
    if (runs >= RUNS_BEFORE_EXEMPTION)
        doorbell__exempt(exemptions->doorbell, key);
}

void exemptions__withdraw(struct exemptions *exemptions)
{
    if (!exemptions->withdrawn)
        doorbell__exempt_none(exemptions->doorbell);
    exemptions->withdrawn = true;
}
