/*
 * Four planted faults, one after another: a hot handler, a slow consumer, lost replies and a
 * contended lock. It prints the nanoseconds that it measured for them itself.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "scenario.h"

enum {
    PARSE_NS = 1000000,
    WRITE_NS = 100000,
    HOLD_MICROSECONDS = 2000,
    TIMEOUT_MS = 50,
    LOST_REPLIES = 3,
};

enum {
    WORK,
    STOP,
};

struct Parser {
    struct actor base;
    uint64_t lines;
};

struct Logger {
    struct actor base;
};

struct Oracle {
    struct actor base;
};

struct Teller {
    struct actor base;
};

static struct actor *parser, *logger, *oracle, *tellers[2];
static pthread_mutex_t vault = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t lock_wait_ns;

static __attribute__((noinline)) void burn(uint64_t ns)
{
    for (uint64_t end = now_ns() + ns; now_ns() < end;)
        for (volatile int turn = 0; turn < 200; turn++)
            continue;
}

static void Parser_handle_Line(struct Parser *self)
{
    burn(PARSE_NS);
    self->lines++;
}

/* It mostly sleeps, so that it is slow without being hot. */
static void Logger_handle_Record(void)
{
    usleep(WRITE_NS / 1000);
}

static void Oracle_handle_Question(struct Oracle *self, struct message *message)
{
    if (message->value >= LOST_REPLIES)
        scheduler_reply(&self->base, &message->value, sizeof(message->value));
}

static __attribute__((noinline)) void open_vault(void)
{
    uint64_t start = now_ns();

    pthread_mutex_lock(&vault);
    lock_wait_ns += now_ns() - start;
    usleep(HOLD_MICROSECONDS);
    pthread_mutex_unlock(&vault);
}

static void Teller_handle_Withdraw(void)
{
    open_vault();
}

/* An actor with one kind of work, and a message that tells the main thread that it is done. */
#define ACTOR(name, handling)                                                                      \
    STEP(name)                                                                                     \
    {                                                                                              \
        static void *const dispatch_table[] = {[WORK] = &&work, [STOP] = &&stop};                  \
        struct name *self = actor;                                                                 \
        struct message message;                                                                    \
                                                                                                   \
        RECEIVE_AND_DISPATCH(&self->base, message, dispatch_table);                                \
    work:                                                                                          \
        (handling);                                                                                \
        return;                                                                                    \
    stop:                                                                                          \
        scheduler_finish();                                                                        \
    }                                                                                              \
    SPAWNER(name)

ACTOR(Parser, Parser_handle_Line(self))
ACTOR(Logger, Logger_handle_Record())
ACTOR(Oracle, Oracle_handle_Question(self, &message))
ACTOR(Teller, Teller_handle_Withdraw())

static void spawn(const struct settings *settings)
{
    (void)settings;
    parser = &spawn_Parser(0)->base;
    logger = &spawn_Logger(1)->base;
    oracle = &spawn_Oracle(1)->base;
    for (int i = 0; i < 2; i++)
        tellers[i] = &spawn_Teller(i)->base;
}

static void tell(struct actor *actor, int type)
{
    scheduler_send_remote(actor, (struct message){.type = type});
}

static int ask_the_oracle(void)
{
    int answers = 0;

    for (int i = 0; i < 2 * LOST_REPLIES; i++) {
        struct message question = {.type = WORK, .value = i};
        void *answer = scheduler_ask_message(oracle, &question, sizeof(question),
                                             i < LOST_REPLIES ? TIMEOUT_MS : 200 * TIMEOUT_MS);

        answers += answer != NULL;
        free(answer);
    }
    return answers;
}

/* Each of the other three takes about `seconds`. */
static bool run(const struct settings *settings)
{
    double ns = settings->seconds * 1e9;
    int answers = ask_the_oracle();

    for (int i = 0; i < ns / PARSE_NS; i++) {
        tell(parser, WORK);
        usleep(PARSE_NS / 1000);
    }
    for (int i = 0; i < ns / 2000 / HOLD_MICROSECONDS; i++) {
        tell(tellers[0], WORK);
        tell(tellers[1], WORK);
        usleep(2 * HOLD_MICROSECONDS);
    }
    for (int i = 0; i < ns / WRITE_NS; i++)
        tell(logger, WORK);
    tell(parser, STOP);
    tell(logger, STOP);
    tell(tellers[0], STOP);
    tell(tellers[1], STOP);
    scheduler_wait(4);
    printf("lock_wait_ns %" PRIu64 "\n", lock_wait_ns);
    return answers == LOST_REPLIES;
}

const struct scenario faults_scenario = {"faults", spawn, run};
