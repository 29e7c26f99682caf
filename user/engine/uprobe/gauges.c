/* Finds the words in the runtime's statistics that keep growing, and reads them. */
#include "engine/uprobe/gauges.h"

#include <unistd.h>

#include "base/system.h"
#include "discover/preset.h"
#include "target/memory.h"

#define MAX_STATISTICS_BYTES (256UL << 20)
#define LOOK_INTERVAL_MS 8
/* The process may exit at any moment, and what it counted since the last reading is lost. */
#define READ_INTERVAL_MS 20
/* Growing words that crowd like this are the messages in a queue, not counters. */
#define CROWD_BYTES 1024
#define CROWD_WORDS 6

struct candidate {
    uint64_t address, first, value;
};

struct gauges {
    uint64_t start, size; /* whole pages */
    pid_t tid;
    int memory;
    unsigned timer, looks;
    GPtrArray *pages; /* a copy of each written page, at the first look */
    GArray *candidates;
    uint64_t looked_ns;
    unsigned count;
    __u64 addresses[MAX_GAUGES];
    struct gauge_values first, latest;
};

struct gauges *gauges__new(struct binary *binary, uint64_t bias, pid_t tid, int memory)
{
    const struct symbol *symbol = binary__symbol_named(binary, aether_preset.statistics);
    size_t page = getpagesize();
    struct gauges *gauges;

    if (!symbol || symbol->kind != SYMBOL_DATA || !symbol->size ||
        symbol->size > MAX_STATISTICS_BYTES)
        return NULL;
    gauges = g_new0(struct gauges, 1);
    gauges->start = symbol->address + bias;
    gauges->size = symbol->size;
    gauges->tid = tid;
    gauges->memory = memory;
    gauges->pages = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(gauges->pages, (gauges->start % page + symbol->size + page - 1) / page);
    gauges->candidates = g_array_new(false, false, sizeof(struct candidate));
    return gauges;
}

void gauges__free(struct gauges *gauges)
{
    if (!gauges)
        return;
    g_clear_handle_id(&gauges->timer, g_source_remove);
    g_ptr_array_unref(gauges->pages);
    g_array_unref(gauges->candidates);
    g_free(gauges);
}

static uint64_t page_address(const struct gauges *gauges, size_t index)
{
    return (gauges->start / getpagesize() + index) * getpagesize();
}

static uint64_t *copy_page(const struct gauges *gauges, size_t index)
{
    uint64_t *words = g_malloc0(getpagesize());

    memory__read(gauges->memory, page_address(gauges, index), words, getpagesize());
    return words;
}

/* Nothing is counted more than once a nanosecond. */
static bool has_grown(uint64_t before, uint64_t now, uint64_t elapsed_ns)
{
    return now > before && now - before < elapsed_ns;
}

static void find_grown_words(struct gauges *gauges)
{
    for (size_t i = 0; i < gauges->pages->len; i++) {
        g_autofree uint64_t *before = g_steal_pointer(&gauges->pages->pdata[i]);
        g_autofree uint64_t *now = before ? copy_page(gauges, i) : NULL;
        uint64_t elapsed_ns = system__now_ns() - gauges->looked_ns;

        for (size_t w = 0; now && w < getpagesize() / sizeof(*now); w++) {
            struct candidate word = {page_address(gauges, i) + w * sizeof(*now), before[w], now[w]};

            if (word.address - gauges->start < gauges->size &&
                has_grown(before[w], now[w], elapsed_ns))
                g_array_append_val(gauges->candidates, word);
        }
    }
}

static bool is_in_crowd(const GArray *candidates, unsigned index)
{
    const struct candidate *words = (const struct candidate *)candidates->data;

    for (unsigned low = index > CROWD_WORDS ? index - CROWD_WORDS : 0;
         low <= index && low + CROWD_WORDS < candidates->len; low++)
        if (words[low + CROWD_WORDS].address - words[low].address < CROWD_BYTES)
            return true;
    return false;
}

static void keep_still_growing(struct gauges *gauges)
{
    for (unsigned i = 0; i < gauges->candidates->len && gauges->count < MAX_GAUGES; i++) {
        const struct candidate *word = &g_array_index(gauges->candidates, struct candidate, i);
        uint64_t value;

        if (is_in_crowd(gauges->candidates, i) ||
            !memory__read(gauges->memory, word->address, &value, sizeof(value)) ||
            !has_grown(word->value, value, system__now_ns() - gauges->looked_ns))
            continue;
        gauges->addresses[gauges->count] = word->address;
        gauges->first.values[gauges->count++] = word->first;
    }
    g_array_set_size(gauges->candidates, 0);
    gauges->first.time_ns = gauges->count ? gauges->looked_ns : 0;
    gauges->latest = gauges->first;
}

static gboolean on_read(void *gauges)
{
    gauges__latest(gauges);
    return G_SOURCE_CONTINUE;
}

static gboolean on_look(void *data)
{
    struct gauges *gauges = data;

    if (gauges->looks++ == 1) {
        find_grown_words(gauges);
        return G_SOURCE_CONTINUE;
    }
    keep_still_growing(gauges);
    gauges->looks = 0;
    gauges->timer = gauges->count ? g_timeout_add(READ_INTERVAL_MS, on_read, gauges) : 0;
    return G_SOURCE_REMOVE;
}

void gauges__search(struct gauges *gauges)
{
    g_autofree bool *written = NULL;

    if (!gauges || gauges->timer)
        return;
    written = memory__written_pages(gauges->tid, page_address(gauges, 0), gauges->pages->len);
    gauges->looked_ns = system__now_ns();
    for (size_t i = 0; i < gauges->pages->len; i++)
        gauges->pages->pdata[i] = written[i] ? copy_page(gauges, i) : NULL;
    gauges->looks = 1;
    gauges->timer = g_timeout_add(LOOK_INTERVAL_MS, on_look, gauges);
}

bool gauges__searching(const struct gauges *gauges)
{
    return gauges && gauges->looks;
}

unsigned gauges__addresses(const struct gauges *gauges, __u64 *addresses)
{
    if (!gauges)
        return 0;
    memcpy(addresses, gauges->addresses, sizeof(gauges->addresses));
    return gauges->count;
}

const struct gauge_values *gauges__first(const struct gauges *gauges)
{
    return &gauges->first;
}

const struct gauge_values *gauges__last_read(const struct gauges *gauges)
{
    return &gauges->latest;
}

const struct gauge_values *gauges__latest(struct gauges *gauges)
{
    struct gauge_values now = {.time_ns = system__now_ns()};

    for (unsigned i = 0; i < gauges->count; i++)
        if (!memory__read(gauges->memory, gauges->addresses[i], &now.values[i], sizeof(uint64_t)))
            return &gauges->latest;
    if (gauges->count)
        gauges->latest = now;
    return &gauges->latest;
}
