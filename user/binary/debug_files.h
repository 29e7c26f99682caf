/* What the binaries of one run share about debug files: those that the user gave, and the notes. */
#pragma once

#include <sys/types.h>

#include "binary/binary.h"

struct debug_files;

/* Opens the files of --debug-file. `paths` ends with NULL, and may be NULL. */
struct debug_files *debug_files__new(char *const *paths, GError **error);
/* The binaries that it adopted must no longer be asked for names. */
void debug_files__free(struct debug_files *files);

/*
 * Gives a new binary the file that fits it best, if any. Others are later looked for in the root
 * of process `pid`, unless that is 0, and then in ours.
 */
void debug_files__adopt(struct debug_files *files, struct binary *binary, pid_t pid);

/* Lines for the user: what did not fit or could not be used, so far. The caller frees them. */
GStrv debug_files__notes(const struct debug_files *files);
