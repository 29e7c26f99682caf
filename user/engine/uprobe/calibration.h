/* Measures what a uprobe costs on this machine, on aeprof's own code. */
#pragma once

#include "engine/uprobe/keeper.h"

/* Sets settings->trap_ns. Fails if a probe cannot be placed or does not fire. */
bool calibration__run(struct programs *programs, struct keeper *keeper, GError **error);
