/* The perf events that can take the timer's place, by perf's names for them. */
#include "engine/sampler/event.h"

#include <errno.h>

#include "base/system.h"

/*
 * The periods give a busy CPU a few thousand samples a second at most. They are prime, so that they
 * do not keep step with a loop.
 */
#define EVERY_CYCLE 3000017
#define OFTEN 500009
#define SELDOM 10007
#define KERNEL_WORK 101
/* A counter that overflows sooner than its interrupt is served would hold up the CPU. */
#define MIN_COUNTER_PERIOD 1000

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define CACHE(cache, operation, result)                                                            \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 |    \
                            PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct {
    struct event event;
    const char *alias;
} known[] = {
    {{"cycles", HARDWARE(CPU_CYCLES), EVERY_CYCLE, false}, "cpu-cycles"},
    {{"instructions", HARDWARE(INSTRUCTIONS), EVERY_CYCLE, false}, NULL},
    {{"ref-cycles", HARDWARE(REF_CPU_CYCLES), EVERY_CYCLE, false}, NULL},
    {{"bus-cycles", HARDWARE(BUS_CYCLES), OFTEN, false}, NULL},
    {{"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), OFTEN, false},
     "idle-cycles-frontend"},
    {{"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), OFTEN, false},
     "idle-cycles-backend"},
    {{"branches", HARDWARE(BRANCH_INSTRUCTIONS), OFTEN, false}, "branch-instructions"},
    {{"branch-misses", HARDWARE(BRANCH_MISSES), SELDOM, false}, NULL},
    {{"cache-references", HARDWARE(CACHE_REFERENCES), SELDOM, false}, NULL},
    {{"cache-misses", HARDWARE(CACHE_MISSES), SELDOM, false}, NULL},
    {{"L1-dcache-loads", CACHE(L1D, READ, ACCESS), OFTEN, false}, NULL},
    {{"L1-dcache-load-misses", CACHE(L1D, READ, MISS), SELDOM, false}, NULL},
    {{"L1-icache-load-misses", CACHE(L1I, READ, MISS), SELDOM, false}, NULL},
    {{"LLC-loads", CACHE(LL, READ, ACCESS), SELDOM, false}, NULL},
    {{"LLC-load-misses", CACHE(LL, READ, MISS), SELDOM, false}, NULL},
    {{"LLC-stores", CACHE(LL, WRITE, ACCESS), SELDOM, false}, NULL},
    {{"LLC-store-misses", CACHE(LL, WRITE, MISS), SELDOM, false}, NULL},
    {{"dTLB-load-misses", CACHE(DTLB, READ, MISS), SELDOM, false}, NULL},
    {{"dTLB-store-misses", CACHE(DTLB, WRITE, MISS), SELDOM, false}, NULL},
    {{"iTLB-load-misses", CACHE(ITLB, READ, MISS), SELDOM, false}, NULL},
    {{"page-faults", SOFTWARE(PAGE_FAULTS), KERNEL_WORK, false}, "faults"},
    {{"minor-faults", SOFTWARE(PAGE_FAULTS_MIN), KERNEL_WORK, false}, NULL},
    {{"major-faults", SOFTWARE(PAGE_FAULTS_MAJ), 1, false}, NULL},
    {{"context-switches", SOFTWARE(CONTEXT_SWITCHES), KERNEL_WORK, true}, "cs"},
    {{"cpu-migrations", SOFTWARE(CPU_MIGRATIONS), 1, true}, "migrations"},
};

struct perf_event_attr event__attributes(const struct event *event)
{
    return (struct perf_event_attr){
        .type = event->type,
        .config = event->config,
        .sample_period = event->period,
    };
}

static bool find(const char *name, struct event *event, GError **error)
{
    g_autoptr(GString) names = g_string_new("cpu-clock");

    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (g_str_equal(name, known[i].event.name) || g_strcmp0(name, known[i].alias) == 0) {
            *event = known[i].event;
            return true;
        }
        g_string_append_printf(names, ", %s", known[i].event.name);
    }
    return fail(error, EINVAL, "there is no event '%s'; choose one of %s", name, names->str);
}

static bool read_period(const char *term, struct event *event, GError **error)
{
    uint64_t least = event->type == PERF_TYPE_SOFTWARE ? 1 : MIN_COUNTER_PERIOD;
    g_autofree char *number = NULL;

    if (g_str_has_prefix(term, "period=") && g_str_has_suffix(term, "/")) {
        number = g_strdup(term + strlen("period="));
        number[strlen(number) - 1] = '\0';
    }
    return (number &&
            g_ascii_string_to_unsigned(number, 10, least, INT32_MAX, &event->period, NULL)) ||
           fail(error, EINVAL, "cannot read '%s'; write %s/period=N/, with N from %lu to %d", term,
                event->name, least, INT32_MAX);
}

static bool check(const struct event *event, GError **error)
{
    struct perf_event_attr attributes = event__attributes(event);
    AUTO_CLOSE int fd = -1;

    attributes.disabled = 1;
    fd = perf_event__open(attributes, 0, -1);
    if (fd < 0 && errno == EACCES && !event->kernel_only) {
        attributes.exclude_kernel = attributes.exclude_hv = 1;
        fd = perf_event__open(attributes, 0, -1);
    }
    if (fd >= 0)
        return true;
    if (errno != ENOENT && errno != EOPNOTSUPP && errno != ENODEV && errno != EINVAL)
        return perf_event__failed(error, event->name);
    return fail(error, ENOENT,
                "this machine has no counter for %s, as is common in virtual machines; leave out "
                "--event, or choose one that the kernel counts, such as page-faults",
                event->name);
}

bool event__choose(const char *text, struct event *event, GError **error)
{
    g_auto(GStrv) parts = NULL;

    *event = (struct event){0};
    if (!text || g_str_equal(text, "cpu-clock") || g_str_equal(text, "task-clock"))
        return true;
    parts = g_strsplit(text, "/", 2);
    if (!parts[0])
        return find("", event, error);
    return find(parts[0], event, error) && (!parts[1] || read_period(parts[1], event, error)) &&
           check(event, error);
}
