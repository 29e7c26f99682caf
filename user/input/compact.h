/* Reads the line that `aeprof report --compact` prints. */
#pragma once

#include "base/error.h"
#include "model/digest.h"

/* Whether the text starts like one. */
bool compact__matches(const char *text);
/* The caller frees the digest. An error's message does not name the file. */
struct digest *compact__read(const char *text, GError **error);
