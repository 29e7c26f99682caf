/*
 * Spreads calls of counted_call() over threads and processes: `follow MODE CALLS`.
 *
 * Each thread or process that takes part makes CALLS calls and prints "calls CALLS", so the true
 * count is the sum of those lines. The mode dlopen calls plugin_call() instead.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "chain.h"
#include "require.h"

#define SELF "/proc/self/exe"

enum {
    WAVES = 3,
    THREADS = 4,
};

static uint64_t calls;
static char *alone_command[] = {"follow", "alone", NULL, NULL};

OPAQUE static uint64_t counted_call(uint64_t value)
{
    return chain(value, 20);
}

static void make_calls(uint64_t (*function)(uint64_t), uint64_t made_already)
{
    uint64_t value = 1;

    for (uint64_t i = made_already; i < calls; i++)
        value = function(value);
    require(value == chain(1, 20 * (calls - made_already)), "the calculation");
    dprintf(STDOUT_FILENO, "calls %" PRIu64 "\n", calls);
}

static void run_alone(void)
{
    make_calls(counted_call, 0);
}

static void *thread_entry(void *unused)
{
    run_alone();
    return unused;
}

/* Later waves reuse the stacks and thread-local memory of threads that have ended. */
static void run_threads(void)
{
    pthread_t threads[THREADS];

    for (int wave = 0; wave < WAVES; wave++) {
        for (int i = 0; i < THREADS; i++)
            require(pthread_create(&threads[i], NULL, thread_entry, NULL) == 0, "pthread_create");
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
}

/* The parent's calls overlap the child's. */
static void run_beside(pid_t child)
{
    int status = 0;

    require(child > 0, "starting a child");
    run_alone();
    require(waitpid(child, &status, 0) == child && status == 0, "the child");
}

/* The child inherits the counts so far, and must not report them again. */
static void run_fork(void)
{
    run_alone();

    pid_t child = fork();
    if (child == 0) {
        run_alone();
        _exit(0);
    }
    run_beside(child);
}

static void run_vfork(void)
{
    run_alone();

    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is under test
    if (child == 0) {
        execv(SELF, alone_command);
        _exit(EXIT_FAILURE);
    }
    run_beside(child);
}

static void run_spawn(void)
{
    pid_t child = 0;

    run_alone();
    require(posix_spawn(&child, SELF, NULL, NULL, alone_command, environ) == 0, "posix_spawn");
    run_beside(child);
}

static void run_exec(void)
{
    run_alone();
    execv(SELF, alone_command);
    require(0, "execv");
}

static void run_dlopen(void)
{
    for (int wave = 0; wave < WAVES; wave++) {
        void *plugin = dlopen("libplugin.so", RTLD_NOW);

        require(plugin != NULL, "dlopen");
        make_calls((uint64_t(*)(uint64_t))dlsym(plugin, "plugin_call"), 1);
        require(dlclose(plugin) == 0, "dlclose");
    }
}

int main(int argc, char **argv)
{
    static const struct mode {
        const char *name;
        void (*run)(void);
    } modes[] = {
        {"alone", run_alone},   {"threads", run_threads},
        {"fork", run_fork},     {"vfork", run_vfork},
        {"spawn", run_spawn},   {"exec", run_exec},
        {"dlopen", run_dlopen}, {0},
    };

    calls = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
    for (const struct mode *mode = modes; calls && mode->name; mode++) {
        if (strcmp(mode->name, argv[1]) == 0) {
            alone_command[2] = argv[2];
            mode->run();
            return 0;
        }
    }
    fputs("usage: follow alone|threads|fork|vfork|spawn|exec|dlopen CALLS\n", stderr);
    return 2;
}
