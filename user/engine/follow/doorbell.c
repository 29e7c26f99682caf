/* Answers the hooks of launched programs. */
#include "engine/follow/doorbell.h"

#include <glib-unix.h>
#include <glob.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/system.h"
#include "base/worker.h"

#define PHASE_MASK 3U

struct doorbell {
    struct doorbell_options options;
    unsigned wanted;
    bool missed;
    atomic_bool closing;
    GThread *listener;
    int event;
    unsigned source;
};

static _Atomic uint32_t *word(const struct doorbell *doorbell, size_t offset)
{
    return (_Atomic uint32_t *)((char *)doorbell->options.memory + offset);
}

static _Atomic uint64_t *long_word(const struct doorbell *doorbell, size_t offset)
{
    return (_Atomic uint64_t *)word(doorbell, offset);
}

static void futex(_Atomic uint32_t *address, int operation, uint32_t value)
{
    syscall(SYS_futex, address, operation, value, NULL);
}

/* A futex cannot be polled, so this thread turns each ring into an event for the main loop. */
static void *listen_for_rings(void *data)
{
    struct doorbell *doorbell = data;
    _Atomic uint32_t *owner = word(doorbell, DOORBELL_OWNER), *bell = word(doorbell, DOORBELL_BELL);
    static struct robust_list entry;
    static struct robust_list_head head;

    /* The kernel marks the owner word when this thread ends, however that happens. */
    entry.next = &head.list;
    head = (struct robust_list_head){{&entry}, (intptr_t)owner - (intptr_t)&entry, NULL};
    *owner = gettid();
    syscall(SYS_set_robust_list, &head, sizeof(head));

    for (;;) {
        uint32_t seen = *bell;

        if (doorbell->closing)
            return NULL;
        eventfd_write(doorbell->event, 1);
        futex(bell, FUTEX_WAIT, seen);
    }
}

static bool holds_ticket(pid_t tid, uint64_t proof, uint32_t ticket)
{
    uint32_t found = ~ticket;
    struct iovec ours = {&found, sizeof(found)}, theirs = {(void *)proof, sizeof(found)};

    return process_vm_readv(tid, &ours, 1, &theirs, 1, 0) == sizeof(found) && found == ticket;
}

static bool maps_doorbell(const struct doorbell *doorbell, pid_t tid)
{
    g_autoptr(GArray) maps = maps__read(tid, NULL);

    for (unsigned i = 0; maps && i < maps->len; i++)
        if (file_id__equal(g_array_index(maps, struct mapping, i).file, doorbell->options.file))
            return true;
    return false;
}

static bool is_ringer(const struct doorbell *doorbell, pid_t tid, uint64_t proof, uint32_t ticket)
{
    return maps_doorbell(doorbell, tid) && holds_ticket(tid, proof, ticket);
}

/* A thread in a nested PID namespace knows itself by another number. */
static pid_t find_nested(const struct doorbell *doorbell, pid_t inner, uint64_t proof,
                         uint32_t ticket)
{
    g_autofree char *suffix = g_strdup_printf("\t%d", inner);
    pid_t found = 0;
    glob_t tasks;

    if (glob("/proc/[1-9]*/task/*", GLOB_NOSORT, NULL, &tasks))
        return 0;
    for (size_t i = 0; i < tasks.gl_pathc && !found; i++) {
        pid_t tid = strtol(strrchr(tasks.gl_pathv[i], '/') + 1, NULL, 10);
        g_autofree char *numbers = system__status_text(tid, "NSpid");

        if (numbers && g_str_has_suffix(numbers, suffix) && is_ringer(doorbell, tid, proof, ticket))
            found = tid;
    }
    globfree(&tasks);
    return found;
}

static void answer(struct doorbell *doorbell, size_t slot, uint32_t ticket)
{
    uint64_t proof = *long_word(doorbell, slot + DOORBELL_SLOT_PROOF);
    struct ring ring = {
        .reason = *word(doorbell, slot + DOORBELL_SLOT_REASON),
        .tid = *word(doorbell, slot + DOORBELL_SLOT_TID),
        .keys = {*long_word(doorbell, slot + DOORBELL_SLOT_KEY),
                 *long_word(doorbell, slot + DOORBELL_SLOT_LINE)},
    };

    if (!is_ringer(doorbell, ring.tid, proof, ticket))
        ring.tid = find_nested(doorbell, ring.tid, proof, ticket);
    if (ring.tid)
        doorbell->options.on_ring(doorbell->options.context, &ring);
    else
        doorbell->missed = true;
}

/* Takes each waiting request, answers it if asked to, and lets its thread go. */
static void serve(struct doorbell *doorbell, bool answering)
{
    for (size_t i = 0; i < DOORBELL_SLOT_COUNT; i++) {
        size_t slot = DOORBELL_SLOTS + (i << DOORBELL_SLOT_SHIFT);
        _Atomic uint32_t *state = word(doorbell, slot + DOORBELL_SLOT_STATE);
        uint32_t seen = *state, ticket = seen & ~PHASE_MASK;

        if ((seen & PHASE_MASK) != DOORBELL_RUNG ||
            !atomic_compare_exchange_strong(state, &seen, ticket + DOORBELL_TAKEN))
            continue;
        if (answering)
            answer(doorbell, slot, ticket);
        *state = 0;
        futex(state, FUTEX_WAKE, INT_MAX);
    }
}

static gboolean on_event(int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    eventfd_t ignored;

    eventfd_read(fd, &ignored);
    doorbell__want(data, 0);
    serve(data, true);
    return G_SOURCE_CONTINUE;
}

struct doorbell *doorbell__new(const struct doorbell_options *options)
{
    struct doorbell *doorbell = g_new0(struct doorbell, 1);

    doorbell->options = *options;
    doorbell->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    doorbell->source = g_unix_fd_add(doorbell->event, G_IO_IN, on_event, doorbell);
    doorbell->listener = worker__start("doorbell", listen_for_rings, doorbell);
    return doorbell;
}

void doorbell__free(struct doorbell *doorbell)
{
    if (!doorbell)
        return;
    doorbell->closing = true;
    ++*word(doorbell, DOORBELL_BELL);
    futex(word(doorbell, DOORBELL_BELL), FUTEX_WAKE, INT_MAX);
    g_thread_join(doorbell->listener);
    *word(doorbell, DOORBELL_WANTED) = 0;
    serve(doorbell, false);
    g_source_remove(doorbell->source);
    close(doorbell->event);
    g_free(doorbell);
}

void doorbell__want(struct doorbell *doorbell, unsigned reasons)
{
    unsigned before = doorbell->wanted;

    doorbell->wanted |= reasons;
    if (atomic_exchange(word(doorbell, DOORBELL_WANTED), doorbell->wanted) != before)
        doorbell->missed = true;
}

void doorbell__exempt(struct doorbell *doorbell, uint64_t key)
{
    *long_word(doorbell, DOORBELL_KEYS + key % DOORBELL_KEY_COUNT * sizeof(key)) = key;
}

void doorbell__exempt_none(struct doorbell *doorbell)
{
    for (size_t i = 0; i < DOORBELL_KEY_COUNT; i++)
        *long_word(doorbell, DOORBELL_KEYS + i * sizeof(uint64_t)) = 0;
}

bool doorbell__missed(struct doorbell *doorbell)
{
    doorbell__want(doorbell, 0);
    return doorbell->missed;
}
