/* The sampling engine: timer samples and mapping events in, aggregated stacks out. */
#pragma once

#include "engine/sample.h"
#include "engine/sampler/event.h"
#include "engine/sampler/stacks.h"
#include "model/losses.h"
#include "target/process.h"

struct sampler_options {
    unsigned frequency;
    struct event event; /* if it has a name, it takes the timer's place */
    bool everything;    /* all but aeprof is sampled; call sampler__watch_all */
    struct binary_cache *binaries;
    bool cgroup;    /* all processes of one are sampled; call sampler__set_cgroup */
    bool leisurely; /* wake seldom, at the price of hearing late of new code; see sampler__hurry */
    /* The share of a CPU that the stacks of waits may cost. With 0, waits are not timed. */
    double wait_budget;
    /* The share of any CPU that the scheduler hook may take. With 0, it is never taken out. */
    double hook_budget;
    void *context;
    /* Called before unwinding. It may change sample->user, to move a sample out of a stub. */
    enum sample_verdict (*judge)(void *context, const struct process *process,
                                 struct sample *sample);
    /* Moves an address out of a stub, if it is in one. False if it is in a counter's own code. */
    bool (*leave_stub)(void *context, const struct process *process, uint64_t *address);
    /*
     * A binary was mapped, or was there when sampler__watch was called. Not called for a fork. It
     * can come twice for one mapping. Any callback may be NULL.
     */
    void (*on_code)(void *context, pid_t pid, const struct mapping *mapping);
    void (*on_exec)(void *context, pid_t pid);
    /* `borrows_memory`: it shares its parent's, as after vfork. Only in a cgroup or of everything.
     */
    void (*on_fork)(void *context, pid_t parent, pid_t child, bool borrows_memory);
    /* With BPF: any process at all has been forked or has called exec. It must not call us. */
    void (*on_birth)(void *context, pid_t pid, bool exec);
};

struct sampler;

/* Uses plain perf events where BPF cannot be had. The engine then runs from GLib's default main
 * context. */
struct sampler *sampler__new(const struct sampler_options *options, GError **error);
void sampler__free(struct sampler *sampler);

/*
 * Samples every thread of a running process, later ones too. Its children are left out, or
 * `with_forks`, sampled until they call exec.
 */
bool sampler__watch(struct sampler *sampler, pid_t pid, bool with_forks, GError **error);
/* Takes a descriptor of the group's directory, which may then be closed, or -1 for none. */
void sampler__set_cgroup(struct sampler *sampler, int directory);
/* New code is expected, so a leisurely sampler reads each record at once for this long. */
void sampler__hurry(struct sampler *sampler, unsigned ms);
/* Samples a child that has not yet called exec, from that call on, with all its descendants. */
bool sampler__follow(struct sampler *sampler, pid_t pid, GError **error);

/*
 * Starts on what all processes have mapped, and returns within a moment: the rest is read as the
 * run goes on. `waiting` is a child that sampler__follow will be given, or 0.
 */
bool sampler__watch_all(struct sampler *sampler, pid_t waiting, GError **error);
/* What takes the timer's place, or NULL. */
const struct event *sampler__event(const struct sampler *sampler);

/* Why it does without BPF, or NULL if it does not. */
const GError *sampler__bpf_error(const struct sampler *sampler);
/* Whether time in the kernel goes unsampled. Then sets the targets' CPU time, or 0 until the end.
 */
bool sampler__user_mode_only(const struct sampler *sampler, uint64_t *cpu_ns);
/* How many processes were in the cgroup and ended before their code could be looked at. */
uint64_t sampler__unseen_processes(const struct sampler *sampler);

/* The processes that are being sampled: an array of pid_t. */
GArray *sampler__processes(const struct sampler *sampler);

/* Reads everything that has happened so far. */
void sampler__drain(struct sampler *sampler);
/* Adds the waits that are still in progress, as a pause and a stop do. Not after a stop. */
void sampler__collect_waits(struct sampler *sampler);
/* Turns the timers off or on. Mappings are followed all the while. */
void sampler__pause(struct sampler *sampler, bool paused);
/* Forgets the samples so far, and their losses and cost. */
void sampler__reset(struct sampler *sampler);
/* Reads give the losses of this moment until sampler__next, which forgets just what was read. */
void sampler__cut(struct sampler *sampler);
void sampler__next(struct sampler *sampler);
/* Takes no more samples, and drains. */
void sampler__stop(struct sampler *sampler);

struct stacks *sampler__stacks(const struct sampler *sampler);
struct sample_counts sampler__counts(const struct sampler *sampler);
/* The CPU time that one sample stands for, less what taking it cost. 0 for an event. */
double sampler__period_ns(const struct sampler *sampler);
/* The share of a busy thread's time that the timer takes at this frequency, before any copying. */
double sampler__cost(unsigned frequency);
/* The CPU time that the samples so far have cost the targets, copying included. */
double sampler__spent_ns(const struct sampler *sampler);
/* The name of a LOCATION_GENERATED, or NULL. */
const char *sampler__generated_name(struct sampler *sampler, uint64_t number);
/* The CPU time that timing waits and taking their stacks has cost the targets. */
double sampler__waits_spent_ns(const struct sampler *sampler);
/* The kernel function that holds `address`, or NULL. */
const char *sampler__kernel_name(struct sampler *sampler, uint64_t address);
