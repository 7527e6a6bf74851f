/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "progress.h"

#define UCT_XRCINLINE_VERBS_MAX_POLL 64

/* Sends are looked after once in this many calls while messages keep coming. */
#define UCT_XRCINLINE_VERBS_POLLS_PER_TX 4

/* And this is for the doorbells, and for a failure of unsignalled requests. */
#define UCT_XRCINLINE_VERBS_POLLS_PER_CHECK 16

static UCS_F_NOINLINE void
uct_xrcinline_verbs_iface_bad_message(uct_xrcinline_verbs_iface_t *iface,
                                      const char                  *what)
{
    if (!iface->saw_bad_message) {
        iface->saw_bad_message = 1;
        ucs_error("xrcinline: %s dropped a message (%s), and will not log "
                  "more: run the same xrcinline release in every process, and "
                  "look in 'dmesg'",
                  iface->port->name, what);
    }
}

/* A repeat of one that we have had, or one that its sender has canceled */
static UCS_F_NOINLINE void
uct_xrcinline_verbs_link_skip(uct_xrcinline_verbs_iface_t *iface,
                              uct_xrcinline_verbs_link_t  *link)
{
    if (link->window.received == link->stream->next) {
        ++link->stream->next;
    } else if (UCS_CIRCULAR_COMPARE32(link->window.received, >,
                                      link->stream->next)) {
        uct_xrcinline_verbs_iface_bad_message(iface,
                                              "some before it are missing");
        uct_xrcinline_verbs_link_end(&iface->receiver.links, link);
    }
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_link_deliver(uct_xrcinline_verbs_iface_t     *iface,
                                 uct_xrcinline_verbs_link_t      *link,
                                 uct_xrcinline_verbs_rx_buffer_t *buffer,
                                 uint32_t imm, unsigned length)
{
    uct_xrcinline_verbs_rx_t *rx = &iface->receiver.rx;
    unsigned     flags  = (rx->reserve != NULL) ? UCT_CB_PARAM_FLAG_DESC : 0;
    char        *data   = uct_xrcinline_verbs_rx_payload(rx, buffer);
    uint8_t      id     = imm % UCT_AM_ID_MAX;
    ucs_status_t status = UCS_OK;

    if (ucs_unlikely((link->window.received != link->stream->next) ||
                     (imm & UCT_XRCINLINE_VERBS_IMM_VOID))) {
        uct_xrcinline_verbs_link_skip(iface, link);
    } else {
        ++link->stream->next;
        uct_iface_trace_am(&iface->super.super, UCT_AM_TRACE_TYPE_RECV, id,
                           data, length, "RX");
        status = uct_iface_invoke_am(&iface->super.super, id, data, length,
                                     flags);
    }

    if (ucs_unlikely(status == UCS_INPROGRESS) && flags) {
        uct_xrcinline_verbs_rx_keep(rx, buffer);
    } else {
        ucs_mpool_put_inline(buffer);
    }

    --*link->window.promised;
    if (++link->window.received == link->window.top_up_at) {
        uct_xrcinline_verbs_link_top_up(&iface->receiver.links, link);
    }
}

/* The fields of a completion that failed mean nothing. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_wc_is_message(const struct ibv_wc *wc)
{
    return (wc->status == IBV_WC_SUCCESS) && (wc->opcode == IBV_WC_RECV) &&
           (wc->wc_flags & IBV_WC_WITH_IMM);
}

/* An error ends the QP, and its sender is told. */
static void
uct_xrcinline_verbs_iface_discard(uct_xrcinline_verbs_iface_t     *iface,
                                  const struct ibv_wc             *wc,
                                  uct_xrcinline_verbs_rx_buffer_t *buffer)
{
    if (uct_xrcinline_verbs_wc_is_message(wc)) {
        ucs_debug("xrcinline: %s dropped a message for an earlier owner of its "
                  "SRQ's number",
                  iface->port->name);
    } else if (wc->status == IBV_WC_SUCCESS) {
        uct_xrcinline_verbs_iface_bad_message(iface,
                                              "it is not one of xrcinline's");
    } else if (wc->status != IBV_WC_WR_FLUSH_ERR) {
        uct_xrcinline_verbs_iface_bad_message(iface,
                                              ibv_wc_status_str(wc->status));
    }
    ucs_mpool_put(buffer);
}

static UCS_F_NOINLINE void
uct_xrcinline_verbs_iface_receive_own(uct_xrcinline_verbs_iface_t *iface,
                                      const struct ibv_wc         *wc)
{
    uct_xrcinline_verbs_link_t *link = uct_xrcinline_verbs_links_find(
            &iface->receiver.links, wc->wr_id >> 1);
    uct_xrcinline_verbs_rx_buffer_t *buffer;

    /* Some devices leave the completions of a QP that was destroyed. */
    if (link == NULL) {
        return;
    }

    buffer = ucs_queue_pull_elem_non_empty(
            &link->window.posted, uct_xrcinline_verbs_rx_buffer_t, queue);
    if (uct_xrcinline_verbs_wc_is_message(wc)) {
        uct_xrcinline_verbs_link_deliver(iface, link, buffer,
                                         ntohl(wc->imm_data), wc->byte_len);
    } else {
        uct_xrcinline_verbs_iface_discard(iface, wc, buffer);
    }
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_iface_receive(uct_xrcinline_verbs_iface_t *iface,
                                  const struct ibv_wc         *wc)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): verbs keeps an integer */
    uct_xrcinline_verbs_rx_buffer_t *buffer = (void *)wc->wr_id;
    uct_xrcinline_verbs_links_t     *links  = &iface->receiver.links;
    uct_xrcinline_verbs_link_t      *link   = links->last;
    uint64_t                         key;
    uint32_t                         imm;

    if (ucs_unlikely(wc->wr_id & UCT_XRCINLINE_VERBS_RX_OWN_QUEUE)) {
        uct_xrcinline_verbs_iface_receive_own(iface, wc);
        return;
    }

    --iface->receiver.rx.posted;
    if (ucs_unlikely(!uct_xrcinline_verbs_wc_is_message(wc))) {
        uct_xrcinline_verbs_iface_discard(iface, wc, buffer);
        return;
    }

    imm = ntohl(wc->imm_data);
    key = uct_xrcinline_verbs_link_key(
            wc->qp_num, imm >> UCT_XRCINLINE_VERBS_IMM_LINK_SHIFT);
    if ((link == NULL) || (link->key != key)) {
        link = links->last = uct_xrcinline_verbs_links_find(links, key);
        if (ucs_unlikely(link == NULL)) {
            uct_xrcinline_verbs_iface_discard(iface, wc, buffer);
            return;
        }
    }
    uct_xrcinline_verbs_link_deliver(iface, link, buffer, imm, wc->byte_len);
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_iface_receive_all(uct_xrcinline_verbs_iface_t *iface,
                                      const struct ibv_wc *wcs, int count)
{
    uct_xrcinline_verbs_rx_t *rx = &iface->receiver.rx;
    int                       i;

    for (i = 0; i < count; ++i) {
        uct_xrcinline_verbs_iface_receive(iface, &wcs[i]);
    }

    /* Only after a message that had no credit */
    if (ucs_unlikely(rx->posted < rx->promised)) {
        uct_xrcinline_verbs_rx_refill(rx);
    }
}

static UCS_F_NOINLINE unsigned
uct_xrcinline_verbs_iface_on_no_message(uct_xrcinline_verbs_iface_t *iface,
                                        int                          ret)
{
    if ((ret < 0) && (iface->failure == UCS_OK)) {
        uct_xrcinline_verbs_inbox_post(&iface->inbox, &iface->fail);
    }
    if (ucs_list_is_empty(&iface->receiver.links.ended)) {
        return 0;
    }

    uct_xrcinline_verbs_links_free_ended(&iface->receiver.links);
    return 1;
}

static UCS_F_ALWAYS_INLINE int uct_xrcinline_verbs_iface_has_sends_to_finish(
        uct_xrcinline_verbs_iface_t *iface)
{
    uct_xrcinline_verbs_tx_t *tx = &iface->sender.tx;

    return (tx->num_due > 0) || !ucs_list_is_empty(&tx->changed) ||
           (((iface->polls % UCT_XRCINLINE_VERBS_POLLS_PER_CHECK) == 0) &&
            !uct_xrcinline_verbs_tx_is_idle(tx));
}

unsigned uct_xrcinline_verbs_iface_progress(uct_iface_h tl_iface)
{
    uct_xrcinline_verbs_iface_t *iface = uct_xrcinline_verbs_iface(tl_iface);
    int                          max_poll =
            ucs_min((int)iface->super.max_poll, UCT_XRCINLINE_VERBS_MAX_POLL);
    struct ibv_wc wcs[UCT_XRCINLINE_VERBS_MAX_POLL];
    unsigned      count = 0;
    int           ret;

    if (ucs_unlikely(!uct_xrcinline_verbs_inbox_is_empty(&iface->inbox))) {
        count = uct_xrcinline_verbs_inbox_run(&iface->inbox);
    }

    ++iface->polls;
    ret = ibv_poll_cq(iface->receiver.rx.cq, max_poll, wcs);
    if (ret > 0) {
        uct_xrcinline_verbs_iface_receive_all(iface, wcs, ret);
        count += ret;
    } else if (ucs_unlikely((ret < 0) ||
                            !ucs_list_is_empty(&iface->receiver.links.ended))) {
        count += uct_xrcinline_verbs_iface_on_no_message(iface, ret);
    }

    if (ucs_unlikely(
                ((iface->polls % UCT_XRCINLINE_VERBS_POLLS_PER_CHECK) == 0) ||
                uct_xrcinline_verbs_receiver_has_waiters(&iface->receiver))) {
        uct_xrcinline_verbs_receiver_maintain(&iface->receiver, ret < max_poll);
    }
    if ((ret > 0) && ((iface->polls % UCT_XRCINLINE_VERBS_POLLS_PER_TX) != 0)) {
        return count;
    }

    if (uct_xrcinline_verbs_iface_has_sends_to_finish(iface)) {
        count += uct_xrcinline_verbs_sender_finish(&iface->sender);
    }
    if (ucs_unlikely(uct_xrcinline_verbs_sender_has_steps(&iface->sender))) {
        count += uct_xrcinline_verbs_sender_step(&iface->sender);
    }
    if (!ucs_arbiter_is_empty(&iface->super.arbiter)) {
        count += uct_xrcinline_pending_dispatch(&iface->super);
    }
    return count;
}

int uct_xrcinline_verbs_iface_has_work(uct_xrcinline_verbs_iface_t *iface)
{
    return !uct_xrcinline_verbs_inbox_is_empty(&iface->inbox) ||
           (iface->super.num_unreported > 0) ||
           !ucs_list_is_empty(&iface->sender.tx.changed) ||
           !ucs_list_is_empty(&iface->receiver.links.ended);
}

static void
uct_xrcinline_verbs_iface_deliver_peeked(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_iface_t *iface =
            ucs_container_of(task, uct_xrcinline_verbs_iface_t, deliver_peeked);

    uct_xrcinline_verbs_iface_receive_all(iface, &iface->peeked, 1);
}

/* Tasks run before the CQ is polled, so the order of messages holds. */
int uct_xrcinline_verbs_iface_peek(uct_xrcinline_verbs_iface_t *iface)
{
    if (ibv_poll_cq(iface->receiver.rx.cq, 1, &iface->peeked) <= 0) {
        return 0;
    }

    iface->deliver_peeked.run = uct_xrcinline_verbs_iface_deliver_peeked;
    uct_xrcinline_verbs_inbox_post(&iface->inbox, &iface->deliver_peeked);
    return 1;
}
