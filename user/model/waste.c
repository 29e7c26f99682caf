/* Adds up the stacks by what they used their time for. */
#include "model/waste.h"

#include <math.h>

#define NEEDS_BPF "futex waits are timed with BPF; run as root"
#define UNCOUNTED "no counter runs exactly as often as it does"

struct tally {
    double samples[USE_COUNT];
    double doubt; /* how many of them may be on the wrong side between work and idling */
    bool worker;
};

static const struct stack *stack_at(const GArray *stacks, guint index)
{
    return &g_array_index(stacks, struct stack, index);
}

static const struct frame *frame_at(const struct profile *profile, const struct stack *stack,
                                    uint32_t level)
{
    return &g_array_index(profile->frames, struct frame, stack->frames[level]);
}

const char *stall__kind_name(enum stall_kind kind)
{
    static const char *const names[] = {"futex", "spin_lock", "backpressure"};

    return names[kind];
}

const struct frame *waste__caller(const struct profile *profile, const struct stack *stack)
{
    const struct frame *innermost = NULL;

    for (uint32_t level = stack->depth; level-- > 0;) {
        const struct frame *frame = frame_at(profile, stack, level);

        if (frame->kernel)
            continue;
        innermost = innermost ?: frame;
        if (frame->object && !strstr(frame->object, "/libc.so") &&
            !strstr(frame->object, "/libc-") && !strstr(frame->object, "/libpthread") &&
            !strstr(frame->name, "pthread_") && !strstr(frame->name, "lll_") &&
            !strstr(frame->name, "futex_") && !strstr(frame->name, "sched_yield"))
            return frame;
    }
    return innermost;
}

static struct figure time_of(const struct profile *profile, double samples, double doubt)
{
    double weight = profile->sample_weight_ns;
    struct figure ns = figure__from_events(llround(samples), weight);

    return figure__estimate(ns.value, MAX(ns.low - doubt * weight, 0), ns.high + doubt * weight);
}

/*
 * The runtime's loop runs the same code to find a message and to find none. Its time is split as
 * the rest of its thread's is, which is sure for a thread that only works or only idles.
 */
static void add_stack(struct tally *tally, const struct stack *stack, const struct tally *thread)
{
    double known = thread->samples[USE_WORK] + thread->samples[USE_IDLE];
    double idle = known ? thread->samples[USE_IDLE] / known : 1;

    tally->worker |= stack->worker;
    if (stack->use != USE_SCHEDULING) {
        tally->samples[stack->use] += stack->samples;
        return;
    }
    tally->samples[USE_IDLE] += stack->samples * idle;
    tally->samples[USE_WORK] += stack->samples * (1 - idle);
    tally->doubt += stack->samples * 2 * idle * (1 - idle);
}

static struct time_use use_of(const struct profile *profile, const struct tally *tally,
                              unsigned cores)
{
    double samples = 0, wall_ns = profile->seconds * 1e9 * cores;
    struct time_use use = {
        .work = time_of(profile, tally->samples[USE_WORK], tally->doubt),
        .idle = time_of(profile, tally->samples[USE_IDLE], tally->doubt),
        .backpressure = time_of(profile, tally->samples[USE_BACKPRESSURE], 0),
        .spin_lock = time_of(profile, tally->samples[USE_SPIN_LOCK], 0),
    };
    struct figure running;

    for (enum use each = 0; each < USE_COUNT; each++)
        samples += tally->samples[each];
    use.samples = llround(samples);
    running = time_of(profile, samples, 0);
    use.parked = figure__estimate(MAX(wall_ns - running.value, 0), MAX(wall_ns - running.high, 0),
                                  MAX(wall_ns - running.low, 0));
    if (profile->samples.user_mode_only)
        use.parked = figure__absent("it cannot be told from time in the kernel; run as root");
    return use;
}

static int busiest_first(const void *a, const void *b)
{
    const struct worker *left = a, *right = b;

    return (left->work_ns.value < right->work_ns.value) -
           (left->work_ns.value > right->work_ns.value);
}

static pid_t pid_of(const struct profile *profile, const GArray *workers, guint index)
{
    uint32_t thread = g_array_index(workers, struct worker, index).thread;

    return g_array_index(profile->threads, struct thread, thread).pid;
}

/* Threads move between CPUs, so the balance that a runtime can keep is that of its threads. */
static void add_workers(struct waste *waste, const struct profile *profile,
                        const struct tally *threads)
{
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct worker));
    struct figure others = {0}, ratio;
    double scale;

    for (uint32_t i = 0; i < profile->threads->len; i++) {
        struct worker worker = {i,
                                time_of(profile, threads[i].samples[USE_WORK], threads[i].doubt)};

        /* Without an ID it stands for many threads that have ended. */
        if (threads[i].worker && g_array_index(profile->threads, struct thread, i).tid)
            g_array_append_val(all, worker);
    }
    g_array_sort(all, busiest_first);
    for (guint i = 0; i < all->len; i++) {
        if (pid_of(profile, all, i) != pid_of(profile, all, 0))
            continue;
        g_array_append_val(waste->workers, g_array_index(all, struct worker, i));
        if (i)
            others = figure__add(others, g_array_index(all, struct worker, i).work_ns);
    }
    if (waste->workers->len < 2)
        return;
    ratio = figure__divide(others, g_array_index(all, struct worker, 0).work_ns);
    scale = 1.0 / waste->workers->len;
    if (figure__known(ratio))
        waste->imbalance = figure__estimate(MAX(1 - (1 + ratio.value) * scale, 0),
                                            MAX(1 - (1 + ratio.high) * scale, 0),
                                            MAX(1 - (1 + ratio.low) * scale, 0));
}

static void add_uses(struct waste *waste, const struct profile *profile)
{
    g_autofree struct tally *raw = g_new0(struct tally, profile->threads->len + 1);
    g_autofree struct tally *threads = g_new0(struct tally, profile->threads->len + 1);
    g_autofree struct tally *cores = g_new0(struct tally, profile->core_count + 1);
    struct tally total = {0};
    unsigned used = 0;

    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct stack *stack = stack_at(profile->stacks, i);

        raw[stack->thread].samples[stack->use] += stack->samples;
    }
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct stack *stack = stack_at(profile->stacks, i);

        add_stack(&threads[stack->thread], stack, &raw[stack->thread]);
        add_stack(&cores[MIN(stack->core, profile->core_count)], stack, &raw[stack->thread]);
        add_stack(&total, stack, &raw[stack->thread]);
    }
    for (unsigned core = 0; core < profile->core_count; core++) {
        waste->cores[core] = use_of(profile, &cores[core], 1);
        used += waste->cores[core].samples > 0;
    }
    waste->total = use_of(profile, &total, used);
    add_workers(waste, profile, threads);
}

/* The element of `array` with that key, which it takes over. A new one is zeroed. */
static void *element_for(GArray *array, GHashTable *indexes, char *key)
{
    void *index;

    if (!g_hash_table_lookup_extended(indexes, key, NULL, &index)) {
        index = GUINT_TO_POINTER(array->len);
        g_array_set_size(array, array->len + 1);
    }
    g_hash_table_insert(indexes, key, index);
    return array->data + (size_t)GPOINTER_TO_UINT(index) * g_array_get_element_size(array);
}

static char *atomic_key(const char *object, uint64_t address)
{
    return g_strdup_printf("%" G_GUINT64_FORMAT " %s", address, object ?: "");
}

static int most_samples_first(const void *a, const void *b)
{
    const struct atomic_site *left = a, *right = b;

    return (left->samples < right->samples) - (left->samples > right->samples);
}

static void add_atomics(struct waste *waste, const struct profile *profile)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    uint64_t samples = 0;

    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct stack *stack = stack_at(profile->stacks, i);
        struct atomic_site *site;

        if (!stack->atomic || !stack->depth)
            continue;
        site = element_for(
            waste->atomics, indexes,
            atomic_key(frame_at(profile, stack, stack->depth - 1)->object, stack->atomic));
        site->stack = stack;
        site->samples += stack->samples;
        site->ns = time_of(profile, site->samples, 0);
        site->share = figure__share(site->samples, waste->total.samples);
        site->count = figure__absent(UNCOUNTED);
        samples += stack->samples;
    }
    for (guint i = 0; i < profile->atomic_counts->len; i++) {
        struct atomic_count count = g_array_index(profile->atomic_counts, struct atomic_count, i);
        g_autofree char *key = atomic_key(count.object, count.address);
        void *index;

        if (g_hash_table_lookup_extended(indexes, key, NULL, &index))
            g_array_index(waste->atomics, struct atomic_site, GPOINTER_TO_UINT(index)).count =
                count.count;
    }
    g_array_sort(waste->atomics, most_samples_first);
    waste->atomic_ns = time_of(profile, samples, 0);
    waste->atomic_share = figure__share(samples, waste->total.samples);
}

static void add_stall(struct waste *waste, const struct profile *profile, GHashTable *indexes,
                      enum stall_kind kind, const struct stack *stack)
{
    const struct frame *caller = waste__caller(profile, stack);
    GString *key = g_string_new(stall__kind_name(kind));
    struct stall *stall;

    for (uint32_t level = 0; caller && level < stack->depth; level++) {
        const struct frame *frame = frame_at(profile, stack, level);

        /* Equal texts are equal pointers. A spin loop has several lines, and is one place. */
        g_string_append_printf(key, " %p:%u", frame->name, kind == STALL_FUTEX ? frame->line : 0);
        if (frame == caller)
            break;
    }
    stall = element_for(waste->stalls, indexes, g_string_free(key, false));
    stall->kind = kind;
    stall->stack = stall->stack ?: stack;
    stall->samples += stack->samples;
    waited__add(&stall->waited, stack->waited);
}

static struct figure of_lock_waits(const struct profile *profile, double value, double variance)
{
    struct figure figure = figure__from_variance(value, variance);

    if (!profile->samples.has_lock_waits)
        return figure__absent(NEEDS_BPF);
    if (profile->samples.lost_lock_waits)
        return figure__at_least(figure.kind == FIGURE_EXACT ? value : figure.low,
                                "too many threads waited at once for all to be timed");
    return figure;
}

/* Where they were watched by turns, a thread could have waited for three cycles unseen. */
static struct figure lock_time(const struct profile *profile, struct waited waited)
{
    struct figure ns = of_lock_waits(profile, waited.ns, waited.variance);

    if (!profile->samples.lock_cycle_ns || !figure__known(ns))
        return ns;
    return figure__estimate(ns.value, ns.low,
                            ns.value +
                                hypot(ns.high - ns.value, 3.0 * profile->samples.lock_cycle_ns));
}

static struct figure lock_count(const struct profile *profile, struct waited waited)
{
    struct figure count = of_lock_waits(profile, waited.count, waited.count_variance);

    if (waited.ns > 0 && !waited.count)
        return figure__at_least(1, "a wait began before it could be seen");
    if (profile->samples.lock_cycle_ns && count.kind == FIGURE_EXACT)
        return figure__at_least(count.value, "the machine switched tasks so often that waits were "
                                             "watched for only a part of the time");
    return count;
}

static int longest_first(const void *a, const void *b)
{
    const struct stall *left = a, *right = b;

    return (left->ns.value < right->ns.value) - (left->ns.value > right->ns.value);
}

static void add_stalls(struct waste *waste, const struct profile *profile)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct waited all = {0};

    for (guint i = 0; i < profile->lock_waits->len; i++) {
        add_stall(waste, profile, indexes, STALL_FUTEX, stack_at(profile->lock_waits, i));
        waited__add(&all, stack_at(profile->lock_waits, i)->waited);
    }
    for (guint i = 0; waste->timed && i < profile->stacks->len; i++) {
        const struct stack *stack = stack_at(profile->stacks, i);

        if (stack->samples && (stack->use == USE_SPIN_LOCK || stack->use == USE_BACKPRESSURE))
            add_stall(waste, profile, indexes,
                      stack->use == USE_SPIN_LOCK ? STALL_SPIN_LOCK : STALL_BACKPRESSURE, stack);
    }
    for (guint i = 0; i < waste->stalls->len; i++) {
        struct stall *stall = &g_array_index(waste->stalls, struct stall, i);
        struct waited waited = stall->waited;
        bool slept = stall->kind == STALL_FUTEX;

        stall->ns = slept ? lock_time(profile, waited) : time_of(profile, stall->samples, 0);
        stall->count = slept ? lock_count(profile, waited)
                             : figure__absent("spinning is sampled, not counted");
    }
    g_array_sort(waste->stalls, longest_first);
    waste->futex_waits = lock_count(profile, all);
    waste->stalled_ns[STALL_FUTEX] = lock_time(profile, all);
    waste->stalled_ns[STALL_SPIN_LOCK] = waste->total.spin_lock;
    waste->stalled_ns[STALL_BACKPRESSURE] = waste->total.backpressure;
}

struct waste *waste__of(const struct profile *profile)
{
    struct waste *waste = g_new(struct waste, 1);
    struct figure untimed = figure__absent(NOT_TIME);

    *waste = (struct waste){
        .timed = !profile->event.name,
        .total = {untimed, untimed, untimed, untimed, untimed, 0},
        .cores = g_new0(struct time_use, profile->core_count),
        .workers = g_array_new(false, true, sizeof(struct worker)),
        .imbalance = figure__absent("fewer than two of the runtime's threads were sampled"),
        .atomic_ns = untimed,
        .atomic_share = untimed,
        .atomics = g_array_new(false, true, sizeof(struct atomic_site)),
        .stalls = g_array_new(false, true, sizeof(struct stall)),
    };
    if (waste->timed) {
        add_uses(waste, profile);
        add_atomics(waste, profile);
    }
    add_stalls(waste, profile);
    return waste;
}

void waste__free(struct waste *waste)
{
    if (!waste)
        return;
    g_free(waste->cores);
    g_array_unref(waste->workers);
    g_array_unref(waste->atomics);
    g_array_unref(waste->stalls);
    g_free(waste);
}
