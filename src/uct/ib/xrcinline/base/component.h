/* SPDX-License-Identifier: BSD-3-Clause */

/* The UCT component and its one transport, and which domains they offer. */

#ifndef UCT_XRCINLINE_COMPONENT_H_
#define UCT_XRCINLINE_COMPONENT_H_

#include "md.h"

/* Not if it has stepped aside */
int uct_xrcinline_is_registered(void);

/* The memory domains that the component lists, as bits */
enum {
    UCT_XRCINLINE_OFFER_MEMORY      = UCS_BIT(0),
    UCT_XRCINLINE_OFFER_VERBS       = UCS_BIT(1),
    UCT_XRCINLINE_OFFER_ALL         = UCS_MASK(2),
    UCT_XRCINLINE_OFFER_BY_SETTINGS = UCS_BIT(2)
};

/* For this thread, from now on */
void uct_xrcinline_set_offer(unsigned offer);

#endif
