/* Writes a made-up recording of a million samples in 50,000 different stacks to standard output. */
#include "recording/recording.h"

#define STACKS 50000
#define SAMPLES 1000000
#define FUNCTIONS 5000
#define THREADS 8
#define TICKS 12500
#define TICK_NS 1e7
#define PERIOD_NS 1e6
#define DEEPEST 60

/* Each stack branches off an earlier one, as in a real call tree. */
static void add_stack(struct profile *profile, GRand *random, uint32_t index)
{
    struct stack stack = {.thread = index % THREADS, .core = index % THREADS, .whole = true};
    uint32_t frames[DEEPEST + 1];

    if (index >= THREADS) {
        const struct stack *earlier =
            &g_array_index(profile->stacks, struct stack,
                           g_rand_int_range(random, 0, index / THREADS) * THREADS + stack.thread);

        stack.depth = MIN(earlier->depth - g_rand_int_range(random, 0, 2), DEEPEST - 6);
        memcpy(frames, earlier->frames, stack.depth * sizeof(*frames));
    }
    for (int more = g_rand_int_range(random, 2, 6); more > 0; more--)
        frames[stack.depth++] = g_rand_int_range(random, 0, FUNCTIONS);
    stack.frames = g_memdup2(frames, stack.depth * sizeof(*frames));
    g_array_append_val(profile->stacks, stack);
}

/* Every stack gets a sample, and a few get many. Threads stay in a stack for 5 samples. */
static void add_samples(struct profile *profile, GRand *random)
{
    for (uint32_t i = 0; profile->samples.kept < SAMPLES; i++) {
        double skew = g_rand_double(random) * g_rand_double(random) * g_rand_double(random);
        uint32_t row = i < STACKS ? i / THREADS : (uint32_t)(skew * STACKS / THREADS);
        struct moment moment = {i / (2 * THREADS), row * THREADS + i % THREADS, 5};

        g_array_index(profile->stacks, struct stack, moment.stack).samples += moment.samples;
        profile->samples.kept += moment.samples;
        g_array_append_val(profile->timeline, moment);
    }
    g_array_sort(profile->timeline, moment__compare);
}

int main(void)
{
    struct profile *profile = profile__new(THREADS);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    profile->target = "made-up";
    profile->seconds = TICKS * TICK_NS / 1e9;
    profile->tick_ns = TICK_NS;
    profile->cycles_per_ns = 1;
    profile->sample_period_ns = profile->sample_weight_ns = PERIOD_NS;
    for (int i = 0; i < FUNCTIONS; i++) {
        g_autofree char *name = g_strdup_printf("module_%d__function_%d", i % 97, i);

        profile__add_frame(profile, &(struct frame){.name = name, .object = "made-up"});
    }
    for (int i = 0; i < THREADS; i++) {
        struct thread thread = {1, i + 1, "made-up", "worker", NULL};

        g_array_append_val(profile->threads, thread);
    }
    for (uint32_t i = 0; i < STACKS; i++)
        add_stack(profile, random, i);
    add_samples(profile, random);
    recording__write(profile, stdout);
    profile__free(profile);
    return fflush(stdout) != 0;
}
