/* Unwinds at every instruction of a traced program, and inside our own signal handlers. */
#include "fixture.h"

#include <execinfo.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "arch/instruction.h"
#include "unwind/unwind.h"

#define MAX_DEPTH 1100
#define DEEP 1000
#define PAGE 4096

struct space {
    pid_t pid;
    struct binary_cache *cache;
    GArray *mappings;
};

static void space__read(struct space *space)
{
    g_clear_pointer(&space->mappings, g_array_unref);
    space->mappings = maps__read(space->pid, NULL);
    for (unsigned i = 0; i < space->mappings->len; i++)
        if (g_array_index(space->mappings, struct mapping, i).executable)
            maps__resolve(space->cache, space->pid,
                          &g_array_index(space->mappings, struct mapping, i));
}

static void space__clear(struct space *space)
{
    g_array_unref(space->mappings);
    binary_cache__free(space->cache);
}

static const struct mapping *mapping_at(const void *context, uint64_t address)
{
    const struct space *space = context;

    for (unsigned i = 0; i < space->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(space->mappings, struct mapping, i);

        if (mapping->executable && address >= mapping->start && address < mapping->end)
            return mapping;
    }
    return NULL;
}

static size_t read_memory(pid_t pid, uint64_t address, void *to, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)address, size};
    ssize_t got = process_vm_readv(pid, &local, 1, &remote, 1, 0);

    return MAX(got, 0);
}

static struct unwound_frame frames[MAX_DEPTH];
static size_t depth;

static enum unwind_end unwind(struct space *space, const struct registers *registers, size_t bytes,
                              size_t max)
{
    static uint8_t stack[32 * PAGE];
    struct unwind_input input = {registers, stack,      registers->value[REGISTER_SP] - RED_ZONE,
                                 0,         mapping_at, .context = space};

    input.stack_size = read_memory(space->pid, input.stack_address, stack, bytes);
    return unwind__stack(&input, frames, max, &depth);
}

static bool frame_is(const struct space *space, size_t index, uint64_t address)
{
    const struct mapping *mapping = mapping_at(space, address);

    return index < depth && mapping && frames[index].binary == mapping->binary &&
           frames[index].address == address - mapping->bias;
}

/* The truth for a traced thread: the calls that it was seen to make and has not left. */
struct thread {
    struct {
        uint64_t slot, return_address;
    } calls[64];
    size_t depth;
    uint64_t pending; /* the return address, if the last instruction was a call */
};

struct trace {
    struct space space;
    struct thread threads[2];
    unsigned steps, broken, wrong;
};

static void track_calls(struct thread *thread, pid_t tid, const struct user_regs_struct *now)
{
    struct instruction next;
    uint8_t code[16];

    while (thread->depth && thread->calls[thread->depth - 1].slot < now->rsp + !!thread->pending)
        thread->depth--;
    if (thread->pending) {
        assert_in_range(thread->depth, 0, G_N_ELEMENTS(thread->calls) - 1);
        thread->calls[thread->depth].slot = now->rsp;
        thread->calls[thread->depth++].return_address = thread->pending;
    }
    thread->pending = 0;
    if (instruction__decode(&next, code, read_memory(tid, now->rip, code, sizeof(code)), 0) &&
        next.flow == FLOW_CALL)
        thread->pending = now->rip + next.length;
}

static void check_step(struct trace *trace, pid_t tid)
{
    struct thread *thread = &trace->threads[tid != trace->space.pid];
    struct user_regs_struct now;
    enum unwind_end end;
    bool right = true;

    assert_int_equal(ptrace(PTRACE_GETREGS, tid, 0, &now), 0);
    struct registers registers = {{now.rax, now.rdx, now.rcx, now.rbx, now.rsi, now.rdi, now.rbp,
                                   now.rsp, now.r8, now.r9, now.r10, now.r11, now.r12, now.r13,
                                   now.r14, now.r15, now.rip}};
    if (!mapping_at(&trace->space, now.rip))
        space__read(&trace->space);
    track_calls(thread, tid, &now);
    end = unwind(&trace->space, &registers, 5 * PAGE, MAX_DEPTH);
    for (size_t i = 1; i <= thread->depth; i++)
        right &= frame_is(&trace->space, i, thread->calls[thread->depth - i].return_address);
    trace->steps++;
    trace->broken += end != UNWIND_WHOLE;
    trace->wrong += end == UNWIND_WHOLE && !right;
}

/* Steps from the program's mark, or from its very first instruction, until it exits. */
static struct trace step_through(const char *compiler, bool from_start, const char *argument)
{
    g_autofree char *path = fixture__build(compiler, "odd_frames.c");
    struct trace trace = {.space = {.pid = fork(), .cache = binary_cache__new()}};
    pid_t pid = trace.space.pid, tid = pid;
    int status;

    if (!pid) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execve(path, (char *[]){path, (char *)argument, NULL}, (char *[]){NULL});
        _exit(1);
    }
    waitpid(pid, &status, 0);
    ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
    if (!from_start) {
        ptrace(PTRACE_CONT, pid, 0, 0);
        waitpid(pid, &status, 0);
    }
    space__read(&trace.space);
    for (; tid != pid || WIFSTOPPED(status); tid = waitpid(-1, &status, __WALL)) {
        if (!WIFSTOPPED(status))
            continue;
        assert_true(WSTOPSIG(status) == SIGTRAP || WSTOPSIG(status) == SIGSTOP);
        check_step(&trace, tid);
        ptrace(PTRACE_SINGLESTEP, tid, 0, 0);
    }
    assert_int_equal(status, 0);
    space__clear(&trace.space);
    print_message("%s: %u steps, %u broken, %u wrong\n", compiler, trace.steps, trace.broken,
                  trace.wrong);
    assert_true(trace.steps > 1000);
    return trace;
}

/* For its last few instructions, longjmp's table says that it has already jumped. */
#define LONGJMP_STEPS 12

static void every_instruction_unwinds(void **state)
{
    static const char *const builds[] = {
        "gcc -O2 -Wl,-z,lazy",
        "gcc -O2 -fuse-ld=gold -no-pie -Wl,-z,now",
        "gcc -O2 -fcf-protection -Wl,-z,lazy,-z,ibtplt",
        "clang -O2 -fuse-ld=lld -Wl,-z,lazy",
        "gcc -O2 -static",
        "gcc -O2 -g -fno-asynchronous-unwind-tables",
        "clang -O0 -fno-asynchronous-unwind-tables -fno-unwind-tables",
        "clang -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables",
    };

    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
        struct trace trace = step_through(builds[i], i == 0, NULL);

        assert_int_equal(trace.broken, 0);
        assert_in_range(trace.wrong, 0, LONGJMP_STEPS);
    }
}

/* No table describes the stretch of swapcontext and setcontext that is between two stacks. */
#define SWITCH_STEPS 50

static void a_coroutine_is_a_root(void **state)
{
    (void)state;
    assert_in_range(step_through("gcc -O2 -Wl,-z,now", false, "coroutine").broken, 0, SWITCH_STEPS);
}

static struct space self;
static volatile bool interrupted;
static struct {
    enum unwind_end whole, short_copy, little_room;
    void *truth[MAX_DEPTH];
    int true_depth;
} seen;

/* It may allocate, because all that it interrupts is a spin loop. */
static void on_timer(int number)
{
    ucontext_t context;
    const greg_t *now = context.uc_mcontext.gregs;

    (void)number;
    getcontext(&context);
    struct registers registers = {{[X86_RBX] = now[REG_RBX],
                                   [X86_RBP] = now[REG_RBP],
                                   [X86_RSP] = now[REG_RSP],
                                   [X86_RIP] = now[REG_RIP]}};
    seen.true_depth = backtrace(seen.truth, MAX_DEPTH);
    seen.short_copy = unwind(&self, &registers, PAGE, MAX_DEPTH);
    seen.little_room = unwind(&self, &registers, 32 * PAGE, 10);
    seen.whole = unwind(&self, &registers, 32 * PAGE, MAX_DEPTH);
    interrupted = true;
}

__attribute__((noinline)) static void spin_at_depth(int levels)
{
    static const struct itimerval soon = {.it_value.tv_usec = 5000}; /* keeps the frames small */

    if (levels)
        spin_at_depth(levels - 1);
    else
        setitimer(ITIMER_VIRTUAL, &soon, NULL);
    while (!interrupted)
        continue;
}

static void a_deep_stack_under_a_signal_equals_backtrace(void **state)
{
    size_t skipped;

    (void)state;
    self = (struct space){.pid = getpid(), .cache = binary_cache__new()};
    space__read(&self);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    spin_at_depth(DEEP);

    assert_int_equal(seen.short_copy, UNWIND_OUT_OF_STACK);
    assert_int_equal(seen.little_room, UNWIND_TOO_DEEP);
    assert_int_equal(seen.whole, UNWIND_WHOLE);
    assert_in_range(depth, DEEP, seen.true_depth);
    skipped = seen.true_depth - depth; /* a sanitizer wraps backtrace in a frame of its own */
    assert_in_range(skipped, 0, 1);
    for (size_t i = 1; i < depth; i++) {
        assert_true(frame_is(&self, i, (uintptr_t)seen.truth[i + skipped]));
        assert_int_equal(frames[i].executing, i <= 2); /* the trampoline and the victim */
    }
    space__clear(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_unwinds),
        cmocka_unit_test(a_coroutine_is_a_root),
        cmocka_unit_test(a_deep_stack_under_a_signal_equals_backtrace),
    };

    return cmocka_run_group_tests(tests, fixture__set_up, fixture__tear_down);
}
