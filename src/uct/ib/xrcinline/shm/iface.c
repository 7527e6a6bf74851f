/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "iface.h"

#include "addr.h"
#include "ep.h"
#include "recv.h"

#include <shm/attach.h>
#include <ucs/algorithm/crc.h>
#include <ucs/async/async.h>
#include <ucs/sys/uid.h>
#include <uct/ib/xrcinline/base/component.h>

#define UCT_XRCINLINE_SHM_AUTO_INLINE 1024

/* Costs for UCP's choice of lanes and protocols. The latency is on the scale of
 * posix's, which reports 80 ns; the bandwidth is as measured. */
#define UCT_XRCINLINE_SHM_LATENCY   50e-9
#define UCT_XRCINLINE_SHM_OVERHEAD  5e-9
#define UCT_XRCINLINE_SHM_BANDWIDTH (6.0 * UCS_GBYTE)

static ucs_status_t
uct_xrcinline_shm_iface_query(uct_iface_h tl_iface, uct_iface_attr_t *attr)
{
    uct_xrcinline_iface_query(&uct_xrcinline_shm_iface(tl_iface)->super, attr);
    attr->device_addr_len = sizeof(uct_xrcinline_shm_device_addr_t);
    attr->iface_addr_len  = sizeof(uct_xrcinline_shm_iface_addr_t);
    attr->latency         = ucs_linear_func_make(UCT_XRCINLINE_SHM_LATENCY, 0);
    attr->overhead        = UCT_XRCINLINE_SHM_OVERHEAD;
    attr->bandwidth.dedicated = UCT_XRCINLINE_SHM_BANDWIDTH;
    return UCS_OK;
}

static UCS_CLASS_DECLARE_DELETE_FUNC(uct_xrcinline_shm_iface_t, uct_iface_t);

/* A send is complete, and in order, once it returns: its record is in the
 * receiver's memory. So the base class's flush and fence, which do nothing, are
 * right for the interface. */
static uct_iface_ops_t uct_xrcinline_shm_iface_ops = {
    .ep_am_short           = uct_xrcinline_shm_ep_am_short,
    .ep_am_short_iov       = uct_xrcinline_shm_ep_am_short_iov,
    .ep_am_bcopy           = uct_xrcinline_shm_ep_am_bcopy,
    .ep_pending_add        = uct_xrcinline_ep_pending_add,
    .ep_pending_purge      = uct_xrcinline_ep_pending_purge,
    .ep_flush              = uct_xrcinline_shm_ep_flush,
    .ep_fence              = uct_base_ep_fence,
    .ep_check              = UCT_XRCINLINE_UNSUPPORTED,
    .ep_create             = UCS_CLASS_NEW_FUNC_NAME(uct_xrcinline_shm_ep_t),
    .ep_destroy            = UCS_CLASS_DELETE_FUNC_NAME(uct_xrcinline_shm_ep_t),
    .iface_flush           = uct_base_iface_flush,
    .iface_fence           = uct_base_iface_fence,
    .iface_progress_enable = uct_base_iface_progress_enable,
    .iface_progress_disable = uct_base_iface_progress_disable,
    .iface_progress         = uct_xrcinline_shm_iface_progress,
    .iface_event_fd_get     = UCT_XRCINLINE_UNSUPPORTED,
    .iface_event_arm        = UCT_XRCINLINE_UNSUPPORTED,
    .iface_close = UCS_CLASS_DELETE_FUNC_NAME(uct_xrcinline_shm_iface_t),
    .iface_query = uct_xrcinline_shm_iface_query,
    .iface_get_device_address = uct_xrcinline_shm_get_device_address,
    .iface_get_address        = uct_xrcinline_shm_get_iface_address,
    .iface_is_reachable       = uct_xrcinline_shm_is_reachable
};

static const uct_xrcinline_device_t uct_xrcinline_shm_device = {
    .ops         = &uct_xrcinline_shm_iface_ops,
    .device      = UCT_XRCINLINE_SHM_DEVICE,
    .mode        = "shm",
    .ep_is_ready = uct_xrcinline_shm_ep_is_ready
};

/* Runs in UCX's async thread, and reads only what never changes. */
static void
uct_xrcinline_shm_iface_serve(int                   fd UCS_V_UNUSED,
                              ucs_event_set_types_t events UCS_V_UNUSED,
                              void                 *arg)
{
    const uct_xrcinline_shm_iface_t *iface = arg;

    xi_attach_serve(&iface->port, iface->rxq.fd);
}

static ucs_status_t
uct_xrcinline_shm_iface_listen(uct_xrcinline_shm_iface_t *iface)
{
    ucs_status_t status;
    int          ret;

    ret = xi_port_open(&iface->port);
    if (ret != 0) {
        ucs_error("xrcinline: cannot open a Unix socket: %s; check 'ulimit -n' "
                  "and the sandbox's rules",
                  strerror(-ret));
        return UCS_ERR_IO_ERROR;
    }

    /* With no async context, the handler takes no lock of the worker's, and so
     * answers whatever the application is doing. */
    status = ucs_async_set_event_handler(
            UCS_ASYNC_MODE_THREAD_SPINLOCK, iface->port.listen_fd,
            UCS_EVENT_SET_EVREAD, uct_xrcinline_shm_iface_serve, iface, NULL);
    if (status != UCS_OK) {
        xi_port_close(&iface->port);
    }
    return status;
}

static UCS_CLASS_INIT_FUNC(uct_xrcinline_shm_iface_t, uct_md_h md,
                           uct_worker_h              worker,
                           const uct_iface_params_t *params,
                           const uct_iface_config_t *tl_config)
{
    const uct_xrcinline_iface_config_t *config =
            ucs_derived_of(tl_config, uct_xrcinline_iface_config_t);
    ucs_status_t status;
    size_t       request;

    UCS_CLASS_CALL_SUPER_INIT(uct_xrcinline_iface_t, &uct_xrcinline_shm_device,
                              md, worker, params, config);

    request = uct_xrcinline_caps_inline_request(config->max_inline,
                                                UCT_XRCINLINE_SHM_AUTO_INLINE);
    uct_xrcinline_iface_set_grant(&self->super, xi_txq_inline_grant(request),
                                  SIZE_MAX);

    status = uct_xrcinline_shm_recv_init(self, params, config);
    if (status != UCS_OK) {
        return status;
    }

    status = uct_xrcinline_shm_iface_listen(self);
    if (status != UCS_OK) {
        xi_rxq_destroy(&self->rxq);
        return status;
    }

    uct_xrcinline_shm_peers_init(self);
    self->system_id =
            ucs_get_system_id() ^
            ucs_crc32(0, config->shm.group, strlen(config->shm.group));
    return UCS_OK;
}

static UCS_CLASS_CLEANUP_FUNC(uct_xrcinline_shm_iface_t)
{
    /* The endpoints go first: a closed port lets others take back its lanes. */
    uct_xrcinline_iface_shut_down(&self->super);
    uct_xrcinline_shm_peers_cleanup(self);
    ucs_async_remove_handler(self->port.listen_fd, 1);
    xi_port_close(&self->port);
    xi_rxq_destroy(&self->rxq);
}

UCS_CLASS_DEFINE(uct_xrcinline_shm_iface_t, uct_xrcinline_iface_t);
UCS_CLASS_DEFINE_NEW_FUNC(uct_xrcinline_shm_iface_t, uct_iface_t, uct_md_h,
                          uct_worker_h, const uct_iface_params_t *,
                          const uct_iface_config_t *);
static UCS_CLASS_DEFINE_DELETE_FUNC(uct_xrcinline_shm_iface_t, uct_iface_t);
