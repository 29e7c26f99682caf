/* Cuts a session every few milliseconds, and holds the sum against the workload's own counts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */
#include <math.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "model/history.h"
#include "session/session.h"
#include "workload.h"

struct trial {
    char *folder;
    GStrv command;
    struct session *session;
    struct history *history;
    struct profile *sum, *last;
    unsigned slice_ms, slices;
    pid_t pid; /* unless it was launched */
    int output;
    bool exited;
};

static char *file_of(const struct trial *trial, const char *name)
{
    return g_build_filename(trial->folder, name, NULL);
}

static struct trial prepare(const char *arguments, unsigned slice_ms)
{
    g_autofree char *actors = workload__path("actors-gcc-O2"), *line = NULL;
    struct trial trial = {.folder = g_dir_make_tmp(NULL, NULL),
                          .history = history__new(),
                          .slice_ms = slice_ms,
                          .output = -1};

    line = g_strdup_printf("'%s' --truth %s/truth --types %s/types %s", actors, trial.folder,
                           trial.folder, arguments);
    assert_true(g_shell_parse_argv(line, NULL, &trial.command, NULL));
    return trial;
}

static void take(struct trial *trial)
{
    profile__free(trial->last);
    trial->last = session__take(trial->session);
    history__add(trial->history, trial->last);
    trial->slices++;
}

static void run_slice(struct trial *trial)
{
    uint64_t end_ns = system__now_ns() + trial->slice_ms * NS_PER_MS;

    while (system__now_ns() < end_ns)
        if (!g_main_context_iteration(NULL, false))
            g_usleep(500);
    take(trial);
}

/* Cuts slices until the workload prints that word. */
static void await(struct trial *trial, const char *word)
{
    GPollFD readable = {trial->output, G_IO_IN, 0};
    g_autoptr(GString) text = g_string_new(NULL);
    char letter;

    while (!g_str_has_suffix(text->str, word)) {
        while (trial->session && g_poll(&readable, 1, 0) == 0)
            run_slice(trial);
        assert_int_equal(read(trial->output, &letter, 1), 1);
        g_string_append_c(text, letter);
    }
}

static void start(struct trial *trial, struct session_options options)
{
    options.frequency = 999;
    options.budget = options.budget ?: 0.03;
    trial->session = session__start(&options, NULL);
    assert_non_null(trial->session);
}

static void attach(struct trial *trial, struct session_options options)
{
    assert_true(g_spawn_async_with_pipes(NULL, trial->command, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
                                         NULL, NULL, &trial->pid, NULL, &trial->output, NULL,
                                         NULL));
    await(trial, "ready\n");
    options.pids = &trial->pid;
    options.pid_count = 1;
    start(trial, options);
    kill(trial->pid, SIGUSR1);
}

static void finish(struct trial *trial)
{
    if (trial->pid)
        await(trial, "done\n");
    session__stop(trial->session);
    take(trial);
    trial->sum = history__profile(trial->history);
    if (!trial->pid)
        return;
    kill(trial->pid, SIGUSR2);
    waitpid(trial->pid, NULL, 0);
}

static void on_command_exit(void *trial)
{
    ((struct trial *)trial)->exited = true;
}

static void launch(struct trial *trial, struct session_options options)
{
    options.command = trial->command;
    options.on_exit = on_command_exit;
    options.context = trial;
    start(trial, options);
    while (!trial->exited)
        run_slice(trial);
    finish(trial);
}

static void clean_up(struct trial *trial)
{
    g_autofree char *truth = file_of(trial, "truth"), *types = file_of(trial, "types");

    session__free(trial->session);
    history__free(trial->history);
    profile__free(trial->sum);
    profile__free(trial->last);
    system__close(&trial->output);
    unlink(truth);
    unlink(types);
    rmdir(trial->folder);
    g_free(trial->folder);
    g_strfreev(trial->command);
}

/* The number after `key` in one of the workload's files. */
static double truth_of(const struct trial *trial, const char *file, const char *key)
{
    g_autofree char *path = file_of(trial, file), *text = NULL;

    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    assert_non_null(strstr(text, key));
    return strtod(strstr(text, key) + strlen(key), NULL);
}

static struct figure count_of(const struct profile *profile, const char *name)
{
    for (unsigned i = 0; i < profile->operations->len; i++) {
        const struct operation_profile *operation = profile->operations->pdata[i];

        if (g_str_equal(operation->name, name))
            return operation->total.count;
    }
    return figure__absent("it was not found");
}

static void assert_exact(struct figure figure, double truth)
{
    assert_string_equal(figure.why ?: "", "");
    assert_int_equal(figure.kind, FIGURE_EXACT);
    assert_int_equal(figure.value, truth);
}

static void assert_all_exact(const struct trial *trial)
{
    static const char *const names[] = {"mailbox_send", "mailbox_receive", "queue_enqueue",
                                        "actor_step", "scheduler_send_remote"};

    assert_true(trial->slices >= 5);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *key = g_strdup_printf("all %s ", names[i]);

        assert_exact(count_of(trial->sum, names[i]), truth_of(trial, "truth", key));
    }
}

static void hot_counters_lose_nothing(G_GNUC_UNUSED void **state)
{
    struct trial trial = prepare("--messages 6000000 mix", 2);
    uint64_t in_stacks = 0;

    launch(&trial, (struct session_options){0});
    assert_all_exact(&trial);
    assert_exact(count_of(trial.sum, "batch_receive"),
                 truth_of(&trial, "truth", "all batch_receive "));
    for (unsigned i = 0; i < trial.sum->stacks->len; i++)
        in_stacks += g_array_index(trial.sum->stacks, struct stack, i).samples;
    assert_true(in_stacks > 0 && in_stacks == trial.sum->samples.kept);

    take(&trial);
    assert_true(trial.last->seconds == 0 && trial.last->samples.kept == 0);
    assert_exact(count_of(trial.last, "actor_step"), 0);
    clean_up(&trial);
}

static void patches_lose_nothing(G_GNUC_UNUSED void **state)
{
    struct trial trial = prepare("--wait --rate 100000 --seconds 0.4 service", 2);

    attach(&trial, (struct session_options){.patch = PATCH_ALWAYS});
    finish(&trial);
    assert_all_exact(&trial);
    clean_up(&trial);
}

static void uprobes_lose_nothing(G_GNUC_UNUSED void **state)
{
    struct trial trial = prepare("--wait --rate 5000 --seconds 0.4 service", 2);
    double of_process = 0;

    attach(&trial, (struct session_options){.exact = true});
    finish(&trial);
    assert_all_exact(&trial);
    for (unsigned i = 0; i < trial.sum->process_counts->len; i++) {
        struct process_count row =
            g_array_index(trial.sum->process_counts, struct process_count, i);

        of_process += g_str_equal(row.operation->name, "actor_step") ? row.count.value : 0;
    }
    assert_int_equal(of_process, truth_of(&trial, "truth", "all actor_step "));
    clean_up(&trial);
}

static void asks_and_traffic_add_up(G_GNUC_UNUSED void **state)
{
    struct trial trial = prepare("--rate 300 --seconds 0.5 questions", 5);
    const struct actor_profile *sage;
    double messages = 0, timed = 0;

    launch(&trial, (struct session_options){.actors = true, .budget = 0.5});
    sage = actors__get(trial.sum->actors, "Sage");
    assert_exact(sage->asks.count, truth_of(&trial, "types", "Sage asks "));
    assert_exact(sage->asks.timeouts, truth_of(&trial, "types", "Sage timeouts "));
    assert_exact(sage->panics, truth_of(&trial, "types", "Sage panics "));
    for (unsigned i = 0; i < LATENCY_BUCKETS; i++)
        timed += (double)sage->asks.buckets[i];
    assert_true(timed == sage->asks.count.value && !sage->asks.waiting);
    for (unsigned i = 0; i < trial.sum->traffic->edges->len; i++)
        messages += g_array_index(trial.sum->traffic->edges, struct traffic_edge, i).messages.value;
    assert_int_equal(messages, truth_of(&trial, "truth", "all messages "));
    for (unsigned i = 0; i < trial.sum->traffic->types->len; i++)
        assert_exact(g_array_index(trial.sum->traffic->types, struct traffic_type, i).backlog, 0);
    clean_up(&trial);
}

static void a_paused_slice_is_empty(G_GNUC_UNUSED void **state)
{
    struct trial trial = prepare("--wait --rate 100000 --seconds 0.6 service", 100);

    attach(&trial, (struct session_options){.patch = PATCH_ALWAYS});
    g_usleep(100000);
    session__pause(trial.session, true);
    take(&trial);
    assert_true(count_of(trial.last, "actor_step").value > 0);
    run_slice(&trial);
    assert_true(trial.last->seconds == 0);
    assert_exact(count_of(trial.last, "actor_step"), 0);
    session__pause(trial.session, false);
    finish(&trial);
    assert_in_range(count_of(trial.sum, "mailbox_send").value, 1,
                    truth_of(&trial, "truth", "all mailbox_send ") - 1000);
    clean_up(&trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hot_counters_lose_nothing), cmocka_unit_test(patches_lose_nothing),
        cmocka_unit_test(uprobes_lose_nothing),      cmocka_unit_test(asks_and_traffic_add_up),
        cmocka_unit_test(a_paused_slice_is_empty),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
