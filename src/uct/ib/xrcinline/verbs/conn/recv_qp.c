/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "recv_qp.h"

#include <ucs/debug/memtrack_int.h>

#define UCT_XRCINLINE_VERBS_QUERY_PERIOD_SEC 1

/* More than one, so that ended QPs cannot pile up faster than they are found */
#define UCT_XRCINLINE_VERBS_QUERIES_PER_JOIN 2

/* NOLINTBEGIN(clang-analyzer-*): khash's own code */
KHASH_IMPL(uct_xrcinline_verbs_recv_qps, khint32_t,
           uct_xrcinline_verbs_recv_qp_t *, 1, kh_int_hash_func,
           kh_int_hash_equal)
/* NOLINTEND(clang-analyzer-*) */

static void uct_xrcinline_verbs_recv_qp_move(uct_xrcinline_verbs_recv_qp_t *qp,
                                             ucs_list_link_t *list)
{
    ucs_list_del(&qp->list);
    ucs_list_head_init(&qp->list);
    if (list != NULL) {
        ucs_list_add_tail(list, &qp->list);
    }
}

void uct_xrcinline_verbs_recv_qp_end(uct_xrcinline_verbs_recv_qp_t *qp)
{
    struct ibv_qp_attr        attr = { .qp_state = IBV_QPS_ERR };
    uct_xrcinline_verbs_cm_t *cm   = qp->owner->cm;

    if (qp->has_ended) {
        return;
    }

    /* That tells those who have joined, and gives back a buffer that it has
     * taken. */
    if (qp->is_ours) {
        uct_xrcinline_verbs_device_release_failed(
                cm->device, "ibv_modify_qp",
                ibv_modify_qp(qp->ibv, &attr, IBV_QP_STATE));
    }

    qp->has_ended = 1;
    uct_xrcinline_verbs_cm_destroy_id(cm, &qp->conn.id);
    uct_xrcinline_verbs_recv_qp_move(qp, &qp->owner->ended);
    uct_xrcinline_verbs_inbox_post(cm->inbox, qp->owner->on_end);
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

static int uct_xrcinline_verbs_recv_qp_query(uct_xrcinline_verbs_recv_qp_t *qp,
                                             struct ibv_qp_attr *attr)
{
    int ret = uct_xrcinline_verbs_shared_qp_query(qp->xrc, attr);

    if (ret != 0) {
        uct_xrcinline_verbs_device_failed(qp->owner->cm->device, "ibv_query_qp",
                                          uct_xrcinline_verbs_errno(ret));
    }
    qp->queried_at = ucs_get_time();
    uct_xrcinline_verbs_recv_qp_move(qp, &qp->owner->shared);
    return ret == 0;
}

/* While a job starts, none is old enough. */
static void
uct_xrcinline_verbs_recv_qps_query_oldest(uct_xrcinline_verbs_recv_qps_t *qps)
{
    struct ibv_qp_attr             attr;
    uct_xrcinline_verbs_recv_qp_t *qp;

    if (ucs_list_is_empty(&qps->shared)) {
        return;
    }

    qp = ucs_list_head(&qps->shared, uct_xrcinline_verbs_recv_qp_t, list);
    if ((ucs_get_time() >=
         qp->queried_at +
                 ucs_time_from_sec(UCT_XRCINLINE_VERBS_QUERY_PERIOD_SEC)) &&
        uct_xrcinline_verbs_recv_qp_query(qp, &attr) &&
        (attr.qp_state == IBV_QPS_ERR)) {
        uct_xrcinline_verbs_recv_qp_end(qp);
    }
}

void uct_xrcinline_verbs_recv_qps_tick(uct_xrcinline_verbs_recv_qps_t *qps)
{
    ucs_time_t now = ucs_get_time();

    if (now >= qps->query_at) {
        qps->query_at =
                now + ucs_time_from_sec(UCT_XRCINLINE_VERBS_QUERY_PERIOD_SEC);
        uct_xrcinline_verbs_recv_qps_query_oldest(qps);
    }
}

static void uct_xrcinline_verbs_recv_qp_on_event(
        uct_xrcinline_verbs_conn_t           *conn,
        const uct_xrcinline_verbs_cm_event_t *event)
{
    if (event->type != RDMA_CM_EVENT_ESTABLISHED) {
        uct_xrcinline_verbs_recv_qp_end(
                ucs_container_of(conn, uct_xrcinline_verbs_recv_qp_t, conn));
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

static void
uct_xrcinline_verbs_recv_qps_close_handle(uct_xrcinline_verbs_recv_qps_t  *qps,
                                          struct ibv_qp                   *ibv,
                                          uct_xrcinline_verbs_shared_qp_t *xrc)
{
    if (xrc != NULL) {
        uct_xrcinline_verbs_shared_qp_close(qps->domain, xrc);
    } else {
        uct_xrcinline_verbs_device_destroy_qp(qps->cm->device, ibv);
    }
}

/* It takes the handle over, even if it fails. */
static uct_xrcinline_verbs_recv_qp_t *
uct_xrcinline_verbs_recv_qps_add(uct_xrcinline_verbs_recv_qps_t  *qps,
                                 struct ibv_qp                   *ibv,
                                 uct_xrcinline_verbs_shared_qp_t *xrc)
{
    uct_xrcinline_verbs_recv_qp_t *qp =
            ucs_malloc(sizeof(*qp), "xrcinline receive qp");
    int      ret  = UCS_KH_PUT_FAILED;
    khiter_t slot = 0;

    if (qp != NULL) {
        slot = kh_put(uct_xrcinline_verbs_recv_qps, &qps->by_number,
                      ibv->qp_num, &ret);
    }
    if (ret == UCS_KH_PUT_FAILED) {
        uct_xrcinline_verbs_device_failed(qps->cm->device, "malloc", ENOMEM);
        uct_xrcinline_verbs_recv_qps_close_handle(qps, ibv, xrc);
        ucs_free(qp);
        return NULL;
    }

    *qp = (uct_xrcinline_verbs_recv_qp_t){
        .ibv = ibv, .xrc = xrc, .owner = qps, .queried_at = ucs_get_time()
    };
    ucs_list_head_init(&qp->links);
    ucs_list_head_init(&qp->list);
    kh_value(&qps->by_number, slot) = qp;
    return qp;
}

static void
uct_xrcinline_verbs_recv_qp_destroy(uct_xrcinline_verbs_recv_qp_t *qp)
{
    uct_xrcinline_verbs_recv_qps_t *qps = qp->owner;

    kh_del(uct_xrcinline_verbs_recv_qps, &qps->by_number,
           kh_get(uct_xrcinline_verbs_recv_qps, &qps->by_number,
                  qp->ibv->qp_num));
    ucs_list_del(&qp->list);
    uct_xrcinline_verbs_recv_qps_close_handle(qps, qp->ibv, qp->xrc);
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
        const uct_xrcinline_verbs_qp_shape_t *rc_shape, int is_shared)
{
    uct_xrcinline_verbs_shared_qp_t *xrc = NULL;
    struct ibv_qp                   *ibv;
    uct_xrcinline_verbs_recv_qp_t   *qp;

    if (rc_shape != NULL) {
        ibv = uct_xrcinline_verbs_device_create_qp(qps->cm->device, rc_shape);
    } else {
        xrc = uct_xrcinline_verbs_shared_qp_create(qps->domain);
        ibv = (xrc != NULL) ? xrc->ibv : NULL;
    }
    if (ibv == NULL) {
        uct_xrcinline_verbs_device_qp_failed(qps->cm->device, errno);
        return NULL;
    }

    qp = uct_xrcinline_verbs_recv_qps_add(qps, ibv, xrc);
    if (qp != NULL) {
        qp->is_ours   = 1;
        qp->is_shared = is_shared;
        uct_xrcinline_verbs_recv_qp_move(qp, is_shared ? &qps->shared : NULL);
    }
    return qp;
}

/* A QP ends with its last holder, and its number may be another's by now. */
static uct_xrcinline_verbs_recv_qp_t *
uct_xrcinline_verbs_recv_qp_open(uct_xrcinline_verbs_recv_qps_t   *qps,
                                 const uct_xrcinline_verbs_join_t *join)
{
    uct_xrcinline_verbs_shared_qp_t *xrc = uct_xrcinline_verbs_shared_qp_open(
            qps->domain, ntohl(join->recv_qp_num));
    struct ibv_qp_attr             attr;
    uct_xrcinline_verbs_recv_qp_t *qp;

    if (xrc == NULL) {
        if (errno != EINVAL) {
            uct_xrcinline_verbs_device_failed(qps->cm->device, "ibv_open_qp",
                                              errno);
        }
        return NULL;
    }

    qp = uct_xrcinline_verbs_recv_qps_add(qps, xrc->ibv, xrc);
    if (qp == NULL) {
        return NULL;
    }

    qp->is_shared = 1;
    if (!uct_xrcinline_verbs_recv_qp_query(qp, &attr) ||
        (attr.qp_state != IBV_QPS_RTR) ||
        (attr.dest_qp_num != ntohl(join->send_qp_num))) {
        uct_xrcinline_verbs_recv_qp_destroy(qp);
        return NULL;
    }
    return qp;
}

uct_xrcinline_verbs_recv_qp_t *
uct_xrcinline_verbs_recv_qp_join(uct_xrcinline_verbs_recv_qps_t   *qps,
                                 const uct_xrcinline_verbs_join_t *join)
{
    khiter_t slot = kh_get(uct_xrcinline_verbs_recv_qps, &qps->by_number,
                           ntohl(join->recv_qp_num));
    uct_xrcinline_verbs_recv_qp_t *qp;
    int                            i;

    if (slot != kh_end(&qps->by_number)) {
        qp = kh_value(&qps->by_number, slot);
        return (qp->is_shared && !qp->has_ended) ? qp : NULL;
    }

    for (i = 0; i < UCT_XRCINLINE_VERBS_QUERIES_PER_JOIN; ++i) {
        uct_xrcinline_verbs_recv_qps_query_oldest(qps);
    }
    return uct_xrcinline_verbs_recv_qp_open(qps, join);
}

void uct_xrcinline_verbs_recv_qps_init(uct_xrcinline_verbs_recv_qps_t *qps,
                                       uct_xrcinline_verbs_cm_t       *cm,
                                       uct_xrcinline_verbs_task_t     *on_end)
{
    qps->cm     = cm;
    qps->on_end = on_end;
    ucs_list_head_init(&qps->shared);
    ucs_list_head_init(&qps->ended);
}

void uct_xrcinline_verbs_recv_qps_cleanup(uct_xrcinline_verbs_recv_qps_t *qps)
{
    uct_xrcinline_verbs_recv_qp_t *qp;

    kh_foreach_value(&qps->by_number, qp, {
        uct_xrcinline_verbs_recv_qp_destroy(qp);
    }) kh_destroy_inplace(uct_xrcinline_verbs_recv_qps, &qps->by_number);
}
