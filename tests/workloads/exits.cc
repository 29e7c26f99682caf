/*
 * Leaves probed() in ways other than by returning: `exits longjmp|exception|coroutine CALLS`.
 * It prints a result that depends on every call having ended in the right place.
 */
#include <cinttypes>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ucontext.h>

#include "chain.h"

namespace
{

constexpr int coroutine_count = 3;
constexpr size_t coroutine_stack_size = 65536;
constexpr uint64_t links = 2000;

uint64_t result = 1;
uint64_t calls;
uint64_t wanted_calls;
jmp_buf landing;
ucontext_t scheduler;
ucontext_t coroutines[coroutine_count];
int current;

void record(uint64_t event)
{
    result = chain(result + event, 1);
}

} // namespace

/* Every third call returns in the ordinary way. */
extern "C" OPAQUE void probed(void (*leave)())
{
    result = chain(result, links);
    if (++calls % 3 != 0)
        leave();
    record(1);
}

namespace
{

void jump()
{
    longjmp(landing, 1);
}

void run_longjmp()
{
    while (calls < wanted_calls) {
        if (setjmp(landing) == 0)
            probed(jump);
        else
            record(2);
    }
}

void run_exception()
{
    while (calls < wanted_calls) {
        try {
            probed([] { throw uint64_t{calls}; });
        } catch (uint64_t thrown) {
            record(thrown);
        }
    }
}

void coroutine()
{
    while (calls < wanted_calls) {
        probed([] { swapcontext(&coroutines[current], &scheduler); });
        record(current);
    }
}

/* Several calls are open at once, each on its own stack, and they end in the order they began. */
void run_coroutines()
{
    static char stacks[coroutine_count][coroutine_stack_size];

    for (current = 0; current < coroutine_count; current++) {
        getcontext(&coroutines[current]);
        coroutines[current].uc_stack.ss_sp = stacks[current];
        coroutines[current].uc_stack.ss_size = coroutine_stack_size;
        coroutines[current].uc_link = &scheduler;
        makecontext(&coroutines[current], coroutine, 0);
    }
    for (current = 0; calls < wanted_calls; current = (current + 1) % coroutine_count)
        swapcontext(&scheduler, &coroutines[current]);
}

} // namespace

int main(int argc, char **argv)
{
    const char *mode = argc == 3 ? argv[1] : "";

    wanted_calls = strtoull(argv[argc - 1], nullptr, 10);
    if (strcmp(mode, "longjmp") == 0) {
        run_longjmp();
    } else if (strcmp(mode, "exception") == 0) {
        run_exception();
    } else if (strcmp(mode, "coroutine") == 0) {
        run_coroutines();
    } else {
        fputs("usage: exits longjmp|exception|coroutine CALLS\n", stderr);
        return 2;
    }
    printf("calls %" PRIu64 "\nresult %" PRIu64 "\n", calls, result);
    return 0;
}
