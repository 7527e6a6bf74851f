/* SPDX-License-Identifier: BSD-3-Clause */

#include "port.h"

#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#define XI_PORT_SOCKET_TYPE (SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

socklen_t xi_port_sockaddr(uint64_t id, struct sockaddr_un *name)
{
    int length;

    name->sun_family  = AF_UNIX;
    name->sun_path[0] = '\0';
    length            = snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1,
                                 "xrcinline-%016" PRIx64, id);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static int xi_port_bind(xi_port_t *port)
{
    static const int   on = 1;
    struct sockaddr_un name;
    socklen_t          length;

    while (getrandom(&port->addr, sizeof(port->addr), 0) < 0) {
        if (errno != EINTR) {
            return -errno;
        }
    }
    port->addr.id |= 1;

    length = xi_port_sockaddr(port->addr.id, &name);
    if ((bind(port->listen_fd, (struct sockaddr *)&name, length) != 0) ||
        (setsockopt(port->listen_fd, SOL_SOCKET, SO_PASSCRED, &on,
                    sizeof(on)) != 0)) {
        return -errno;
    }
    return 0;
}

int xi_port_open(xi_port_t *port)
{
    int ret;

    port->listen_fd = socket(AF_UNIX, XI_PORT_SOCKET_TYPE, 0);
    if (port->listen_fd < 0) {
        return -errno;
    }

    ret = xi_port_bind(port);
    if (ret != 0) {
        goto err_close;
    }

    port->probe_fd = socket(AF_UNIX, XI_PORT_SOCKET_TYPE, 0);
    if (port->probe_fd < 0) {
        ret = -errno;
        goto err_close;
    }
    return 0;

err_close:
    close(port->listen_fd);
    return ret;
}

void xi_port_close(const xi_port_t *port)
{
    close(port->probe_fd);
    close(port->listen_fd);
}

int xi_port_is_gone(const xi_port_t *port, uint64_t id)
{
    struct sockaddr_un name;
    socklen_t          length = xi_port_sockaddr(id, &name);

    /* Connecting a datagram socket only looks the name up: the peer sees
     * nothing, and need not be running. */
    return (connect(port->probe_fd, (struct sockaddr *)&name, length) != 0) &&
           (errno == ECONNREFUSED);
}
