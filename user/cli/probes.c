/* `aeprof probes`: what would be probed, how, and what is missing. It runs and changes nothing. */
#include <errno.h>
#include <gelf.h>
#include <inttypes.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "discover/plan.h"
#include "engine/hot/hot.h"
#include "output/text.h"
#include "target/maps.h"

static const struct syntax syntax = {
    .name = "aeprof probes",
    .operands = "BINARY | -p PID[,PID...]",
    .summary = "Shows what would be probed, how, and what is missing.",
};

static const char *function_at(struct binary *binary, uint64_t address)
{
    const struct symbol *symbol = binary__function_at(binary, address);

    return symbol ? binary__demangle(binary, symbol->name) : "?";
}

static void print_sites(const struct plan *plan, bool running)
{
    static const char *const headings[] = {"<operation",  "address",      "<site",
                                           "<counted by", "<in function", NULL};
    static const char *const kinds[] = {[SITE_PASS] = "pass",
                                        [SITE_BRANCH] = "branch",
                                        [SITE_RETURN] = "return",
                                        [SITE_REGISTER] = "register"};
    bool *counted = g_new0(bool, plan->sites->len);
    bool patched = plan->sites->len && hot__can_patch(plan, running, counted);
    struct table *table = table__new(headings);

    for (guint i = 0; i < plan->sites->len; i++) {
        const struct site *site = &g_array_index(plan->sites, struct site, i);

        if (site->operation->role == ROLE_ANY_SEND || role__is_detail(site->operation->role))
            continue;
        table__add(table, site->operation->name);
        table__take(table, g_strdup_printf("%#" PRIx64, site->address));
        table__take(table, g_strconcat(site->inlined ? "inlined " : "", kinds[site->kind], NULL));
        table__add(table, !patched || !counted[i] ? "uprobe"
                          : running               ? "uprobe, or --patch"
                                                  : "hot counter");
        table__add(table, function_at(plan->binary, site->address));
    }
    table__write(table, binary__path(plan->binary), stdout);
    table__free(table);
    g_free(counted);
}

static void print_gaps(const struct plan *plan)
{
    struct reasons *reasons = reasons__new();

    for (guint i = 0; i < plan->gaps->len; i++) {
        const struct gap *gap = &g_array_index(plan->gaps, struct gap, i);
        g_autofree char *subject = g_strdup_printf(
            "%s%s at %#" PRIx64 " in %s", gap->misses_only ? "misses of " : "",
            gap->operation->name, gap->address, function_at(plan->binary, gap->address));

        if (gap->operation->role != ROLE_ANY_SEND && !role__is_detail(gap->operation->role))
            reasons__add(reasons, gap->address ? subject : gap->operation->name, gap->why);
    }
    reasons__write(reasons, "Cannot Be Counted", stdout);
    reasons__free(reasons);
}

/* Returns how many sites it has. */
static guint print_plan(struct catalog *catalog, struct binary *binary, bool running)
{
    struct plan *plan = plan__new(catalog, binary);
    guint sites = plan->sites->len;

    print_sites(plan, running);
    print_gaps(plan);
    plan__free(plan);
    return sites;
}

static void print_absences(const struct catalog *catalog, guint sites)
{
    g_autoptr(GArray) absences = catalog__absences(catalog);
    struct reasons *reasons = reasons__new();

    if (!sites)
        puts("There is nothing to probe. A run would still sample stacks.");
    for (guint i = 0; i < absences->len; i++) {
        const struct absence *absence = &g_array_index(absences, struct absence, i);

        reasons__add(reasons, absence->name, absence->why);
    }
    reasons__write(reasons, "Not Found", stdout);
    reasons__free(reasons);
}

static bool has_interpreter(const struct binary *binary)
{
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(binary__elf(binary), i, &header); i++)
        if (header.p_type == PT_INTERP)
            return true;
    return false;
}

static bool probe_file(struct catalog *catalog, struct debug_files *debug_files, const char *path,
                       GError **error)
{
    struct binary *binary = binary__open_path(path, error);

    if (!binary)
        return false;
    debug_files__adopt(debug_files, binary, 0);
    print_absences(catalog, print_plan(catalog, binary, false));
    if (has_interpreter(binary))
        puts("\nIts shared libraries were not searched. They show with: aeprof probes -p PID");
    binary__unref(binary);
    return true;
}

/* Adds the binaries of a process that are not in `binaries` yet. */
static bool find_binaries(struct binary_cache *cache, pid_t pid, GPtrArray *binaries,
                          GError **error)
{
    g_autoptr(GArray) mappings = maps__read(pid, error);

    for (guint i = 0; mappings && i < mappings->len; i++) {
        struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

        if (mapping->executable && mapping->file.inode && maps__resolve(cache, pid, mapping) &&
            !g_ptr_array_find(binaries, mapping->binary, NULL))
            g_ptr_array_add(binaries, mapping->binary);
    }
    return mappings != NULL;
}

static bool probe_processes(struct catalog *catalog, struct debug_files *debug_files,
                            char *const *lists, GError **error)
{
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GPtrArray) binaries = g_ptr_array_new();
    struct binary_cache *cache = binary_cache__new();
    bool found = arguments__pids(lists, pids, error);
    guint sites = 0;

    binary_cache__use(cache, debug_files);
    for (guint i = 0; found && i < pids->len; i++)
        found = find_binaries(cache, g_array_index(pids, pid_t, i), binaries, error);
    for (guint i = 0; found && i < binaries->len; i++)
        sites += print_plan(catalog, binaries->pdata[i], true);
    if (found)
        print_absences(catalog, sites);
    binary_cache__free(cache);
    return found;
}

static void print_notes(const struct debug_files *debug_files)
{
    g_auto(GStrv) notes = debug_files__notes(debug_files);

    for (char **note = notes; *note; note++)
        text__paragraph(stdout, "Note: ", *note);
}

static bool probe(char *const *files, char *const *pids, char *const *globs,
                  char *const *debug_paths, GError **error)
{
    struct debug_files *debug_files;
    struct catalog *catalog;
    bool done;

    if ((files ? g_strv_length((char **)files) : 0) + (pids != NULL) != 1)
        return fail(error, EINVAL, "probes takes one target; give either a BINARY or -p PID");
    debug_files = debug_files__new(debug_paths, error);
    if (!debug_files)
        return false;
    catalog = catalog__new((const char *const *)globs);
    done = files ? probe_file(catalog, debug_files, files[0], error)
                 : probe_processes(catalog, debug_files, pids, error);
    if (done)
        print_notes(debug_files);
    debug_files__free(debug_files);
    catalog__free(catalog);
    return done;
}

int probes__main(int argc G_GNUC_UNUSED, char **argv)
{
    g_auto(GStrv) arguments = g_strdupv(argv);
    g_auto(GStrv) files = NULL;
    g_auto(GStrv) pids = NULL;
    g_auto(GStrv) globs = NULL;
    g_auto(GStrv) debug_paths = NULL;
    g_autoptr(GError) error = NULL;
    const GOptionEntry options[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &pids,
         "Look at running processes, with their libraries", "PID[,PID...]"},
        {"func", 'f', 0, G_OPTION_ARG_FILENAME_ARRAY, &globs,
         "Also look for these functions (repeatable)", "GLOB"},
        {"debug-file", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &debug_paths,
         "Take debug info from this file, or from a twin built with -g (repeatable)", "FILE"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &files, NULL, NULL},
        {0},
    };
    const GOptionEntry *const tables[] = {options, NULL};

    if (!arguments__parse(&syntax, tables, &arguments, &error) ||
        !arguments__globs(globs, &error) || !probe(files, pids, globs, debug_paths, &error))
        return console__fail(error);
    return console__finish();
}
