/* Measures what a uprobe costs. */
#include "engine/uprobe/calibration.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "arch/traps.h"
#include "base/system.h"
#include "target/maps.h"

#define ROUNDS 8
#define HITS_PER_ROUND 16

static uint64_t own_offset(void (*function)(void))
{
    g_autoptr(GArray) maps = maps__read(getpid(), NULL);
    uint64_t address = (uintptr_t)function;

    for (unsigned i = 0; maps && i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);

        if (address >= mapping->start && address < mapping->end)
            return address - mapping->start + mapping->offset;
    }
    return 0;
}

/* The least of several rounds, since an interrupt only ever adds to one. */
static uint64_t time_hits(void (*function)(void))
{
    uint64_t least = NEVER;

    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = system__now_ns();

        for (int i = 0; i < HITS_PER_ROUND; i++)
            function();
        least = MIN(least, (system__now_ns() - start) / HITS_PER_ROUND);
    }
    return least;
}

bool calibration__run(struct programs *programs, struct keeper *keeper, GError **error)
{
    AUTO_CLOSE int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    const uint64_t offsets[] = {own_offset(arch__emulated_target),
                                own_offset(arch__stepped_target)};
    uint64_t cookie = programs__take(programs, SLOT_PROBE), hits = 0;
    const uint64_t cookies[] = {cookie, cookie};
    struct probe probe = {.group = programs__take(programs, SLOT_GROUP),
                          .tally = programs__take(programs, SLOT_TALLY)};
    struct keeper_order order = {probe.group, NEVER, NEVER,
                                 programs__link(programs, getpid(), file)};
    g_autofree struct tally *tallies = NULL;

    order.link.count = G_N_ELEMENTS(offsets);
    order.link.offsets = offsets;
    order.link.cookies = cookies;
    programs->probes[cookie] = probe;
    programs->groups[probe.group].mode = GROUP_UNLIMITED;
    keeper__place(keeper, &order);
    keeper__sync(keeper);
    programs->settings->trap_ns[0] = time_hits(arch__emulated_target);
    programs->settings->trap_ns[1] = time_hits(arch__stepped_target);
    keeper__remove(keeper, probe.group);
    programs->groups[probe.group].close_ns = 0;

    tallies = programs__read(programs, MAP_TALLIES, probe.tally);
    for (unsigned cpu = 0; cpu < programs->cpu_count; cpu++)
        hits += tallies[cpu].hits;
    programs__clear(programs, MAP_CPUS, 0);
    return hits || fail(error, ENOTSUP,
                        "uprobes do not work here; they need a kernel with CONFIG_UPROBE_EVENTS");
}
