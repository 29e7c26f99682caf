/* The marks of aeprof/profile.h, with odd notes and odd code between them. */
#include "planning.h"

static bool is_favoured(const char *section)
{
    return strstr(section, "aeprof") || strstr(section, "text");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    plan_and_patch(data, size, NULL);
    return 0;
}
