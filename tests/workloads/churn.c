/* Threads, processes or program files that come and go, each of which spins for 2 ms. */
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SPIN_NS 2000000

static long long thread_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((always_inline)) static inline void churn_inlined(void)
{
    for (volatile int i = 0; i < 50000; i++)
        continue;
}

__attribute__((noinline)) static void *churn_spin(void *result)
{
    for (long long end = thread_ns() + SPIN_NS; thread_ns() < end;)
        churn_inlined();
    return result;
}

static bool run_thread(void)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, churn_spin, NULL) == 0 && pthread_join(thread, NULL) == 0;
}

static bool run_process(const char *path)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        execl(path, path, "spin", NULL);
        _exit(1);
    }
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool copy_self(const char *path)
{
    int from = open("/proc/self/exe", O_RDONLY), to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
    ssize_t copied;

    while ((copied = sendfile(to, from, NULL, 1 << 20)) > 0)
        continue;
    close(from);
    close(to);
    return copied == 0;
}

/* Each has a file and a name of its own, in the working folder, and is deleted some turns later. */
static bool run_new_program(long number, long count)
{
    enum {
        TURNS = 50
    };
    char path[64];
    bool ran;

    snprintf(path, sizeof path, "./fresh-%ld", number);
    ran = copy_self(path) && run_process(path);
    for (long old = number - TURNS; old <= (number == count - 1 ? number : number - TURNS); old++) {
        snprintf(path, sizeof path, "./fresh-%ld", old);
        unlink(path);
    }
    return ran;
}

static bool run(const char *kind, long number, long count, const char *self)
{
    if (strcmp(kind, "steady") == 0)
        return churn_spin(&number) != NULL;
    if (strcmp(kind, "threads") == 0)
        return run_thread();
    if (strcmp(kind, "processes") == 0)
        return run_process(self);
    return strcmp(kind, "programs") == 0 && run_new_program(number, count);
}

static void *keep_spinning(void *count)
{
    for (long i = 0; i < *(long *)count; i++)
        churn_spin(NULL);
    return NULL;
}

static bool run_pair(long count)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, keep_spinning, &count) == 0 && !keep_spinning(&count) &&
           pthread_join(thread, NULL) == 0;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

    if (argc == 2 && strcmp(argv[1], "spin") == 0)
        return churn_spin(argv) != argv;
    if (count <= 0) {
        fputs("usage: churn steady|pair|threads|processes|programs COUNT\n", stderr);
        return 2;
    }
    if (strcmp(argv[1], "pair") == 0)
        return !run_pair(count);
    for (long i = 0; i < count; i++) {
        if (!run(argv[1], i, count, argv[0])) {
            perror(argv[1]);
            return 1;
        }
    }
    return 0;
}
