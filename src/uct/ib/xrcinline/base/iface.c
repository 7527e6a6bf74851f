/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "iface.h"

#include "ep.h"
#include "md.h"

#include <ucs/sys/math.h>
#include <ucs/time/time.h>

UCS_CLASS_INIT_FUNC(uct_xrcinline_iface_t, const uct_xrcinline_device_t *device,
                    uct_md_h md, uct_worker_h worker,
                    const uct_iface_params_t           *params,
                    const uct_xrcinline_iface_config_t *config)
{
    uint32_t                      seg_size, max_poll, linger;
    const uct_xrcinline_setting_t settings[] = {
        /* The default leaves room for UCP's headers beside 8 KiB of data. */
        { "SEG_SIZE", config->seg_size, &seg_size, 256, 8256,
          .max = UCS_MBYTE },
        { "MAX_POLL", config->max_poll, &max_poll, 1, 16, .max = 4096 },
        { "LINGER", config->linger, &linger, 0, 1000000, UCT_XRCINLINE_MAX_USEC,
          UCT_XRCINLINE_SETTING_TIME },
        { .name = NULL }
    };
    ucs_status_t status;

    UCS_CLASS_CALL_SUPER_INIT(
            uct_base_iface_t, device->ops, &uct_xrcinline_compat_iface_ops, md,
            worker, params,
            &config->super UCS_STATS_ARG(
                    UCT_IFACE_PARAM_VALUE(params, stats_root, STATS_ROOT, NULL))
                     UCS_STATS_ARG(UCT_XRCINLINE_NAME));

    status = uct_xrcinline_settings_resolve(settings);
    if (status != UCS_OK) {
        return status;
    }

    memset(&self->arbiter, 0,
           sizeof(*self) - ucs_offsetof(uct_xrcinline_iface_t, arbiter));
    ucs_arbiter_init(&self->arbiter);
    ucs_list_head_init(&self->eps);
    self->linger           = ucs_time_from_usec(linger);
    self->max_poll         = max_poll;
    self->caps.bounce_size = seg_size;
    self->device           = *device;
    self->report           = config->report;
    return UCS_OK;
}

static UCS_CLASS_CLEANUP_FUNC(uct_xrcinline_iface_t)
{
    uct_xrcinline_wakeup_cleanup(&self->wakeup);
    ucs_arbiter_cleanup(&self->arbiter);
}

UCS_CLASS_DEFINE(uct_xrcinline_iface_t, uct_base_iface_t);

void uct_xrcinline_iface_set_grant(uct_xrcinline_iface_t *iface,
                                   size_t max_inline, size_t max_iov)
{
    uct_iface_attr_t attr;

    iface->caps.max_inline = max_inline;
    iface->caps.max_iov    = max_iov;
    uct_xrcinline_iface_query(iface, &attr);
    iface->max_am_short = attr.cap.am.max_short;
}

const char *uct_xrcinline_iface_compare_seg_size(uct_xrcinline_iface_t *iface,
                                                 uint32_t peer_seg_size)
{
    if (peer_seg_size == iface->caps.bounce_size) {
        return NULL;
    }

    if (!iface->saw_other_seg_size) {
        iface->saw_other_seg_size = 1;
        ucs_warn("xrcinline: %s cannot reach a peer whose bounce buffers do "
                 "not have %zu bytes, as ours do: give every process the same "
                 "UCX_XRCINLINE_SEG_SIZE",
                 iface->device.device, iface->caps.bounce_size);
    }
    return "it has another UCX_XRCINLINE_SEG_SIZE: give every process the same";
}

ucs_status_t
uct_xrcinline_iface_check_seg_size(const uct_xrcinline_iface_t *iface,
                                   uint32_t                     peer_seg_size)
{
    if (peer_seg_size < iface->caps.bounce_size) {
        ucs_error("xrcinline: the peer's bounce buffers do not have %zu bytes, "
                  "as ours do: give every process the same "
                  "UCX_XRCINLINE_SEG_SIZE",
                  iface->caps.bounce_size);
        return UCS_ERR_INVALID_PARAM;
    }
    return UCS_OK;
}

void uct_xrcinline_iface_query(uct_xrcinline_iface_t *iface,
                               uct_iface_attr_t      *attr)
{
    uct_base_iface_query(&iface->super, attr);
    attr->cap.flags = UCT_IFACE_FLAG_CONNECT_TO_IFACE | UCT_IFACE_FLAG_PENDING |
                      UCT_IFACE_FLAG_CB_SYNC | UCT_IFACE_FLAG_EP_CHECK;
    attr->cap.event_flags = UCT_IFACE_FLAG_EVENT_SEND_COMP |
                            UCT_IFACE_FLAG_EVENT_RECV | UCT_IFACE_FLAG_EVENT_FD;
    attr->device_addr_len = UCT_XRCINLINE_ADDR_DEVICE_SIZE;
    uct_xrcinline_caps_to_attr(&iface->caps, attr);
}

ucs_status_t
uct_xrcinline_iface_estimate_perf(uct_iface_h tl_iface, uct_perf_attr_t *attr)
{
    ucs_status_t          status = uct_base_iface_estimate_perf(tl_iface, attr);
    uct_xrcinline_costs_t costs;

    if ((status != UCS_OK) ||
        !(attr->field_mask & UCT_PERF_ATTR_FIELD_OPERATION)) {
        return status;
    }

    costs = ucs_derived_of(tl_iface, uct_xrcinline_iface_t)
                    ->device.estimate(attr->operation);
    if (attr->field_mask & UCT_PERF_ATTR_FIELD_SEND_PRE_OVERHEAD) {
        attr->send_pre_overhead = costs.send;
    }
    if (attr->field_mask & UCT_PERF_ATTR_FIELD_SEND_POST_OVERHEAD) {
        attr->send_post_overhead = costs.completion;
    }
    if (attr->field_mask & UCT_PERF_ATTR_FIELD_RECV_OVERHEAD) {
        attr->recv_overhead = costs.receive;
    }
    if (costs.bandwidth > 0) {
        if (attr->field_mask & UCT_PERF_ATTR_FIELD_BANDWIDTH) {
            attr->bandwidth =
                    (uct_ppn_bandwidth_t){ .dedicated = costs.bandwidth };
        }
        uct_xrcinline_compat_set_path_bandwidth(attr, costs.bandwidth);
    }
    return UCS_OK;
}

int uct_xrcinline_iface_is_reachable(uct_iface_h              tl_iface,
                                     const uct_device_addr_t *device,
                                     const uct_iface_addr_t  *address)
{
    uct_xrcinline_iface_t *iface =
            ucs_derived_of(tl_iface, uct_xrcinline_iface_t);

    return iface->device.why_unreachable(iface, device, address) == NULL;
}

int uct_xrcinline_iface_has_device_address(uct_xrcinline_iface_t   *iface,
                                           const uct_device_addr_t *device)
{
    char ours[UCT_XRCINLINE_ADDR_DEVICE_SIZE];

    return !uct_xrcinline_addr_is_from_rdmacm(device) &&
           (uct_iface_get_device_address(&iface->super.super,
                                         (uct_device_addr_t *)ours) ==
            UCS_OK) &&
           (memcmp(ours, device, sizeof(ours)) == 0);
}

ucs_status_t uct_xrcinline_iface_event_fd_get(uct_iface_h tl_iface, int *fd_p)
{
    *fd_p = ucs_derived_of(tl_iface, uct_xrcinline_iface_t)->wakeup.epoll_fd;
    return UCS_OK;
}

/*
 * UCP calls no progress on an interface that it has not used yet, and stops
 * watching its descriptor when arming is busy. If its user then sleeps, nothing
 * would wake it. So such an interface arms, and has an event at once.
 */
ucs_status_t
uct_xrcinline_iface_event_arm(uct_iface_h tl_iface, unsigned events)
{
    uct_xrcinline_iface_t *iface =
            ucs_derived_of(tl_iface, uct_xrcinline_iface_t);
    ucs_status_t status = iface->device.event_arm(tl_iface, events);

    if ((status == UCS_ERR_BUSY) && (iface->super.progress_flags == 0)) {
        uct_xrcinline_wakeup_now(&iface->wakeup);
        return UCS_OK;
    }
    return status;
}

void uct_xrcinline_iface_shut_down(uct_xrcinline_iface_t *iface)
{
    uct_xrcinline_ep_t *ep, *next;

    uct_base_iface_progress_disable(&iface->super.super,
                                    UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);

    ucs_list_for_each_safe(ep, next, &iface->eps, list) {
        ucs_debug("xrcinline: ep %p was not destroyed", ep);
        uct_ep_destroy(&ep->super.super);
    }

    if (iface->report) {
        uct_xrcinline_report(iface->device.device, iface->device.mode,
                             iface->caps.max_inline, &iface->counters);
    }
}
