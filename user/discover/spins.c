/* Finds the spin loops and the locked instructions of the functions that were sampled. */
#include "discover/spins.h"

#include "arch/instruction.h"
#include "base/sorted.h"

/* A longer way back to a pause is a loop that does more than wait. */
#define MAX_LOOP_LENGTH 16
/* These bound the time that one function can take. */
#define MAX_FUNCTION_BYTES (1 << 20)
#define MAX_VISITS_PER_PAUSE 512
#define NOWHERE UINT32_MAX

struct step {
    uint64_t address; /* first, for sorted__first_from */
    uint64_t target;
    uint32_t successors[2];
    unsigned ways_in;
    uint16_t traits;
    uint8_t length, flow;
    enum spin spin;
};

/* One that matters, by the address of the instruction after it. */
struct mark {
    uint64_t end; /* likewise */
    struct conduct conduct;
};

struct spins {
    GHashTable *functions; /* the function's bytes -> GArray of struct mark */
};

struct search {
    struct step *steps;
    uint32_t path[MAX_LOOP_LENGTH]; /* it begins at the pause */
    unsigned visits;
};

struct spins *spins__new(void)
{
    struct spins *spins = g_new(struct spins, 1);

    spins->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return spins;
}

void spins__free(struct spins *spins)
{
    if (!spins)
        return;
    g_hash_table_unref(spins->functions);
    g_free(spins);
}

static GArray *decode(const uint8_t *code, size_t size, uint64_t address)
{
    GArray *steps = g_array_new(false, false, sizeof(struct step));
    struct instruction in;

    for (size_t at = 0; at < size && instruction__decode(&in, code + at, size - at, address + at);
         at += in.length) {
        struct step step = {.address = in.address,
                            .target = in.target,
                            .successors = {NOWHERE, NOWHERE},
                            .traits = in.traits,
                            .length = in.length,
                            .flow = in.flow};

        g_array_append_val(steps, step);
    }
    return steps;
}

static void link_steps(struct step *steps, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        struct step *step = &steps[i];
        bool jumps = step->flow == FLOW_BRANCH || step->flow == FLOW_JUMP;
        size_t taken =
            jumps ? sorted__first_from(steps, count, sizeof *steps, step->target) : count;

        if (i + 1 < count &&
            (step->flow == FLOW_NEXT || step->flow == FLOW_BRANCH || step->flow == FLOW_CALL))
            step->successors[0] = i + 1;
        if (taken < count && steps[taken].address == step->target)
            step->successors[1] = taken;
        for (size_t way = 0; way < G_N_ELEMENTS(step->successors); way++)
            if (step->successors[way] != NOWHERE)
                steps[step->successors[way]].ways_in++;
    }
}

/* From the first join on, the code is also the first try, which is no spinning. */
static void mark_loop(const struct search *search, unsigned length)
{
    enum spin spin = SPIN_WAIT;

    for (unsigned i = 0; i < length; i++)
        if (search->steps[search->path[i]].traits & TRAIT_LOCKED)
            spin = SPIN_LOCK;
    for (unsigned i = 0; i < length; i++) {
        struct step *step = &search->steps[search->path[i]];

        if (i && step->ways_in > 1)
            break;
        step->spin = MAX(step->spin, spin);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_LOOP_LENGTH deep */
static void follow(struct search *search, uint32_t node, unsigned length)
{
    if (length && node == search->path[0]) {
        mark_loop(search, length);
    } else if (node != NOWHERE && length < MAX_LOOP_LENGTH &&
               search->visits++ < MAX_VISITS_PER_PAUSE) {
        search->path[length] = node;
        follow(search, search->steps[node].successors[0], length + 1);
        follow(search, search->steps[node].successors[1], length + 1);
    }
}

/* An interrupt can come one quick instruction later still, when the two retire together. */
static uint64_t locked_at(const struct step *steps, uint32_t i)
{
    if (steps[i].traits & TRAIT_LOCKED)
        return steps[i].address;
    if (i && steps[i - 1].traits & TRAIT_LOCKED && steps[i].ways_in == 1 &&
        steps[i].flow == FLOW_NEXT &&
        !(steps[i].traits & (TRAIT_LOADS | TRAIT_STORES | TRAIT_PINNED | TRAIT_PAUSE)))
        return steps[i - 1].address;
    return 0;
}

static GArray *marks_of(const uint8_t *code, size_t size, uint64_t address)
{
    g_autoptr(GArray) decoded = decode(code, size, address);
    GArray *marks = g_array_new(false, false, sizeof(struct mark));
    struct step *steps = (void *)decoded->data;

    link_steps(steps, decoded->len);
    for (uint32_t i = 0; i < decoded->len; i++) {
        if (!(steps[i].traits & TRAIT_PAUSE))
            continue;
        steps[i].spin = MAX(steps[i].spin, SPIN_WAIT);
        follow(&(struct search){.steps = steps}, i, 0);
    }
    for (uint32_t i = 0; i < decoded->len; i++) {
        struct mark mark = {steps[i].address + steps[i].length,
                            {steps[i].spin, locked_at(steps, i)}};

        if (steps[i].successors[0] != NOWHERE && (mark.conduct.spin || mark.conduct.atomic))
            g_array_append_val(marks, mark);
    }
    return marks;
}

static bool function_range(struct binary *binary, uint64_t address, struct address_range *range)
{
    const struct symbol *function = binary__function_at(binary, address);

    if (!function)
        return binary__described_range(binary, address, range);
    *range = (struct address_range){function->address, function->address + function->size};
    return true;
}

struct conduct spins__before(struct spins *spins, struct binary *binary, uint64_t address)
{
    struct address_range range;
    size_t size = 0, index;
    const uint8_t *code =
        function_range(binary, address, &range) ? binary__bytes(binary, range.start, &size) : NULL;
    GArray *marks = code ? g_hash_table_lookup(spins->functions, code) : NULL;

    if (!code)
        return (struct conduct){0};
    if (!marks) {
        size = MIN(size, range.end - range.start);
        marks = marks_of(code, MIN(size, MAX_FUNCTION_BYTES), range.start);
        g_hash_table_insert(spins->functions, (void *)code, marks);
    }
    index = sorted__first_from(marks->data, marks->len, sizeof(struct mark), address);
    if (index == marks->len || g_array_index(marks, struct mark, index).end != address)
        return (struct conduct){0};
    return g_array_index(marks, struct mark, index).conduct;
}
