/* Looks for cells of time with more samples in an operation than chance would put there. */
#include "engine/uprobe/witness.h"

#include <glib.h>
#include <math.h>

#define PERIODS_IN_CELL 20
#define MIN_CELL_MS 20
#define RECENT_CELLS 256
#define MOST_SAMPLES 64
/* A surge is a cell that took this many times the usual CPU time, and this much more. */
#define SURGE_RATIO 2
#define SURGE_NS 1e6
#define USUAL_CELLS 16
/* The chance of a false alarm: from a crowd in any one cell, and from samples in the surges. */
#define CROWD_CHANCE 0.001
#define SURGE_CHANCE 0.02
/* In a flood the caches are warm, so an event may take this many times less. */
#define FLOOD_SPEED 10

struct cell {
    uint64_t start_ns, end_ns;
    double cpu_ns;
    bool surge;
    unsigned samples[SCENES];
};

/* Of many cells, in one scene. */
struct testimony {
    double cells, samples;
    double surges, surge_samples;
    double crowds[MOST_SAMPLES + 1]; /* how many cells had so many samples */
};

struct witness {
    double period_ns;
    struct cell recent[RECENT_CELLS];
    size_t first, end; /* count cells from the start */
    bool is_open;      /* the last one */
    double opened_cpu_ns, usual_cpu_ns;
    unsigned closed;
    struct testimony older[SCENES];
};

unsigned witness__cell_ms(double period_ns)
{
    return MAX(PERIODS_IN_CELL * period_ns / 1e6, MIN_CELL_MS);
}

struct witness *witness__new(double period_ns)
{
    struct witness *witness = g_new0(struct witness, 1);

    witness->period_ns = period_ns;
    return witness;
}

void witness__free(struct witness *witness)
{
    g_free(witness);
}

void witness__next(struct witness *witness)
{
    memset(witness->older, 0, sizeof(witness->older));
    witness->first = witness->end - witness->is_open;
}

static void testify(const struct witness *witness, const struct cell *cell, enum scene scene,
                    struct testimony *testimony)
{
    /* Work on a timer that beats with the samples' makes crowds too, but with no CPU time. */
    double credible = MIN(cell->samples[scene], ceil(1.5 * cell->cpu_ns / witness->period_ns));

    testimony->cells++;
    testimony->samples += cell->samples[scene];
    testimony->surges += cell->surge;
    testimony->surge_samples += cell->surge ? credible : 0;
    testimony->crowds[(unsigned)MIN(credible, MOST_SAMPLES)]++;
}

void witness__close_cell(struct witness *witness, uint64_t now_ns, double cpu_ns)
{
    struct cell *cell = &witness->recent[(witness->end - 1) % RECENT_CELLS];
    double cells =
        MAX((double)(now_ns - cell->start_ns) / (witness__cell_ms(witness->period_ns) * 1e6), 1);

    if (!witness->is_open)
        return;
    witness->is_open = false;
    cell->end_ns = now_ns;
    cell->cpu_ns = MAX(cpu_ns - witness->opened_cpu_ns, 0);
    cell->surge =
        witness->closed && cell->cpu_ns > SURGE_RATIO * witness->usual_cpu_ns * cells + SURGE_NS;
    witness->closed = MIN(witness->closed + 1, USUAL_CELLS);
    witness->usual_cpu_ns += (cell->cpu_ns / cells - witness->usual_cpu_ns) / witness->closed;
}

void witness__open_cell(struct witness *witness, uint64_t now_ns, double cpu_ns)
{
    struct cell *cell = &witness->recent[witness->end % RECENT_CELLS];

    witness__close_cell(witness, now_ns, cpu_ns);
    if (witness->end - witness->first == RECENT_CELLS) {
        for (enum scene scene = 0; scene < SCENES; scene++)
            testify(witness, cell, scene, &witness->older[scene]);
        witness->first++;
    }
    *cell = (struct cell){.start_ns = now_ns, .end_ns = UINT64_MAX, .cpu_ns = INFINITY};
    witness->end++;
    witness->is_open = true;
    witness->opened_cpu_ns = cpu_ns;
}

void witness__add_sample(struct witness *witness, uint64_t time_ns, enum scene scene)
{
    for (size_t i = witness->end; i-- > witness->first;) {
        struct cell *cell = &witness->recent[i % RECENT_CELLS];

        if (time_ns >= cell->start_ns) {
            cell->samples[scene] += time_ns < cell->end_ns;
            return;
        }
    }
}

/* The chance of that many Poisson events or more, or a little above it. */
static double chance_of(double events, double mean)
{
    if (events <= mean)
        return 1;
    return exp(events * log(mean) - mean - lgamma(events + 1)) / (1 - mean / (events + 1));
}

/* The samples that chance does not explain. */
static double excess_of(const struct testimony *seen, double peak)
{
    double in_crowds = 0, in_surges, calm, mean;
    unsigned top = MOST_SAMPLES;

    while (top && !seen->crowds[top])
        top--;
    calm = (seen->samples - MAX(seen->surge_samples, top) + 0.5) /
           MAX(seen->cells - MAX(seen->surges, 1), 1);
    mean = calm + (MAX(peak, 1) - 1) * seen->samples / seen->cells;
    for (unsigned size = top; size && seen->cells * chance_of(size, mean) < CROWD_CHANCE; size--)
        in_crowds += seen->crowds[size] * (size - mean);
    in_surges = chance_of(seen->surge_samples, seen->surges * mean) < SURGE_CHANCE
                    ? seen->surge_samples - seen->surges * mean
                    : 0;
    return MAX(in_crowds, in_surges);
}

double witness__hidden(const struct witness *witness, double peak)
{
    double hidden = 0;

    for (enum scene scene = 0; scene < SCENES; scene++) {
        struct testimony seen = witness->older[scene];
        double excess;

        for (size_t i = witness->first; i < witness->end; i++)
            testify(witness, &witness->recent[i % RECENT_CELLS], scene, &seen);
        excess = seen.cells > 1 ? excess_of(&seen, peak) : 0;
        hidden = MAX(hidden, FLOOD_SPEED * excess / MAX(seen.samples - excess, 1));
    }
    return hidden;
}
