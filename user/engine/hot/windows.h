/* The runs of instructions that patches replace, and the search for a safe one. */
#pragma once

#include "discover/flow.h"

/* Nodes first..last, which a stub runs in their place. Control enters only at the first. */
struct window {
    const struct flow *flow;
    uint32_t first, last;
};

struct windows;

/* In code that may be running, a window holds one instruction, so no thread can be inside it. */
struct windows *windows__new(bool running);
void windows__free(struct windows *windows);

#define WINDOW_IMPOSSIBLE UINT_MAX

/* Roughly the cycles that the program would lose if a window had to hold `node`. */
unsigned windows__cost(const struct windows *windows, const struct flow *flow, uint32_t node);
/* Makes a window hold `node`, whose cost must not be WINDOW_IMPOSSIBLE. */
void windows__cover(struct windows *windows, const struct flow *flow, uint32_t node);
/* The window that holds the byte at `address`, or NULL. */
const struct window *windows__at(const struct windows *windows, uint64_t address);

uint64_t window__address(const struct window *window);
size_t window__size(const struct window *window);
