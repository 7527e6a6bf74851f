/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * How one process maps another's segment: a queue, or allocated memory.
 *
 * It takes the owner's descriptor through /proc if it can, which needs nothing
 * of the owner. Otherwise it sends the owner's socket one datagram, with one
 * end of a socket pair for the reply. So the owner keeps no state, neither side
 * ever waits, and a request that is dropped shows as end-of-file. Either way,
 * only the same user gets the segment.
 */

#ifndef XI_ATTACH_H_
#define XI_ATTACH_H_

#include "segment.h"
#include "socket.h"

#include <sys/types.h>

#define XI_ATTACH_VERSION 6

/* Both the request and the reply. The version stays first in every release. */
typedef struct {
    uint32_t version;
    int32_t  error; /* reply: 0 or an errno */
    uint64_t key;   /* request: these three are from the address */
    uint64_t id;
    int32_t  fd;
    int32_t  padding;
} xi_attach_msg_t;

/* Where to find a segment */
typedef struct {
    xi_socket_addr_t socket;
    uint64_t         id;
    int32_t          pid; /* these two as its owner knows them */
    int32_t          fd;
} xi_segment_addr_t;

/* Where to find some bytes of one */
typedef struct {
    xi_segment_addr_t segment; /* its id is 0 if they are in none */
    uint64_t          offset;
} xi_segment_ref_t;

typedef struct {
    xi_segment_addr_t addr;
    xi_segment_t      segment; /* its base is NULL until it is mapped */

    /* Once it is mapped */
    pid_t owner_pid;  /* as we know it; 0 if our namespace cannot see it */
    int   is_in_proc; /* /proc shows the owner under addr.pid */

    /* Until then. Times are in milliseconds. */
    int      reply_fd; /* of the request under way, or -1 */
    int      error;    /* of the last try */
    unsigned num_failures;
    int64_t  first_failure;
    int64_t  next_try;
} xi_attach_t;

typedef enum {
    XI_ATTACH_OPTIONAL, /* only if /proc gives it */
    XI_ATTACH_EARLY,    /* nobody needs it yet: spare the descriptors */
    XI_ATTACH_NEEDED,   /* after a failure, pause before the next try */
    XI_ATTACH_URGENT
} xi_attach_need_t;

void xi_attach_init(xi_attach_t *attach, const xi_segment_addr_t *addr);

/* Unmap the segment, or drop the request. It may be called again. */
void xi_attach_cleanup(xi_attach_t *attach);

/*
 * Take the next step. Returns 0 if the segment is mapped, or a negative errno:
 *   -EAGAIN        the owner has not answered yet
 *   -ECONNREFUSED  it is gone
 *   -ECONNRESET    it died, or had no descriptor free
 *   -ENOENT        it has no such segment
 *   -EACCES        it is another user's, or the key is wrong
 *   -EPROTO        it runs another version
 *   -EMFILE, -ENOMEM and others: this process lacks something
 * No failure is final: a later step tries again.
 */
int xi_attach_step(xi_attach_t *attach, xi_attach_need_t need);

/* After a failed step: whether its cause may pass, and has not lasted 10 s */
int xi_attach_may_recover(const xi_attach_t *attach);

/* Whether this descriptor of ours is the segment with this id */
typedef int (*xi_attach_owns_t)(void *arg, int fd, uint64_t id);

/* Answer the requests that are waiting at the socket. Safe in any thread. */
void xi_attach_serve(const xi_socket_t *sock, xi_attach_owns_t owns, void *arg);

#endif
