/* Where and when probes leave their mark on samples. */
#pragma once

#include "arch/instruction.h"
#include "engine/sample.h"

struct wake;

struct wake *wake__new(void);
void wake__free(struct wake *wake);

/* A probe on this instruction has been put in to stay, or has been taken out again. */
void wake__add_probe(struct wake *wake, pid_t pid, uint64_t bias,
                     const struct instruction *instruction);
void wake__remove_probe(struct wake *wake, pid_t pid, uint64_t bias,
                        const struct instruction *instruction);
/* One burst is open at a time. Ending none does nothing. */
void wake__begin_burst(struct wake *wake, uint64_t time_ns);
void wake__end_burst(struct wake *wake, uint64_t time_ns);

enum sample_verdict wake__judge(struct wake *wake, const struct sample *sample);
/* Counts the part so far of a burst that is open. */
void wake__cut(struct wake *wake);
/* How long the bursts have lasted, since the last reset. */
uint64_t wake__disturbed_ns(const struct wake *wake);
void wake__reset(struct wake *wake);
