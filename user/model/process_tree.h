/* The processes of a launched command, each under the one that started it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define NO_PARENT UINT32_MAX

struct cpu_time {
    uint64_t user_ns, system_ns;
};

/* One process, or several that have the same parent and program. */
struct process_node {
    uint32_t parent; /* an earlier index, or NO_PARENT for the command itself */
    pid_t pid;       /* 0 if it is folded */
    uint64_t count;
    const char *program;       /* the last that it ran */
    const char *command;       /* with its arguments; NULL for a subshell, or if it is folded */
    const char *first_command; /* if it ran several programs, or NULL */
    bool subshell;             /* a fork that has not called exec */
    uint64_t start_ns, end_ns; /* the first and the last, from the start of the command */
    uint64_t wall_ns;          /* summed */
    struct cpu_time own, total;
    uint64_t peak_bytes;      /* resident, of the largest one; 0 if it is not known */
    uint64_t failed, running; /* how many ended with a status other than 0, or have not ended */
    int status;               /* as from wait, if `has_status` */
    bool has_status;
};

struct process_tree {
    GArray *nodes; /* struct process_node; the first is the command */
    /*
     * Why there is no node but the first, or NULL. Its `own` is then unknown, and its `total` and
     * its peak take in the descendants that were waited for.
     */
    const char *why_alone;
    uint64_t lost_events; /* with any, the totals are lower bounds */
    GStringChunk *texts;
    GHashTable *groups; /* only for process_tree__group */
};

struct process_tree *process_tree__new(void);
struct process_tree *process_tree__copy(const struct process_tree *tree);
void process_tree__free(struct process_tree *tree);

/* Good until the next node is added. */
struct process_node *process_tree__node(const struct process_tree *tree, uint32_t index);
/* A copy that lives as long as the tree, shared between equal texts. NULL stays NULL. */
const char *process_tree__text(struct process_tree *tree, const char *text);
/* Returns the index. The texts are copied. */
uint32_t process_tree__add(struct process_tree *tree, const struct process_node *node);
/*
 * The index of the folded node for processes with the parent and program of `like`. A new one is
 * empty. If it would be new and the tree has `limit` nodes, it is one for all others, under the
 * root.
 */
uint32_t process_tree__group(struct process_tree *tree, const struct process_node *like,
                             uint32_t limit);
/* Sets each `total` to the time of the node and its descendants. */
void process_tree__sum(struct process_tree *tree);
/* A tree in which all siblings that run one program are one node. */
struct process_tree *process_tree__fold(const struct process_tree *tree);

void process_node__merge(struct process_node *group, const struct process_node *node);
uint64_t cpu_time__sum(struct cpu_time time);
