/* SPDX-License-Identifier: BSD-3-Clause */

#include "port.h"

#include "fdpass.h"

#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#define XI_PORT_SOCKET_TYPE (SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define XI_PORT_ALARM_BATCH 8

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

int xi_port_send(uint64_t id, const void *data, size_t length, int fd)
{
    int                sock = socket(AF_UNIX, XI_PORT_SOCKET_TYPE, 0);
    struct sockaddr_un name;
    int                ret;

    if (sock < 0) {
        return -errno;
    }

    ret = xi_fdpass_send(sock, &name, xi_port_sockaddr(id, &name), data, length,
                         fd);
    close(sock);
    return ret;
}

/* Ports have odd ids, which leaves the even ones for their alarms. */
static uint64_t xi_port_alarm_id(uint64_t id)
{
    return id & ~UINT64_C(1);
}

int xi_port_open_alarm(const xi_port_t *port)
{
    int                sock = socket(AF_UNIX, XI_PORT_SOCKET_TYPE, 0);
    struct sockaddr_un name;
    int                ret;

    if (sock < 0) {
        return -errno;
    }

    if (bind(sock, (struct sockaddr *)&name,
             xi_port_sockaddr(xi_port_alarm_id(port->addr.id), &name)) != 0) {
        ret = -errno;
        close(sock);
        return ret;
    }
    return sock;
}

int xi_port_clear_alarm(int alarm_fd)
{
    struct mmsghdr messages[XI_PORT_ALARM_BATCH] = { 0 };

    /* More than these keep it readable, which costs only a turn. */
    return recvmmsg(alarm_fd, messages, XI_PORT_ALARM_BATCH, MSG_DONTWAIT,
                    NULL) > 0;
}

void xi_port_wake(const xi_port_t *port, uint64_t id)
{
    struct sockaddr_un name;
    socklen_t          length = xi_port_sockaddr(xi_port_alarm_id(id), &name);

    /* Wake-ups that others have not read yet may have filled our buffer. If it
     * is the peer's queue that is full, it is awake already. */
    if (xi_fdpass_send(port->probe_fd, &name, length, NULL, 0, -1) == -EAGAIN) {
        xi_port_send(xi_port_alarm_id(id), NULL, 0, -1);
    }
}
