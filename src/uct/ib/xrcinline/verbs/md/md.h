/* SPDX-License-Identifier: BSD-3-Clause */

/* The memory domain of an RDMA device, which its ports share. */

#ifndef UCT_XRCINLINE_VERBS_MD_MD_H_
#define UCT_XRCINLINE_VERBS_MD_MD_H_

#include "domain.h"
#include "port.h"
#include "probe.h"

#include <ucs/memory/rcache.h>
#include <uct/ib/xrcinline/base/md.h>

typedef struct {
    uct_xrcinline_md_t           super;
    uct_xrcinline_verbs_device_t device;
    uct_xrcinline_verbs_port_t  *ports; /* the usable ones */
    unsigned                     num_ports;
    ucs_rcache_t                *rcache; /* or NULL */
    double                       rcache_overhead;
    int                          may_be_cached;
    char                        *domain_setting;

    /* Interfaces may open in several threads, and share the rest. */
    pthread_mutex_t                   lock;
    uct_xrcinline_verbs_domain_t      domain; /* opened on demand */
    uct_xrcinline_verbs_probe_cache_t probes;
} uct_xrcinline_verbs_md_t;

static inline uct_xrcinline_verbs_md_t *uct_xrcinline_verbs_md(uct_md_h tl_md)
{
    return ucs_derived_of(tl_md, uct_xrcinline_verbs_md_t);
}

#endif
