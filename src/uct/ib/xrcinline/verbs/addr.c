/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "addr.h"

#include <uct/ib/xrcinline/base/neighbours.h>

#include <endian.h>

/* The adapter's atomics are atomic only among themselves, so with those on,
 * even a neighbour has to be reached through it. */
static uint64_t
uct_xrcinline_verbs_addr_neighbours(const uct_xrcinline_verbs_iface_t *iface)
{
    return iface->super.caps.atomics ?
                   0 :
                   uct_xrcinline_neighbours_of(iface->super.super.worker);
}

ucs_status_t uct_xrcinline_verbs_get_device_address(uct_iface_h        tl_iface,
                                                    uct_device_addr_t *addr)
{
    const uct_xrcinline_verbs_port_t *port =
            uct_xrcinline_verbs_iface(tl_iface)->port;
    uct_xrcinline_verbs_device_addr_t *device = (void *)addr;

    device->flags =
            ((port->attr.link_layer == IBV_LINK_LAYER_ETHERNET) ?
                     UCT_XRCINLINE_VERBS_ADDR_ROCE :
                     0) |
            (port->is_ambiguous ? UCT_XRCINLINE_VERBS_ADDR_AMBIGUOUS : 0);
    device->ip            = port->ip;
    device->subnet_prefix = port->subnet_prefix;
    uct_xrcinline_addr_seal(&device->hdr, UCT_XRCINLINE_ADDR_VERBS_DEVICE,
                            sizeof(*device));
    return UCS_OK;
}

ucs_status_t uct_xrcinline_verbs_get_iface_address(uct_iface_h       tl_iface,
                                                   uct_iface_addr_t *addr)
{
    const uct_xrcinline_verbs_iface_t *iface =
            uct_xrcinline_verbs_iface(tl_iface);
    uct_xrcinline_verbs_iface_addr_t *ours = (void *)addr;

    ours->service    = iface->cm.service;
    ours->id         = htobe64(iface->receiver.id);
    ours->domain     = htobe64((iface->domain != NULL) ? iface->domain->id : 0);
    ours->seg_size   = htonl(iface->super.caps.bounce_size);
    ours->xrc_only   = iface->receiver.xrc_only;
    ours->neighbours = htobe64(uct_xrcinline_verbs_addr_neighbours(iface));
    ours->srq_num    = htonl(iface->receiver.rx.srq_num);
    ours->control_rkey = htonl(iface->receiver.control->super.rkey);
    ours->control_address =
            htobe64((uintptr_t)&iface->receiver.control->region);
    uct_xrcinline_addr_seal(&ours->hdr, UCT_XRCINLINE_ADDR_VERBS_IFACE,
                            sizeof(*ours));
    return UCS_OK;
}

/* Why sound addresses cannot be reached, or NULL. The second may be NULL. */
static const char *uct_xrcinline_verbs_addr_distance(
        const uct_xrcinline_verbs_iface_t       *iface,
        const uct_xrcinline_verbs_device_addr_t *device,
        const uct_xrcinline_verbs_iface_addr_t  *peer)
{
    const uct_xrcinline_verbs_port_t *port = iface->port;
    struct in6_addr                   ip   = device->ip;

    if ((!!(device->flags & UCT_XRCINLINE_VERBS_ADDR_ROCE) !=
         (port->attr.link_layer == IBV_LINK_LAYER_ETHERNET)) ||
        (device->subnet_prefix != port->subnet_prefix)) {
        return "it is on another fabric: choose ports with UCX_NET_DEVICES";
    }
    if (IN6_IS_ADDR_V4MAPPED(&ip) != IN6_IS_ADDR_V4MAPPED(&port->ip)) {
        return "one side uses IPv4 and the other IPv6: choose addresses with "
               "UCX_XRCINLINE_SOURCE_ADDRESS";
    }
    if (IN6_IS_ADDR_LINKLOCAL(&ip) != IN6_IS_ADDR_LINKLOCAL(&port->ip)) {
        return "only one side's address is link-local: choose addresses with "
               "UCX_XRCINLINE_SOURCE_ADDRESS";
    }
    if (!uct_xrcinline_verbs_subnet_contains(&iface->subnet, &ip)) {
        return "it is in another subnet, by UCX_XRCINLINE_SUBNET_BITS: lower "
               "that if there is a route to it";
    }
    if ((peer != NULL) && ((peer->domain == 0) || (iface->domain == NULL)) &&
        (peer->xrc_only || iface->receiver.xrc_only)) {
        return "one side insists on XRC, which the other lacks: set "
               "UCX_XRCINLINE_MODE=auto";
    }
    return NULL;
}

const char *uct_xrcinline_verbs_distance(uct_xrcinline_iface_t   *base_iface,
                                         const uct_device_addr_t *device_addr,
                                         const uct_iface_addr_t  *iface_addr)
{
    uct_xrcinline_verbs_iface_t *iface =
            ucs_derived_of(base_iface, uct_xrcinline_verbs_iface_t);
    const uct_xrcinline_verbs_iface_addr_t *peer = (const void *)iface_addr;
    int        *logged_p = &iface->super.saw_bad_address;
    const char *distance;

    if (!uct_xrcinline_addr_is_sound(
                device_addr, UCT_XRCINLINE_ADDR_VERBS_DEVICE,
                sizeof(uct_xrcinline_verbs_device_addr_t), logged_p) ||
        ((iface_addr != NULL) &&
         !uct_xrcinline_addr_is_sound(
                 iface_addr, UCT_XRCINLINE_ADDR_VERBS_IFACE,
                 sizeof(uct_xrcinline_verbs_iface_addr_t), logged_p))) {
        return UCT_XRCINLINE_ADDR_FOREIGN;
    }

    /* UCP would give a fast port a share of each large message. */
    if ((peer != NULL) && (peer->neighbours != 0) &&
        (be64toh(peer->neighbours) ==
         uct_xrcinline_verbs_addr_neighbours(iface))) {
        return "it is on this node, which the memory device serves";
    }

    distance = uct_xrcinline_verbs_addr_distance(
            iface, (const void *)device_addr, peer);
    if (distance != NULL) {
        ucs_diag("xrcinline: %s cannot reach the peer: %s", iface->port->name,
                 distance);
    } else if (peer != NULL) {
        distance = uct_xrcinline_iface_compare_seg_size(&iface->super,
                                                        ntohl(peer->seg_size));
    }
    return distance;
}

int uct_xrcinline_verbs_ep_leads_to(const uct_xrcinline_ep_t *ep,
                                    const uct_iface_addr_t   *address)
{
    return ucs_derived_of(ep->sq, uct_xrcinline_verbs_peer_t)->remote.id ==
           be64toh(((const uct_xrcinline_verbs_iface_addr_t *)address)->id);
}

ucs_status_t
uct_xrcinline_verbs_addr_resolve(const uct_ep_params_t        *params,
                                 uct_xrcinline_verbs_remote_t *remote)
{
    const uct_xrcinline_verbs_iface_t *iface =
            uct_xrcinline_verbs_iface(params->iface);
    const uct_xrcinline_verbs_device_addr_t *device;
    const uct_xrcinline_verbs_iface_addr_t  *peer;
    const char                              *distance;

    device = uct_xrcinline_addr_require(
            UCT_EP_PARAM_VALUE(params, dev_addr, DEV_ADDR, NULL),
            UCT_XRCINLINE_ADDR_VERBS_DEVICE, sizeof(*device));
    if (device == NULL) {
        return UCS_ERR_INVALID_ADDR;
    }

    peer = uct_xrcinline_addr_require(
            UCT_EP_PARAM_VALUE(params, iface_addr, IFACE_ADDR, NULL),
            UCT_XRCINLINE_ADDR_VERBS_IFACE, sizeof(*peer));
    if (peer == NULL) {
        return UCS_ERR_INVALID_ADDR;
    }

    distance = uct_xrcinline_verbs_addr_distance(iface, device, peer);
    if (distance != NULL) {
        ucs_error("xrcinline: %s cannot reach the peer: %s", iface->port->name,
                  distance);
        return UCS_ERR_UNREACHABLE;
    }

    remote->ip = device->ip;
    remote->is_ambiguous =
            !!(device->flags & UCT_XRCINLINE_VERBS_ADDR_AMBIGUOUS);
    remote->service      = peer->service;
    remote->id           = be64toh(peer->id);
    remote->domain       = (iface->domain != NULL) ? be64toh(peer->domain) : 0;
    remote->srq_num      = ntohl(peer->srq_num);
    remote->control_rkey = ntohl(peer->control_rkey);
    remote->control_address = be64toh(peer->control_address);
    return uct_xrcinline_iface_check_seg_size(&iface->super,
                                              ntohl(peer->seg_size));
}
