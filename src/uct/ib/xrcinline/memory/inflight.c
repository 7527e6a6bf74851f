/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "inflight.h"

#include <ucs/time/time.h>
#include <uct/ib/xrcinline/memory/rma/step.h>

#include <unistd.h>

#define UCT_XRCINLINE_SHM_CANCEL_NAP_USEC 50

void uct_xrcinline_shm_inflight_add(uct_xrcinline_shm_peer_t *peer,
                                    uct_xrcinline_ep_t       *ep,
                                    uct_completion_t         *comp)
{
    peer->inflight.ep   = ep;
    peer->inflight.comp = comp;
    ++peer->super.num_pending;
    ucs_list_add_tail(&peer->tx->busy_peers, &peer->inflight.list);
}

/* With no completion to carry an error, the endpoint's handler gets it. */
static void uct_xrcinline_shm_inflight_complete(uct_xrcinline_shm_peer_t *peer,
                                                ucs_status_t status)
{
    uct_xrcinline_ep_t *ep   = peer->inflight.ep;
    uct_completion_t   *comp = peer->inflight.comp;

    peer->inflight.ep = NULL;
    --peer->super.num_pending;
    ucs_list_del(&peer->inflight.list);

    if (peer->super.failure != UCS_OK) {
        uct_xrcinline_shm_peer_detach(peer);
    } else if ((status != UCS_OK) && (status != UCS_ERR_CANCELED) &&
               (comp == NULL)) {
        uct_xrcinline_shm_peer_fail(peer, status);
    }

    uct_xrcinline_ep_report_failure(ep);
    if (comp != NULL) {
        uct_invoke_completion(comp, status);
    }
}

int uct_xrcinline_shm_inflight_cancel(uct_xrcinline_shm_peer_t *peer)
{
    if (uct_xrcinline_shm_op_abort(&peer->op, UCS_ERR_CANCELED) ==
        UCS_INPROGRESS) {
        return 0;
    }

    uct_xrcinline_shm_inflight_complete(peer, UCS_ERR_CANCELED);
    return 1;
}

void uct_xrcinline_shm_inflight_cancel_now(uct_xrcinline_shm_peer_t *peer)
{
    ucs_time_t warn_at = ucs_get_time() +
                         ucs_max(peer->tx->iface->linger, ucs_time_from_sec(1));

    while (!uct_xrcinline_shm_inflight_cancel(peer)) {
        if (ucs_get_time() >= warn_at) {
            warn_at = UCS_TIME_INFINITY;
            ucs_warn("xrcinline: destroying an endpoint waits for process %d, "
                     "which is held up in the kernel while it copies for us: "
                     "see what that process waits for, or kill it",
                     peer->target.process.pid);
        }
        usleep(UCT_XRCINLINE_SHM_CANCEL_NAP_USEC);
    }
}

static int uct_xrcinline_shm_inflight_step(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_op_t *op          = &peer->op;
    uint64_t                last_status = op->status;
    size_t                  left        = op->transfer.access.length;
    ucs_status_t            status =
            (peer->super.failure == UCS_OK) ?
                               uct_xrcinline_shm_op_step(op) :
                               uct_xrcinline_shm_op_abort(op, peer->super.failure);

    if (status != UCS_INPROGRESS) {
        uct_xrcinline_shm_inflight_complete(peer, status);
        return 1;
    }
    if ((op->status != last_status) || (op->transfer.access.length != left)) {
        return 1;
    }

    uct_xrcinline_shm_peer_stalled(peer);
    return (peer->super.failure != UCS_OK) &&
           (op->state != UCT_XRCINLINE_SHM_OP_ABORTING);
}

/* A completion may end any of them, or start one, so the list goes round. */
unsigned uct_xrcinline_shm_inflight_progress(uct_xrcinline_shm_tx_t *tx)
{
    unsigned long             left  = ucs_list_length(&tx->busy_peers);
    unsigned                  count = 0;
    uct_xrcinline_shm_peer_t *peer;

    for (; (left > 0) && (tx->initiator.quota > 0) &&
           !ucs_list_is_empty(&tx->busy_peers);
         --left) {
        peer = ucs_list_extract_head(&tx->busy_peers, uct_xrcinline_shm_peer_t,
                                     inflight.list);
        ucs_list_add_tail(&tx->busy_peers, &peer->inflight.list);
        count += uct_xrcinline_shm_inflight_step(peer);
    }
    return count;
}
