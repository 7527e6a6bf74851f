/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "link.h"

#include <ucs/debug/memtrack_int.h>

void uct_xrcinline_verbs_link_end(uct_xrcinline_verbs_links_t *links,
                                  uct_xrcinline_verbs_link_t  *link)
{
    int is_draining = 0;

    if (link->has_ended) {
        return;
    }

    uct_xrcinline_verbs_window_shut(&links->windows, &link->window);
    if (!link->qp->is_shared) {
        uct_xrcinline_verbs_inbox_lock(links->inbox);
        uct_xrcinline_verbs_recv_qp_end(link->qp);
        is_draining = (link->qp->state == UCT_XRCINLINE_VERBS_RECV_QP_DRAINING);
        uct_xrcinline_verbs_inbox_unlock(links->inbox);
    }

    /* Otherwise this is called again, when the CQ has its last buffer. */
    if (!is_draining) {
        ucs_debug("xrcinline: link 0x%lx has ended", link->key);
        link->has_ended = 1;
        ucs_list_del(&link->list);
        ucs_list_add_tail(&links->ended, &link->list);
    }
}

void uct_xrcinline_verbs_link_top_up(uct_xrcinline_verbs_links_t *links,
                                     uct_xrcinline_verbs_link_t  *link)
{
    /* With no buffer for it, the sender is better off knowing. */
    if (ucs_unlikely(!uct_xrcinline_verbs_window_top_up(&links->windows,
                                                        &link->window))) {
        uct_xrcinline_verbs_link_end(links, link);
    }
}

void uct_xrcinline_verbs_links_read_notices(uct_xrcinline_verbs_links_t *links,
                                            unsigned doorbell)
{
    uct_xrcinline_verbs_link_t *link;
    __be32                      notice;

    ucs_list_for_each(link, &links->by_doorbell[doorbell], list) {
        notice = uct_xrcinline_verbs_notice((uint32_t)link->key);
        if (!link->window.is_shut &&
            __atomic_compare_exchange_n(&link->window.words->state.notice,
                                        &notice, 0, 0, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
            uct_xrcinline_verbs_window_on_request(&links->windows,
                                                  &link->window);
        }
    }
}

static uct_xrcinline_verbs_link_t *
uct_xrcinline_verbs_link_create(uct_xrcinline_verbs_links_t      *links,
                                uct_xrcinline_verbs_recv_qp_t    *qp,
                                const uct_xrcinline_verbs_join_t *join,
                                uint64_t key, int has_own_queue)
{
    uct_xrcinline_verbs_link_t *link =
            ucs_calloc(1, sizeof(*link), "xrcinline link");

    if (link == NULL) {
        goto err;
    }

    link->stream = uct_xrcinline_verbs_stream_get(&links->streams, join->stream,
                                                  ntohl(join->first));
    if (link->stream == NULL) {
        goto err_free;
    }

    if (uct_xrcinline_verbs_window_init(&links->windows, &link->window, join,
                                        has_own_queue ? qp->ibv : NULL,
                                        key) != UCS_OK) {
        goto err_put_stream;
    }

    link->key = key;
    link->qp  = qp;
    ucs_list_add_tail(&qp->links, &link->qp_list);
    ucs_list_add_tail(&links->arrivals, &link->list);
    uct_xrcinline_verbs_inbox_post(links->inbox, &links->update);
    return link;

err_put_stream:
    uct_xrcinline_verbs_stream_put(&links->streams, link->stream);
err_free:
    ucs_free(link);
err:
    uct_xrcinline_verbs_device_failed(links->qps.cm->device, "making a link",
                                      ENOMEM);
    return NULL;
}

static uct_xrcinline_verbs_link_t *
uct_xrcinline_verbs_link_on_qp(uct_xrcinline_verbs_recv_qp_t *qp, uint64_t key)
{
    uct_xrcinline_verbs_link_t *link;

    ucs_list_for_each(link, &qp->links, qp_list) {
        if (link->key == key) {
            return link;
        }
    }
    return NULL;
}

uct_xrcinline_verbs_answer_t
uct_xrcinline_verbs_link_open(uct_xrcinline_verbs_links_t      *links,
                              uct_xrcinline_verbs_recv_qp_t    *qp,
                              const uct_xrcinline_verbs_join_t *join,
                              int                               has_own_queue)
{
    uint64_t key = uct_xrcinline_verbs_link_key(
            qp->ibv->qp_num,
            ntohl(join->link_id) & UCT_XRCINLINE_VERBS_LINK_ID_MASK);
    uct_xrcinline_verbs_link_t *link = uct_xrcinline_verbs_link_on_qp(qp, key);
    uct_xrcinline_verbs_link_words_t *words;
    uct_xrcinline_verbs_credit_t      credit;

    if (join->must_resume && (uct_xrcinline_table_get(&links->streams.by_name,
                                                      join->stream) == NULL)) {
        return (uct_xrcinline_verbs_answer_t){
            .verdict = UCT_XRCINLINE_VERBS_VERDICT_FORGOTTEN
        };
    }

    if (link == NULL) {
        link = uct_xrcinline_verbs_link_create(links, qp, join, key,
                                               has_own_queue);
    }
    if ((link == NULL) || (link->stream->name != join->stream)) {
        return (uct_xrcinline_verbs_answer_t){
            .verdict = UCT_XRCINLINE_VERBS_VERDICT_FAILED
        };
    }

    words  = link->window.words;
    credit = uct_xrcinline_verbs_window_published(&link->window);
    return (uct_xrcinline_verbs_answer_t){
        .state_address =
                htobe64((uintptr_t)&words->state + links->windows.words.offset),
        .state_rkey = htonl(words->super.rkey),
        .limit      = credit.limit,
        .floor      = credit.floor,
        .verdict    = UCT_XRCINLINE_VERBS_VERDICT_OK
    };
}

static void uct_xrcinline_verbs_link_destroy(uct_xrcinline_verbs_links_t *links,
                                             uct_xrcinline_verbs_link_t  *link)
{
    uct_xrcinline_table_remove(&links->by_key, link->key, link);

    /* A QP with a receive queue must go before its buffers. */
    ucs_list_del(&link->qp_list);
    uct_xrcinline_verbs_recv_qp_release(link->qp);
    uct_xrcinline_verbs_window_cleanup(&links->windows, &link->window);
    uct_xrcinline_verbs_stream_put(&links->streams, link->stream);
    ucs_free(link);
}

static void
uct_xrcinline_verbs_links_destroy_all(uct_xrcinline_verbs_links_t *links,
                                      ucs_list_link_t             *list)
{
    uct_xrcinline_verbs_link_t *link, *next;

    ucs_list_for_each_safe(link, next, list, list) {
        uct_xrcinline_verbs_link_destroy(links, link);
    }
    ucs_list_head_init(list);
}

void uct_xrcinline_verbs_links_free_ended(uct_xrcinline_verbs_links_t *links)
{
    uct_xrcinline_verbs_inbox_lock(links->inbox);
    links->last = NULL;
    uct_xrcinline_verbs_links_destroy_all(links, &links->ended);
    uct_xrcinline_verbs_inbox_unlock(links->inbox);
}

/* A sender has one peer for us at a time, and counts its links up. */
static void
uct_xrcinline_verbs_link_end_earlier(uct_xrcinline_verbs_links_t      *links,
                                     const uct_xrcinline_verbs_link_t *link)
{
    uct_xrcinline_verbs_link_t *other;

    ucs_list_for_each(other, &link->qp->links, qp_list) {
        if (other == link) {
            return;
        }
        if (((link->key - other->key) & UCT_XRCINLINE_VERBS_LINK_ID_MASK) <=
            UCT_XRCINLINE_VERBS_LINK_ID_MASK / 2) {
            uct_xrcinline_verbs_link_end(links, other);
        }
    }
}

static void uct_xrcinline_verbs_link_adopt(uct_xrcinline_verbs_links_t *links,
                                           uct_xrcinline_verbs_link_t  *link)
{
    ucs_list_add_tail(
            &links->by_doorbell[link->key % UCT_XRCINLINE_VERBS_NUM_DOORBELLS],
            &link->list);
    if (!uct_xrcinline_table_put(&links->by_key, link->key, link)) {
        uct_xrcinline_verbs_device_failed(links->qps.cm->device, "realloc",
                                          ENOMEM);
        uct_xrcinline_verbs_link_end(links, link);
        return;
    }

    uct_xrcinline_verbs_window_open(&links->windows, &link->window);
    ucs_debug("xrcinline: link 0x%lx begins at message %u", link->key,
              link->window.received);
    uct_xrcinline_verbs_link_end_earlier(links, link);
    if (link->qp->state < UCT_XRCINLINE_VERBS_RECV_QP_DRAINING) {
        uct_xrcinline_verbs_link_top_up(links, link);
    }
}

void uct_xrcinline_verbs_links_update(uct_xrcinline_verbs_links_t *links)
{
    uct_xrcinline_verbs_recv_qp_t *qp;
    uct_xrcinline_verbs_link_t    *link;

    uct_xrcinline_verbs_inbox_lock(links->inbox);
    while (!ucs_list_is_empty(&links->arrivals)) {
        uct_xrcinline_verbs_link_adopt(
                links, ucs_list_extract_head(&links->arrivals,
                                             uct_xrcinline_verbs_link_t, list));
    }

    while ((qp = uct_xrcinline_verbs_recv_qps_next_ended(&links->qps)) !=
           NULL) {
        ucs_list_for_each(link, &qp->links, qp_list) {
            uct_xrcinline_verbs_link_end(links, link);
        }
        uct_xrcinline_verbs_recv_qp_release(qp);
    }

    uct_xrcinline_verbs_windows_renew_spare(&links->windows);
    uct_xrcinline_verbs_inbox_unlock(links->inbox);
}

static void
uct_xrcinline_verbs_links_on_update(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_links_update(
            ucs_container_of(task, uct_xrcinline_verbs_links_t, update));
}

uct_xrcinline_verbs_link_t *
uct_xrcinline_verbs_links_find(uct_xrcinline_verbs_links_t *links, uint64_t key)
{
    uct_xrcinline_verbs_link_t *link =
            uct_xrcinline_table_get(&links->by_key, key);

    if (link == NULL) {
        uct_xrcinline_verbs_links_update(links);
        link = uct_xrcinline_table_get(&links->by_key, key);
    }
    return link;
}

void uct_xrcinline_verbs_links_init(uct_xrcinline_verbs_links_t *links,
                                    uct_xrcinline_verbs_rx_t    *rx,
                                    uct_xrcinline_verbs_cm_t    *cm)
{
    unsigned i;

    links->inbox      = cm->inbox;
    links->update.run = uct_xrcinline_verbs_links_on_update;
    ucs_list_head_init(&links->ended);
    ucs_list_head_init(&links->arrivals);
    for (i = 0; i < UCT_XRCINLINE_VERBS_NUM_DOORBELLS; ++i) {
        ucs_list_head_init(&links->by_doorbell[i]);
    }
    uct_xrcinline_verbs_windows_init(&links->windows, rx);
    uct_xrcinline_verbs_recv_qps_init(&links->qps, cm, &links->update);
    uct_xrcinline_verbs_streams_init(&links->streams);
}

void uct_xrcinline_verbs_links_cleanup(uct_xrcinline_verbs_links_t *links)
{
    unsigned i;

    uct_xrcinline_verbs_links_destroy_all(links, &links->ended);
    uct_xrcinline_verbs_links_destroy_all(links, &links->arrivals);
    for (i = 0; i < UCT_XRCINLINE_VERBS_NUM_DOORBELLS; ++i) {
        uct_xrcinline_verbs_links_destroy_all(links, &links->by_doorbell[i]);
    }

    uct_xrcinline_table_cleanup(&links->by_key);
    uct_xrcinline_verbs_recv_qps_cleanup(&links->qps);
    uct_xrcinline_verbs_streams_cleanup(&links->streams);
}
