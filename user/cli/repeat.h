/* --runs, --warmup and --timeout. */
#pragma once

#include "cli/outputs.h"
#include "session/session.h"

struct repeat {
    struct {
        char *runs, *warmup, *timeout;
    } typed;
    GOptionEntry options[4];
    unsigned runs, warmup;
    double timeout;
};

/* Parsing the options that it returns fills `repeat`. */
const GOptionEntry *repeat__options(struct repeat *repeat);
void repeat__clear(struct repeat *repeat);

bool repeat__wanted(const struct repeat *repeat);
/* After parsing. `plain` says that there is a command, and neither --duration nor --live. */
bool repeat__check(struct repeat *repeat, bool plain, GError **error);
/* Runs the command, writes the outputs of the merged runs, and returns the exit status. */
int repeat__profile(const struct repeat *repeat, const struct session_options *options,
                    struct outputs *outputs);
