/* Entry functions and labels of threads. */
#include "model/threads.h"

static bool is_start_code(const struct frame *frame)
{
    /* Files, because a stripped libc has no names for it; names, because of static programs. */
    static const char *const files[] = {"libc.so", "libc-2.", "libpthread", "ld-"};
    static const char *const names[] = {
        "_start",       "__clone",       "__clone3",     "clone",        "clone3",
        "__GI___clone", "__GI___clone3", "start_thread", "thread_start", NULL};
    const char *slash = frame->object ? strrchr(frame->object, '/') : NULL;

    for (size_t i = 0; slash && i < G_N_ELEMENTS(files); i++)
        if (g_str_has_prefix(slash + 1, files[i]))
            return true;
    return g_strv_contains(names, frame->name) || g_str_has_prefix(frame->name, "__libc_start_");
}

static const char *entry_of(const struct profile *profile, const struct stack *stack)
{
    for (uint32_t level = 0; stack->whole && level < stack->depth; level++) {
        const struct frame *frame =
            &g_array_index(profile->frames, struct frame, stack->frames[level]);

        if (!frame->kernel && !is_start_code(frame))
            return frame->name;
    }
    return NULL;
}

/*
 * Constructors and exit handlers also run right below the start code, so a thread's samples vote.
 * Boyer and Moore's majority vote needs only a leader and its lead for each thread.
 */
static void find_entries(const struct profile *profile, GArray *views)
{
    uint64_t *leads = g_new0(uint64_t, views->len);

    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
        struct thread_view *view = &g_array_index(views, struct thread_view, stack->thread);
        const char *entry = entry_of(profile, stack);
        uint64_t *lead = &leads[stack->thread];
        uint64_t votes = stack->samples + (stack->activity != ACTIVITY_RUNNING);

        view->samples += stack->samples;
        waits__add(&view->waiting, stack);
        if (!entry)
            continue;
        if (entry == view->entry) {
            *lead += votes;
        } else if (*lead >= votes) {
            *lead -= votes;
        } else {
            *lead = votes - *lead;
            view->entry = entry;
        }
    }
    g_free(leads);
}

static const char *name_of(const struct profile *profile, guint index)
{
    const char *name = g_array_index(profile->threads, struct thread, index).name;

    return name && *name ? name : "[unnamed]";
}

/* The thread names that more than one program has. */
static GHashTable *common_names(const struct profile *profile)
{
    g_autoptr(GHashTable) programs = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTable *common = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < profile->threads->len; i++) {
        const char *program = g_array_index(profile->threads, struct thread, i).process_name;
        gpointer name = (gpointer)name_of(profile, i), other;

        if (!g_hash_table_lookup_extended(programs, name, NULL, &other))
            g_hash_table_insert(programs, name, (gpointer)program);
        else if (g_strcmp0(other, program) != 0)
            g_hash_table_add(common, name);
    }
    return common;
}

static void name_programs(const struct profile *profile, GArray *views)
{
    g_autoptr(GHashTable) common = common_names(profile);

    for (guint i = 0; i < views->len; i++) {
        const char *program = g_array_index(profile->threads, struct thread, i).process_name;
        struct thread_view *view = &g_array_index(views, struct thread_view, i);

        if (program && g_hash_table_contains(common, name_of(profile, i)) &&
            !g_str_equal(program, name_of(profile, i))) {
            g_autofree char *label = view->label;

            view->label = g_strjoin(":", program, label, NULL);
        }
    }
}

static void set_labels(const struct profile *profile, GArray *views)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < views->len; i++)
        if (!g_hash_table_add(seen, (gpointer)name_of(profile, i)))
            g_hash_table_add(shared, (gpointer)name_of(profile, i));
    for (guint i = 0; i < views->len; i++) {
        struct thread_view *view = &g_array_index(views, struct thread_view, i);
        const char *name = name_of(profile, i);

        view->label =
            g_strjoin("/", name, g_hash_table_contains(shared, name) ? view->entry : NULL, NULL);
    }
}

static void clear_view(gpointer data)
{
    g_free(((struct thread_view *)data)->label);
}

GArray *threads__of(const struct profile *profile)
{
    GArray *views = g_array_new(false, true, sizeof(struct thread_view));

    g_array_set_clear_func(views, clear_view);
    g_array_set_size(views, profile->threads->len);
    find_entries(profile, views);
    set_labels(profile, views);
    name_programs(profile, views);
    return views;
}
