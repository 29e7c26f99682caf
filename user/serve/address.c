/* Parses an address, and binds to it. */
#include "serve/address.h"

#include <arpa/inet.h>
#include <errno.h>

#include "base/system.h"

bool address__parse(union address *address, const char *text, GError **error)
{
    const char *colon = strrchr(text, ':');
    guint64 port;

    *address = (union address){0};
    if (colon && g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, &port, NULL)) {
        bool bracketed = *text == '[' && colon[-1] == ']';
        g_autofree char *host = g_strndup(text + bracketed, colon - text - 2L * bracketed);

        if (bracketed && inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1) {
            address->v6.sin6_family = AF_INET6;
            address->v6.sin6_port = htons(port);
            return true;
        }
        if (!bracketed && inet_pton(AF_INET, g_str_equal(host, "localhost") ? "127.0.0.1" : host,
                                    &address->v4.sin_addr) == 1) {
            address->v4.sin_family = AF_INET;
            address->v4.sin_port = htons(port);
            return true;
        }
    }
    return fail(error, EINVAL,
                "cannot listen on '%s'; give an IP address and a port, such as 127.0.0.1:9477, "
                "0.0.0.0:9477 or [::1]:9477",
                text);
}

bool address__is_loopback(const union address *address)
{
    return address->any.sa_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
               : ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

char *address__text(const union address *address)
{
    char host[INET6_ADDRSTRLEN];

    if (address->any.sa_family == AF_INET6)
        return g_strdup_printf("[%s]:%u",
                               inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
                               ntohs(address->v6.sin6_port));
    return g_strdup_printf("%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
                           ntohs(address->v4.sin_port));
}

int address__listen(union address *address, GError **error)
{
    g_autofree char *text = address__text(address);
    socklen_t size = address->any.sa_family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4);
    AUTO_CLOSE int fd =
        socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    /* SO_REUSEADDR lets a restarted agent bind while its old connections linger. */
    if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
        !bind(fd, &address->any, size) && !listen(fd, SOMAXCONN) &&
        !getsockname(fd, &address->any, &size))
        return g_steal_fd(&fd);
    error__set(error, errno, "cannot listen on %s: %m; choose another with --listen", text);
    return -1;
}
