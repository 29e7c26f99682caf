/* One process's /tmp/perf-PID.map, in which each line is "START SIZE NAME". */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct perf_map;

/*
 * NULL if the process is gone. The file need not exist yet, and can be read after the process and
 * its namespaces have ended. The map takes its memory out of `*room`, and gives it back.
 */
struct perf_map *perf_map__new(pid_t pid, size_t *room);
void perf_map__free(struct perf_map *map);

/* Reads the lines that are new, and returns whether there were any. */
bool perf_map__read(struct perf_map *map);
/* The name in the latest line that covers `address`, or NULL. It lasts until the next reading. */
const char *perf_map__name_at(const struct perf_map *map, uint64_t address);
