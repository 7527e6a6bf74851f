/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * How much inline space a device gives. No attribute says so, and devices that
 * are asked for too much refuse, cut the request down, or grant 0. The limit
 * may depend on a QP's type and depth, so the probe creates the real thing.
 */

#ifndef UCT_XRCINLINE_VERBS_MD_PROBE_H_
#define UCT_XRCINLINE_VERBS_MD_PROBE_H_

#include "device.h"

typedef struct {
    enum ibv_qp_type type;
    uint32_t         depth;
    uint32_t         wanted;
    uint32_t         request; /* what to ask for */
    uint32_t         grant;   /* what that got */
} uct_xrcinline_verbs_probe_t;

/* A device's latest probes. Zeroed memory is an empty cache. */
typedef struct {
    uct_xrcinline_verbs_probe_t entries[8];
    unsigned                    count;
} uct_xrcinline_verbs_probe_cache_t;

/* Lower shape->max_inline to what is best to ask for, and tell what it gets. */
ucs_status_t
uct_xrcinline_verbs_probe_inline(uct_xrcinline_verbs_probe_cache_t *cache,
                                 uct_xrcinline_verbs_device_t      *device,
                                 uct_xrcinline_verbs_qp_shape_t    *shape,
                                 uint32_t                          *grant_p);

#endif
