/*
 * Counts the copies of a queue function that moves many messages. Each straight run of code weighs
 * as many messages as it stores, which holds however the loop was unrolled or peeled. A miss is an
 * edge that gives up before anything was moved. Where a loop has one edge for giving up early and
 * late, its counter tells the two apart.
 */
#include "arch/arithmetic.h"
#include "discover/progress.h"
#include "discover/region.h"

/* What a call may have done when it reaches a node. */
enum {
    FRESH = 1 << 0,  /* nothing yet */
    MOVED = 1 << 1,  /* moved a message */
    MISSED = 1 << 2, /* given up */
};

struct analysis {
    struct planner *planner;
    struct region region;
    uint64_t copy_line;      /* the source line that copies a message */
    uint64_t first_position; /* of the load with which a call begins */
    unsigned *bytes;         /* for each run, at its first store: the bytes copied */
    bool *may_copy;          /* the call can go on from this node to copy a message */
    uint8_t *states;
    uint32_t *witnesses; /* for each node, the registers that are zero just if nothing was moved */
};

static const struct instruction *instruction_at(const struct analysis *analysis, uint32_t node)
{
    return &analysis->region.flow->nodes[node].instruction;
}

static uint64_t line_at(const struct analysis *analysis, uint32_t node)
{
    const struct label *label = &analysis->region.labels[node];

    return label->copy ? POSITION_LINE(label->position) : 0;
}

/* Code that is optimised for size copies with a repeated store, whose count is a constant. */
static unsigned bytes_stored(const struct analysis *analysis, uint32_t node)
{
    const struct instruction *step = instruction_at(analysis, node);
    struct binary *binary = analysis->planner->binary;
    uint32_t first, last, counter;
    size_t size;

    if (step->stored != STORED_UNKNOWN)
        return step->stored;
    const uint8_t *code = binary__bytes(binary, step->address, &size);
    unsigned unit = arithmetic__repeated_copy(code, size, &counter);

    flow__straight_run(analysis->region.flow, node, &first, &last);
    while (unit && node-- > first) {
        step = instruction_at(analysis, node);
        if (!(step->writes & counter))
            continue;
        code = binary__bytes(binary, step->address, &size);
        return arithmetic__of(code, size) == ARITHMETIC_POSITIVE
                   ? MIN(unit * step->constant, STORED_UNKNOWN)
                   : STORED_UNKNOWN;
    }
    return STORED_UNKNOWN;
}

/* A thread-local address, which needs no register, is the caller's way to an argument. */
static bool may_read_queue(const struct instruction *step)
{
    return (step->traits & TRAIT_LOADS) && (step->reads || step->reference);
}

static void find_landmarks(struct analysis *analysis)
{
    g_autoptr(GHashTable) totals = g_hash_table_new(NULL, NULL);
    size_t most = 0;

    for (uint32_t i = 0; i < analysis->region.flow->count; i++) {
        const struct instruction *step = instruction_at(analysis, i);
        void *line = GSIZE_TO_POINTER(line_at(analysis, i));

        if (line && may_read_queue(step))
            analysis->first_position =
                MIN(analysis->first_position, analysis->region.labels[i].position);
        if (!line || !step->stored)
            continue;
        size_t total =
            GPOINTER_TO_SIZE(g_hash_table_lookup(totals, line)) + bytes_stored(analysis, i);
        g_hash_table_insert(totals, line, GSIZE_TO_POINTER(total));
        if (total > most) {
            most = total;
            analysis->copy_line = line_at(analysis, i);
        }
    }
}

/* Weighs the run first..last. False if it copies in a way that has no fixed size. */
static bool weigh_run(struct analysis *analysis, uint32_t first, uint32_t last, unsigned size)
{
    unsigned bytes = 0, frame_bytes = 0, vectors = 0;
    uint32_t store = FLOW_NONE;

    for (uint32_t i = first; i <= last; i++) {
        const struct instruction *step = instruction_at(analysis, i);

        if (analysis->region.labels[i].copy &&
            (step->flow == FLOW_CALL || bytes_stored(analysis, i) == STORED_UNKNOWN))
            return false;
        if (line_at(analysis, i) != analysis->copy_line)
            continue;
        vectors += (step->traits & TRAIT_LOADS) && !step->writes;
        *(step->traits & TRAIT_STORES ? &bytes : &frame_bytes) += bytes_stored(analysis, i);
        if (step->stored && store == FLOW_NONE)
            store = i;
    }
    /* Stores into the frame are spills, unless they make up whole messages. */
    if (frame_bytes % size == 0 || (bytes + frame_bytes) % size == 0)
        bytes += frame_bytes;
    if (bytes)
        analysis->bytes[store] = bytes;
    return bytes || (!vectors && frame_bytes <= size / 2);
}

/* The bytes that one message takes, or 0 if the runs do not store whole messages. */
static unsigned weigh(struct analysis *analysis, unsigned size)
{
    const struct flow *flow = analysis->region.flow;
    unsigned unit = UINT_MAX;

    if (!size || !analysis->copy_line)
        return 0;
    for (uint32_t i = 0, first, last; i < flow->count; i = last + 1) {
        flow__straight_run(flow, i, &first, &last);
        if (!weigh_run(analysis, first, last, size))
            return 0;
    }
    for (uint32_t i = 0; i < flow->count; i++)
        if (analysis->bytes[i])
            unit = MIN(unit, analysis->bytes[i]);
    /* The line may leave out padding, or store an index too. */
    if (unit <= size / 2 || unit >= 2 * size)
        return 0;
    for (uint32_t i = 0; i < flow->count; i++)
        if (analysis->bytes[i] % unit)
            return 0;
    return unit;
}

/* Whether an edge leads straight to the start of another call, as a retry does. */
static bool starts_over(const struct analysis *analysis, uint32_t branch, unsigned outcome)
{
    const struct region *region = &analysis->region;
    uint32_t node = region__edge(region, branch, outcome);

    for (uint32_t i = 0; node != FLOW_NONE && !analysis->bytes[node] && i < region->flow->count;
         i++, node = region__follow(region, node)) {
        const struct label *label = &region->labels[node];

        if (label->copy && label->position == analysis->first_position &&
            may_read_queue(instruction_at(analysis, node)))
            return label->copy != region->labels[branch].copy ||
                   label->position <= region->labels[branch].position;
    }
    return false;
}

static bool edge_may_copy(const struct analysis *analysis, uint32_t branch, unsigned outcome)
{
    uint32_t node = region__edge(&analysis->region, branch, outcome);

    return node != FLOW_NONE && analysis->may_copy[node] && !starts_over(analysis, branch, outcome);
}

static uint32_t pop(GArray *work)
{
    uint32_t node = g_array_index(work, uint32_t, work->len - 1);

    g_array_set_size(work, work->len - 1);
    return node;
}

static void find_may_copy(struct analysis *analysis)
{
    const struct region *region = &analysis->region;
    const struct flow *flow = region->flow;
    g_autoptr(GArray) work = g_array_new(false, false, sizeof(uint32_t));

    for (uint32_t i = 0; i < flow->count; i++)
        if (analysis->bytes[i]) {
            analysis->may_copy[i] = true;
            g_array_append_val(work, i);
        }
    while (work->len) {
        uint32_t node = pop(work);

        for (uint32_t i = 0; i < flow->nodes[node].predecessor_count; i++) {
            uint32_t from = flow->predecessors[flow->nodes[node].first_predecessor + i];
            bool leads = region__branches_at(region, from)
                             ? edge_may_copy(analysis, from, flow->nodes[from].taken == node)
                             : region__follow(region, from) == node;

            if (leads && !analysis->may_copy[from]) {
                analysis->may_copy[from] = true;
                g_array_append_val(work, from);
            }
        }
    }
}

static uint8_t state_after(const struct analysis *analysis, uint32_t node, unsigned outcome)
{
    const struct region *region = &analysis->region;
    uint8_t state = analysis->states[node];

    if (analysis->bytes[node])
        return MOVED;
    if (!region__branches_at(region, node))
        return region__follow(region, node) == FLOW_NONE ? FRESH : state;
    if (analysis->may_copy[node] && !edge_may_copy(analysis, node, outcome) &&
        (state & (FRESH | MISSED)))
        return (state & MOVED) | MISSED;
    return state;
}

static void find_states(struct analysis *analysis)
{
    const struct flow *flow = analysis->region.flow;
    g_autoptr(GArray) work = g_array_new(false, false, sizeof(uint32_t));

    for (uint32_t i = 0; i < flow->count; i++)
        if (flow->nodes[i].entered) {
            analysis->states[i] = FRESH;
            g_array_append_val(work, i);
        }
    while (work->len) {
        uint32_t node = pop(work);

        for (unsigned outcome = 0; outcome < 2; outcome++) {
            uint32_t to = region__edge(&analysis->region, node, outcome);
            uint8_t state = state_after(analysis, node, outcome);

            if (to != FLOW_NONE && (state & ~analysis->states[to])) {
                analysis->states[to] |= state;
                g_array_append_val(work, to);
            }
        }
    }
}

static uint32_t *find_witnesses(const struct analysis *analysis)
{
    const struct region *region = &analysis->region;
    g_autofree uint8_t *steps = g_new0(uint8_t, region->flow->count);

    for (uint32_t i = 0; i < region->flow->count; i++) {
        if (analysis->bytes[i])
            steps[i] = PROGRESS_MOVES;
        else if (!region__branches_at(region, i) && region__follow(region, i) == FLOW_NONE)
            steps[i] = PROGRESS_ENDS;
    }
    return progress__witnesses(analysis->planner->binary, region->flow, steps);
}

/* Whether an edge is the only way to where it leads. */
static bool owns_its_end(const struct analysis *analysis, uint32_t branch, unsigned outcome)
{
    const struct flow_node *nodes = analysis->region.flow->nodes;
    uint32_t node = region__edge(&analysis->region, branch, outcome);

    return node != FLOW_NONE && !nodes[node].entered && nodes[node].predecessor_count == 1;
}

static bool has_witness(const struct analysis *analysis, uint32_t branch)
{
    return analysis->witnesses[branch] &&
           (owns_its_end(analysis, branch, 0) || owns_its_end(analysis, branch, 1));
}

/* Why the misses cannot be told from the branches, or NULL. */
static const char *doubt_about_misses(const struct analysis *analysis)
{
    bool any_miss = false, any_loop = false;

    for (uint32_t i = 0; i < analysis->region.flow->count; i++) {
        if (!region__branches_at(&analysis->region, i))
            continue;
        uint8_t state = analysis->states[i];
        unsigned ways = edge_may_copy(analysis, i, 0) + edge_may_copy(analysis, i, 1);

        if (ways == 1 && (state & MOVED) && state != MOVED && !has_witness(analysis, i))
            return "one branch ends both the calls that moved nothing and the others";
        if (ways == 0 && state == FRESH)
            return "one of its branches has no clear outcome";
        any_miss |= ways == 1 && state != MOVED;
        any_loop |= ways > 0 && (state & MOVED);
    }
    return any_miss && any_loop ? NULL : "its loop or its test for full or empty was not found";
}

/* Adds `weight` misses each time a call that has moved nothing passes `branch` to reach `node`. */
static void count_empty_handed(struct analysis *analysis, uint32_t branch, uint32_t node,
                               int weight)
{
    struct site *site = planner__add_site(analysis->planner, analysis->region.labels[branch].copy,
                                          SITE_REGISTER, node);

    site->tested = g_bit_nth_lsf(analysis->witnesses[branch], -1);
    site->result_bytes = sizeof(uint64_t);
    site->effect[1].misses = weight;
}

static void add_miss(struct analysis *analysis, uint32_t branch, unsigned gives_up)
{
    const struct region *region = &analysis->region;

    if (!(analysis->states[branch] & MOVED)) {
        planner__add_site(analysis->planner, region->labels[branch].copy, SITE_BRANCH, branch)
            ->effect[gives_up]
            .misses = 1;
    } else if (owns_its_end(analysis, branch, gives_up)) {
        count_empty_handed(analysis, branch, region__edge(region, branch, gives_up), 1);
    } else {
        count_empty_handed(analysis, branch, branch, 1);
        count_empty_handed(analysis, branch, region__edge(region, branch, !gives_up), -1);
    }
}

static void add_misses(struct analysis *analysis, const struct copy *copies)
{
    find_may_copy(analysis);
    find_states(analysis);
    analysis->witnesses = find_witnesses(analysis);

    const char *doubt = doubt_about_misses(analysis);
    if (doubt) {
        planner__add_gap(analysis->planner, copies, true, doubt);
        return;
    }
    for (uint32_t i = 0; i < analysis->region.flow->count; i++) {
        if (!region__branches_at(&analysis->region, i) || analysis->states[i] == MOVED)
            continue;
        bool falls = edge_may_copy(analysis, i, 0);

        if (falls != edge_may_copy(analysis, i, 1))
            add_miss(analysis, i, falls);
    }
}

void batch__plan(struct planner *planner, const struct copy *copies, size_t count)
{
    uint32_t nodes = copies->flow->count;
    g_autofree unsigned *bytes = g_new0(unsigned, nodes);
    g_autofree bool *may_copy = g_new0(bool, nodes);
    g_autofree uint8_t *states = g_new0(uint8_t, nodes);
    struct analysis analysis = {
        .planner = planner,
        .first_position = UINT64_MAX,
        .bytes = bytes,
        .may_copy = may_copy,
        .states = states,
    };

    region__init(&analysis.region, planner->binary, copies, count);
    find_landmarks(&analysis);
    unsigned unit = weigh(&analysis, region__message_size(copies));
    for (uint32_t i = 0; unit && i < nodes; i++) {
        /* A breakpoint on a repeated store fires at each turn. Its count is set in the same run. */
        bool repeated = instruction_at(&analysis, i)->stored == STORED_UNKNOWN;

        if (bytes[i])
            planner__add_site(planner, analysis.region.labels[i].copy, SITE_PASS, i - repeated)
                ->effect[0]
                .count = bytes[i] / unit;
    }
    if (unit)
        add_misses(&analysis, copies);
    else
        planner__add_gap(planner, copies, false, "its loop does not store whole messages");
    g_free(analysis.witnesses);
    region__clear(&analysis.region);
}
