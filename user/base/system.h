/* Small facts about the running system: its clock, its CPUs and the fields of /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define NS_PER_SECOND 1000000000ULL
#define NS_PER_MS 1000000ULL

/* CLOCK_MONOTONIC, which is also the clock of BPF programs and of our perf events. */
uint64_t system__now_ns(void);

/* One more than the highest number that a CPU can have. */
unsigned system__cpu_count(void);

/* The text after "FIELD:" in /proc/PID/status, or NULL. The caller frees it. */
char *system__status_text(pid_t pid, const char *field);

/* The first number of that text, or -1. */
long system__status_number(pid_t pid, const char *field);

/* Whether no thread or process has that ID. None has 0. */
bool system__is_gone(pid_t id);

void system__close(const int *fd);

/* Closes a descriptor when it leaves scope: `AUTO_CLOSE int fd = open(...);` */
#define AUTO_CLOSE __attribute__((cleanup(system__close)))
