/* Puts hot counters into a process and takes them out. */
#include "session/patching.h"

#include <errno.h>
#include <signal.h>

/* The chosen thread may exit before it is stopped, or all may be in the kernel for a moment. */
#define HOLD_ATTEMPTS 20

/* A running process, one thread of which is stopped. */
struct stay {
    struct hold hold;
    struct layout layout;
    struct patching patching;
    sigset_t our_signals;
};

static void note_refusal(struct notes *notes, pid_t pid, struct module module, const GError *error)
{
    notes__add(notes, pid, "%s has no hot counters: its process was not patched, as %s",
               binary__path(module.plan->binary), error->message);
}

static bool begin(struct patching *patching, GError **error)
{
    if (!patching->visit && hold__stop(patching->hold, error))
        patching->visit = hot__begin(patching->hot, patching->hold->tid, patching->layout->maps,
                                     !patching->running, error);
    return patching->visit;
}

const bool *patching__install(struct patching *patching, struct module module,
                              struct placement_options options)
{
    g_autoptr(GError) error = NULL;
    const bool *counted = NULL;

    if (begin(patching, &error))
        counted = hot__install(patching->visit, module.plan, module.bias, options, &error);
    if (error && module.plan->sites->len && options.counters)
        note_refusal(patching->notes, patching->hold->pid, module, error);
    patching->failed |= !counted;
    return counted;
}

void patching__end(struct patching *patching)
{
    g_clear_pointer(&patching->visit, hot__end);
}

static bool hold_any_thread(struct hold *hold, pid_t pid, GError **error)
{
    for (int attempt = 1; attempt < HOLD_ATTEMPTS; attempt++) {
        if (hold__choose(hold, pid, NULL) && hold__stop(hold, NULL))
            return true;
        g_usleep(500);
    }
    return hold__choose(hold, pid, error) && hold__stop(hold, error);
}

/* Call stay__end whatever this returns. */
static bool stay__begin(struct stay *stay, struct hot *hot, struct survey *survey, pid_t pid,
                        struct notes *notes, GError **error)
{
    sigset_t suspend;

    *stay = (struct stay){.patching = {hot, &stay->hold, &stay->layout, notes, true, false, NULL}};
    /* Ctrl-Z must not leave the thread stopped. */
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &suspend, &stay->our_signals);
    return hold_any_thread(&stay->hold, pid, error) &&
           survey__layout(survey, stay->hold.tid, &stay->layout, error) &&
           begin(&stay->patching, error);
}

static void stay__end(struct stay *stay)
{
    patching__end(&stay->patching);
    hold__release(&stay->hold);
    layout__clear(&stay->layout);
    pthread_sigmask(SIG_SETMASK, &stay->our_signals, NULL);
}

/* Clears away what a killed aeprof left. */
static bool claim(struct stay *stay, GError **error)
{
    /* Read again now that we hold the lock: another aeprof may have just been here. */
    g_autoptr(GArray) maps = maps__read(stay->hold.tid, error);
    enum hot_presence presence;

    if (!maps)
        return false;
    presence = hot__presence(stay->patching.hot, stay->hold.tid, maps);
    if (presence == HOT_FOREIGN)
        return fail(error, EBUSY, "another aeprof has patched it already");
    return presence != HOT_LEFT || hot__remove(stay->patching.visit, error);
}

static bool has_module(const struct layout *layout, struct module module)
{
    for (unsigned i = 0; i < layout->modules->len; i++) {
        const struct module *mapped = &g_array_index(layout->modules, struct module, i);

        if (mapped->plan == module.plan && mapped->bias == module.bias)
            return true;
    }
    return false;
}

const bool *patching__install_running(struct hot *hot, struct survey *survey, pid_t pid,
                                      struct module module, struct notes *notes)
{
    const struct placement_options options = {.counters = true, .running = true};
    g_autoptr(GError) error = NULL;
    const bool *counted = NULL;
    struct stay stay;

    if (!hot__has_work(hot, module.plan, options))
        return NULL;
    if (!stay__begin(&stay, hot, survey, pid, notes, &error) || !claim(&stay, &error))
        note_refusal(notes, pid, module, error);
    else if (has_module(&stay.layout, module))
        counted = patching__install(&stay.patching, module, options);
    stay__end(&stay);
    return counted;
}

static bool is_patched(struct hot *hot, pid_t pid)
{
    g_autoptr(GArray) maps = maps__read(pid, NULL);

    return maps && hot__presence(hot, pid, maps) == HOT_OURS;
}

void patching__remove(struct hot *hot, struct survey *survey, pid_t pid, struct notes *notes)
{
    g_autoptr(GError) error = NULL;
    struct stay stay;
    bool removed;

    if (!is_patched(hot, pid))
        return;
    removed = stay__begin(&stay, hot, survey, pid, notes, &error) &&
              hot__remove(stay.patching.visit, &error);
    stay__end(&stay);
    if (!removed && is_patched(hot, pid))
        notes__add(notes, pid,
                   "process %d keeps its hot counters, as %s; they are harmless, and the next run "
                   "with --patch removes them",
                   pid, error->message);
}
