/* Keeps a backlog's height, a time series of bounded length, and a histogram of waits. */
#include "engine/uprobe/traffic/pile.h"

#include <math.h>

#include "base/system.h"
#include "engine/uprobe/latency.h"

/* A quicker rise is one batch, and has no rate worth giving. */
#define MIN_CLIMB_NS (100 * NS_PER_MS)
#define MIN_CLIMB 10
/* A message meets up to this many probes on its way. They may be a tenth of a wait at most. */
#define TRAPS_IN_A_WAIT 4
#define MAX_PROBE_SHARE 0.1

static uint64_t point_at(const struct pile *pile, uint64_t time_ns)
{
    return time_ns / NS_PER_MS >> pile->doublings;
}

static void halve_series(struct pile *pile)
{
    for (size_t i = 0; 2 * i <= pile->last_point; i++)
        pile->points[i] = MAX(pile->points[2 * i], pile->points[MIN(2 * i + 1, pile->last_point)]);
    pile->last_point /= 2;
    pile->doublings++;
}

static void extend_series(struct pile *pile, uint64_t time_ns)
{
    while (point_at(pile, time_ns) >= TRAFFIC_MAX_POINTS)
        halve_series(pile);
    while (pile->last_point < point_at(pile, time_ns))
        pile->points[++pile->last_point] = (float)pile->height;
}

void pile__change(struct pile *pile, int change, uint64_t time_ns)
{
    extend_series(pile, time_ns);
    if (pile->height <= pile->floor) {
        pile->floor = pile->height;
        pile->floor_ns = time_ns;
    }
    pile->height += change;
    pile->points[pile->last_point] = MAX(pile->points[pile->last_point], (float)pile->height);
    if (pile->height > pile->peak) {
        pile->peak = pile->height;
        pile->climb = pile->peak - pile->floor;
        pile->climb_ns = time_ns - MIN(time_ns, pile->floor_ns);
    }
}

void pile__next(struct pile *pile)
{
    *pile = (struct pile){.height = pile->height,
                          .peak = pile->height,
                          .floor = pile->height,
                          .points = {(float)pile->height}};
}

void pile__add_wait(struct pile *pile, uint64_t wait_ns)
{
    const int steps = 1 << HISTOGRAM_STEP_BITS;
    int bits;
    double fraction = frexp((double)wait_ns, &bits);
    int bucket = (bits - 1 - HISTOGRAM_FIRST_BIT) * steps + (int)((2 * fraction - 1) * steps);

    pile->waits.buckets[CLAMP(bucket, 0, HISTOGRAM_BUCKETS - 1)]++;
    pile->waits.wall_ns += wait_ns;
}

uint64_t pile__point_ns(uint64_t end_ns)
{
    uint64_t point_ns = NS_PER_MS;

    while (end_ns / point_ns >= TRAFFIC_MAX_POINTS)
        point_ns *= 2;
    return point_ns;
}

void pile__read_backlog(const struct pile *pile, uint64_t end_ns, struct traffic_type *out)
{
    struct pile whole = *pile;

    extend_series(&whole, end_ns);
    out->point_count = whole.last_point + 1;
    memcpy(out->points, whole.points, sizeof(out->points));
    out->backlog = figure__exact(pile->height);
    out->peak = figure__exact(pile->peak);
    out->growth = pile->climb >= MIN_CLIMB && pile->climb_ns >= MIN_CLIMB_NS
                      ? figure__exact((double)pile->climb * NS_PER_SECOND / pile->climb_ns)
                      : figure__absent("its backlog did not keep growing");
}

static struct figure unless_short(struct figure wait, double doubt_ns)
{
    double shortest_ns = doubt_ns / MAX_PROBE_SHARE;
    g_autofree char *why = g_strdup_printf(
        "a wait of less than %.0f us would mostly show the probes", shortest_ns / 1000);

    return wait.value < shortest_ns ? figure__absent(why) : wait;
}

void pile__read_waits(const struct pile *pile, double trap_ns, struct traffic_type *out)
{
    double doubt_ns = TRAPS_IN_A_WAIT * trap_ns;
    struct latency latency = latency__read(&pile->waits, 1, doubt_ns);

    out->waits = latency.calls;
    if (!latency.calls) {
        out->wait_p50 = out->wait_p95 = out->wait_p99 = figure__absent("it handled no message");
        return;
    }
    out->wait_p50 = unless_short(latency.p50, doubt_ns);
    out->wait_p95 = unless_short(latency.p95, doubt_ns);
    out->wait_p99 = unless_short(latency.p99, doubt_ns);
}
