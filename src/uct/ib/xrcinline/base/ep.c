/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "ep.h"

#include <ucs/sys/string.h>

/* Pending requests that one progress call runs */
#define UCT_XRCINLINE_MAX_DISPATCH 1024

UCS_CLASS_INIT_FUNC(uct_xrcinline_ep_t, uct_xrcinline_iface_t *iface)
{
    ucs_status_t status = UCS_OK;

    UCS_CLASS_CALL_SUPER_INIT(uct_base_ep_t, &iface->super);

    self->sq               = NULL;
    self->failure_reported = 0;
    self->failure_cb_id    = UCS_CALLBACKQ_ID_NULL;
    ucs_arbiter_group_init(&self->pending);

    uct_xrcinline_iface_lock(iface);
    if (iface->counters.endpoints.now < iface->super.config.max_num_eps) {
        ucs_list_add_tail(&iface->eps, &self->list);
        uct_xrcinline_gauge_up(&iface->counters.endpoints);
    } else {
        ucs_error("xrcinline: the interface already has %u endpoints: raise "
                  "UCX_XRCINLINE_MAX_NUM_EPS",
                  iface->counters.endpoints.now);
        status = UCS_ERR_EXCEEDS_LIMIT;
    }
    uct_xrcinline_iface_unlock(iface);
    return status;
}

static UCS_CLASS_CLEANUP_FUNC(uct_xrcinline_ep_t)
{
    uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(self);

    if (self->failure_cb_id != UCS_CALLBACKQ_ID_NULL) {
        --iface->num_unreported;
    }
    uct_worker_progress_unregister_safe(&iface->super.worker->super,
                                        &self->failure_cb_id);
    uct_xrcinline_iface_lock(iface);
    uct_xrcinline_gauge_down(&iface->counters.endpoints);
    ucs_list_del(&self->list);
    uct_xrcinline_iface_unlock(iface);
    ucs_arbiter_group_cleanup(&self->pending);
}

UCS_CLASS_DEFINE(uct_xrcinline_ep_t, uct_base_ep_t);

void uct_xrcinline_ep_log_bad_short(const uct_xrcinline_ep_t *ep, uint8_t id,
                                    size_t length)
{
    if (id >= UCT_AM_ID_MAX) {
        ucs_error("xrcinline: Invalid active message id %u: use one below %lu",
                  id, UCT_AM_ID_MAX);
    } else {
        ucs_error("xrcinline: Invalid am_short length %zu: the limit is %zu; "
                  "use bcopy, or raise UCX_XRCINLINE_MAX_INLINE",
                  length, uct_xrcinline_ep_iface(ep)->max_am_short);
    }
}

ucs_status_t
uct_xrcinline_ep_too_large(const char *what, size_t size, size_t limit)
{
    ucs_error("xrcinline: Invalid %s %zu: keep to the limit of %zu, which "
              "uct_iface_query() gives",
              what, size, limit);
    return UCS_ERR_INVALID_PARAM;
}

int uct_xrcinline_ep_check_is_plain(unsigned                flags,
                                    const uct_completion_t *comp)
{
    if ((flags != 0) || (comp != NULL)) {
        ucs_error("xrcinline: uct_ep_check() takes no flags and no completion: "
                  "the error handler gets its result");
        return 0;
    }
    return 1;
}

/* Runs outside the arbiter, so the handler may purge and destroy the ep. */
static unsigned uct_xrcinline_ep_call_err_handler(void *arg)
{
    uct_xrcinline_ep_t    *ep    = arg;
    uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(ep);
    char                   reason[UCT_XRCINLINE_REASON_MAX] = "";
    ucs_status_t           status;

    if (ep->sq->reason != NULL) {
        ucs_strncpy_zero(reason, ep->sq->reason, sizeof(reason));
    }

    --iface->num_unreported;
    ep->failure_cb_id    = UCS_CALLBACKQ_ID_NULL;
    ep->failure_reported = 1;

    /* Pending requests hear first, from their own sends. UCP 1.13 aborts if its
     * purge finds a wire-up reply. */
    while (ucs_arbiter_group_is_scheduled(&ep->pending) &&
           (uct_xrcinline_pending_dispatch(iface) > 0)) {
    }

    status = uct_iface_handle_ep_err(&iface->super.super, &ep->super.super,
                                     ep->sq->failure);
    if (reason[0] != '\0') {
        ucs_log((status == UCS_OK) ? iface->super.config.failure_level :
                                     UCS_LOG_LEVEL_ERROR,
                "xrcinline: %s", reason);
    }
    return 1;
}

void uct_xrcinline_ep_report_failure(uct_xrcinline_ep_t *ep)
{
    uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(ep);

    if ((ep->sq->failure != UCS_OK) && !ep->failure_reported &&
        (ep->failure_cb_id == UCS_CALLBACKQ_ID_NULL)) {
        ++iface->num_unreported;
        uct_worker_progress_register_safe(
                &iface->super.worker->super, uct_xrcinline_ep_call_err_handler,
                ep, UCS_CALLBACKQ_FLAG_ONESHOT, &ep->failure_cb_id);
    }
}

ucs_status_t uct_xrcinline_ep_refuse(uct_xrcinline_ep_t *ep)
{
    if (ep->failure_reported) {
        return ep->sq->failure;
    }

    uct_xrcinline_ep_report_failure(ep);
    UCS_STATS_UPDATE_COUNTER(ep->super.stats, UCT_EP_STAT_NO_RES, 1);
    return UCS_ERR_NO_RESOURCE;
}

ucs_status_t uct_xrcinline_ep_pending_add(uct_ep_h           tl_ep,
                                          uct_pending_req_t *req,
                                          unsigned           flags UCS_V_UNUSED)
{
    uct_xrcinline_ep_t    *ep    = ucs_derived_of(tl_ep, uct_xrcinline_ep_t);
    uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(ep);

    if ((ep->sq->num_pending == 0) && iface->device.ep_is_ready(ep)) {
        return UCS_ERR_BUSY;
    }

    UCS_STATIC_ASSERT(sizeof(uct_pending_req_priv_arb_t) <=
                      UCT_PENDING_REQ_PRIV_LEN);
    uct_pending_req_arb_group_push(&ep->pending, req);
    ucs_arbiter_group_schedule(&iface->arbiter, &ep->pending);
    ++ep->sq->num_pending;
    UCT_TL_EP_STAT_PEND(&ep->super);
    return UCS_OK;
}

static ucs_arbiter_cb_result_t
uct_xrcinline_pending_run(ucs_arbiter_t       *arbiter UCS_V_UNUSED,
                          ucs_arbiter_group_t *group, ucs_arbiter_elem_t *elem,
                          void *arg)
{
    uct_xrcinline_ep_t *ep =
            ucs_container_of(group, uct_xrcinline_ep_t, pending);
    uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(ep);
    uct_pending_req_t *req   = ucs_container_of(elem, uct_pending_req_t, priv);
    unsigned          *count = arg;
    ucs_status_t       status;

    if (*count == UCT_XRCINLINE_MAX_DISPATCH) {
        return UCS_ARBITER_CB_RESULT_STOP;
    }

    if (!ep->failure_reported && !iface->device.ep_is_ready(ep)) {
        uct_xrcinline_ep_refuse(ep);
        return UCS_ARBITER_CB_RESULT_RESCHED_GROUP;
    }

    iface->dispatching = ep;
    status             = req->func(req);
    iface->dispatching = NULL;

    if (status == UCS_OK) {
        ++*count;
        --ep->sq->num_pending;
        return UCS_ARBITER_CB_RESULT_REMOVE_ELEM;
    }
    if (status == UCS_INPROGRESS) {
        ++*count;
        return UCS_ARBITER_CB_RESULT_NEXT_GROUP;
    }

    /* One that does not take the failure waits for the user's purge. */
    return (ep->failure_reported && (status != UCS_ERR_NO_RESOURCE)) ?
                   UCS_ARBITER_CB_RESULT_DESCHED_GROUP :
                   UCS_ARBITER_CB_RESULT_RESCHED_GROUP;
}

unsigned uct_xrcinline_pending_dispatch(uct_xrcinline_iface_t *iface)
{
    unsigned count = 0;

    ucs_arbiter_dispatch(&iface->arbiter, 1, uct_xrcinline_pending_run, &count);
    return count;
}

static ucs_arbiter_cb_result_t
uct_xrcinline_pending_drop(ucs_arbiter_t       *arbiter UCS_V_UNUSED,
                           ucs_arbiter_group_t *group, ucs_arbiter_elem_t *elem,
                           void *arg)
{
    uct_xrcinline_ep_t *ep =
            ucs_container_of(group, uct_xrcinline_ep_t, pending);
    uct_pending_req_t   *req  = ucs_container_of(elem, uct_pending_req_t, priv);
    uct_purge_cb_args_t *user = arg;

    --ep->sq->num_pending;
    if (user->cb != NULL) {
        user->cb(req, user->arg);
    } else {
        ucs_warn("xrcinline: ep %p drops pending request %p", ep, req);
    }
    return UCS_ARBITER_CB_RESULT_REMOVE_ELEM;
}

void uct_xrcinline_ep_pending_purge(uct_ep_h                     tl_ep,
                                    uct_pending_purge_callback_t cb, void *arg)
{
    uct_xrcinline_ep_t *ep   = ucs_derived_of(tl_ep, uct_xrcinline_ep_t);
    uct_purge_cb_args_t user = { cb, arg };

    ucs_arbiter_group_purge(&uct_xrcinline_ep_iface(ep)->arbiter, &ep->pending,
                            uct_xrcinline_pending_drop, &user);
}
