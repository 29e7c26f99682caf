/* The names that JIT compilers give their code in /tmp/perf-PID.map. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct jit_maps;

struct jit_maps *jit_maps__new(void);
void jit_maps__free(struct jit_maps *maps);

/*
 * A number for the code that a process had at `address` at that time. Code of one name has one
 * number. Code that has no name yet gets it later, if the map comes to have one.
 */
uint64_t jit_maps__identify(struct jit_maps *maps, pid_t pid, uint64_t address, uint64_t time_ns);
/* NULL if it has none. The name lives as long as `maps`. */
const char *jit_maps__name(struct jit_maps *maps, uint64_t number);

/* Reads a process's map for the last time: it has called exec, or its PID has a new holder. */
void jit_maps__retire(struct jit_maps *maps, pid_t pid);
/* Does so for the processes that had already exited at the previous call. */
void jit_maps__sweep(struct jit_maps *maps);
