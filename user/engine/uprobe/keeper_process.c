/* The keeper itself. It is a fork of aeprof, and uses only the BPF objects of that. */
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/uprobe/anchors.h"
#include "engine/uprobe/keeper_protocol.h"

/* Most children have called exec by then, and need no sweep. */
#define SWEEP_DELAY_NS (5 * NS_PER_MS)
#define CLOSER_STACK_BYTES (128 * 1024)

struct held {
    uint64_t deadline_ns;
    uint64_t sweep_ns;        /* when to clear its breakpoints out of `child`, or NEVER */
    pid_t child;              /* the latest */
    struct link_request link; /* with our own copies of the file and the offsets */
    bool anchored;
    unsigned count;
    int fds[];
};

struct service {
    const struct programs *programs;
    int channel;
    struct ring_buffer *alarms;
    struct anchors *anchors;
    GHashTable *held; /* group -> struct held */
    GArray *news;     /* not yet sent: a stopped aeprof reads none */
    struct keeper_message message;
};

static atomic_uint closers;

static void *close_link(void *fd)
{
    close(GPOINTER_TO_INT(fd));
    closers--;
    return NULL;
}

/* The breakpoints go as a close begins, but it then blocks for some 90 ms. */
static void close_in_thread(int fd)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, CLOSER_STACK_BYTES);
    closers++;
    if (pthread_create(&thread, &attributes, close_link, GINT_TO_POINTER(fd)))
        close_link(GINT_TO_POINTER(fd));
    pthread_attr_destroy(&attributes);
}

static void held__free(void *data)
{
    struct held *held = data;

    system__close(&held->link.file);
    g_free((void *)held->link.offsets);
    g_free(held);
}

static void tell(struct service *service, enum keeper_news_kind kind, uint32_t group,
                 uint32_t refused)
{
    struct keeper_news news = {kind, group, refused, system__now_ns()};

    g_array_append_val(service->news, news);
}

static void send_news(struct service *service)
{
    unsigned sent = 0;

    while (sent < service->news->len &&
           send(service->channel, &g_array_index(service->news, struct keeper_news, sent),
                sizeof(struct keeper_news), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
        sent++;
    g_array_remove_range(service->news, 0, sent);
}

static void take_out(struct service *service, uint32_t group)
{
    struct held *held = g_hash_table_lookup(service->held, GUINT_TO_POINTER(group));

    if (!held)
        return;
    for (unsigned i = 0; i < held->count; i++)
        if (held->anchored)
            close(held->fds[i]);
        else
            close_in_thread(held->fds[i]);
    g_hash_table_remove(service->held, GUINT_TO_POINTER(group));
    tell(service, NEWS_REMOVED, group, 0);
}

static uint64_t after(uint64_t start_ns, uint64_t length_ns)
{
    return length_ns == NEVER ? NEVER : start_ns + length_ns;
}

/* This is the slow part of placing, so it comes before any breakpoint, and trips do not wait. */
static bool anchor_all(struct service *service, struct link_request link)
{
    bool all = service->anchors;

    for (unsigned i = 0; service->anchors && i < link.count; i++, link.offsets++, link.cookies++) {
        all &= anchors__tracepoint(service->anchors, &link) >= 0;
        ring_buffer__consume(service->alarms);
    }
    return all;
}

static void put_in(struct service *service, int file)
{
    struct keeper_order *order = &service->message.order;
    struct group_state *state = &service->programs->groups[order->group];
    struct held *held = g_malloc(sizeof(*held) + order->link.count * sizeof(int));
    bool steady = order->length_ns == NEVER;
    uint32_t refused = 0;
    uint64_t now;

    order->link.file = file;
    order->link.anchors = service->anchors;
    order->link.offsets = service->message.words;
    order->link.cookies = service->message.words + order->link.count;
    held->anchored = anchor_all(service, order->link);
    /* A group counts once all of it is in. Steady probes must be able to trip from the first. */
    if (!steady)
        held->count = links__open(&order->link, held->fds, &refused);
    now = system__now_ns();
    held->deadline_ns = after(now, order->length_ns);
    if (order->length_ns) {
        state->tripped = false;
        if (steady)
            state->warm_up_ns = UINT32_MAX;
        state->open_ns = now;
        state->entries_ns = after(now, order->entries_ns);
        __atomic_store_n(&state->close_ns, held->deadline_ns, __ATOMIC_RELEASE);
    }
    if (steady) {
        held->count = links__open(&order->link, held->fds, &refused);
        /* A call that was seen by only some of the probes is forgotten. */
        if (!state->tripped)
            state->open_ns = system__now_ns();
        __atomic_store_n(&state->warm_up_ns, 0, __ATOMIC_RELEASE);
    }
    held->sweep_ns = NEVER;
    held->link = order->link;
    held->link.file = dup(file);
    held->link.offsets = g_memdup2(order->link.offsets, order->link.count * sizeof(uint64_t));
    g_hash_table_insert(service->held, GUINT_TO_POINTER(order->group), held);
    tell(service, NEWS_PLACED, order->group, refused);
}

/* False once aeprof has gone. */
static bool obey(struct service *service)
{
    struct iovec vector = {&service->message, sizeof(service->message)};
    union descriptor_space space;
    struct msghdr header = {.msg_iov = &vector,
                            .msg_iovlen = 1,
                            .msg_control = &space,
                            .msg_controllen = sizeof(space)};
    ssize_t size = recvmsg(service->channel, &header, MSG_DONTWAIT);
    AUTO_CLOSE int file = -1;

    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    if (CMSG_FIRSTHDR(&header))
        memcpy(&file, CMSG_DATA(&space.header), sizeof(file));
    take_out(service, service->message.order.group);
    if (!service->message.removes)
        put_in(service, file);
    return true;
}

static void note_fork(G_GNUC_UNUSED void *group, void *value, void *data)
{
    const struct alarm *alarm = data;
    struct held *held = value;

    if (held->link.multi && held->link.pid == (pid_t)alarm->parent && held->deadline_ns == NEVER) {
        /* With several children, no one of them tells whether a sweep is needed. */
        held->child = held->sweep_ns == NEVER ? alarm->child : alarm->parent;
        held->sweep_ns = MIN(held->sweep_ns, system__now_ns() + SWEEP_DELAY_NS);
    }
}

static int on_alarm(void *context, void *data, G_GNUC_UNUSED size_t size)
{
    struct service *service = context;
    const struct alarm *alarm = data;

    if (alarm->child)
        g_hash_table_foreach(service->held, note_fork, data);
    else if (service->programs->groups[alarm->group].tripped)
        take_out(service, alarm->group);
    return 0;
}

static bool run_same_program(pid_t one, pid_t other)
{
    g_autofree char *first = g_strdup_printf("/proc/%d/exe", one);
    g_autofree char *second = g_strdup_printf("/proc/%d/exe", other);
    struct stat a, b;

    return stat(first, &a) == 0 &&
           (stat(second, &b) != 0 || (a.st_dev == b.st_dev && a.st_ino == b.st_ino));
}

/*
 * A child inherits the breakpoints. Under uprobe_multi it keeps trapping on them, and our program
 * never runs to see the cost. But whenever a probe is removed, the kernel clears that instruction
 * in every process that no other probe wants it in. So add a second probe, and remove it.
 */
static void sweep(struct held *held)
{
    g_autofree uint64_t *cookies = g_new0(uint64_t, held->link.count);
    g_autofree int *fds = g_new(int, held->link.count);
    uint32_t refused = 0;

    G_STATIC_ASSERT(IDLE_PROBE == 0);
    held->link.cookies = cookies;
    if (run_same_program(held->child, held->link.pid))
        for (unsigned i = links__open(&held->link, fds, &refused); i-- > 0;)
            close_in_thread(fds[i]);
    held->link.cookies = NULL;
    held->sweep_ns = NEVER;
}

/* Takes out the groups whose time is up at `now`. Returns the next deadline. */
static uint64_t expire(struct service *service, uint64_t now)
{
    g_autoptr(GArray) due = g_array_new(false, false, sizeof(uint32_t));
    uint64_t next = NEVER;
    GHashTableIter iterator;
    void *group, *held;

    g_hash_table_iter_init(&iterator, service->held);
    while (g_hash_table_iter_next(&iterator, &group, &held)) {
        uint64_t deadline = ((struct held *)held)->deadline_ns;
        uint32_t number = GPOINTER_TO_UINT(group);

        if (deadline <= now) {
            g_array_append_val(due, number);
            continue;
        }
        if (((struct held *)held)->sweep_ns <= now)
            sweep(held);
        next = MIN(next, MIN(deadline, ((struct held *)held)->sweep_ns));
    }
    for (unsigned i = 0; i < due->len; i++)
        take_out(service, g_array_index(due, uint32_t, i));
    return next;
}

static void wait_for_work(struct service *service, uint64_t deadline_ns)
{
    uint64_t now = system__now_ns(), left = deadline_ns > now ? deadline_ns - now : 0;
    struct timespec timeout = {left / NS_PER_SECOND, left % NS_PER_SECOND};
    struct pollfd waits[] = {
        {service->channel, POLLIN | (service->news->len ? POLLOUT : 0), 0},
        {service->programs->alarms, POLLIN, 0},
    };

    ppoll(waits, G_N_ELEMENTS(waits), deadline_ns == NEVER ? NULL : &timeout, NULL);
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* Leaves aeprof's terminal, signals and descriptors behind, so that nothing waits for us. */
static void detach(const struct programs *programs, int channel)
{
    int kept[] = {channel, programs->alarms, programs->program};
    unsigned next = 0;
    sigset_t all;

    setsid();
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "uprobe-keeper");
    qsort(kept, G_N_ELEMENTS(kept), sizeof(kept[0]), ascending);
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        if (kept[i] > (int)next)
            close_range(next, kept[i] - 1, 0);
        next = MAX((int)next, kept[i] + 1);
    }
    close_range(next, UINT_MAX, 0);
    /* A hot probe costs the target all the time that we wait for a CPU. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
}

void keeper__serve(const struct programs *programs, int channel)
{
    struct service *service = g_new0(struct service, 1);

    detach(programs, channel);
    service->programs = programs;
    service->channel = channel;
    service->anchors = programs->multi ? NULL : anchors__new();
    service->alarms = ring_buffer__new(programs->alarms, on_alarm, service, NULL);
    service->held = g_hash_table_new_full(NULL, NULL, NULL, held__free);
    service->news = g_array_new(false, false, sizeof(struct keeper_news));
    while (service->alarms && obey(service)) {
        uint64_t deadline;

        ring_buffer__consume(service->alarms);
        deadline = expire(service, system__now_ns());
        send_news(service);
        wait_for_work(service, deadline);
    }
    /* An exit would close the links one after another, and the last would stay for seconds. */
    expire(service, NEVER);
    while (closers)
        g_usleep(5000);
    anchors__free(service->anchors);
    _exit(0);
}
