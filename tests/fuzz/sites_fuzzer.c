/* Site selection, on binaries with odd code, symbols and debug info. */
#include "planning.h"

static bool is_favoured(const char *section)
{
    return g_str_has_prefix(section, ".debug_") || strstr(section, "text") ||
           strstr(section, "data") || strstr(section, "rela") || strstr(section, "sym") ||
           strstr(section, "except");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    plan_and_patch(data, size, (const char *const[]){"*e*_*r*", "leave*", NULL});
    return 0;
}
