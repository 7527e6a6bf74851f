/* SPDX-License-Identifier: BSD-3-Clause */

#include "mlx5_queue.h"

#include "mlx5_cq.h"

#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <string.h>

/* Every part of a request is a whole number of these. */
#define FAB_MLX5_SEGMENT 16

#define FAB_MLX5_SEGMENTS_MASK 0x3f

/* What is left of an entry to read */
typedef struct {
    const char *next, *end;
} fab_mlx5_cursor_t;

/* A send may wrap round the end of its queue. */
static int fab_mlx5_read_entries(const fab_mlx5_wq_t *wq, uint32_t index,
                                 char *bytes, size_t size)
{
    const sh_mlx5_queue_t *layout = &wq->layout;
    size_t                 offset =
            (size_t)(index & (layout->num_entries - 1)) * layout->entry_size;
    size_t room  = ((size_t)layout->num_entries * layout->entry_size) - offset;
    size_t first = (size < room) ? size : room;

    return fab_client_read(wq->client, layout->buffer + offset, bytes, first) &&
           ((first == size) || fab_client_read(wq->client, layout->buffer,
                                               bytes + first, size - first));
}

static uint64_t fab_mlx5_backlog(const fab_wq_t *base)
{
    const fab_mlx5_wq_t *wq = &base->mlx5;
    uint16_t             backlog;
    __be32               posted;

    if ((wq->layout.num_entries == 0) ||
        !fab_client_read(wq->client, wq->layout.record, &posted,
                         sizeof(posted))) {
        return 0;
    }

    /* More than the queue holds can only come from a stray write. */
    backlog = be32toh(posted) - wq->counter;
    return (backlog <= wq->layout.num_entries) ? backlog : 0;
}

/* False if the entry has ended */
static int fab_mlx5_take(fab_mlx5_cursor_t *cursor, void *segment)
{
    if (cursor->next + FAB_MLX5_SEGMENT > cursor->end) {
        return 0;
    }

    memcpy(segment, cursor->next, FAB_MLX5_SEGMENT);
    cursor->next += FAB_MLX5_SEGMENT;
    return 1;
}

/* A receive's list may end early, at a key that no region has. */
static int fab_mlx5_parse_list(fab_mlx5_cursor_t *cursor, fab_work_t *work)
{
    struct mlx5_wqe_data_seg data;

    while (fab_mlx5_take(cursor, &data) &&
           ((be32toh(data.lkey) != MLX5_INVALID_LKEY) ||
            (data.byte_count != 0))) {
        if (work->wqe.num_sge == SH_MAX_SGE) {
            return 0;
        }
        work->list[work->wqe.num_sge++] =
                (struct ibv_sge){ be64toh(data.addr), be32toh(data.byte_count),
                                  be32toh(data.lkey) };
    }
    return 1;
}

static int fab_mlx5_parse_data(fab_mlx5_cursor_t *cursor, fab_work_t *work)
{
    __be32   header = 0;
    uint32_t length;

    if (cursor->next < cursor->end) {
        memcpy(&header, cursor->next, sizeof(header));
    }
    if (!(be32toh(header) & MLX5_INLINE_SEG)) {
        return fab_mlx5_parse_list(cursor, work);
    }

    length = be32toh(header) & ~MLX5_INLINE_SEG;
    if (length > cursor->end - cursor->next - sizeof(header)) {
        return 0;
    }

    memcpy(work->bytes, cursor->next + sizeof(header), length);
    work->wqe.flags |= IBV_SEND_INLINE;
    work->wqe.inline_length = length;
    return 1;
}

static uint32_t fab_mlx5_operation(uint8_t opcode)
{
    switch (opcode) {
    case MLX5_OPCODE_NOP:
        return FAB_WORK_NOP;
    case MLX5_OPCODE_SEND:
        return IBV_WR_SEND;
    case MLX5_OPCODE_SEND_IMM:
        return IBV_WR_SEND_WITH_IMM;
    case MLX5_OPCODE_RDMA_WRITE:
        return IBV_WR_RDMA_WRITE;
    case MLX5_OPCODE_RDMA_WRITE_IMM:
        return IBV_WR_RDMA_WRITE_WITH_IMM;
    case MLX5_OPCODE_RDMA_READ:
        return IBV_WR_RDMA_READ;
    case MLX5_OPCODE_ATOMIC_CS:
        return IBV_WR_ATOMIC_CMP_AND_SWP;
    case MLX5_OPCODE_ATOMIC_FA:
        return IBV_WR_ATOMIC_FETCH_AND_ADD;
    default:
        return FAB_WORK_INVALID;
    }
}

/* Without its GRH, which RoCE needs, it leads nowhere. */
static int fab_mlx5_parse_address(fab_mlx5_cursor_t *cursor, fab_work_t *work)
{
    struct mlx5_wqe_av av   = { .dqp_dct = 0 };
    char              *part = (char *)&av;

    if (!fab_mlx5_take(cursor, part) ||
        ((be32toh(av.dqp_dct) & MLX5_EXTENDED_UD_AV) &&
         (!fab_mlx5_take(cursor, part + FAB_MLX5_SEGMENT) ||
          !fab_mlx5_take(cursor, av.rgid)))) {
        return 0;
    }

    memcpy(&work->ud.gid, av.rgid, sizeof(av.rgid));
    work->ud.qp_num = be32toh(av.dqp_dct) & SH_MAX_PSN;
    work->ud.qkey   = be32toh(av.key.qkey.qkey);
    return 1;
}

/* The segments after the control segment come in this order. */
static int fab_mlx5_parse_send(fab_mlx5_cursor_t *cursor, fab_mlx5_kind_t kind,
                               fab_work_t *work)
{
    sh_wqe_t *wqe     = &work->wqe;
    int       is_swap = (wqe->opcode == IBV_WR_ATOMIC_CMP_AND_SWP);
    int is_atomic     = is_swap || (wqe->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD);
    int is_send       = (wqe->opcode == IBV_WR_SEND) ||
                  (wqe->opcode == IBV_WR_SEND_WITH_IMM);
    __be32                     xrc[FAB_MLX5_SEGMENT / sizeof(__be32)] = { 0 };
    struct mlx5_wqe_raddr_seg  remote                                 = { 0 };
    struct mlx5_wqe_atomic_seg atomic                                 = { 0 };

    if (wqe->opcode == FAB_WORK_NOP) {
        return 1;
    }
    if (((kind == FAB_MLX5_UD_SQ) &&
         (!is_send || !fab_mlx5_parse_address(cursor, work))) ||
        ((kind == FAB_MLX5_XRC_SQ) && !fab_mlx5_take(cursor, xrc)) ||
        (!is_send && !fab_mlx5_take(cursor, &remote)) ||
        (is_atomic && !fab_mlx5_take(cursor, &atomic)) ||
        !fab_mlx5_parse_data(cursor, work)) {
        return 0;
    }

    wqe->srq_num     = be32toh(xrc[0]);
    wqe->remote_addr = be64toh(remote.raddr);
    wqe->rkey        = be32toh(remote.rkey);
    wqe->swap        = be64toh(atomic.swap_add);
    wqe->compare_add = be64toh(is_swap ? atomic.compare : atomic.swap_add);
    return !(wqe->flags & IBV_SEND_INLINE) ||
           (!is_atomic && (wqe->opcode != IBV_WR_RDMA_READ));
}

static int fab_mlx5_peek_send(fab_mlx5_wq_t *wq, fab_work_t *work)
{
    char                     bytes[SH_MLX5_MAX_SEND_ENTRY] = { 0 };
    fab_mlx5_cursor_t        cursor = { bytes, bytes + MLX5_SEND_WQE_BB };
    struct mlx5_wqe_ctrl_seg control;
    uint32_t                 head;
    size_t                   size;

    if (!fab_mlx5_read_entries(wq, wq->counter, bytes, MLX5_SEND_WQE_BB)) {
        return 0;
    }

    fab_mlx5_take(&cursor, &control);
    head = be32toh(control.opmod_idx_opcode);
    size = (size_t)(be32toh(control.qpn_ds) & FAB_MLX5_SEGMENTS_MASK) *
           FAB_MLX5_SEGMENT;

    cursor.end         = bytes + size;
    wq->opcode         = (uint8_t)head;
    wq->step           = (size > 0) ? (1 + ((size - 1) / MLX5_SEND_WQE_BB)) : 1;
    work->wqe.opcode   = fab_mlx5_operation(wq->opcode);
    work->wqe.imm_data = control.imm;
    work->wqe.flags =
            ((control.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE) ? IBV_SEND_SIGNALED :
                                                            0) |
            ((control.fm_ce_se & MLX5_WQE_CTRL_SOLICITED) ? IBV_SEND_SOLICITED :
                                                            0);

    if ((wq->step > 1) &&
        !fab_mlx5_read_entries(wq, wq->counter, bytes, size)) {
        return 0;
    }

    /* The control segment repeats the entry's number. */
    wq->is_invalid = (work->wqe.opcode == FAB_WORK_INVALID) || (size == 0) ||
                     ((uint16_t)(head >> 8) != wq->counter) ||
                     !fab_mlx5_parse_send(&cursor, wq->kind, work);
    if (wq->is_invalid) {
        work->wqe.opcode = FAB_WORK_INVALID;
    }
    return 1;
}

/* An SRQ's entries form a list, and each names the next. */
static int fab_mlx5_peek_receive(fab_mlx5_wq_t *wq, fab_work_t *work)
{
    char              bytes[SH_MLX5_MAX_RECV_ENTRY] = { 0 };
    fab_mlx5_cursor_t cursor = { bytes, bytes + wq->layout.entry_size };
    struct mlx5_wqe_srq_next_seg link = { 0 };

    if (!fab_mlx5_read_entries(wq, wq->index, bytes, wq->layout.entry_size)) {
        return 0;
    }
    if (wq->kind != FAB_MLX5_RQ) {
        fab_mlx5_take(&cursor, &link);
    }
    wq->step       = 1;
    wq->next_index = (wq->kind == FAB_MLX5_RQ) ? (wq->index + 1) :
                                                 be16toh(link.next_wqe_index);
    if (!fab_mlx5_parse_list(&cursor, work)) {
        fab_work_spoil(work);
    }
    return 1;
}

/* A queue that cannot be read is a dying process's, and has no more work. */
static int fab_mlx5_peek(fab_wq_t *base, fab_work_t *work)
{
    fab_mlx5_wq_t *wq = &base->mlx5;

    if (fab_mlx5_backlog(base) == 0) {
        return 0;
    }

    /* Nothing counts libmlx5's polls, so no buffer waits for one. */
    work->wqe = (sh_wqe_t){ .polls = UINT64_MAX };
    return fab_mlx5_is_send_queue(wq) ? fab_mlx5_peek_send(wq, work) :
                                        fab_mlx5_peek_receive(wq, work);
}

static void fab_mlx5_consume(fab_wq_t *base)
{
    fab_mlx5_wq_t *wq = &base->mlx5;

    wq->counter += wq->step;
    wq->index = fab_mlx5_is_send_queue(wq) ? wq->counter : wq->next_index;
}

static int fab_mlx5_complete(fab_wq_t *wq, fab_cq_t *cq,
                             const struct ibv_wc *wc, int solicited)
{
    int has_room;

    if (wq->mlx5.is_invalid && (wc->status == IBV_WC_LOC_QP_OP_ERR)) {
        fab_client_say(
                wq->mlx5.client,
                "QP %u has a work request with mlx5's opcode 0x%02x that "
                "is not emulated, or is malformed",
                wc->qp_num, wq->mlx5.opcode);
    }

    has_room = fab_mlx5_cq_push(cq, wq, wc, solicited);
    fab_mlx5_consume(wq);
    return has_room;
}

/* libmlx5 clears the doorbell record once the QP has been reset. */
static void fab_mlx5_reset(fab_wq_t *wq)
{
    wq->mlx5.counter = 0;
    wq->mlx5.index   = 0;
}

static const fab_wq_format_t fab_mlx5_format = { .backlog  = fab_mlx5_backlog,
                                                 .peek     = fab_mlx5_peek,
                                                 .consume  = fab_mlx5_consume,
                                                 .complete = fab_mlx5_complete,
                                                 .reset    = fab_mlx5_reset };

int fab_mlx5_wq_init(fab_wq_t *wq, fab_mlx5_kind_t kind, fab_client_t *client,
                     const sh_mlx5_queue_t *layout)
{
    wq->format = &fab_mlx5_format;
    wq->mlx5   = (fab_mlx5_wq_t){ .kind   = kind,
                                  .client = client,
                                  .layout = *layout };
    return ((layout->num_entries <= SH_MAX_WR) &&
            !(layout->num_entries & (layout->num_entries - 1)) &&
            (layout->entry_size <= SH_MLX5_MAX_RECV_ENTRY)) ?
                   0 :
                   EINVAL;
}
