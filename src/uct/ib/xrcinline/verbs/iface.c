/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening and closing an interface. */

#include "config.h"

#include "ops.h"

#include "addr.h"
#include "ep.h"
#include "event.h"
#include "progress.h"
#include "setup.h"

#include <ucs/sys/sys.h>
#include <ucs/time/time.h>
#include <uct/ib/xrcinline/base/async.h>
#include <uct/ib/xrcinline/verbs/conn/accept.h>

/* Costs on the scale of UCX's rc_verbs: of a send, and of each further QP in
 * the adapter's cache */
#define UCT_XRCINLINE_VERBS_OVERHEAD       75e-9
#define UCT_XRCINLINE_VERBS_LATENCY_PER_QP 1e-9

#define UCT_XRCINLINE_VERBS_COMPLETION_OVERHEAD 20e-9

#define UCT_XRCINLINE_VERBS_LINGER_NAP_USEC 100

/* A packet that is lost would be repeated only after seconds. */
#define UCT_XRCINLINE_VERBS_MAX_LEAVE_SEC 1

static ucs_status_t
uct_xrcinline_verbs_iface_query(uct_iface_h tl_iface, uct_iface_attr_t *attr)
{
    uct_xrcinline_verbs_iface_t *iface = uct_xrcinline_verbs_iface(tl_iface);
    int shares_qps = (iface->domain != NULL) && !iface->sender.isolate_peers;

    uct_xrcinline_iface_query(&iface->super, attr);
    attr->iface_addr_len = sizeof(uct_xrcinline_verbs_iface_addr_t);

    attr->cap.flags |= UCT_IFACE_FLAG_ERRHANDLE_PEER_FAILURE |
                       UCT_XRCINLINE_IFACE_FLAGS_NETWORK;
    attr->latency = ucs_linear_func_make(
            uct_xrcinline_verbs_port_latency(iface->port),
            shares_qps ? 0 : UCT_XRCINLINE_VERBS_LATENCY_PER_QP);
    attr->overhead         = UCT_XRCINLINE_VERBS_OVERHEAD;
    attr->bandwidth.shared = uct_xrcinline_verbs_port_bandwidth(iface->port);
    return UCS_OK;
}

/* Only a message needs the peer's CPU, and all but inline data a completion. */
static uct_xrcinline_costs_t
uct_xrcinline_verbs_estimate(uct_ep_operation_t operation)
{
    int is_short = (operation == UCT_EP_OP_AM_SHORT) ||
                   (operation == UCT_EP_OP_PUT_SHORT);
    int is_message = (operation == UCT_EP_OP_AM_SHORT) ||
                     (operation == UCT_EP_OP_AM_BCOPY) ||
                     (operation == UCT_EP_OP_AM_ZCOPY);

    return (uct_xrcinline_costs_t){
        .send       = UCT_XRCINLINE_VERBS_OVERHEAD,
        .completion = is_short ? 0 : UCT_XRCINLINE_VERBS_COMPLETION_OVERHEAD,
        .receive    = is_message ? UCT_XRCINLINE_VERBS_OVERHEAD : 0
    };
}

static ucs_status_t uct_xrcinline_verbs_iface_flush(uct_iface_h tl_iface,
                                                    unsigned flags UCS_V_UNUSED,
                                                    uct_completion_t *comp)
{
    uct_xrcinline_verbs_iface_t *iface = uct_xrcinline_verbs_iface(tl_iface);

    if (comp != NULL) {
        return UCS_ERR_UNSUPPORTED;
    }

    if (uct_xrcinline_verbs_sender_flush(&iface->sender) ||
        !ucs_arbiter_is_empty(&iface->super.arbiter) ||
        (iface->super.num_unreported > 0)) {
        UCT_TL_IFACE_STAT_FLUSH_WAIT(&iface->super.super);
        return UCS_INPROGRESS;
    }

    UCT_TL_IFACE_STAT_FLUSH(&iface->super.super);
    return UCS_OK;
}

static ucs_status_t uct_xrcinline_verbs_iface_fence(uct_iface_h tl_iface,
                                                    unsigned flags UCS_V_UNUSED)
{
    uct_xrcinline_verbs_iface_t *iface = uct_xrcinline_verbs_iface(tl_iface);

    uct_xrcinline_verbs_tx_fence(&iface->sender.tx);
    UCT_TL_IFACE_STAT_FENCE(&iface->super.super);
    return UCS_OK;
}

static UCS_CLASS_DECLARE_DELETE_FUNC(uct_xrcinline_verbs_iface_t, uct_iface_t);

static uct_iface_ops_t uct_xrcinline_verbs_iface_ops = {
    .ep_am_short       = uct_xrcinline_verbs_ep_am_short,
    .ep_am_short_iov   = uct_xrcinline_verbs_ep_am_short_iov,
    .ep_am_bcopy       = uct_xrcinline_verbs_ep_am_bcopy,
    .ep_am_zcopy       = uct_xrcinline_verbs_ep_am_zcopy,
    .ep_put_short      = uct_xrcinline_verbs_ep_put_short,
    .ep_put_bcopy      = uct_xrcinline_verbs_ep_put_bcopy,
    .ep_put_zcopy      = uct_xrcinline_verbs_ep_put_zcopy,
    .ep_get_bcopy      = uct_xrcinline_verbs_ep_get_bcopy,
    .ep_get_zcopy      = uct_xrcinline_verbs_ep_get_zcopy,
    .ep_atomic64_post  = uct_xrcinline_verbs_ep_atomic64_post,
    .ep_atomic64_fetch = uct_xrcinline_verbs_ep_atomic64_fetch,
    .ep_atomic_cswap64 = uct_xrcinline_verbs_ep_atomic_cswap64,
    .ep_pending_add    = uct_xrcinline_ep_pending_add,
    .ep_pending_purge  = uct_xrcinline_ep_pending_purge,
    .ep_flush          = uct_xrcinline_verbs_ep_flush,
    .ep_fence          = uct_xrcinline_verbs_ep_fence,
    .ep_check          = uct_xrcinline_verbs_ep_check,
    .ep_create         = UCS_CLASS_NEW_FUNC_NAME(uct_xrcinline_verbs_ep_t),
    .ep_destroy        = UCS_CLASS_DELETE_FUNC_NAME(uct_xrcinline_verbs_ep_t),
    .iface_flush       = uct_xrcinline_verbs_iface_flush,
    .iface_fence       = uct_xrcinline_verbs_iface_fence,
    .iface_progress_enable  = uct_base_iface_progress_enable,
    .iface_progress_disable = uct_base_iface_progress_disable,
    .iface_progress         = uct_xrcinline_verbs_iface_progress,
    .iface_event_fd_get     = uct_xrcinline_iface_event_fd_get,
    .iface_event_arm        = uct_xrcinline_iface_event_arm,
    .iface_close = UCS_CLASS_DELETE_FUNC_NAME(uct_xrcinline_verbs_iface_t),
    .iface_query = uct_xrcinline_verbs_iface_query,
    .iface_get_device_address = uct_xrcinline_verbs_get_device_address,
    .iface_get_address        = uct_xrcinline_verbs_get_iface_address,
    .iface_is_reachable       = uct_xrcinline_iface_is_reachable
};

static void uct_xrcinline_verbs_iface_fail(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_iface_t *iface =
            ucs_container_of(task, uct_xrcinline_verbs_iface_t, fail);

    if (iface->failure == UCS_OK) {
        ucs_error("xrcinline: %s has failed, and receives no more: look for "
                  "the driver's reason in 'dmesg'",
                  iface->port->name);
        iface->failure = UCS_ERR_IO_ERROR;
        uct_xrcinline_verbs_sender_abort(&iface->sender, iface->failure,
                                         "our device has failed: see 'dmesg'");
    }
}

static void uct_xrcinline_verbs_iface_on_device_event(
        uct_xrcinline_verbs_watcher_t *watcher, enum ibv_event_type event,
        uint32_t qp_num)
{
    uct_xrcinline_verbs_iface_t *iface =
            ucs_container_of(watcher, uct_xrcinline_verbs_iface_t, watcher);

    if ((event == IBV_EVENT_DEVICE_FATAL) || (event == IBV_EVENT_CQ_ERR) ||
        (event == IBV_EVENT_SRQ_ERR)) {
        uct_xrcinline_verbs_inbox_post(&iface->inbox, &iface->fail);
    } else if (event == IBV_EVENT_QP_LAST_WQE_REACHED) {
        uct_xrcinline_verbs_inbox_lock(&iface->inbox);
        uct_xrcinline_verbs_recv_qps_on_drained(&iface->receiver.links.qps,
                                                qp_num);
        uct_xrcinline_verbs_inbox_unlock(&iface->inbox);
    }
}

static void uct_xrcinline_verbs_iface_on_request(
        uct_xrcinline_verbs_conn_t           *listener,
        const uct_xrcinline_verbs_cm_event_t *event)
{
    uct_xrcinline_verbs_iface_t *iface = ucs_container_of(
            listener, uct_xrcinline_verbs_iface_t, cm.listener);

    if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
        uct_xrcinline_verbs_receiver_accept(&iface->receiver, event);
    }
}

static void uct_xrcinline_verbs_iface_on_tick(uct_xrcinline_verbs_tick_t *tick)
{
    uct_xrcinline_verbs_iface_t *iface =
            ucs_container_of(tick, uct_xrcinline_verbs_iface_t, tick);

    uct_xrcinline_verbs_inbox_lock(&iface->inbox);
    uct_xrcinline_verbs_receiver_answer_doorbells(&iface->receiver);
    uct_xrcinline_verbs_recv_qps_tick(&iface->receiver.links.qps);
    uct_xrcinline_verbs_keepalive_tick(&iface->receiver.keepalive);
    uct_xrcinline_verbs_sender_tick(&iface->sender);
    uct_xrcinline_verbs_connects_admit(&iface->cm);
    uct_xrcinline_verbs_inbox_unlock(&iface->inbox);
}

/* As in UCX's own transports, the open mode vouches for the device's name. */
static const uct_xrcinline_verbs_port_t *
uct_xrcinline_verbs_iface_find_port(const uct_xrcinline_verbs_md_t *md,
                                    const uct_iface_params_t       *params)
{
    const char *name = (UCT_IFACE_PARAM_VALUE(params, open_mode, OPEN_MODE, 0) &
                        UCT_IFACE_OPEN_MODE_DEVICE) ?
                               params->mode.device.dev_name :
                               "";
    unsigned    i;

    for (i = 0; i < md->num_ports; ++i) {
        if (strcmp(md->ports[i].name, name) == 0) {
            return &md->ports[i];
        }
    }

    ucs_error("xrcinline: %s has no usable port '%s': 'UCX_LOG_LEVEL=diag "
              "ucx_info -d' says why",
              md->device.name, name);
    return NULL;
}

/* Frees as much as was set up. Needs all peers gone. */
static void
uct_xrcinline_verbs_iface_release(uct_xrcinline_verbs_iface_t *iface)
{
    uct_xrcinline_verbs_tick_stop(&iface->tick);
    uct_xrcinline_verbs_cm_stop(&iface->cm);
    uct_xrcinline_verbs_connects_cleanup(&iface->cm);
    uct_xrcinline_verbs_receiver_cleanup(&iface->receiver);
    uct_xrcinline_verbs_sender_cleanup(&iface->sender);
    uct_xrcinline_verbs_cm_cleanup(&iface->cm);
    uct_xrcinline_verbs_events_cleanup(iface);
    uct_xrcinline_verbs_inbox_cleanup(&iface->inbox);
}

static ucs_status_t
uct_xrcinline_verbs_iface_start(uct_xrcinline_verbs_iface_t *iface)
{
    uct_iface_attr_t attr;
    ucs_status_t     status;

    uct_xrcinline_iface_query(&iface->super, &attr);
    iface->max_put_short = attr.cap.put.max_short;
    if (iface->receiver.rx.srq != NULL) {
        uct_xrcinline_gauge_up(&iface->super.counters.srqs);
    }

    iface->cm.listener.handle = uct_xrcinline_verbs_iface_on_request;
    iface->tick.run           = uct_xrcinline_verbs_iface_on_tick;

    status = uct_xrcinline_verbs_cm_start(&iface->cm);
    return (status == UCS_OK) ? uct_xrcinline_verbs_tick_start(&iface->tick) :
                                status;
}

static UCS_CLASS_INIT_FUNC(uct_xrcinline_verbs_iface_t, uct_md_h tl_md,
                           uct_worker_h              worker,
                           const uct_iface_params_t *params,
                           const uct_iface_config_t *tl_config)
{
    const uct_xrcinline_iface_config_t *config =
            ucs_derived_of(tl_config, uct_xrcinline_iface_config_t);
    uct_xrcinline_verbs_md_t         *md = uct_xrcinline_verbs_md(tl_md);
    const uct_xrcinline_verbs_port_t *port =
            uct_xrcinline_verbs_iface_find_port(md, params);
    uct_xrcinline_device_t device = {
        .ops             = &uct_xrcinline_verbs_iface_ops,
        .mode            = "rc",
        .ep_is_ready     = uct_xrcinline_verbs_ep_is_ready,
        .ep_leads_to     = uct_xrcinline_verbs_ep_leads_to,
        .why_unreachable = uct_xrcinline_verbs_why_unreachable,
        .event_arm       = uct_xrcinline_verbs_iface_event_arm,
        .estimate        = uct_xrcinline_verbs_estimate
    };
    ucs_status_t status;

    if (port == NULL) {
        return UCS_ERR_NO_DEVICE;
    }

    if (!uct_xrcinline_async_has_thread()) {
        ucs_error("xrcinline: %s cannot be opened in a child of fork() whose "
                  "parent was using UCX, since that has no async thread to "
                  "connect in: fork first, or call exec",
                  port->name);
        return UCS_ERR_UNSUPPORTED;
    }

    memset(self, 0, sizeof(*self));
    device.device = port->name;
    UCS_CLASS_CALL_SUPER_INIT(uct_xrcinline_iface_t, &device, tl_md, worker,
                              params, config);

    self->device         = &md->device;
    self->port           = port;
    self->cm.device      = self->device;
    self->cm.port        = port;
    self->cm.inbox       = &self->inbox;
    self->fail.run       = uct_xrcinline_verbs_iface_fail;
    self->watcher.notify = uct_xrcinline_verbs_iface_on_device_event;
    uct_xrcinline_verbs_sender_init(&self->sender, &self->super, &self->cm);
    uct_xrcinline_verbs_receiver_init(&self->receiver, &self->cm, port->name);

    status = uct_xrcinline_verbs_inbox_init(&self->inbox, self->device);
    if (status != UCS_OK) {
        return status;
    }

    status = uct_xrcinline_verbs_iface_set_up(self, md, params, config);
    if (status == UCS_OK) {
        status = uct_xrcinline_verbs_iface_start(self);
    }
    if (status != UCS_OK) {
        uct_xrcinline_verbs_iface_release(self);
        return status;
    }

    uct_xrcinline_verbs_device_watch(self->device, &self->watcher);
    return UCS_OK;
}

/* Let our last sends complete. Those who send to us are not asked to stop: a
 * request that finds us gone fails only its own peer. */
static void uct_xrcinline_verbs_iface_linger(uct_xrcinline_verbs_iface_t *iface)
{
    ucs_time_t  deadline = ucs_get_time() + iface->super.linger;
    uct_iface_h tl_iface = &iface->super.super.super;
    unsigned    id;

    for (id = 0; id < UCT_AM_ID_MAX; ++id) {
        uct_iface_set_am_handler(tl_iface, id, UCT_XRCINLINE_SUCCESS, NULL, 0);
    }

    uct_xrcinline_verbs_inbox_lock(&iface->inbox);
    iface->receiver.links.is_closing = 1;
    uct_xrcinline_verbs_inbox_unlock(&iface->inbox);

    while (!ucs_list_is_empty(&iface->sender.all) &&
           (iface->failure == UCS_OK) && (ucs_get_time() < deadline)) {
        if (uct_xrcinline_verbs_iface_progress(tl_iface) == 0) {
            usleep(UCT_XRCINLINE_VERBS_LINGER_NAP_USEC);
        }
    }

    uct_xrcinline_verbs_sender_abort(&iface->sender, UCS_ERR_CANCELED,
                                     "our interface has closed");
    while (!ucs_list_is_empty(&iface->sender.all)) {
        uct_xrcinline_verbs_iface_progress(tl_iface);
    }
}

/* Needs the async thread, and no call by any application. */
static void
uct_xrcinline_verbs_iface_take_leave(uct_xrcinline_verbs_iface_t *iface)
{
    ucs_time_t deadline =
            ucs_get_time() +
            ucs_min(iface->super.linger,
                    ucs_time_from_sec(UCT_XRCINLINE_VERBS_MAX_LEAVE_SEC));
    int is_waiting = (iface->failure == UCS_OK);

    while (is_waiting && (ucs_get_time() < deadline)) {
        uct_xrcinline_verbs_inbox_lock(&iface->inbox);
        is_waiting = uct_xrcinline_verbs_recv_qps_take_leave(
                &iface->receiver.links.qps);
        uct_xrcinline_verbs_inbox_unlock(&iface->inbox);
        if (is_waiting) {
            usleep(UCT_XRCINLINE_VERBS_LINGER_NAP_USEC);
        }
    }
}

static UCS_CLASS_CLEANUP_FUNC(uct_xrcinline_verbs_iface_t)
{
    uct_xrcinline_iface_shut_down(&self->super);
    uct_xrcinline_verbs_iface_linger(self);
    uct_xrcinline_verbs_iface_take_leave(self);
    uct_xrcinline_verbs_device_unwatch(self->device, &self->watcher);
    uct_xrcinline_verbs_iface_release(self);
}

UCS_CLASS_DEFINE(uct_xrcinline_verbs_iface_t, uct_xrcinline_iface_t);
UCS_CLASS_DEFINE_NEW_FUNC(uct_xrcinline_verbs_iface_t, uct_iface_t, uct_md_h,
                          uct_worker_h, const uct_iface_params_t *,
                          const uct_iface_config_t *);
static UCS_CLASS_DEFINE_DELETE_FUNC(uct_xrcinline_verbs_iface_t, uct_iface_t);
