/* The accounts of a launched command's processes, as the kernel keeps them. */
#pragma once

#include <sys/resource.h>

#include "model/process_tree.h"

struct accountant;

/* `root` has not called exec yet. The BPF programs load in a thread, beside those of the sampler.
 */
struct accountant *accountant__new(pid_t root, char *const *arguments);
/* Call it just before the root is let go. It then runs from GLib's default main context. */
void accountant__start(struct accountant *accountant);
/* What wait4 said of the root. It is all that is known without BPF. */
void accountant__root_exited(struct accountant *accountant, int status, const struct rusage *usage);
/* The tree stays as it is now. */
void accountant__stop(struct accountant *accountant);
void accountant__free(struct accountant *accountant);

/* The caller frees it. */
struct process_tree *accountant__tree(struct accountant *accountant);
