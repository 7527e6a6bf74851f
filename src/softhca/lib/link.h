/* SPDX-License-Identifier: BSD-3-Clause */

/* A connection to the fabric process, which is started if there is none. */

#ifndef SH_LINK_H_
#define SH_LINK_H_

#include <os/segment.h>
#include <softhca/protocol.h>

/* Returns 0 or an errno, and explains a failure on stderr. */
int sh_link_open(int *socket_p, xi_segment_t *polls);

/*
 * Send a request, with fd unless that is -1, and replace it with its reply. If
 * reply_fd_p is not NULL, the reply must bring a descriptor. One call at a time
 * on a socket. Returns 0 or an errno: EIO once the fabric has gone.
 */
int sh_link_call(int socket, sh_msg_t *msg, int fd, int *reply_fd_p);

/* Send a request that has no reply. Safe beside a call. */
int sh_link_send(int socket, const sh_msg_t *msg, int fd);

int sh_link_is_broken(int socket);

#endif
