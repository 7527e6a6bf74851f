/* SPDX-License-Identifier: BSD-3-Clause */

/* The sending side of an interface, as a whole. peer.h has its structure. */

#ifndef UCT_XRCINLINE_VERBS_CONN_SENDER_H_
#define UCT_XRCINLINE_VERBS_CONN_SENDER_H_

#include "peer.h"

/* Give it zeroed memory. It can then be cleaned up. */
void uct_xrcinline_verbs_sender_init(uct_xrcinline_verbs_sender_t *sender,
                                     uct_xrcinline_iface_t        *iface,
                                     uct_xrcinline_verbs_cm_t     *cm);

ucs_status_t
uct_xrcinline_verbs_sender_open(uct_xrcinline_verbs_sender_t          *sender,
                                const uct_xrcinline_verbs_tx_params_t *params);

/* Needs all peers gone. */
void uct_xrcinline_verbs_sender_cleanup(uct_xrcinline_verbs_sender_t *sender);

/* About what it pins at the start, beside the bytes of bounce buffers */
size_t uct_xrcinline_verbs_sender_fixed_bytes(
        const uct_xrcinline_verbs_sender_t *sender);

/* Complete what is done, and recover from the failures of QPs. */
unsigned
uct_xrcinline_verbs_sender_finish(uct_xrcinline_verbs_sender_t *sender);

/* Make the steps of the peers and routes that have any. */
unsigned uct_xrcinline_verbs_sender_step(uct_xrcinline_verbs_sender_t *sender);

/* Whether an operation has not completed. A completion will then come. */
int uct_xrcinline_verbs_sender_flush(uct_xrcinline_verbs_sender_t *sender);

/* UCP checks no endpoint until its wire-up has ended, which a dead peer's never
 * does. So check this one in its place, less and less often. */
void uct_xrcinline_verbs_sender_watch(uct_xrcinline_verbs_sender_t *sender,
                                      uct_xrcinline_verbs_peer_t   *peer);

/* For the async thread */
void uct_xrcinline_verbs_sender_tick(uct_xrcinline_verbs_sender_t *sender);

/* Make every peer fail, now and later. */
void uct_xrcinline_verbs_sender_abort(uct_xrcinline_verbs_sender_t *sender,
                                      ucs_status_t status, const char *why);

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_sender_has_steps(uct_xrcinline_verbs_sender_t *sender)
{
    return !ucs_list_is_empty(&sender->active) ||
           !ucs_list_is_empty(&sender->routes.ending);
}

#endif
