/* Time off the CPU: runs the programs of bpf/off_cpu.h, and turns their records into samples. */
#include "engine/sampler/off_cpu.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/kernel_types.h"
#include "sampler.skel.h"
#include "target/memory.h"

/*
 * What the two hooks add to a switch, by the `off-cpu` benchmark. Most of it is spent on the way
 * into the programs, where they cannot time it. It serves only the estimate of aeprof's own cost.
 */
#define SWITCH_COST_NS 300

void off_cpu__prepare(struct sampler_bpf *programs, double budget)
{
    bool has_tracepoint = kernel_types__has_tracepoint("sched_exit_tp");
    struct bpf_program *wanted[] = {
        has_tracepoint ? programs->progs.on_arrival : programs->progs.on_arrival_probed,
        programs->progs.enrol_child,
        programs->progs.enrol_program,
        programs->progs.enrol_threads,
        programs->progs.cut_waits,
    };

    programs->rodata->wait_cost_factor = 1 / budget;
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        bpf_program__set_autoload(wanted[i], true);
        bpf_program__set_autoattach(wanted[i], false);
    }
}

static struct bpf_link *attach_arrival(const struct sampler_bpf *programs)
{
    /* The function is static, so the compiler may have changed its arguments and its name. */
    static const char *const names[] = {"finish_task_switch.isra.0", "finish_task_switch"};
    struct bpf_link *link = NULL;

    if (bpf_program__autoload(programs->progs.on_arrival))
        return bpf_program__attach(programs->progs.on_arrival);
    for (size_t i = 0; !link && i < G_N_ELEMENTS(names); i++)
        link = bpf_program__attach_kprobe(programs->progs.on_arrival_probed, false, names[i]);
    return link;
}

static bool attach(const struct bpf_program *program, struct bpf_link **link)
{
    *link = bpf_program__attach(program);
    return *link;
}

bool off_cpu__attach(struct sampler_bpf *programs)
{
    programs->links.on_arrival = attach_arrival(programs);
    return programs->links.on_arrival &&
           attach(programs->progs.enrol_child, &programs->links.enrol_child) &&
           attach(programs->progs.enrol_program, &programs->links.enrol_program) &&
           attach(programs->progs.enrol_threads, &programs->links.enrol_threads) &&
           attach(programs->progs.cut_waits, &programs->links.cut_waits);
}

/* The variance is Horvitz and Thompson's for independent draws, which strata can only improve on.
 */
struct waited off_cpu__waited(const struct wait_record *wait, uint64_t part_ns)
{
    double scale = (double)wait->weight_ns / (wait->blocked_ns + wait->runnable_ns);
    double ns = part_ns * scale;

    return (struct waited){.ns = ns,
                           .variance = ns * fabs(ns - part_ns),
                           .count = scale,
                           .count_variance = scale * fabs(scale - 1)};
}

uint64_t off_cpu__cost_ns(const struct sample_record *record)
{
    return record->cost_ns + record->wait.switches * SWITCH_COST_NS;
}

void off_cpu__deliver(const struct source_options *options, const struct sample_record *record,
                      struct sample *sample)
{
    const uint64_t parts[] = {[ACTIVITY_BLOCKED] = record->wait.blocked_ns,
                              [ACTIVITY_RUNNABLE] = record->wait.runnable_ns};
    uint64_t cost_ns = off_cpu__cost_ns(record);

    for (enum activity activity = ACTIVITY_BLOCKED; activity < G_N_ELEMENTS(parts); activity++) {
        struct sample part = *sample;

        if (!parts[activity])
            continue;
        part.activity = activity;
        part.waited = off_cpu__waited(&record->wait, parts[activity]);
        options->on_sample(options->context, &part, record->thread_name, cost_ns);
        cost_ns = 0;
    }
}

/* The kernel runs the program only as far as is read, so a record is fresh when it arrives. */
static bool next_record(int iterator, struct sample_record *record)
{
    ssize_t size;

    do
        size = read(iterator, record, sizeof *record);
    while (size < 0 && (errno == EAGAIN || errno == EINTR));
    return size == sizeof *record;
}

static void run_silent(const struct bpf_link *link)
{
    AUTO_CLOSE int iterator = bpf_iter_create(bpf_link__fd(link));
    struct sample_record none;

    next_record(iterator, &none);
}

void off_cpu__enrol(struct sampler_bpf *programs)
{
    run_silent(programs->links.enrol_threads);
}

void off_cpu__restart(struct sampler_bpf *programs)
{
    programs->bss->waits_discarded = true;
    run_silent(programs->links.cut_waits);
    programs->bss->waits_discarded = false;
}

static void copy_user_stack(struct sample_record *record)
{
    AUTO_CLOSE int memory = memory__open_to_read(record->tid);
    ssize_t size = pread(memory, record->stack, MIN(record->stack_size, SAMPLER_MAX_STACK),
                         record->stack_address);

    record->stack_size = MAX(size, 0);
}

void off_cpu__list(const struct bpf_link *link,
                   void (*visit)(void *context, const struct sample_record *record), void *context)
{
    AUTO_CLOSE int iterator = bpf_iter_create(bpf_link__fd(link));
    g_autofree struct sample_record *record = g_malloc(sizeof *record + SAMPLER_MAX_STACK);

    while (next_record(iterator, record)) {
        if (!(record->flags & RECORD_NO_USER_STACK))
            copy_user_stack(record);
        visit(context, record);
    }
}
