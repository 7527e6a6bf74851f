/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "keepalive.h"

#define UCT_XRCINLINE_VERBS_KEEPALIVE_MAX_UNDER_WAY 8
#define UCT_XRCINLINE_VERBS_KEEPALIVE_MAX_BACKOFF   64 /* periods */

/* Between two requests, for each QP that we hold. A job in which all talk to
 * all then makes no more than 100 a second, whatever its size. */
#define UCT_XRCINLINE_VERBS_KEEPALIVE_PACE_MSEC 10

/* The QP whose period has ended, or NULL */
static uct_xrcinline_verbs_recv_qp_t *
uct_xrcinline_verbs_keepalive_next(uct_xrcinline_verbs_keepalive_t *keepalive,
                                   ucs_time_t                       now)
{
    ucs_list_link_t               *list = &keepalive->qps->connected;
    uct_xrcinline_verbs_recv_qp_t *qp =
            ucs_list_is_empty(list) ?
                    NULL :
                    ucs_list_head(list, uct_xrcinline_verbs_recv_qp_t, list);

    return ((qp != NULL) && (now >= qp->listed_at + keepalive->period)) ? qp :
                                                                          NULL;
}

/* A sender that does not answer may only be stopped. But if its address does
 * not resolve, its node is down, and if another program accepts, it has ended.
 */
static int uct_xrcinline_verbs_keepalive_says_unused(
        const uct_xrcinline_verbs_connect_t *request)
{
    return (request->status == UCS_OK) ?
                   (request->reply.answer.verdict ==
                    UCT_XRCINLINE_VERBS_VERDICT_CLOSED) :
                   ((request->last_event == RDMA_CM_EVENT_ADDR_ERROR) ||
                    (request->last_event == RDMA_CM_EVENT_CONNECT_RESPONSE));
}

static void uct_xrcinline_verbs_keepalive_take_answers(
        uct_xrcinline_verbs_keepalive_t *keepalive)
{
    uct_xrcinline_verbs_recv_qp_t *qp, *next;

    ucs_list_for_each_safe(qp, next, &keepalive->qps->asked, list) {
        if (!uct_xrcinline_verbs_connect_has_ended(qp->keepalive)) {
            continue;
        }

        if (uct_xrcinline_verbs_keepalive_says_unused(qp->keepalive)) {
            ucs_debug("xrcinline: receive QP %u is unused", qp->ibv->qp_num);
            keepalive->num_paid += 2;
            uct_xrcinline_verbs_recv_qp_end(qp);
        } else {
            uct_xrcinline_verbs_recv_qp_move(qp, &keepalive->qps->connected);
        }
    }
}

/* Returns 0 if it is too soon. */
static int
uct_xrcinline_verbs_keepalive_ask(uct_xrcinline_verbs_keepalive_t *keepalive,
                                  uct_xrcinline_verbs_recv_qp_t   *qp,
                                  ucs_time_t                       now)
{
    uct_xrcinline_verbs_recv_qps_t      *qps    = keepalive->qps;
    uct_xrcinline_verbs_connect_params_t params = {
        .request     = { .kind = UCT_XRCINLINE_VERBS_CONNECT_KEEPALIVE,
                         .join = { .token       = qp->token,
                                   .recv_qp_num = htonl(qp->ibv->qp_num) } },
        .target      = qp->sender,
        .max_retries = qps->cm->settings.connect_retries,
        .on_end      = &keepalive->task
    };

    if ((ucs_list_length(&qps->asked) ==
         UCT_XRCINLINE_VERBS_KEEPALIVE_MAX_UNDER_WAY) ||
        ((keepalive->num_paid == 0) && (now < keepalive->ask_at))) {
        return 0;
    }

    keepalive->num_paid -= (keepalive->num_paid > 0);
    keepalive->ask_at =
            now + (kh_size(&qps->by_key) *
                   ucs_time_from_msec(UCT_XRCINLINE_VERBS_KEEPALIVE_PACE_MSEC));
    uct_xrcinline_verbs_recv_qp_move(qp, &qps->asked);
    qp->keepalive = uct_xrcinline_verbs_connect_start(qps->cm, &params);
    if (qp->keepalive == NULL) {
        uct_xrcinline_verbs_recv_qp_move(qp, &qps->connected);
    }
    return 1;
}

/* For a QP whose period has ended. Returns 0 if it has to wait. */
static int
uct_xrcinline_verbs_keepalive_visit(uct_xrcinline_verbs_keepalive_t *keepalive,
                                    uct_xrcinline_verbs_recv_qp_t   *qp,
                                    ucs_time_t                       now)
{
    uint32_t                    traffic = 0;
    unsigned                    count;
    uct_xrcinline_verbs_link_t *link;

    ucs_list_for_each(link, &qp->links, qp_list) {
        traffic += link->window.received;
    }

    count = (traffic == qp->traffic) ? (qp->num_silences + 1) : 0;
    if ((count == 0) ||
        (!ucs_is_pow2(count) &&
         ((count % UCT_XRCINLINE_VERBS_KEEPALIVE_MAX_BACKOFF) != 0))) {
        uct_xrcinline_verbs_recv_qp_move(qp, &keepalive->qps->connected);
    } else if (!uct_xrcinline_verbs_keepalive_ask(keepalive, qp, now)) {
        return 0;
    }

    qp->traffic      = traffic;
    qp->num_silences = count;
    return 1;
}

static void uct_xrcinline_verbs_keepalive_run(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_keepalive_t *keepalive =
            ucs_container_of(task, uct_xrcinline_verbs_keepalive_t, task);
    uct_xrcinline_verbs_inbox_t   *inbox = keepalive->qps->cm->inbox;
    ucs_time_t                     now   = ucs_get_time();
    uct_xrcinline_verbs_recv_qp_t *qp;

    uct_xrcinline_verbs_inbox_lock(inbox);
    uct_xrcinline_verbs_keepalive_take_answers(keepalive);
    do {
        qp = uct_xrcinline_verbs_keepalive_next(keepalive, now);
    } while ((qp != NULL) &&
             uct_xrcinline_verbs_keepalive_visit(keepalive, qp, now));

    /* A sleeper is not woken for each QP. */
    keepalive->run_at = now + (keepalive->period / 4);
    if (qp == NULL) {
        keepalive->num_paid = 0;
    } else {
        keepalive->run_at = ucs_max(keepalive->run_at, keepalive->ask_at);
    }
    uct_xrcinline_verbs_inbox_unlock(inbox);
}

void uct_xrcinline_verbs_keepalive_tick(
        uct_xrcinline_verbs_keepalive_t *keepalive)
{
    ucs_time_t now = ucs_get_time();

    if ((now >= keepalive->run_at) &&
        (uct_xrcinline_verbs_keepalive_next(keepalive, now) != NULL)) {
        uct_xrcinline_verbs_inbox_post(keepalive->qps->cm->inbox,
                                       &keepalive->task);
    }
}

void uct_xrcinline_verbs_keepalive_init(
        uct_xrcinline_verbs_keepalive_t *keepalive,
        uct_xrcinline_verbs_recv_qps_t  *qps)
{
    keepalive->qps      = qps;
    keepalive->task.run = uct_xrcinline_verbs_keepalive_run;
}
