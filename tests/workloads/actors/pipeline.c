/*
 * Lines go from two threads through a splitter to a writer that is too slow for them. It prints its
 * own measurement of the writer's backlog and waits.
 *
 * For each line the splitter runs a checker inside its own step, which panics on every tenth, and
 * only then sends to the writer. So the sender of that message is not the latest step to start.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "scenario.h"

enum {
    PANIC_EVERY = 10,
    FEEDER_SHARE = 4,    /* the second thread sends one line for this many of the first's */
    WRITER_SLOWNESS = 2, /* it takes this many times as long as the first thread has for a line */
    NAP_MICROSECONDS = 200,
};

enum {
    LINE,
    STOP,
};

struct Splitter {
    struct actor base;
};

struct Checker {
    struct actor base;
};

struct Writer {
    struct actor base;
    uint64_t line_ns, expected;
    uint64_t *waits;
    _Atomic uint64_t taken;
};

static struct Splitter *splitter;
static struct Checker *checker;
static struct Writer *writer;
static uint64_t sent_to_writer, peak;

STEP(Splitter)
{
    static void *const dispatch_table[] = {[LINE] = &&line, [STOP] = &&stop};
    struct Splitter *self = actor;
    struct message message;

    RECEIVE_AND_DISPATCH(&self->base, message, dispatch_table);
line:
    aether_send_message(&checker->base, &message, sizeof(message));
    if (++sent_to_writer - writer->taken > peak)
        peak = sent_to_writer - writer->taken;
    message.stamp = now_ns();
    aether_send_message(&writer->base, &message, sizeof(message));
    return;
stop:
    scheduler_finish();
}

STEP(Checker)
{
    static void *const dispatch_table[] = {[LINE] = &&line, [STOP] = &&stop};
    struct Checker *self = actor;
    struct message message;

    RECEIVE_AND_DISPATCH(&self->base, message, dispatch_table);
line:
    if (message.value % PANIC_EVERY == 0)
        aether_panic();
    return;
stop:
    scheduler_finish();
}

STEP(Writer)
{
    static void *const dispatch_table[] = {[LINE] = &&line, [STOP] = &&stop};
    struct Writer *self = actor;
    struct message message;

    RECEIVE_AND_DISPATCH(&self->base, message, dispatch_table);
line:
    self->waits[self->taken++] = now_ns() - message.stamp;
    usleep(self->line_ns / 1000);
    if (self->taken < self->expected)
        return;
stop:
    scheduler_finish();
}

SPAWNER(Splitter)
SPAWNER(Checker)
SPAWNER(Writer)

static uint64_t line_count(const struct settings *settings)
{
    return (uint64_t)((double)settings->rate * settings->seconds);
}

static void spawn(const struct settings *settings)
{
    splitter = spawn_Splitter(0);
    checker = spawn_Checker(0);
    writer = spawn_Writer(1);
    writer->line_ns = WRITER_SLOWNESS * UINT64_C(1000000000) / settings->rate;
    writer->expected = line_count(settings) + line_count(settings) / FEEDER_SHARE;
    writer->waits = calloc(writer->expected, sizeof(*writer->waits));
    if (!writer->waits)
        runtime__fail("out of memory");
}

/* It takes the main thread's place among the schedulers, while that one waits. */
static void *feed(void *data)
{
    current_scheduler = &schedulers[worker_count];
    for (uint64_t line = 1; line <= line_count(data) / FEEDER_SHARE; line++) {
        scheduler_send_remote(&splitter->base, (struct message){.type = LINE, .value = line});
        usleep(NAP_MICROSECONDS);
    }
    return NULL;
}

static int ascending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static void print_truth(void)
{
    static const unsigned percents[] = {50, 95, 99};

    qsort(writer->waits, writer->taken, sizeof(*writer->waits), ascending);
    printf("peak %" PRIu64 "\n", peak);
    for (size_t i = 0; i < sizeof(percents) / sizeof(*percents); i++)
        printf("p%u %" PRIu64 "\n", percents[i], writer->waits[writer->taken * percents[i] / 100]);
}

static bool run(const struct settings *settings)
{
    uint64_t start = now_ns();
    pthread_t feeder;

    for (uint64_t line = 1; line <= line_count(settings); line++) {
        while (now_ns() - start < line * 1000000000 / settings->rate)
            usleep(NAP_MICROSECONDS);
        scheduler_send_remote(&splitter->base, (struct message){.type = LINE, .value = line});
    }
    if (pthread_create(&feeder, NULL, feed, (void *)settings) || pthread_join(feeder, NULL))
        runtime__fail("cannot run a thread");
    scheduler_wait(1);
    print_truth();
    return writer->taken == writer->expected;
}

const struct scenario pipeline_scenario = {"pipeline", spawn, run};
