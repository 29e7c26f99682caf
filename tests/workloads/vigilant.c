/*
 * A service that notices any harm: `vigilant MODE`. It runs until SIGTERM, prints "rounds N" and
 * exits with 0, or exits with 1 at the first wrong result, failed system call or lost signal.
 *
 *   mixed    threads that compute, wait in epoll_wait, sleep, read a pipe, take signals, come and
 * go epoll    one thread that spends nearly all its time in epoll_wait forking  one thread that
 * forks a child for each SIGUSR1; the child computes until SIGTERM
 */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "chain.h"
#include "require.h"

static _Atomic uint64_t rounds;
static uint64_t salt[64];
static int pipe_ends[2];
static _Atomic int last_signal_value;

OPAQUE static uint64_t vigilant_mix(uint64_t value)
{
    return chain(value + salt[value % 64], 4);
}

OPAQUE static double vigilant_scale(double value)
{
    return value * 1.000001 + 0.25;
}

static void compute_once(void)
{
    uint64_t value = 1, expected = 1;
    double real = 1, expected_real = 1;

    for (int i = 0; i < 1000; i++) {
        value = vigilant_mix(value);
        expected = chain(expected + salt[expected % 64], 4);
        real = vigilant_scale(real);
        expected_real = expected_real * 1.000001 + 0.25;
    }
    require(value == expected && real == expected_real, "the calculation");
    rounds++;
}

static void *compute(void *unused)
{
    for (;;)
        compute_once();
    return unused;
}

static void *compute_briefly(void *unused)
{
    compute_once();
    return unused;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    require(info->si_value.sival_int == ++last_signal_value, "the order of signals");
}

static void *compute_under_signals(void *unused)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGRTMIN);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    return compute(unused);
}

static void *write_and_signal(void *unused)
{
    for (int number = 1;; number++) {
        pthread_t brief;

        require(usleep(500) == 0, "usleep");
        require(write(pipe_ends[1], &number, sizeof(number)) == sizeof(number), "write");
        require(sigqueue(getpid(), SIGRTMIN, (union sigval){number}) == 0, "sigqueue");
        require(pthread_create(&brief, NULL, compute_briefly, NULL) == 0 &&
                    pthread_join(brief, NULL) == 0,
                "a brief thread");
        require(number - last_signal_value < 10000, "the delivery of signals");
    }
    return unused;
}

static void *read_pipe(void *unused)
{
    for (int expected = 1, number;; expected++)
        require(read(pipe_ends[0], &number, sizeof(number)) == sizeof(number) && number == expected,
                "read");
    return unused;
}

static void start_threads(void)
{
    static void *(*const entries[])(void *) = {compute, compute_under_signals, write_and_signal,
                                               read_pipe};
    pthread_t thread;

    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    require(pipe(pipe_ends) == 0, "pipe");
    for (size_t i = 0; i < sizeof(entries) / sizeof(entries[0]); i++)
        require(pthread_create(&thread, NULL, entries[i], NULL) == 0, "pthread_create");
}

static void fork_child(void)
{
    pid_t child = fork();

    require(child >= 0, "fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        compute(NULL);
    }
    dprintf(STDOUT_FILENO, "child %d\n", child);
}

int main(int argc, char **argv)
{
    struct epoll_event event = {.events = EPOLLIN};
    struct signalfd_siginfo info = {0};
    int poller = epoll_create1(0), signal_fd;
    sigset_t signals;

    require(argc == 2, "usage: vigilant mixed|epoll|forking");
    for (size_t i = 0; i < sizeof(salt) / sizeof(salt[0]); i++)
        salt[i] = chain(i, 3);
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR1);
    signal_fd = signalfd(-1, &signals, 0);
    sigaddset(&signals, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    require(epoll_ctl(poller, EPOLL_CTL_ADD, signal_fd, &event) == 0, "epoll_ctl");
    if (strcmp(argv[1], "mixed") == 0)
        start_threads();
    dprintf(STDOUT_FILENO, "ready\n");

    while (info.ssi_signo != SIGTERM) {
        int ready = epoll_wait(poller, &event, 1, 20);

        require(ready >= 0, "epoll_wait");
        require(!ready || read(signal_fd, &info, sizeof(info)) == sizeof(info), "signalfd");
        if (ready && info.ssi_signo == SIGUSR1)
            fork_child();
        compute_once();
    }
    dprintf(STDOUT_FILENO, "rounds %" PRIu64 "\n", rounds);
    _exit(EXIT_SUCCESS);
}
