/* Builds the control-flow graph of a function, and finds every way into its instructions. */
#include "discover/flow.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "arch/registers.h"
#include "base/sorted.h"
#include "discover/landings.h"

#define MAX_PIECE_BYTES (16U << 20)
#define FUNCTION_ALIGNMENT 16
#define MAX_LABEL_BASES 64

struct builder {
    struct landings *landings;
    struct binary *binary;
    struct flow *flow;
    GArray *pieces;
    bool doubt; /* any instruction may be entered */
};

static bool decode_at(struct binary *binary, uint64_t address, uint64_t end,
                      struct instruction *out)
{
    size_t size;
    const uint8_t *code = binary__bytes(binary, address, &size);

    return code && instruction__decode(out, code, MIN(size, end - address), address);
}

static bool jumps_into(struct binary *binary, const struct symbol *from, const struct symbol *to)
{
    uint64_t end = from->address + MIN(from->size, MAX_PIECE_BYTES);
    struct instruction step;

    for (uint64_t at = from->address; at < end && decode_at(binary, at, end, &step);
         at += step.length) {
        /* A jump to the start of a function is a tail call, which any function may make. */
        bool inside = step.target != to->address || landings__cold_stem(to->name);

        if (step.flow != FLOW_CALL && inside && step.target - to->address < to->size)
            return true;
    }
    return false;
}

/* Static functions of different files share names, and then only their jumps pair the pieces. */
static bool owns(struct binary *binary, const GPtrArray *family, const struct symbol *function,
                 const struct symbol *cold)
{
    return !landings__cold_stem(function->name) && landings__cold_stem(cold->name) &&
           (family->len == 2 || jumps_into(binary, function, cold) ||
            jumps_into(binary, cold, function));
}

static const struct symbol *owner_of(struct builder *builder, const struct symbol *piece)
{
    g_autofree char *stem = g_strndup(piece->name, landings__cold_stem(piece->name));
    const GPtrArray *family = *stem ? landings__family(builder->landings, stem) : NULL;

    for (unsigned i = 0; family && i < family->len; i++) {
        const struct symbol *member = family->pdata[i];

        if (owns(builder->binary, family, member, piece))
            return binary__function_at(builder->binary, member->address) ?: member;
    }
    builder->doubt = *stem;
    return piece;
}

static const struct symbol *symbols_from(struct binary *binary, uint64_t address,
                                         const struct symbol **end)
{
    size_t count;
    const struct symbol *symbols = binary__symbols(binary, &count);

    *end = symbols + count;
    return symbols + sorted__first_from(symbols, count, sizeof(*symbols), address);
}

static void add_piece(struct builder *builder, const struct symbol *symbol)
{
    struct address_range piece = {symbol->address, symbol->address + symbol->size};

    for (unsigned i = 0; i < builder->pieces->len; i++) {
        const struct address_range *other =
            &g_array_index(builder->pieces, struct address_range, i);

        if (piece.start < other->end && other->start < piece.end)
            return;
    }
    g_array_append_val(builder->pieces, piece);
}

static void find_pieces(struct builder *builder)
{
    const struct symbol *function = builder->flow->function, *end;

    add_piece(builder, function);
    for (const struct symbol *alias = symbols_from(builder->binary, function->address, &end);
         alias < end && alias->address == function->address; alias++) {
        const GPtrArray *family = landings__family(builder->landings, alias->name);

        for (unsigned i = 0; family && i < family->len; i++)
            if (owns(builder->binary, family, alias, family->pdata[i]))
                add_piece(builder, family->pdata[i]);
    }
    g_array_sort(builder->pieces, sorted__compare);
}

/* Filler ends at a symbol or an aligned address. What ends elsewhere is nameless code. */
static void decode_padding(struct binary *binary, uint64_t at, GArray *nodes)
{
    const struct symbol *end, *following = symbols_from(binary, at, &end);
    uint64_t limit = following < end ? following->address : UINT64_MAX;
    struct flow_node node = {.next = FLOW_NONE, .taken = FLOW_NONE, .unreachable = true};
    unsigned before = nodes->len;

    for (; at < limit && at % FUNCTION_ALIGNMENT; at += node.instruction.length) {
        if (!decode_at(binary, at, limit, &node.instruction) ||
            !(node.instruction.traits & TRAIT_PADDING) || binary__function_at(binary, at)) {
            g_array_set_size(nodes, before);
            return;
        }
        g_array_append_val(nodes, node);
    }
}

static bool decode_piece(struct builder *builder, const struct address_range *piece, GArray *nodes,
                         GError **error)
{
    const char *name = builder->flow->function->name;
    struct flow_node node = {.taken = FLOW_NONE};
    struct instruction *step = &node.instruction;

    if (piece->end - piece->start > MAX_PIECE_BYTES)
        return fail(error, E2BIG, "%s has more than %u MiB of code", name, MAX_PIECE_BYTES >> 20);
    for (uint64_t at = piece->start; at < piece->end; at += step->length) {
        unsigned base;
        int64_t offset;

        if (!decode_at(builder->binary, at, piece->end, step))
            return fail(error, ENOEXEC, "cannot decode %s at 0x%" PRIx64, name, at);
        if ((step->traits & TRAIT_FRAME_BASED) &&
            binary__cfa_at(builder->binary, at, &base, &offset) && base == REGISTER_FP)
            step->traits &= ~TRAIT_STORES;
        bool goes_on =
            step->flow == FLOW_NEXT || step->flow == FLOW_BRANCH || step->flow == FLOW_CALL;
        node.next = goes_on && at + step->length < piece->end ? nodes->len + 1 : FLOW_NONE;
        g_array_append_val(nodes, node);
    }
    if (step->flow != FLOW_NEXT && step->flow != FLOW_BRANCH)
        decode_padding(builder->binary, piece->end, nodes);
    return true;
}

/* The node whose bytes include `address`. */
static uint32_t node_over(const struct flow *flow, uint64_t address)
{
    size_t above = sorted__first_from(flow->nodes, flow->count, sizeof(*flow->nodes), address + 1);

    if (above == 0)
        return FLOW_NONE;
    const struct instruction *step = &flow->nodes[above - 1].instruction;
    return address - step->address < step->length ? above - 1 : FLOW_NONE;
}

uint32_t flow__find(const struct flow *flow, uint64_t address)
{
    uint32_t node = node_over(flow, address);

    return node != FLOW_NONE && flow->nodes[node].instruction.address == address ? node : FLOW_NONE;
}

static bool enter(struct flow *flow, uint64_t address)
{
    uint32_t node = flow__find(flow, address);

    if (node != FLOW_NONE)
        flow->nodes[node].entered = true;
    return node != FLOW_NONE;
}

/* Whether a jump to `address` is a tail call: to a function's start, or to a PLT entry. */
static bool starts_function(struct binary *binary, uint64_t address)
{
    const struct symbol *function = binary__function_at(binary, address);
    struct instruction step;

    if (function && function->address == address)
        return !landings__cold_stem(function->name);
    if (!binary__decode(binary, address, &step))
        return false;
    if ((step.traits & TRAIT_PINNED) && !binary__decode(binary, address + step.length, &step))
        return false;
    return step.flow == FLOW_JUMP && step.reference;
}

static bool link_jumps(struct builder *builder, GError **error)
{
    struct flow *flow = builder->flow;

    for (struct flow_node *node = flow->nodes; node < flow->nodes + flow->count; node++) {
        uint64_t target = node->instruction.target;
        uint32_t to = target ? node_over(flow, target) : FLOW_NONE;

        if (to == FLOW_NONE) {
            /* It may lead to a cold piece that has lost its name, and that jumps back. */
            if (target && node->instruction.flow != FLOW_CALL &&
                !starts_function(builder->binary, target))
                builder->doubt = true;
            continue;
        }
        struct instruction *landing = &flow->nodes[to].instruction;
        if (landing->address != target) {
            /* glibc jumps over a lock prefix while it has a single thread. */
            if (!(landing->traits & TRAIT_LOCKED) || target != landing->address + 1)
                return fail(error, ENOEXEC, "%s jumps into an instruction at 0x%" PRIx64,
                            flow->function->name, target);
            landing->traits |= TRAIT_PINNED;
        }
        if (node->instruction.flow == FLOW_CALL)
            flow->nodes[to].entered = true;
        else
            node->taken = to;
    }
    return true;
}

/* Reads `table` as 32-bit offsets from `base`, for as long as they lead into the function. */
static void enter_offsets(struct builder *builder, uint64_t table, uint64_t base)
{
    size_t size = 0;
    const uint8_t *bytes = table ? binary__bytes(builder->binary, table, &size) : NULL;

    for (size_t at = 0; bytes && at + sizeof(int32_t) <= size; at += sizeof(int32_t)) {
        int32_t offset;

        memcpy(&offset, bytes + at, sizeof(offset));
        /* A case that cannot happen may point just past the end of a piece. */
        if (!enter(builder->flow, base + offset) &&
            node_over(builder->flow, base + offset - 1) == FLOW_NONE)
            return;
    }
}

/* A switch counts its offsets from the table, and a computed goto may count them from a label. */
static void enter_tables(struct builder *builder, const GArray *labels)
{
    const struct flow *flow = builder->flow;

    if (labels->len > MAX_LABEL_BASES) {
        builder->doubt = true;
        return;
    }
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct instruction *step = &flow->nodes[i].instruction;
        uint64_t table = step->reference ? step->reference : step->constant;

        enter_offsets(builder, table, table);
        for (unsigned j = 0; j < labels->len; j++)
            enter_offsets(builder, table, g_array_index(labels, uint64_t, j));
    }
}

static void enter_jumps(struct builder *builder, const struct address_range *piece)
{
    g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(struct jump));

    landings__jumps(builder->landings, piece->start, piece->end, jumps);
    for (unsigned i = 0; i < jumps->len; i++)
        if (node_over(builder->flow, g_array_index(jumps, struct jump, i).source) == FLOW_NONE)
            enter(builder->flow, g_array_index(jumps, struct jump, i).target);
}

static void find_entries(struct builder *builder)
{
    struct flow *flow = builder->flow;
    g_autoptr(GArray) labels = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(uint64_t));
    bool indirect = false;
    const Elf64_Ehdr *header = elf64_getehdr(binary__elf(builder->binary));

    bool absolute = header && header->e_type == ET_EXEC;
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct instruction *step = &flow->nodes[i].instruction;

        indirect |= step->flow == FLOW_JUMP && !step->target;
        if (enter(flow, step->reference))
            g_array_append_val(labels, step->reference);
        if (absolute && enter(flow, step->constant))
            g_array_append_val(labels, step->constant);
    }
    if (indirect)
        enter_tables(builder, labels);

    for (unsigned i = 0; i < builder->pieces->len; i++) {
        const struct address_range *piece =
            &g_array_index(builder->pieces, struct address_range, i);
        const struct symbol *end;

        enter_jumps(builder, piece);
        if (indirect)
            landings__pointed_to(builder->landings, piece->start, piece->end, entries);
        if (!landings__pads(builder->landings, piece->start, piece->end, entries))
            builder->doubt = true;
        for (const struct symbol *symbol = symbols_from(builder->binary, piece->start, &end);
             symbol < end && symbol->address < piece->end; symbol++)
            if (!landings__cold_stem(symbol->name))
                enter(flow, symbol->address);
    }
    for (unsigned i = 0; i < entries->len; i++)
        enter(flow, g_array_index(entries, uint64_t, i));
}

/* Padding that nothing leads to never runs. Other such code is entered in some unseen way. */
static void find_unreachable(struct builder *builder)
{
    struct flow *flow = builder->flow;

    for (uint32_t i = 0; i < flow->count; i++)
        if (flow->nodes[i].taken != FLOW_NONE)
            flow->nodes[flow->nodes[i].taken].predecessor_count++;
    for (struct flow_node *node = flow->nodes; node < flow->nodes + flow->count; node++) {
        bool orphan = !node->entered && node->predecessor_count == 0;

        node->unreachable = orphan && (node->instruction.traits & TRAIT_PADDING);
        if (node->unreachable) {
            node->next = FLOW_NONE;
            continue;
        }
        node->entered |= orphan || builder->doubt;
        if (node->next != FLOW_NONE)
            flow->nodes[node->next].predecessor_count++;
    }
}

static void add_predecessor(struct flow *flow, uint32_t from, uint32_t to)
{
    if (to == FLOW_NONE)
        return;
    struct flow_node *node = &flow->nodes[to];
    flow->predecessors[node->first_predecessor + node->predecessor_count++] = from;
}

static void list_predecessors(struct flow *flow)
{
    uint32_t total = 0;

    for (struct flow_node *node = flow->nodes; node < flow->nodes + flow->count; node++) {
        node->first_predecessor = total;
        total += node->predecessor_count;
        node->predecessor_count = 0;
    }
    flow->predecessors = g_new(uint32_t, total + 1);
    for (uint32_t i = 0; i < flow->count; i++) {
        add_predecessor(flow, i, flow->nodes[i].next);
        add_predecessor(flow, i, flow->nodes[i].taken);
    }
}

static bool build(struct builder *builder, GError **error)
{
    struct flow *flow = builder->flow;
    GArray *nodes = g_array_new(false, false, sizeof(struct flow_node));
    bool decoded = true;

    find_pieces(builder);
    for (unsigned i = 0; decoded && i < builder->pieces->len; i++)
        decoded = decode_piece(builder, &g_array_index(builder->pieces, struct address_range, i),
                               nodes, error);
    flow->count = nodes->len;
    flow->nodes = (void *)g_array_free(nodes, false);
    if (!decoded || !link_jumps(builder, error))
        return false;
    flow->entry = flow__find(flow, flow->function->address);
    if (!enter(flow, flow->function->address))
        return fail(error, ENOEXEC, "%s has no code", flow->function->name);
    find_entries(builder);
    find_unreachable(builder);
    list_predecessors(flow);
    return true;
}

bool flow__function_at(struct binary *binary, uint64_t address, struct symbol *function)
{
    const struct symbol *named = binary__function_at(binary, address);
    struct address_range range;

    if (named)
        *function = *named;
    else if (binary__described_range(binary, address, &range))
        *function = (struct symbol){range.start, range.end - range.start, "a nameless function",
                                    SYMBOL_FUNCTION};
    else
        return false;
    return true;
}

struct flow *flow__new_with(struct landings *landings, uint64_t address, GError **error)
{
    struct binary *binary = landings__binary(landings);
    const struct symbol *function = binary__function_at(binary, address);
    struct symbol nameless = {0};

    if (!function && !flow__function_at(binary, address, &nameless)) {
        error__set(error, ENOENT, "no function holds 0x%" PRIx64 " in %s; keep its symbols",
                   address, binary__path(binary));
        return NULL;
    }
    g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(struct address_range));
    struct builder builder = {landings, binary, g_new0(struct flow, 1), pieces, false};

    builder.flow->nameless = nameless;
    builder.flow->function = function ? owner_of(&builder, function) : &builder.flow->nameless;
    if (!build(&builder, error))
        g_clear_pointer(&builder.flow, flow__free);
    return builder.flow;
}

struct flow *flow__new(struct binary *binary, uint64_t address, GError **error)
{
    struct landings *landings = landings__new(binary);
    struct flow *flow = flow__new_with(landings, address, error);

    landings__free(landings);
    return flow;
}

void flow__free(struct flow *flow)
{
    if (!flow)
        return;
    g_free(flow->nodes);
    g_free(flow->predecessors);
    g_free(flow);
}

bool *flow__new_marks(const struct flow *flow)
{
    return g_new0(bool, flow->count);
}

/* Whether the node after `node` runs exactly when `node` has. */
static bool runs_on(const struct flow *flow, uint32_t node)
{
    const struct flow_node *from = &flow->nodes[node];

    return from->instruction.flow == FLOW_NEXT && from->next != FLOW_NONE &&
           !flow->nodes[from->next].entered && flow->nodes[from->next].predecessor_count == 1;
}

void flow__straight_run(const struct flow *flow, uint32_t node, uint32_t *first, uint32_t *last)
{
    for (*first = node; *first > 0 && runs_on(flow, *first - 1);)
        --*first;
    for (*last = node; runs_on(flow, *last);)
        ++*last;
}
