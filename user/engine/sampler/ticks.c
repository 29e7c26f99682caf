/* When one stack was sampled. */
#include "engine/sampler/ticks.h"

static struct tick *tick_at(const GArray *ticks, unsigned index)
{
    return &g_array_index(ticks, struct tick, index);
}

/* Samples come nearly in order, so the place is at the end or close to it. */
void ticks__add(GArray **ticks, struct tick tick)
{
    unsigned after = ticks__count(*ticks);

    if (!*ticks)
        *ticks = g_array_new(false, false, sizeof tick);
    while (after && tick_at(*ticks, after - 1)->number > tick.number)
        after--;
    if (after && tick_at(*ticks, after - 1)->number == tick.number)
        tick_at(*ticks, after - 1)->samples += tick.samples;
    else
        g_array_insert_val(*ticks, after, tick);
}

void ticks__absorb(GArray **ticks, const GArray *others)
{
    g_autoptr(GArray) own = g_steal_pointer(ticks);
    unsigned i = 0, j = 0;

    while (i < ticks__count(own) || j < ticks__count(others)) {
        bool own_first =
            j == ticks__count(others) ||
            (i < ticks__count(own) && tick_at(own, i)->number < tick_at(others, j)->number);

        ticks__add(ticks, own_first ? *tick_at(own, i++) : *tick_at(others, j++));
    }
}

void ticks__halve(GArray **ticks)
{
    g_autoptr(GArray) fine = g_steal_pointer(ticks);

    for (unsigned i = 0; i < ticks__count(fine); i++)
        ticks__add(ticks, (struct tick){tick_at(fine, i)->number / 2, tick_at(fine, i)->samples});
}
