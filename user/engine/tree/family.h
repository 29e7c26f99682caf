/* Builds the process tree from the events of bpf/tree.bpf.c, in bounded memory. */
#pragma once

#include "model/process_tree.h"
#include "tree_types.h"

struct family;

/* Processes after the first `limit` are folded, into at most as many nodes again. */
struct family *family__new(uint32_t limit, pid_t root, uint64_t start_ns);
void family__free(struct family *family);

void family__apply(struct family *family, const struct tree_event *event);
/* The tree so far. Processes that have had a TREE_RUNNING since the last call are looked up. */
struct process_tree *family__tree(struct family *family, uint64_t now_ns);

/* Fills in the CPU time and the peak of a process that is running. */
void family__read_running(struct process_node *node, pid_t pid);
/* The arguments, each ended by a NUL, as a line that is cut to TREE_ARGUMENT_BYTES. */
char *family__command_line(const char *arguments, size_t full_size);
