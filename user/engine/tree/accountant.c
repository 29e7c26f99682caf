/* Loads and attaches bpf/tree.bpf.c, and reads its ring. */
#include "engine/tree/accountant.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glib-unix.h>
#include <sys/epoll.h>

#include "base/system.h"
#include "base/worker.h"
#include "engine/bpf_support.h"
#include "engine/kernel_types.h"
#include "engine/tree/family.h"
#include "tree.skel.h"

#define MAX_SINGLE_PROCESSES 20000
#define READ_INTERVAL_MS 100

struct accountant {
    struct process_node root; /* as it is known without BPF */
    char *program, *command;
    uint64_t start_ns;
    GError *error; /* why there is no BPF */
    GThread *worker;
    struct tree_bpf *programs;
    struct ring_buffer *ring;
    int wakeups;
    unsigned ticker, listener;
    struct family *family;
    struct process_tree *final;
};

static int on_event(void *context, void *data, G_GNUC_UNUSED size_t size)
{
    family__apply(((struct accountant *)context)->family, data);
    return 0;
}

/* Sets errno when it fails. */
static bool load(struct accountant *accountant)
{
    struct tree_bpf *programs = accountant->programs =
        tree_bpf__open_opts(kernel_types__open_options());
    struct epoll_event wakeup = {.events = EPOLLIN | EPOLLET};
    int ring;

    if (!programs)
        return false;
    programs->rodata->pid_namespace_inode = bpf_support__pid_namespace();
    programs->bss->awaited_pid = accountant->root.pid;
    if (tree_bpf__load(programs) != 0 || tree_bpf__attach(programs) != 0)
        return false;
    ring = bpf_map__fd(programs->maps.events);
    accountant->ring = ring_buffer__new(ring, on_event, accountant, NULL);
    accountant->wakeups = epoll_create1(EPOLL_CLOEXEC);
    return accountant->ring && epoll_ctl(accountant->wakeups, EPOLL_CTL_ADD, ring, &wakeup) == 0;
}

static void *load_in_thread(void *data)
{
    struct accountant *accountant = data;

    if (!load(accountant))
        bpf_support__load_failed(&accountant->error, errno, "the process tree");
    return NULL;
}

static void join_worker(struct accountant *accountant)
{
    if (accountant->worker)
        g_thread_join(g_steal_pointer(&accountant->worker));
}

struct accountant *accountant__new(pid_t root, char *const *arguments)
{
    struct accountant *accountant = g_new0(struct accountant, 1);
    g_autofree char *line = g_strjoinv(" ", (char **)arguments);

    accountant->program = g_path_get_basename(arguments[0]);
    accountant->command = family__command_line(line, strlen(line) + 1);
    accountant->root = (struct process_node){.parent = NO_PARENT,
                                             .pid = root,
                                             .count = 1,
                                             .program = accountant->program,
                                             .command = accountant->command};
    accountant->wakeups = -1;
    if (bpf_support__check(&accountant->error))
        accountant->worker = worker__start("tree", load_in_thread, accountant);
    return accountant;
}

static gboolean read_events(void *data)
{
    ring_buffer__consume(((struct accountant *)data)->ring);
    return G_SOURCE_CONTINUE;
}

static gboolean on_wakeup(int wakeups, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    struct epoll_event ready;

    epoll_wait(wakeups, &ready, 1, 0);
    return read_events(data);
}

void accountant__start(struct accountant *accountant)
{
    join_worker(accountant);
    accountant->start_ns = system__now_ns();
    if (accountant->error)
        return;
    accountant->family =
        family__new(MAX_SINGLE_PROCESSES, accountant->root.pid, accountant->start_ns);
    accountant->ticker = g_timeout_add(READ_INTERVAL_MS, read_events, accountant);
    accountant->listener = g_unix_fd_add(accountant->wakeups, G_IO_IN, on_wakeup, accountant);
}

static uint64_t ns_of(struct timeval time)
{
    return time.tv_sec * NS_PER_SECOND + time.tv_usec * 1000;
}

void accountant__root_exited(struct accountant *accountant, int status, const struct rusage *usage)
{
    struct process_node *root = &accountant->root;

    root->end_ns = root->wall_ns = system__now_ns() - accountant->start_ns;
    root->total = (struct cpu_time){ns_of(usage->ru_utime), ns_of(usage->ru_stime)};
    root->peak_bytes = usage->ru_maxrss * 1024;
    root->status = status;
    root->has_status = true;
    root->failed = status != 0;
}

static struct process_tree *root_alone(const struct accountant *accountant)
{
    struct process_tree *tree = process_tree__new();
    struct process_node root = accountant->root;
    g_autofree char *why =
        g_strconcat("the process tree needs root; ", accountant->error->message, NULL);

    if (!root.has_status) {
        root.end_ns = root.wall_ns = system__now_ns() - accountant->start_ns;
        family__read_running(&root, root.pid);
        root.total = root.own;
    }
    process_tree__add(tree, &root);
    tree->why_alone = process_tree__text(tree, why);
    return tree;
}

struct process_tree *accountant__tree(struct accountant *accountant)
{
    struct bpf_test_run_opts run = {.sz = sizeof run};
    struct process_tree *tree;
    bool reported;

    if (accountant->final)
        return process_tree__copy(accountant->final);
    if (accountant->error)
        return root_alone(accountant);
    read_events(accountant);
    reported = bpf_prog_test_run_opts(bpf_program__fd(accountant->programs->progs.report_members),
                                      &run) == 0;
    read_events(accountant);
    tree = family__tree(accountant->family, system__now_ns());
    tree->lost_events = accountant->programs->bss->lost_events + !reported;
    return tree;
}

static void *detach(void *data)
{
    tree_bpf__detach(((struct accountant *)data)->programs);
    return NULL;
}

static void leave_main_loop(struct accountant *accountant)
{
    g_clear_handle_id(&accountant->ticker, g_source_remove);
    g_clear_handle_id(&accountant->listener, g_source_remove);
}

void accountant__stop(struct accountant *accountant)
{
    if (accountant->final)
        return;
    accountant->final = accountant__tree(accountant);
    leave_main_loop(accountant);
    g_clear_pointer(&accountant->family, family__free);
    /* Leaving a tracepoint can wait for the kernel, and the report need not. */
    if (!accountant->error)
        accountant->worker = worker__start("tree", detach, accountant);
}

void accountant__free(struct accountant *accountant)
{
    if (!accountant)
        return;
    join_worker(accountant);
    leave_main_loop(accountant);
    ring_buffer__free(accountant->ring);
    tree_bpf__destroy(accountant->programs);
    system__close(&accountant->wakeups);
    family__free(accountant->family);
    process_tree__free(accountant->final);
    g_clear_error(&accountant->error);
    g_free(accountant->program);
    g_free(accountant->command);
    g_free(accountant);
}
