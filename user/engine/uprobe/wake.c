/*
 * Tells which samples are the probes' and not the program's. Much of a trap runs with interrupts
 * off, and a tick in that time arrives at the instruction where the program resumes.
 */
#include "engine/uprobe/wake.h"

#include <glib.h>

#include "base/system.h"

/* Samples are read well within this time. */
#define MEMORY_NS (5 * NS_PER_SECOND)
#define RECENT_BURSTS 256
/* A breakpoint is there a little before the keeper says so, and a little after. */
#define MARGIN_NS (NS_PER_MS / 2)

struct landing {
    pid_t pid;
    uint64_t address;
    unsigned probes;
    uint64_t left_ns; /* when the last of them went */
};

struct wake {
    GHashTable *landings; /* a set of struct landing */
    uint64_t swept_ns;
    struct {
        uint64_t start_ns, end_ns;
    } bursts[RECENT_BURSTS];
    size_t burst_count;
    uint64_t judged_ns; /* the time of the latest sample */
    uint64_t disturbed_ns;
    uint64_t open_ns; /* from when the open burst is not in that yet, or 0 */
};

static unsigned hash_landing(const void *key)
{
    const struct landing *landing = key;

    return landing->address * 31 + landing->pid;
}

static gboolean same_landing(const void *left, const void *right)
{
    const struct landing *a = left, *b = right;

    return a->pid == b->pid && a->address == b->address;
}

struct wake *wake__new(void)
{
    struct wake *wake = g_new0(struct wake, 1);

    wake->landings = g_hash_table_new_full(hash_landing, same_landing, g_free, NULL);
    return wake;
}

void wake__free(struct wake *wake)
{
    if (!wake)
        return;
    g_hash_table_unref(wake->landings);
    g_free(wake);
}

static void change_landing(struct wake *wake, pid_t pid, uint64_t address, int change)
{
    struct landing key = {.pid = pid, .address = address};
    struct landing *landing = g_hash_table_lookup(wake->landings, &key);

    if (!landing) {
        landing = g_memdup2(&key, sizeof(key));
        g_hash_table_add(wake->landings, landing);
    }
    landing->probes += change;
    landing->left_ns = system__now_ns();
}

static void change_landings(struct wake *wake, pid_t pid, uint64_t bias,
                            const struct instruction *instruction, int change)
{
    if (instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH)
        change_landing(wake, pid, bias + instruction->address + instruction->length, change);
    if (instruction->target)
        change_landing(wake, pid, bias + instruction->target, change);
}

void wake__add_probe(struct wake *wake, pid_t pid, uint64_t bias,
                     const struct instruction *instruction)
{
    change_landings(wake, pid, bias, instruction, 1);
}

static gboolean is_stale(void *key, G_GNUC_UNUSED void *value, void *now)
{
    const struct landing *landing = key;

    return !landing->probes && landing->left_ns + MEMORY_NS < *(uint64_t *)now;
}

void wake__remove_probe(struct wake *wake, pid_t pid, uint64_t bias,
                        const struct instruction *instruction)
{
    uint64_t now = system__now_ns();

    change_landings(wake, pid, bias, instruction, -1);
    if (now > wake->swept_ns + MEMORY_NS) {
        wake->swept_ns = now;
        g_hash_table_foreach_remove(wake->landings, is_stale, &now);
    }
}

/*
 * The kept samples are scaled up by the time that was left out, so that time must be just where
 * samples were left out, even if some were judged before the news came.
 */
void wake__begin_burst(struct wake *wake, uint64_t time_ns)
{
    size_t index = wake->burst_count++ % RECENT_BURSTS;

    wake->open_ns = wake->bursts[index].start_ns = MAX(time_ns - MARGIN_NS, wake->judged_ns);
    wake->bursts[index].end_ns = UINT64_MAX;
}

static void book_burst(struct wake *wake, uint64_t until_ns)
{
    wake->disturbed_ns += until_ns - MIN(until_ns, wake->open_ns);
    wake->open_ns = until_ns;
}

void wake__end_burst(struct wake *wake, uint64_t time_ns)
{
    size_t index = (wake->burst_count - 1) % RECENT_BURSTS;

    if (wake->bursts[index].end_ns != UINT64_MAX)
        return;
    wake->bursts[index].end_ns = MAX(time_ns + MARGIN_NS, wake->judged_ns);
    book_burst(wake, wake->bursts[index].end_ns);
    wake->open_ns = 0;
}

void wake__cut(struct wake *wake)
{
    if (wake->open_ns)
        book_burst(wake, system__now_ns());
}

static bool is_in_burst(const struct wake *wake, uint64_t time_ns)
{
    for (size_t back = 1; back <= MIN(wake->burst_count, RECENT_BURSTS); back++) {
        size_t index = (wake->burst_count - back) % RECENT_BURSTS;

        if (time_ns >= wake->bursts[index].start_ns)
            return time_ns < wake->bursts[index].end_ns;
    }
    return false;
}

enum sample_verdict wake__judge(struct wake *wake, const struct sample *sample)
{
    struct landing key = {.pid = sample->pid, .address = sample->user.value[REGISTER_IP]};
    const struct landing *landing = g_hash_table_lookup(wake->landings, &key);

    wake->judged_ns = MAX(wake->judged_ns, sample->time_ns);
    if (is_in_burst(wake, sample->time_ns))
        return SAMPLE_DISTURBED;
    if (sample->in_uprobe || (landing && (landing->probes || sample->time_ns < landing->left_ns)))
        return SAMPLE_OVERHEAD;
    return SAMPLE_KEEP;
}

uint64_t wake__disturbed_ns(const struct wake *wake)
{
    return wake->disturbed_ns;
}

void wake__reset(struct wake *wake)
{
    wake->disturbed_ns = 0;
}
