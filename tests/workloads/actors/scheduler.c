/* The worker threads: they empty their channels, run their actors and spin when idle. */
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime.h"

enum {
    DRAIN_BATCH = 6,
    STEPS_PER_TURN = 64,
    IDLE_SPINS = 32,
    IDLE_YIELDS = 4,
    NAP_MICROSECONDS = 50,
    MOVE_MICROSECONDS = 300,
};

struct scheduler schedulers[MAX_WORKERS + 1];
int worker_count;
_Thread_local struct scheduler *current_scheduler;

static cpu_set_t allowed_cpus;
static pthread_barrier_t starting_line;
static atomic_int finished;
static atomic_bool stopping;
static atomic_bool moving;
static pthread_t mover;

_Noreturn void runtime__fail(const char *reason)
{
    fprintf(stderr, "actors: %s\n", reason);
    exit(EXIT_FAILURE);
}

void scheduler_defer(struct message message)
{
    struct scheduler *self = current_scheduler;

    if (self->backlog_put - self->backlog_taken == BACKLOG_SLOTS)
        runtime__fail("the backlog is full");
    self->backlog[self->backlog_put++ % BACKLOG_SLOTS] = message;
}

_Noreturn void aether_panic(void)
{
    siglongjmp(*current_scheduler->recovery, 1);
}

__attribute__((noinline)) void aether_fire_death_hook(struct actor *actor)
{
    actor->panics++;
}

/* Done before the step, so that no handler gains code. */
static inline void note_next_message(struct actor *actor)
{
    const struct mailbox *mailbox = &actor->mailbox;
    const struct message *next = &mailbox->slots[mailbox->taken % MAILBOX_SLOTS];

    actor->steps++;
    if (mailbox->taken == mailbox->put)
        return;
    actor->handled[(unsigned)next->type % MAX_MESSAGE_TYPES]++;
    actor->ticket = next->flags;
}

void aether_step_safe(struct actor *actor)
{
    sigjmp_buf recovery;
    sigjmp_buf *outer = actor->owner->recovery;

    actor->owner->recovery = &recovery;
    actor->owner->depth++;
    actor->running = true;
    note_next_message(actor);
    if (sigsetjmp(recovery, 0) == 0)
        TALLY(ACTOR_STEP, actor->step(actor));
    else
        aether_fire_death_hook(actor);
    actor->running = false;
    actor->owner->processed++;
    actor->owner->depth--;
    actor->owner->recovery = outer;
}

static inline void deliver(struct message message)
{
    while (!TALLY(MAILBOX_SEND, mailbox_send(&message.receiver->mailbox, message)))
        aether_step_safe(message.receiver);
}

static bool drain_channel(struct queue *queue)
{
    struct message messages[DRAIN_BATCH];

    if (!TALLY(QUEUE_DEQUEUE, queue_dequeue(queue, messages)))
        return false;
    deliver(messages[0]);

    int length = tally__batch(QUEUE_DEQUEUE, queue_dequeue_batch(queue, messages, DRAIN_BATCH));
    for (int i = 0; i < length; i++)
        deliver(messages[i]);
    return true;
}

static void drain_stream(struct spsc *stream)
{
    struct message messages[DRAIN_BATCH];
    int length = tally__batch(SPSC_DEQUEUE, spsc_dequeue_batch(stream, messages, DRAIN_BATCH));

    for (int i = 0; i < length; i++)
        deliver(messages[i]);
    while (TALLY(SPSC_DEQUEUE, spsc_dequeue(stream, messages)))
        deliver(messages[0]);
}

static bool retry_backlog(struct scheduler *self)
{
    bool progressed = false;

    while (self->backlog_taken != self->backlog_put) {
        struct message message = self->backlog[self->backlog_taken % BACKLOG_SLOTS];
        struct scheduler *owner = message.receiver->owner;

        if (owner == self)
            deliver(message);
        else if (!TALLY(QUEUE_ENQUEUE, queue_enqueue(&owner->inbound[self->index], message)))
            break;
        self->backlog_taken++;
        progressed = true;
    }
    return progressed;
}

static bool run_actor(struct actor *actor)
{
    int steps = 0;

    if (actor->streamed)
        drain_stream(&actor->stream);
    for (; steps < STEPS_PER_TURN && actor->mailbox.held > 0; steps++)
        aether_step_safe(actor);
    /* A spurious wake-up now and then gives steps that find no message. */
    if (steps > DRAIN_BATCH && steps < STEPS_PER_TURN)
        aether_step_safe(actor);
    return steps > 0;
}

/* Spinning soon gives way, so that a busy machine with few CPUs still makes progress. */
static void idle(int turns)
{
    if (turns < IDLE_SPINS)
        __builtin_ia32_pause();
    else if (turns < IDLE_SPINS + IDLE_YIELDS)
        sched_yield();
    else
        usleep(NAP_MICROSECONDS);
}

static void *scheduler_thread(void *argument)
{
    struct scheduler *self = current_scheduler = argument;
    int idle_turns = 0;

    pthread_barrier_wait(&starting_line);
    while (!atomic_load_explicit(&stopping, memory_order_relaxed)) {
        bool busy = retry_backlog(self);

        for (int from = 0; from <= worker_count; from++)
            busy |= drain_channel(&self->inbound[from]);
        for (struct actor *actor = self->actors; actor; actor = actor->next)
            busy |= run_actor(actor);
        if (busy)
            idle_turns = 0;
        else
            idle(idle_turns++);
    }
    self->tally = tally;
    return NULL;
}

/* Binds a thread to the nth CPU that the process may use, and returns that CPU. */
static int bind_thread(pthread_t thread, int nth)
{
    int cpu = -1;
    cpu_set_t only;

    for (int left = nth % CPU_COUNT(&allowed_cpus); left >= 0;) {
        cpu++;
        left -= CPU_ISSET(cpu, &allowed_cpus) != 0;
    }
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (pthread_setaffinity_np(thread, sizeof(only), &only) != 0)
        runtime__fail("cannot bind a thread to a CPU");
    return cpu;
}

static void *mover_thread(void *unused)
{
    for (int turn = 0; moving; turn++) {
        for (int i = 0; i < worker_count; i++)
            bind_thread(schedulers[i].thread, turn + i);
        usleep(MOVE_MICROSECONDS);
    }
    return unused;
}

static void start_thread(pthread_t *thread, void *(*entry)(void *), void *argument)
{
    if (pthread_create(thread, NULL, entry, argument) != 0)
        runtime__fail("cannot start a thread");
}

void scheduler_init(int workers, enum placement placement)
{
    worker_count = workers;
    sched_getaffinity(0, sizeof(allowed_cpus), &allowed_cpus);
    pthread_barrier_init(&starting_line, NULL, workers + 1);
    current_scheduler = &schedulers[workers];
    current_scheduler->thread = pthread_self();
    for (int i = 0; i <= workers; i++) {
        struct scheduler *each = &schedulers[i];

        each->index = i;
        if (i < workers)
            start_thread(&each->thread, scheduler_thread, each);
        each->pinned_cpu = placement == PLACEMENT_PINNED ? bind_thread(each->thread, i) : -1;
    }
    moving = placement == PLACEMENT_MOVING;
    if (moving)
        start_thread(&mover, mover_thread, NULL);
}

void *scheduler_spawn(const char *type, size_t size, void (*step)(void *self), int worker)
{
    struct actor *actor = calloc(1, size);

    if (!actor)
        runtime__fail("out of memory");
    actor->step = step;
    actor->type = type;
    actor->owner = &schedulers[worker % worker_count];
    actor->next = actor->owner->actors;
    actor->owner->actors = actor;
    return actor;
}

void scheduler_start(void)
{
    pthread_barrier_wait(&starting_line);
}

void scheduler_finish(void)
{
    finished++;
}

void scheduler_wait(int finishes)
{
    for (int turns = 0; finished < finishes; turns++)
        idle(turns);
    /* The mover goes first, as it must not bind a thread that has ended. */
    if (atomic_exchange(&moving, false))
        pthread_join(mover, NULL);
    stopping = true;
    for (int i = 0; i < worker_count; i++)
        pthread_join(schedulers[i].thread, NULL);
    current_scheduler->tally = tally;
}
