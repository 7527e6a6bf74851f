/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The target does a piece for us. A put's bytes go in its commands, and a get's
 * come in answers, so each side copies within its own process. If the piece is
 * optional, we can take it back and do it alone.
 */

#ifndef UCT_XRCINLINE_SHM_PROTO_SERVED_H_
#define UCT_XRCINLINE_SHM_PROTO_SERVED_H_

#include "list.h"

/* Post commands for the list's next piece, and for gets that can share one.
 * Returns as a protocol's push does. */
size_t
uct_xrcinline_shm_served_push(uct_xrcinline_shm_list_t *list, size_t limit);

/* Finish the writes whose commands the target has consumed. */
void uct_xrcinline_shm_served_collect(uct_xrcinline_shm_list_t *list);

/* Take the bytes of an answer. Returns an error that no piece could carry. */
ucs_status_t
uct_xrcinline_shm_served_take_answer(uct_xrcinline_shm_list_t *list,
                                     const xi_answer_t        *answer,
                                     const char *bytes, size_t length);

/*
 * Take back the optional commands, and make the puts among them. If the target
 * has halted inside the gate, gets can still be taken by force. Returns whether
 * any piece has changed.
 */
int uct_xrcinline_shm_served_take_back(uct_xrcinline_shm_list_t *list,
                                       int                       may_force);

#endif
