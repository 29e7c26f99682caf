/*
 * Causes known events, and prints what the kernel's own accounting made of them.
 *   events faults PAGES | switches NAPS | spin MILLISECONDS [THREAD_NAME] | crowd PROCESSES
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define FRAME static __attribute__((noinline))

FRAME int touch_pages(long pages)
{
    size_t size = pages * getpagesize();
    volatile char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return 1;
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += getpagesize())
        memory[at] = 1;
    return 0;
}

FRAME int take_naps(long naps)
{
    while (naps-- > 0)
        usleep(200);
    return 0;
}

FRAME int spin_for(long milliseconds)
{
    while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
        for (volatile int i = 0; i < 50000; i++)
            continue;
    return 0;
}

static void *spin_as_named(void *arguments)
{
    char **words = arguments;

    prctl(PR_SET_NAME, words[3]);
    spin_for(strtol(words[2], NULL, 10));
    return NULL;
}

static int spin_in_thread(char **words)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, spin_as_named, words) || pthread_join(thread, NULL);
}

/* The children sleep until their parent is gone. */
static int gather_crowd(long processes)
{
    while (processes-- > 0) {
        pid_t child = fork();

        if (child < 0)
            return 1;
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            return pause();
        }
    }
    puts("ready");
    fflush(stdout);
    return pause();
}

static int run(int count, char **words)
{
    long amount = strtol(words[2], NULL, 10);

    if (strcmp(words[1], "faults") == 0)
        return touch_pages(amount);
    if (strcmp(words[1], "switches") == 0)
        return take_naps(amount);
    if (strcmp(words[1], "crowd") == 0)
        return gather_crowd(amount);
    return count > 3 ? spin_in_thread(words) : spin_for(amount);
}

int main(int count, char **words)
{
    struct rusage before, after;

    if (count < 3 || getrusage(RUSAGE_SELF, &before) != 0 || run(count, words) != 0 ||
        getrusage(RUSAGE_SELF, &after) != 0)
        return 1;
    printf("faults %ld\n", after.ru_minflt + after.ru_majflt - before.ru_minflt - before.ru_majflt);
    printf("faults_ever %ld\n", after.ru_minflt + after.ru_majflt);
    printf("switches %ld\n", after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw);
    return 0;
}
