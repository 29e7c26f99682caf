/* Gives each hot group that counts a witness, and feeds it the CPU clock and the samples. */
#pragma once

#include "engine/uprobe/governor.h"

/* The group has become hot, or has stopped being so. */
void lookout__watch(struct group *group, bool hot);
void lookout__forget(struct group *group);
void lookout__add_sample(const struct governor *governor, const struct sample *sample);
/* As witness__hidden. Traffic is in doubt if any operation of its process is. */
double lookout__hidden(const struct group *group);
