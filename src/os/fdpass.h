/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Messages on a Unix socket that carry a descriptor and the sender's user.
 * Neither call blocks or raises SIGPIPE. They return a negative errno on
 * failure.
 */

#ifndef XI_FDPASS_H_
#define XI_FDPASS_H_

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

typedef struct {
    size_t length;    /* as sent, which may be more than was stored */
    int    fd;        /* or -1; the caller closes it */
    int    fd_lost;   /* one was sent, but this process has no room for it */
    int    same_user; /* these two need SO_PASSCRED on the receiving socket */
    pid_t  pid;       /* 0 if our namespace cannot see the sender */
} xi_fdpass_info_t;

/* Send data, with fd unless that is -1. A connected socket takes no name. */
int xi_fdpass_send(int sock, const struct sockaddr_un *name,
                   socklen_t name_length, const void *data, size_t length,
                   int fd);

int xi_fdpass_recv(int sock, void *data, size_t length, xi_fdpass_info_t *info);

/* Whether the other end of a connected socket is certainly this user's */
int xi_fdpass_peer_is_us(int sock);

#endif
