/* Pausing, resetting and glancing, on a child that makes a known number of calls when told to. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */
#include <linux/capability.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "session/session.h"
#include "workload.h"

#define CALLS 1000

struct child {
    pid_t pid;
    int orders;
    FILE *output;
};

/* Keeps the session running meanwhile. Returns the CPU time that the child reports. */
static double await_done(const struct child *child)
{
    GPollFD readable = {fileno(child->output), G_IO_IN, 0};
    char line[100] = "";
    double ns = 0;

    while (!g_str_equal(line, "done\n")) {
        while (g_poll(&readable, 1, 2) == 0)
            g_main_context_iteration(NULL, false);
        assert_non_null(fgets(line, sizeof line, child->output));
        if (g_str_has_prefix(line, "ns "))
            ns = strtod(line + 3, NULL);
    }
    return ns;
}

static double work(const struct child *child)
{
    dprintf(child->orders, "work\n");
    return await_done(child);
}

static struct child start_child(void)
{
    g_autofree char *path = workload__path("obedient");
    struct child child;
    int output;

    assert_true(g_spawn_async_with_pipes(NULL, (char *[]){path, NULL}, NULL,
                                         G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &child.pid,
                                         &child.orders, &output, NULL, NULL));
    child.output = fdopen(output, "r");
    setvbuf(child.output, NULL, _IONBF, 0);
    await_done(&child);
    return child;
}

/* Frees the profile, and returns its seconds. */
static double check(struct profile *profile, int calls, double cpu_ns)
{
    const struct operation_profile *operation = profile->operations->pdata[0];
    double seconds = profile->seconds;

    assert_string_equal(operation->name, "obedient_call");
    assert_int_equal(operation->total.count.kind, FIGURE_EXACT);
    assert_int_equal(operation->total.count.value, calls);
    /* Wide, but a whole set of calls more or less is outside it. */
    assert_in_range(operation->total.cycles.value / profile->cycles_per_ns, cpu_ns * 0.6,
                    cpu_ns * 1.4);
    profile__free(profile);
    return seconds;
}

static void pause_and_reset(void)
{
    struct child child = start_child();
    struct session *session = session__start(
        &(struct session_options){.pids = &child.pid,
                                  .pid_count = 1,
                                  .functions = (const char *[]){"obedient_call", NULL},
                                  .frequency = 999,
                                  .budget = 0.03,
                                  .patch = PATCH_ALWAYS},
        NULL);
    double ns, seconds;
    uint64_t reset_ns;

    assert_non_null(session);
    ns = work(&child);
    session__pause(session, true);
    seconds = check(session__glance(session), CALLS, ns);
    work(&child);
    assert_true(check(session__glance(session), CALLS, ns) == seconds);

    session__pause(session, false);
    ns += work(&child);
    check(session__glance(session), 2 * CALLS, ns);
    check(session__profile(session), 2 * CALLS, ns);

    session__pause(session, true);
    reset_ns = system__now_ns();
    session__reset(session);
    assert_true(check(session__glance(session), 0, 0) == 0);
    session__pause(session, false);
    ns = work(&child);
    session__stop(session);
    work(&child);
    seconds = check(session__profile(session), CALLS, ns);
    assert_true(seconds * NS_PER_SECOND < system__now_ns() - reset_ns);

    session__free(session);
    close(child.orders);
    fclose(child.output);
    waitpid(child.pid, NULL, 0);
}

static void pauses_and_resets_with_bpf(G_GNUC_UNUSED void **state)
{
    pause_and_reset();
}

/* It must be the last test. */
static void pauses_and_resets_without_bpf(G_GNUC_UNUSED void **state)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

    assert_int_equal(syscall(SYS_capget, &header, sets), 0);
    sets[CAP_TO_INDEX(CAP_BPF)].effective &= ~CAP_TO_MASK(CAP_BPF);
    sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
    assert_int_equal(syscall(SYS_capset, &header, sets), 0);
    pause_and_reset();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pauses_and_resets_with_bpf),
        cmocka_unit_test(pauses_and_resets_without_bpf),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
