/* Turns samples and changes, given in the order of time, into aggregated stacks. It needs no BPF.
 */
#pragma once

#include "engine/sampler/sampler.h"
#include "engine/sampler/sideband.h"

struct recorder;

struct recorder *recorder__new(const struct sampler_options *options);
void recorder__free(struct recorder *recorder);

/* Learns from /proc what a running process has mapped. */
bool recorder__scan(struct recorder *recorder, pid_t pid, GError **error);
void recorder__apply(struct recorder *recorder, const struct change *change);
/* Judges, unwinds and counts one sample. Its `stack` is NULL if it has no user-mode frames. */
void recorder__add(struct recorder *recorder, struct sample *sample, const char *thread_name);
/* Spends a few milliseconds on the names that the report will need, so that it comes sooner. */
void recorder__work_ahead(struct recorder *recorder);
/* Frees what is known of exited processes (see process_table__sweep), and applies bounds.h. */
void recorder__sweep(struct recorder *recorder);

/* Forgets the samples, and keeps what is known of the processes. */
void recorder__reset(struct recorder *recorder);

struct stacks *recorder__stacks(const struct recorder *recorder);
/* All but the losses, which never get here. */
struct sample_counts recorder__counts(const struct recorder *recorder);
const char *recorder__generated_name(struct recorder *recorder, uint64_t number);
const char *recorder__kernel_name(struct recorder *recorder, uint64_t address);
