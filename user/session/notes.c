/* Keeps each text once, with a few of the processes that it is about. */
#include "session/notes.h"

#include "base/system.h"

#define MAX_NOTES 100
#define MAX_PROCESSES 8

struct note {
    char *text;
    pid_t pids[MAX_PROCESSES]; /* 0 for none */
};

struct notes {
    GArray *all;
};

static void note__clear(void *note)
{
    g_free(((struct note *)note)->text);
}

struct notes *notes__new(void)
{
    struct notes *notes = g_new(struct notes, 1);

    notes->all = g_array_new(false, false, sizeof(struct note));
    g_array_set_clear_func(notes->all, note__clear);
    return notes;
}

void notes__free(struct notes *notes)
{
    if (!notes)
        return;
    g_array_unref(notes->all);
    g_free(notes);
}

static struct note *nth(const struct notes *notes, unsigned index)
{
    return &g_array_index(notes->all, struct note, index);
}

static void add_process(struct note *note, pid_t pid)
{
    for (unsigned i = 0; i < MAX_PROCESSES; i++) {
        if (note->pids[i] == pid || system__is_gone(note->pids[i])) {
            note->pids[i] = pid;
            return;
        }
    }
}

void notes__add(struct notes *notes, pid_t pid, const char *format, ...)
{
    g_autofree char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    for (unsigned i = 0; i < notes->all->len; i++) {
        if (g_str_equal(nth(notes, i)->text, text)) {
            add_process(nth(notes, i), pid);
            return;
        }
    }
    if (notes->all->len < MAX_NOTES)
        g_array_append_vals(notes->all, &(struct note){g_steal_pointer(&text), {pid}}, 1);
}

static bool is_past(const struct note *note)
{
    for (unsigned i = 0; i < MAX_PROCESSES; i++)
        if (!system__is_gone(note->pids[i]))
            return false;
    return true;
}

void notes__next(struct notes *notes)
{
    for (unsigned i = notes->all->len; i-- > 0;)
        if (is_past(nth(notes, i)))
            g_array_remove_index(notes->all, i);
}

void notes__copy(const struct notes *notes, struct profile *profile)
{
    for (unsigned i = 0; i < notes->all->len; i++)
        profile__add_note(profile, "%s", nth(notes, i)->text);
}
