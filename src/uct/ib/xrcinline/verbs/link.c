/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "link.h"

#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/sys.h>
#include <ucs/time/time.h>

#define UCT_XRCINLINE_VERBS_LINKS_MAX_SPARE 64
#define UCT_XRCINLINE_VERBS_LINK_MAX_STEP   16

/* A sender that joined a QP and was killed leaves a link that nothing ends. So
 * senders are asked after, whenever the links have doubled; but not while a job
 * is starting. */
#define UCT_XRCINLINE_VERBS_LINKS_MIN_AUDIT_SIZE 16
#define UCT_XRCINLINE_VERBS_LINKS_AUDIT_SEC      10

/* NOLINTBEGIN(clang-analyzer-*): khash's own code */
KHASH_IMPL(uct_xrcinline_verbs_links, khint32_t, uct_xrcinline_verbs_link_t *,
           1, kh_int_hash_func, kh_int_hash_equal)
/* NOLINTEND(clang-analyzer-*) */

static uct_xrcinline_verbs_link_t *
uct_xrcinline_verbs_links_get(uct_xrcinline_verbs_links_t *links, uint32_t id)
{
    khiter_t slot = kh_get(uct_xrcinline_verbs_links, &links->by_id, id);

    return (slot == kh_end(&links->by_id)) ? NULL :
                                             kh_value(&links->by_id, slot);
}

static int
uct_xrcinline_verbs_links_max_spare(const uct_xrcinline_verbs_iface_t *iface)
{
    return ucs_min(iface->rx.capacity / 4, UCT_XRCINLINE_VERBS_LINKS_MAX_SPARE);
}

static int
uct_xrcinline_verbs_link_credits(const uct_xrcinline_verbs_link_t *link)
{
    return (int32_t)(link->limit - link->received);
}

/* Only the adapter reads the word. The release keeps it behind the posting of
 * the buffers that it promises. */
static void
uct_xrcinline_verbs_link_grant(uct_xrcinline_verbs_link_t *link, int count)
{
    link->limit += count;
    atomic_store_explicit(
            &link->word->value,
            uct_xrcinline_verbs_credit_make(link->id, link->limit).whole,
            memory_order_release);
}

void uct_xrcinline_verbs_link_top_up(uct_xrcinline_verbs_link_t *link)
{
    uct_xrcinline_verbs_iface_t *iface = link->iface;
    uct_xrcinline_verbs_rx_t    *rx    = &iface->rx;
    int share = (rx->capacity - uct_xrcinline_verbs_links_max_spare(iface)) /
                (int)link->ledger->num_links;
    int held = uct_xrcinline_verbs_link_credits(link);
    int wanted;

    if (link->is_dying) {
        return;
    }

    link->window = ucs_min(link->window + link->step,
                           ucs_min(share, iface->links.max_window));
    wanted       = ucs_max(link->window - held, 0);
    uct_xrcinline_verbs_link_grant(
            link,
            uct_xrcinline_verbs_link_has_own_queue(link) ?
                    uct_xrcinline_verbs_rx_promise_own(rx, link->qp, link->id,
                                                       &link->posted, wanted,
                                                       held == 0) :
                    uct_xrcinline_verbs_rx_promise(rx, wanted, held == 0));

    held = uct_xrcinline_verbs_link_credits(link);
    link->step =
            ucs_max(ucs_min(held / 4, UCT_XRCINLINE_VERBS_LINK_MAX_STEP), 1);
    link->top_up_at = link->received + link->step;

    /* With no buffer for it, the sender is better off knowing. */
    if (held == 0) {
        uct_xrcinline_verbs_link_drop(link);
    }
}

void uct_xrcinline_verbs_link_drop(uct_xrcinline_verbs_link_t *link)
{
    struct ibv_qp_attr           attr  = { .qp_state = IBV_QPS_ERR };
    uct_xrcinline_verbs_iface_t *iface = link->iface;
    int                          ret;

    if (link->is_dying) {
        return;
    }

    link->is_dying = 1;
    ucs_list_del(&link->list);
    ucs_list_add_tail(&iface->links.dying, &link->list);

    /* To get back a buffer that it has taken. An XRC QP may be others' too. */
    if ((link->qp->qp_type == IBV_QPT_RC) && (iface->failure == UCS_OK)) {
        ret = ibv_modify_qp(link->qp, &attr, IBV_QP_STATE);
        uct_xrcinline_verbs_device_release_failed(iface->device,
                                                  "ibv_modify_qp", ret);
    }
}

static void
uct_xrcinline_verbs_link_on_hang_up(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_link_drop(
            ucs_container_of(task, uct_xrcinline_verbs_link_t, on_hang_up));
}

static void
uct_xrcinline_verbs_link_on_event(uct_xrcinline_verbs_conn_t           *conn,
                                  const uct_xrcinline_verbs_cm_event_t *event)
{
    uct_xrcinline_verbs_link_t *link =
            ucs_container_of(conn, uct_xrcinline_verbs_link_t, conn);

    if (event->type != RDMA_CM_EVENT_ESTABLISHED) {
        uct_xrcinline_verbs_cm_destroy_id(&link->iface->cm, &conn->id);
        uct_xrcinline_verbs_inbox_post(&link->iface->inbox, &link->on_hang_up);
    }
}

static void uct_xrcinline_verbs_link_on_answer(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_link_t *link =
            ucs_container_of(task, uct_xrcinline_verbs_link_t, on_answer);
    uct_xrcinline_verbs_call_t *call = &link->call;

    uct_xrcinline_verbs_call_close(call);
    if ((call->request.op == UCT_XRCINLINE_VERBS_OP_CLOSING) ||
        ((call->status == UCS_OK) &&
         (call->reply.verdict == UCT_XRCINLINE_VERBS_VERDICT_UNKNOWN))) {
        uct_xrcinline_verbs_link_drop(link);
    }
}

static void uct_xrcinline_verbs_link_ask(uct_xrcinline_verbs_link_t   *link,
                                         uct_xrcinline_verbs_op_code_t op)
{
    uct_xrcinline_verbs_call_close(&link->call);
    link->call.request.op       = op;
    link->call.request.received = htonl(link->received);
    uct_xrcinline_verbs_call_start(&link->call, &link->iface->cm);
}

uct_xrcinline_verbs_link_t *
uct_xrcinline_verbs_link_create(uct_xrcinline_verbs_iface_t *iface,
                                int                          has_own_queue)
{
    uct_xrcinline_verbs_links_t *links = &iface->links;
    uct_xrcinline_verbs_link_t  *link =
            ucs_calloc(1, sizeof(*link), "xrcinline link");

    if (link == NULL) {
        uct_xrcinline_verbs_device_failed(iface->device, "calloc", ENOMEM);
        return NULL;
    }

    link->word = uct_xrcinline_verbs_pool_get(&iface->words);
    if (link->word == NULL) {
        ucs_free(link);
        return NULL;
    }

    do {
        link->id = ++links->last_id & UCT_XRCINLINE_VERBS_LINK_ID_MASK;
    } while (uct_xrcinline_verbs_links_get(links, link->id) != NULL);

    link->iface    = iface;
    link->ledger   = has_own_queue ? &iface->rx.own : &iface->rx.shared;
    link->received = link->limit = UCT_XRCINLINE_VERBS_FIRST_COUNT;
    link->window                 = UCT_XRCINLINE_VERBS_LINK_FIRST_WINDOW;
    link->conn.handle            = uct_xrcinline_verbs_link_on_event;
    link->on_hang_up.run         = uct_xrcinline_verbs_link_on_hang_up;
    link->on_answer.run          = uct_xrcinline_verbs_link_on_answer;
    link->call.shape             = &iface->question_shape;
    link->call.on_end            = &link->on_answer;
    ucs_queue_head_init(&link->posted);
    links->num_own += has_own_queue;
    return link;
}

void uct_xrcinline_verbs_link_publish(uct_xrcinline_verbs_link_t *link)
{
    uct_xrcinline_verbs_links_t *links = &link->iface->links;
    int first = uct_xrcinline_verbs_link_has_own_queue(link) ?
                        0 :
                        ucs_min(ucs_min(links->spare, links->max_window),
                                UCT_XRCINLINE_VERBS_LINK_FIRST_WINDOW);

    links->spare -= first;
    uct_xrcinline_verbs_link_grant(link, first);
    ucs_list_add_tail(&links->arrivals, &link->list);
    uct_xrcinline_verbs_inbox_post(&link->iface->inbox, &links->adopt);
}

void uct_xrcinline_verbs_link_destroy(uct_xrcinline_verbs_link_t *link)
{
    uct_xrcinline_verbs_iface_t     *iface = link->iface;
    uct_xrcinline_verbs_rx_buffer_t *buffer;

    uct_xrcinline_verbs_call_close(&link->call);
    uct_xrcinline_verbs_cm_destroy_id(&iface->cm, &link->conn.id);
    uct_xrcinline_verbs_inbox_cancel(&iface->inbox, &link->on_hang_up);
    if ((link->qp != NULL) && link->is_joined) {
        uct_xrcinline_verbs_shared_qp_close(&iface->domain->shared_qps,
                                            link->qp);
    } else if (link->qp != NULL) {
        uct_xrcinline_verbs_device_destroy_qp(iface->device, link->qp);
    }

    while (!ucs_queue_is_empty(&link->posted)) {
        buffer = ucs_queue_pull_elem_non_empty(
                &link->posted, uct_xrcinline_verbs_rx_buffer_t, queue);
        ucs_mpool_put(buffer);
    }

    iface->links.num_own -= uct_xrcinline_verbs_link_has_own_queue(link);
    ucs_mpool_put(link->word);
    ucs_free(link);
}

void uct_xrcinline_verbs_links_bury(uct_xrcinline_verbs_iface_t *iface)
{
    uct_xrcinline_verbs_links_t *links = &iface->links;
    uct_xrcinline_verbs_link_t  *link, *next;

    uct_xrcinline_verbs_inbox_lock(&iface->inbox);
    ucs_list_for_each_safe(link, next, &links->dying, list) {
        if (uct_xrcinline_verbs_links_get(links, link->id) == link) {
            kh_del(uct_xrcinline_verbs_links, &links->by_id,
                   kh_get(uct_xrcinline_verbs_links, &links->by_id, link->id));
        }
        link->ledger->promised -= uct_xrcinline_verbs_link_credits(link);
        --link->ledger->num_links;
        uct_xrcinline_verbs_link_destroy(link);
    }

    ucs_list_head_init(&links->dying);
    links->last = NULL;
    links->audit_size =
            ucs_min(links->audit_size,
                    ucs_max(2 * kh_size(&links->by_id),
                            UCT_XRCINLINE_VERBS_LINKS_MIN_AUDIT_SIZE));
    uct_xrcinline_verbs_inbox_unlock(&iface->inbox);
}

static void uct_xrcinline_verbs_links_audit(uct_xrcinline_verbs_links_t *links)
{
    uct_xrcinline_verbs_link_t *link;

    if ((kh_size(&links->by_id) < links->audit_size) || links->is_closing ||
        (ucs_get_time() < links->audit_time)) {
        return;
    }

    links->audit_size = 2 * kh_size(&links->by_id);
    links->audit_time = ucs_get_time() +
                        ucs_time_from_sec(UCT_XRCINLINE_VERBS_LINKS_AUDIT_SEC);
    ucs_list_for_each(link, &links->live, list) {
        if (link->is_joined) {
            uct_xrcinline_verbs_link_ask(link, UCT_XRCINLINE_VERBS_OP_CHECK);
        }
    }
}

static void uct_xrcinline_verbs_link_adopt(uct_xrcinline_verbs_link_t *link)
{
    uct_xrcinline_verbs_links_t *links = &link->iface->links;
    khiter_t                     slot;
    int                          ret;

    ucs_list_add_tail(&links->live, &link->list);
    ++link->ledger->num_links;

    slot = kh_put(uct_xrcinline_verbs_links, &links->by_id, link->id, &ret);
    if (ret == UCS_KH_PUT_FAILED) {
        uct_xrcinline_verbs_device_failed(link->iface->device, "realloc",
                                          ENOMEM);
        uct_xrcinline_verbs_link_drop(link);
        return;
    }

    kh_value(&links->by_id, slot) = link;
    uct_xrcinline_verbs_link_top_up(link);
}

static void
uct_xrcinline_verbs_links_renew_spare(uct_xrcinline_verbs_iface_t *iface)
{
    if (iface->rx.srq != NULL) {
        iface->links.spare += uct_xrcinline_verbs_rx_promise(
                &iface->rx,
                uct_xrcinline_verbs_links_max_spare(iface) - iface->links.spare,
                0);
    }
}

static void uct_xrcinline_verbs_links_adopt(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_iface_t *iface =
            ucs_container_of(task, uct_xrcinline_verbs_iface_t, links.adopt);
    uct_xrcinline_verbs_links_t *links = &iface->links;

    uct_xrcinline_verbs_inbox_lock(&iface->inbox);
    while (!ucs_list_is_empty(&links->arrivals)) {
        uct_xrcinline_verbs_link_adopt(ucs_list_extract_head(
                &links->arrivals, uct_xrcinline_verbs_link_t, list));
    }
    uct_xrcinline_verbs_links_renew_spare(iface);
    uct_xrcinline_verbs_links_audit(links);
    uct_xrcinline_verbs_inbox_unlock(&iface->inbox);
}

uct_xrcinline_verbs_link_t *
uct_xrcinline_verbs_links_find(uct_xrcinline_verbs_iface_t *iface, uint32_t id)
{
    uct_xrcinline_verbs_link_t *link =
            uct_xrcinline_verbs_links_get(&iface->links, id);

    if (link == NULL) {
        uct_xrcinline_verbs_links_adopt(&iface->links.adopt);
        link = uct_xrcinline_verbs_links_get(&iface->links, id);
    }
    return link;
}

/* A shared QP on the device has failed: let go of it if it is ours. */
static void uct_xrcinline_verbs_links_sweep(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_links_t *links =
            ucs_container_of(task, uct_xrcinline_verbs_links_t, sweep);
    struct ibv_qp_attr          attr;
    uct_xrcinline_verbs_link_t *link, *next;

    ucs_list_for_each_safe(link, next, &links->live, list) {
        if (link->is_joined &&
            (uct_xrcinline_verbs_shared_qp_query(
                     &link->iface->domain->shared_qps, link->qp, &attr) == 0) &&
            (attr.qp_state == IBV_QPS_ERR)) {
            uct_xrcinline_verbs_link_drop(link);
        }
    }
}

void uct_xrcinline_verbs_links_close(uct_xrcinline_verbs_iface_t *iface)
{
    uct_xrcinline_verbs_link_t *link;

    ucs_list_for_each(link, &iface->links.live, list) {
        uct_xrcinline_verbs_link_ask(link, UCT_XRCINLINE_VERBS_OP_CLOSING);
    }
}

void uct_xrcinline_verbs_links_init(uct_xrcinline_verbs_iface_t *iface)
{
    uct_xrcinline_verbs_links_t *links = &iface->links;

    ucs_list_head_init(&links->live);
    ucs_list_head_init(&links->dying);
    ucs_list_head_init(&links->arrivals);
    links->adopt.run  = uct_xrcinline_verbs_links_adopt;
    links->sweep.run  = uct_xrcinline_verbs_links_sweep;
    links->audit_size = UCT_XRCINLINE_VERBS_LINKS_MIN_AUDIT_SIZE;
    links->audit_time = ucs_get_time() +
                        ucs_time_from_sec(UCT_XRCINLINE_VERBS_LINKS_AUDIT_SEC);

    /* An SRQ's number may soon be another's, and get its late messages. */
    links->last_id = (uint32_t)ucs_generate_uuid(iface->id);
}

void uct_xrcinline_verbs_links_start(uct_xrcinline_verbs_iface_t *iface)
{
    uct_xrcinline_verbs_links_renew_spare(iface);
}

void uct_xrcinline_verbs_links_cleanup(uct_xrcinline_verbs_iface_t *iface)
{
    uct_xrcinline_verbs_links_t *links = &iface->links;

    ucs_list_splice_tail(&links->dying, &links->live);
    uct_xrcinline_verbs_links_bury(iface);
    kh_destroy_inplace(uct_xrcinline_verbs_links, &links->by_id);
}
