/* SPDX-License-Identifier: BSD-3-Clause */

#include "queue.h"

#include "channel.h"

#include <string.h>

int fab_cq_has_room(fab_cq_t *cq, int has_free_entry)
{
    if (!cq->overran && !has_free_entry) {
        cq->overran = 1;
        fab_event_post_async(&cq->object, IBV_EVENT_CQ_ERR);
    }
    return !cq->overran;
}

static int fab_cq_push(fab_cq_t *cq, const sh_cqe_t *cqe, int solicited)
{
    sh_ring_header_t *header = cq->ring.header;
    uint64_t          wanted = SH_ARM_ANY;

    if (!fab_cq_has_room(cq, cq->produced - sh_word_load(&header->consumed) <
                                     cq->ring.capacity)) {
        sh_word_store(&header->state, 1);
        return 0;
    }

    *(sh_cqe_t *)sh_ring_entry(&cq->ring, cq->produced) = *cqe;
    sh_word_store(&header->produced, ++cq->produced);

    if (solicited || (cqe->wc.status != IBV_WC_SUCCESS)) {
        wanted |= SH_ARM_SOLICITED;
    }
    if (sh_word_load(&header->flag) & wanted) {
        sh_word_store(&header->flag, 0);
        fab_event_post(cq->channel, &cq->object, &(sh_event_t){ .type = 0 });
    }
    return 1;
}

int fab_wq_shape_is_valid(uint32_t max_wr, uint32_t max_sge)
{
    return (max_wr <= SH_MAX_WR) && (max_sge <= SH_MAX_SGE);
}

void fab_work_spoil(fab_work_t *work)
{
    work->wqe.flags   = 0;
    work->wqe.num_sge = 1;
    work->list[0]     = (struct ibv_sge){ .length = 1 };
}

static uint64_t fab_ring_backlog(const fab_wq_t *wq)
{
    uint64_t backlog;

    /* More than the ring holds can only come from a stray write. */
    backlog = sh_word_load(&wq->ring.header->produced) - wq->consumed;
    return (backlog <= wq->ring.capacity) ? backlog : 0;
}

static int fab_ring_peek(fab_wq_t *wq, fab_work_t *work)
{
    size_t          room = wq->ring.entry_size - sizeof(sh_wqe_t);
    const sh_wqe_t *entry;
    size_t          size;

    if (fab_ring_backlog(wq) == 0) {
        return 0;
    }

    entry     = sh_ring_entry(&wq->ring, wq->consumed);
    work->wqe = *entry;
    size      = (work->wqe.flags & IBV_SEND_INLINE) ?
                        work->wqe.inline_length :
                        (work->wqe.num_sge * sizeof(struct ibv_sge));

    if ((size > room) || (work->wqe.num_sge > SH_MAX_SGE)) {
        fab_work_spoil(work);
    } else {
        memcpy(work->bytes, entry + 1, size);
    }
    return 1;
}

static void fab_ring_consume(fab_wq_t *wq)
{
    ++wq->consumed;
}

static int fab_ring_complete(fab_wq_t *wq, fab_cq_t *cq,
                             const struct ibv_wc *wc, int solicited)
{
    sh_cqe_t cqe = { .wc           = *wc,
                     .queue_cookie = wq->cookie,
                     .num_retired  = ++wq->consumed - wq->reported };

    wq->reported = wq->consumed;
    return fab_cq_push(cq, &cqe, solicited);
}

static void fab_ring_reset(fab_wq_t *wq)
{
    wq->consumed += fab_ring_backlog(wq);
    wq->reported = wq->consumed;
}

const fab_wq_format_t fab_ring_format = { .backlog  = fab_ring_backlog,
                                          .peek     = fab_ring_peek,
                                          .consume  = fab_ring_consume,
                                          .complete = fab_ring_complete,
                                          .reset    = fab_ring_reset };
