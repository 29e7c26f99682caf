/* Perf events that are tied to the targets' threads, and one buffer per CPU that they write to. */
#pragma once

#include "engine/perf_event.h"

struct task_events_options {
    struct perf_event_attr event; /* its records must have their time */
    size_t buffer_bytes;          /* a power of two */
    size_t wakeup_bytes;
    int wakeups; /* an epoll set, which is told when a buffer holds that much */
};

struct task_events;

/* Fails with ENOMEM if this user may not lock that much memory. */
struct task_events *task_events__new(const struct task_events_options *options, GError **error);
void task_events__free(struct task_events *events);

/* Records every thread of a running process, those that they start, and perhaps its children. */
bool task_events__watch(struct task_events *events, pid_t pid, bool with_children, GError **error);
/* Records a process from its next exec on, with all its descendants. */
bool task_events__follow(struct task_events *events, pid_t pid, GError **error);
/* Records every task, with one event for each CPU. */
bool task_events__watch_all(struct task_events *events, GError **error);
/* The descriptors of all those events. Emptying the array ends the recording. */
GArray *task_events__descriptors(const struct task_events *events);

unsigned task_events__buffer_count(const struct task_events *events);
size_t task_events__unread_bytes(const struct task_events *events, unsigned buffer);
/* The oldest unread record of a buffer, or NULL. It lasts until the next call of either. */
const struct perf_event_header *task_events__peek(struct task_events *events, unsigned buffer);
void task_events__skip(struct task_events *events, unsigned buffer,
                       const struct perf_event_header *record);
