/* The machine's load, from /proc/stat. */
#include "target/crowding.h"

#include <glib.h>
#include <math.h>
#include <time.h>
#include <unistd.h>

#include "base/system.h"

/* The fields of its first line. Time that a hypervisor stole, the last of them, is busy time. */
enum {
    IDLE = 3,
    IO_WAIT = 4,
    FIELDS = 8
};

struct crowding crowding__now(void)
{
    double tick_ns = (double)NS_PER_SECOND / sysconf(_SC_CLK_TCK);
    struct crowding now = {.own_ns = (double)clock() * NS_PER_SECOND / CLOCKS_PER_SEC};
    g_autofree char *text = NULL;
    char *at;

    if (!g_file_get_contents("/proc/stat", &text, NULL, NULL))
        return now;
    at = text + strcspn(text, " ");
    for (int field = 0; field < FIELDS; field++) {
        double ns = tick_ns * g_ascii_strtoull(at, &at, 10);

        now.all_ns += ns;
        now.busy_ns += field == IDLE || field == IO_WAIT ? 0 : ns;
    }
    return now;
}

double crowding__share(const struct crowding *start, const struct crowding *end,
                       uint64_t command_ns)
{
    double others_ns = end->busy_ns - start->busy_ns - (end->own_ns - start->own_ns) - command_ns;
    double all_ns = end->all_ns - start->all_ns;

    return all_ns > 0 ? fmin(fmax(others_ns / all_ns, 0), 1) : 0;
}
