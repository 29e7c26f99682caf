/* Where samples come from: a timer on each CPU, a BPF program that picks out the targets, a ring.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "sampler_types.h"

struct bpf_source;

struct bpf_source_options {
    uint64_t period_ns;
    int wakeups; /* an epoll set, which is told when the ring is filling up */
    void (*on_record)(void *context, const struct sample_record *record);
    void *context;
};

struct bpf_source *bpf_source__new(const struct bpf_source_options *options, GError **error);
void bpf_source__free(struct bpf_source *source);

bool bpf_source__add(struct bpf_source *source, pid_t pid, enum target_mode mode, GError **error);
void bpf_source__remove(struct bpf_source *source, pid_t pid);
/* The PIDs of the processes that are being sampled and have not exited. */
GArray *bpf_source__targets(const struct bpf_source *source);
void bpf_source__pause(struct bpf_source *source, bool paused);
/* Takes no more samples. Those in the ring can still be read. */
void bpf_source__stop(struct bpf_source *source);

/*
 * Calls `on_record` for the samples taken up to `until_ns`, and at most one more. False if some of
 * them are held up behind a record that another CPU is still writing.
 */
bool bpf_source__read(struct bpf_source *source, uint64_t until_ns);

uint64_t bpf_source__lost_samples(const struct bpf_source *source);
/* The children that were not followed, because there were too many at once. */
uint64_t bpf_source__lost_processes(const struct bpf_source *source);
