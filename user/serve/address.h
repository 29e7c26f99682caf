/* The address that the agent listens on. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* IPV4:PORT, [IPV6]:PORT or localhost:PORT. No name is looked up. */
bool address__parse(union address *address, const char *text, GError **error);
bool address__is_loopback(const union address *address);
/* As it stands in a URL. The caller frees it. */
char *address__text(const union address *address);
/* A listening socket, or -1. A port of 0 is replaced by the one that the kernel chose. */
int address__listen(union address *address, GError **error);
