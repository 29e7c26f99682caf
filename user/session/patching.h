/* Puts hot counters into a process and takes them out, and notes why where that cannot be done. */
#pragma once

#include "engine/hot/hot.h"
#include "session/notes.h"
#include "session/survey.h"
#include "target/hold.h"

/* One held process. It is stopped only once there is something to patch. */
struct patching {
    struct hot *hot;
    struct hold *hold;
    const struct layout *layout;
    struct notes *notes;
    bool running; /* aeprof did not launch it */
    bool failed;
    struct hot_visit *visit;
};

/* As hot__install. */
const bool *patching__install(struct patching *patching, struct module module,
                              struct placement_options options);
void patching__end(struct patching *patching);

/* The same for a running process, one thread of which is stopped for a moment. */
const bool *patching__install_running(struct hot *hot, struct survey *survey, pid_t pid,
                                      struct module module, struct notes *notes);
void patching__remove(struct hot *hot, struct survey *survey, pid_t pid, struct notes *notes);
