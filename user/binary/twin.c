/*
 * Pairs the functions of a binary with those of its twin.
 *
 * Two functions pair if their bytes are equal but for addresses, their names are equal where the
 * binary has names, and they refer to the same paired functions. Linkers keep the order of
 * functions, so several that look alike pair in order.
 */
#include "binary/twin.h"

#include <inttypes.h>

#include "arch/instruction.h"
#include "arch/relocated.h"
#include "binary/internal.h"

struct function {
    struct address_range range;
    const char *name;      /* NULL if the binary is stripped */
    GBytes *shape;         /* the name, then the code without its addresses */
    GArray *references;    /* uint64_t: those addresses, in order */
    struct function *pair; /* or NULL */
    bool contradicted;
};

static struct function *nth(GArray *functions, size_t index)
{
    return &g_array_index(functions, struct function, index);
}

static uint64_t size_of(struct address_range range)
{
    return range.end - range.start;
}

static uint64_t code_size(const struct binary *binary)
{
    uint64_t size = 0;

    for (unsigned i = 0; i < binary->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(binary->segments, Elf64_Phdr, i);

        size += segment->p_flags & PF_X ? segment->p_filesz : 0;
    }
    return size;
}

static void add_reference(void *references, uint64_t address)
{
    g_array_append_val(references, address);
}

static void clear_function(void *pointer)
{
    struct function *function = pointer;

    g_bytes_unref(function->shape);
    g_array_unref(function->references);
}

/* Takes the functions by address. `room` bounds the work where segments share the file's bytes. */
static void add_function(GArray *functions, const struct binary *binary, struct address_range range,
                         const char *name, size_t *room)
{
    struct function function = {.range = range, .name = name};
    struct relocatable copy = {.address = range.start, .size = size_of(range)};
    size_t available, prefix = name ? strlen(name) + 1 : 0;
    const uint8_t *code = binary__bytes(binary, range.start, &available);
    GByteArray *shape;

    if (!copy.size || copy.size > MIN(available, *room) ||
        (functions->len && range.start < nth(functions, functions->len - 1)->range.end))
        return;
    *room -= copy.size;
    shape = g_byte_array_append(g_byte_array_new(), (const uint8_t *)name, prefix);
    copy.code = g_byte_array_append(shape, code, copy.size)->data + prefix;
    if (((const Elf64_Ehdr *)binary->image.bytes)->e_type == ET_EXEC)
        binary__extent(binary, &copy.low, &copy.high);
    function.references = g_array_new(false, false, sizeof(uint64_t));
    /* What cannot be decoded stays as it is, and so must be equal byte for byte. */
    relocatable__blank(&copy, add_reference, function.references);
    function.shape = g_byte_array_free_to_bytes(shape);
    g_array_append_val(functions, function);
}

/* Without names, the bounds of the functions come from the unwind tables. */
static GArray *read_functions(struct binary *binary, bool named)
{
    GArray *functions = g_array_new(false, false, sizeof(struct function));
    size_t count = 0, room = MIN(binary->image.size, G_MAXINT);
    const struct symbol *symbols = named ? binary__symbols(binary, &count) : NULL;
    GArray *described = named ? NULL : binary__described_ranges(binary);

    g_array_set_clear_func(functions, clear_function);
    for (const struct symbol *at = symbols; count--; at++)
        if (at->kind != SYMBOL_DATA)
            add_function(functions, binary,
                         (struct address_range){at->address, at->address + at->size}, at->name,
                         &room);
    for (unsigned i = 0; described && i < described->len; i++)
        add_function(functions, binary, g_array_index(described, struct address_range, i), NULL,
                     &room);
    return functions;
}

static GHashTable *group_by_shape(GArray *functions)
{
    GHashTable *groups =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, NULL, (GDestroyNotify)g_ptr_array_unref);

    for (unsigned i = 0; i < functions->len; i++) {
        struct function *function = nth(functions, i);

        if (!g_hash_table_contains(groups, function->shape))
            g_hash_table_insert(groups, function->shape, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(groups, function->shape), function);
    }
    return groups;
}

static void pair_group(void *shape, void *group, void *their_groups)
{
    const GPtrArray *ours = group, *theirs = g_hash_table_lookup(their_groups, shape);

    /* With more on one side, there is no telling which is which. */
    for (unsigned i = 0; theirs && theirs->len == ours->len && i < ours->len; i++) {
        struct function *our = ours->pdata[i], *their = theirs->pdata[i];

        if (our->references->len == their->references->len) {
            our->pair = their;
            their->pair = our;
        }
    }
}

/* Whether `address` is in a paired function, and `other` is not the same place in its pair. */
static bool contradicts(GArray *functions, uint64_t address, uint64_t other)
{
    size_t after = sorted__count_up_to(functions, address);
    const struct function *holder = after ? nth(functions, after - 1) : NULL;

    return holder && holder->pair && address < holder->range.end &&
           address - holder->range.start != other - holder->pair->range.start;
}

static uint64_t reference(const struct function *function, unsigned index)
{
    return g_array_index(function->references, uint64_t, index);
}

static void check_references(GArray *ours, GArray *theirs)
{
    for (unsigned i = 0; i < ours->len; i++) {
        struct function *function = nth(ours, i);

        for (unsigned r = 0; function->pair && r < function->references->len; r++) {
            uint64_t our = reference(function, r), their = reference(function->pair, r);

            function->contradicted |=
                contradicts(ours, our, their) || contradicts(theirs, their, our);
        }
    }
}

/* Every queue operation tests for full or empty, and then writes to the queue. */
static bool could_hold_operation(const struct binary *binary, struct address_range range)
{
    size_t available, size = size_of(range);
    const uint8_t *code = binary__bytes(binary, range.start, &available);
    bool branches = false, stores = false;
    struct instruction step;

    for (size_t at = 0; at < size; at += step.length) {
        if (!instruction__decode(&step, code + at, size - at, range.start + at))
            return true;
        branches |= step.flow == FLOW_BRANCH;
        stores |= step.traits & TRAIT_STORES;
    }
    return branches && stores;
}

static void add_pair(struct twin *twin, const struct function *our)
{
    const struct function *their = our->pair;
    struct twin_piece there = {our->range, their->range.start - our->range.start};
    struct twin_piece back = {their->range, -there.shift};

    g_array_append_val(twin->to_twin, there);
    g_array_append_val(twin->from_twin, back);
    twin->paired_bytes += size_of(our->range);
    for (unsigned i = 0; i < our->references->len; i++)
        g_hash_table_insert(twin->data, GSIZE_TO_POINTER(reference(their, i)),
                            GSIZE_TO_POINTER(reference(our, i)));
}

static bool is_paired(const struct function *function)
{
    return function->pair && !function->contradicted && !function->pair->contradicted;
}

static char *name_of(struct binary *file, const struct function *function)
{
    return function->name ? g_strdup(binary__demangle(file, function->name))
                          : g_strdup_printf("%#" PRIx64, function->range.start);
}

static void name_leftovers(struct twin *twin, struct binary *file, GArray *theirs)
{
    for (unsigned i = 0; i < theirs->len; i++) {
        const struct symbol *symbol = binary__function_at(file, nth(theirs, i)->range.start);

        if (symbol && !is_paired(nth(theirs, i)))
            g_ptr_array_add(twin->leftovers, g_strdup(binary__demangle(file, symbol->name)));
    }
}

static struct twin *compare(struct binary *binary, struct binary *file, uint64_t *total)
{
    bool named = binary__has_own_symbols(binary) && binary__has_own_symbols(file);
    g_autoptr(GArray) ours = read_functions(binary, named);
    g_autoptr(GArray) theirs = read_functions(file, named);
    g_autoptr(GHashTable) our_groups = group_by_shape(ours);
    g_autoptr(GHashTable) their_groups = group_by_shape(theirs);
    struct twin *twin = g_new(struct twin, 1);

    *twin = (struct twin){
        .from_twin = g_array_new(false, false, sizeof(struct twin_piece)),
        .to_twin = g_array_new(false, false, sizeof(struct twin_piece)),
        .data = g_hash_table_new(NULL, NULL),
        .differing = g_ptr_array_new_with_free_func(g_free),
        .leftovers = g_ptr_array_new_with_free_func(g_free),
    };
    g_hash_table_foreach(our_groups, pair_group, their_groups);
    check_references(ours, theirs);
    for (unsigned i = 0; i < ours->len; i++) {
        const struct function *function = nth(ours, i);

        *total += size_of(function->range);
        if (is_paired(function)) {
            add_pair(twin, function);
        } else {
            g_ptr_array_add(twin->differing, name_of(file, function));
            twin->may_hide_operations |= could_hold_operation(binary, function->range);
        }
    }
    if (!named)
        name_leftovers(twin, file, theirs);
    g_array_sort(twin->from_twin, sorted__compare);
    return twin;
}

struct twin *twin__new(struct binary *binary, struct binary *file)
{
    uint64_t ours = code_size(binary), theirs = code_size(file), total = 0;
    struct twin *twin;

    /* This spares most of a process's libraries the decoding. */
    if (ours / 2 > theirs || theirs / 2 > ours)
        return NULL;
    twin = compare(binary, file, &total);
    if (twin->paired_bytes <= total / 2)
        g_clear_pointer(&twin, twin__free);
    return twin;
}

void twin__free(struct twin *twin)
{
    if (!twin)
        return;
    g_array_unref(twin->from_twin);
    g_array_unref(twin->to_twin);
    g_hash_table_unref(twin->data);
    g_ptr_array_unref(twin->differing);
    g_ptr_array_unref(twin->leftovers);
    g_free(twin);
}

bool twin__move(GArray *pieces, uint64_t *address)
{
    size_t after = sorted__count_up_to(pieces, *address);
    const struct twin_piece *piece =
        after ? &g_array_index(pieces, struct twin_piece, after - 1) : NULL;

    if (!piece || *address >= piece->range.end)
        return false;
    *address += piece->shift;
    return true;
}

bool twin__append_range(const struct twin *twin, struct address_range range, GArray *ranges)
{
    size_t after = sorted__count_up_to(twin->from_twin, range.start);
    uint64_t paired = 0;

    for (size_t i = after ? after - 1 : 0; i < twin->from_twin->len; i++) {
        const struct twin_piece *piece = &g_array_index(twin->from_twin, struct twin_piece, i);
        uint64_t start = MAX(range.start, piece->range.start);
        uint64_t end = MIN(range.end, piece->range.end);
        struct address_range part = {start + piece->shift, end + piece->shift};

        if (start >= range.end)
            break;
        if (start < end) {
            g_array_append_val(ranges, part);
            paired += end - start;
        }
    }
    return paired == size_of(range);
}

bool twin__move_symbol(const struct twin *twin, struct symbol *symbol)
{
    if (symbol->kind != SYMBOL_DATA)
        return twin__move(twin->from_twin, &symbol->address);
    symbol->address =
        GPOINTER_TO_SIZE(g_hash_table_lookup(twin->data, GSIZE_TO_POINTER(symbol->address)));
    return symbol->address;
}
