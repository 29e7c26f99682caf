/* The profile's storage. */
#include "model/profile.h"

/* Its texts come from profile__text, so equal texts are equal pointers. */
struct indexed_frame {
    struct frame frame;
    uint32_t index;
};

guint frame__hash(gconstpointer key)
{
    const struct frame *frame = key;

    return (g_direct_hash(frame->name) * 31 + g_direct_hash(frame->object)) * 31 + frame->line;
}

gboolean frame__equal(gconstpointer left, gconstpointer right)
{
    const struct frame *a = left, *b = right;

    return a->name == b->name && a->object == b->object && a->file == b->file &&
           a->line == b->line && a->inlined == b->inlined && a->kernel == b->kernel;
}

static void free_operation(gpointer data)
{
    struct operation_profile *operation = data;

    g_free(operation->cores);
    g_free(operation);
}

static void clear_stack(gpointer data)
{
    g_free(((struct stack *)data)->frames);
}

struct profile *profile__new(unsigned core_count)
{
    struct profile *profile = g_new0(struct profile, 1);

    profile->target = "";
    profile->core_count = core_count;
    profile->operations = g_ptr_array_new_with_free_func(free_operation);
    profile->process_counts = g_array_new(false, true, sizeof(struct process_count));
    profile->actors = actors__new();
    profile->runs = g_array_new(false, true, sizeof(struct run_value));
    profile->missing = g_array_new(false, true, sizeof(struct missing));
    profile->notes = g_ptr_array_new();
    profile->frames = g_array_new(false, true, sizeof(struct frame));
    profile->threads = g_array_new(false, true, sizeof(struct thread));
    profile->stacks = g_array_new(false, true, sizeof(struct stack));
    profile->timeline = g_array_new(false, false, sizeof(struct moment));
    g_array_set_clear_func(profile->stacks, clear_stack);
    profile->lock_waits = g_array_new(false, true, sizeof(struct stack));
    g_array_set_clear_func(profile->lock_waits, clear_stack);
    profile->atomic_counts = g_array_new(false, true, sizeof(struct atomic_count));
    profile->texts = g_string_chunk_new(4096);
    profile->frame_index = g_hash_table_new_full(frame__hash, frame__equal, g_free, NULL);
    return profile;
}

void profile__free(struct profile *profile)
{
    if (!profile)
        return;
    process_tree__free(profile->tree);
    traffic__free(profile->traffic);
    g_ptr_array_unref(profile->operations);
    g_array_unref(profile->process_counts);
    g_array_unref(profile->actors);
    g_array_unref(profile->runs);
    g_array_unref(profile->missing);
    g_ptr_array_unref(profile->notes);
    g_array_unref(profile->frames);
    g_array_unref(profile->threads);
    g_array_unref(profile->stacks);
    g_array_unref(profile->timeline);
    g_array_unref(profile->lock_waits);
    g_array_unref(profile->atomic_counts);
    g_string_chunk_free(profile->texts);
    g_hash_table_unref(profile->frame_index);
    g_free(profile);
}

const char *profile__text(struct profile *profile, const char *text)
{
    return text ? g_string_chunk_insert_const(profile->texts, text) : NULL;
}

struct operation_profile *profile__add_operation(struct profile *profile, const char *name,
                                                 const char *label, enum operation_role role)
{
    struct operation_profile *operation = g_new0(struct operation_profile, 1);

    operation->name = profile__text(profile, name);
    operation->label = profile__text(profile, label);
    operation->role = role;
    operation->total.cycles = figure__absent("it was not timed");
    operation->cores = g_new(struct measures, profile->core_count);
    for (unsigned core = 0; core < profile->core_count; core++)
        operation->cores[core] = operation->total;
    g_ptr_array_add(profile->operations, operation);
    return operation;
}

void profile__add_note(struct profile *profile, const char *format, ...)
{
    g_autofree char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(profile->notes, (void *)profile__text(profile, text));
}

void profile__mark_incomplete(struct operation_profile *operation, unsigned core_count,
                              bool misses_only, const char *why)
{
    struct figure unseen = figure__at_least(0, why);

    for (unsigned core = 0; core <= core_count; core++) {
        struct measures *measures = operation_profile__at(operation, core, core_count);

        if (!misses_only)
            measures->count = figure__add(measures->count, unseen);
        if (operation->can_miss)
            measures->misses = figure__add(measures->misses, unseen);
    }
}

uint32_t profile__add_frame(struct profile *profile, const struct frame *frame)
{
    struct indexed_frame entry = {.frame = *frame, .index = profile->frames->len};
    const struct indexed_frame *known;

    entry.frame.name = profile__text(profile, frame->name ? frame->name : "[unknown]");
    entry.frame.object = profile__text(profile, frame->object);
    entry.frame.file = profile__text(profile, frame->file);
    known = g_hash_table_lookup(profile->frame_index, &entry);
    if (known)
        return known->index;
    g_array_append_val(profile->frames, entry.frame);
    g_hash_table_add(profile->frame_index, g_memdup2(&entry, sizeof(entry)));
    return entry.index;
}

struct figure profile__events(const struct profile *profile, uint64_t samples)
{
    return profile->event.weight == 1 ? figure__exact(samples)
                                      : figure__from_events(samples, profile->event.weight);
}

gint moment__compare(gconstpointer left, gconstpointer right)
{
    const struct moment *a = left, *b = right;

    if (a->tick != b->tick)
        return a->tick < b->tick ? -1 : 1;
    return (a->stack > b->stack) - (a->stack < b->stack);
}

static bool has_atomic_count(const struct profile *run, const struct atomic_count *wanted)
{
    for (unsigned i = 0; i < run->atomic_counts->len; i++) {
        const struct atomic_count *site =
            &g_array_index(run->atomic_counts, struct atomic_count, i);

        if (site->address == wanted->address && g_strcmp0(site->object, wanted->object) == 0)
            return true;
    }
    return false;
}

void profile__keep_atomics_of(struct profile *sum, const struct profile *part)
{
    for (unsigned i = sum->atomic_counts->len; i-- > 0;)
        if (!has_atomic_count(part, &g_array_index(sum->atomic_counts, struct atomic_count, i)))
            g_array_remove_index(sum->atomic_counts, i);
}
