/* Builds the process tree from the events of bpf/tree.bpf.c, in bounded memory. */
#pragma once

#include "model/process_tree.h"
#include "tree_types.h"

struct lineage;

/* Processes after the first `limit` are folded, into at most as many nodes again. */
struct lineage *lineage__new(uint32_t limit, pid_t root, uint64_t start_ns);
void lineage__free(struct lineage *lineage);

void lineage__apply(struct lineage *lineage, const struct tree_event *event);
/* The tree so far. Processes that have had a TREE_RUNNING since the last call are looked up. */
struct process_tree *lineage__tree(struct lineage *lineage, uint64_t now_ns);

/* Fills in the CPU time and the peak of a process that is running. */
void lineage__read_running(struct process_node *node, pid_t pid);
/* The arguments, each ended by a NUL, as a line that is cut to TREE_ARGUMENT_BYTES. */
char *lineage__command_line(const char *arguments, size_t full_size);
