/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "connect.h"

#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/sys.h>

#define UCT_XRCINLINE_VERBS_CONNECT_MAX_RECENT  8
#define UCT_XRCINLINE_VERBS_CONNECT_RECENT_MSEC 1000

/* A listener whose backlog is full may reject a request. The wait after that
 * doubles each time, and this long of it counts as one retry. */
#define UCT_XRCINLINE_VERBS_CONNECT_FIRST_WAIT_MSEC 20
#define UCT_XRCINLINE_VERBS_CONNECT_MAX_WAIT_SHIFT  6
#define UCT_XRCINLINE_VERBS_CONNECT_BUSY_SEC        60

/* Reads and atomics in flight on a QP, if the devices allow as many */
#define UCT_XRCINLINE_VERBS_CONNECT_READ_DEPTH 16

#define UCT_XRCINLINE_VERBS_CONNECT_IS_REJECTED \
    "it rejects our requests: check whether it has ended, or raise " \
    "UCX_XRCINLINE_CONNECT_RETRIES"
#define UCT_XRCINLINE_VERBS_CONNECT_WAS_CUT \
    "it disconnected: check whether it has ended"

/* A keepalive has no QP. With a connected one's number, it would end that
 * connection as stale, so it names the port's management QP. */
#define UCT_XRCINLINE_VERBS_CONNECT_NO_QP 1

/* InfiniBand's reasons for a rejection */
enum {
    UCT_XRCINLINE_VERBS_REJECT_NO_SERVICE = 8,
    UCT_XRCINLINE_VERBS_REJECT_STALE      = 10,
    UCT_XRCINLINE_VERBS_REJECT_CONSUMER   = 28
};

static void
uct_xrcinline_verbs_connect_unlist(uct_xrcinline_verbs_connect_t *connect)
{
    ucs_list_del(&connect->list);
    ucs_list_head_init(&connect->list);
}

static void
uct_xrcinline_verbs_connect_drop_qp(uct_xrcinline_verbs_connect_t *connect,
                                    struct ibv_qp                **qp_p)
{
    if (*qp_p != NULL) {
        uct_xrcinline_verbs_device_destroy_qp(connect->cm->device, *qp_p);
        *qp_p = NULL;
    }
}

static void
uct_xrcinline_verbs_connect_stop(uct_xrcinline_verbs_connect_t *connect,
                                 int                            is_connected)
{
    unsigned i;

    if (!is_connected) {
        uct_xrcinline_verbs_cm_destroy_id(connect->cm, &connect->conn.id);
        uct_xrcinline_verbs_connect_drop_qp(connect, &connect->qp);
    }
    for (i = 0; i < UCT_XRCINLINE_VERBS_CONNECT_MAX_RETRIES; ++i) {
        uct_xrcinline_verbs_connect_drop_qp(connect, &connect->stale[i]);
    }
    uct_xrcinline_verbs_connect_unlist(connect);
}

static void
uct_xrcinline_verbs_connect_free(uct_xrcinline_verbs_connect_t *connect)
{
    uct_xrcinline_verbs_connect_stop(connect, 0);
    ucs_free(connect);
}

static void
uct_xrcinline_verbs_connect_end(uct_xrcinline_verbs_connect_t *connect,
                                ucs_status_t status, const char *why)
{
    int is_connected = (status == UCS_OK) && (connect->reply.answer.verdict ==
                                              UCT_XRCINLINE_VERBS_VERDICT_OK);

    ucs_debug("xrcinline: request %p to %s has ended: %s, verdict %u", connect,
              uct_xrcinline_ip_text(&connect->params.target.ip).text,
              ucs_status_string(status), connect->reply.answer.verdict);
    ucs_assert(!uct_xrcinline_verbs_connect_has_ended(connect));
    connect->status = status;
    connect->why    = why;
    uct_xrcinline_verbs_connect_stop(connect, is_connected);
    if (is_connected) {
        ucs_list_add_tail(&connect->cm->connected, &connect->list);
    }
    atomic_store_explicit(&connect->has_ended, 1, memory_order_release);
    uct_xrcinline_verbs_inbox_post(connect->cm->inbox, connect->params.on_end);
}

static void
uct_xrcinline_verbs_connect_fail(uct_xrcinline_verbs_connect_t *connect,
                                 const char *name, int error)
{
    uct_xrcinline_verbs_connect_end(
            connect,
            uct_xrcinline_verbs_device_failed(connect->cm->device, name, error),
            UCT_XRCINLINE_VERBS_OUR_FAULT);
}

/* Make an attempt, from the beginning. */
static void
uct_xrcinline_verbs_connect_resolve(uct_xrcinline_verbs_connect_t *connect)
{
    uct_xrcinline_verbs_cm_t *cm = connect->cm;
    uct_xrcinline_sockaddr_t  source =
            uct_xrcinline_ip_to_sockaddr(&cm->port->ip, 0, cm->port->scope);
    uct_xrcinline_sockaddr_t target = uct_xrcinline_ip_to_sockaddr(
            &connect->params.target.ip, connect->params.target.service,
            cm->port->scope);
    int          needs_qp = (connect->params.shape != NULL);
    ucs_status_t status;

    if (needs_qp && (connect->qp == NULL)) {
        connect->qp = uct_xrcinline_verbs_device_create_qp(
                cm->device, connect->params.shape);
    }

    status = (needs_qp && (connect->qp == NULL)) ?
                     uct_xrcinline_verbs_device_qp_failed(cm->device, errno) :
                     uct_xrcinline_verbs_cm_create_id(cm, &connect->conn);
    if (status != UCS_OK) {
        uct_xrcinline_verbs_connect_end(connect, status,
                                        UCT_XRCINLINE_VERBS_OUR_FAULT);
    } else if (rdma_resolve_addr(connect->conn.id, &source.any, &target.any,
                                 (int)cm->settings.resolve_msec) == 0) {
        return;
    } else if ((errno == ENETUNREACH) || (errno == EHOSTUNREACH)) {
        uct_xrcinline_verbs_connect_end(
                connect, UCS_ERR_UNREACHABLE,
                "there is no route to it: see 'ip route', keep rails apart "
                "with UCX_XRCINLINE_SUBNET_BITS, or choose ports with "
                "UCX_NET_DEVICES");
    } else {
        uct_xrcinline_verbs_connect_fail(connect, "rdma_resolve_addr", errno);
    }
}

void uct_xrcinline_verbs_connects_admit(uct_xrcinline_verbs_cm_t *cm)
{
    uct_xrcinline_verbs_connect_t *connect, *next;
    ucs_time_t                     now;

    if (ucs_list_is_empty(&cm->queued)) {
        return;
    }

    now = ucs_get_time();
    ucs_list_for_each_safe(connect, next, &cm->recent, list) {
        if (now >=
            connect->time + ucs_time_from_msec(
                                    UCT_XRCINLINE_VERBS_CONNECT_RECENT_MSEC)) {
            uct_xrcinline_verbs_connect_unlist(connect);
        }
    }

    ucs_list_for_each_safe(connect, next, &cm->queued, list) {
        if (ucs_list_length(&cm->recent) ==
            UCT_XRCINLINE_VERBS_CONNECT_MAX_RECENT) {
            return;
        }
        if (connect->time <= now) {
            ucs_list_del(&connect->list);
            ucs_list_add_tail(&cm->recent, &connect->list);
            connect->time = now;
            if (connect->sent_at == 0) {
                connect->sent_at = now;
            }
            uct_xrcinline_verbs_connect_resolve(connect);
        }
    }
}

static void
uct_xrcinline_verbs_connect_queue(uct_xrcinline_verbs_connect_t *connect,
                                  ucs_time_t                     wait)
{
    uct_xrcinline_verbs_cm_destroy_id(connect->cm, &connect->conn.id);
    connect->time = ucs_get_time() + wait;
    ucs_list_del(&connect->list);
    ucs_list_add_tail(&connect->cm->queued, &connect->list);
}

/* The senders that were turned away must not all come back at once. */
static void
uct_xrcinline_verbs_connect_back_off(uct_xrcinline_verbs_connect_t *connect)
{
    ucs_time_t wait =
            ucs_time_from_msec(UCT_XRCINLINE_VERBS_CONNECT_FIRST_WAIT_MSEC)
            << connect->rejections;

    if (ucs_get_time() - connect->sent_at >=
        connect->params.max_retries *
                ucs_time_from_sec(UCT_XRCINLINE_VERBS_CONNECT_BUSY_SEC)) {
        uct_xrcinline_verbs_connect_end(
                connect, UCS_ERR_REJECTED,
                UCT_XRCINLINE_VERBS_CONNECT_IS_REJECTED);
        return;
    }

    connect->rejections +=
            (connect->rejections < UCT_XRCINLINE_VERBS_CONNECT_MAX_WAIT_SHIFT);
    uct_xrcinline_verbs_connect_queue(
            connect, wait + (ucs_generate_uuid((uintptr_t)connect) % wait));
}

static void
uct_xrcinline_verbs_connect_retry(uct_xrcinline_verbs_connect_t *connect,
                                  int with_new_qp, ucs_status_t status,
                                  const char *why)
{
    if (connect->retries == connect->params.max_retries) {
        uct_xrcinline_verbs_connect_end(connect, status, why);
        return;
    }

    ucs_debug("xrcinline: connecting to %s again: %s",
              uct_xrcinline_ip_text(&connect->params.target.ip).text, why);
    if (with_new_qp) {
        connect->stale[connect->retries] = connect->qp;
        connect->qp                      = NULL;
    }

    ++connect->retries;
    uct_xrcinline_verbs_connect_queue(connect, 0);
}

static void
uct_xrcinline_verbs_connect_send(uct_xrcinline_verbs_connect_t *connect)
{
    const uct_xrcinline_verbs_cm_t *cm    = connect->cm;
    struct rdma_conn_param          param = {
                 .private_data     = &connect->params.request,
                 .private_data_len = sizeof(connect->params.request),
                 .initiator_depth = ucs_min(cm->device->attr.max_qp_init_rd_atom,
                                            UCT_XRCINLINE_VERBS_CONNECT_READ_DEPTH),
                 .retry_count     = cm->settings.retry_count,
                 .qp_num = (connect->qp != NULL) ? connect->qp->qp_num :
                                                   UCT_XRCINLINE_VERBS_CONNECT_NO_QP
    };

    if (rdma_connect(connect->conn.id, &param) != 0) {
        uct_xrcinline_verbs_connect_fail(connect, "rdma_connect", errno);
    }
}

static void uct_xrcinline_verbs_connect_on_acceptance(
        uct_xrcinline_verbs_connect_t        *connect,
        const uct_xrcinline_verbs_cm_event_t *event)
{
    ucs_status_t status;

    connect->reply = event->reply;
    if ((connect->qp == NULL) ||
        (uct_xrcinline_addr_require(&connect->reply,
                                    UCT_XRCINLINE_ADDR_VERBS_REPLY,
                                    sizeof(connect->reply)) == NULL)) {
        uct_xrcinline_verbs_connect_end(connect, UCS_ERR_UNREACHABLE,
                                        "another program has its address now: "
                                        "check whether it has ended");
        return;
    }

    status = uct_xrcinline_verbs_cm_start_send_qp(connect->cm, connect->conn.id,
                                                  connect->qp);
    if (status == UCS_ERR_CONNECTION_RESET) {
        uct_xrcinline_verbs_connect_end(connect, status,
                                        UCT_XRCINLINE_VERBS_CONNECT_WAS_CUT);
    } else if (status != UCS_OK) {
        uct_xrcinline_verbs_connect_end(connect, status,
                                        UCT_XRCINLINE_VERBS_OUR_FAULT);
    } else if (rdma_establish(connect->conn.id) == 0) {
        uct_xrcinline_verbs_connect_end(connect, UCS_OK, NULL);
    } else if (errno == EINVAL) {
        uct_xrcinline_verbs_connect_end(connect, UCS_ERR_CONNECTION_RESET,
                                        UCT_XRCINLINE_VERBS_CONNECT_WAS_CUT);
    } else {
        uct_xrcinline_verbs_connect_fail(connect, "rdma_establish", errno);
    }
}

static void uct_xrcinline_verbs_connect_on_rejection(
        uct_xrcinline_verbs_connect_t        *connect,
        const uct_xrcinline_verbs_cm_event_t *event)
{
    int logged = 0;

    connect->reply = event->reply;
    if ((event->status == UCT_XRCINLINE_VERBS_REJECT_NO_SERVICE) &&
        connect->params.target.is_ambiguous) {
        /* Another try would find the same entry in the ARP cache. */
        uct_xrcinline_verbs_connect_end(
                connect, UCS_ERR_UNREACHABLE,
                "it has ended, or another port in its subnet answered for it: "
                "set net.ipv4.conf.all.arp_ignore=2 on its node");
    } else if (event->status == UCT_XRCINLINE_VERBS_REJECT_NO_SERVICE) {
        connect->reply.answer.verdict = UCT_XRCINLINE_VERBS_VERDICT_CLOSED;
        uct_xrcinline_verbs_connect_end(connect, UCS_OK, NULL);
    } else if (event->status == UCT_XRCINLINE_VERBS_REJECT_STALE) {
        /* The other side remembers a QP's number for a while after its use. */
        uct_xrcinline_verbs_connect_retry(
                connect, 1, UCS_ERR_REJECTED,
                UCT_XRCINLINE_VERBS_CONNECT_IS_REJECTED);
    } else if ((event->status != UCT_XRCINLINE_VERBS_REJECT_CONSUMER) ||
               !uct_xrcinline_addr_is_sound(&connect->reply,
                                            UCT_XRCINLINE_ADDR_VERBS_REPLY,
                                            sizeof(connect->reply), &logged)) {
        uct_xrcinline_verbs_connect_back_off(connect);
    } else if (connect->reply.answer.verdict ==
               UCT_XRCINLINE_VERBS_VERDICT_OK) {
        uct_xrcinline_verbs_connect_end(
                connect, UCS_ERR_REJECTED,
                "its reply makes no sense: run the same xrcinline release in "
                "every process");
    } else {
        uct_xrcinline_verbs_connect_end(connect, UCS_OK, NULL);
    }
}

static void
uct_xrcinline_verbs_connect_step(uct_xrcinline_verbs_connect_t        *connect,
                                 const uct_xrcinline_verbs_cm_event_t *event)
{
    ucs_debug("xrcinline: request %p: %s, status %d", connect,
              rdma_event_str(event->type), event->status);
    connect->last_event = event->type;
    switch (event->type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        if (rdma_resolve_route(connect->conn.id,
                               (int)connect->cm->settings.resolve_msec) != 0) {
            uct_xrcinline_verbs_connect_fail(connect, "rdma_resolve_route",
                                             errno);
        }
        break;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        uct_xrcinline_verbs_connect_send(connect);
        break;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
        uct_xrcinline_verbs_connect_on_acceptance(connect, event);
        break;
    case RDMA_CM_EVENT_REJECTED:
        uct_xrcinline_verbs_connect_on_rejection(connect, event);
        break;
    case RDMA_CM_EVENT_ADDR_ERROR:
    case RDMA_CM_EVENT_ROUTE_ERROR:
        uct_xrcinline_verbs_connect_retry(
                connect, 0, UCS_ERR_UNREACHABLE,
                "its address does not resolve: check that it can be pinged, "
                "keep rails apart with UCX_XRCINLINE_SUBNET_BITS, or raise "
                "UCX_XRCINLINE_CONNECT_TIMEOUT");
        break;
    case RDMA_CM_EVENT_UNREACHABLE:
    case RDMA_CM_EVENT_CONNECT_ERROR:
        uct_xrcinline_verbs_connect_retry(connect, 1, UCS_ERR_ENDPOINT_TIMEOUT,
                                          "it does not answer: check the "
                                          "network, and whether it is stopped");
        break;
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
        uct_xrcinline_verbs_connect_end(connect, UCS_ERR_NO_DEVICE,
                                        "our device was removed: see 'dmesg'");
        break;
    default:
        break;
    }
}

static void
uct_xrcinline_verbs_connect_handle(uct_xrcinline_verbs_conn_t           *conn,
                                   const uct_xrcinline_verbs_cm_event_t *event)
{
    uct_xrcinline_verbs_connect_t *connect =
            ucs_container_of(conn, uct_xrcinline_verbs_connect_t, conn);

    if (!uct_xrcinline_verbs_connect_has_ended(connect)) {
        uct_xrcinline_verbs_connect_step(connect, event);
        uct_xrcinline_verbs_connects_admit(connect->cm);
    } else if ((event->type == RDMA_CM_EVENT_DISCONNECTED) ||
               (event->type == RDMA_CM_EVENT_REJECTED) ||
               (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL)) {
        uct_xrcinline_verbs_cm_destroy_id(connect->cm, &conn->id);
        if (connect->is_closing) {
            uct_xrcinline_verbs_connect_free(connect);
        } else if (connect->on_disconnect != NULL) {
            uct_xrcinline_verbs_inbox_post(connect->cm->inbox,
                                           connect->on_disconnect);
        }
    }
}

uct_xrcinline_verbs_connect_t *uct_xrcinline_verbs_connect_start(
        uct_xrcinline_verbs_cm_t                   *cm,
        const uct_xrcinline_verbs_connect_params_t *params)
{
    uct_xrcinline_verbs_connect_t *connect =
            ucs_calloc(1, sizeof(*connect), "xrcinline connection");

    if (connect == NULL) {
        uct_xrcinline_verbs_device_failed(cm->device, "calloc", ENOMEM);
        return NULL;
    }

    connect->cm          = cm;
    connect->params      = *params;
    connect->conn.handle = uct_xrcinline_verbs_connect_handle;
    uct_xrcinline_addr_seal(&connect->params.request.hdr,
                            UCT_XRCINLINE_ADDR_VERBS_REQUEST,
                            sizeof(connect->params.request));

    uct_xrcinline_verbs_inbox_lock(cm->inbox);
    ucs_list_add_tail(&cm->queued, &connect->list);
    uct_xrcinline_verbs_connects_admit(cm);
    uct_xrcinline_verbs_inbox_unlock(cm->inbox);
    return connect;
}

void uct_xrcinline_verbs_connect_watch(
        uct_xrcinline_verbs_connect_t *connect,
        uct_xrcinline_verbs_task_t    *on_disconnect)
{
    uct_xrcinline_verbs_inbox_lock(connect->cm->inbox);
    connect->on_disconnect = on_disconnect;
    if (connect->conn.id == NULL) {
        uct_xrcinline_verbs_inbox_post(connect->cm->inbox, on_disconnect);
    }
    uct_xrcinline_verbs_inbox_unlock(connect->cm->inbox);
}

/* Destroying the id would send the request to disconnect only once. If that is
 * lost, the other side keeps its QP. */
void uct_xrcinline_verbs_connect_close(uct_xrcinline_verbs_connect_t *connect)
{
    uct_xrcinline_verbs_cm_t *cm = connect->cm;

    uct_xrcinline_verbs_inbox_lock(cm->inbox);
    if (connect->on_disconnect != NULL) {
        uct_xrcinline_verbs_inbox_cancel(cm->inbox, connect->on_disconnect);
    }

    if (uct_xrcinline_verbs_connect_has_ended(connect) &&
        (connect->conn.id != NULL) &&
        uct_xrcinline_verbs_cm_disconnect(cm, connect->conn.id)) {
        uct_xrcinline_verbs_connect_drop_qp(connect, &connect->qp);
        connect->is_closing = 1;
        ucs_list_del(&connect->list);
        ucs_list_add_tail(&cm->closing, &connect->list);
    } else {
        uct_xrcinline_verbs_connect_free(connect);
    }
    uct_xrcinline_verbs_inbox_unlock(cm->inbox);
}

int uct_xrcinline_verbs_connects_use(uct_xrcinline_verbs_cm_t         *cm,
                                     const uct_xrcinline_verbs_join_t *join)
{
    uct_xrcinline_verbs_connect_t *connect;

    ucs_list_for_each(connect, &cm->connected, list) {
        if ((connect->params.request.join.token == join->token) &&
            (connect->reply.recv_qp_num == join->recv_qp_num)) {
            return 1;
        }
    }
    return 0;
}

void uct_xrcinline_verbs_connects_cleanup(uct_xrcinline_verbs_cm_t *cm)
{
    uct_xrcinline_verbs_connect_t *connect, *next;

    if (cm->channel != NULL) {
        ucs_list_for_each_safe(connect, next, &cm->closing, list) {
            uct_xrcinline_verbs_connect_free(connect);
        }
    }
}
