/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Ending the routes whose creator has gone. The receive QP may have gone too,
 * and the adapter would take many seconds to give up on it. So the send QP is
 * stopped, and its peers connect again when they next send.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_PARTING_H_
#define UCT_XRCINLINE_VERBS_CONN_PARTING_H_

#include "route.h"

/* Returns when to call again, unless a completion comes first. */
ucs_time_t
uct_xrcinline_verbs_parting_step(uct_xrcinline_verbs_routes_t *routes);

#endif
