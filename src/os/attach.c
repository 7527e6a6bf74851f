/* SPDX-License-Identifier: BSD-3-Clause */

#include "attach.h"

#include "fd.h"
#include "fdpass.h"
#include <queue/layout.h>

#include <errno.h>
#include <unistd.h>

/* Bounds one call, so that a flood cannot hold the thread that serves it */
#define XI_ATTACH_SERVE_BATCH 64

static int
xi_attach_check(const xi_attach_msg_t *msg, const xi_fdpass_info_t *info)
{
    if (!info->same_user) {
        return EACCES;
    }
    if ((info->length != sizeof(*msg)) || (msg->version != XI_LAYOUT_VERSION)) {
        return EPROTO;
    }
    return 0;
}

static int
xi_attach_reply(const xi_fdpass_info_t *request, int error, int segment_fd)
{
    xi_attach_msg_t reply = { .version = XI_LAYOUT_VERSION, .error = error };

    if (error == 0) {
        reply.process_id    = *xi_process_id();
        reply.id_address    = (uintptr_t)xi_process_id();
        reply.requester_pid = request->pid;
    }
    return xi_fdpass_send(request->fd, NULL, 0, &reply, sizeof(reply),
                          (error == 0) ? segment_fd : -1);
}

void xi_attach_serve(const xi_socket_t *socket, xi_attach_find_t find,
                     void *arg)
{
    xi_attach_msg_t  request;
    xi_fdpass_info_t info;
    int              i, error, segment_fd;

    for (i = 0; i < XI_ATTACH_SERVE_BATCH; ++i) {
        if (xi_fdpass_recv(socket->listen_fd, &request, sizeof(request),
                           &info)) {
            return;
        }
        if (info.fd < 0) {
            continue;
        }

        /* The key matters in a user namespace that maps no user: there, all
         * users look the same. */
        error = xi_attach_check(&request, &info);
        if ((error == 0) && (request.key != socket->addr.key)) {
            error = EACCES;
        }

        segment_fd = (error == 0) ? find(arg, request.segment) : -1;
        if ((error == 0) && (segment_fd < 0)) {
            error = ENOENT;
        }

        /* The kernel limits the descriptors that one user has in transit. */
        if (xi_attach_reply(&info, error, segment_fd) == -ETOOMANYREFS) {
            xi_attach_reply(&info, EBUSY, -1);
        }
        close(info.fd);
    }
}

int xi_attach_request(const xi_socket_addr_t *peer, uint64_t segment)
{
    static const int on      = 1;
    xi_attach_msg_t  request = { .version = XI_LAYOUT_VERSION,
                                 .key     = peer->key,
                                 .segment = segment };
    int              pair[2], ret;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0) {
        return -errno;
    }

    pair[0] = xi_fd_lift(pair[0]);
    if ((pair[0] < 0) ||
        (setsockopt(pair[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) != 0)) {
        ret = -errno;
    } else {
        ret = xi_socket_send(peer->id, &request, sizeof(request), pair[1]);
    }

    close(pair[1]);
    if (ret != 0) {
        if (pair[0] >= 0) {
            close(pair[0]);
        }
        return ((ret == -EAGAIN) || (ret == -ETOOMANYREFS)) ? -EBUSY : ret;
    }
    return pair[0];
}

static int xi_attach_reply_error(const xi_attach_msg_t  *reply,
                                 const xi_fdpass_info_t *info)
{
    int error;

    if (info->length == 0) {
        return ECONNRESET;
    }

    error = xi_attach_check(reply, info);
    if (error != 0) {
        return error;
    }
    if ((reply->error == EBUSY) || (reply->error == EACCES) ||
        (reply->error == ENOENT)) {
        return reply->error;
    }
    if (info->fd_lost) {
        return EMFILE;
    }
    return ((reply->error != 0) || (info->fd < 0)) ? EPROTO : 0;
}

int xi_attach_collect(int reply_fd, xi_attach_info_t *about)
{
    xi_attach_msg_t  reply;
    xi_fdpass_info_t info;
    int              ret;

    ret = xi_fdpass_recv(reply_fd, &reply, sizeof(reply), &info);
    if (ret != 0) {
        return ret;
    }

    ret = xi_attach_reply_error(&reply, &info);
    if (ret == 0) {
        *about = (xi_attach_info_t){ { info.pid, reply.process_id,
                                       reply.id_address, 0 },
                                     (pid_t)reply.requester_pid };
        return info.fd;
    }
    if (info.fd >= 0) {
        close(info.fd);
    }
    return -ret;
}
