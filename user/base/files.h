/* Reading a whole file of limited size. */
#pragma once

#include "base/error.h"

/*
 * It may be a pipe. The error's code is EFBIG past `limit` bytes, and its message gives only the
 * cause, to follow "cannot read PATH: ".
 */
GString *files__read(const char *path, size_t limit, GError **error);
