/* Drives the sampling engine on children whose stacks are known. Needs root. */
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */

#include "base/system.h"
#include "engine/perf_event.h"
#include "engine/sampler/sampler.h"
#include "workload.h"

#define FREQUENCY 999

static struct {
    struct sampler *sampler;
    struct binary_cache *binaries;
    char *program, *plugin;
    enum sample_verdict verdict;
    uint64_t judged, in_system_call, in_uprobe, plugins_mapped;
    pid_t child;
    int input, output; /* the child's */
} run;

static enum sample_verdict judge(G_GNUC_UNUSED void *context, const struct process *process,
                                 struct sample *sample)
{
    assert_int_equal(process__pid(process), sample->pid);
    run.judged++;
    run.in_system_call += sample->in_system_call;
    run.in_uprobe += sample->in_uprobe;
    return run.verdict;
}

static void on_code(G_GNUC_UNUSED void *context, G_GNUC_UNUSED pid_t pid,
                    const struct mapping *mapping)
{
    run.plugins_mapped += binary__symbol_named(mapping->binary, "plugin_call") != NULL;
}

static int set_up(G_GNUC_UNUSED void **state)
{
    struct sampler_options options = {.frequency = FREQUENCY, .judge = judge, .on_code = on_code};
    g_autoptr(GError) error = NULL;

    memset(&run, 0, sizeof run);
    run.program = workload__path("sampled");
    run.plugin = workload__path("libplugin.so");
    options.binaries = run.binaries = binary_cache__new();
    run.sampler = sampler__new(&options, &error);
    if (error)
        print_error("%s\n", error->message);
    return run.sampler ? 0 : -1;
}

static int tear_down(G_GNUC_UNUSED void **state)
{
    sampler__free(run.sampler);
    binary_cache__free(run.binaries);
    g_free(run.program);
    g_free(run.plugin);
    return 0;
}

static G_GNUC_NO_INLINE void before_exec(void)
{
    for (uint64_t end = system__now_ns() + 10 * NS_PER_MS; system__now_ns() < end;)
        continue;
}

/* Forks a child, which runs the workload once it has read one byte. */
static void fork_child(const char *mode, const char *first, const char *second)
{
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    char byte;

    assert_int_equal(pipe2(input, O_CLOEXEC) | pipe2(output, O_CLOEXEC), 0);
    run.child = fork();
    if (run.child == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        close(input[1]);
        if (read(STDIN_FILENO, &byte, 1) == 1) {
            before_exec();
            execl(run.program, run.program, mode, first, second, NULL);
        }
        _exit(127);
    }
    close(input[0]);
    close(output[1]);
    run.input = input[1];
    run.output = output[0];
}

static void release_child(void)
{
    assert_int_equal(write(run.input, "", 1), 1);
}

static void wait_until_ready(void)
{
    char byte;

    assert_int_equal(read(run.output, &byte, 1), 1);
}

static void follow(const char *mode, const char *first, const char *second)
{
    fork_child(mode, first, second);
    assert_true(sampler__follow(run.sampler, run.child, NULL));
    release_child();
}

/* With WNOHANG the sampler runs meanwhile. With 0 it reads nothing until the child is gone. */
static void wait_for_child(int flags)
{
    int status = -1;

    close(run.input);
    while (waitpid(run.child, &status, flags) == 0)
        g_main_context_iteration(NULL, true);
    close(run.output);
    assert_int_equal(status, 0);
}

static struct sample_counts finish(int flags)
{
    wait_for_child(flags);
    sampler__stop(run.sampler);
    return sampler__counts(run.sampler);
}

/* Selects samples. A field that is zero selects all. */
struct query {
    const char *function, *caller, *binary, *thread;
    unsigned times; /* that `function` is on the stack */
    bool whole;
    pid_t pid;
    uint64_t samples;
};

static unsigned occurrences(const struct sampled_stack *stack, const char *name, const char *path)
{
    unsigned found = 0;

    for (size_t i = 0; i < stack->depth; i++) {
        const struct location *at = stack->locations[i];
        const struct symbol *symbol = NULL;

        if (at->kind == LOCATION_KERNEL)
            found += g_strcmp0(sampler__kernel_name(run.sampler, at->address), name) == 0;
        else if (at->binary && (!path || g_str_has_suffix(binary__path(at->binary), path)))
            symbol = binary__function_at(at->binary, at->address - (at->kind == LOCATION_CALLING));
        found += symbol && g_str_equal(symbol->name, name);
    }
    return found;
}

static void match(const struct sampled_stack *stack, void *context)
{
    struct query *query = context;
    unsigned times = query->function ? occurrences(stack, query->function, query->binary) : 1;

    if (times && (!query->times || times == query->times) &&
        (!query->caller || occurrences(stack, query->caller, NULL)) &&
        (!query->thread || g_str_equal(stack->thread->name, query->thread)) &&
        (!query->whole || stack->whole) && (!query->pid || stack->thread->pid == query->pid))
        query->samples += stack->samples;
}

static uint64_t count(struct query query)
{
    stacks__each(sampler__stacks(run.sampler), match, &query);
    return query.samples;
}

#define SAMPLES(...) count((struct query){__VA_ARGS__})

/* The function was sampled, and always with a whole stack. */
static void assert_seen(const char *function)
{
    if (!SAMPLES(.function = function))
        print_error("no sample in %s\n", function);
    assert_int_not_equal(SAMPLES(.function = function), 0);
    assert_int_equal(SAMPLES(.function = function, .whole = true), SAMPLES(.function = function));
}

static void follows_from_the_exec_and_no_other_process(G_GNUC_UNUSED void **state)
{
    struct sample_counts counts;

    fork_child("plain", NULL, NULL);
    release_child();
    wait_for_child(WNOHANG);
    follow("plain", NULL, NULL);
    before_exec();
    counts = finish(WNOHANG);
    assert_seen("plain");
    assert_int_equal(SAMPLES(.pid = run.child, .thread = "sampled"), counts.kept);
    assert_int_equal(counts.kept, run.judged);
    assert_int_equal(counts.cut + counts.lost + counts.lost_events + run.in_uprobe, 0);
    assert_in_range(sampler__period_ns(run.sampler), 1, NS_PER_SECOND / FREQUENCY - 1);
}

static void deep_stacks_are_whole(G_GNUC_UNUSED void **state)
{
    follow("deep", "3000", NULL);
    assert_int_equal(finish(WNOHANG).cut, 0);
    assert_seen("spin");
    assert_int_equal(SAMPLES(.function = "descend", .times = 3000, .caller = "spin"),
                     SAMPLES(.function = "spin", .caller = "_start"));
}

static void deeper_stacks_are_counted_as_cut(G_GNUC_UNUSED void **state)
{
    struct sample_counts counts;

    follow("deep", "20000", NULL);
    counts = finish(WNOHANG);
    assert_int_not_equal(counts.cut, 0);
    assert_in_range(SAMPLES(.function = "spin"), 0, counts.cut);
    assert_int_equal(SAMPLES(.function = "spin", .whole = true), 0);
}

static void absent_pages_do_not_end_a_stack(G_GNUC_UNUSED void **state)
{
    follow("hole", NULL, NULL);
    finish(WNOHANG);
    assert_seen("plain");
}

static void a_coroutine_has_its_own_stack(G_GNUC_UNUSED void **state)
{
    follow("coroutine", NULL, NULL);
    finish(WNOHANG);
    assert_seen("in_coroutine");
}

static void children_that_are_long_gone_have_names(G_GNUC_UNUSED void **state)
{
    follow("children", NULL, NULL);
    finish(0);
    assert_seen("in_fork");
    assert_seen("brief");
    assert_int_equal(SAMPLES(.function = "spin", .pid = run.child), 0);
}

static void a_nested_pid_namespace_is_followed(G_GNUC_UNUSED void **state)
{
    follow("nested", NULL, NULL);
    finish(0);
    assert_seen("brief");
    assert_int_equal(SAMPLES(.pid = 1), 0);
}

static uint64_t plugin_samples(const char *caller, const char *binary)
{
    return SAMPLES(.function = "plugin_call", .caller = caller, .binary = binary);
}

static void a_library_in_the_place_of_another_has_its_own_name(G_GNUC_UNUSED void **state)
{
    g_autofree char *copy = NULL;
    g_autofree char *bytes = NULL;
    AUTO_CLOSE int fd = g_file_open_tmp("XXXXXX-copy.so", &copy, NULL);
    gsize size;

    assert_true(g_file_get_contents(run.plugin, &bytes, &size, NULL));
    assert_int_equal(write(fd, bytes, size), size);
    follow("libraries", run.plugin, copy);
    finish(0);
    unlink(copy);
    assert_int_equal(run.plugins_mapped, 2);
    assert_in_range(plugin_samples("first_library", "libplugin.so"), 1, UINT32_MAX);
    assert_in_range(plugin_samples("second_library", "-copy.so"), 1, UINT32_MAX);
    assert_int_equal(plugin_samples("first_library", "-copy.so"), 0);
    assert_int_equal(plugin_samples("second_library", "libplugin.so"), 0);
}

static void watches_every_thread_but_no_child(G_GNUC_UNUSED void **state)
{
    uint64_t kept;

    fork_child("service", run.plugin, NULL);
    release_child();
    wait_until_ready();
    assert_true(sampler__watch(run.sampler, run.child, false, NULL));
    kept = finish(WNOHANG).kept;
    assert_seen("in_early_thread");
    assert_seen("plugin_call");
    assert_seen("in_late_thread");
    assert_int_equal(SAMPLES(.function = "in_late_thread", .thread = "late"),
                     SAMPLES(.function = "in_late_thread"));
    assert_int_equal(SAMPLES(.pid = run.child), kept);
    assert_int_equal(run.plugins_mapped, 1);
}

static void a_full_ring_is_counted(G_GNUC_UNUSED void **state)
{
    for (int i = 0; i < 20 && !sampler__counts(run.sampler).lost; i++) {
        follow("deep", "3000", NULL);
        wait_for_child(0);
    }
    sampler__stop(run.sampler);
    assert_int_not_equal(sampler__counts(run.sampler).lost, 0);
    assert_seen("spin");
}

static void lost_mappings_are_counted_and_found_again(G_GNUC_UNUSED void **state)
{
    follow("storm", run.plugin, NULL);
    wait_until_ready();
    sampler__drain(run.sampler);
    assert_int_equal(run.plugins_mapped, 1);
    assert_int_not_equal(finish(WNOHANG).lost_events, 0);
}

static void system_calls_have_both_stacks(G_GNUC_UNUSED void **state)
{
    follow("calls", NULL, NULL);
    finish(WNOHANG);
    assert_in_range(SAMPLES(.function = "do_syscall_64", .caller = "main", .whole = true), 1,
                    run.in_system_call);
}

static void an_exit_is_sampled_and_is_not_broken(G_GNUC_UNUSED void **state)
{
    follow("heavy-exit", NULL, NULL);
    finish(WNOHANG);
    assert_seen("exit_mmap");
    assert_int_equal(run.in_uprobe, 0);
}

static void the_judge_can_leave_samples_out(G_GNUC_UNUSED void **state)
{
    struct sample_counts counts;

    run.verdict = SAMPLE_OVERHEAD;
    follow("plain", NULL, NULL);
    counts = finish(WNOHANG);
    assert_int_not_equal(counts.overhead, 0);
    assert_int_equal(counts.overhead, run.judged);
    assert_int_equal(counts.kept + SAMPLES(0), 0);
}

static int probe_plugin(void)
{
    struct binary *plugin = binary__open_path(run.plugin, NULL);
    struct perf_event_attr event = {.uprobe_path = (uintptr_t)run.plugin};
    g_autofree char *type = NULL;
    uint64_t offset;

    assert_true(
        g_file_get_contents("/sys/bus/event_source/devices/uprobe/type", &type, NULL, NULL));
    assert_true(binary__offset_of_address(
        plugin, binary__symbol_named(plugin, "plugin_call")->address, &offset));
    binary__unref(plugin);
    event.type = strtoul(type, NULL, 10);
    event.probe_offset = offset;
    return perf_event__open(event, run.child, -1);
}

static void time_in_a_uprobe_is_marked(G_GNUC_UNUSED void **state)
{
    AUTO_CLOSE int probe = -1;

    fork_child("libraries", run.plugin, run.plugin);
    probe = probe_plugin();
    assert_true(probe >= 0 && sampler__follow(run.sampler, run.child, NULL));
    release_child();
    finish(WNOHANG);
    assert_in_range(SAMPLES(.function = "uprobe_notify_resume"), 1, run.in_uprobe);
}

/* Runs as the first process of a PID namespace, where it can choose the PIDs. */
static bool samples_a_pid_only_for_its_first_holder(void)
{
    struct clone_args same_pid = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&run.child, .set_tid_size = 1};
    uint64_t kept;
    pid_t reuser;

    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("proc", "/proc", "proc", 0, NULL) != 0 || set_up(NULL) != 0)
        return false;
    follow("plain", NULL, NULL);
    wait_for_child(WNOHANG);
    sampler__drain(run.sampler);
    kept = SAMPLES(.pid = run.child);
    reuser = syscall(SYS_clone3, &same_pid, sizeof same_pid);
    if (reuser == 0)
        _exit(execl(run.program, run.program, "heavy-exit", NULL));
    waitpid(reuser, NULL, 0);
    sampler__stop(run.sampler);
    return reuser == run.child && SAMPLES(.function = "plain", .whole = true) > 0 &&
           SAMPLES(0) == kept;
}

static void works_in_a_pid_namespace_and_ignores_a_reused_pid(G_GNUC_UNUSED void **state)
{
    struct clone_args isolated = {.flags = CLONE_NEWPID | CLONE_NEWNS, .exit_signal = SIGCHLD};
    pid_t first = syscall(SYS_clone3, &isolated, sizeof isolated);
    int status = -1;

    if (first == 0) {
        g_setenv("CMOCKA_TEST_ABORT", "1", true);
        _exit(!samples_a_pid_only_for_its_first_holder());
    }
    assert_true(first > 0);
    waitpid(first, &status, 0);
    assert_int_equal(status, 0);
}

static void bad_requests_are_refused(G_GNUC_UNUSED void **state)
{
    g_autoptr(GError) missing = NULL;
    g_autoptr(GError) too_fast = NULL;

    assert_false(sampler__watch(run.sampler, INT32_MAX, false, &missing));
    assert_int_equal(missing->code, ESRCH);
    assert_null(sampler__new(&(struct sampler_options){.frequency = 1000000}, &too_fast));
    assert_int_equal(too_fast->code, EINVAL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(follows_from_the_exec_and_no_other_process),
        TEST(deep_stacks_are_whole),
        TEST(deeper_stacks_are_counted_as_cut),
        TEST(absent_pages_do_not_end_a_stack),
        TEST(a_coroutine_has_its_own_stack),
        TEST(children_that_are_long_gone_have_names),
        TEST(a_nested_pid_namespace_is_followed),
        TEST(a_library_in_the_place_of_another_has_its_own_name),
        TEST(watches_every_thread_but_no_child),
        TEST(a_full_ring_is_counted),
        TEST(lost_mappings_are_counted_and_found_again),
        TEST(system_calls_have_both_stacks),
        TEST(an_exit_is_sampled_and_is_not_broken),
        TEST(the_judge_can_leave_samples_out),
        TEST(time_in_a_uprobe_is_marked),
        TEST(bad_requests_are_refused),
        cmocka_unit_test(works_in_a_pid_namespace_and_ignores_a_reused_pid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
