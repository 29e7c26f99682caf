/* Awkward things for a sampler to meet: `sampled MODE [ARGUMENT...]`. The modes are at the end. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "chain.h"

enum {
    SPIN_MS = 60,
    SHORT_MS = 5,
    CHILDREN = 20,
    FRAME_PADDING = 48,
    KB = 1024,
};

static char **arguments;

static void require(int holds)
{
    if (!holds)
        abort();
}

static long used_ms(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

#define FOR_MS(milliseconds) for (long end = used_ms() + (milliseconds); used_ms() < end;)

OPAQUE static void spin(long milliseconds)
{
    FOR_MS(milliseconds)
    {
        chain(1, 100000);
    }
}

/* Defines a function that shows on the stack for this long. */
#define MARK(name, milliseconds)                                                                   \
    OPAQUE static void name(void)                                                                  \
    {                                                                                              \
        spin(milliseconds);                                                                        \
        KEEP_FRAME();                                                                              \
    }

MARK(plain, SPIN_MS)
MARK(brief, SHORT_MS)
MARK(in_fork, SHORT_MS)
MARK(in_early_thread, SPIN_MS)
MARK(in_late_thread, SPIN_MS)
MARK(in_coroutine, SPIN_MS)

OPAQUE static void descend(long frames)
{
    char padding[FRAME_PADDING];

    if (frames > 1)
        descend(frames - 1);
    else
        spin(2L * SPIN_MS);
    __asm__ volatile("" : "=m"(padding));
}

static void deep(void)
{
    descend(strtol(arguments[2], NULL, 10));
}

/* The pages of the array are never touched, so they are absent in the middle of the stack. */
OPAQUE static void hole(void)
{
    char untouched[200 * KB];

    plain();
    __asm__ volatile("" : "=m"(untouched));
}

static void coroutine(void)
{
    static ucontext_t caller, callee;
    static char stack[64 * KB];

    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, in_coroutine, 0);
    swapcontext(&caller, &callee);
}

static void run_child(int then_exec)
{
    pid_t child = fork();

    if (child == 0) {
        in_fork();
        if (then_exec)
            execl(arguments[0], "sampled", "brief", NULL);
        _exit(0);
    }
    require(waitpid(child, NULL, 0) == child);
}

static void children(void)
{
    for (int i = 0; i < CHILDREN; i++)
        run_child(1);
}

static void nested(void)
{
    require(unshare(CLONE_NEWPID) == 0);
    run_child(1);
}

/* Says that it is ready, and waits for the end of its input. */
static void wait_for_start(void)
{
    char byte;

    require(write(STDOUT_FILENO, "", 1) == 1 && read(STDIN_FILENO, &byte, 1) == 0);
}

static void call_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    uint64_t (*call)(uint64_t) = library ? dlsym(library, "plugin_call") : NULL;

    require(call != NULL);
    FOR_MS(SPIN_MS)
    {
        for (int i = 0; i < 10000; i++)
            call(i);
    }
    dlclose(library);
}

OPAQUE static void first_library(void)
{
    call_library(arguments[2]);
    KEEP_FRAME();
}

OPAQUE static void second_library(void)
{
    call_library(arguments[3]);
    KEEP_FRAME();
}

static void libraries(void)
{
    first_library();
    second_library();
}

static void *late_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "late");
    in_late_thread();
    first_library();
    return unused;
}

static void *early_thread(void *main_thread)
{
    pthread_t late;

    pthread_join((pthread_t)main_thread, NULL);
    wait_for_start();
    require(pthread_create(&late, NULL, late_thread, NULL) == 0);
    in_early_thread();
    run_child(0);
    pthread_join(late, NULL);
    return NULL;
}

/* Its main thread is gone by the time that it is ready. */
static void service(void)
{
    pthread_t early;

    require(pthread_create(&early, NULL, early_thread, (void *)pthread_self()) == 0);
    pthread_exit(NULL);
}

/* Maps more code than any buffer has room to report, and then a library. */
static void storm(void)
{
    for (int i = 0; i < 20000; i++)
        munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    require(dlopen(arguments[2], RTLD_NOW) != NULL);
    wait_for_start();
}

static void system_calls(void)
{
    static char buffer[256 * KB];
    int zeros = open("/dev/zero", O_RDONLY);

    FOR_MS(SPIN_MS)
    {
        require(read(zeros, buffer, sizeof buffer) > 0);
    }
}

/* The kernel takes many milliseconds to free this at the exit. */
static void heavy_exit(void)
{
    size_t size = 128UL * KB * KB;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(memory != MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    memset(memory, 1, size);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        {"plain", plain},   {"brief", brief},         {"deep", deep},
        {"hole", hole},     {"coroutine", coroutine}, {"children", children},
        {"nested", nested}, {"libraries", libraries}, {"service", service},
        {"storm", storm},   {"calls", system_calls},  {"heavy-exit", heavy_exit},
    };

    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    }
    return 2;
}
