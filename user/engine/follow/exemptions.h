/*
 * Decides which programs run without a stop, although they could start others or load libraries.
 * Following one costs more than a short command takes.
 */
#pragma once

#include "engine/follow/doorbell.h"

struct exemptions;

struct exemptions *exemptions__new(struct doorbell *doorbell);
void exemptions__free(struct exemptions *exemptions);

/* That process has started a program without operations, and has been hooked. */
void exemptions__count_run(struct exemptions *exemptions, pid_t pid, struct exec_keys keys);
/* The command has code with operations, so any program may lead to it: all are followed again. */
void exemptions__withdraw(struct exemptions *exemptions);
