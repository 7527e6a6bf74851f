/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "submit.h"

#include "bounce.h"
#include "inflight.h"

#include <uct/base/uct_iov.inl>
#include <uct/ib/xrcinline/memory/proto/served.h>

/* A short put that has returned is only a place in the queue, so its piece can
 * go on with the next of a batch. Returns whether it does. */
static int
uct_xrcinline_shm_submit_extend(uct_xrcinline_shm_peer_t         *peer,
                                const uct_xrcinline_ep_t         *ep,
                                const uct_xrcinline_shm_access_t *access,
                                void                             *buffer)
{
    uct_xrcinline_shm_list_t  *list = &peer->list;
    uct_xrcinline_shm_piece_t *last;

    if (!access->is_short || (access->kind != UCT_XRCINLINE_SHM_PUT) ||
        !peer->policy.is_batch || (list->num_posted == 0)) {
        return 0;
    }

    last = uct_xrcinline_shm_list_at(list, list->tail - 1);
    if ((last->key != NULL) || (last->kind != UCT_XRCINLINE_SHM_PUT) ||
        (last->state != UCT_XRCINLINE_SHM_POSTED) || (last->ep != ep) ||
        (last->path != access->path) ||
        (last->position != XI_COMMAND_NO_POSITION) ||
        (last->is_optional !=
         (list->may_copy && (access->path == UCT_XRCINLINE_SHM_PATH_KERNEL)))) {
        return 0;
    }

    last->key     = access->key;
    last->local   = buffer;
    last->address = access->address;
    last->length = last->size = access->size;
    last->state               = UCT_XRCINLINE_SHM_POSTING;
    list->next -= (list->next == list->tail);
    ++peer->tx->iface->counters.bounced.ops;
    return 1;
}

/* See to it that a short piece needs its arguments no more. */
static ucs_status_t
uct_xrcinline_shm_submit_insist(uct_xrcinline_shm_peer_t  *peer,
                                uct_xrcinline_shm_piece_t *piece)
{
    uct_xrcinline_shm_list_t *list      = &peer->list;
    int                       may_go_on = (list->tail - list->next == 1);

    while (may_go_on && (piece->state < UCT_XRCINLINE_SHM_POSTED)) {
        may_go_on = uct_xrcinline_shm_inflight_wait(peer) &&
                    (list->num_needed == 0);
        uct_xrcinline_shm_inflight_push(peer);
        may_go_on &= (list->tail - list->next == 1);
    }

    if (piece->state >= UCT_XRCINLINE_SHM_POSTED) {
        return UCS_OK;
    }
    if (piece->length == piece->size) {
        return UCS_ERR_NO_RESOURCE;
    }

    piece->copy = ucs_malloc(piece->length, "xrcinline put");
    if (piece->copy == NULL) {
        ucs_error("xrcinline: no memory for the rest of a put");
        uct_xrcinline_shm_list_finish(list, piece, UCS_ERR_NO_MEMORY);
    } else {
        xi_copy(piece->copy, piece->local, piece->length);
        piece->local = piece->copy;
    }
    return UCS_OK;
}

/* Counting is slow, so the last of the pieces in a row holds the key for all.
 */
static void uct_xrcinline_shm_submit_hold_key(uct_xrcinline_shm_list_t *list,
                                              unsigned                  index)
{
    uct_xrcinline_shm_piece_t *piece = uct_xrcinline_shm_list_at(list, index);
    uct_xrcinline_shm_piece_t *last =
            (index != list->head) ? uct_xrcinline_shm_list_at(list, index - 1) :
                                    NULL;

    piece->holds_key = 1;
    if ((last != NULL) && last->holds_key && (last->key == piece->key)) {
        last->holds_key = 0;
    } else {
        uct_xrcinline_shm_key_hold(piece->key);
    }
}

/* The pieces from this index are one operation's. If they are all done, it
 * needs no completion, unless that must wait. */
static ucs_status_t
uct_xrcinline_shm_submit_return(uct_xrcinline_shm_peer_t *peer, unsigned first,
                                int must_wait)
{
    uct_xrcinline_shm_list_t  *list   = &peer->list;
    uct_xrcinline_shm_piece_t *piece  = uct_xrcinline_shm_list_at(list, first);
    ucs_status_t               status = UCS_OK;
    unsigned                   i;

    if (piece->is_short && (piece->state == UCT_XRCINLINE_SHM_POSTED) &&
        (piece->length == 0)) {
        piece->key = NULL;
        return UCS_INPROGRESS;
    }

    for (i = first; i != list->tail; ++i) {
        if (must_wait || (uct_xrcinline_shm_list_at(list, i)->state !=
                          UCT_XRCINLINE_SHM_DONE)) {
            for (i = first; i != list->tail; ++i) {
                uct_xrcinline_shm_submit_hold_key(list, i);
            }
            return UCS_INPROGRESS;
        }
    }

    for (i = first; i != list->tail; ++i) {
        piece  = uct_xrcinline_shm_list_at(list, i);
        status = (status == UCS_OK) ? piece->status : status;
        uct_xrcinline_shm_inflight_count(peer, piece);
    }
    list->tail = first;
    list->next =
            (list->next - list->head > first - list->head) ? first : list->next;
    return status;
}

/* A piece that has failed is withdrawn, as is a short get, which has no
 * completion. */
static void
uct_xrcinline_shm_submit_withdraw_unfinished(uct_xrcinline_shm_list_t  *list,
                                             uct_xrcinline_shm_piece_t *piece,
                                             ucs_status_t               status)
{
    if ((status != UCS_OK) && (piece->state == UCT_XRCINLINE_SHM_POSTING)) {
        piece->length = 0;
        piece->state  = UCT_XRCINLINE_SHM_POSTED;
    } else if ((status != UCS_OK) ||
               (piece->is_short && (piece->kind == UCT_XRCINLINE_SHM_GET) &&
                (piece->state != UCT_XRCINLINE_SHM_DONE))) {
        uct_xrcinline_shm_list_finish(list, piece, UCS_ERR_NO_RESOURCE);
        --list->num_steps;
    }
}

ucs_status_t uct_xrcinline_shm_submit(uct_xrcinline_shm_peer_t         *peer,
                                      uct_xrcinline_ep_t               *ep,
                                      const uct_xrcinline_shm_access_t *access,
                                      const uct_iov_t *iov, size_t iovcnt)
{
    uct_xrcinline_shm_list_t *list = &peer->list;
    ucs_status_t status  = uct_xrcinline_shm_inflight_make_room(peer, iovcnt);
    uint64_t     address = access->address;
    unsigned     first;
    int          defers;
    ucs_status_t result;
    uct_xrcinline_shm_piece_t *piece;

    /* A target answers a get later than it makes the writes behind it. */
    if ((status != UCS_OK) || list->is_fenced ||
        ((access->kind != UCT_XRCINLINE_SHM_GET) &&
         uct_xrcinline_shm_list_will_read(list, address, access->size))) {
        return (status != UCS_OK) ? status : UCS_ERR_NO_RESOURCE;
    }

    defers = uct_xrcinline_shm_policy_defers(&peer->policy, access);
    if (access->size >= UCT_XRCINLINE_SHM_MIN_MESSAGE) {
        peer->policy.has_duplex = uct_xrcinline_shm_bounce_count(
                peer, UCT_XRCINLINE_SHM_ACCESS_TRAFFIC,
                access->is_message && (peer->policy.is_mutual > 0) &&
                        uct_xrcinline_shm_peer_is_attached(peer));
        peer->policy.is_frequent = peer->policy.has_duplex ||
                                   uct_xrcinline_shm_traffic_is_frequent(
                                           &peer->traffic, peer->tx->traffic);
    }
    if (!peer->policy.is_batch && (list->num_posted > 0)) {
        uct_xrcinline_shm_inflight_wait(peer);
        uct_xrcinline_shm_inflight_complete(peer, 0);
    }

    first = list->tail -
            uct_xrcinline_shm_submit_extend(peer, ep, access, iov->buffer);
    for (iovcnt = (first == list->tail) ? iovcnt : 0; iovcnt > 0;
         ++iov, --iovcnt) {
        if (uct_iov_get_length(iov) > 0) {
            piece = uct_xrcinline_shm_list_append(list, access, iov, address);
            piece->ep = ep;
            address += piece->size;
        }
    }

    piece = uct_xrcinline_shm_list_at(list, list->tail - 1);
    if (!defers) {
        uct_xrcinline_shm_inflight_push(peer);
    }
    if (access->is_short) {
        status = uct_xrcinline_shm_submit_insist(peer, piece);
    }

    /* Within a handler, an answer would be behind the message. */
    if ((status == UCS_OK) && piece->is_awaited &&
        (!peer->tx->is_delivering || (piece->comp == NULL))) {
        uct_xrcinline_shm_inflight_await(peer, piece);
    }

    uct_xrcinline_shm_submit_withdraw_unfinished(list, piece, status);
    result = uct_xrcinline_shm_submit_return(
            peer, first,
            (access->kind == UCT_XRCINLINE_SHM_GET) && (access->comp != NULL) &&
                    (access->unpack == NULL) &&
                    uct_xrcinline_shm_submit_must_wait(peer, access->key));
    status = (status != UCS_OK) ? status : result;
    if ((status != UCS_INPROGRESS) || (access->kind != UCT_XRCINLINE_SHM_GET)) {
        peer->policy.last_end = ucs_get_time();
    }
    uct_xrcinline_shm_inflight_relist(peer);
    return status;
}
