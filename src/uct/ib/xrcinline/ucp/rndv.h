/* SPDX-License-Identifier: BSD-3-Clause */

/* Whether a job's threshold for the rendezvous protocol is ours to move. */

#ifndef UCT_XRCINLINE_UCP_RNDV_H_
#define UCT_XRCINLINE_UCP_RNDV_H_

/* A rendezvous costs three more trips between the cores, which only messages of
 * about this length make up for. It also keeps them from piling up unreceived.
 */
#define UCT_XRCINLINE_RNDV_THRESH "80K"

/* With the shared heap, its one copy is a memcpy(), and wins from here. */
#define UCT_XRCINLINE_RNDV_THRESH_MAPPED "48K"

/* A threshold applies to every kind of memory, so the node must have no GPU.
 * Unless it is for one node alone, it applies to every peer too, and the job's
 * launcher must say that all ranks are on this node. */
int uct_xrcinline_rndv_is_ours(int is_intra_node);

#endif
