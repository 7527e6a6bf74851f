/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening and closing an interface of the memory device, and its costs. */

#include "config.h"

#include "ops.h"

#include "addr.h"
#include "ep.h"
#include "event.h"
#include "inflight.h"
#include "recv.h"
#include "rma.h"
#include "timers.h"

#include <ucs/algorithm/crc.h>
#include <ucs/arch/cpu.h>
#include <ucs/sys/uid.h>
#include <uct/ib/xrcinline/base/async.h>

#include <sys/stat.h>
#include <unistd.h>

#define UCT_XRCINLINE_SHM_AUTO_INLINE 1024

/* Longer lists work too, but UCP sizes arrays on its stack by this. */
#define UCT_XRCINLINE_SHM_MAX_AM_IOV 16

/* Costs for UCP's choice of lanes. The latency is on the scale of posix's,
 * which reports 80 ns; the bandwidth is as measured. */
#define UCT_XRCINLINE_SHM_LATENCY   50e-9
#define UCT_XRCINLINE_SHM_OVERHEAD  5e-9
#define UCT_XRCINLINE_SHM_BANDWIDTH (14.0 * UCS_GBYTE)

/*
 * Costs for its choice of protocols, from UCX 1.16. They are those that posix
 * and cma report, so that a rendezvous begins just before theirs on any CPU. A
 * program can tell where that is: a shorter message piles up at a late
 * receiver, and a longer one waits for it.
 */
#define UCT_XRCINLINE_SHM_AM_OVERHEAD    10e-9
#define UCT_XRCINLINE_SHM_AM_BANDWIDTH   (15360.0 * UCS_MBYTE)
#define UCT_XRCINLINE_SHM_COPY_OVERHEAD  500e-9
#define UCT_XRCINLINE_SHM_COPY_BANDWIDTH (11145.0 * UCS_MBYTE)

/* Keeps a put short for as long as it can be, which also makes one copy. And a
 * rendezvous stays a get, which needs nothing of a sender that computes. */
#define UCT_XRCINLINE_SHM_PUT_OVERHEAD 6e-6

/* Less than UCP takes a memcpy() to have */
#define UCT_XRCINLINE_SHM_PACK_BANDWIDTH (4.0 * UCS_GBYTE)

static ucs_status_t
uct_xrcinline_shm_iface_query(uct_iface_h tl_iface, uct_iface_attr_t *attr)
{
    uct_xrcinline_iface_query(&uct_xrcinline_shm_iface(tl_iface)->super, attr);
    attr->iface_addr_len = sizeof(uct_xrcinline_shm_iface_addr_t);
    attr->cap.flags |= UCT_IFACE_FLAG_ERRHANDLE_PEER_FAILURE;

    attr->latency  = ucs_linear_func_make(UCT_XRCINLINE_SHM_LATENCY, 0);
    attr->overhead = UCT_XRCINLINE_SHM_OVERHEAD;
    attr->bandwidth.dedicated = UCT_XRCINLINE_SHM_BANDWIDTH;
    return UCS_OK;
}

static uct_xrcinline_costs_t
uct_xrcinline_shm_estimate(uct_ep_operation_t operation)
{
    uct_xrcinline_costs_t costs = { .send    = UCT_XRCINLINE_SHM_AM_OVERHEAD,
                                    .receive = UCT_XRCINLINE_SHM_AM_OVERHEAD,
                                    .bandwidth =
                                            UCT_XRCINLINE_SHM_AM_BANDWIDTH };

    switch (operation) {
    case UCT_EP_OP_AM_ZCOPY:
        /* This makes the copy that UCP adds to a bcopy's cost by itself. */
        costs.send *= 2;
        costs.bandwidth = 1 / ((1 / costs.bandwidth) +
                               (1 / UCT_XRCINLINE_SHM_PACK_BANDWIDTH));
        break;
    case UCT_EP_OP_PUT_ZCOPY:
        costs.send      = UCT_XRCINLINE_SHM_PUT_OVERHEAD;
        costs.bandwidth = UCT_XRCINLINE_SHM_COPY_BANDWIDTH;
        break;
    case UCT_EP_OP_GET_ZCOPY:
        costs.send = costs.receive = UCT_XRCINLINE_SHM_COPY_OVERHEAD;
        costs.bandwidth            = UCT_XRCINLINE_SHM_COPY_BANDWIDTH;
        break;
    default:
        break;
    }
    return costs;
}

static ucs_status_t uct_xrcinline_shm_iface_flush(uct_iface_h tl_iface,
                                                  unsigned flags UCS_V_UNUSED,
                                                  uct_completion_t *comp)
{
    uct_xrcinline_shm_iface_t *iface = uct_xrcinline_shm_iface(tl_iface);
    int is_busy = !ucs_arbiter_is_empty(&iface->super.arbiter);
    uct_xrcinline_shm_peer_t *peer;

    if (comp != NULL) {
        return UCS_ERR_UNSUPPORTED;
    }

    ucs_list_for_each(peer, &iface->peers.tx.busy_peers, busy_list) {
        is_busy |= uct_xrcinline_shm_inflight_has(peer, NULL);
    }
    if (is_busy) {
        UCT_TL_IFACE_STAT_FLUSH_WAIT(&iface->super.super);
        return UCS_INPROGRESS;
    }

    ucs_memory_cpu_store_fence();
    UCT_TL_IFACE_STAT_FLUSH(&iface->super.super);
    return UCS_OK;
}

static ucs_status_t
uct_xrcinline_shm_iface_fence(uct_iface_h tl_iface, unsigned flags)
{
    uct_xrcinline_shm_peer_t *peer;

    ucs_list_for_each(peer,
                      &uct_xrcinline_shm_iface(tl_iface)->peers.tx.busy_peers,
                      busy_list) {
        uct_xrcinline_shm_peer_fence(peer);
    }

    ucs_memory_cpu_fence();
    return uct_base_iface_fence(tl_iface, flags);
}

static UCS_CLASS_DECLARE_DELETE_FUNC(uct_xrcinline_shm_iface_t, uct_iface_t);

static uct_iface_ops_t uct_xrcinline_shm_iface_ops = {
    .ep_am_short            = uct_xrcinline_shm_ep_am_short,
    .ep_am_short_iov        = uct_xrcinline_shm_ep_am_short_iov,
    .ep_am_bcopy            = uct_xrcinline_shm_ep_am_bcopy,
    .ep_am_zcopy            = uct_xrcinline_shm_ep_am_zcopy,
    .ep_put_short           = uct_xrcinline_shm_ep_put_short,
    .ep_put_bcopy           = uct_xrcinline_shm_ep_put_bcopy,
    .ep_put_zcopy           = uct_xrcinline_shm_ep_put_zcopy,
    .ep_get_short           = uct_xrcinline_shm_ep_get_short,
    .ep_get_bcopy           = uct_xrcinline_shm_ep_get_bcopy,
    .ep_get_zcopy           = uct_xrcinline_shm_ep_get_zcopy,
    .ep_atomic32_post       = uct_xrcinline_shm_ep_atomic32_post,
    .ep_atomic32_fetch      = uct_xrcinline_shm_ep_atomic32_fetch,
    .ep_atomic_cswap32      = uct_xrcinline_shm_ep_atomic_cswap32,
    .ep_atomic64_post       = uct_xrcinline_shm_ep_atomic64_post,
    .ep_atomic64_fetch      = uct_xrcinline_shm_ep_atomic64_fetch,
    .ep_atomic_cswap64      = uct_xrcinline_shm_ep_atomic_cswap64,
    .ep_pending_add         = uct_xrcinline_shm_ep_pending_add,
    .ep_pending_purge       = uct_xrcinline_ep_pending_purge,
    .ep_flush               = uct_xrcinline_shm_ep_flush,
    .ep_fence               = uct_xrcinline_shm_ep_fence,
    .ep_check               = uct_xrcinline_shm_ep_check,
    .ep_create              = uct_xrcinline_shm_ep_create,
    .ep_destroy             = uct_xrcinline_shm_ep_destroy,
    .iface_flush            = uct_xrcinline_shm_iface_flush,
    .iface_fence            = uct_xrcinline_shm_iface_fence,
    .iface_progress_enable  = uct_base_iface_progress_enable,
    .iface_progress_disable = uct_base_iface_progress_disable,
    .iface_progress         = uct_xrcinline_shm_iface_progress,
    .iface_event_fd_get     = uct_xrcinline_iface_event_fd_get,
    .iface_event_arm        = uct_xrcinline_iface_event_arm,
    .iface_close = UCS_CLASS_DELETE_FUNC_NAME(uct_xrcinline_shm_iface_t),
    .iface_query = uct_xrcinline_shm_iface_query,
    .iface_get_device_address = uct_xrcinline_shm_get_device_address,
    .iface_get_address        = uct_xrcinline_shm_get_iface_address,
    .iface_is_reachable       = uct_xrcinline_iface_is_reachable
};

static const uct_xrcinline_device_t uct_xrcinline_shm_device = {
    .ops             = &uct_xrcinline_shm_iface_ops,
    .device          = UCT_XRCINLINE_SHM_DEVICE,
    .mode            = "shm",
    .ep_is_ready     = uct_xrcinline_shm_ep_is_ready,
    .ep_leads_to     = uct_xrcinline_shm_ep_leads_to,
    .why_unreachable = uct_xrcinline_shm_why_unreachable,
    .event_arm       = uct_xrcinline_shm_iface_event_arm,
    .estimate        = uct_xrcinline_shm_estimate
};

/* Runs in UCX's async thread, and reads only what never changes. */
static void
uct_xrcinline_shm_iface_on_request(int                   fd UCS_V_UNUSED,
                                   ucs_event_set_types_t events UCS_V_UNUSED,
                                   void                 *iface)
{
    uct_xrcinline_shm_recv_serve_attach(iface);
}

static ucs_status_t uct_xrcinline_shm_iface_open_socket(xi_socket_t *sock)
{
    int ret = xi_socket_open(sock);

    if ((ret == 0) && ((ret = xi_socket_open_wakeup(sock)) != 0)) {
        xi_socket_close(sock);
    }
    if (ret != 0) {
        ucs_error("xrcinline: cannot open a Unix socket: %s; check 'ulimit "
                  "-n', the sandbox's rules and UCX_XRCINLINE_SHM_DIR",
                  strerror(-ret));
        return UCS_ERR_IO_ERROR;
    }
    return UCS_OK;
}

static void
uct_xrcinline_shm_iface_init_access(uct_xrcinline_shm_iface_t *iface,
                                    uct_xrcinline_copy_t       setting)
{
    uct_xrcinline_caps_t   *caps = &iface->super.caps;
    uct_xrcinline_shm_md_t *md   = uct_xrcinline_shm_iface_md(iface);
    uct_xrcinline_shm_tx_t  tx   = {
           .quota             = SIZE_MAX,
           .duplexes          = &iface->duplexes,
           .is_under_valgrind = md->is_under_valgrind,
           .policies          = { .setting = setting },
           .initiator = { .failure_level = iface->super.super.config.failure_level,
                          .exports       = &md->exports,
                          .counters      = &iface->super.counters },
           .iface     = &iface->super,
           .socket    = &iface->socket
    };

    caps->max_zcopy   = SIZE_MAX;
    caps->max_put_iov = caps->max_get_iov = UCT_XRCINLINE_SHM_MAX_IOV;
    caps->max_cpu_copy                    = UCT_XRCINLINE_SHM_MAX_COPY;

    uct_xrcinline_shm_peers_init(&iface->peers, &tx);
    uct_xrcinline_shm_clients_init(&iface->clients, &iface->peers,
                                   &md->regions);
    if (setting != UCT_XRCINLINE_COPY_SERVED) {
        xi_process_allow_copies();
    }
}

static UCS_CLASS_INIT_FUNC(uct_xrcinline_shm_iface_t, uct_md_h md,
                           uct_worker_h              worker,
                           const uct_iface_params_t *params,
                           const uct_iface_config_t *tl_config)
{
    const uct_xrcinline_iface_config_t *config =
            ucs_derived_of(tl_config, uct_xrcinline_iface_config_t);
    size_t request = uct_xrcinline_caps_inline_request(
            config->max_inline, UCT_XRCINLINE_SHM_AUTO_INLINE);
    ucs_status_t status;

    UCS_CLASS_CALL_SUPER_INIT(uct_xrcinline_iface_t, &uct_xrcinline_shm_device,
                              md, worker, params, config);

    uct_xrcinline_shm_iface_init_access(self, config->shm.copy);
    uct_xrcinline_iface_set_grant(&self->super, xi_txq_inline_grant(request),
                                  UCT_XRCINLINE_SHM_MAX_AM_IOV);

    status = uct_xrcinline_shm_iface_open_socket(&self->socket);
    if (status != UCS_OK) {
        return status;
    }

    status = uct_xrcinline_shm_recv_init(self, params, config);
    if (status != UCS_OK) {
        goto err_close_socket;
    }

    status = uct_xrcinline_shm_events_init(self);
    if (status != UCS_OK) {
        goto err_destroy_queue;
    }

    status = uct_xrcinline_async_watch(
            self->socket.listen_fd, uct_xrcinline_shm_iface_on_request, self);
    if (status != UCS_OK) {
        goto err_destroy_queue;
    }

    self->super.vfs_info = (uct_xrcinline_vfs_info_t){
        .mode_reason  = "peers on this node share memory",
        .inline_asked = request,
        .base_bytes   = self->rxq.segment.size
    };
    self->peers.tx.policies.doorbell = self->rxq.layout.doorbell;
    self->peers.tx.initiator.command = (xi_command_t){
        .socket = self->socket.addr, .pid = getpid(), .queue_fd = self->rxq.fd
    };
    self->share_quota = 0;
    xi_duplexes_init(&self->duplexes, &self->rxq.layout, &self->socket);
    uct_xrcinline_shm_timers_init(self);
    self->owes_wakeup     = 0;
    self->saw_unreachable = 0;
    self->system_id =
            ucs_get_system_id() ^
            ucs_crc32(0, config->shm.group, strlen(config->shm.group));
    uct_xrcinline_neighbours_join(&self->neighbours, self->super.super.worker,
                                  uct_xrcinline_shm_addr_neighbours(self));
    return UCS_OK;

err_destroy_queue:
    xi_rxq_destroy(&self->rxq);
err_close_socket:
    xi_socket_close(&self->socket);
    return status;
}

/* The pages of its segment that have been used */
static size_t
uct_xrcinline_shm_iface_resident(const uct_xrcinline_shm_iface_t *iface)
{
    struct stat info;

    return (fstat(iface->rxq.fd, &info) == 0) ?
                   ((size_t)info.st_blocks * S_BLKSIZE) :
                   0;
}

static UCS_CLASS_CLEANUP_FUNC(uct_xrcinline_shm_iface_t)
{
    uct_xrcinline_neighbours_leave(&self->neighbours);
    uct_xrcinline_shm_regions_forget(&uct_xrcinline_shm_iface_md(self)->regions,
                                     &self->events.sleeper);

    self->super.counters.shm_bytes = uct_xrcinline_shm_iface_resident(self);

    /* The endpoints go first: a closed socket lets others take back our FIFOs.
     */
    uct_xrcinline_iface_shut_down(&self->super);
    uct_xrcinline_shm_clients_cleanup(&self->clients);
    uct_xrcinline_table_cleanup(&self->peers.by_id);
    xi_duplexes_cleanup(&self->duplexes);
    if (!xi_socket_is_inherited(&self->socket)) {
        xi_rxq_close(&self->rxq);
    }

    uct_xrcinline_async_unwatch(self->socket.listen_fd);
    xi_socket_close(&self->socket);
    xi_rxq_destroy(&self->rxq);
}

UCS_CLASS_DEFINE(uct_xrcinline_shm_iface_t, uct_xrcinline_iface_t);
UCS_CLASS_DEFINE_NEW_FUNC(uct_xrcinline_shm_iface_t, uct_iface_t, uct_md_h,
                          uct_worker_h, const uct_iface_params_t *,
                          const uct_iface_config_t *);
static UCS_CLASS_DEFINE_DELETE_FUNC(uct_xrcinline_shm_iface_t, uct_iface_t);
