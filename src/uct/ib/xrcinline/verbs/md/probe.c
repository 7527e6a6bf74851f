/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "probe.h"

/* Less than a short message's header is of no use. */
#define UCT_XRCINLINE_VERBS_PROBE_LEAST 8

/* Keeps the request if it beats the best so far. A refusal grants 0. */
static ucs_status_t
uct_xrcinline_verbs_probe_try(uct_xrcinline_verbs_probe_t   *best,
                              uct_xrcinline_verbs_device_t  *device,
                              uct_xrcinline_verbs_qp_shape_t shape,
                              uint32_t request, uint32_t *grant_p)
{
    struct ibv_qp *qp;
    ucs_status_t   status;

    *grant_p         = 0;
    shape.max_inline = request;
    qp               = uct_xrcinline_verbs_device_create_qp(device, &shape);
    if (qp == NULL) {
        return ((errno == EINVAL) && (request > 0)) ?
                       UCS_OK :
                       uct_xrcinline_verbs_device_qp_failed(device, errno);
    }

    status = uct_xrcinline_verbs_device_query_grant(device, qp, grant_p);
    uct_xrcinline_verbs_device_destroy_qp(device, qp);
    ucs_debug("xrcinline: %s: asked for %u inline bytes, and got %u",
              device->name, request, *grant_p);

    if ((status == UCS_OK) && (*grant_p > best->grant)) {
        best->request = request;
        best->grant   = *grant_p;
    }
    return status;
}

static ucs_status_t
uct_xrcinline_verbs_probe_search(uct_xrcinline_verbs_probe_t          *best,
                                 uct_xrcinline_verbs_device_t         *device,
                                 const uct_xrcinline_verbs_qp_shape_t *shape)
{
    uint32_t     too_much = best->wanted;
    uint32_t     request, grant;
    ucs_status_t status;

    /* A device that grants anything for it has given all that it can. */
    status = uct_xrcinline_verbs_probe_try(best, device, *shape, best->wanted,
                                           &grant);
    if ((status != UCS_OK) || (grant > 0) || (best->wanted == 0)) {
        return status;
    }

    if (best->wanted > UCT_XRCINLINE_VERBS_PROBE_LEAST) {
        status = uct_xrcinline_verbs_probe_try(
                best, device, *shape, UCT_XRCINLINE_VERBS_PROBE_LEAST, &grant);
    }
    if ((status == UCS_OK) && (grant == 0)) {
        /* This tells a device without inline from one without such QPs. */
        return uct_xrcinline_verbs_probe_try(best, device, *shape, 0, &grant);
    }

    while ((status == UCS_OK) && (best->grant + 1 < too_much)) {
        request = best->grant + ((too_much - best->grant) / 2);
        status  = uct_xrcinline_verbs_probe_try(best, device, *shape, request,
                                                &grant);
        if (grant < request) {
            too_much = request;
        }
    }
    return status;
}

ucs_status_t
uct_xrcinline_verbs_probe_inline(uct_xrcinline_verbs_probe_cache_t *cache,
                                 uct_xrcinline_verbs_device_t      *device,
                                 uct_xrcinline_verbs_qp_shape_t    *shape,
                                 uint32_t                          *grant_p)
{
    const unsigned              room  = ucs_static_array_size(cache->entries);
    uct_xrcinline_verbs_probe_t probe = { .type   = shape->type,
                                          .depth  = shape->send_depth,
                                          .wanted = shape->max_inline };
    const uct_xrcinline_verbs_probe_t *known = NULL;
    ucs_status_t                       status;
    unsigned                           i;

    for (i = 0; i < ucs_min(cache->count, room); ++i) {
        if ((cache->entries[i].type == probe.type) &&
            (cache->entries[i].depth == probe.depth) &&
            (cache->entries[i].wanted == probe.wanted)) {
            known = &cache->entries[i];
        }
    }

    if (known == NULL) {
        status = uct_xrcinline_verbs_probe_search(&probe, device, shape);
        if (status != UCS_OK) {
            return status;
        }
        cache->entries[cache->count++ % room] = probe;
        known                                 = &probe;
    }

    shape->max_inline = known->request;
    *grant_p          = known->grant;
    return UCS_OK;
}
