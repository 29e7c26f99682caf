/* What a profiled process had mapped at the moment of the sample that is being read. */
#pragma once

#include "target/maps.h"

struct process;

pid_t process__pid(const struct process *process);
/* The executable mapping that holds `address`, already resolved, or NULL. */
const struct mapping *process__mapping_at(const struct process *process, uint64_t address);
