/* SPDX-License-Identifier: BSD-3-Clause */

#include "fdpass.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef union {
    struct cmsghdr align;
    char bytes[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
} xi_fdpass_control_t;

int xi_fdpass_send(int sock, const struct sockaddr_un *name,
                   socklen_t name_length, const void *data, size_t length,
                   int fd)
{
    struct iovec        iov = { .iov_base = (void *)data, .iov_len = length };
    xi_fdpass_control_t control = { .bytes = { 0 } };
    struct msghdr       msg     = { .msg_name    = (void *)name,
                                    .msg_namelen = name_length,
                                    .msg_iov     = &iov,
                                    .msg_iovlen  = 1 };
    struct cmsghdr     *cmsg;

    if (fd >= 0) {
        msg.msg_control    = control.bytes;
        msg.msg_controllen = CMSG_SPACE(sizeof(fd));
        cmsg               = CMSG_FIRSTHDR(&msg);
        cmsg->cmsg_level   = SOL_SOCKET;
        cmsg->cmsg_type    = SCM_RIGHTS;
        cmsg->cmsg_len     = CMSG_LEN(sizeof(fd));
        memcpy(CMSG_DATA(cmsg), &fd, sizeof(fd));
    }

    return (sendmsg(sock, &msg, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) ? -errno : 0;
}

/* Keep the first descriptor, and close any more that the peer sent. */
static void xi_fdpass_take_fds(struct cmsghdr *cmsg, xi_fdpass_info_t *info)
{
    size_t count = (cmsg->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    size_t i;
    int    fd;

    for (i = 0; i < count; ++i) {
        memcpy(&fd, CMSG_DATA(cmsg) + (i * sizeof(fd)), sizeof(fd));
        if (info->fd < 0) {
            info->fd = fd;
        } else {
            close(fd);
        }
    }
}

int xi_fdpass_recv(int sock, void *data, size_t length, xi_fdpass_info_t *info)
{
    struct iovec        iov = { .iov_base = data, .iov_len = length };
    xi_fdpass_control_t control;
    struct msghdr       msg = { .msg_iov        = &iov,
                                .msg_iovlen     = 1,
                                .msg_control    = control.bytes,
                                .msg_controllen = sizeof(control) };
    struct cmsghdr     *cmsg;
    struct ucred        sender;
    ssize_t             ret;

    *info = (xi_fdpass_info_t){ .fd = -1 };
    ret   = recvmsg(sock, &msg, MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC);
    if (ret < 0) {
        return -errno;
    }

    for (cmsg = CMSG_FIRSTHDR(&msg); cmsg != NULL;
         cmsg = CMSG_NXTHDR(&msg, cmsg)) {
        if (cmsg->cmsg_type == SCM_RIGHTS) {
            xi_fdpass_take_fds(cmsg, info);
        } else if (cmsg->cmsg_type == SCM_CREDENTIALS) {
            /* The kernel gives the real user, as our namespace sees it. */
            memcpy(&sender, CMSG_DATA(cmsg), sizeof(sender));
            info->same_user = (sender.uid == getuid());
            info->pid       = sender.pid;
        }
    }

    info->length  = ret;
    info->fd_lost = (info->fd < 0) && (msg.msg_flags & MSG_CTRUNC);
    return 0;
}

/* In a user namespace, every user that is not mapped appears as this one. */
#define XI_FDPASS_OVERFLOW_UID 65534

static int xi_fdpass_all_users_are_mapped(void)
{
    FILE *map      = fopen("/proc/self/uid_map", "re");
    char  line[64] = "";

    if (map == NULL) {
        return errno == ENOENT;
    }

    if (fgets(line, sizeof(line), map) == NULL) {
        line[0] = '\0';
    }
    fclose(map);
    return strstr(line, " 4294967295") != NULL;
}

int xi_fdpass_peer_is_us(int sock)
{
    struct ucred peer;
    socklen_t    length = sizeof(peer);

    return (getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0) &&
           (peer.uid == geteuid()) &&
           ((peer.uid != XI_FDPASS_OVERFLOW_UID) ||
            xi_fdpass_all_users_are_mapped());
}
