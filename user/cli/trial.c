/* One run of a repeated command. A worker process measures it, and hands back a recording. */
#include "cli/trial.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/console.h"
#include "cli/course.h"
#include "cli/interrupts.h"
#include "recording/recording.h"
#include "target/crowding.h"
#include "target/offspring.h"

/* As timeout(1) has it. */
#define EXIT_TIMED_OUT 124

/* Shared between the worker and its parent. */
struct outcome {
    struct course course; /* its session is the worker's */
    bool recorded;
    int wait_status;
};

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};

/* Only the first counts: the parent passes on what the worker may have had already. */
static void on_interrupt(const struct interrupt *interrupt, void *context)
{
    struct course *course = context;

    if (interrupt->signal != SIGUSR1 && interrupt->signal != SIGUSR2 && !course->signal)
        course__end_on(course, interrupt);
}

static bool record(struct session *session, const struct crowding *start, struct crowding *end,
                   int file)
{
    struct profile *profile = session__profile(session);
    uint64_t cpu_ns = cpu_time__sum(process_tree__node(profile->tree, 0)->total);
    FILE *out = fdopen(file, "w");

    runs__append(profile, profile);
    runs__add(profile, METRIC_CROWDING, NULL, figure__exact(crowding__share(start, end, cpu_ns)));
    if (out)
        recording__write(profile, out);
    profile__free(profile);
    return out && fclose(out) == 0;
}

static int work(const struct session_options *options, double timeout, struct outcome *outcome,
                int file)
{
    struct course *course = &outcome->course;
    g_autoptr(GError) error = NULL;
    struct crowding start, end;

    if (timeout > 0)
        offspring__adopt();
    if (!interrupts__catch(&error) || !course__start(course, options, &error))
        return course__fail_to_start(error);
    start = crowding__now();
    interrupts__deliver(on_interrupt, course);
    course__wait(course, timeout);
    end = crowding__now();

    course->timed_out &= !course->exited;
    session__stop(course->session);
    outcome->wait_status = session__command_status(course->session);
    if (course->exited && !outcome->wait_status && !course->signal)
        outcome->recorded = record(course->session, &start, &end, file);
    else if (!course->exited && !course->timed_out)
        console__say("the command still runs as PID %d", session__command_pid(course->session));
    session__free(course->session);
    if (course->timed_out)
        offspring__end();
    return 0;
}

/* The signals of `awaited` are blocked. Those that end a run are passed on to the worker. */
static int wait_for(pid_t worker, const sigset_t *awaited, int *interrupt)
{
    int status = 0;

    while (waitpid(worker, &status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(awaited, &info);

        if (number < 0 || number == SIGCHLD)
            continue;
        *interrupt = number;
        /* The terminal has told the worker itself. */
        if (info.si_code != SI_KERNEL || number == SIGHUP)
            kill(worker, number);
    }
    return status;
}

static struct trial conclude(const struct outcome *outcome, int worker_status, double timeout,
                             int file)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    struct trial trial = {.status = EXIT_OWN_FAILURE, .last = true};
    g_autoptr(GError) error = NULL;

    if (outcome->course.signal) {
        console__say("interrupted; the run in progress is left out");
        trial.status = EXIT_SIGNAL_BASE + outcome->course.signal;
    } else if (WIFEXITED(worker_status) && WEXITSTATUS(worker_status)) {
        trial.status = WEXITSTATUS(worker_status);
    } else if (outcome->course.timed_out) {
        trial = (struct trial){.failure = g_strdup_printf("timed out after %g s", timeout),
                               .status = EXIT_TIMED_OUT};
    } else if (outcome->wait_status) {
        trial = (struct trial){.failure = runs__describe_status(outcome->wait_status),
                               .status = course__exit_status(outcome->wait_status)};
    } else if (!outcome->recorded) {
        console__say("the process that measured a run was lost; check the free memory");
    } else if ((trial.profile = recording__read(path, NULL, &error))) {
        trial = (struct trial){.profile = trial.profile};
    } else {
        console__fail(error);
    }
    return trial;
}

/*
 * The signals stay blocked after the first run, so that one between two runs is not lost. Each
 * worker goes back to how aeprof was started, which is what its command inherits.
 */
static pid_t start_worker(sigset_t *awaited)
{
    static sigset_t original_mask;
    static sighandler_t original_action;
    static bool blocked;
    pid_t worker;

    sigemptyset(awaited);
    sigaddset(awaited, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(ending_signals); i++) {
        struct sigaction action;

        sigaction(ending_signals[i], NULL, &action);
        if (ending_signals[i] != SIGHUP || action.sa_handler != SIG_IGN)
            sigaddset(awaited, ending_signals[i]);
    }
    if (!blocked) {
        sigprocmask(SIG_BLOCK, awaited, &original_mask);
        original_action = signal(SIGCHLD, SIG_DFL);
        blocked = true;
    }
    worker = fork();
    if (worker == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGCHLD, original_action);
        sigprocmask(SIG_SETMASK, &original_mask, NULL);
    }
    return worker;
}

struct trial trial__run(const struct session_options *options, double timeout)
{
    struct outcome *outcome =
        mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    AUTO_CLOSE int file = memfd_create("aeprof-run", MFD_CLOEXEC);
    struct trial trial = {.status = EXIT_OWN_FAILURE, .last = true};
    sigset_t awaited;
    pid_t worker = outcome != MAP_FAILED && file >= 0 ? start_worker(&awaited) : -1;

    if (worker == 0)
        _exit(work(options, timeout, outcome, file));
    if (worker > 0) {
        int interrupt = 0, status = wait_for(worker, &awaited, &interrupt);

        outcome->course.signal = interrupt ? interrupt : outcome->course.signal;
        trial = conclude(outcome, status, timeout, file);
    } else {
        console__say("cannot start a run: %s; check ulimit and the free memory", g_strerror(errno));
    }
    if (outcome != MAP_FAILED)
        munmap(outcome, sizeof(*outcome));
    return trial;
}
