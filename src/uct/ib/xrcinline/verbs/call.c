/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "call.h"

#define UCT_XRCINLINE_VERBS_CALL_MAX_QUESTIONS 16

/* Reads and atomics in flight on a QP, if the devices allow as many */
#define UCT_XRCINLINE_VERBS_CALL_READ_DEPTH 16

/* InfiniBand's reasons for a rejection */
enum {
    UCT_XRCINLINE_VERBS_REJECT_NO_SERVICE = 8,
    UCT_XRCINLINE_VERBS_REJECT_STALE      = 10,
    UCT_XRCINLINE_VERBS_REJECT_CONSUMER   = 28
};

static int
uct_xrcinline_verbs_call_is_question(const uct_xrcinline_verbs_call_t *call)
{
    return call->request.op >= UCT_XRCINLINE_VERBS_OP_JOIN;
}

static void uct_xrcinline_verbs_call_drop_qp(uct_xrcinline_verbs_call_t *call,
                                             struct ibv_qp             **qp_p)
{
    if (*qp_p != NULL) {
        uct_xrcinline_verbs_device_destroy_qp(call->cm->device, *qp_p);
        *qp_p = NULL;
    }
}

static void uct_xrcinline_verbs_call_stop(uct_xrcinline_verbs_call_t *call,
                                          int is_connected)
{
    unsigned i;

    if (!is_connected) {
        uct_xrcinline_verbs_cm_destroy_id(call->cm, &call->conn.id);
        uct_xrcinline_verbs_call_drop_qp(call, &call->qp);
    }
    for (i = 0; i < UCT_XRCINLINE_VERBS_CALL_MAX_RETRIES; ++i) {
        uct_xrcinline_verbs_call_drop_qp(call, &call->stale[i]);
    }

    if (call->state == UCT_XRCINLINE_VERBS_CALL_QUEUED) {
        ucs_list_del(&call->list);
    } else if ((call->state == UCT_XRCINLINE_VERBS_CALL_RUNNING) &&
               uct_xrcinline_verbs_call_is_question(call)) {
        --call->cm->num_questions;
    }
    call->state = UCT_XRCINLINE_VERBS_CALL_ENDED;
}

static void uct_xrcinline_verbs_call_end(uct_xrcinline_verbs_call_t *call,
                                         ucs_status_t status, const char *why)
{
    call->status = status;
    call->why    = why;
    uct_xrcinline_verbs_call_stop(
            call,
            (status == UCS_OK) && !uct_xrcinline_verbs_call_is_question(call) &&
                    (call->reply.verdict == UCT_XRCINLINE_VERBS_VERDICT_OK));
    uct_xrcinline_verbs_inbox_post(call->cm->inbox, call->on_end);
}

static void uct_xrcinline_verbs_call_fail(uct_xrcinline_verbs_call_t *call,
                                          const char *name, int error)
{
    uct_xrcinline_verbs_call_end(
            call,
            uct_xrcinline_verbs_device_failed(call->cm->device, name, error),
            UCT_XRCINLINE_VERBS_OUR_FAULT);
}

/* Make an attempt, from the beginning. */
static void uct_xrcinline_verbs_call_dial(uct_xrcinline_verbs_call_t *call)
{
    uct_xrcinline_verbs_sockaddr_t source = uct_xrcinline_verbs_ip_to_sockaddr(
            &call->cm->ip, 0, call->cm->scope);
    uct_xrcinline_verbs_sockaddr_t target = uct_xrcinline_verbs_ip_to_sockaddr(
            &call->ip, call->service, call->cm->scope);
    uct_xrcinline_verbs_cm_t *cm = call->cm;
    ucs_status_t              status;

    if (call->qp == NULL) {
        call->qp =
                uct_xrcinline_verbs_device_create_qp(cm->device, call->shape);
    }

    status = (call->qp == NULL) ?
                     uct_xrcinline_verbs_device_qp_failed(cm->device, errno) :
                     uct_xrcinline_verbs_cm_create_id(cm, &call->conn);
    if (status != UCS_OK) {
        uct_xrcinline_verbs_call_end(call, status,
                                     UCT_XRCINLINE_VERBS_OUR_FAULT);
    } else if (rdma_resolve_addr(call->conn.id, &source.any, &target.any,
                                 (int)cm->settings.resolve_msec) == 0) {
        return;
    } else if ((errno == ENETUNREACH) || (errno == EHOSTUNREACH)) {
        uct_xrcinline_verbs_call_end(
                call, UCS_ERR_UNREACHABLE,
                "there is no route to it: see 'ip route', keep rails apart "
                "with UCX_XRCINLINE_SUBNET_BITS, or choose ports with "
                "UCX_NET_DEVICES");
    } else {
        uct_xrcinline_verbs_call_fail(call, "rdma_resolve_addr", errno);
    }
}

/* On a device that is short of QPs, questions take turns with fewer. */
static void uct_xrcinline_verbs_call_admit(uct_xrcinline_verbs_cm_t *cm)
{
    uct_xrcinline_verbs_call_t *call;

    while (!ucs_list_is_empty(&cm->questions) && !cm->is_stopped &&
           (cm->num_questions < UCT_XRCINLINE_VERBS_CALL_MAX_QUESTIONS)) {
        call = ucs_list_head(&cm->questions, uct_xrcinline_verbs_call_t, list);
        if (cm->num_questions > 0) {
            call->qp = uct_xrcinline_verbs_device_create_qp(cm->device,
                                                            call->shape);
            if (call->qp == NULL) {
                return;
            }
        }

        ucs_list_del(&call->list);
        call->state = UCT_XRCINLINE_VERBS_CALL_RUNNING;
        ++cm->num_questions;
        uct_xrcinline_verbs_call_dial(call);
    }
}

static void uct_xrcinline_verbs_call_retry(uct_xrcinline_verbs_call_t *call,
                                           int with_new_qp, ucs_status_t status,
                                           const char *why)
{
    if (call->retries == call->cm->settings.connect_retries) {
        uct_xrcinline_verbs_call_end(call, status, why);
        return;
    }

    ucs_debug("xrcinline: calling %s again: %s",
              uct_xrcinline_verbs_ip_text(&call->ip).text, why);
    if (with_new_qp) {
        call->stale[call->retries] = call->qp;
        call->qp                   = NULL;
    }

    ++call->retries;
    uct_xrcinline_verbs_cm_destroy_id(call->cm, &call->conn.id);
    uct_xrcinline_verbs_call_dial(call);
}

static void uct_xrcinline_verbs_call_send(uct_xrcinline_verbs_call_t *call)
{
    const uct_xrcinline_verbs_device_t *device = call->cm->device;
    struct rdma_conn_param              param  = {
                      .private_data     = &call->request,
                      .private_data_len = sizeof(call->request),
                      .initiator_depth = ucs_min(device->attr.max_qp_init_rd_atom,
                                                 UCT_XRCINLINE_VERBS_CALL_READ_DEPTH),
                      .retry_count     = call->cm->settings.retry_count,
                      .qp_num          = call->qp->qp_num
    };

    if (rdma_connect(call->conn.id, &param) != 0) {
        uct_xrcinline_verbs_call_fail(call, "rdma_connect", errno);
    }
}

static void uct_xrcinline_verbs_call_on_acceptance(
        uct_xrcinline_verbs_call_t           *call,
        const uct_xrcinline_verbs_cm_event_t *event)
{
    ucs_status_t status;

    call->reply = event->reply;
    if ((uct_xrcinline_addr_require(&call->reply,
                                    UCT_XRCINLINE_ADDR_VERBS_REPLY,
                                    sizeof(call->reply)) == NULL) ||
        uct_xrcinline_verbs_call_is_question(call)) {
        uct_xrcinline_verbs_call_end(call, UCS_ERR_UNREACHABLE,
                                     "another program has its address now: "
                                     "check whether it has ended");
        return;
    }

    status = uct_xrcinline_verbs_cm_start_send_qp(call->cm, call->conn.id,
                                                  call->qp);
    if (status == UCS_ERR_CONNECTION_RESET) {
        uct_xrcinline_verbs_call_end(call, status,
                                     "it hung up: check whether it has ended");
    } else if (status != UCS_OK) {
        uct_xrcinline_verbs_call_end(call, status,
                                     UCT_XRCINLINE_VERBS_OUR_FAULT);
    } else if (rdma_establish(call->conn.id) == 0) {
        uct_xrcinline_verbs_call_end(call, UCS_OK, NULL);
    } else if (errno == EINVAL) {
        uct_xrcinline_verbs_call_end(call, UCS_ERR_CONNECTION_RESET,
                                     "it hung up: check whether it has ended");
    } else {
        uct_xrcinline_verbs_call_fail(call, "rdma_establish", errno);
    }
}

static void uct_xrcinline_verbs_call_on_rejection(
        uct_xrcinline_verbs_call_t           *call,
        const uct_xrcinline_verbs_cm_event_t *event)
{
    int logged = 0;

    call->reply = event->reply;
    if ((event->status == UCT_XRCINLINE_VERBS_REJECT_NO_SERVICE) &&
        call->is_ambiguous) {
        /* Another try would find the same entry in the ARP cache. */
        uct_xrcinline_verbs_call_end(
                call, UCS_ERR_UNREACHABLE,
                "it has ended, or another port in its subnet answered for it: "
                "set net.ipv4.conf.all.arp_ignore=2 on its node");
    } else if (event->status == UCT_XRCINLINE_VERBS_REJECT_NO_SERVICE) {
        call->reply.verdict = UCT_XRCINLINE_VERBS_VERDICT_UNKNOWN;
        uct_xrcinline_verbs_call_end(call, UCS_OK, NULL);
    } else if ((event->status != UCT_XRCINLINE_VERBS_REJECT_CONSUMER) ||
               !uct_xrcinline_addr_is_sound(&call->reply,
                                            UCT_XRCINLINE_ADDR_VERBS_REPLY,
                                            sizeof(call->reply), &logged)) {
        /* The other side remembers a QP's number for a while after its use. */
        uct_xrcinline_verbs_call_retry(
                call, event->status == UCT_XRCINLINE_VERBS_REJECT_STALE,
                UCS_ERR_REJECTED,
                "it rejects our requests: check whether it has ended, or raise "
                "UCX_XRCINLINE_CONNECT_RETRIES");
    } else if (!uct_xrcinline_verbs_call_is_question(call) &&
               (call->reply.verdict == UCT_XRCINLINE_VERBS_VERDICT_OK)) {
        uct_xrcinline_verbs_call_end(call, UCS_ERR_REJECTED,
                                     "its reply makes no sense: run the same "
                                     "xrcinline release in every process");
    } else {
        uct_xrcinline_verbs_call_end(call, UCS_OK, NULL);
    }
}

static void
uct_xrcinline_verbs_call_step(uct_xrcinline_verbs_call_t           *call,
                              const uct_xrcinline_verbs_cm_event_t *event)
{
    switch (event->type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        if (rdma_resolve_route(call->conn.id,
                               (int)call->cm->settings.resolve_msec) != 0) {
            uct_xrcinline_verbs_call_fail(call, "rdma_resolve_route", errno);
        }
        break;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        uct_xrcinline_verbs_call_send(call);
        break;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
        uct_xrcinline_verbs_call_on_acceptance(call, event);
        break;
    case RDMA_CM_EVENT_REJECTED:
        uct_xrcinline_verbs_call_on_rejection(call, event);
        break;
    case RDMA_CM_EVENT_ADDR_ERROR:
    case RDMA_CM_EVENT_ROUTE_ERROR:
        uct_xrcinline_verbs_call_retry(
                call, 0, UCS_ERR_UNREACHABLE,
                "its address does not resolve: check that it can be pinged, "
                "keep rails apart with UCX_XRCINLINE_SUBNET_BITS, or raise "
                "UCX_XRCINLINE_CONNECT_TIMEOUT");
        break;
    case RDMA_CM_EVENT_UNREACHABLE:
    case RDMA_CM_EVENT_CONNECT_ERROR:
        uct_xrcinline_verbs_call_retry(call, 1, UCS_ERR_ENDPOINT_TIMEOUT,
                                       "it does not answer: check the network, "
                                       "and whether it is stopped");
        break;
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
        uct_xrcinline_verbs_call_end(call, UCS_ERR_NO_DEVICE,
                                     "our device was removed: see 'dmesg'");
        break;
    default:
        break;
    }
}

static void
uct_xrcinline_verbs_call_handle(uct_xrcinline_verbs_conn_t           *conn,
                                const uct_xrcinline_verbs_cm_event_t *event)
{
    uct_xrcinline_verbs_call_t *call =
            ucs_container_of(conn, uct_xrcinline_verbs_call_t, conn);

    if (call->state == UCT_XRCINLINE_VERBS_CALL_RUNNING) {
        uct_xrcinline_verbs_call_step(call, event);
        uct_xrcinline_verbs_call_admit(call->cm);
    } else if ((event->type == RDMA_CM_EVENT_DISCONNECTED) ||
               (event->type == RDMA_CM_EVENT_REJECTED) ||
               (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL)) {
        uct_xrcinline_verbs_cm_destroy_id(call->cm, &conn->id);
        uct_xrcinline_verbs_inbox_post(call->cm->inbox, call->on_hang_up);
    }
}

void uct_xrcinline_verbs_call_start(uct_xrcinline_verbs_call_t *call,
                                    uct_xrcinline_verbs_cm_t   *cm)
{
    uct_xrcinline_addr_seal(&call->request.hdr,
                            UCT_XRCINLINE_ADDR_VERBS_REQUEST,
                            sizeof(call->request));

    uct_xrcinline_verbs_inbox_lock(cm->inbox);
    call->cm          = cm;
    call->conn.handle = uct_xrcinline_verbs_call_handle;
    call->retries     = 0;
    if (uct_xrcinline_verbs_call_is_question(call)) {
        call->state = UCT_XRCINLINE_VERBS_CALL_QUEUED;
        ucs_list_add_tail(&cm->questions, &call->list);
        uct_xrcinline_verbs_call_admit(cm);
    } else {
        call->state = UCT_XRCINLINE_VERBS_CALL_RUNNING;
        uct_xrcinline_verbs_call_dial(call);
    }
    uct_xrcinline_verbs_inbox_unlock(cm->inbox);
}

void uct_xrcinline_verbs_call_close(uct_xrcinline_verbs_call_t *call)
{
    uct_xrcinline_verbs_cm_t *cm = call->cm;

    if (cm == NULL) {
        return;
    }

    uct_xrcinline_verbs_inbox_lock(cm->inbox);
    uct_xrcinline_verbs_call_stop(call, 0);
    uct_xrcinline_verbs_inbox_cancel(cm->inbox, call->on_end);
    if (call->on_hang_up != NULL) {
        uct_xrcinline_verbs_inbox_cancel(cm->inbox, call->on_hang_up);
    }
    call->cm = NULL;
    uct_xrcinline_verbs_call_admit(cm);
    uct_xrcinline_verbs_inbox_unlock(cm->inbox);
}
