/* The registers in a sample of perf_event_open(2), which has its own numbers for them. */
#pragma once

#include "arch/registers.h"

uint64_t arch__perf_register_mask(void);
/* Reads the words that a sample has for that mask. Returns the word after them. */
const uint64_t *arch__from_perf_registers(const uint64_t *words, struct registers *registers);
