/* Reads the CSV that aeprof or Aether's macros wrote, also after a spreadsheet has saved it. */
#pragma once

#include "base/error.h"
#include "model/digest.h"

/* Sums up the cores. The caller frees the digest. An error's message does not name the file. */
struct digest *csv__read(const char *bytes, size_t size, GError **error);
