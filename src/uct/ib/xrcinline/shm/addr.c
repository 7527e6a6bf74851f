/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "addr.h"

#include "iface.h"

#include <ucs/sys/sys.h>
#include <ucs/sys/uid.h>

ucs_status_t
uct_xrcinline_shm_get_device_address(uct_iface_h        tl_iface UCS_V_UNUSED,
                                     uct_device_addr_t *addr)
{
    uct_xrcinline_shm_device_addr_t *device = (void *)addr;

    device->system_id = ucs_get_system_id();
    device->net_ns    = ucs_sys_get_ns(UCS_SYS_NS_TYPE_NET);
    uct_xrcinline_addr_seal(&device->hdr, UCT_XRCINLINE_ADDR_SHM_DEVICE,
                            sizeof(*device));
    return UCS_OK;
}

ucs_status_t uct_xrcinline_shm_get_iface_address(uct_iface_h       tl_iface,
                                                 uct_iface_addr_t *addr)
{
    uct_xrcinline_shm_iface_t      *iface = uct_xrcinline_shm_iface(tl_iface);
    uct_xrcinline_shm_iface_addr_t *ours  = (void *)addr;

    ours->port     = iface->port.addr;
    ours->seg_size = iface->super.caps.bounce_size;
    uct_xrcinline_addr_seal(&ours->hdr, UCT_XRCINLINE_ADDR_SHM_IFACE,
                            sizeof(*ours));
    return UCS_OK;
}

/* Why a sound device address cannot be reached, or NULL if it can */
static const char *
uct_xrcinline_shm_addr_distance(const uct_xrcinline_shm_device_addr_t *device)
{
    if (device->system_id != ucs_get_system_id()) {
        return "it is on another machine: add a network transport to UCX_TLS";
    }
    if (device->net_ns != ucs_sys_get_ns(UCS_SYS_NS_TYPE_NET)) {
        return "it is in another network namespace: start both processes in "
               "one, or add a network transport to UCX_TLS";
    }
    return NULL;
}

/* UCP asks many times for each peer, so only the first bad address is logged.
 */
static int uct_xrcinline_shm_addr_is_sound(uct_xrcinline_shm_iface_t *iface,
                                           const void                *addr,
                                           uct_xrcinline_addr_kind_t  kind,
                                           size_t                     size)
{
    uct_xrcinline_addr_verdict_t verdict;

    verdict = uct_xrcinline_addr_check(addr, kind, size);
    if ((verdict != UCT_XRCINLINE_ADDR_OK) &&
        (verdict != UCT_XRCINLINE_ADDR_OTHER_KIND) && !iface->saw_bad_address) {
        uct_xrcinline_addr_log_error(addr, kind, verdict);
        iface->saw_bad_address = 1;
    }
    return verdict == UCT_XRCINLINE_ADDR_OK;
}

int uct_xrcinline_shm_is_reachable(uct_iface_h              tl_iface,
                                   const uct_device_addr_t *device_addr,
                                   const uct_iface_addr_t  *iface_addr)
{
    uct_xrcinline_shm_iface_t *iface = uct_xrcinline_shm_iface(tl_iface);
    const char                *distance;

    if (!uct_xrcinline_shm_addr_is_sound(
                iface, device_addr, UCT_XRCINLINE_ADDR_SHM_DEVICE,
                sizeof(uct_xrcinline_shm_device_addr_t))) {
        return 0;
    }

    distance = uct_xrcinline_shm_addr_distance((const void *)device_addr);
    if (distance != NULL) {
        ucs_debug("xrcinline: memory cannot reach the peer: %s", distance);
        return 0;
    }

    return (iface_addr == NULL) ||
           uct_xrcinline_shm_addr_is_sound(
                   iface, iface_addr, UCT_XRCINLINE_ADDR_SHM_IFACE,
                   sizeof(uct_xrcinline_shm_iface_addr_t));
}

ucs_status_t uct_xrcinline_shm_addr_resolve(const uct_ep_params_t *params,
                                            xi_port_addr_t        *port)
{
    const uct_xrcinline_shm_device_addr_t *device;
    const uct_xrcinline_shm_iface_addr_t  *peer;
    const char                            *distance;
    size_t                                 seg_size;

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

    distance = uct_xrcinline_shm_addr_distance(device);
    if (distance != NULL) {
        ucs_error("xrcinline: memory cannot reach the peer: %s", distance);
        return UCS_ERR_UNREACHABLE;
    }

    seg_size = uct_xrcinline_shm_iface(params->iface)->super.caps.bounce_size;
    if (peer->seg_size < seg_size) {
        ucs_error(
                "xrcinline: the peer's bounce buffers have %u bytes, and ours "
                "have %zu: give every process the same UCX_XRCINLINE_SEG_SIZE",
                peer->seg_size, seg_size);
        return UCS_ERR_INVALID_PARAM;
    }

    *port = peer->port;
    return UCS_OK;
}
