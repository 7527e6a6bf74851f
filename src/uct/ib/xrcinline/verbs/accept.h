/* SPDX-License-Identifier: BSD-3-Clause */

/* What an interface does with the requests that reach its listener. */

#ifndef UCT_XRCINLINE_VERBS_ACCEPT_H_
#define UCT_XRCINLINE_VERBS_ACCEPT_H_

#include "cm.h"

void uct_xrcinline_verbs_listener_handle(
        uct_xrcinline_verbs_conn_t           *listener,
        const uct_xrcinline_verbs_cm_event_t *event);

#endif
