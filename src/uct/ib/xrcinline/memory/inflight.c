/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "inflight.h"

#include "serve.h"

#include <uct/ib/xrcinline/memory/proto/alone.h>
#include <uct/ib/xrcinline/memory/proto/served.h>
#include <uct/ib/xrcinline/memory/proto/shared.h>

#include <sched.h>

/* For an isolated access that the target has, which is enough for it to wake */
#define UCT_XRCINLINE_SHM_AWAIT_USEC 100

/* Each works on the list's next piece, and copies no more than the limit. It
 * returns what it has copied, or at least 1; or 0 if it has to wait. */
static size_t (*const uct_xrcinline_shm_push[])(uct_xrcinline_shm_list_t *,
                                                size_t) = {
    [UCT_XRCINLINE_SHM_ALONE]  = uct_xrcinline_shm_alone_push,
    [UCT_XRCINLINE_SHM_SHARED] = uct_xrcinline_shm_shared_push,
    [UCT_XRCINLINE_SHM_SERVED] = uct_xrcinline_shm_served_push
};

static int uct_xrcinline_shm_is_sharing(const uct_xrcinline_shm_piece_t *piece)
{
    return (piece->proto == UCT_XRCINLINE_SHM_SHARED) &&
           uct_xrcinline_shm_piece_is_posted(piece);
}

void uct_xrcinline_shm_inflight_push(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_list_t  *list  = &peer->list;
    size_t                     limit = UCT_XRCINLINE_SHM_MAX_ROUND, moved;
    uct_xrcinline_shm_piece_t *piece;
    ucs_time_t                 start;

    while (list->next != list->tail) {
        piece = uct_xrcinline_shm_list_at(list, list->next);
        if (piece->state >= UCT_XRCINLINE_SHM_POSTED) {
            ++list->next;
            continue;
        }
        if (!uct_xrcinline_shm_is_sharing(piece) &&
            ((limit < ucs_min(piece->length, UCT_XRCINLINE_SHM_MIN_LARGE)) ||
             ((peer->tx->quota == 0) && !piece->is_short))) {
            ++list->num_steps;
            return;
        }

        if (piece->proto == UCT_XRCINLINE_SHM_UNCHOSEN) {
            piece->proto =
                    uct_xrcinline_shm_policy_choose(&peer->policy, piece);
        }
        start = ((piece->proto == UCT_XRCINLINE_SHM_SERVED) &&
                 (piece->length >= UCT_XRCINLINE_SHM_MIN_STREAMED)) ?
                        ucs_get_time() :
                        0;
        moved = uct_xrcinline_shm_push[piece->proto](list, limit);
        if (start != 0) {
            uct_xrcinline_shm_policy_note_copy(&peer->policy, moved,
                                               ucs_get_time() - start);
        }
        if (moved == 0) {
            if (!piece->is_optional || (list->num_posted > 0)) {
                return;
            }

            /* The queue has no room or no lease for an offer. */
            xi_assert(piece->proto != UCT_XRCINLINE_SHM_ALONE);
            piece->proto  = UCT_XRCINLINE_SHM_ALONE;
            piece->timing = NULL;
        }
        limit -= ucs_min(moved, limit);
        peer->tx->quota -= ucs_min(moved, peer->tx->quota);
    }
}

int uct_xrcinline_shm_inflight_wait(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_list_t *list = &peer->list;
    int                       is_offer;

    uct_xrcinline_shm_served_collect(list);
    if ((list->num_posted == list->num_needed) ||
        ((list->next != list->tail) &&
         uct_xrcinline_shm_is_sharing(
                 uct_xrcinline_shm_list_at(list, list->next)))) {
        return 0;
    }
    if (!uct_xrcinline_shm_policy_gives_up(&peer->policy)) {
        return 1;
    }

    is_offer = (peer->policy.pause == 0);
    if (!uct_xrcinline_shm_served_take_back(
                list, uct_xrcinline_shm_list_is_overdue(list))) {
        return 0;
    }
    list->num_misses += is_offer;
    return 1;
}

void uct_xrcinline_shm_inflight_relist(uct_xrcinline_shm_peer_t *peer)
{
    unsigned is_busy = !uct_xrcinline_shm_list_is_empty(&peer->list);

    if (is_busy && !peer->is_busy) {
        ucs_list_add_tail(&peer->tx->busy_peers, &peer->busy_list);
    } else if (!is_busy && peer->is_busy) {
        ucs_list_del(&peer->busy_list);
    }

    peer->super.num_pending += is_busy - peer->is_busy;
    peer->is_busy = is_busy;
    if (!is_busy) {
        xi_assert(peer->list.num_posted == 0);
        peer->list.is_fenced = peer->txq.is_pinned = 0;
    }
}

void uct_xrcinline_shm_inflight_count(uct_xrcinline_shm_peer_t  *peer,
                                      uct_xrcinline_shm_piece_t *piece)
{
    uct_xrcinline_counters_t *counters = &peer->tx->iface->counters;
    int is_bounced = (piece->proto == UCT_XRCINLINE_SHM_SERVED) &&
                     (!piece->is_optional || (piece->started == 0));

    uct_xrcinline_shm_policy_learn(&peer->policy, piece);
    if ((piece->kind != UCT_XRCINLINE_SHM_GET) &&
        (piece->proto == UCT_XRCINLINE_SHM_ALONE)) {
        uct_xrcinline_shm_peer_nudge(peer);
    }
    if ((piece->status == UCS_OK) &&
        (piece->proto != UCT_XRCINLINE_SHM_UNCHOSEN)) {
        ++*(is_bounced ? &counters->bounced.ops : &counters->zcopy_ops);
    }
    if ((piece->status == UCS_OK) && (piece->unpack != NULL)) {
        piece->unpack((void *)piece->arg, piece->copy, piece->size);
    }
    uct_xrcinline_shm_piece_release(piece);
}

void uct_xrcinline_shm_inflight_complete(uct_xrcinline_shm_peer_t *peer,
                                         int                       may_call)
{
    uct_xrcinline_shm_list_t  *list = &peer->list;
    uct_xrcinline_shm_piece_t *piece;
    uct_completion_t          *comp;
    unsigned                   left;

    for (left = list->tail - list->head;
         (left > 0) && !uct_xrcinline_shm_list_is_empty(list); --left) {
        piece = uct_xrcinline_shm_list_at(list, list->head);
        comp  = piece->comp;
        if ((piece->state != UCT_XRCINLINE_SHM_DONE) ||
            (!may_call && ((comp != NULL) || (piece->status != UCS_OK)))) {
            return;
        }

        list->next += (list->next == list->head);
        ++list->head;
        ++list->num_steps;
        uct_xrcinline_shm_inflight_count(peer, piece);
        uct_xrcinline_shm_inflight_relist(peer);
        if (piece->is_part && (piece->status != UCS_OK)) {
            uct_xrcinline_shm_list_at(list, list->head)->status = piece->status;
        }
        if ((piece->ep == NULL) || piece->is_part) {
            continue;
        }

        if ((piece->status != UCS_OK) && (comp == NULL) &&
            (peer->super.failure == UCS_OK)) {
            uct_xrcinline_shm_peer_fail(peer, piece->status);
        }
        if (peer->super.failure != UCS_OK) {
            uct_xrcinline_ep_report_failure(piece->ep);
        }
        if (comp != NULL) {
            uct_invoke_completion(comp,
                                  (piece->kind == UCT_XRCINLINE_SHM_FLUSH) ?
                                          peer->super.failure :
                                          piece->status);
        }
    }
}

ucs_status_t
uct_xrcinline_shm_inflight_make_room(uct_xrcinline_shm_peer_t *peer,
                                     size_t                    count)
{
    uct_xrcinline_shm_list_t *list = &peer->list;

    if (list->tail - list->head + count > UCT_XRCINLINE_SHM_LIST_SIZE) {
        uct_xrcinline_shm_served_collect(list);
    }

    uct_xrcinline_shm_inflight_complete(peer, 0);
    list->base =
            uct_xrcinline_shm_list_is_empty(list) ? list->head : list->base;
    if ((list->pieces == NULL) &&
        ((list->pieces = ucs_malloc(UCT_XRCINLINE_SHM_LIST_SIZE *
                                            sizeof(*list->pieces),
                                    "xrcinline list")) == NULL)) {
        ucs_error("xrcinline: no memory for a list of remote accesses");
        return UCS_ERR_NO_MEMORY;
    }
    return (list->tail - list->head + count <= UCT_XRCINLINE_SHM_LIST_SIZE) ?
                   UCS_OK :
                   UCS_ERR_NO_RESOURCE;
}

void uct_xrcinline_shm_inflight_await(uct_xrcinline_shm_peer_t  *peer,
                                      uct_xrcinline_shm_piece_t *piece)
{
    ucs_time_t end =
            ucs_get_time() + ucs_time_from_usec(UCT_XRCINLINE_SHM_AWAIT_USEC);

    while ((piece->state != UCT_XRCINLINE_SHM_DONE) &&
           (peer->super.failure == UCS_OK) && (ucs_get_time() < end)) {
        if (!piece->is_optional) {
            sched_yield();
        }
        uct_xrcinline_shm_serve_all(
                ucs_derived_of(peer->tx->iface, uct_xrcinline_shm_iface_t));
        uct_xrcinline_shm_inflight_wait(peer);
        uct_xrcinline_shm_inflight_push(peer);
    }
    piece->is_awaited = 0;
}

int uct_xrcinline_shm_inflight_has(const uct_xrcinline_shm_peer_t *peer,
                                   const uct_xrcinline_ep_t       *ep)
{
    const uct_xrcinline_shm_piece_t *piece;
    unsigned                         i;

    uct_xrcinline_shm_list_for_each(piece, i, &peer->list) {
        if ((piece->ep != NULL) && ((ep == NULL) || (piece->ep == ep))) {
            return 1;
        }
    }
    return 0;
}

ucs_status_t uct_xrcinline_shm_inflight_flush(uct_xrcinline_shm_peer_t *peer,
                                              uct_xrcinline_ep_t       *ep,
                                              uct_completion_t         *comp)
{
    uct_xrcinline_shm_list_t *list = &peer->list;
    ucs_status_t              status;

    if (!uct_xrcinline_shm_inflight_has(peer, ep)) {
        return UCS_OK;
    }

    uct_xrcinline_shm_inflight_step(peer);
    status = uct_xrcinline_shm_inflight_make_room(peer, 1);
    if (!uct_xrcinline_shm_inflight_has(peer, ep)) {
        return UCS_OK;
    }
    if ((comp != NULL) && (status == UCS_OK)) {
        *uct_xrcinline_shm_list_at(list, list->tail++) =
                (uct_xrcinline_shm_piece_t){ .kind  = UCT_XRCINLINE_SHM_FLUSH,
                                             .state = UCT_XRCINLINE_SHM_DONE,
                                             .ep    = ep,
                                             .comp  = comp };
    }
    return ((comp == NULL) || (status == UCS_OK)) ? UCS_INPROGRESS : status;
}

/* End a piece early, and return whether its buffer is safe from the target. In
 * a child of fork(), all that is shared is the parent's. */
static int uct_xrcinline_shm_inflight_abort(uct_xrcinline_shm_peer_t  *peer,
                                            uct_xrcinline_shm_piece_t *piece,
                                            ucs_status_t               status)
{
    if (piece->state == UCT_XRCINLINE_SHM_DONE) {
        return 1;
    }

    piece->status = (piece->status == UCS_OK) ? status : piece->status;
    if (uct_xrcinline_shm_is_sharing(piece) &&
        !xi_socket_is_inherited(peer->tx->socket)) {
        return uct_xrcinline_shm_shared_push(&peer->list, 0) > 0;
    }

    /* What follows a write that is posted must not overtake it. */
    if ((status == UCS_ERR_CANCELED) &&
        uct_xrcinline_shm_piece_is_posted(piece) &&
        (piece->kind != UCT_XRCINLINE_SHM_GET) &&
        (piece->proto == UCT_XRCINLINE_SHM_SERVED)) {
        piece->length = 0;
        uct_xrcinline_shm_list_set_state(&peer->list, piece,
                                         UCT_XRCINLINE_SHM_POSTED);
    } else {
        uct_xrcinline_shm_list_finish(&peer->list, piece, status);
    }
    return 1;
}

/* A completion may change the list, so each search starts afresh. */
int uct_xrcinline_shm_inflight_cancel(uct_xrcinline_shm_peer_t *peer,
                                      const uct_xrcinline_ep_t *ep)
{
    uct_xrcinline_shm_list_t  *list = &peer->list;
    uct_xrcinline_shm_piece_t *piece;
    uct_completion_t          *comp;
    unsigned                   i;

    if ((list->num_posted > list->num_needed) &&
        !xi_socket_is_inherited(peer->tx->socket)) {
        uct_xrcinline_shm_served_take_back(list, 1);
    }

    for (i = list->head; i != list->tail;
         i = (i + 1 - list->head <= list->tail - list->head) ? (i + 1) :
                                                               list->head) {
        piece = uct_xrcinline_shm_list_at(list, i);
        if (piece->ep != ep) {
            continue;
        }
        if (!uct_xrcinline_shm_inflight_abort(peer, piece, UCS_ERR_CANCELED)) {
            return 0;
        }

        comp          = piece->comp;
        piece->comp   = NULL;
        piece->unpack = NULL;
        piece->ep     = NULL;
        piece->status = UCS_ERR_CANCELED;
        uct_xrcinline_shm_policy_learn(&peer->policy, piece);
        piece->started = 0;
        if (comp != NULL) {
            uct_invoke_completion(comp, UCS_ERR_CANCELED);
        }
    }

    uct_xrcinline_shm_inflight_complete(
            peer, !uct_xrcinline_shm_inflight_has(peer, NULL));
    return 1;
}

int uct_xrcinline_shm_inflight_step(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_list_t  *list       = &peer->list;
    unsigned                   before     = list->num_steps, i;
    int                        has_failed = (peer->super.failure != UCS_OK);
    uct_xrcinline_shm_piece_t *piece;

    if (has_failed) {
        uct_xrcinline_shm_served_collect(list);
        uct_xrcinline_shm_list_for_each(piece, i, list) {
            uct_xrcinline_shm_inflight_abort(peer, piece, peer->super.failure);
        }
    } else {
        uct_xrcinline_shm_inflight_wait(peer);
        uct_xrcinline_shm_inflight_push(peer);
    }

    if ((list->num_steps != before) ||
        (uct_xrcinline_shm_list_at(list, list->head)->state ==
         UCT_XRCINLINE_SHM_DONE)) {
        return 1;
    }

    uct_xrcinline_shm_peer_stalled(peer);
    return (peer->super.failure != UCS_OK) && !has_failed;
}

/* A completion may end any of the peers, or start on one, so they go round.
 * Counting a reference would wait for the reply that a completion has sent. */
unsigned uct_xrcinline_shm_inflight_progress(uct_xrcinline_shm_peers_t *peers)
{
    uct_xrcinline_shm_tx_t    *tx    = &peers->tx;
    unsigned long              left  = ucs_list_length(&tx->busy_peers);
    unsigned                   count = 0;
    uct_xrcinline_shm_peer_t  *peer;
    uct_xrcinline_shm_piece_t *piece;

    for (; (left > 0) && (tx->quota > 0) && !ucs_list_is_empty(&tx->busy_peers);
         --left) {
        peer = ucs_list_extract_head(&tx->busy_peers, uct_xrcinline_shm_peer_t,
                                     busy_list);
        ucs_list_add_tail(&tx->busy_peers, &peer->busy_list);
        piece = uct_xrcinline_shm_list_at(&peer->list, peer->list.head);
        if (piece->is_awaited && (piece->comp != NULL)) {
            uct_xrcinline_shm_inflight_await(peer, piece);
        }
        if (!uct_xrcinline_shm_inflight_step(peer)) {
            continue;
        }

        ++count;
        tx->completing = peer;
        uct_xrcinline_shm_inflight_complete(peer, 1);
        if ((peer->super.failure != UCS_OK) && !peer->is_busy) {
            uct_xrcinline_shm_peer_detach(peer);
        }
        tx->completing = NULL;
        if (peer->refcount == 0) {
            ++peer->refcount;
            uct_xrcinline_shm_peers_put(peers, peer);
        }
    }
    return count;
}
