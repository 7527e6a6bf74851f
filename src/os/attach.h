/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * How one process gets a segment from another: a queue, or allocated memory.
 *
 * The request is one datagram to the receiver's socket, with one end of a
 * socket pair for the reply. So the receiver keeps no state, neither side ever
 * waits, and the sender sees end-of-file if the request is dropped or the
 * receiver dies. Only the same user, knowing the socket's key, is given the
 * segment.
 */

#ifndef XI_ATTACH_H_
#define XI_ATTACH_H_

#include "process.h"
#include "socket.h"

/* Both the request and the reply. The version stays first in every release. */
typedef struct {
    uint32_t version;
    int32_t  error;      /* reply: 0 or an errno */
    uint64_t key;        /* request */
    uint64_t segment;    /* request: which one; a queue's socket has only one */
    uint64_t process_id; /* reply: these two are for xi_process_t */
    uint64_t id_address;
    int64_t  requester_pid; /* reply */
} xi_attach_msg_t;

/* What comes with a segment */
typedef struct {
    xi_process_t owner;
    pid_t        own_pid; /* as the owner knows us */
} xi_attach_info_t;

/* Returns a segment's descriptor, or -1 if there is no such segment. */
typedef int (*xi_attach_find_t)(void *arg, uint64_t segment);

/* Answer the requests that are waiting at the socket. Safe in any thread. */
void xi_attach_serve(const xi_socket_t *socket, xi_attach_find_t find,
                     void *arg);

/*
 * Ask a peer for its segment. Returns a descriptor for xi_attach_collect(),
 * which the caller closes, or a negative errno:
 *   -EBUSY         too many requests are under way; ask again
 *   -ECONNREFUSED  the peer is gone
 */
int xi_attach_request(const xi_socket_addr_t *peer, uint64_t segment);

/*
 * Look for the reply. Returns the segment's descriptor, or a negative errno:
 *   -EAGAIN        there is none yet
 *   -EBUSY         as above
 *   -ECONNRESET    the peer died, or had no descriptor free; ask again
 *   -EMFILE        this process has no descriptor free
 *   -EACCES        the peer is another user's, or the key is wrong
 *   -ENOENT        it has no such segment
 *   -EPROTO        the peer runs another version
 */
int xi_attach_collect(int reply_fd, xi_attach_info_t *about);

#endif
