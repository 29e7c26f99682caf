/* Loads bpf/probes.bpf.c. */
#include "engine/uprobe/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/system.h"
#include "engine/bpf_support.h"
#include "engine/kernel_types.h"
#include "probes.skel.h"

/* Tallies are per CPU, so a large machine gets fewer. */
#define TALLY_BYTES (16UL << 20)
#define TRAFFIC_RING_BYTES (8U << 20)
#define REST_NS (30 * NS_PER_SECOND)

struct freed_slot {
    unsigned slot;
    uint64_t time_ns;
};

static struct bpf_program *handler(const struct probes_bpf *skeleton, bool follows_traffic)
{
    return follows_traffic ? skeleton->progs.on_probe_with_traffic : skeleton->progs.on_probe;
}

static bool load(struct probes_bpf *skeleton, bool follows_traffic, bool multi, unsigned tallies)
{
    struct bpf_program *program = handler(skeleton, follows_traffic);

    skeleton->rodata->pid_namespace_inode = bpf_support__pid_namespace();
    bpf_program__set_autoload(program, true);
    /* A program that is loaded for one kind of link is refused by the other. */
    if (multi)
        bpf_program__set_expected_attach_type(program, (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
    if (follows_traffic)
        bpf_map__set_max_entries(skeleton->maps.traffic_events, TRAFFIC_RING_BYTES);
    else
        bpf_map__set_max_entries(skeleton->maps.step_functions, 1);
    bpf_map__set_max_entries(skeleton->maps.tallies, tallies);
    return probes_bpf__load(skeleton) == 0;
}

struct programs *programs__new(bool follows_traffic, GError **error)
{
    unsigned cpu_count = system__cpu_count();
    unsigned tallies = MIN(MAX_TALLIES, TALLY_BYTES / sizeof(struct tally) / cpu_count);
    struct probes_bpf *skeleton;
    bool multi;
    struct programs *programs;

    if (!bpf_support__check(error))
        return NULL;
    multi = links__multi_works();
    skeleton = probes_bpf__open_opts(kernel_types__open_options());
    if (!skeleton || !load(skeleton, follows_traffic, multi, tallies)) {
        bpf_support__load_failed(error, errno, "uprobes");
        probes_bpf__destroy(skeleton);
        return NULL;
    }
    programs = g_new(struct programs, 1);
    *programs = (struct programs){
        .skeleton = skeleton,
        .program = bpf_program__fd(handler(skeleton, follows_traffic)),
        .multi = multi,
        .alarms = bpf_map__fd(skeleton->maps.alarms),
        .traffic_events = bpf_map__fd(skeleton->maps.traffic_events),
        .step_functions = bpf_map__fd(skeleton->maps.step_functions),
        .traffic_groups = skeleton->bss->traffic_groups,
        .steps = bpf_map__fd(skeleton->maps.steps),
        .type_accounts = bpf_map__fd(skeleton->maps.type_accounts),
        .open_asks = bpf_map__fd(skeleton->maps.open_asks),
        .askers = bpf_map__fd(skeleton->maps.askers),
        .cpu_count = cpu_count,
        .probes = skeleton->bss->probes,
        .groups = skeleton->bss->groups,
        .settings = &skeleton->bss->settings,
        .slots = {{.limit = MAX_PROBES}, {.limit = MAX_GROUPS}, {.limit = tallies}},
    };
    return programs;
}

void programs__free(struct programs *programs)
{
    if (!programs)
        return;
    for (int kind = 0; kind < SLOT_KINDS; kind++)
        g_queue_clear_full(&programs->slots[kind].freed, g_free);
    bpf_link__destroy(programs->switches);
    bpf_link__destroy(programs->forks);
    probes_bpf__destroy(programs->skeleton);
    g_free(programs);
}

struct link_request programs__link(const struct programs *programs, pid_t pid, int file)
{
    return (struct link_request){
        .pid = pid, .multi = programs->multi, .program = programs->program, .file = file};
}

unsigned programs__room(const struct programs *programs, enum slot_kind kind)
{
    const struct slots *slots = &programs->slots[kind];

    return slots->limit - slots->used + slots->freed.length;
}

/* A freed slot rests, so that a probe that is slow to go cannot count for a new owner. */
unsigned programs__take(struct programs *programs, enum slot_kind kind)
{
    struct slots *slots = &programs->slots[kind];
    struct freed_slot *oldest = g_queue_peek_head(&slots->freed);
    unsigned slot;

    if (slots->used < slots->limit && (!oldest || system__now_ns() < oldest->time_ns + REST_NS))
        return slots->used++;
    slot = oldest->slot;
    g_free(g_queue_pop_head(&slots->freed));
    if (kind == SLOT_TALLY)
        programs__clear(programs, MAP_TALLIES, slot);
    return slot;
}

void programs__give_back(struct programs *programs, enum slot_kind kind, unsigned slot)
{
    const struct freed_slot freed = {slot, system__now_ns()};

    g_queue_push_tail(&programs->slots[kind].freed, g_memdup2(&freed, sizeof freed));
}

static const struct bpf_map *map_of(const struct programs *programs, enum per_cpu_map map)
{
    const struct bpf_map *const maps[] = {
        [MAP_TALLIES] = programs->skeleton->maps.tallies,
        [MAP_TIMERS] = programs->skeleton->maps.timers,
        [MAP_CPUS] = programs->skeleton->maps.cpus,
        [MAP_GAUGES] = programs->skeleton->maps.gauges,
    };

    return maps[map];
}

static void *zeroed_values(const struct programs *programs, enum per_cpu_map map)
{
    return g_malloc0_n(programs->cpu_count, bpf_map__value_size(map_of(programs, map)));
}

void *programs__read(const struct programs *programs, enum per_cpu_map map, uint32_t key)
{
    void *values = zeroed_values(programs, map);

    bpf_map_lookup_elem(bpf_map__fd(map_of(programs, map)), &key, values);
    return values;
}

void programs__clear(const struct programs *programs, enum per_cpu_map map, uint32_t key)
{
    g_autofree void *values = zeroed_values(programs, map);

    bpf_map_update_elem(bpf_map__fd(map_of(programs, map)), &key, values, BPF_ANY);
}

struct cpu_state programs__costs(const struct programs *programs)
{
    g_autofree struct cpu_state *cpus = programs__read(programs, MAP_CPUS, 0);
    struct cpu_state sum = {0};

    for (unsigned cpu = 0; cpu < programs->cpu_count; cpu++) {
        sum.cost_ns += cpus[cpu].cost_ns;
        sum.steady_cost_ns += cpus[cpu].steady_cost_ns;
    }
    return sum;
}

void programs__set_timing(struct programs *programs, bool timing)
{
    programs->settings->timing = timing;
    if (!timing)
        g_clear_pointer(&programs->switches, bpf_link__destroy);
    else if (!programs->switches)
        programs->switches = bpf_program__attach(programs->skeleton->progs.on_switch);
}

void programs__watch_forks(struct programs *programs, pid_t pid, bool watch)
{
    int probed = bpf_map__fd(programs->skeleton->maps.probed);

    if (watch)
        bpf_map_update_elem(probed, &pid, &pid, BPF_ANY);
    else
        bpf_map_delete_elem(probed, &pid);
    if (!programs->forks)
        programs->forks = bpf_program__attach(programs->skeleton->progs.on_fork);
}
