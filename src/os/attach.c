/* SPDX-License-Identifier: BSD-3-Clause */

#include "attach.h"

#include "fd.h"
#include "fdpass.h"
#include "procfs.h"

#include <errno.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* Bounds one call, so that a flood cannot hold the thread that serves it */
#define XI_ATTACH_SERVE_BATCH 64

/* Each request holds a descriptor. */
#define XI_ATTACH_MAX_EARLY_REQUESTS 16

/* The pause after a failure doubles from 1 ms, this many times. */
#define XI_ATTACH_MAX_DOUBLINGS 6

/* Counting tries too keeps a user who seldom calls from using up the time. */
#define XI_ATTACH_PATIENCE_MSEC 10000
#define XI_ATTACH_MIN_TRIES     16

static atomic_uint xi_attach_num_requests;

static int
xi_attach_check(const xi_attach_msg_t *msg, const xi_fdpass_info_t *info)
{
    if (!info->same_user) {
        return EACCES;
    }
    if ((info->length != sizeof(*msg)) || (msg->version != XI_ATTACH_VERSION)) {
        return EPROTO;
    }
    return 0;
}

static int xi_attach_reply(const xi_fdpass_info_t *request, int error, int fd)
{
    xi_attach_msg_t reply = { .version = XI_ATTACH_VERSION, .error = error };

    return xi_fdpass_send(request->fd, NULL, 0, &reply, sizeof(reply),
                          (error == 0) ? fd : -1);
}

void xi_attach_serve(const xi_socket_t *sock, xi_attach_owns_t owns, void *arg)
{
    xi_attach_msg_t  request = { .fd = -1 };
    xi_fdpass_info_t info;
    int              i, error;

    for (i = 0; i < XI_ATTACH_SERVE_BATCH; ++i) {
        if (xi_fdpass_recv(sock->listen_fd, &request, sizeof(request), &info)) {
            return;
        }
        if (info.fd < 0) {
            continue;
        }

        /* The key matters in a user namespace that maps no user: there, all
         * users look the same. */
        error = xi_attach_check(&request, &info);
        if ((error == 0) && (request.key != sock->addr.key)) {
            error = EACCES;
        }
        if ((error == 0) && !owns(arg, request.fd, request.id)) {
            error = ENOENT;
        }

        /* The kernel limits the descriptors that one user has in transit. */
        if (xi_attach_reply(&info, error, request.fd) == -ETOOMANYREFS) {
            xi_attach_reply(&info, EAGAIN, -1);
        }
        close(info.fd);
    }
}

void xi_attach_init(xi_attach_t *attach, const xi_segment_addr_t *addr)
{
    *attach = (xi_attach_t){ .addr = *addr, .reply_fd = -1 };
}

static void xi_attach_end_request(xi_attach_t *attach)
{
    if (attach->reply_fd >= 0) {
        close(attach->reply_fd);
        attach->reply_fd = -1;
        --xi_attach_num_requests;
    }
}

void xi_attach_cleanup(xi_attach_t *attach)
{
    xi_attach_end_request(attach);
    xi_segment_unmap(&attach->segment);
    attach->segment.base = NULL;
}

/* Returns a negative errno: -EAGAIN if it was sent, or can be later. */
static int xi_attach_request(xi_attach_t *attach)
{
    static const int on      = 1;
    xi_attach_msg_t  request = { .version = XI_ATTACH_VERSION,
                                 .key     = attach->addr.socket.key,
                                 .id      = attach->addr.id,
                                 .fd      = attach->addr.fd };
    int              pair[2], ret;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0) {
        return -errno;
    }

    attach->reply_fd = xi_fd_lift(pair[0]);
    xi_attach_num_requests += (attach->reply_fd >= 0);
    ret = ((attach->reply_fd < 0) ||
           (setsockopt(attach->reply_fd, SOL_SOCKET, SO_PASSCRED, &on,
                       sizeof(on)) != 0)) ?
                  -errno :
                  xi_socket_send(attach->addr.socket.id, &request,
                                 sizeof(request), pair[1]);
    close(pair[1]);
    if (ret != 0) {
        xi_attach_end_request(attach);
    }
    return ((ret == 0) || (ret == -ETOOMANYREFS)) ? -EAGAIN : ret;
}

static int xi_attach_reply_error(const xi_attach_msg_t  *reply,
                                 const xi_fdpass_info_t *info)
{
    int error = (info->length == 0) ? ECONNRESET : xi_attach_check(reply, info);

    if (error != 0) {
        return error;
    }
    if ((reply->error == EAGAIN) || (reply->error == EACCES) ||
        (reply->error == ENOENT)) {
        return reply->error;
    }
    if (info->fd_lost) {
        return EMFILE;
    }
    return ((reply->error != 0) || (info->fd < 0)) ? EPROTO : 0;
}

/* These two return the segment's descriptor, or a negative errno. */
static int xi_attach_collect(xi_attach_t *attach)
{
    xi_attach_msg_t  reply;
    xi_fdpass_info_t info;
    int ret = xi_fdpass_recv(attach->reply_fd, &reply, sizeof(reply), &info);

    if (ret == -EAGAIN) {
        return ret;
    }

    xi_attach_end_request(attach);
    ret = (ret != 0) ? ret : -xi_attach_reply_error(&reply, &info);
    if (ret == 0) {
        attach->owner_pid = info.pid;
        return info.fd;
    }

    if (info.fd >= 0) {
        close(info.fd);
    }
    return ret;
}

static int xi_attach_begin(xi_attach_t *attach, xi_attach_need_t need)
{
    const xi_segment_addr_t *addr = &attach->addr;
    int fd = xi_procfs_open_segment(addr->pid, addr->fd, addr->id);

    attach->is_in_proc = (fd >= 0);
    if (fd >= 0) {
        attach->owner_pid = addr->pid;
        return fd;
    }
    if ((fd == -EMFILE) || (fd == -ENFILE)) {
        return fd;
    }
    return ((need == XI_ATTACH_OPTIONAL) ||
            ((need == XI_ATTACH_EARLY) &&
             (xi_attach_num_requests >= XI_ATTACH_MAX_EARLY_REQUESTS))) ?
                   -EAGAIN :
                   xi_attach_request(attach);
}

static int64_t xi_attach_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((int64_t)now.tv_sec * 1000) + (now.tv_nsec / 1000000);
}

/* A busy owner may be stopped, which is no failure, so that is never counted.
 */
static void xi_attach_pause(xi_attach_t *attach)
{
    int64_t now = xi_attach_now();

    attach->next_try =
            now + (1 << ((attach->num_failures < XI_ATTACH_MAX_DOUBLINGS) ?
                                 attach->num_failures :
                                 XI_ATTACH_MAX_DOUBLINGS));
    if ((attach->error != -EAGAIN) && (attach->num_failures++ == 0)) {
        attach->first_failure = now;
    }
}

int xi_attach_step(xi_attach_t *attach, xi_attach_need_t need)
{
    int fd;

    if (attach->segment.base != NULL) {
        return 0;
    }

    if (attach->reply_fd >= 0) {
        fd = xi_attach_collect(attach);
    } else if ((need == XI_ATTACH_URGENT) ||
               (xi_attach_now() >= attach->next_try)) {
        fd = xi_attach_begin(attach, need);
    } else {
        return attach->error;
    }

    attach->error = fd;
    if (fd >= 0) {
        attach->error = xi_segment_map(&attach->segment, fd);
        close(fd);
    }
    if ((attach->error != 0) && (attach->reply_fd < 0)) {
        xi_attach_pause(attach);
    }
    return attach->error;
}

int xi_attach_may_recover(const xi_attach_t *attach)
{
    int error = -attach->error;

    return (error == EAGAIN) ||
           (((error == ECONNRESET) || (error == EMFILE) || (error == ENFILE) ||
             (error == ENOBUFS)) &&
            ((attach->num_failures < XI_ATTACH_MIN_TRIES) ||
             (xi_attach_now() - attach->first_failure <
              XI_ATTACH_PATIENCE_MSEC)));
}
