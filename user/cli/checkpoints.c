/* Checkpoints. A thread compresses and writes each, so that samples are read meanwhile. */
#include "cli/checkpoints.h"

#include "base/fork_guard.h"
#include "cli/console.h"

/* A short run that is killed leaves a file too. */
#define FIRST_MS 2000
/* This leaves 2 s for the writing, of the 10 s that may be lost. */
#define INTERVAL_MS 8000

struct checkpoints {
    struct outputs *outputs;
    struct session *session;
    guint timer;
    GThread *writer;
    struct profile *profile; /* the writer's, which sets it to NULL when it is done */
    bool has_failed;
};

/* Returns a GError, or NULL. */
static gpointer write_checkpoint(gpointer context)
{
    struct checkpoints *checkpoints = context;
    GError *error = NULL;

    fork_guard__enter();
    outputs__checkpoint(checkpoints->outputs, checkpoints->profile, &error);
    profile__free(checkpoints->profile);
    fork_guard__leave();
    g_atomic_pointer_set(&checkpoints->profile, NULL);
    return error;
}

static void complain(struct checkpoints *checkpoints, const GError *error)
{
    if (error && !checkpoints->has_failed)
        console__say("a checkpoint was not saved: %s", error->message);
    checkpoints->has_failed |= error != NULL;
}

void checkpoints__wait(struct checkpoints *checkpoints)
{
    g_autoptr(GError) error = NULL;

    if (!checkpoints || !checkpoints->writer)
        return;
    error = g_thread_join(g_steal_pointer(&checkpoints->writer));
    complain(checkpoints, error);
}

static gboolean on_timer(gpointer context)
{
    struct checkpoints *checkpoints = context;
    g_autoptr(GError) error = NULL;
    struct profile *profile;

    checkpoints->timer = g_timeout_add(INTERVAL_MS, on_timer, checkpoints);
    if (g_atomic_pointer_get(&checkpoints->profile))
        return G_SOURCE_REMOVE;
    checkpoints__wait(checkpoints);
    checkpoints->profile = profile = session__profile(checkpoints->session);
    g_ptr_array_add(profile->notes, (void *)profile__text(
                                        profile, "this is a checkpoint; the run went on after it"));
    checkpoints->writer = g_thread_try_new("checkpoint", write_checkpoint, checkpoints, NULL);
    if (!checkpoints->writer) {
        error = write_checkpoint(checkpoints);
        complain(checkpoints, error);
    }
    return G_SOURCE_REMOVE;
}

struct checkpoints *checkpoints__new(struct outputs *outputs, struct session *session)
{
    struct checkpoints *checkpoints;

    if (!outputs__have_checkpoints(outputs))
        return NULL;
    checkpoints = g_new0(struct checkpoints, 1);
    checkpoints->outputs = outputs;
    checkpoints->session = session;
    checkpoints->timer = g_timeout_add(FIRST_MS, on_timer, checkpoints);
    return checkpoints;
}

void checkpoints__free(struct checkpoints *checkpoints)
{
    if (!checkpoints)
        return;
    g_source_remove(checkpoints->timer);
    checkpoints__wait(checkpoints);
    g_free(checkpoints);
}
