/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "recv_qp.h"

#include <ucs/debug/memtrack_int.h>

/* For a device that does not say when a QP has drained */
#define UCT_XRCINLINE_VERBS_MAX_DRAIN_SEC 1

/* A QP ends with its last holder, so the number in a late join may be another
 * sender's by now. The token keeps the two apart. */
static uint64_t
uct_xrcinline_verbs_recv_qp_key(uint32_t qp_num, int is_shared, __be64 token)
{
    return qp_num ^ (is_shared ? token : 0);
}

void uct_xrcinline_verbs_recv_qp_move(uct_xrcinline_verbs_recv_qp_t *qp,
                                      ucs_list_link_t               *list)
{
    if (qp->keepalive != NULL) {
        uct_xrcinline_verbs_connect_close(qp->keepalive);
        qp->keepalive = NULL;
    }

    qp->listed_at = ucs_get_time();
    ucs_list_del(&qp->list);
    ucs_list_head_init(&qp->list);
    if (list != NULL) {
        ucs_list_add_tail(list, &qp->list);
    }
}

static void
uct_xrcinline_verbs_recv_qp_enter(uct_xrcinline_verbs_recv_qp_t      *qp,
                                  uct_xrcinline_verbs_recv_qp_state_t state)
{
    static const char *const        names[] = { "new", "connected", "draining",
                                                "ended" };
    uct_xrcinline_verbs_recv_qps_t *qps     = qp->owner;
    ucs_list_link_t *lists[] = { NULL, &qps->connected, &qps->draining,
                                 &qps->ended };

    ucs_assert(state > qp->state);
    ucs_debug("xrcinline: receive QP %u: %s -> %s", qp->ibv->qp_num,
              names[qp->state], names[state]);
    qp->state = state;
    uct_xrcinline_verbs_recv_qp_move(qp, lists[state]);
    if (state == UCT_XRCINLINE_VERBS_RECV_QP_ENDED) {
        uct_xrcinline_verbs_inbox_post(qps->cm->inbox, qps->on_end);
    }
}

void uct_xrcinline_verbs_recv_qp_end(uct_xrcinline_verbs_recv_qp_t *qp)
{
    struct ibv_qp_attr        attr = { .qp_state = IBV_QPS_ERR };
    uct_xrcinline_verbs_cm_t *cm   = qp->owner->cm;

    if (qp->state >= UCT_XRCINLINE_VERBS_RECV_QP_DRAINING) {
        return;
    }

    /* That gives back a buffer that it has taken. But if it is we who leave,
     * requests for the others may be under way. */
    if (qp->is_ours && !qp->owner->is_closing) {
        uct_xrcinline_verbs_device_release_failed(
                cm->device, "ibv_modify_qp",
                ibv_modify_qp(qp->ibv, &attr, IBV_QP_STATE));
    }

    uct_xrcinline_verbs_cm_destroy_id(cm, &qp->conn.id);
    uct_xrcinline_verbs_recv_qp_enter(
            qp,
            ((qp->xrc == NULL) && (qp->ibv->srq != NULL) && !qp->is_drained) ?
                    UCT_XRCINLINE_VERBS_RECV_QP_DRAINING :
                    UCT_XRCINLINE_VERBS_RECV_QP_ENDED);
}

void uct_xrcinline_verbs_recv_qps_on_drained(
        uct_xrcinline_verbs_recv_qps_t *qps, uint32_t qp_num)
{
    uct_xrcinline_verbs_recv_qp_t *qp = uct_xrcinline_table_get(
            &qps->by_key, uct_xrcinline_verbs_recv_qp_key(qp_num, 0, 0));

    if (qp != NULL) {
        qp->is_drained = 1;
        if (qp->state == UCT_XRCINLINE_VERBS_RECV_QP_DRAINING) {
            uct_xrcinline_verbs_recv_qp_enter(
                    qp, UCT_XRCINLINE_VERBS_RECV_QP_ENDED);
        }
    }
}

void uct_xrcinline_verbs_recv_qps_tick(uct_xrcinline_verbs_recv_qps_t *qps)
{
    uct_xrcinline_verbs_recv_qp_t *qp, *next;

    ucs_list_for_each_safe(qp, next, &qps->draining, list) {
        if (ucs_get_time() >=
            qp->listed_at +
                    ucs_time_from_sec(UCT_XRCINLINE_VERBS_MAX_DRAIN_SEC)) {
            uct_xrcinline_verbs_recv_qp_enter(
                    qp, UCT_XRCINLINE_VERBS_RECV_QP_ENDED);
        }
    }
}

int uct_xrcinline_verbs_recv_qps_take_leave(uct_xrcinline_verbs_recv_qps_t *qps)
{
    int                            is_waiting = 0;
    uct_xrcinline_verbs_recv_qp_t *qp;

    uct_xrcinline_table_for_each(qp, &qps->by_key) {
        if (qp->is_ours && qp->is_shared &&
            (qp->state == UCT_XRCINLINE_VERBS_RECV_QP_CONNECTED)) {
            is_waiting |= qps->is_closing || uct_xrcinline_verbs_cm_disconnect(
                                                     qps->cm, qp->conn.id);
        }
    }

    qps->is_closing = 1;
    return is_waiting;
}

uct_xrcinline_verbs_recv_qp_t *
uct_xrcinline_verbs_recv_qps_next_ended(uct_xrcinline_verbs_recv_qps_t *qps)
{
    uct_xrcinline_verbs_recv_qp_t *qp;

    if (ucs_list_is_empty(&qps->ended)) {
        return NULL;
    }

    qp = ucs_list_head(&qps->ended, uct_xrcinline_verbs_recv_qp_t, list);
    uct_xrcinline_verbs_recv_qp_move(qp, NULL);
    return qp;
}

static void uct_xrcinline_verbs_recv_qp_on_event(
        uct_xrcinline_verbs_conn_t           *conn,
        const uct_xrcinline_verbs_cm_event_t *event)
{
    uct_xrcinline_verbs_recv_qp_t *qp =
            ucs_container_of(conn, uct_xrcinline_verbs_recv_qp_t, conn);

    if (event->type != RDMA_CM_EVENT_ESTABLISHED) {
        uct_xrcinline_verbs_recv_qp_end(qp);
    } else if (qp->state == UCT_XRCINLINE_VERBS_RECV_QP_NEW) {
        uct_xrcinline_verbs_recv_qp_enter(
                qp, UCT_XRCINLINE_VERBS_RECV_QP_CONNECTED);
        if (qp->owner->is_closing) {
            uct_xrcinline_verbs_cm_disconnect(qp->owner->cm, conn->id);
        }
    }
}

void uct_xrcinline_verbs_recv_qp_watch(uct_xrcinline_verbs_recv_qp_t *qp,
                                       struct rdma_cm_id             *id)
{
    qp->conn = (uct_xrcinline_verbs_conn_t){
        id, uct_xrcinline_verbs_recv_qp_on_event
    };
    id->context = &qp->conn;
}

static void uct_xrcinline_verbs_recv_qp_close_handle(
        const uct_xrcinline_verbs_recv_qp_t *qp)
{
    if (qp->xrc != NULL) {
        uct_xrcinline_verbs_shared_qp_close(qp->owner->domain, qp->xrc);
    } else {
        uct_xrcinline_verbs_device_destroy_qp(qp->owner->cm->device, qp->ibv);
    }
}

/* It copies the draft, and takes its handle over even if it fails. */
static uct_xrcinline_verbs_recv_qp_t *
uct_xrcinline_verbs_recv_qps_add(const uct_xrcinline_verbs_recv_qp_t *draft,
                                 const uct_xrcinline_verbs_join_t    *join,
                                 const struct in6_addr               *sender_ip)
{
    uct_xrcinline_verbs_recv_qps_t *qps = draft->owner;
    uint64_t                        key = uct_xrcinline_verbs_recv_qp_key(
                                   draft->ibv->qp_num, draft->is_shared, join->token);
    int is_known = (uct_xrcinline_table_get(&qps->by_key, key) != NULL);
    uct_xrcinline_verbs_recv_qp_t *qp =
            is_known ? NULL :
                       uct_xrcinline_table_new(&qps->by_key, key, sizeof(*qp),
                                               "xrcinline receive qp");

    if (qp == NULL) {
        uct_xrcinline_verbs_device_failed(qps->cm->device, "keeping a QP",
                                          is_known ? EEXIST : ENOMEM);
        uct_xrcinline_verbs_recv_qp_close_handle(draft);
        return NULL;
    }

    *qp        = *draft;
    qp->token  = join->token;
    qp->sender = (uct_xrcinline_verbs_listener_t){ *sender_ip, join->service,
                                                   join->is_ambiguous };
    ucs_list_head_init(&qp->links);
    ucs_list_head_init(&qp->list);
    qp->key = key;
    return qp;
}

static void
uct_xrcinline_verbs_recv_qp_destroy(uct_xrcinline_verbs_recv_qp_t *qp)
{
    uct_xrcinline_verbs_recv_qps_t *qps = qp->owner;

    ucs_assert(ucs_list_is_empty(&qp->links));
    uct_xrcinline_table_remove(&qps->by_key, qp->key, qp);
    uct_xrcinline_verbs_recv_qp_move(qp, NULL);
    uct_xrcinline_verbs_recv_qp_close_handle(qp);
    uct_xrcinline_verbs_cm_destroy_id(qps->cm, &qp->conn.id);
    ucs_free(qp);
}

void uct_xrcinline_verbs_recv_qp_release(uct_xrcinline_verbs_recv_qp_t *qp)
{
    if (ucs_list_is_empty(&qp->links) && (qp->conn.id == NULL)) {
        uct_xrcinline_verbs_recv_qp_destroy(qp);
    }
}

uct_xrcinline_verbs_recv_qp_t *uct_xrcinline_verbs_recv_qp_create(
        uct_xrcinline_verbs_recv_qps_t       *qps,
        const uct_xrcinline_verbs_qp_shape_t *rc_shape, int is_shared,
        const uct_xrcinline_verbs_join_t *join,
        const struct in6_addr            *sender_ip)
{
    uct_xrcinline_verbs_recv_qp_t draft = { .owner     = qps,
                                            .is_ours   = 1,
                                            .is_shared = is_shared };

    if (rc_shape != NULL) {
        draft.ibv =
                uct_xrcinline_verbs_device_create_qp(qps->cm->device, rc_shape);
    } else {
        draft.xrc = uct_xrcinline_verbs_shared_qp_create(qps->domain);
        draft.ibv = (draft.xrc != NULL) ? draft.xrc->ibv : NULL;
    }
    if (draft.ibv == NULL) {
        uct_xrcinline_verbs_device_qp_failed(qps->cm->device, errno);
        return NULL;
    }
    return uct_xrcinline_verbs_recv_qps_add(&draft, join, sender_ip);
}

uct_xrcinline_verbs_recv_qp_t *
uct_xrcinline_verbs_recv_qp_join(uct_xrcinline_verbs_recv_qps_t   *qps,
                                 const uct_xrcinline_verbs_join_t *join,
                                 const struct in6_addr            *sender_ip)
{
    uint32_t                       qp_num = ntohl(join->recv_qp_num);
    uct_xrcinline_verbs_recv_qp_t  draft  = { .owner = qps, .is_shared = 1 };
    uct_xrcinline_verbs_recv_qp_t *qp     = uct_xrcinline_table_get(
                &qps->by_key,
                uct_xrcinline_verbs_recv_qp_key(qp_num, 1, join->token));

    if (qp != NULL) {
        return (qp->is_shared &&
                (qp->state < UCT_XRCINLINE_VERBS_RECV_QP_DRAINING)) ?
                       qp :
                       NULL;
    }

    draft.xrc = uct_xrcinline_verbs_shared_qp_open(qps->domain, qp_num);
    if (draft.xrc == NULL) {
        if (errno != EINVAL) {
            uct_xrcinline_verbs_device_failed(qps->cm->device, "ibv_open_qp",
                                              errno);
        }
        return NULL;
    }

    draft.ibv = draft.xrc->ibv;
    qp        = uct_xrcinline_verbs_recv_qps_add(&draft, join, sender_ip);
    if (qp != NULL) {
        uct_xrcinline_verbs_recv_qp_enter(
                qp, UCT_XRCINLINE_VERBS_RECV_QP_CONNECTED);
    }
    return qp;
}

void uct_xrcinline_verbs_recv_qps_init(uct_xrcinline_verbs_recv_qps_t *qps,
                                       uct_xrcinline_verbs_cm_t       *cm,
                                       uct_xrcinline_verbs_task_t     *on_end)
{
    qps->cm     = cm;
    qps->on_end = on_end;
    ucs_list_head_init(&qps->connected);
    ucs_list_head_init(&qps->asked);
    ucs_list_head_init(&qps->draining);
    ucs_list_head_init(&qps->ended);
}

void uct_xrcinline_verbs_recv_qps_cleanup(uct_xrcinline_verbs_recv_qps_t *qps)
{
    uct_xrcinline_verbs_recv_qp_t *qp;

    uct_xrcinline_table_for_each(qp, &qps->by_key) {
        uct_xrcinline_verbs_recv_qp_destroy(qp);
    }
    uct_xrcinline_table_cleanup(&qps->by_key);
}
