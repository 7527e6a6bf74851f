/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * By default, Linux answers ARP for any of its addresses on any interface. With
 * two in one subnet, a peer's request can then reach the wrong device, which
 * rejects it just as if nothing listened.
 */

#ifndef UCT_XRCINLINE_VERBS_MD_ARP_H_
#define UCT_XRCINLINE_VERBS_MD_ARP_H_

#include <uct/ib/xrcinline/base/ip.h>

/* Whether another interface of this node may answer for this address */
int uct_xrcinline_verbs_arp_is_ambiguous(const struct in6_addr *ip);

#endif
