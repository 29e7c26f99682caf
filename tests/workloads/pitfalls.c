/* Things that trip profilers up: `pitfalls MODE [ARGUMENT...]`. The modes are listed at the end. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include "spin.h"

enum {
    MILLISECONDS = 200,
    CALLS = 10000,
    PATH_DEPTH = 16,
    PATHS = 50000,
};

static char **arguments;
static volatile uint64_t sink;

OPAQUE static void spin(void)
{
    spin_for(MILLISECONDS);
}

/* Under whatever name objcopy gives it. */
OPAQUE static void renamed(void)
{
    spin_for(MILLISECONDS);
}

OPAQUE static void run_renamed(void)
{
    if (arguments[0])
        prctl(PR_SET_NAME, arguments[0]);
    renamed();
    KEEP_FRAME();
}

OPAQUE static void odd_aliased(void)
{
    sink = chain(sink, 3);
}

OPAQUE static void odd_chosen(void)
{
    sink = chain(sink, 4);
}

__attribute__((used)) static void (*choose(void))(void)
{
    return odd_chosen;
}

void odd_alias(void) __attribute__((alias("odd_aliased")));
void odd_indirect(void) __attribute__((ifunc("choose")));
void odd_sizeless(void);
__asm__(".text\n.type odd_sizeless, @function\nodd_sizeless:\n"
        "mov $1, %eax\nadd $1, %eax\nret\n.p2align 4");

/* gcc makes a copy for the constant. */
__attribute__((noinline)) static void odd_cloned(uint64_t links)
{
    sink = chain(sink, links);
}

static void call_odd_symbols(void)
{
    for (int i = 0; i < CALLS; i++) {
        odd_aliased();
        odd_alias();
        odd_indirect();
        odd_sizeless();
        odd_cloned(5);
    }
}

static void load_in_turn(void)
{
    for (char **path = arguments; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        void (*enter)(long) = library ? dlsym(library, "enter") : NULL;

        if (!enter)
            abort();
        enter(MILLISECONDS / 4);
        dlclose(library);
    }
}

static void left(unsigned path, int depth);
static void right(unsigned path, int depth);

/* Takes long enough for a sample at 20,000 Hz. */
static inline __attribute__((always_inline)) void turn(unsigned path, int depth)
{
    if (depth)
        (path & 1 ? right : left)(path / 2, depth - 1);
    else
        chain(1, 60000);
    KEEP_FRAME();
}

OPAQUE static void left(unsigned path, int depth)
{
    turn(path, depth);
}

OPAQUE static void right(unsigned path, int depth)
{
    turn(path, depth);
}

static void take_many_paths(void)
{
    for (unsigned path = 0; path < PATHS; path++)
        left(path, PATH_DEPTH);
}

OPAQUE static void handler(int number)
{
    sink = chain(number, 100000);
}

OPAQUE static void counted(void)
{
    sink++;
    sink++;
}

OPAQUE static void interrupted(void)
{
    for (long end = used_milliseconds() + 2L * MILLISECONDS; used_milliseconds() < end;)
        for (int i = 0; i < 100000; i++)
            counted();
}

static void take_signals(void)
{
    static char other_stack[1 << 16];
    const struct itimerval often = {{.tv_usec = 370}, {.tv_usec = 370}}, never = {0};
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};

    if (arguments[0])
        sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL);
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &often, NULL);
    interrupted();
    setitimer(ITIMER_REAL, &never, NULL);
}

OPAQUE __attribute__((noreturn)) static void last_words(void)
{
    spin();
    exit(0);
}

OPAQUE static void never_returns(void)
{
    last_words();
}

OPAQUE static void realigned(void)
{
    _Alignas(128) char aligned[128];
    char variable[sink + 1];

    __asm__ volatile("" ::"r"(aligned), "r"(variable) : "memory");
    spin();
    KEEP_FRAME();
}

OPAQUE static void calls_realigned(void)
{
    realigned();
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        {"renamed", run_renamed},                                   /* [THREAD_NAME] */
        {"symbols", call_odd_symbols}, {"libraries", load_in_turn}, /* LIBRARY... */
        {"paths", take_many_paths},    {"signals", take_signals},   /* [on-another-stack] */
        {"noreturn", never_returns},   {"realigned", calls_realigned},
    };

    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    }
    fputs("usage: pitfalls MODE [ARGUMENT...]\n", stderr);
    return 2;
}
