/* Sorts probes into groups. */
#include "engine/uprobe/subject.h"

#include "base/system.h"
#include "engine/uprobe/lookout.h"
#include "target/memory.h"
#include "target/threads.h"

/* Each group needs a thread to close it, so with more operations than this, they share groups. */
#define MAX_COUNTING_GROUPS 64

/* Details leave this many tallies to the operations of later processes. */
#define RESERVED_TALLIES 1024

#define NO_INSTRUCTION "one of its sites has no instruction that can be probed safely"

static void group__free(void *data)
{
    struct group *group = data;
    struct programs *programs = group->governor->programs;

    g_hash_table_remove(group->governor->groups, GUINT_TO_POINTER(group->number));
    programs__give_back(programs, SLOT_GROUP, group->number);
    for (unsigned i = 0; i < group->cookies->len; i++)
        programs__give_back(programs, SLOT_PROBE, g_array_index(group->cookies, uint64_t, i));
    for (unsigned i = 0; i < group->ledgers->len; i++)
        programs__give_back(programs, SLOT_TALLY,
                            ((struct ledger *)group->ledgers->pdata[i])->slot);
    g_array_unref(group->offsets);
    g_array_unref(group->cookies);
    g_ptr_array_unref(group->instructions);
    g_ptr_array_unref(group->ledgers);
    tracking__free(group->tracking);
    lookout__forget(group);
    g_free(group);
}

struct subject *subject__new(const struct probe_request *request)
{
    pid_t tid = threads__living(request->pid);
    int memory = memory__open_to_read(tid);
    struct subject *subject;

    if (memory < 0)
        return NULL;
    subject = g_new(struct subject, 1);
    *subject = (struct subject){
        .pid = request->pid,
        .tid = tid,
        .plan = request->plan,
        .bias = request->bias,
        .memory = memory,
        .gauges = gauges__new(request->plan->binary, request->bias, tid, memory),
        .groups = g_ptr_array_new_with_free_func(group__free),
        .unprobed = g_array_new(false, false, sizeof(struct choice)),
    };
    return subject;
}

void subject__free(struct subject *subject)
{
    if (!subject)
        return;
    g_ptr_array_unref(subject->groups);
    g_array_unref(subject->unprobed);
    gauges__free(subject->gauges);
    system__close(&subject->memory);
    g_free(subject);
}

static struct group *add_group(struct subject *subject, struct governor *governor,
                               enum purpose purpose)
{
    struct group *group = g_new(struct group, 1);

    *group = (struct group){
        .governor = governor,
        .subject = subject,
        .number = programs__take(governor->programs, SLOT_GROUP),
        .purpose = purpose,
        .offsets = g_array_new(false, false, sizeof(uint64_t)),
        .cookies = g_array_new(false, false, sizeof(uint64_t)),
        .instructions = g_ptr_array_new(),
        .ledgers = g_ptr_array_new_with_free_func((GDestroyNotify)ledger__free),
    };
    g_ptr_array_add(subject->groups, group);
    g_hash_table_insert(governor->groups, GUINT_TO_POINTER(group->number), group);
    return group;
}

/* The ledger of an actor type whose steps the group's probes count as well. NULL without room. */
static struct ledger *part_of(struct group *group, const struct operation *type)
{
    struct programs *programs = group->governor->programs;
    struct ledger *ledger;

    for (unsigned i = 0; i < group->ledgers->len; i++)
        if (((struct ledger *)group->ledgers->pdata[i])->operation == type)
            return group->ledgers->pdata[i];
    if (programs__room(programs, SLOT_TALLY) <= RESERVED_TALLIES)
        return NULL;
    ledger = ledger__new(type, PURPOSE_DETAILS, programs__take(programs, SLOT_TALLY),
                         programs->cpu_count);
    ledger->affects[QUANTITY_COUNT] = true;
    g_ptr_array_add(group->ledgers, ledger);
    return ledger;
}

static void add_probe(struct group *group, struct ledger *ledger, const struct choice *choice,
                      unsigned timer)
{
    struct programs *programs = group->governor->programs;
    uint64_t cookie = programs__take(programs, SLOT_PROBE), offset = 0;
    struct probe *probe = &programs->probes[cookie];

    *probe = choice->probe;
    probe->group = group->number;
    probe->tally = ledger->slot;
    probe->timer = timer;
    if (choice->part) {
        const struct ledger *part = part_of(group, choice->part);

        probe->part = part ? part->slot + 1 : 0;
        if (!part)
            g_array_append_val(group->subject->unprobed,
                               ((struct choice){.operation = choice->part}));
    }
    binary__offset_of_address(group->subject->plan->binary, choice->instruction->address, &offset);
    g_array_append_val(group->offsets, offset);
    g_array_append_val(group->cookies, cookie);
    g_ptr_array_add(group->instructions, (void *)choice->instruction);
}

/* `choices` are all those of one operation and purpose. */
static void add_ledger(struct group *group, const struct choice *choices, unsigned count,
                       unsigned timer)
{
    struct programs *programs = group->governor->programs;
    struct ledger *ledger = ledger__new(choices->operation, choices->purpose,
                                        programs__take(programs, SLOT_TALLY), programs->cpu_count);
    bool alone = !group->ledgers->len;

    g_ptr_array_add(group->ledgers, ledger);
    for (const struct choice *choice = choices; choice < choices + count; choice++) {
        for (int quantity = 0; quantity < QUANTITIES; quantity++)
            ledger->affects[quantity] |=
                choice->probe.effect[0][quantity] || choice->probe.effect[1][quantity];
        if (choice->instruction)
            add_probe(group, ledger, choice, timer);
        else
            ledger->incomplete = NO_INSTRUCTION;
    }
    /* Gauges are matched to the count of one operation. */
    g_clear_pointer(&group->tracking, tracking__free);
    if (alone && group->purpose == PURPOSE_COUNT && group->subject->gauges)
        group->tracking = tracking__new(programs->cpu_count);
}

static bool has_room(const struct programs *programs, unsigned probes)
{
    return probes <= MIN(programs__room(programs, SLOT_PROBE), MAX_LINK_PROBES) &&
           programs__room(programs, SLOT_GROUP) && programs__room(programs, SLOT_TALLY);
}

static unsigned run_length(const GArray *choices, unsigned start)
{
    const struct choice *first = &g_array_index(choices, struct choice, start);
    unsigned length = 1;

    while (start + length < choices->len && first[length].operation == first->operation &&
           first[length].purpose == first->purpose)
        length++;
    return length;
}

static bool find_timer(GPtrArray *timers, const struct operation *operation, unsigned *timer)
{
    if (!g_ptr_array_find(timers, operation, NULL) && timers->len < MAX_TIMERS)
        g_ptr_array_add(timers, (void *)operation);
    return g_ptr_array_find(timers, operation, timer);
}

void subject__add_groups(struct subject *subject, struct governor *governor, const GArray *choices,
                         GPtrArray *timers)
{
    struct group *group = NULL;
    unsigned runs = 0, length;

    for (unsigned i = 0; i < choices->len; i += run_length(choices, i))
        runs += g_array_index(choices, struct choice, i).purpose <= PURPOSE_TIME;
    for (unsigned i = 0; i < choices->len; i += length) {
        const struct choice *first = &g_array_index(choices, struct choice, i);
        bool times = first->purpose == PURPOSE_TIME;
        unsigned timer = 0;

        length = run_length(choices, i);
        if (!has_room(governor->programs, length) ||
            (first->purpose == PURPOSE_DETAILS &&
             programs__room(governor->programs, SLOT_TALLY) <= RESERVED_TALLIES)) {
            if (!times)
                g_array_append_val(subject->unprobed, *first);
            continue;
        }
        if (times && !find_timer(timers, first->operation, &timer))
            continue;
        if (!group || times || group->purpose != first->purpose ||
            (first->purpose < PURPOSE_TIME && group->ledgers->len > runs / MAX_COUNTING_GROUPS) ||
            group->offsets->len + length > MAX_LINK_PROBES)
            group = add_group(subject, governor, first->purpose);
        add_ledger(group, first, length, timer);
    }
}
