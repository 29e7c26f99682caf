/* Turns samples and changes, given in the order of time, into aggregated stacks. */
#include "engine/sampler/recorder.h"

#include "arch/traps.h"
#include "base/system.h"
#include "engine/sampler/bounds.h"
#include "engine/sampler/jit_maps.h"
#include "engine/sampler/kernel_names.h"
#include "sampler_types.h"
#include "target/memory.h"
#include "target/remote.h"
#include "unwind/unwind.h"

#define MAX_USER_FRAMES 8192
#define HOLE_BYTES (64UL << 10)
#define RESCAN_INTERVAL_NS (100 * NS_PER_MS)

struct recorder {
    struct sampler_options options;
    struct process_table *processes;
    struct kernel_names *kernel;
    struct jit_maps *jit;
    struct stacks *stacks;
    struct bounds bounds;
    struct sample_counts counts;
    struct unwound_frame frames[MAX_USER_FRAMES];
    struct location path[SAMPLER_KERNEL_FRAMES + MAX_USER_FRAMES];
};

struct recorder *recorder__new(const struct sampler_options *options)
{
    struct recorder *recorder = g_new0(struct recorder, 1);

    recorder->options = *options;
    recorder->processes = process_table__new();
    recorder->kernel = kernel_names__new();
    recorder->jit = jit_maps__new();
    recorder->stacks = stacks__new();
    recorder->bounds = DEFAULT_BOUNDS;
    return recorder;
}

void recorder__free(struct recorder *recorder)
{
    if (!recorder)
        return;
    stacks__free(recorder->stacks);
    jit_maps__free(recorder->jit);
    kernel_names__free(recorder->kernel);
    process_table__free(recorder->processes);
    g_free(recorder);
}

static void announce(void *context, pid_t pid, const struct mapping *mapping)
{
    const struct recorder *recorder = context;

    if (mapping->binary && recorder->options.on_code)
        recorder->options.on_code(recorder->options.context, pid, mapping);
}

bool recorder__scan(struct recorder *recorder, pid_t pid, GError **error)
{
    return process__scan(process_table__get(recorder->processes, pid), recorder->options.binaries,
                         announce, recorder, error);
}

void recorder__apply(struct recorder *recorder, const struct change *change)
{
    struct process *process;

    if (change->kind == CHANGE_FORK || change->kind == CHANGE_EXEC)
        jit_maps__retire(recorder->jit, change->pid);
    if (change->kind == CHANGE_FORK) {
        process_table__fork(recorder->processes, change->parent, change->pid);
        return;
    }
    process = process_table__get(recorder->processes, change->pid);
    if (change->kind == CHANGE_EXEC)
        process__clear(process);
    if (change->kind == CHANGE_EXEC && recorder->options.on_exec)
        recorder->options.on_exec(recorder->options.context, change->pid);
    if (change->kind == CHANGE_EXEC || change->kind == CHANGE_RENAME)
        process__rename(process, change->name);
    if (change->kind == CHANGE_MAP) {
        process__map(process, &change->mapping);
        announce(recorder, change->pid, &change->mapping);
    }
}

void recorder__work_ahead(struct recorder *recorder)
{
    kernel_names__work_ahead(recorder->kernel);
}

void recorder__sweep(struct recorder *recorder)
{
    jit_maps__sweep(recorder->jit);
    process_table__sweep(recorder->processes);
    process_table__mark_binaries(recorder->processes, recorder->options.binaries);
    bounds__merge_threads(&recorder->bounds, recorder->stacks);
    recorder->counts.folded += bounds__fold_stacks(&recorder->bounds, recorder->stacks);
}

/*
 * Code can appear without a record: mremap writes none, a full buffer drops them, and the kernel
 * stops them for a set-user-ID program.
 */
static const struct mapping *running_code(struct recorder *recorder, const struct process *process,
                                          const struct sample *sample)
{
    uint64_t ip = sample->user.value[REGISTER_IP];
    uint64_t scanned_ns = process__scanned_ns(process);

    if (!process__mapping_at(process, ip) &&
        (!scanned_ns || sample->time_ns > scanned_ns + RESCAN_INTERVAL_NS))
        recorder__scan(recorder, sample->pid, NULL);
    return process__mapping_at(process, ip);
}

static bool entered_by_probe(struct recorder *recorder, const struct sample *sample)
{
    const char *entry;

    if (!sample->kernel_depth || sample->in_system_call)
        return false;
    entry = kernel_names__at(recorder->kernel, sample->kernel_stack[sample->kernel_depth - 1]);
    return entry && arch__is_probe_trap(entry);
}

static const struct mapping *mapping_at(const void *process, uint64_t address)
{
    return process__mapping_at(process, address);
}

/* Writes the user-mode frames to `path`, and counts a stack that is not whole. */
static bool unwind(struct recorder *recorder, const struct process *process,
                   const struct sample *sample, struct location *path, size_t *depth)
{
    const struct unwind_input input = {
        .registers = &sample->user,
        .stack = sample->stack,
        .stack_address = sample->stack_address,
        .stack_size = sample->stack_size,
        .mapping_at = mapping_at,
        .context = process,
        .leave_stub = recorder->options.leave_stub,
        .stub_context = recorder->options.context,
    };
    enum unwind_end end = unwind__stack(&input, recorder->frames, MAX_USER_FRAMES, depth);

    for (size_t i = 0; i < *depth; i++) {
        const struct unwound_frame *frame = &recorder->frames[i];

        path[i] = (struct location){frame->binary, frame->address,
                                    frame->executing ? LOCATION_EXECUTING : LOCATION_CALLING};
        if (!frame->binary)
            path[i] = (struct location){NULL,
                                        jit_maps__identify(recorder->jit, sample->pid,
                                                           frame->address - !frame->executing,
                                                           sample->time_ns),
                                        LOCATION_GENERATED};
    }
    /* A large array that was never touched. Once it has been read, later copies get past it. */
    if (end == UNWIND_OUT_OF_STACK && sample->stack_ends_at_hole)
        memory__make_present(sample->tid, sample->stack_address + sample->stack_size, HOLE_BYTES);
    if (sample->activity != ACTIVITY_RUNNING)
        return end == UNWIND_WHOLE;
    if (end == UNWIND_TOO_DEEP || (end == UNWIND_OUT_OF_STACK && sample->stack_limited))
        recorder->counts.cut++;
    else if (end != UNWIND_WHOLE)
        recorder->counts.broken++;
    return end == UNWIND_WHOLE;
}

static void keep(struct recorder *recorder, const struct process *process,
                 const struct sample *sample, const char *thread_name)
{
    const struct sampled_thread thread = {
        sample->pid,         sample->tid,    (char *)process__name(process),
        (char *)thread_name, sample->cgroup, sample->uncounted};
    size_t kernel_depth = MIN(sample->kernel_depth, SAMPLER_KERNEL_FRAMES), user_depth = 0;
    bool whole = !sample->stack ||
                 unwind(recorder, process, sample, recorder->path + kernel_depth, &user_depth);

    for (size_t i = 0; i < kernel_depth; i++) {
        recorder->path[i] = (struct location){NULL, sample->kernel_stack[i], LOCATION_KERNEL};
        kernel_names__expect(recorder->kernel, sample->kernel_stack[i]);
    }
    if (sample->activity != ACTIVITY_RUNNING) {
        stacks__add_wait(recorder->stacks, &thread, sample->activity, sample->waited, whole,
                         recorder->path, kernel_depth + user_depth);
        return;
    }
    stacks__set_time(recorder->stacks, sample->time_ns);
    stacks__add(recorder->stacks, &thread, sample->cpu, whole, recorder->path,
                kernel_depth + user_depth);
    recorder->counts.kept++;
}

void recorder__add(struct recorder *recorder, struct sample *sample, const char *thread_name)
{
    const struct process *process = process_table__get(recorder->processes, sample->pid);
    const struct mapping *code = sample->stack ? running_code(recorder, process, sample) : NULL;
    enum sample_verdict verdict = SAMPLE_KEEP;

    /* The kernel's pages are [uprobes] and [uprobes-trampoline]. */
    if ((code && g_str_has_prefix(code->path, "[uprobes")) || entered_by_probe(recorder, sample))
        sample->in_uprobe = true;
    if (recorder->options.judge)
        verdict = recorder->options.judge(recorder->options.context, process, sample);
    if (verdict == SAMPLE_HELD)
        return;
    /* Every other wait is part of the wall time, whatever probes were in place. */
    if (sample->activity != ACTIVITY_RUNNING)
        verdict = SAMPLE_KEEP;
    if (verdict == SAMPLE_OVERHEAD || remote__is_call_code(code, sample->user.value[REGISTER_IP]))
        recorder->counts.overhead++;
    else if (verdict == SAMPLE_DISTURBED)
        recorder->counts.disturbed++;
    else
        keep(recorder, process, sample, thread_name);
}

void recorder__reset(struct recorder *recorder)
{
    stacks__clear(recorder->stacks);
    recorder->counts = (struct sample_counts){0};
}

struct stacks *recorder__stacks(const struct recorder *recorder)
{
    return recorder->stacks;
}

struct sample_counts recorder__counts(const struct recorder *recorder)
{
    return recorder->counts;
}

const char *recorder__generated_name(struct recorder *recorder, uint64_t number)
{
    return jit_maps__name(recorder->jit, number);
}

const char *recorder__kernel_name(struct recorder *recorder, uint64_t address)
{
    return kernel_names__at(recorder->kernel, address);
}
