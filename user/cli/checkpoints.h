/* Saves the recordings as a run goes on, so that little is lost if aeprof is killed. */
#pragma once

#include "cli/outputs.h"
#include "session/session.h"

struct checkpoints;

/* NULL if no recording goes to a file. It runs from GLib's default main context. */
struct checkpoints *checkpoints__new(struct outputs *outputs, struct session *session);
/* Waits for the one that is being written, so that it cannot replace a later file. NULL-safe. */
void checkpoints__wait(struct checkpoints *checkpoints);
void checkpoints__free(struct checkpoints *checkpoints);
