/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "addr.h"

#include <os/name.h>
#include <ucs/sys/sys.h>

#include <byteswap.h>
#include <unistd.h>

static uint64_t uct_xrcinline_shm_addr_namespace(void)
{
    return (xi_name_folder_id() != 0) ? xi_name_folder_id() :
                                        ucs_sys_get_ns(UCS_SYS_NS_TYPE_NET);
}

uint64_t
uct_xrcinline_shm_addr_neighbours(const uct_xrcinline_shm_iface_t *iface)
{
    return (iface->system_id ^ bswap_64(uct_xrcinline_shm_addr_namespace()) ^
            ((uint64_t)xi_user_id(xi_user_get()) << 32)) |
           UCS_BIT(31);
}

ucs_status_t uct_xrcinline_shm_get_device_address(uct_iface_h        tl_iface,
                                                  uct_device_addr_t *addr)
{
    uct_xrcinline_shm_device_addr_t *device = (void *)addr;

    *device = (uct_xrcinline_shm_device_addr_t){
        .system_id = uct_xrcinline_shm_iface(tl_iface)->system_id,
        .net_id    = uct_xrcinline_shm_addr_namespace(),
        .user      = xi_user_get()
    };
    uct_xrcinline_addr_seal(&device->hdr, UCT_XRCINLINE_ADDR_SHM_DEVICE,
                            sizeof(*device));
    return UCS_OK;
}

ucs_status_t uct_xrcinline_shm_get_iface_address(uct_iface_h       tl_iface,
                                                 uct_iface_addr_t *addr)
{
    uct_xrcinline_shm_iface_t      *iface = uct_xrcinline_shm_iface(tl_iface);
    uct_xrcinline_shm_iface_addr_t *ours  = (void *)addr;

    *ours = (uct_xrcinline_shm_iface_addr_t){
        .socket   = iface->socket.addr,
        .seg_size = iface->super.caps.bounce_size,
        .pid      = getpid(),
        .queue_fd = iface->rxq.fd
    };
    uct_xrcinline_addr_seal(&ours->hdr, UCT_XRCINLINE_ADDR_SHM_IFACE,
                            sizeof(*ours));
    return UCS_OK;
}

/* Why a sound device address cannot be reached, or NULL if it can */
static const char *uct_xrcinline_shm_addr_why_unreachable(
        const uct_xrcinline_shm_iface_t       *iface,
        const uct_xrcinline_shm_device_addr_t *device)
{
    if (device->system_id != iface->system_id) {
        return "it is on another machine, or has another "
               "UCX_XRCINLINE_SHM_GROUP: add a network transport to UCX_TLS";
    }
    if (device->net_id != uct_xrcinline_shm_addr_namespace()) {
        return "it is in another network namespace, or has another "
               "UCX_XRCINLINE_SHM_DIR: set that to a folder that both share, "
               "or add a network transport to UCX_TLS";
    }
    return NULL;
}

const char *
uct_xrcinline_shm_why_unreachable(uct_xrcinline_iface_t   *base_iface,
                                  const uct_device_addr_t *device_addr,
                                  const uct_iface_addr_t  *iface_addr)
{
    uct_xrcinline_shm_iface_t *iface =
            ucs_derived_of(base_iface, uct_xrcinline_shm_iface_t);
    const uct_xrcinline_shm_device_addr_t *device = (const void *)device_addr;
    const uct_xrcinline_shm_iface_addr_t  *peer   = (const void *)iface_addr;
    const char                            *reason;
    int                                    is_near;

    if (!uct_xrcinline_addr_is_sound(device_addr, UCT_XRCINLINE_ADDR_SHM_DEVICE,
                                     sizeof(uct_xrcinline_shm_device_addr_t),
                                     &iface->super.saw_bad_address)) {
        return UCT_XRCINLINE_ADDR_FOREIGN;
    }

    reason = uct_xrcinline_shm_addr_why_unreachable(iface, device);
    if ((reason == NULL) && !xi_user_may_be_same(device->user, xi_user_get())) {
        reason = "it belongs to another user: add a network transport to "
                 "UCX_TLS";
    }

    is_near = (device->system_id == iface->system_id);
    if (reason != NULL) {
        /* Peers on other machines are usual. */
        ucs_log((is_near && !iface->saw_unreachable) ? UCS_LOG_LEVEL_DIAG :
                                                       UCS_LOG_LEVEL_DEBUG,
                "xrcinline: memory cannot reach the peer: %s", reason);
        iface->saw_unreachable |= is_near;
        return reason;
    }

    if (peer == NULL) {
        return NULL;
    }
    if (!uct_xrcinline_addr_is_sound(peer, UCT_XRCINLINE_ADDR_SHM_IFACE,
                                     sizeof(*peer),
                                     &iface->super.saw_bad_address)) {
        return UCT_XRCINLINE_ADDR_FOREIGN;
    }
    return uct_xrcinline_iface_compare_seg_size(&iface->super, peer->seg_size);
}

int uct_xrcinline_shm_ep_leads_to(const uct_xrcinline_ep_t *ep,
                                  const uct_iface_addr_t   *address)
{
    return ucs_derived_of(ep->sq, uct_xrcinline_shm_peer_t)->attach.addr.id ==
           ((const uct_xrcinline_shm_iface_addr_t *)address)->socket.id;
}

ucs_status_t uct_xrcinline_shm_addr_resolve(const uct_ep_params_t *params,
                                            xi_segment_addr_t     *queue)
{
    const uct_xrcinline_shm_iface_t *iface =
            uct_xrcinline_shm_iface(params->iface);
    const uct_xrcinline_shm_device_addr_t *device;
    const uct_xrcinline_shm_iface_addr_t  *peer;
    const char                            *reason;

    device = uct_xrcinline_addr_require(
            UCT_EP_PARAM_VALUE(params, dev_addr, DEV_ADDR, NULL),
            UCT_XRCINLINE_ADDR_SHM_DEVICE, sizeof(*device));
    if (device == NULL) {
        return UCS_ERR_INVALID_ADDR;
    }

    peer = uct_xrcinline_addr_require(
            UCT_EP_PARAM_VALUE(params, iface_addr, IFACE_ADDR, NULL),
            UCT_XRCINLINE_ADDR_SHM_IFACE, sizeof(*peer));
    if (peer == NULL) {
        return UCS_ERR_INVALID_ADDR;
    }

    reason = uct_xrcinline_shm_addr_why_unreachable(iface, device);
    if (reason != NULL) {
        ucs_error("xrcinline: memory cannot reach the peer: %s", reason);
        return UCS_ERR_UNREACHABLE;
    }

    *queue = (xi_segment_addr_t){ peer->socket, peer->socket.id, peer->pid,
                                  peer->queue_fd };
    return uct_xrcinline_iface_check_seg_size(&iface->super, peer->seg_size);
}
