/* The keeper itself. It is a fork of aeprof, and uses only the BPF objects of that. */
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/uprobe/keeper_protocol.h"

#define CLOSER_STACK_BYTES (128 * 1024)

struct held {
    uint64_t deadline_ns;
    unsigned count;
    int fds[];
};

struct service {
    const struct programs *programs;
    int channel;
    struct ring_buffer *trips;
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
        close_in_thread(held->fds[i]);
    g_hash_table_remove(service->held, GUINT_TO_POINTER(group));
    tell(service, NEWS_REMOVED, group, 0);
}

static uint64_t after(uint64_t start_ns, uint64_t length_ns)
{
    return length_ns == NEVER ? NEVER : start_ns + length_ns;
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
    order->link.offsets = service->message.words;
    order->link.cookies = service->message.words + order->link.count;
    /* A burst counts once all of it is in. Steady probes must be able to trip from the first. */
    if (!steady)
        held->count = links__open(&order->link, held->fds, &refused);
    now = system__now_ns();
    held->deadline_ns = after(now, order->length_ns);
    if (order->length_ns) {
        state->tripped = false;
        state->open_ns = now;
        state->entries_ns = after(now, order->entries_ns);
        __atomic_store_n(&state->close_ns, held->deadline_ns, __ATOMIC_RELEASE);
    }
    if (steady)
        held->count = links__open(&order->link, held->fds, &refused);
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

static int on_trip(void *context, void *data, G_GNUC_UNUSED size_t size)
{
    struct service *service = context;
    uint32_t group = *(const uint32_t *)data;

    if (service->programs->groups[group].tripped)
        take_out(service, group);
    return 0;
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

        if (deadline <= now)
            g_array_append_val(due, number);
        else
            next = MIN(next, deadline);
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
        {service->programs->trips, POLLIN, 0},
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
    int kept[] = {channel, programs->trips, programs->event_program, programs->multi_program};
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
    service->trips = ring_buffer__new(programs->trips, on_trip, service, NULL);
    service->held = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    service->news = g_array_new(false, false, sizeof(struct keeper_news));
    while (service->trips && obey(service)) {
        uint64_t deadline;

        ring_buffer__consume(service->trips);
        deadline = expire(service, system__now_ns());
        send_news(service);
        wait_for_work(service, deadline);
    }
    /* An exit would close the links one after another, and the last would stay for seconds. */
    expire(service, NEVER);
    while (closers)
        g_usleep(5000);
    _exit(0);
}
