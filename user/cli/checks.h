/* Finds out what this kernel and these privileges allow, by trying it on a child of our own. */
#pragma once

#include "base/error.h"

enum check {
    CHECK_BTF,
    CHECK_BPF,
    CHECK_PERF_EVENTS,
    CHECK_KERNEL_SAMPLES,
    CHECK_SAMPLING,
    CHECK_UPROBES,
    CHECK_UPROBE_MULTI,
    CHECK_TRACE_CHILD,
    CHECK_TRACE_OTHER,
    CHECK_HOT_COUNTERS,
    CHECK_RSEQ,
    CHECK_LOCKDOWN,
    CHECK_KERNEL_NAMES,
    CHECK_CGROUP,
    CHECK_COUNT,
};

struct finding {
    const char *name;
    char *setting; /* the setting that bears on it, with its value; or NULL */
    GError *error; /* what is wrong and the cure; NULL if it works */
};

/* Changes no setting. Fails only if there can be no child. */
bool checks__run(struct finding findings[CHECK_COUNT], GError **error);
void checks__clear(struct finding findings[CHECK_COUNT]);
