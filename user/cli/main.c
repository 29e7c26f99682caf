/* The entry point: picks the subcommand. */
#include <glib.h>
#include <malloc.h>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/invoker.h"

static const struct {
    const char *name;
    command_main *main;
} commands[] = {
    {"report", report__main}, {"diff", diff__main},     {"serve", serve__main},
    {"probes", probes__main}, {"doctor", doctor__main},
};

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    /* Or glibc raises this to the largest block freed, and then keeps twice as much unused. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    if (!invoker__find(&error))
        return console__fail(error);
    for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(commands); i++)
        if (g_str_equal(argv[1], commands[i].name))
            return commands[i].main(argc - 1, argv + 1);
    return record__main(argc, argv);
}
