/* aeprof's side of the keeper. */
#include <errno.h>
#include <glib-unix.h>
#include <unistd.h>

#include "engine/uprobe/keeper_protocol.h"

struct keeper {
    int channel;
    unsigned source;
    unsigned unplaced;
    bool gone;
    void (*on_news)(void *context, const struct keeper_news *news);
    void *context;
    struct keeper_message message;
};

static bool receive(struct keeper *keeper, int flags)
{
    struct keeper_news news;
    ssize_t size = TEMP_FAILURE_RETRY(recv(keeper->channel, &news, sizeof(news), flags));

    keeper->gone |= size == 0 || (size < 0 && errno != EAGAIN);
    if (size != sizeof(news))
        return false;
    keeper->unplaced -= news.kind == NEWS_PLACED;
    keeper->on_news(keeper->context, &news);
    return true;
}

static gboolean on_readable(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    struct keeper *keeper = data;

    while (receive(keeper, MSG_DONTWAIT))
        continue;
    if (keeper->gone)
        keeper->source = 0;
    return !keeper->gone;
}

struct keeper *keeper__new(const struct programs *programs,
                           void (*on_news)(void *context, const struct keeper_news *news),
                           void *context, GError **error)
{
    struct keeper *keeper;
    int ends[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

    if (pid == 0)
        keeper__serve(programs, ends[1]);
    if (pid < 0) {
        error__set(error, errno, "cannot start the process that holds the uprobes: %m");
        return NULL;
    }
    close(ends[1]);
    keeper = g_new0(struct keeper, 1);
    keeper->channel = ends[0];
    keeper->on_news = on_news;
    keeper->context = context;
    keeper->source = g_unix_fd_add(ends[0], G_IO_IN | G_IO_HUP, on_readable, keeper);
    return keeper;
}

void keeper__free(struct keeper *keeper)
{
    if (!keeper)
        return;
    g_clear_handle_id(&keeper->source, g_source_remove);
    close(keeper->channel);
    g_free(keeper);
}

bool keeper__gone(const struct keeper *keeper)
{
    return keeper->gone;
}

/* The keeper never blocks on its news, so neither side can wait for the other here. */
static void send_message(struct keeper *keeper, size_t words, int fd)
{
    struct iovec vector = {&keeper->message,
                           offsetof(struct keeper_message, words) + words * sizeof(uint64_t)};
    union descriptor_space space = {{CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr header = {
        .msg_iov = &vector,
        .msg_iovlen = 1,
        .msg_control = &space,
        .msg_controllen = fd >= 0 ? sizeof(space) : 0,
    };

    memcpy(CMSG_DATA(&space.header), &fd, sizeof(fd));
    keeper->gone |= TEMP_FAILURE_RETRY(sendmsg(keeper->channel, &header, MSG_NOSIGNAL)) < 0;
}

void keeper__place(struct keeper *keeper, const struct keeper_order *order)
{
    size_t count = order->link.count;

    keeper->message.removes = false;
    keeper->message.order = *order;
    memcpy(keeper->message.words, order->link.offsets, count * sizeof(uint64_t));
    memcpy(keeper->message.words + count, order->link.cookies, count * sizeof(uint64_t));
    keeper->unplaced++;
    send_message(keeper, 2 * count, order->link.file);
}

void keeper__remove(struct keeper *keeper, uint32_t group)
{
    keeper->message.removes = true;
    keeper->message.order.group = group;
    send_message(keeper, 0, -1);
}

void keeper__sync(struct keeper *keeper)
{
    while (!keeper->gone && receive(keeper, keeper->unplaced ? 0 : MSG_DONTWAIT))
        continue;
}
