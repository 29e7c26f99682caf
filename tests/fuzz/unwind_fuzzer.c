/* What a sample asks of a binary: unwind rules, names, inlined frames and spin loops. */
#include "discover/spins.h"
#include "elf_file.h"
#include "unwind/unwind.h"

#define SAMPLES 64
#define STACK_WORDS 128
#define STACK_ADDRESS 0x7ff000000000
#define MAX_FRAMES 16

static bool is_favoured(const char *section)
{
    return g_str_has_prefix(section, ".debug_") || strstr(section, "frame") ||
           strstr(section, "text") || strstr(section, "plt") || strstr(section, "tab");
}

static const struct mapping *mapping_at(const void *context, uint64_t address)
{
    const struct mapping *mapping = context;

    return address >= mapping->start && address < mapping->end ? mapping : NULL;
}

/* Mostly inside a function, or just after it. */
static uint64_t draw_address(const struct mapping *mapping, unsigned *seed)
{
    size_t count;
    const struct symbol *symbols = binary__symbols(mapping->binary, &count);
    const struct symbol *symbol = count ? &symbols[draw(seed, count)] : NULL;

    return symbol && symbol->kind != SYMBOL_DATA
               ? symbol->address + draw(seed, symbol->size + 1)
               : mapping->start + draw(seed, mapping->end - mapping->start);
}

static void take_samples(const struct mapping *mapping, struct spins *spins)
{
    uint64_t stack[STACK_WORDS];
    struct registers registers;
    const struct unwind_input input = {&registers,    (uint8_t *)stack, STACK_ADDRESS,
                                       sizeof(stack), mapping_at,       .context = mapping};
    unsigned seed = 1;

    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = i % 3 ? draw_address(mapping, &seed) : STACK_ADDRESS + 8 * (i + 5);
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers.value[i] = STACK_ADDRESS + RED_ZONE + 8 * i;
    for (int i = 0; i < SAMPLES; i++) {
        uint64_t address = registers.value[REGISTER_IP] = draw_address(mapping, &seed);
        struct unwound_frame frames[MAX_FRAMES];
        struct source_frame names[MAX_FRAMES];
        size_t depth;

        unwind__stack(&input, frames, MAX_FRAMES, &depth);
        g_assert_true(depth >= 1 && depth <= MAX_FRAMES);
        depth = binary__frames_at(mapping->binary, address, names, MAX_FRAMES);
        g_assert_true(depth >= 1 && depth <= MAX_FRAMES);
        while (depth--) /* reads each name to its end */
            g_free(g_strconcat(names[depth].name ?: "", names[depth].file, NULL));
        spins__before(spins, mapping->binary, address);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct mapping mapping = {.binary = binary__from_memory(data, size, "input", NULL)};
    struct spins *spins;

    if (!mapping.binary)
        return 0;
    spins = spins__new();
    binary__extent(mapping.binary, &mapping.start, &mapping.end);
    take_samples(&mapping, spins);
    spins__free(spins);
    binary__unref(mapping.binary);
    return 0;
}
