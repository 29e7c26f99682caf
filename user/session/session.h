/* One profiling run: it ties the targets to the engines, and the engines to the model. */
#pragma once

#include "base/error.h"
#include "model/profile.h"
#include "target/launch.h"

enum patch_mode {
    PATCH_LAUNCHED, /* only programs that aeprof starts */
    PATCH_ALWAYS,
    PATCH_NEVER,
};

struct session_options {
    char **command; /* ends with NULL; or else: */
    const pid_t *pids;
    size_t pid_count;
    const char *cgroup;           /* or else this */
    bool everything;              /* all processes; with a command, for as long as that runs */
    const char *event;            /* as --event spells it, or NULL */
    const char *const *functions; /* --func globs, ending with NULL; may be NULL */
    char *const *debug_files;     /* --debug-file paths, likewise */
    unsigned frequency;
    double budget; /* 0.03 is 3% */
    bool
        follow_restarts; /* go on when the PIDs or the cgroup end, and attach to their successors */
    bool exact;
    bool off_cpu;
    bool actors;   /* fill profile.traffic */
    bool timeline; /* fill profile.timeline */
    enum patch_mode patch;
    const struct launch_user *user; /* whom the command runs as; NULL for our own user */
    /* Called from GLib's default main context when the command, or the last PID, has exited. */
    void (*on_exit)(void *context);
    void *context;
};

/* The code of an error that means that the command could not be run: errno is added to it. */
#define SESSION_EXEC_FAILED 0x10000

struct session;

/*
 * Starts the command or attaches. The run goes on in GLib's default main context, which this call
 * already iterates. A command gets the signal mask and the dispositions that aeprof has now.
 */
struct session *session__start(const struct session_options *options, GError **error);
/* Nothing is measured while it is paused, and what was gathered stays. */
void session__pause(struct session *session, bool paused);
/* Forgets what was gathered, and goes on. */
void session__reset(struct session *session);
/* Ends the measuring. A command that still runs goes on unharmed. */
void session__stop(struct session *session);
void session__free(struct session *session);

/* Everything measured so far. The caller frees it. */
struct profile *session__profile(struct session *session);
/*
 * Everything measured since the last call, which is then forgotten. The measuring has no gap, so
 * the profiles of consecutive calls add up to that of the whole run. They have no process tree.
 */
struct profile *session__take(struct session *session);
/* As session__profile, without stacks, frames or threads. It costs only the new samples. */
struct profile *session__glance(struct session *session);

/* How many processes are being measured now. The code that each has mapped has its probes. */
unsigned session__process_count(const struct session *session);

/* The launched command's PID, or 0 if there is none or it has exited. */
pid_t session__command_pid(const struct session *session);
/* Its wait status, once it has exited. */
int session__command_status(const struct session *session);
