/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An interface's receive buffers, its shared receive queue, and the completion
 * queue of all its links.
 *
 * A sender that finds no buffer stalls its whole QP, with the traffic to other
 * processes. So a credit is a promise of a buffer that is already posted.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_RX_H_
#define UCT_XRCINLINE_VERBS_CONN_RX_H_

#include <uct/ib/xrcinline/verbs/md/pool.h>

#include <ucs/datastruct/queue.h>
#include <uct/base/uct_iface.h>

typedef struct {
    uct_xrcinline_verbs_buffer_t super;
    ucs_queue_elem_t             queue; /* on a QP's own receive queue */
} uct_xrcinline_verbs_rx_buffer_t;

typedef struct {
    struct ibv_cq *cq;

    /* To replace one that the user keeps, or NULL */
    uct_xrcinline_verbs_rx_buffer_t *reserve;

    size_t payload_offset;
    int    posted;       /* on the SRQ */
    int    promised;     /* to the links on the SRQ */
    int    promised_own; /* to those whose QP has a receive queue */
    int    capacity;     /* for each of the two, and for kept buffers */
    int    num_kept;
    uct_xrcinline_verbs_pool_t    bufs;
    struct ibv_srq               *srq;     /* or NULL */
    uint32_t                      srq_num; /* if it is XRC's */
    uint32_t                      seg_size;
    size_t                        headroom;
    uct_recv_desc_t               release;
    int                           saw_post_fail;
    uct_xrcinline_verbs_device_t *device;
} uct_xrcinline_verbs_rx_t;

/* A request on a QP's own queue has this bit, and its link's key above it. Any
 * other has its buffer's address. */
#define UCT_XRCINLINE_VERBS_RX_OWN_QUEUE 1

/* CQ entries for each unit of capacity: a buffer on the SRQ, one on a QP's own
 * queue, and one more for each such QP */
#define UCT_XRCINLINE_VERBS_RX_CQ_FACTOR 3

/* About what uct_xrcinline_verbs_rx_init() pins */
size_t uct_xrcinline_verbs_rx_pinned_size(unsigned capacity, uint32_t seg_size);

/* Give it zeroed memory, and clean up after a failure too. */
ucs_status_t uct_xrcinline_verbs_rx_init(uct_xrcinline_verbs_rx_t     *rx,
                                         uct_xrcinline_verbs_device_t *device,
                                         const uct_iface_params_t     *params,
                                         unsigned capacity, uint32_t seg_size,
                                         struct ibv_comp_channel *channel);

void uct_xrcinline_verbs_rx_cleanup(uct_xrcinline_verbs_rx_t *rx);

/* XRC's kind if there is a domain. Returns NULL, or the name of the call that
 * failed, with errno set. */
const char *uct_xrcinline_verbs_rx_create_srq(uct_xrcinline_verbs_rx_t *rx,
                                              struct ibv_xrcd          *xrcd);

void uct_xrcinline_verbs_rx_refill(uct_xrcinline_verbs_rx_t *rx);

/* Promise up to this many buffers on the SRQ, and return how many. */
int uct_xrcinline_verbs_rx_promise(uct_xrcinline_verbs_rx_t *rx, int wanted);

/* The same on a QP's own queue, but at_least unless memory is short.
 * The buffers join the queue "posted". */
int uct_xrcinline_verbs_rx_promise_own(uct_xrcinline_verbs_rx_t *rx,
                                       struct ibv_qp *qp, uint64_t link_key,
                                       ucs_queue_head_t *posted, int wanted,
                                       int at_least);

/* The user has kept a buffer. Needs the reserve. */
void uct_xrcinline_verbs_rx_keep(uct_xrcinline_verbs_rx_t        *rx,
                                 uct_xrcinline_verbs_rx_buffer_t *buffer);

static UCS_F_ALWAYS_INLINE char *
uct_xrcinline_verbs_rx_payload(const uct_xrcinline_verbs_rx_t  *rx,
                               uct_xrcinline_verbs_rx_buffer_t *buffer)
{
    return (char *)buffer + rx->payload_offset;
}

#endif
