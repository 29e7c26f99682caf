/* The memory of another process. A write to its code gives it a private copy of that page. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A descriptor, or -1. It stays with the program that runs now, even after an exec or an exit. */
int memory__open(pid_t pid);
/* For another user's process, this takes CAP_DAC_READ_SEARCH and not CAP_DAC_OVERRIDE. */
int memory__open_to_read(pid_t pid);
bool memory__read(int memory, uint64_t address, void *bytes, size_t size);
bool memory__write(int memory, uint64_t address, const void *bytes, size_t size);

/* For each page from `start`, whether the process may have written it. The caller frees them. */
bool *memory__written_pages(pid_t pid, uint64_t start, size_t count);
/* Reads it, as far as it is readable. An untouched page becomes the shared page of zeros. */
void memory__make_present(pid_t tid, uint64_t address, size_t size);
