/* SPDX-License-Identifier: BSD-3-Clause */

/* Whether a job's threshold for the rendezvous protocol is ours to move. */

#ifndef UCT_XRCINLINE_UCP_RNDV_H_
#define UCT_XRCINLINE_UCP_RNDV_H_

/* A rendezvous costs three more trips between the cores, which only messages of
 * about this length make up for. It also keeps them from piling up unreceived.
 */
#define UCT_XRCINLINE_RNDV_THRESH "80K"

/* It applies to every peer and every kind of memory. So the job's launcher must
 * say that all ranks are on this node, and the node must have no GPU. */
int uct_xrcinline_rndv_is_ours(void);

#endif
