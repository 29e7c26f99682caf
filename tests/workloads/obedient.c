/*
 * Does what each line of standard input says, and then prints "done".
 *
 *   work, thread, fork   CALLS calls of obedient_call(): here, in a new thread, or in a child
 *   library              CALLS calls of plugin_call(), from dlopen
 *   spawn                runs /bin/true
 *   exec [PROGRAM]       becomes that program, or this one again, which prints the "done"
 *   retire               the main thread exits, and another takes the orders
 *   deep                 works under 100 KB of stack
 *   sparse               works under 40 KB of stack that is never touched
 *   quit
 *
 * Each set of calls prints "calls CALLS", and the CPU time that it took as "ns NANOSECONDS".
 */
#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "chain.h"
#include "require.h"

enum {
    CALLS = 1000,
    LINKS = 200000,
    DEEP_BYTES = 100000,
    SPARSE_BYTES = 40000,
};

static long cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

OPAQUE static uint64_t obedient_call(uint64_t value)
{
    CHEAP_TO_PROBE();
    return chain(value, LINKS);
}

OPAQUE static void make_calls(uint64_t (*function)(uint64_t), int made_already)
{
    long start = cpu_ns();

    for (int i = made_already; i < CALLS; i++)
        function(i);
    dprintf(STDOUT_FILENO, "calls %d\nns %ld\n", CALLS, cpu_ns() - start);
}

OPAQUE static void *work(void *unused)
{
    make_calls(obedient_call, 0);
    KEEP_FRAME();
    return unused;
}

OPAQUE static void work_deep(void)
{
    char filler[DEEP_BYTES];

    memset(filler, 1, sizeof filler);
    __asm__ volatile("" : : "r"(filler) : "memory");
    work(NULL);
    KEEP_FRAME();
}

OPAQUE static void work_sparse(void)
{
    char filler[SPARSE_BYTES];

    __asm__ volatile("" : : "r"(filler) : "memory");
    work(NULL);
    KEEP_FRAME();
}

static void await(pid_t child)
{
    int status = 0;

    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the child");
}

static void work_in_child(void)
{
    pid_t child = fork();

    if (child == 0) {
        work(NULL);
        _exit(0);
    }
    await(child);
}

static void work_in_library(void)
{
    void *plugin = dlopen("libplugin.so", RTLD_NOW);

    require(plugin != NULL, "dlopen");
    make_calls((uint64_t(*)(uint64_t))dlsym(plugin, "plugin_call"), 1);
}

static void *obey(void *unused);

static void carry_out(char *order)
{
    pthread_t thread;
    pid_t child = 0;

    if (strcmp(order, "work") == 0) {
        work(NULL);
    } else if (strcmp(order, "deep") == 0) {
        work_deep();
    } else if (strcmp(order, "sparse") == 0) {
        work_sparse();
    } else if (strcmp(order, "thread") == 0) {
        require(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL), order);
    } else if (strcmp(order, "fork") == 0) {
        work_in_child();
    } else if (strcmp(order, "library") == 0) {
        work_in_library();
    } else if (strcmp(order, "spawn") == 0) {
        posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ);
        await(child);
    } else if (strncmp(order, "exec", 4) == 0) {
        require(execl(order[4] ? order + 5 : "/proc/self/exe", "obedient", NULL) == 0, order);
    } else if (strcmp(order, "retire") == 0) {
        require(!pthread_create(&thread, NULL, obey, NULL), order);
        pthread_exit(NULL);
    } else {
        require(strcmp(order, "quit") == 0, order);
        exit(0);
    }
}

static void *obey(void *unused)
{
    char line[4096];

    while (dprintf(STDOUT_FILENO, "done\n") > 0 && fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        carry_out(line);
    }
    return unused;
}

int main(void)
{
    setvbuf(stdin, NULL, _IONBF, 0); /* the orders after an exec are for the next program */
    obey(NULL);
    return 0;
}
