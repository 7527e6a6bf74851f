/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "peer.h"

#include <ucs/debug/memtrack_int.h>
#include <ucs/time/time.h>

#include <errno.h>
#include <inttypes.h>

static const struct {
    int          error;
    ucs_status_t status;
    const char  *cause;
    const char  *remedy;
} uct_xrcinline_shm_peer_errors[] = {
    { ECONNREFUSED, UCS_ERR_CONNECTION_RESET,
      "it was closed, or its process died", "see that process's output" },
    { EACCES, UCS_ERR_REJECTED,
      "it belongs to another user, or the key in its address is wrong",
      "run all processes as one user" },
    { EPROTO, UCS_ERR_UNSUPPORTED, "its queue has another version",
      "run the same xrcinline release in every process" },
    { EBADFD, UCS_ERR_UNSUPPORTED, "its queue is not sealed",
      "run the same xrcinline release in every process" },
    { ENOENT, UCS_ERR_UNREACHABLE, "it has no queue by that address",
      "pass all of the address, unchanged" },
    { ECONNRESET, UCS_ERR_UNREACHABLE, "it keeps dropping our requests",
      "raise 'ulimit -n' in its process" }
};

void uct_xrcinline_shm_peer_detach(uct_xrcinline_shm_peer_t *peer)
{
    if (uct_xrcinline_shm_peer_is_attached(peer) &&
        !xi_socket_is_inherited(peer->tx->socket)) {
        xi_txq_cleanup(&peer->txq);
    }
    peer->list.last_write.fifo = peer->list.last_share.fifo = NULL;
    peer->txq = (xi_txq_t){ .socket = NULL };
    xi_attach_cleanup(&peer->attach);
}

/* It then counts as having a request pending, which closes every short cut. */
void uct_xrcinline_shm_peer_fail(uct_xrcinline_shm_peer_t *peer,
                                 ucs_status_t              status)
{
    uct_xrcinline_iface_lock(peer->tx->iface);
    peer->super.num_pending += (peer->super.failure == UCS_OK);
    peer->super.failure = status;
    uct_xrcinline_iface_unlock(peer->tx->iface);

    if (uct_xrcinline_shm_list_is_empty(&peer->list)) {
        uct_xrcinline_shm_peer_detach(peer);
    }
}

/* Tell its endpoints now, and not only when they next send. */
static void
uct_xrcinline_shm_peer_tell(uct_xrcinline_shm_peer_t *peer, int only_watched)
{
    uct_xrcinline_shm_watch_t *watch;

    uct_xrcinline_iface_lock(peer->tx->iface);
    ucs_list_for_each(watch, &peer->watches, list) {
        if (watch->is_on || !only_watched) {
            uct_xrcinline_ep_report_failure(watch->ep);
        }
    }
    uct_xrcinline_iface_unlock(peer->tx->iface);
}

/* Whether any of its endpoints is to hear of its end. Once it has ended, a
 * message that is unread will stay so. */
static int
uct_xrcinline_shm_peer_is_watched(uct_xrcinline_shm_peer_t *peer, int has_ended)
{
    uct_xrcinline_shm_watch_t *watch;
    int                        is_watched = 0, is_waiting;

    uct_xrcinline_iface_lock(peer->tx->iface);
    ucs_list_for_each(watch, &peer->watches, list) {
        is_waiting = uct_xrcinline_shm_peer_is_attached(peer) &&
                     xi_txq_is_unread(watch->last_signaled);
        watch->is_on |= is_waiting && has_ended;
        is_watched |= watch->is_on || is_waiting;
    }
    uct_xrcinline_iface_unlock(peer->tx->iface);
    return is_watched;
}

/* A peer that has gone is a failure only to those who still send to it. */
static void uct_xrcinline_shm_peer_fail_with(uct_xrcinline_shm_peer_t *peer,
                                             ucs_status_t              status,
                                             const char               *cause,
                                             const char               *remedy)
{
    ucs_log((status == UCS_ERR_CONNECTION_RESET) ?
                    peer->tx->initiator.failure_level :
                    UCS_LOG_LEVEL_ERROR,
            "xrcinline: cannot send to interface %016" PRIx64 ": %s; %s",
            peer->attach.addr.id, cause, remedy);
    uct_xrcinline_shm_peer_fail(peer, status);
}

static void
uct_xrcinline_shm_peer_fail_errno(uct_xrcinline_shm_peer_t *peer, int error)
{
    size_t i;

    for (i = 0; i < ucs_static_array_size(uct_xrcinline_shm_peer_errors); ++i) {
        if (uct_xrcinline_shm_peer_errors[i].error == error) {
            uct_xrcinline_shm_peer_fail_with(
                    peer, uct_xrcinline_shm_peer_errors[i].status,
                    uct_xrcinline_shm_peer_errors[i].cause,
                    uct_xrcinline_shm_peer_errors[i].remedy);
            return;
        }
    }

    if (error == ENOMEM) {
        ucs_error("xrcinline: cannot map the %zu bytes of a peer's queue: %s; "
                  "check 'ulimit -v -l' and vm.max_map_count",
                  peer->attach.segment.size, strerror(error));
        uct_xrcinline_shm_peer_fail(peer, UCS_ERR_NO_MEMORY);
    } else {
        uct_xrcinline_shm_peer_fail_with(peer, UCS_ERR_IO_ERROR,
                                         strerror(error), "check 'ulimit -n'");
    }
}

static void uct_xrcinline_shm_peer_fail_corrupt(uct_xrcinline_shm_peer_t *peer,
                                                const char               *fault)
{
    uct_xrcinline_shm_peer_fail_with(peer, UCS_ERR_IO_ERROR, fault,
                                     "look for a stray write to its queue in "
                                     "any process that has it mapped");
    uct_xrcinline_shm_peer_tell(peer, 0);
}

static void uct_xrcinline_shm_peer_open_queue(uct_xrcinline_shm_peer_t *peer)
{
    const uct_xrcinline_caps_t *caps = &peer->tx->iface->caps;
    xi_layout_t                 layout;
    const char *fault = xi_layout_parse(&layout, &peer->attach.segment);

    if ((fault == NULL) && (layout.geometry.buffer_size < caps->bounce_size)) {
        fault = "its bounce buffers are smaller than its address says";
    }
    if (fault != NULL) {
        uct_xrcinline_shm_peer_fail_corrupt(peer, fault);
        return;
    }

    xi_layout_warm_up(&layout);
    xi_txq_init(&peer->txq, &layout, peer->tx->socket->addr.id,
                caps->max_inline);
    peer->txq.socket      = peer->tx->socket;
    peer->txq.receiver_id = peer->attach.addr.id;
    peer->list.process =
            xi_layout_receiver(&peer->attach.segment, peer->attach.owner_pid);
    peer->list.may_copy =
            (peer->tx->policies.setting != UCT_XRCINLINE_COPY_SERVED);
    peer->list.may_share =
            peer->attach.is_in_proc && !peer->tx->is_under_valgrind;
}

void uct_xrcinline_shm_peer_attach(uct_xrcinline_shm_peer_t *peer,
                                   xi_attach_need_t          need)
{
    int ret;

    if (peer->super.failure != UCS_OK) {
        return;
    }

    ret = xi_attach_step(&peer->attach, need);
    if ((ret == -ENOMEM) && uct_xrcinline_shm_mappings_purge()) {
        ret = xi_attach_step(&peer->attach, XI_ATTACH_URGENT);
    }

    if (ret == 0) {
        uct_xrcinline_shm_peer_open_queue(peer);
    } else if (!xi_attach_may_recover(&peer->attach)) {
        uct_xrcinline_shm_peer_fail_errno(peer, -ret);
    }
}

/* One that closed with nothing lost, or that we never met, fails only the
 * endpoints that still send to it. */
void uct_xrcinline_shm_peer_check(uct_xrcinline_shm_peer_t *peer)
{
    int is_loss;

    if ((peer->super.failure != UCS_OK) ||
        (!uct_xrcinline_shm_peer_has_closed(peer) &&
         !xi_socket_is_gone(peer->tx->socket, peer->attach.addr.id))) {
        return;
    }

    if (peer->attach.reply_fd >= 0) {
        uct_xrcinline_shm_peer_attach(peer, XI_ATTACH_EARLY);
    }
    is_loss = uct_xrcinline_shm_peer_is_attached(peer) &&
              (!uct_xrcinline_shm_peer_has_closed(peer) ||
               !xi_txq_is_drained(&peer->txq)) &&
              uct_xrcinline_shm_peer_is_watched(peer, 1);
    uct_xrcinline_shm_peer_fail_errno(peer, ECONNREFUSED);
    if (is_loss) {
        uct_xrcinline_shm_peer_tell(peer, 1);
    }
}

void uct_xrcinline_shm_peer_stalled(uct_xrcinline_shm_peer_t *peer)
{
    ucs_time_t now = ucs_get_time();

    if ((peer->super.failure != UCS_OK) ||
        !uct_xrcinline_shm_peer_is_attached(peer)) {
        return;
    }

    if (peer->txq.fault != NULL) {
        uct_xrcinline_shm_peer_fail_corrupt(peer, peer->txq.fault);
    } else if (now >= peer->next_probe) {
        peer->next_probe =
                now + ucs_time_from_msec(UCT_XRCINLINE_SHM_PROBE_MSEC);

        /* The dead may hold what we lack, and only it can take that back. */
        xi_txq_wake(&peer->txq);
        uct_xrcinline_shm_peer_check(peer);
    }
}

void uct_xrcinline_shm_peer_nudge(uct_xrcinline_shm_peer_t *peer)
{
    if (uct_xrcinline_shm_peer_is_attached(peer) &&
        (xi_doorbell_sleeper(peer->txq.layout.doorbell) != 0) &&
        (ucs_get_time() >= peer->next_nudge) && xi_txq_wake(&peer->txq)) {
        peer->next_nudge = ucs_get_time() +
                           ucs_time_from_msec(UCT_XRCINLINE_SHM_PROBE_MSEC);
    }
}

void uct_xrcinline_shm_peer_sweep(uct_xrcinline_shm_peer_t *peer)
{
    if (!peer->is_busy) {
        uct_xrcinline_shm_list_cleanup(&peer->list);
    }

    if (uct_xrcinline_shm_peer_is_attached(peer)) {
        xi_txq_sweep(&peer->txq);
    } else {
        uct_xrcinline_shm_peer_attach(peer, XI_ATTACH_EARLY);
    }
}

void uct_xrcinline_shm_peer_watch(uct_xrcinline_shm_peer_t *peer,
                                  int                       trusts_heartbeat)
{
    uint64_t before = peer->heartbeat;

    if ((peer->super.failure == UCS_OK) &&
        uct_xrcinline_shm_peer_is_attached(peer)) {
        xi_txq_audit(&peer->txq);
        if (peer->txq.fault != NULL) {
            uct_xrcinline_shm_peer_fail_corrupt(peer, peer->txq.fault);
            return;
        }
        peer->heartbeat = xi_doorbell_heartbeat(peer->txq.layout.doorbell);
    }

    if ((!trusts_heartbeat || (peer->heartbeat == before) ||
         (peer->heartbeat == XI_DOORBELL_CLOSED)) &&
        uct_xrcinline_shm_peer_is_watched(peer, 0)) {
        uct_xrcinline_shm_peer_check(peer);
    }
}

void uct_xrcinline_shm_peer_init(uct_xrcinline_shm_peer_t *peer,
                                 uct_xrcinline_shm_tx_t   *tx,
                                 const xi_segment_addr_t  *queue)
{
    peer->tx             = tx;
    peer->list.txq       = &peer->txq;
    peer->list.initiator = &tx->initiator;
    peer->policy.list    = &peer->list;
    peer->policy.common  = &tx->policies;
    ucs_list_head_init(&peer->watches);
    uct_xrcinline_gauge_up(&tx->iface->counters.send_qps);
    xi_attach_init(&peer->attach, queue);
    uct_xrcinline_shm_peer_attach(peer, XI_ATTACH_EARLY);
}

void uct_xrcinline_shm_peer_destroy(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_tx_t *tx = peer->tx;

    if (tx->last_peer == peer) {
        tx->last_peer = NULL;
    }
    if (peer->is_busy) {
        ucs_list_del(&peer->busy_list);
    }

    uct_xrcinline_shm_list_cleanup(&peer->list);
    uct_xrcinline_shm_peer_detach(peer);
    uct_xrcinline_gauge_down(&tx->iface->counters.send_qps);
    ucs_free(peer);
}
