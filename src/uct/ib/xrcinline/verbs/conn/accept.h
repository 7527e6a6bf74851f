/* SPDX-License-Identifier: BSD-3-Clause */

/* What a receiver does with a connection request. */

#ifndef UCT_XRCINLINE_VERBS_CONN_ACCEPT_H_
#define UCT_XRCINLINE_VERBS_CONN_ACCEPT_H_

#include "receiver.h"

/* For the async thread. It takes the request's id over. */
void uct_xrcinline_verbs_receiver_accept(
        uct_xrcinline_verbs_receiver_t       *receiver,
        const uct_xrcinline_verbs_cm_event_t *event);

#endif
