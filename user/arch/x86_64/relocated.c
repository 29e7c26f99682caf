/* Finds the fields of x86-64 instructions that the linker fills in. */
#include "arch/relocated.h"

#include <Zydis/Zydis.h>
#include <string.h>

#define MODRM_RIP_RELATIVE 5

struct field {
    uint8_t offset, bits;
    bool relative;
    int64_t value;
};

static bool holds_address(const struct relocatable *function, const struct field *field,
                          uint64_t next, uint64_t *address)
{
    *address = field->value + (field->relative ? next : 0);
    if (field->relative)
        return field->bits && *address - function->address >= function->size;
    return field->bits >= 32 && *address >= function->low && *address < function->high;
}

bool relocatable__blank(const struct relocatable *function,
                        void (*found)(void *context, uint64_t address), void *context)
{
    ZydisDecodedInstruction info;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t at = 0; at < function->size; at += info.length) {
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, function->code + at,
                                                        function->size - at, &info)))
            return false;
        const struct field fields[] = {
            {info.raw.disp.offset, info.raw.disp.size,
             info.raw.modrm.mod == 0 && info.raw.modrm.rm == MODRM_RIP_RELATIVE,
             info.raw.disp.value},
            {info.raw.imm[0].offset, info.raw.imm[0].size, info.raw.imm[0].is_relative,
             info.raw.imm[0].value.s},
        };
        for (size_t i = 0; i < sizeof(fields) / sizeof(*fields); i++) {
            uint64_t address;

            if (!holds_address(function, &fields[i], function->address + at + info.length,
                               &address))
                continue;
            memset(function->code + at + fields[i].offset, 0, fields[i].bits / 8);
            found(context, address);
        }
    }
    return true;
}
