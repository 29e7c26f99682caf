/*
 * Makes uprobes quick to take out on a kernel without uprobe_multi.
 *
 * There, closing the last perf event of a uprobe waits for RCU under a lock that every other one
 * needs, so that the breakpoints go one by one, tens of milliseconds apart. An anchor is a perf
 * event that carries the BPF program and covers no process. While it stays open, a second event on
 * the same uprobe puts the breakpoint in and takes it out without waiting. Only a uprobe with a
 * name in tracefs can have two events.
 */
#pragma once

#include "engine/uprobe/links.h"

/* NULL if tracefs cannot be used. */
struct anchors *anchors__new(void);
/* Takes some 100 ms for each anchor. */
void anchors__free(struct anchors *anchors);

/* The tracepoint ID of the request's first probe, which runs the request's program, or -1. */
int anchors__tracepoint(struct anchors *anchors, const struct link_request *request);
