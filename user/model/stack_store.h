/* Adds up the stacks of several profiles in one, where equal stacks are one row. */
#pragma once

#include "model/pruning.h"

struct stack_store;

/* Fills the frames, threads, stacks, lock waits and timeline of `profile`, which it borrows. */
struct stack_store *stack_store__new(struct profile *profile);
void stack_store__free(struct stack_store *store);

/*
 * Adds the stacks of `from`, whose timeline begins at `start_ns`. Those of up to `severity` samples
 * and waits lose that many inner frames. Returns how many samples were folded for the first time.
 */
uint64_t stack_store__add(struct stack_store *store, const struct profile *from, double start_ns,
                          size_t severity);
struct stacks_size stack_store__size(const struct stack_store *store);
