/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "peer.h"

#include "peers.h"
#include "timers.h"

#include <os/attach.h>
#include <ucs/debug/memtrack_int.h>

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* Each request holds a descriptor. Beyond this many, a peer waits its turn,
 * unless there is something to send to it. */
#define UCT_XRCINLINE_SHM_MAX_EARLY_REQUESTS 16

/* A request that was dropped is repeated for about ten seconds. */
#define UCT_XRCINLINE_SHM_RETRY_MSEC   1
#define UCT_XRCINLINE_SHM_SETBACK_SEC  10
#define UCT_XRCINLINE_SHM_MIN_SETBACKS 16

static void uct_xrcinline_shm_peer_end_request(uct_xrcinline_shm_peer_t *peer)
{
    if (peer->reply_fd >= 0) {
        close(peer->reply_fd);
        peer->reply_fd = -1;
        --peer->iface->num_requests;
    }
}

/* Let go of the remote queue. */
static void uct_xrcinline_shm_peer_detach(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_peers_forget(peer);
    uct_xrcinline_shm_peer_end_request(peer);
    if (uct_xrcinline_shm_peer_is_attached(peer)) {
        if (!xi_socket_is_inherited(&peer->iface->socket)) {
            xi_txq_cleanup(&peer->txq);
        }
        xi_segment_unmap(&peer->segment);
        peer->segment.base = NULL;
        peer->job.mailbox  = NULL;
    }
}

/* It then counts as having a request pending, which closes every short cut. */
void uct_xrcinline_shm_peer_break(uct_xrcinline_shm_peer_t *peer,
                                  ucs_status_t              status)
{
    peer->super.num_pending += (peer->super.failure == UCS_OK);
    peer->super.failure = status;
    uct_xrcinline_shm_peer_detach(peer);
    uct_xrcinline_shm_timers_mourn(peer->iface);
}

/* Tell every endpoint now, and not only when it next sends. */
static void uct_xrcinline_shm_peer_tell_all(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_ep_t *ep;

    ucs_list_for_each(ep, &peer->iface->super.eps, list) {
        if (ep->sq == &peer->super) {
            uct_xrcinline_ep_report_failure(ep);
        }
    }
}

static void uct_xrcinline_shm_peer_fail(uct_xrcinline_shm_peer_t *peer,
                                        ucs_status_t status, const char *cause,
                                        const char *remedy)
{
    /* A peer that has gone is a failure only to those who still send to it. */
    ucs_log_level_t level =
            (status == UCS_ERR_CONNECTION_RESET) ?
                    peer->iface->super.super.config.failure_level :
                    UCS_LOG_LEVEL_ERROR;

    ucs_log(level, "xrcinline: cannot send to interface %016" PRIx64 ": %s; %s",
            peer->socket.id, cause, remedy);
    uct_xrcinline_shm_peer_break(peer, status);
}

static void
uct_xrcinline_shm_peer_fail_errno(uct_xrcinline_shm_peer_t *peer, int error)
{
    switch (error) {
    case ECONNREFUSED:
        uct_xrcinline_shm_peer_fail(peer, UCS_ERR_CONNECTION_RESET,
                                    "it was closed, or its process died",
                                    "see that process's output");
        break;
    case EACCES:
        uct_xrcinline_shm_peer_fail(peer, UCS_ERR_REJECTED,
                                    "it belongs to another user, or the key in "
                                    "its address is wrong",
                                    "run all processes as one user");
        break;
    case EPROTO:
    case EBADFD:
        uct_xrcinline_shm_peer_fail(
                peer, UCS_ERR_UNSUPPORTED, "its queue has another version",
                "run the same xrcinline release in every process");
        break;
    case ECONNRESET:
        uct_xrcinline_shm_peer_fail(peer, UCS_ERR_UNREACHABLE,
                                    "it keeps dropping our requests",
                                    "raise 'ulimit -n' in its process");
        break;
    default:
        uct_xrcinline_shm_peer_fail(peer, UCS_ERR_IO_ERROR, strerror(error),
                                    "check 'ulimit -n'");
        break;
    }
}

static void uct_xrcinline_shm_peer_fail_corrupt(uct_xrcinline_shm_peer_t *peer,
                                                const char               *fault)
{
    uct_xrcinline_shm_peer_fail(peer, UCS_ERR_IO_ERROR, fault,
                                "look for a stray write to its queue in any "
                                "process that has it mapped");
    uct_xrcinline_shm_peer_tell_all(peer);
}

/* A busy peer may be stopped, which is no failure, so that is never counted. */
static void
uct_xrcinline_shm_peer_setback(uct_xrcinline_shm_peer_t *peer, int error)
{
    int passing = (error == ECONNRESET) || (error == EMFILE) ||
                  (error == ENFILE) || (error == ENOBUFS);

    ucs_time_t now = ucs_get_time();

    if (passing && (peer->first_setback == 0)) {
        peer->first_setback = now;
    }

    /* Counting too keeps a user who seldom calls from using up the time. */
    if ((error == EBUSY) ||
        (passing && ((++peer->setbacks < UCT_XRCINLINE_SHM_MIN_SETBACKS) ||
                     (now - peer->first_setback <
                      ucs_time_from_sec(UCT_XRCINLINE_SHM_SETBACK_SEC))))) {
        peer->next_try = now + ucs_time_from_msec(UCT_XRCINLINE_SHM_RETRY_MSEC);
    } else {
        uct_xrcinline_shm_peer_fail_errno(peer, error);
    }
}

static void uct_xrcinline_shm_peer_map(uct_xrcinline_shm_peer_t *peer, int fd)
{
    const uct_xrcinline_caps_t *caps = &peer->iface->super.caps;
    xi_layout_t                 layout;
    const char                 *fault;
    int                         ret;

    ret = xi_segment_map(&peer->segment, fd);
    if ((ret == -ENOMEM) || (ret == -EAGAIN)) {
        ucs_error(
                "xrcinline: cannot map the %zu bytes of a peer's queue, beside "
                "%u others: %s; check 'ulimit -v -l' and vm.max_map_count",
                peer->segment.size, kh_size(&peer->iface->peers) - 1,
                strerror(-ret));
        uct_xrcinline_shm_peer_break(peer, UCS_ERR_NO_MEMORY);
        return;
    }
    if (ret != 0) {
        uct_xrcinline_shm_peer_fail_errno(peer, -ret);
        return;
    }

    fault = xi_layout_parse(&layout, &peer->segment);
    if ((fault == NULL) && (layout.geometry.buffer_size < caps->bounce_size)) {
        fault = "its bounce buffers are smaller than its address says";
    }
    if (fault != NULL) {
        uct_xrcinline_shm_peer_fail_corrupt(peer, fault);
        return;
    }

    xi_layout_warm_up(&layout);
    xi_txq_init(&peer->txq, &layout, peer->iface->socket.addr.id,
                caps->max_inline);
    peer->txq.socket      = &peer->iface->socket;
    peer->txq.receiver_id = peer->socket.id;
}

static void uct_xrcinline_shm_peer_collect(uct_xrcinline_shm_peer_t *peer)
{
    xi_attach_info_t about;
    int              fd = xi_attach_collect(peer->reply_fd, &about);

    if (fd == -EAGAIN) {
        return;
    }

    uct_xrcinline_shm_peer_end_request(peer);
    if (fd < 0) {
        uct_xrcinline_shm_peer_setback(peer, -fd);
    } else {
        peer->process  = about.owner;
        peer->own_pid  = about.own_pid;
        peer->may_copy = (peer->iface->copy != UCT_XRCINLINE_COPY_RING);
        uct_xrcinline_shm_peer_map(peer, fd);
        close(fd);
    }
}

static void uct_xrcinline_shm_peer_request(uct_xrcinline_shm_peer_t *peer)
{
    int fd = xi_attach_request(&peer->socket, 0);

    if (fd < 0) {
        uct_xrcinline_shm_peer_setback(peer, -fd);
    } else {
        peer->reply_fd = fd;
        ++peer->iface->num_requests;
    }
}

void uct_xrcinline_shm_peer_attach(uct_xrcinline_shm_peer_t *peer)
{
    if (peer->reply_fd >= 0) {
        uct_xrcinline_shm_peer_collect(peer);
    } else if ((peer->super.failure == UCS_OK) &&
               (ucs_get_time() >= peer->next_try)) {
        uct_xrcinline_shm_peer_request(peer);
    }
}

static int
uct_xrcinline_shm_peer_has_closed(const uct_xrcinline_shm_peer_t *peer)
{
    return uct_xrcinline_shm_peer_is_attached(peer) &&
           (xi_doorbell_heartbeat(peer->txq.layout.doorbell) ==
            XI_DOORBELL_CLOSED);
}

/* One that closed with nothing lost, or that we never met, fails only the
 * endpoints that still send to it. */
void uct_xrcinline_shm_peer_check(uct_xrcinline_shm_peer_t *peer)
{
    int is_loss;

    if ((peer->super.failure != UCS_OK) ||
        (!uct_xrcinline_shm_peer_has_closed(peer) &&
         !xi_socket_is_gone(&peer->iface->socket, peer->socket.id))) {
        return;
    }

    if (peer->reply_fd >= 0) {
        uct_xrcinline_shm_peer_collect(peer);
    }

    is_loss = uct_xrcinline_shm_peer_is_attached(peer) &&
              (!uct_xrcinline_shm_peer_has_closed(peer) ||
               !xi_txq_is_drained(&peer->txq));
    uct_xrcinline_shm_peer_fail_errno(peer, ECONNREFUSED);
    if (is_loss) {
        uct_xrcinline_shm_peer_tell_all(peer);
    }
}

void uct_xrcinline_shm_peer_stalled(uct_xrcinline_shm_peer_t *peer)
{
    ucs_time_t now = ucs_get_time();

    if (peer->super.failure != UCS_OK) {
        return;
    }

    if (peer->txq.fault != NULL) {
        uct_xrcinline_shm_peer_fail_corrupt(peer, peer->txq.fault);
    } else if (now >= peer->next_try) {
        peer->next_try = now + ucs_time_from_msec(UCT_XRCINLINE_SHM_PROBE_MSEC);

        /* The dead may hold what we lack, and only it can take that back. */
        xi_txq_wake(&peer->txq);
        uct_xrcinline_shm_peer_check(peer);
    }
}

void uct_xrcinline_shm_peer_sweep(uct_xrcinline_shm_peer_t *peer)
{
    if (uct_xrcinline_shm_peer_is_attached(peer)) {
        xi_txq_sweep(&peer->txq);
    } else if ((peer->reply_fd >= 0) ||
               (peer->iface->num_requests <
                UCT_XRCINLINE_SHM_MAX_EARLY_REQUESTS)) {
        uct_xrcinline_shm_peer_attach(peer);
    }
}

void uct_xrcinline_shm_peer_watch(uct_xrcinline_shm_peer_t *peer)
{
    uint64_t before = peer->heartbeat;

    if (uct_xrcinline_shm_peer_is_attached(peer)) {
        xi_txq_audit(&peer->txq);
        if (peer->txq.fault != NULL) {
            uct_xrcinline_shm_peer_fail_corrupt(peer, peer->txq.fault);
            return;
        }
        peer->heartbeat = xi_doorbell_heartbeat(peer->txq.layout.doorbell);
    }

    if ((peer->heartbeat == before) ||
        (peer->heartbeat == XI_DOORBELL_CLOSED)) {
        uct_xrcinline_shm_peer_check(peer);
    }
}

uct_xrcinline_shm_peer_t *
uct_xrcinline_shm_peer_create(uct_xrcinline_shm_iface_t *iface,
                              const xi_socket_addr_t    *socket)
{
    uct_xrcinline_shm_peer_t *peer =
            ucs_calloc(1, sizeof(*peer), "xrcinline peer");

    if (peer == NULL) {
        return NULL;
    }

    peer->iface    = iface;
    peer->socket   = *socket;
    peer->reply_fd = -1;
    uct_xrcinline_gauge_up(&iface->super.counters.send_qps);
    if (iface->num_requests < UCT_XRCINLINE_SHM_MAX_EARLY_REQUESTS) {
        uct_xrcinline_shm_peer_request(peer);
    }
    return peer;
}

void uct_xrcinline_shm_peer_destroy(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_peer_detach(peer);
    uct_xrcinline_shm_mapping_replace(&peer->job.permit.mapping, NULL);
    uct_xrcinline_shm_mapping_replace(&peer->job.mapping, NULL);
    uct_xrcinline_gauge_down(&peer->iface->super.counters.send_qps);
    ucs_free(peer);
}
