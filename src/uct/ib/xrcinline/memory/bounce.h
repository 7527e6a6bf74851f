/* SPDX-License-Identifier: BSD-3-Clause */

/* Sending a record whose length is known only once it is written: in the buffer
 * of a duplex with the peer if we hold one, and otherwise in its FIFO's. */

#ifndef UCT_XRCINLINE_SHM_BOUNCE_H_
#define UCT_XRCINLINE_SHM_BOUNCE_H_

#include "peer.h"

/* Beyond three lines of the ring, a bounce buffer is as quick. */
#define UCT_XRCINLINE_SHM_MOVE_LIMIT 185

static UCS_F_ALWAYS_INLINE size_t uct_xrcinline_shm_guess_length(
        const uct_xrcinline_shm_guess_t *guess, size_t buffer_size)
{
    return (guess->num_full == guess->last_num_full) ? guess->last_rest :
                                                       buffer_size;
}

/* A short one, such as a request for a rendezvous, takes no buffer. */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_guess_learn(uct_xrcinline_shm_guess_t *guess, size_t length,
                              size_t buffer_size)
{
    if (xi_duplex_depth(length) == xi_duplex_depth(buffer_size)) {
        ++guess->num_full;
    } else if ((length >= UCT_XRCINLINE_SHM_MOVE_LIMIT) ||
               (guess->num_full > 0)) {
        *guess = (uct_xrcinline_shm_guess_t){ 0, guess->num_full, length };
    }
}

/* Valgrind would take what we receive in a buffer for as undefined as what we
 * last sent in it. */
static UCS_F_ALWAYS_INLINE xi_duplex_t *
uct_xrcinline_shm_bounce_duplex(const uct_xrcinline_shm_peer_t *peer)
{
    return peer->tx->is_under_valgrind ?
                   NULL :
                   xi_duplexes_find(peer->tx->duplexes, peer->txq.receiver_id);
}

/* Count this many buffers' worth of traffic, for which a duplex is of use only
 * if it is mutual. Returns whether there is one. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_bounce_count(uct_xrcinline_shm_peer_t *peer, unsigned count,
                               int is_mutual)
{
    if (uct_xrcinline_shm_bounce_duplex(peer) != NULL) {
        return 1;
    }
    if (uct_xrcinline_shm_traffic_add(&peer->traffic, &peer->tx->traffic,
                                      count) &&
        is_mutual && !peer->tx->is_under_valgrind) {
        xi_duplexes_request(peer->tx->duplexes, &peer->txq,
                            &peer->attach.segment);
    }
    return 0;
}

/* Room for a payload that is likely to have this length, or NULL. Sets the
 * duplex only if it is that one's. */
static UCS_F_ALWAYS_INLINE char *
uct_xrcinline_shm_bounce_reserve(uct_xrcinline_shm_peer_t *peer, size_t length,
                                 xi_duplex_t **duplex_p)
{
    xi_duplex_t *duplex = uct_xrcinline_shm_bounce_duplex(peer);
    char *buffer = (duplex != NULL) ? xi_duplex_next(duplex, length) : NULL;

    *duplex_p = (buffer != NULL) ? duplex : NULL;
    if (buffer == NULL) {
        return xi_txq_reserve_bounce(&peer->txq);
    }
    return (xi_txq_reserve_inline(&peer->txq) != NULL) ? buffer : NULL;
}

/* A record that turns out short moves to the ring. Its buffer then stays in our
 * cache, and the receiver has fewer lines to fetch. */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_bounce_commit(uct_xrcinline_shm_peer_t *peer,
                                xi_duplex_t *duplex, unsigned id,
                                const char *payload, size_t length,
                                uint64_t flags)
{
    if (length < ucs_min(peer->txq.max_inline, UCT_XRCINLINE_SHM_MOVE_LIMIT)) {
        memcpy(xi_txq_reserve_inline(&peer->txq), payload, length);
        xi_txq_commit_inline(&peer->txq, id, length, flags);
    } else if (duplex != NULL) {
        xi_duplex_commit(duplex, &peer->txq, id, length, flags);
    } else {
        xi_txq_commit_bounce(&peer->txq, id, length, flags);
        if (peer->tx->duplexes->is_receiving && (flags == 0)) {
            uct_xrcinline_shm_bounce_count(peer, 1, 1);
        }
    }
}

#endif
