/* Works out the true counts from the threads' tallies and the queues' positions. */
#include "truth.h"

#include <inttypes.h>

#include "runtime.h"

enum {
    EVERY_CPU = -2
};

_Thread_local struct tally tally;

static const char *const names[OPERATIONS] = {
    [MAILBOX_SEND] = "mailbox_send",
    [MAILBOX_RECEIVE] = "mailbox_receive",
    [BATCH_SEND] = "batch_send",
    [BATCH_RECEIVE] = "batch_receive",
    [SPSC_ENQUEUE] = "spsc_enqueue",
    [SPSC_DEQUEUE] = "spsc_dequeue",
    [QUEUE_ENQUEUE] = "queue_enqueue",
    [QUEUE_DEQUEUE] = "queue_dequeue",
    [ACTOR_STEP] = "actor_step",
    [SEND_MESSAGE] = "aether_send_message",
    [SEND_LOCAL] = "scheduler_send_local",
    [SEND_REMOTE] = "scheduler_send_remote",
    [SEND_BATCH_ADD] = "scheduler_send_batch_add",
    [SEND_BATCH_FLUSH] = "scheduler_send_batch_flush",
};

struct totals {
    uint64_t count[OPERATIONS];
    uint64_t misses[OPERATIONS];
};

/* Only its own worker touches an actor's queues, and each channel has one thread at each end. */
static void count_completed(const struct scheduler *thread, uint64_t *count)
{
    for (const struct actor *actor = thread->actors; actor; actor = actor->next) {
        count[MAILBOX_SEND] += actor->mailbox.put;
        count[MAILBOX_RECEIVE] += actor->mailbox.taken;
        count[SPSC_ENQUEUE] += actor->stream.put;
        count[SPSC_DEQUEUE] += actor->stream.taken;
    }
    for (int other = 0; other <= worker_count; other++) {
        count[QUEUE_ENQUEUE] += schedulers[other].inbound[thread->index].put;
        count[QUEUE_DEQUEUE] += thread->inbound[other].taken;
    }
    count[BATCH_SEND] = thread->tally.batched[BATCH_SEND];
    count[BATCH_RECEIVE] = thread->tally.batched[BATCH_RECEIVE];
    count[MAILBOX_SEND] -= count[BATCH_SEND];
    count[MAILBOX_RECEIVE] -= count[BATCH_RECEIVE];
    for (int operation = ACTOR_STEP; operation < OPERATIONS; operation++)
        count[operation] = thread->tally.calls[operation];
}

static struct totals sum_threads(int cpu)
{
    struct totals totals = {0};

    for (int i = 0; i <= worker_count; i++) {
        const struct tally *own = &schedulers[i].tally;
        uint64_t count[OPERATIONS] = {0};

        if (cpu != EVERY_CPU && cpu != schedulers[i].pinned_cpu)
            continue;
        count_completed(&schedulers[i], count);
        for (int operation = 0; operation < OPERATIONS; operation++) {
            uint64_t singles = count[operation] - own->batched[operation];

            totals.count[operation] += count[operation];
            totals.misses[operation] +=
                own->calls[operation] - singles + own->batch_misses[operation];
        }
    }
    return totals;
}

static void write_totals(FILE *out, const char *core, struct totals totals)
{
    for (int operation = 0; operation < OPERATIONS; operation++)
        fprintf(out, "%s %s %" PRIu64 " %" PRIu64 "\n", core, names[operation],
                totals.count[operation], totals.misses[operation]);
}

static bool is_first_on_its_cpu(int thread)
{
    for (int i = 0; i < thread; i++)
        if (schedulers[i].pinned_cpu == schedulers[thread].pinned_cpu)
            return false;
    return true;
}

/* Whatever its route, a message ends in one mailbox. */
uint64_t truth__messages(void)
{
    struct totals totals = sum_threads(EVERY_CPU);

    return totals.count[MAILBOX_SEND] + totals.count[BATCH_SEND];
}

void truth__write(FILE *out)
{
    write_totals(out, "all", sum_threads(EVERY_CPU));
    fprintf(out, "all messages %" PRIu64 " 0\n", truth__messages());
    for (int i = 0; i <= worker_count; i++) {
        char core[16];

        if (schedulers[i].pinned_cpu < 0 || !is_first_on_its_cpu(i))
            continue;
        snprintf(core, sizeof(core), "%d", schedulers[i].pinned_cpu);
        write_totals(out, core, sum_threads(schedulers[i].pinned_cpu));
    }
}

static void write_actor(FILE *out, const struct actor *actor)
{
    fprintf(out, "%s steps %" PRIu64 "\n", actor->type, actor->steps);
    fprintf(out, "%s panics %" PRIu64 "\n", actor->type, actor->panics);
    fprintf(out, "%s asks %" PRIu64 "\n", actor->type, actor->asks);
    fprintf(out, "%s timeouts %" PRIu64 "\n", actor->type, actor->timeouts);
    for (int type = 0; type < MAX_MESSAGE_TYPES; type++)
        if (actor->handled[type])
            fprintf(out, "%s #%d %" PRIu64 "\n", actor->type, type, actor->handled[type]);
}

void truth__write_actors(FILE *out)
{
    for (int i = 0; i < worker_count; i++)
        for (const struct actor *actor = schedulers[i].actors; actor; actor = actor->next)
            write_actor(out, actor);
}
