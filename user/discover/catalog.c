/* Keeps the operations of a run, and explains those that no binary had. */
#include "discover/catalog.h"

#include <fnmatch.h>
#include <string.h>

#include "discover/findings.h"

struct entry {
    struct operation operation;
    bool found;
};

struct glob {
    char *pattern;
    bool matched;
};

struct catalog {
    const struct preset *preset;
    GPtrArray *entries;
    GHashTable *by_name, *by_function; /* of struct entry */
    GHashTable *resolvers;             /* the names of the IFUNCs that a pattern matched */
    GArray *globs;
    GStringChunk *texts;
    struct findings findings;
};

static struct entry *add_entry(struct catalog *catalog, const char *name, enum operation_role role)
{
    struct entry *entry = g_new0(struct entry, 1);
    char *kept = g_string_chunk_insert(catalog->texts, name);

    entry->operation =
        (struct operation){.id = catalog->entries->len, .name = kept, .label = kept, .role = role};
    g_ptr_array_add(catalog->entries, entry);
    g_hash_table_insert(catalog->by_name, kept, entry);
    return entry;
}

static void add_preset_operation(struct catalog *catalog, const struct preset_operation *row)
{
    struct entry *entry = add_entry(catalog, row->name, row->role);

    if (row->label)
        entry->operation.label = row->label;
    entry->operation.batch = row->batch_function && !row->function;
    entry->operation.polled = row->polled;
    entry->operation.can_miss = row->role == ROLE_QUEUE || row->role == ROLE_MESSAGE;
    if (row->function)
        g_hash_table_insert(catalog->by_function, (void *)row->function, entry);
    if (row->batch_function)
        g_hash_table_insert(catalog->by_function, (void *)row->batch_function, entry);
}

struct catalog *catalog__new(const char *const *globs)
{
    struct catalog *catalog = g_new0(struct catalog, 1);

    catalog->preset = &aether_preset;
    catalog->entries = g_ptr_array_new_with_free_func(g_free);
    catalog->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    catalog->by_function = g_hash_table_new(g_str_hash, g_str_equal);
    catalog->resolvers = g_hash_table_new(g_str_hash, g_str_equal);
    catalog->globs = g_array_new(false, false, sizeof(struct glob));
    catalog->texts = g_string_chunk_new(1024);
    for (size_t i = 0; i < catalog->preset->count; i++)
        add_preset_operation(catalog, &catalog->preset->operations[i]);
    for (; globs && *globs; globs++) {
        struct glob glob = {g_string_chunk_insert(catalog->texts, *globs), false};

        g_array_append_val(catalog->globs, glob);
    }
    return catalog;
}

void catalog__free(struct catalog *catalog)
{
    if (!catalog)
        return;
    g_ptr_array_unref(catalog->entries);
    g_hash_table_unref(catalog->by_name);
    g_hash_table_unref(catalog->by_function);
    g_hash_table_unref(catalog->resolvers);
    g_array_unref(catalog->globs);
    g_string_chunk_free(catalog->texts);
    g_free(catalog);
}

static struct entry *entry_of(const struct catalog *catalog, unsigned id)
{
    return catalog->entries->pdata[id];
}

unsigned catalog__size(const struct catalog *catalog)
{
    return catalog->entries->len;
}

const struct operation *catalog__get(const struct catalog *catalog, unsigned id)
{
    return &entry_of(catalog, id)->operation;
}

struct findings *catalog__findings(struct catalog *catalog)
{
    return &catalog->findings;
}

const struct preset *catalog__preset(const struct catalog *catalog)
{
    return catalog->preset;
}

const struct operation *catalog__with_role(const struct catalog *catalog, enum operation_role role)
{
    for (unsigned id = 0; id < catalog->preset->count; id++)
        if (catalog__get(catalog, id)->role == role)
            return catalog__get(catalog, id);
    return NULL;
}

const struct operation *catalog__preset_match(const struct catalog *catalog, const char *name,
                                              bool *batch)
{
    const struct entry *entry = g_hash_table_lookup(catalog->by_function, name);

    if (!entry)
        return NULL;
    *batch = g_strcmp0(catalog->preset->operations[entry->operation.id].batch_function, name) == 0;
    return &entry->operation;
}

bool catalog__has_globs(const struct catalog *catalog)
{
    return catalog->globs->len > 0;
}

bool catalog__glob_match(struct catalog *catalog, const char *linked, const char *demangled,
                         bool resolver)
{
    const char *parameters = strchr(demangled, '(');
    g_autofree char *bare = parameters ? g_strndup(demangled, parameters - demangled) : NULL;
    bool any = false;

    for (unsigned i = 0; i < catalog->globs->len; i++) {
        struct glob *glob = &g_array_index(catalog->globs, struct glob, i);

        if (fnmatch(glob->pattern, linked, 0) == 0 || fnmatch(glob->pattern, demangled, 0) == 0 ||
            (bare && fnmatch(glob->pattern, bare, 0) == 0))
            any = glob->matched = true;
    }
    if (any && resolver)
        g_hash_table_add(catalog->resolvers,
                         g_string_chunk_insert_const(catalog->texts, demangled));
    return any;
}

const struct operation *catalog__function(struct catalog *catalog, const char *name)
{
    const struct entry *entry = g_hash_table_lookup(catalog->by_name, name);

    return &(entry ? entry : add_entry(catalog, name, ROLE_FUNCTION))->operation;
}

const struct operation *catalog__named(const struct catalog *catalog, const char *name)
{
    const struct entry *entry = g_hash_table_lookup(catalog->by_name, name);

    return entry ? &entry->operation : NULL;
}

const struct operation *catalog__marked(struct catalog *catalog, const char *name, bool untimed)
{
    struct entry *entry = g_hash_table_lookup(catalog->by_name, name);

    if (!entry) {
        entry = add_entry(catalog, name, ROLE_MARKED);
        entry->operation.untimed = untimed;
    }
    return &entry->operation;
}

const struct operation *catalog__detail(struct catalog *catalog, const char *name,
                                        enum operation_role role, const struct operation *type)
{
    /* The key is not one that a function could have. */
    g_autofree char *key = g_strdup_printf("%d %s", role, name);
    struct entry *entry = g_hash_table_lookup(catalog->by_name, key);

    if (!entry) {
        entry = add_entry(catalog, key, role);
        entry->operation.name = entry->operation.label = strchr(entry->operation.name, ' ') + 1;
        entry->operation.type = type;
    }
    return &entry->operation;
}

void catalog__set_source(struct catalog *catalog, const struct operation *handler, const char *file,
                         unsigned line)
{
    struct operation *operation = &entry_of(catalog, handler->id)->operation;

    operation->file = g_string_chunk_insert_const(catalog->texts, file);
    operation->line = line;
}

void catalog__mark_found(struct catalog *catalog, const struct operation *operation)
{
    entry_of(catalog, operation->id)->found = true;
}

bool catalog__was_found(const struct catalog *catalog, const struct operation *operation)
{
    return entry_of(catalog, operation->id)->found;
}

void catalog__add_notes(const struct catalog *catalog, GPtrArray *notes)
{
    if (catalog->findings.blind)
        g_ptr_array_add(notes, "a --func function has no debug info, so its figures leave out any "
                               "inlined calls: build with -g to count them");
}

static void clear_absence(void *absence)
{
    g_free(((struct absence *)absence)->why);
}

static void add_absence(GArray *absences, const char *name, const char *why)
{
    struct absence absence = {name, g_strdup(why)};

    g_array_append_val(absences, absence);
}

#define STRIPPED "the program is stripped: keep its symbols, or give them with --debug-file"

/* Whether a send function that has no symbol may be there all the same. */
static bool may_hide_sends(const struct catalog *catalog)
{
    for (unsigned id = 0; id < catalog->preset->count; id++)
        if (entry_of(catalog, id)->found && entry_of(catalog, id)->operation.role == ROLE_SEND)
            return catalog->findings.merged;
    return catalog->findings.hidden && !catalog->findings.stripped;
}

static void add_preset_absences(const struct catalog *catalog, GArray *absences)
{
    const struct findings *findings = &catalog->findings;

    if (!findings->runtime) {
        add_absence(absences, "actor operations",
                    findings->stripped ? STRIPPED
                                       : "no actor runtime was found: name functions with --func");
        return;
    }
    for (unsigned id = 0; id < catalog->preset->count; id++) {
        const struct entry *entry = entry_of(catalog, id);
        const struct operation *operation = &entry->operation;

        if (!entry->found && operation->role == ROLE_SEND && may_hide_sends(catalog))
            add_absence(absences, operation->name,
                        "unused, or inlined by link-time optimisation: build with -g");
        if (entry->found || (!operation->can_miss && operation->role != ROLE_STEP))
            continue;
        if (findings->marks)
            add_absence(absences, operation->name, "the program has no marks for it");
        else if (findings->hidden && (operation->can_miss || !findings->stripped))
            add_absence(absences, operation->name,
                        "inlined, with no debug info: build with -g, the runtime library too, "
                        "or give such a build with --debug-file");
        else
            add_absence(absences, operation->name,
                        findings->stripped && !operation->can_miss ? STRIPPED
                                                                   : "not used by this program");
    }
}

GArray *catalog__absences(const struct catalog *catalog)
{
    GArray *absences = g_array_new(false, false, sizeof(struct absence));
    g_autoptr(GList) resolvers =
        g_list_sort(g_hash_table_get_keys(catalog->resolvers), (GCompareFunc)g_strcmp0);

    g_array_set_clear_func(absences, clear_absence);
    add_preset_absences(catalog, absences);
    for (unsigned i = 0; i < catalog->globs->len; i++) {
        const struct glob *glob = &g_array_index(catalog->globs, struct glob, i);

        if (!glob->matched)
            add_absence(
                absences, glob->pattern,
                catalog->findings.stripped
                    ? "no function matches, and " STRIPPED
                    : "no function matches: check the name; if it is inlined, build with -g");
    }
    for (const GList *name = resolvers; name; name = name->next)
        add_absence(absences, name->data,
                    "an IFUNC, which only picks an implementation: name that one with --func");
    return absences;
}
