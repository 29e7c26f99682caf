/* Puts uprobes in and takes them out: as one uprobe_multi link, or else as one perf event each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* BPF_TRACE_UPROBE_MULTI, which older headers lack. */
#define ATTACH_UPROBE_MULTI 48
#define MAX_LINK_PROBES 2048

struct anchors;

struct link_request {
    pid_t pid;  /* a process; without uprobe_multi, any live thread of it */
    bool multi; /* `program` was loaded for that kind of link */
    int program, file;
    uint32_t count;
    const uint64_t *offsets, *cookies;
    struct anchors *anchors; /* or NULL */
};

/* Whether the kernel has uprobe_multi, with a PID filter that covers every thread. */
bool links__multi_works(void);

/*
 * Fills `fds`, which has room for one for each probe, and returns how many it made. Closing them
 * takes the probes out. `refused` counts the probes that could not be placed.
 */
unsigned links__open(const struct link_request *request, int *fds, uint32_t *refused);
