/*
 * Shows how many CPUs one aeprof keeps up with. It records real samples of its own code, then
 * replays them through the recorder as the threads of 128 CPUs at 99 Hz. Time is CPU time.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/sampler/recorder.h"
#include "engine/sampler/source.h"
#include "engine/sampler/timer.h"

enum {
    CPUS = 128,
    HZ = 99,
    SECONDS = 60,
    SWEEPS_PER_SECOND = 5,
    RECORDED = 5000,
    THREADS = 1024,
    MOVES_IN_100 = 5, /* how often a thread is found on another CPU than its own */
};

static void keep_sample(void *recording, struct sample *sample, G_GNUC_UNUSED const char *name,
                        G_GNUC_UNUSED uint64_t cost_ns)
{
    struct sample copy = *sample;

    if (!sample->stack || ((GArray *)recording)->len == RECORDED)
        return;
    copy.stack = g_memdup2(sample->stack, sample->stack_size);
    copy.kernel_stack = g_memdup2(sample->kernel_stack, sample->kernel_depth * sizeof(uint64_t));
    g_array_append_val(recording, copy);
}

static int compare_texts(const void *left, const void *right)
{
    char a[32], b[32];

    snprintf(a, sizeof a, "%g", *(const double *)left);
    snprintf(b, sizeof b, "%g", *(const double *)right);
    return strcmp(a, b);
}

/* Deep and varied stacks, through this program, libc and the kernel. */
__attribute__((noinline)) static void work(GRand *random, int depth)
{
    volatile char frame[200] = {0};
    double numbers[64];

    if (depth) {
        work(random, depth - 1);
    } else {
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            numbers[i] = g_rand_double(random);
        qsort(numbers, G_N_ELEMENTS(numbers), sizeof numbers[0], compare_texts);
        frame[1] = access("/", F_OK);
    }
    frame[0]++;
}

static bool record(GArray *recording, GRand *random, GError **error)
{
    AUTO_CLOSE int wakeups = epoll_create1(EPOLL_CLOEXEC);
    const struct source_options options = {.event = timer__event(NS_PER_MS / 4),
                                           .wakeups = wakeups,
                                           .cgroup = -1,
                                           .on_sample = keep_sample,
                                           .context = recording};
    struct source *source = bpf_source__new(&options, error);
    bool added = source && source->add(source, getpid(), TARGET_WATCHED, error);

    while (added && recording->len < RECORDED) {
        for (int i = 0; i < 100; i++)
            work(random, g_rand_int_range(random, 5, 25));
        source->read(source, system__now_ns());
    }
    if (source)
        source->free(source);
    return added;
}

static void *stay(void *tid)
{
    g_atomic_int_set((pid_t *)tid, gettid());
    pause();
    return NULL;
}

/* The threads have to exist, or the recorder would merge them. */
static void start_threads(pid_t *tids)
{
    for (int i = 0; i < THREADS; i++) {
        g_thread_unref(g_thread_new("worker", stay, &tids[i]));
        while (!g_atomic_int_get(&tids[i]))
            g_thread_yield();
    }
}

static void replay(struct recorder *recorder, const GArray *recording, const pid_t *tids,
                   GRand *random)
{
    for (unsigned i = 1; i <= SECONDS * HZ * CPUS; i++) {
        struct sample sample =
            g_array_index(recording, struct sample, g_rand_int_range(random, 0, RECORDED));
        unsigned thread = g_rand_int_range(random, 0, THREADS);
        bool moved = g_rand_int_range(random, 0, 100) < MOVES_IN_100;

        sample.tid = tids[thread];
        sample.cpu = (moved ? g_rand_int(random) : thread) % CPUS;
        recorder__add(recorder, &sample, "worker");
        if (i % (HZ * CPUS / SWEEPS_PER_SECOND) == 0)
            recorder__sweep(recorder);
    }
}

static void show(const struct recorder *recorder, double seconds)
{
    struct sample_counts counts = recorder__counts(recorder);

    printf("Replay of %d s of %d CPUs at %d Hz, without the copy out of the kernel\n", SECONDS,
           CPUS, HZ);
    printf("  %" PRIu64 " samples, %" PRIu64 " not whole, %" PRIu64 " folded, %zu stacks\n",
           counts.kept, counts.cut + counts.broken, counts.folded,
           stacks__size(recorder__stacks(recorder)).stacks);
    printf("  %.0f samples a second, so it takes %.1f%% of one core\n", counts.kept / seconds,
           100 * seconds / SECONDS);
}

int main(void)
{
    g_autoptr(GArray) recording = g_array_new(false, false, sizeof(struct sample));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GError) error = NULL;
    struct sampler_options options = {.frequency = HZ, .binaries = binary_cache__new()};
    struct recorder *recorder = recorder__new(&options);
    static pid_t tids[THREADS];
    clock_t start;

    if (!record(recording, random, &error) || !recorder__scan(recorder, getpid(), &error)) {
        fprintf(stderr, "replay: %s\n", error->message);
        return 1;
    }
    start_threads(tids);
    start = clock();
    replay(recorder, recording, tids, random);
    show(recorder, (double)(clock() - start) / CLOCKS_PER_SEC);
    recorder__free(recorder);
    binary_cache__free(options.binaries);
    return 0;
}
