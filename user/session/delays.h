/* How long aeprof has kept a launched command's processes from running. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct delays;

struct delays *delays__new(void);
void delays__free(struct delays *delays);

/* Books the time between the two, less what the process itself computed in it. */
void delays__begin(struct delays *delays, pid_t pid);
void delays__end(struct delays *delays, pid_t pid);
/* Delays that overlap count once. */
uint64_t delays__ns(const struct delays *delays);
