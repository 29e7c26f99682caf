/* Labels a graph's instructions from the debug info, and reads the types of a copy. */
#include "discover/region.h"

#include <dwarf.h>
#include <string.h>

#include "base/sorted.h"

#define MAX_BLOCK_DEPTH 64

static uint64_t position_of(uint64_t line, uint64_t column)
{
    return line << 16 | MIN(column, UINT16_MAX);
}

static uint32_t first_node(const struct flow *flow, uint64_t address)
{
    return sorted__first_from(flow->nodes, flow->count, sizeof(*flow->nodes), address);
}

static bool node_below(const struct flow *flow, uint32_t node, uint64_t end)
{
    return node < flow->count && flow->nodes[node].instruction.address < end;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;

    dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
    return number;
}

/* The file that declares a function. libdw's own call for this aborts on split debug info. */
static const char *file_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;

    if (dwarf_formudata(dwarf_attr_integrate(&die, DW_AT_decl_file, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

static void label_range(struct region *region, const struct copy *copy, struct address_range range)
{
    const struct flow *flow = region->flow;
    Dwarf_Die die = copy->die, unit;
    const char *file = file_of(die);
    int first_line = 0;

    dwarf_decl_line(&die, &first_line);
    dwarf_diecu(&die, &unit, NULL, NULL);
    for (uint32_t i = first_node(flow, range.start); node_below(flow, i, range.end); i++) {
        Dwarf_Line *row = scope__line_at(region->binary, &unit, flow->nodes[i].instruction.address);
        const char *row_file = dwarf_linesrc(row, NULL, NULL);
        int line = 0, column = 0;

        dwarf_lineno(row, &line);
        dwarf_linecol(row, &column);
        bool inside = row_file && line >= first_line &&
                      (!file || strcmp(basename(file), basename(row_file)) == 0);
        region->labels[i] = (struct label){copy, inside && line ? position_of(line, column) : 0};
    }
}

/* The code of an inlined helper takes the position of its call. */
static void label_helpers(struct region *region, Dwarf_Die parent, unsigned level)
{
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct address_range));
    const struct flow *flow = region->flow;
    Dwarf_Die die;

    if (level > MAX_BLOCK_DEPTH || dwarf_child(&parent, &die) != 0)
        return;
    do {
        if (dwarf_tag(&die) == DW_TAG_lexical_block)
            label_helpers(region, die, level + 1);
        if (dwarf_tag(&die) != DW_TAG_inlined_subroutine)
            continue;
        uint64_t position =
            position_of(number_of(&die, DW_AT_call_line), number_of(&die, DW_AT_call_column));
        scope__append_ranges(region->binary, &die, g_array_set_size(ranges, 0));
        for (unsigned r = 0; r < ranges->len; r++) {
            struct address_range range = g_array_index(ranges, struct address_range, r);

            for (uint32_t i = first_node(flow, range.start); node_below(flow, i, range.end); i++)
                region->labels[i].position = position;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* A compiler that fuses a test with the caller's test of the result may credit the caller. */
static void adopt_branches(struct region *region)
{
    const struct flow *flow = region->flow;

    for (uint32_t i = 0; i < flow->count; i++) {
        uint32_t first, last, setter = i;

        if (flow->nodes[i].instruction.flow != FLOW_BRANCH || region->labels[i].position)
            continue;
        flow__straight_run(flow, i, &first, &last);
        while (setter > first && !(flow->nodes[setter].instruction.writes & REGISTER_SET_FLAGS))
            setter--;
        if (region->labels[setter].copy &&
            (flow->nodes[setter].instruction.writes & REGISTER_SET_FLAGS))
            region->labels[i] = region->labels[setter];
    }
}

void region__init(struct region *region, const struct binary *binary, const struct copy *copies,
                  size_t count)
{
    region->binary = binary;
    region->flow = copies->flow;
    region->labels = g_new0(struct label, region->flow->count);
    for (const struct copy *copy = copies; copy < copies + count; copy++) {
        for (unsigned i = 0; i < copy->ranges->len; i++)
            label_range(region, copy, g_array_index(copy->ranges, struct address_range, i));
        label_helpers(region, copy->die, 0);
    }
    adopt_branches(region);
}

void region__clear(struct region *region)
{
    g_clear_pointer(&region->labels, g_free);
}

bool region__branches_at(const struct region *region, uint32_t node)
{
    const struct instruction *step = &region->flow->nodes[node].instruction;

    return region->labels[node].copy && step->flow == FLOW_BRANCH && !(step->traits & TRAIT_PINNED);
}

uint32_t region__edge(const struct region *region, uint32_t branch, unsigned outcome)
{
    return outcome ? region->flow->nodes[branch].taken : region->flow->nodes[branch].next;
}

uint32_t region__follow(const struct region *region, uint32_t node)
{
    const struct flow_node *from = &region->flow->nodes[node];

    if (from->instruction.flow == FLOW_BRANCH ||
        (from->instruction.flow == FLOW_CALL && !region->labels[node].copy))
        return FLOW_NONE;
    return from->instruction.flow == FLOW_JUMP ? from->taken : from->next;
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;

    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0;
}

static unsigned size_of_type_of(Dwarf_Die die)
{
    Dwarf_Die type;
    Dwarf_Word size;

    return type_of(&die, &type) && dwarf_aggregate_size(&type, &size) == 0 ? size : 0;
}

unsigned region__result_size(const struct copy *copy)
{
    return copy->described ? size_of_type_of(copy->die) : 0;
}

unsigned region__message_size(const struct copy *copy)
{
    Dwarf_Die function = copy->die, parameter, type;
    Dwarf_Attribute attribute;
    unsigned largest = 0, seen = 0;

    /* Only the abstract entry lists every parameter, in order. */
    for (unsigned hops = 0;
         hops < MAX_BLOCK_DEPTH && dwarf_attr(&function, DW_AT_abstract_origin, &attribute); hops++)
        dwarf_formref_die(&attribute, &function);
    if (dwarf_child(&function, &parameter) != 0)
        return 0;
    do {
        if (dwarf_tag(&parameter) == DW_TAG_formal_parameter && seen++ > 0 &&
            type_of(&parameter, &type) && dwarf_tag(&type) == DW_TAG_pointer_type)
            largest = MAX(largest, size_of_type_of(type));
    } while (dwarf_siblingof(&parameter, &parameter) == 0);
    return largest;
}
