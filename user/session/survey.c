/* The binaries that a run has met, each with its plan. */
#include "session/survey.h"

struct survey *survey__new(const char *const *globs)
{
    struct survey *survey = g_new(struct survey, 1);

    *survey = (struct survey){
        .catalog = catalog__new(globs),
        .binaries = binary_cache__new(),
        .plans = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)plan__free),
        .found = g_hash_table_new(NULL, NULL),
    };
    return survey;
}

bool survey__use_debug_files(struct survey *survey, char *const *paths, GError **error)
{
    survey->debug_files = debug_files__new(paths, error);
    binary_cache__use(survey->binaries, survey->debug_files);
    return survey->debug_files;
}

void survey__free(struct survey *survey)
{
    if (!survey)
        return;
    g_hash_table_unref(survey->plans);
    g_hash_table_unref(survey->found);
    binary_cache__free(survey->binaries);
    debug_files__free(survey->debug_files);
    catalog__free(survey->catalog);
    g_free(survey);
}

static void mark_found(struct survey *survey, const struct plan *plan)
{
    for (unsigned i = 0; i < plan->sites->len; i++)
        g_hash_table_add(survey->found,
                         (void *)g_array_index(plan->sites, struct site, i).operation);
    for (unsigned i = 0; i < plan->gaps->len; i++)
        g_hash_table_add(survey->found, (void *)g_array_index(plan->gaps, struct gap, i).operation);
    if (plan->sites->len)
        binary_cache__weigh_down(survey->binaries, plan->binary);
}

const struct plan *survey__plan(struct survey *survey, struct binary *binary)
{
    struct plan *plan = g_hash_table_lookup(survey->plans, binary);

    if (!plan) {
        plan = plan__new(survey->catalog, binary);
        g_hash_table_insert(survey->plans, binary, plan);
        mark_found(survey, plan);
        survey->plans_made++;
    }
    return plan;
}

void survey__drop(struct survey *survey, const struct binary *binary)
{
    g_hash_table_remove(survey->plans, binary);
    binary_cache__drop(survey->binaries, binary);
}

bool survey__layout(struct survey *survey, pid_t pid, struct layout *layout, GError **error)
{
    struct module last = {0};

    layout->maps = maps__read(pid, error);
    if (!layout->maps)
        return false;
    layout->modules = g_array_new(false, false, sizeof(struct module));
    for (unsigned i = 0; i < layout->maps->len; i++) {
        struct mapping *mapping = &g_array_index(layout->maps, struct mapping, i);
        struct module module;

        /* The vDSO has no file, so it can be neither probed nor patched. */
        if (!mapping->executable || !mapping->file.inode ||
            !maps__resolve(survey->binaries, pid, mapping))
            continue;
        module = (struct module){survey__plan(survey, mapping->binary), mapping->bias};
        if (module.plan != last.plan || module.bias != last.bias)
            g_array_append_val(layout->modules, module);
        last = module;
    }
    return true;
}

void layout__clear(struct layout *layout)
{
    g_clear_pointer(&layout->maps, g_array_unref);
    g_clear_pointer(&layout->modules, g_array_unref);
}
