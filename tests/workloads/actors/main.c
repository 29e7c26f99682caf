/* The command line of the actor workload. It exits with 0 only if the scenario's result is right.
 */
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "scenario.h"

static const char usage[] =
    "usage: actors [OPTIONS] mix|ping-pong|questions|ring|faults|service|pipeline|crowd\n"
    "  --messages N   the length of the run (1000000; round trips for ping-pong)\n"
    "  --rate N       the service's requests per second (10000)\n"
    "  --seconds S    how long the service runs (1)\n"
    "  --poisson      its requests come at random times\n"
    "  --tick         they come together, every 10 ms\n"
    "  --workers N    threads that run actors (2; at most 8)\n"
    "  --spread       put neighbours in ping-pong and ring on different workers\n"
    "  --pin          keep each thread on one CPU\n"
    "  --move         keep moving the workers between CPUs\n"
    "  --wait         print 'ready' and wait for SIGUSR1; run; print 'done' and wait for SIGUSR2\n"
    "  --types FILE   write the true counts of each actor and handler there\n"
    "  --truth FILE   write the true counts there, or to standard output for -";

struct command {
    const struct scenario *scenario;
    struct settings settings;
    int workers;
    enum placement placement;
    bool wait;
    const char *truth_path, *types_path;
};

uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static const struct scenario *find_scenario(const char *name)
{
    static const struct scenario *const scenarios[] = {
        &mix_scenario,   &ping_pong_scenario, &questions_scenario,
        &ring_scenario,  &faults_scenario,    &pipeline_scenario,
        &crowd_scenario, &service_scenario,   NULL};

    for (const struct scenario *const *each = scenarios; *each; each++)
        if (strcmp((*each)->name, name) == 0)
            return *each;
    runtime__fail(usage);
}

static void apply_option(struct command *command, int option)
{
    switch (option) {
    case 'n':
        command->settings.messages = strtoull(optarg, NULL, 10);
        break;
    case 'r':
        command->settings.rate = strtoull(optarg, NULL, 10);
        break;
    case 's':
        command->settings.seconds = strtod(optarg, NULL);
        break;
    case 'P':
    case 'T':
        command->settings.arrivals = option == 'P' ? ARRIVALS_POISSON : ARRIVALS_TICK;
        break;
    case 'j':
        command->workers = (int)strtol(optarg, NULL, 10);
        break;
    case 'x':
        command->settings.spread = true;
        break;
    case 'p':
        command->placement = PLACEMENT_PINNED;
        break;
    case 'm':
        command->placement = PLACEMENT_MOVING;
        break;
    case 'w':
        command->wait = true;
        break;
    case 'y':
        command->types_path = optarg;
        break;
    case 't':
        command->truth_path = optarg;
        break;
    default:
        runtime__fail(usage);
    }
}

static struct command parse(int argc, char **argv)
{
    static const struct option options[] = {
        {"messages", required_argument, NULL, 'n'},
        {"rate", required_argument, NULL, 'r'},
        {"seconds", required_argument, NULL, 's'},
        {"workers", required_argument, NULL, 'j'},
        {"spread", no_argument, NULL, 'x'},
        {"pin", no_argument, NULL, 'p'},
        {"move", no_argument, NULL, 'm'},
        {"wait", no_argument, NULL, 'w'},
        {"truth", required_argument, NULL, 't'},
        {"poisson", no_argument, NULL, 'P'},
        {"tick", no_argument, NULL, 'T'},
        {"types", required_argument, NULL, 'y'},
        {0},
    };
    struct command command = {.settings = {.messages = 1000000, .rate = 10000, .seconds = 1},
                              .workers = 2};
    int option;

    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1)
        apply_option(&command, option);
    if (optind != argc - 1 || command.settings.messages == 0 || command.workers < 1 ||
        command.workers > MAX_WORKERS)
        runtime__fail(usage);
    command.scenario = find_scenario(argv[optind]);
    return command;
}

static void block_window_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

static void announce_and_wait(const char *word, int awaited)
{
    sigset_t signals;

    puts(word);
    fflush(stdout);
    sigemptyset(&signals);
    sigaddset(&signals, awaited);
    sigwait(&signals, &awaited);
}

static void write_truth(const char *path, void (*writer)(FILE *out))
{
    FILE *out = strcmp(path, "-") == 0 ? stdout : fopen(path, "w");

    if (!out)
        runtime__fail("cannot write the true counts");
    writer(out);
    if (out != stdout)
        fclose(out);
}

int main(int argc, char **argv)
{
    struct command command = parse(argc, argv);

    if (command.wait)
        block_window_signals();
    scheduler_init(command.workers, command.placement);
    command.scenario->spawn(&command.settings);
    if (command.wait)
        announce_and_wait("ready", SIGUSR1);

    uint64_t start = now_ns();
    scheduler_start();
    if (!command.scenario->run(&command.settings))
        runtime__fail("the actors came to a wrong result");
    double elapsed = (double)(now_ns() - start);

    printf("%s: %" PRIu64 " messages, result right\n", command.scenario->name, truth__messages());
    printf("ns/msg: %.3f\n", elapsed / (double)truth__messages());
    if (command.truth_path)
        write_truth(command.truth_path, truth__write);
    if (command.types_path)
        write_truth(command.types_path, truth__write_actors);
    if (command.wait)
        announce_and_wait("done", SIGUSR2);
    return 0;
}
