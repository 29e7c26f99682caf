/* Small facts about the running system: its clocks, its CPUs and the fields of /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define NS_PER_SECOND 1000000000ULL
#define NS_PER_MS 1000000ULL

/* CLOCK_MONOTONIC, which is also the clock of BPF programs and of our perf events. */
uint64_t system__now_ns(void);
/* Any clock, or 0 if it cannot be read. */
uint64_t system__clock_ns(clockid_t clock);
/* The CPU time of all of a process's threads, or 0 once it has gone. */
uint64_t system__cpu_ns(pid_t pid);

/* One more than the highest number that a CPU can have. */
unsigned system__cpu_count(void);

/* The contents of /proc/PID/NAME, or NULL. The caller frees them. `length` may be NULL. */
char *system__proc_text(pid_t pid, const char *name, size_t *length);

/* The numbers that proc_pid_stat(5) gives the fields of /proc/PID/stat. */
enum stat_field {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_START_TICKS = 22,
    STAT_FIELDS,
};

/* Sets the fields from STAT_PARENT on. False if the process has gone. */
bool system__stat(pid_t pid, uint64_t fields[STAT_FIELDS]);

/* The text after "FIELD:" in /proc/PID/status, or NULL. The caller frees it. */
char *system__status_text(pid_t pid, const char *field);

/* The first number of that text, or -1. */
long system__status_number(pid_t pid, const char *field);

/* Whether no thread or process has that ID. None has 0. */
bool system__is_gone(pid_t id);

void system__close(const int *fd);

/* Closes a descriptor when it leaves scope: `AUTO_CLOSE int fd = open(...);` */
#define AUTO_CLOSE __attribute__((cleanup(system__close)))
