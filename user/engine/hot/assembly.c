/* Lays out one stub for each window: its instructions, with the points between them. */
#include "engine/hot/assembly.h"

#include "base/sorted.h"

struct assembler {
    struct assembly *assembly;
    struct stub_writer writer;
    const struct binary *binary;
    const struct point *point, *points_end;
    unsigned first_counter;
};

/* A displaced branch whose taken edge has points. They go after the rest of the stub. */
struct detour {
    const struct instruction *branch;
    size_t branch_end;
    const struct point *points;
};

static void mark_resumption(struct assembler *assembler, uint64_t address)
{
    struct resumption resumption = {assembler->writer.code->len, address};

    g_array_append_val(assembler->assembly->resumptions, resumption);
}

static bool is_at(const struct assembler *assembler, const struct point *point, uint64_t address,
                  enum point_position position)
{
    return point < assembler->points_end && point->address == address &&
           point->position == position;
}

/* Writes the points from `point` on that are at this place, and returns the next one. */
static const struct point *write_points(struct assembler *assembler, const struct point *point,
                                        uint64_t address, enum point_position position)
{
    for (; is_at(assembler, point, address, position); point++) {
        struct stub_count count = point->count;

        count.counter += assembler->first_counter;
        if (point->hook)
            stub__hook(&assembler->writer, point->hook);
        else
            stub__count(&assembler->writer, &count);
    }
    return point;
}

static void write_instruction(struct assembler *assembler, const struct instruction *instruction,
                              GArray *detours)
{
    uint64_t address = instruction->address;
    struct detour detour = {.branch = instruction};
    size_t size;

    assembler->point = write_points(assembler, assembler->point, address, POINT_BEFORE);
    stub__displace(&assembler->writer, instruction,
                   binary__bytes(assembler->binary, address, &size));
    detour.branch_end = assembler->writer.code->len;
    if (instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH)
        mark_resumption(assembler, address + instruction->length);
    assembler->point = write_points(assembler, assembler->point, address, POINT_AFTER);

    detour.points = assembler->point;
    while (is_at(assembler, assembler->point, address, POINT_TAKEN))
        assembler->point++;
    if (assembler->point != detour.points)
        g_array_append_val(detours, detour);
}

static void write_stub(struct assembler *assembler, const struct window *window)
{
    g_autoptr(GArray) detours = g_array_new(false, false, sizeof(struct detour));
    struct patch patch = {.window = window};
    bool falls_out = false;

    stub__align(&assembler->writer);
    patch.stub = assembler->writer.code->len;
    g_array_append_val(assembler->assembly->patches, patch);
    for (uint32_t i = window->first; i <= window->last; i++) {
        const struct flow_node *node = &window->flow->nodes[i];

        if (node->unreachable)
            continue;
        write_instruction(assembler, &node->instruction, detours);
        falls_out = node->instruction.flow == FLOW_NEXT || node->instruction.flow == FLOW_BRANCH;
    }
    if (falls_out)
        stub__jump(&assembler->writer, window__address(window) + window__size(window));

    for (unsigned i = 0; i < detours->len; i++) {
        const struct detour *detour = &g_array_index(detours, struct detour, i);

        stub__divert(&assembler->writer, detour->branch_end);
        mark_resumption(assembler, detour->branch->address + detour->branch->length);
        write_points(assembler, detour->points, detour->branch->address, POINT_TAKEN);
        stub__jump(&assembler->writer, detour->branch->target);
    }
}

struct assembly *assembly__new(const struct binary *binary, const struct placement *placement,
                               unsigned first_counter, struct stub_setup setup)
{
    struct assembly *assembly = g_new(struct assembly, 1);
    struct assembler assembler = {
        .assembly = assembly,
        .binary = binary,
        .point = (const struct point *)placement->points.list->data,
        .first_counter = first_counter,
    };

    assembler.points_end = assembler.point + placement->points.list->len;
    setup.max_counts = placement->points.list->len;
    stub__begin(&assembler.writer, &setup);
    *assembly = (struct assembly){
        .code = assembler.writer.code,
        .patches = g_array_new(false, false, sizeof(struct patch)),
        .resumptions = g_array_new(false, false, sizeof(struct resumption)),
    };
    while (assembler.point < assembler.points_end)
        write_stub(&assembler, windows__at(placement->points.windows, assembler.point->address));
    return assembly;
}

void assembly__free(struct assembly *assembly)
{
    if (!assembly)
        return;
    g_byte_array_unref(assembly->code);
    g_array_unref(assembly->patches);
    g_array_unref(assembly->resumptions);
    g_free(assembly);
}

bool assembly__original_address(const struct assembly *assembly, size_t offset, uint64_t *address)
{
    struct resumption key = {.offset = offset};
    unsigned index;

    if (!g_array_binary_search(assembly->resumptions, &key, sorted__compare, &index))
        return false;
    *address = g_array_index(assembly->resumptions, struct resumption, index).address;
    return true;
}
