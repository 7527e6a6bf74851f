/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * How a sender gets a receiver's segment.
 *
 * The request is one datagram to the receiver's port, with one end of a socket
 * pair for the reply. So the receiver keeps no state, neither side ever waits,
 * and the sender sees end-of-file if the request is dropped or the receiver
 * dies. Only the same user, knowing the port's key, is given the segment.
 */

#ifndef XI_ATTACH_H_
#define XI_ATTACH_H_

#include "port.h"

/* Both the request and the reply. The version stays first in every release. */
typedef struct {
    uint32_t version;
    int32_t  error; /* reply: 0 or an errno */
    uint64_t key;   /* request */
} xi_attach_msg_t;

/* Answer the requests that are waiting at the port. Safe in any thread. */
void xi_attach_serve(const xi_port_t *port, int segment_fd);

/*
 * Ask a peer for its segment. Returns a descriptor for xi_attach_collect(),
 * which the caller closes, or a negative errno:
 *   -EBUSY         too many requests are under way; ask again
 *   -ECONNREFUSED  the peer is gone
 */
int xi_attach_request(const xi_port_t *port, const xi_port_addr_t *peer);

/*
 * Look for the reply. Returns the segment's descriptor, or a negative errno:
 *   -EAGAIN        there is none yet
 *   -EBUSY         as above
 *   -ECONNRESET    the peer died, or had no descriptor free; ask again
 *   -EMFILE        this process has no descriptor free
 *   -EACCES        the peer is another user's, or the key is wrong
 *   -EPROTO        the peer runs another version
 */
int xi_attach_collect(int reply_fd);

#endif
