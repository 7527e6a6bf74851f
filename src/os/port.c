/* SPDX-License-Identifier: BSD-3-Clause */

#include "port.h"

#include "fd.h"
#include "fdpass.h"
#include "name.h"
#include "process.h"

#include <errno.h>
#include <sys/random.h>
#include <unistd.h>

#define XI_PORT_SOCKET_TYPE (SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define XI_PORT_ALARM_BATCH 8

/* Ports have odd ids, which leaves the even ones for their alarms. */
static uint64_t xi_port_alarm_id(uint64_t id)
{
    return id & ~UINT64_C(1);
}

/* Returns the socket, or a negative errno. */
static int xi_port_open_named(uint64_t id)
{
    int sock = xi_fd_open_unshared(XI_PORT_SOCKET_TYPE);
    int ret;

    if (sock < 0) {
        return sock;
    }

    ret = xi_name_bind(sock, id);
    if (ret != 0) {
        xi_fd_close_unshared(sock);
        return ret;
    }
    return sock;
}

static void xi_port_close_named(const xi_port_t *port, int sock, uint64_t id)
{
    if (!xi_port_is_inherited(port)) {
        xi_name_remove(id);
    }
    xi_fd_close_unshared(sock);
}

int xi_port_open(xi_port_t *port)
{
    static const int on = 1;
    int              ret;

    while (getrandom(&port->addr, sizeof(port->addr), 0) < 0) {
        if (errno != EINTR) {
            return -errno;
        }
    }

    port->addr.id |= 1;
    port->process_id = *xi_process_id();
    port->alarm_fd   = -1;
    port->listen_fd  = xi_port_open_named(port->addr.id);
    if (port->listen_fd < 0) {
        return port->listen_fd;
    }

    if (setsockopt(port->listen_fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) ==
        0) {
        port->probe_fd = xi_fd_lift(socket(AF_UNIX, XI_PORT_SOCKET_TYPE, 0));
        if (port->probe_fd >= 0) {
            return 0;
        }
    }

    ret = -errno;
    xi_port_close_named(port, port->listen_fd, port->addr.id);
    return ret;
}

int xi_port_open_alarm(xi_port_t *port)
{
    int sock = xi_port_open_named(xi_port_alarm_id(port->addr.id));

    if (sock < 0) {
        return sock;
    }

    port->alarm_fd = sock;
    return 0;
}

void xi_port_close(const xi_port_t *port)
{
    if (port->alarm_fd >= 0) {
        xi_port_close_named(port, port->alarm_fd,
                            xi_port_alarm_id(port->addr.id));
    }
    close(port->probe_fd);
    xi_port_close_named(port, port->listen_fd, port->addr.id);
}

int xi_port_is_inherited(const xi_port_t *port)
{
    return port->process_id != *xi_process_id();
}

int xi_port_is_gone(const xi_port_t *port, uint64_t id)
{
    if (!xi_name_is_free(port->probe_fd, id)) {
        return 0;
    }

    /* This removes the alarm's file too, if there is one. */
    xi_name_is_free(port->probe_fd, xi_port_alarm_id(id));
    return 1;
}

int xi_port_send(uint64_t id, const void *data, size_t length, int fd)
{
    int                sock = socket(AF_UNIX, XI_PORT_SOCKET_TYPE, 0);
    struct sockaddr_un name;
    int                ret;

    if (sock < 0) {
        return -errno;
    }

    ret = xi_fdpass_send(sock, &name, xi_name_address(id, &name), data, length,
                         fd);
    close(sock);
    return (ret == -ENOENT) ? -ECONNREFUSED : ret;
}

int xi_port_clear_alarm(const xi_port_t *port)
{
    struct mmsghdr messages[XI_PORT_ALARM_BATCH] = { 0 };

    /* More than these keep it readable, which costs only a turn. */
    return recvmmsg(port->alarm_fd, messages, XI_PORT_ALARM_BATCH, MSG_DONTWAIT,
                    NULL) > 0;
}

void xi_port_wake(const xi_port_t *port, uint64_t id)
{
    struct sockaddr_un name;
    socklen_t          length = xi_name_address(xi_port_alarm_id(id), &name);

    /* Wake-ups that others have not read yet may have filled our buffer. If it
     * is the peer's queue that is full, it is awake already. */
    if (xi_fdpass_send(port->probe_fd, &name, length, NULL, 0, -1) == -EAGAIN) {
        xi_port_send(xi_port_alarm_id(id), NULL, 0, -1);
    }
}
