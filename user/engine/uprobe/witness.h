/*
 * Bursts see a small part of the time, and a rare flood may fall between them. Samples and the
 * CPU clock see all of it. They cannot count a flood, but they show that there was one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Where a sample fell. An inlined operation is small, and the function around it may be busy. */
enum scene {
    SCENE_OPERATION,
    SCENE_FUNCTION, /* one that has a probe */
    SCENES,
};

struct witness;

/* Time is cut into cells of about this length. */
unsigned witness__cell_ms(double period_ns);

/* A sample comes after each `period_ns` of CPU time. */
struct witness *witness__new(double period_ns);
void witness__free(struct witness *witness);
/* Forgets all but the open cell. */
void witness__next(struct witness *witness);

/* `cpu_ns` is the process's clock, less the cost of probes. Opening a cell closes the last one. */
void witness__open_cell(struct witness *witness, uint64_t now_ns, double cpu_ns);
void witness__close_cell(struct witness *witness, uint64_t now_ns, double cpu_ns);
/* Samples may come some seconds late. */
void witness__add_sample(struct witness *witness, uint64_t time_ns, enum scene scene);

/*
 * The events that floods may have held, as a share of the others; or 0. The highest rate that a
 * burst saw was `peak` times their mean, and what is no higher than that has been allowed for.
 */
double witness__hidden(const struct witness *witness, double peak);
