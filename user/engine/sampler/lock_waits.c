/* Futex waits on locks: the user-space side of bpf/lock_waits.h. */
#include "engine/sampler/lock_waits.h"

#include <bpf/bpf.h>
#include <glib.h>

#include "base/system.h"
#include "sampler.skel.h"

void lock_waits__restart(struct sampler_bpf *programs)
{
    programs->bss->lock_waits_from_ns = system__now_ns();
}

void lock_waits__pause(struct sampler_bpf *programs, bool paused,
                       void (*visit)(void *context, const struct sample_record *record),
                       void *context)
{
    const volatile int *contenders = programs->bss->contenders;
    g_autofree struct sample_record *record = g_malloc(SAMPLER_LOCK_RECORD);
    uint64_t now = system__now_ns();

    if (programs->bss->lock_waits_paused == paused)
        return;
    if (!paused)
        lock_waits__restart(programs);
    programs->bss->lock_waits_paused = paused;
    for (uint32_t slot = 0; paused && slot < SAMPLER_LOCK_SLOTS; slot++) {
        int tid = contenders[slot];
        uint64_t since;

        if (!tid || bpf_map_lookup_elem(bpf_map__fd(programs->maps.lock_records), &slot, record))
            continue;
        since = MAX(record->time_ns, programs->bss->lock_waits_from_ns);
        /* A record that has a weight was sent, and is about to be written over. */
        if (contenders[slot] != tid || since >= now || record->wait.weight_ns)
            continue;
        record->wait = (struct wait_record){.blocked_ns = now - since, .weight_ns = now - since};
        visit(context, record);
    }
}
