/* The registers of one frame and the stack that they point into, as far as they are known. */
#pragma once

#include <string.h>

#include "binary/rules.h"
#include "unwind/unwind.h"

struct machine {
    const struct unwind_input *input;
    uint64_t value[BASE_CFA + 1];
    uint32_t known;  /* bit N is set if value[N] is right */
    bool left_stack; /* something had to be read from outside the copy */
};

static inline bool machine__get(const struct machine *machine, uint64_t reg, uint64_t *value)
{
    if (reg > BASE_CFA || !(machine->known & 1U << reg))
        return false;
    *value = machine->value[reg];
    return true;
}

static inline bool machine__load(struct machine *machine, uint64_t address, uint64_t *value)
{
    const struct unwind_input *input = machine->input;
    uint64_t offset = address - input->stack_address;

    if (offset >= input->stack_size || input->stack_size - offset < sizeof(*value)) {
        machine->left_stack = true;
        return false;
    }
    memcpy(value, input->stack + offset, sizeof(*value));
    return true;
}

/* Runs a DWARF expression. */
bool machine__evaluate(struct machine *machine, const uint8_t *bytes, size_t size,
                       uint64_t *result);
