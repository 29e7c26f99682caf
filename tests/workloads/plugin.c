/* The library that the follow workload loads, unloads and loads again. */
#include "chain.h"

uint64_t plugin_call(uint64_t value);

OPAQUE uint64_t plugin_call(uint64_t value)
{
    return chain(value, 20);
}

/* A profiler that arrives only after dlopen() has returned misses this call. */
__attribute__((constructor)) static void call_on_load(void)
{
    plugin_call(1);
}
