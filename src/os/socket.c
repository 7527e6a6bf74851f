/* SPDX-License-Identifier: BSD-3-Clause */

#include "socket.h"

#include "fd.h"
#include "fdpass.h"
#include "name.h"
#include "process.h"

#include <errno.h>
#include <sys/random.h>
#include <unistd.h>

#define XI_SOCKET_TYPE         (SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define XI_SOCKET_WAKEUP_BATCH 8

/* Sockets have odd ids, which leaves the even ones for their wakeups. */
static uint64_t xi_socket_wakeup_id(uint64_t id)
{
    return id & ~UINT64_C(1);
}

/* Returns the socket, or a negative errno. */
static int xi_socket_open_named(uint64_t id)
{
    int sock = xi_fd_open_unshared(XI_SOCKET_TYPE);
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

static void
xi_socket_close_named(const xi_socket_t *self, int sock, uint64_t id)
{
    if (!xi_socket_is_inherited(self)) {
        xi_name_remove(id);
    }
    xi_fd_close_unshared(sock);
}

int xi_socket_open(xi_socket_t *self)
{
    static const int on = 1;
    int              ret;

    while (getrandom(&self->addr, sizeof(self->addr), 0) < 0) {
        if (errno != EINTR) {
            return -errno;
        }
    }

    self->addr.id |= 1;
    self->process_id = *xi_process_id();
    self->wakeup_fd  = -1;
    self->listen_fd  = xi_socket_open_named(self->addr.id);
    if (self->listen_fd < 0) {
        return self->listen_fd;
    }

    if (setsockopt(self->listen_fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) ==
        0) {
        self->probe_fd = xi_fd_lift(socket(AF_UNIX, XI_SOCKET_TYPE, 0));
        if (self->probe_fd >= 0) {
            return 0;
        }
    }

    ret = -errno;
    xi_socket_close_named(self, self->listen_fd, self->addr.id);
    return ret;
}

int xi_socket_open_wakeup(xi_socket_t *self)
{
    int sock = xi_socket_open_named(xi_socket_wakeup_id(self->addr.id));

    if (sock < 0) {
        return sock;
    }

    self->wakeup_fd = sock;
    return 0;
}

void xi_socket_close(const xi_socket_t *self)
{
    if (self->wakeup_fd >= 0) {
        xi_socket_close_named(self, self->wakeup_fd,
                              xi_socket_wakeup_id(self->addr.id));
    }
    close(self->probe_fd);
    xi_socket_close_named(self, self->listen_fd, self->addr.id);
}

int xi_socket_is_inherited(const xi_socket_t *self)
{
    return self->process_id != *xi_process_id();
}

int xi_socket_is_gone(const xi_socket_t *self, uint64_t id)
{
    if (!xi_name_is_free(self->probe_fd, id)) {
        return 0;
    }

    /* This removes the wakeup's file too, if there is one. */
    xi_name_is_free(self->probe_fd, xi_socket_wakeup_id(id));
    return 1;
}

int xi_socket_send(uint64_t id, const void *data, size_t length, int fd)
{
    int                sock = socket(AF_UNIX, XI_SOCKET_TYPE, 0);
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

int xi_socket_clear_wakeup(const xi_socket_t *self)
{
    struct mmsghdr messages[XI_SOCKET_WAKEUP_BATCH] = { 0 };

    /* More than these keep it readable, which costs only a turn. */
    return recvmmsg(self->wakeup_fd, messages, XI_SOCKET_WAKEUP_BATCH,
                    MSG_DONTWAIT, NULL) > 0;
}

void xi_socket_wake(const xi_socket_t *self, uint64_t id)
{
    struct sockaddr_un name;
    socklen_t          length = xi_name_address(xi_socket_wakeup_id(id), &name);

    /* Wake-ups that others have not read yet may have filled our buffer. If it
     * is the peer's queue that is full, it is awake already. */
    if (xi_fdpass_send(self->probe_fd, &name, length, NULL, 0, -1) == -EAGAIN) {
        xi_socket_send(xi_socket_wakeup_id(id), NULL, 0, -1);
    }
}
