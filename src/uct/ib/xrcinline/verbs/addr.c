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
    uint64_t id =
            iface->super.caps.atomics ?
                    0 :
                    uct_xrcinline_neighbours_of(iface->super.super.worker);

    return (id ^ (id >> 48)) & UCS_MASK(48);
}

static __be32 uct_xrcinline_verbs_addr_short_ip(struct in6_addr ip)
{
    return IN6_IS_ADDR_V4MAPPED(&ip) ?
                   ip.s6_addr32[3] :
                   htonl(ucs_crc32(0, &ip, sizeof(ip)) >> 8);
}

static uct_xrcinline_verbs_device_addr_t
uct_xrcinline_verbs_addr_of_port(const uct_xrcinline_verbs_port_t *port)
{
    uint64_t                          prefix = be64toh(port->subnet_prefix);
    uct_xrcinline_verbs_device_addr_t device = { .ip = port->ip };

    if (port->attr.link_layer != IBV_LINK_LAYER_ETHERNET) {
        device.fabric = htons(1 + (prefix % 65521));
    }
    return device;
}

/* The size of a peer's buffers if that is ours, or else 0 */
static uint32_t
uct_xrcinline_verbs_addr_seg_size(const uct_xrcinline_verbs_iface_t      *iface,
                                  const uct_xrcinline_verbs_iface_addr_t *peer)
{
    uint32_t ours = iface->super.caps.bounce_size;

    return ((ntohs(peer->traits) & UCT_XRCINLINE_VERBS_ADDR_SEG_SIZE) ==
            (ours % UCT_XRCINLINE_VERBS_ADDR_SEG_SIZE)) ?
                   ours :
                   0;
}

ucs_status_t uct_xrcinline_verbs_get_device_address(uct_iface_h        tl_iface,
                                                    uct_device_addr_t *addr)
{
    const uct_xrcinline_verbs_iface_t *iface =
            uct_xrcinline_verbs_iface(tl_iface);
    uct_xrcinline_verbs_device_addr_t *device = (void *)addr;

    *device        = uct_xrcinline_verbs_addr_of_port(iface->port);
    device->domain = htonl((iface->domain != NULL) ? iface->domain->id : 0);
    UCT_XRCINLINE_VERBS_WIRE_PUT(device->neighbours,
                                 uct_xrcinline_verbs_addr_neighbours(iface));
    uct_xrcinline_addr_seal(&device->hdr, UCT_XRCINLINE_ADDR_VERBS_DEVICE,
                            sizeof(*device));
    return UCS_OK;
}

ucs_status_t uct_xrcinline_verbs_get_iface_address(uct_iface_h       tl_iface,
                                                   uct_iface_addr_t *addr)
{
    const uct_xrcinline_verbs_iface_t *iface =
            uct_xrcinline_verbs_iface(tl_iface);
    const uct_xrcinline_verbs_port_t *port = iface->port;
    uct_xrcinline_verbs_iface_addr_t *ours = (void *)addr;
    uint32_t                          traits =
            iface->super.caps.bounce_size % UCT_XRCINLINE_VERBS_ADDR_SEG_SIZE;

    traits |= iface->receiver.xrc_only ? UCT_XRCINLINE_VERBS_ADDR_XRC_ONLY : 0;
    traits |= port->is_ambiguous ? UCT_XRCINLINE_VERBS_ADDR_AMBIGUOUS : 0;
    traits |= (iface->domain != NULL) ? UCT_XRCINLINE_VERBS_ADDR_HAS_XRC : 0;

    ours->service      = iface->cm.service;
    ours->control_rkey = htonl(iface->receiver.control_mr->rkey);
    ours->ip           = uct_xrcinline_verbs_addr_short_ip(port->ip);
    UCT_XRCINLINE_VERBS_WIRE_PUT(ours->id, iface->receiver.id);
    UCT_XRCINLINE_VERBS_WIRE_PUT(ours->srq_num, iface->receiver.rx.srq_num);
    ours->traits = htons(traits);
    uct_xrcinline_addr_seal(&ours->hdr, UCT_XRCINLINE_ADDR_VERBS_IFACE,
                            sizeof(*ours));
    return UCS_OK;
}

/* Make up for the device address that UCX's rdmacm has left out. That has
 * connected, so the peer is on our fabric. Returns 0 if the two do not fit. */
static int uct_xrcinline_verbs_addr_from_rdmacm(
        const uct_xrcinline_verbs_iface_t *iface, const uint8_t *given,
        const uct_xrcinline_verbs_iface_addr_t *peer,
        uct_xrcinline_verbs_device_addr_t      *device)
{
    *device = uct_xrcinline_verbs_addr_of_port(iface->port);
    if ((device->fabric == 0) !=
        !!(given[0] & UCT_XRCINLINE_ADDR_IB_ETHERNET)) {
        return 0;
    }

    if (device->fabric == 0) {
        memcpy(&device->ip, given + 1, sizeof(device->ip));
    } else if ((peer != NULL) && ((ntohl(peer->ip) >> 24) != 0)) {
        device->ip = (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff),
                                                       peer->ip } };
    }
    return (peer != NULL) &&
           (uct_xrcinline_verbs_addr_short_ip(device->ip) == peer->ip);
}

/* Why sound addresses cannot be reached, or NULL. The second may be NULL. */
static const char *uct_xrcinline_verbs_addr_why_unreachable(
        const uct_xrcinline_verbs_iface_t       *iface,
        const uct_xrcinline_verbs_device_addr_t *device,
        const uct_xrcinline_verbs_iface_addr_t  *peer)
{
    const uct_xrcinline_verbs_port_t *port = iface->port;
    struct in6_addr                   ip   = device->ip;

    if (device->fabric != uct_xrcinline_verbs_addr_of_port(port).fabric) {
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
    if (!uct_xrcinline_subnet_contains(&iface->subnet, &ip)) {
        return "it is in another subnet, by UCX_XRCINLINE_SUBNET_BITS: lower "
               "that if there is a route to it";
    }
    if ((peer != NULL) &&
        (!(ntohs(peer->traits) & UCT_XRCINLINE_VERBS_ADDR_HAS_XRC) ||
         (iface->domain == NULL)) &&
        ((ntohs(peer->traits) & UCT_XRCINLINE_VERBS_ADDR_XRC_ONLY) ||
         iface->receiver.xrc_only)) {
        return "one side insists on XRC, which the other lacks: set "
               "UCX_XRCINLINE_MODE=auto";
    }
    return NULL;
}

const char *
uct_xrcinline_verbs_why_unreachable(uct_xrcinline_iface_t   *base_iface,
                                    const uct_device_addr_t *device_addr,
                                    const uct_iface_addr_t  *iface_addr)
{
    uct_xrcinline_verbs_iface_t *iface =
            ucs_derived_of(base_iface, uct_xrcinline_verbs_iface_t);
    const uct_xrcinline_verbs_device_addr_t *device = (const void *)device_addr;
    const uct_xrcinline_verbs_iface_addr_t  *peer   = (const void *)iface_addr;
    int                              *logged_p = &iface->super.saw_bad_address;
    uct_xrcinline_verbs_device_addr_t made_up;
    const char                       *reason;

    if ((peer != NULL) &&
        !uct_xrcinline_addr_is_sound(peer, UCT_XRCINLINE_ADDR_VERBS_IFACE,
                                     sizeof(*peer), logged_p)) {
        return UCT_XRCINLINE_ADDR_FOREIGN;
    }
    if (uct_xrcinline_addr_is_from_rdmacm(device) &&
        uct_xrcinline_verbs_addr_from_rdmacm(iface, (const void *)device, peer,
                                             &made_up)) {
        device = &made_up;
    } else if (!uct_xrcinline_addr_is_sound(device,
                                            UCT_XRCINLINE_ADDR_VERBS_DEVICE,
                                            sizeof(*device), logged_p)) {
        return UCT_XRCINLINE_ADDR_FOREIGN;
    }

    /* UCP would give a fast port a share of each large message. */
    if ((peer != NULL) &&
        (UCT_XRCINLINE_VERBS_WIRE_GET(device->neighbours) != 0) &&
        (UCT_XRCINLINE_VERBS_WIRE_GET(device->neighbours) ==
         uct_xrcinline_verbs_addr_neighbours(iface))) {
        return "it is on this node, which the memory device serves";
    }

    reason = uct_xrcinline_verbs_addr_why_unreachable(iface, device, peer);
    if (reason != NULL) {
        ucs_diag("xrcinline: %s cannot reach the peer: %s", iface->port->name,
                 reason);
    } else if (peer != NULL) {
        reason = uct_xrcinline_iface_compare_seg_size(
                &iface->super, uct_xrcinline_verbs_addr_seg_size(iface, peer));
    }
    return reason;
}

static uint64_t
uct_xrcinline_verbs_addr_name(const uct_xrcinline_verbs_iface_addr_t *peer)
{
    return (UCT_XRCINLINE_VERBS_WIRE_GET(peer->id) |
            ((uint64_t)peer->service << UCT_XRCINLINE_VERBS_ID_BITS)) ^
           ((uint64_t)ucs_crc32(0, &peer->ip, sizeof(peer->ip)) << 32);
}

int uct_xrcinline_verbs_ep_leads_to(const uct_xrcinline_ep_t *ep,
                                    const uct_iface_addr_t   *address)
{
    return ucs_derived_of(ep->sq, uct_xrcinline_verbs_peer_t)->remote.name ==
           uct_xrcinline_verbs_addr_name((const void *)address);
}

ucs_status_t
uct_xrcinline_verbs_addr_resolve(const uct_ep_params_t        *params,
                                 uct_xrcinline_verbs_remote_t *remote)
{
    const uct_xrcinline_verbs_iface_t *iface =
            uct_xrcinline_verbs_iface(params->iface);
    const uct_xrcinline_verbs_device_addr_t *device =
            (const void *)UCT_EP_PARAM_VALUE(params, dev_addr, DEV_ADDR, NULL);
    const uct_xrcinline_verbs_iface_addr_t *peer = uct_xrcinline_addr_require(
            UCT_EP_PARAM_VALUE(params, iface_addr, IFACE_ADDR, NULL),
            UCT_XRCINLINE_ADDR_VERBS_IFACE, sizeof(*peer));
    uct_xrcinline_verbs_device_addr_t made_up;
    const char                       *reason;

    if (peer == NULL) {
        return UCS_ERR_INVALID_ADDR;
    }
    if (uct_xrcinline_addr_is_from_rdmacm(device) &&
        uct_xrcinline_verbs_addr_from_rdmacm(iface, (const void *)device, peer,
                                             &made_up)) {
        device = &made_up;
    } else {
        device = uct_xrcinline_addr_require(
                device, UCT_XRCINLINE_ADDR_VERBS_DEVICE, sizeof(*device));
    }
    if (device == NULL) {
        return UCS_ERR_INVALID_ADDR;
    }

    reason = uct_xrcinline_verbs_addr_why_unreachable(iface, device, peer);
    if (reason != NULL) {
        ucs_error("xrcinline: %s cannot reach the peer: %s", iface->port->name,
                  reason);
        return UCS_ERR_UNREACHABLE;
    }

    remote->listener = (uct_xrcinline_verbs_listener_t){
        device->ip, peer->service,
        !!(ntohs(peer->traits) & UCT_XRCINLINE_VERBS_ADDR_AMBIGUOUS)
    };
    remote->name            = uct_xrcinline_verbs_addr_name(peer);
    remote->id              = UCT_XRCINLINE_VERBS_WIRE_GET(peer->id);
    remote->srq_num         = UCT_XRCINLINE_VERBS_WIRE_GET(peer->srq_num);
    remote->control_rkey    = ntohl(peer->control_rkey);
    remote->control_address = uct_xrcinline_verbs_control_address(remote->id);

    /* With no domain to go by, it shares its QP with no other peer. */
    remote->domain = 0;
    if ((iface->domain != NULL) &&
        (ntohs(peer->traits) & UCT_XRCINLINE_VERBS_ADDR_HAS_XRC)) {
        remote->domain = (device->domain != 0) ? ntohl(device->domain) :
                                                 (remote->name | UCS_BIT(63));
    }
    return uct_xrcinline_iface_check_seg_size(
            &iface->super, uct_xrcinline_verbs_addr_seg_size(iface, peer));
}
