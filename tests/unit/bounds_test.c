/* The bounds on threads and stacks: memory stops growing, and every sample is still there. */
#include <malloc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */

#include "engine/sampler/bounds.h"

enum {
    DEPTH = 20,
    HOT_ADDRESS = 77,
    NO_SUCH_PID = 1 << 23, /* above the kernel's limit */
};

struct sums {
    uint64_t all, folded, hot, living, worker;
    double waited_ns;
};

static void add_up(const struct sampled_stack *stack, void *context)
{
    struct sums *sums = context;
    const struct location *leaf = stack->locations[0];

    sums->all += stack->samples;
    sums->waited_ns += stack->waited.ns;
    if (leaf->kind == LOCATION_NAMED) {
        assert_string_equal(location__frame(leaf)->name, FOLDED_FRAME);
        sums->folded += stack->samples;
    }
    if (leaf->address == HOT_ADDRESS && stack->depth == DEPTH)
        sums->hot += stack->samples;
    if (stack->thread->tid == getpid())
        sums->living += stack->samples;
    if (g_str_equal(stack->thread->name, "worker"))
        sums->worker += stack->samples;
}

static struct sums sums_of(const struct stacks *stacks)
{
    struct sums sums = {0};

    stacks__each(stacks, add_up, &sums);
    return sums;
}

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}

static void add_path(struct stacks *stacks, const struct sampled_thread *thread, uint32_t bits,
                     bool hot)
{
    struct location path[DEPTH];

    for (int i = 0; i < DEPTH; i++)
        path[i] = (struct location){NULL, hot ? HOT_ADDRESS : bits >> i & 1, LOCATION_CALLING};
    stacks__add(stacks, thread, 0, true, path, DEPTH);
}

static void fifty_thousand_paths_stay_whole(G_GNUC_UNUSED void **state)
{
    const struct sampled_thread thread = {.pid = 1, .tid = 1, .process_name = "", .name = ""};
    struct bounds bounds = DEFAULT_BOUNDS;
    struct stacks *stacks = stacks__new();

    /* They differ in their outer frames, so they share little. */
    for (uint32_t number = 0; number < 50000; number++)
        add_path(stacks, &thread, number << 4, false);
    assert_int_equal(bounds__fold_stacks(&bounds, stacks), 0);
    assert_int_equal(stacks__size(stacks).stacks, 50000);
    stacks__free(stacks);
}

static void rare_stacks_fold_and_are_counted(G_GNUC_UNUSED void **state)
{
    const struct sampled_thread thread = {.pid = 1, .tid = 1, .process_name = "", .name = ""};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct bounds bounds = {.stacks = 2000, .frames = 8000};
    struct stacks *stacks = stacks__new();
    struct sums sums, recent = {0};
    uint64_t folded = 0;

    stacks__add_wait(stacks, &thread, ACTIVITY_BLOCKED, (struct waited){.ns = 5, .count = 1}, true,
                     &(struct location){NULL, 3, LOCATION_CALLING}, 1);
    for (unsigned i = 1; i <= 40000; i++) {
        add_path(stacks, &thread, g_rand_int(random), i % 2);
        if (i % 500)
            continue;
        folded += bounds__fold_stacks(&bounds, stacks);
        assert_in_range(stacks__size(stacks).stacks, 1, 2000);
        assert_in_range(stacks__size(stacks).frames, 1, 8000);
    }
    sums = sums_of(stacks);
    stacks__each_recent(stacks, add_up, &recent);
    assert_int_equal(sums.all, 40000);
    assert_int_equal(recent.all, 40000);
    assert_int_equal(sums.hot, 20000);
    assert_int_equal(sums.waited_ns, 5);
    assert_int_equal(sums.folded, folded);
    assert_in_range(folded, 18000, 20000);
    stacks__free(stacks);
}

/* Every other process is a worker. The rest have names of their own. */
static void add_exited_process(struct stacks *stacks, unsigned number)
{
    g_autofree char *name = number % 2 ? g_strdup("worker") : g_strdup_printf("job-%u", number);
    struct sampled_thread thread = {.process_name = name, .name = name};

    thread.pid = thread.tid = NO_SUCH_PID + number;
    add_path(stacks, &thread, number % 4, false);
    if (number % 2)
        add_path(stacks, &thread, 0, true);
}

static void ten_times_the_threads_need_no_more_memory(G_GNUC_UNUSED void **state)
{
    enum {
        SHORT_RUN = 4000,
        LONG_RUN = 10 * SHORT_RUN
    };
    const struct sampled_thread living = {
        .pid = getpid(), .tid = getpid(), .process_name = "worker", .name = "main"};
    size_t before = heap_bytes(), peak = 0, short_peak = 0;
    struct bounds bounds = DEFAULT_BOUNDS;
    struct stacks *stacks = stacks__new();
    struct sums sums;

    add_path(stacks, &living, 0, false);
    for (unsigned i = 1; i <= LONG_RUN; i++) {
        add_exited_process(stacks, i);
        if (i % 100)
            continue;
        peak = MAX(peak, heap_bytes() - before);
        if (i == SHORT_RUN)
            short_peak = peak;
        bounds__merge_threads(&bounds, stacks);
    }
    /* Hash tables grow in steps. Keeping a thread takes some 200 bytes. */
    assert_in_range(peak - short_peak, 0, 4 * (LONG_RUN - SHORT_RUN));
    sums = sums_of(stacks);
    assert_int_equal(sums.all, 1 + LONG_RUN * 3 / 2);
    assert_int_equal(sums.worker, LONG_RUN);
    assert_int_equal(sums.living, 1);
    stacks__free(stacks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fifty_thousand_paths_stay_whole),
        cmocka_unit_test(rare_stacks_fold_and_are_counted),
        cmocka_unit_test(ten_times_the_threads_need_no_more_memory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
