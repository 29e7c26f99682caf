/* The tokens that let a request in: one on each line of a file. */
#pragma once

#include "base/error.h"

struct tokens;

/* Fails if the file has none. It may be a pipe. */
struct tokens *tokens__new(const char *path, GError **error);
void tokens__free(struct tokens *tokens);

/* Reads the file again, unless it is a pipe. After a failure, no token is accepted. */
bool tokens__refresh(struct tokens *tokens, GError **error);
bool tokens__accept(const struct tokens *tokens, const char *offered);

/* The bearer token or the password in an Authorization header, or NULL. The caller frees it. */
char *tokens__offered(const char *authorization);
