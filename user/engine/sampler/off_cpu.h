/* Time off the CPU: runs the programs of bpf/off_cpu.h, and turns their records into samples. */
#pragma once

#include "engine/sampler/source.h"

struct bpf_link;
struct sampler_bpf;

/* Call it before loading. Keeping waits may take `budget` of each CPU's time. */
void off_cpu__prepare(struct sampler_bpf *programs, double budget);
/* Call it after the sampler's own programs are attached. Sets errno when it fails. */
bool off_cpu__attach(struct sampler_bpf *programs);

/* What a part of a sampled wait stands for. */
struct waited off_cpu__waited(const struct wait_record *wait, uint64_t part_ns);
/* What the record, and the switches that were timed before it, have cost the targets. */
uint64_t off_cpu__cost_ns(const struct sample_record *record);
/* Hands on a wait as one sample for its time blocked, and one for its time waiting for a CPU. */
void off_cpu__deliver(const struct source_options *options, const struct sample_record *record,
                      struct sample *sample);

/* Begins to time the threads of the targets that were added since the last call. */
void off_cpu__enrol(struct sampler_bpf *programs);
/* Forgets how long the waits that are in progress have lasted. */
void off_cpu__restart(struct sampler_bpf *programs);
/* Runs an iterator that writes out waiting threads, and gives each to `visit` with its stack. */
void off_cpu__list(const struct bpf_link *link,
                   void (*visit)(void *context, const struct sample_record *record), void *context);
