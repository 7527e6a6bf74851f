/* SPDX-License-Identifier: BSD-3-Clause */

#include "mlx5_cq.h"

#include "channel.h"

#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <string.h>
#include <unistd.h>

#define FAB_MLX5_INDEX_MASK     0xffffffU
#define FAB_MLX5_SEQUENCE_SHIFT 28
#define FAB_MLX5_SEQUENCE_MASK  3U

/* A datagram has a GRH, and came as RoCE v2 over IPv4. */
#define FAB_MLX5_HAS_GRH 0x1a000000U

/* A CQ's doorbell record. "arm" has the number of events that libmlx5 has
 * taken, what the next is to be for, and how much it had consumed. */
typedef struct {
    __be32 consumed;
    __be32 arm;
} fab_mlx5_cq_record_t;

static void fab_mlx5_write(const fab_client_t *client, uint64_t address,
                           const void *bytes, size_t size)
{
    /* An adapter notices no more of a queue that its process has unmapped. */
    (void)!pwrite(client->memory_fd, bytes, size, (off_t)address);
}

/* A record of zeroes would read as armed for the first event. */
int fab_mlx5_cq_init(fab_cq_t *cq, const sh_mlx5_queue_t *layout)
{
    const __be32 unarmed =
            htobe32(FAB_MLX5_SEQUENCE_MASK << FAB_MLX5_SEQUENCE_SHIFT);

    if ((layout->num_entries & (layout->num_entries - 1)) ||
        (layout->num_entries == 0) ||
        (layout->entry_size < sizeof(struct mlx5_cqe64))) {
        return EINVAL;
    }

    cq->mlx5.layout = *layout;
    fab_mlx5_write(cq->object.client,
                   layout->record + offsetof(fab_mlx5_cq_record_t, arm),
                   &unarmed, sizeof(unarmed));
    return 0;
}

static int
fab_mlx5_cq_read_record(const fab_cq_t *cq, fab_mlx5_cq_record_t *record)
{
    return fab_client_read(cq->object.client, cq->mlx5.layout.record, record,
                           sizeof(*record));
}

/* Completions since libmlx5 had consumed so many */
static uint32_t fab_mlx5_cq_since(const fab_cq_t *cq, __be32 consumed)
{
    return ((uint32_t)cq->produced - be32toh(consumed)) & FAB_MLX5_INDEX_MASK;
}

/* A completion that was waiting as the CQ was armed raises the event too. */
static void
fab_mlx5_cq_check_arm(fab_cq_t *cq, const fab_mlx5_cq_record_t *record)
{
    uint32_t arm    = be32toh(record->arm);
    uint64_t newest = (arm & MLX5_CQ_DB_REQ_NOT_SOL) ? cq->mlx5.last_solicited :
                                                       cq->produced;
    uint64_t waiting = fab_mlx5_cq_since(cq, record->arm);

    if (!(((arm >> FAB_MLX5_SEQUENCE_SHIFT) ^ cq->mlx5.num_events) &
          FAB_MLX5_SEQUENCE_MASK) &&
        (cq->produced - newest < waiting)) {
        ++cq->mlx5.num_events;
        fab_event_post(cq->channel, &cq->object, &(sh_event_t){ .type = 0 });
    }
}

void fab_mlx5_cq_notify(fab_cq_t *cq)
{
    fab_mlx5_cq_record_t record;

    if (fab_mlx5_cq_read_record(cq, &record)) {
        fab_mlx5_cq_check_arm(cq, &record);
    }
}

static uint8_t fab_mlx5_syndrome(enum ibv_wc_status status)
{
    static const uint8_t syndromes[] = {
        [IBV_WC_LOC_LEN_ERR]       = MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR,
        [IBV_WC_LOC_QP_OP_ERR]     = MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR,
        [IBV_WC_LOC_PROT_ERR]      = MLX5_CQE_SYNDROME_LOCAL_PROT_ERR,
        [IBV_WC_WR_FLUSH_ERR]      = MLX5_CQE_SYNDROME_WR_FLUSH_ERR,
        [IBV_WC_REM_INV_REQ_ERR]   = MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR,
        [IBV_WC_REM_ACCESS_ERR]    = MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR,
        [IBV_WC_REM_OP_ERR]        = MLX5_CQE_SYNDROME_REMOTE_OP_ERR,
        [IBV_WC_RETRY_EXC_ERR]     = MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR,
        [IBV_WC_RNR_RETRY_EXC_ERR] = MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR
    };

    return (status < sizeof(syndromes)) ? syndromes[status] : 0;
}

static uint8_t fab_mlx5_cqe_opcode(int is_send, const struct ibv_wc *wc)
{
    if (wc->status != IBV_WC_SUCCESS) {
        return is_send ? MLX5_CQE_REQ_ERR : MLX5_CQE_RESP_ERR;
    }
    if (is_send) {
        return MLX5_CQE_REQ;
    }
    if (wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
        return MLX5_CQE_RESP_WR_IMM;
    }
    return (wc->wc_flags & IBV_WC_WITH_IMM) ? MLX5_CQE_RESP_SEND_IMM :
                                              MLX5_CQE_RESP_SEND;
}

static struct mlx5_cqe64
fab_mlx5_make_cqe(const fab_mlx5_wq_t *wq, const struct ibv_wc *wc, int owner)
{
    int               is_send = fab_mlx5_is_send_queue(wq);
    struct mlx5_cqe64 cqe     = {
            .flags_rqpn =
                    htobe32(wc->src_qp |
                            ((wc->wc_flags & IBV_WC_GRH) ? FAB_MLX5_HAS_GRH : 0)),
            .srqn_uidx      = htobe32(wq->layout.user_index),
            .imm_inval_pkey = wc->imm_data,
            .byte_cnt       = htobe32(wc->byte_len),
            .sop_drop_qpn   = htobe32(((uint32_t)wq->opcode << 24) | wc->qp_num),
            .wqe_counter    = htobe16(wq->index),
            .op_own         = (fab_mlx5_cqe_opcode(is_send, wc) << 4) | owner
    };

    ((uint8_t *)&cqe)[offsetof(struct mlx5_err_cqe, syndrome)] =
            fab_mlx5_syndrome(wc->status);
    return cqe;
}

int fab_mlx5_cq_push(fab_cq_t *cq, const fab_wq_t *wq, const struct ibv_wc *wc,
                     int solicited)
{
    const sh_mlx5_queue_t *layout = &cq->mlx5.layout;
    uint64_t               slot   = cq->produced & (layout->num_entries - 1);
    uint64_t end = layout->buffer + ((slot + 1) * layout->entry_size);
    fab_mlx5_cq_record_t record;
    struct mlx5_cqe64    cqe;

    if (!fab_mlx5_cq_read_record(cq, &record)) {
        return 1;
    }
    if (!fab_cq_has_room(cq, cq->mlx5.ignores_overrun ||
                                     (fab_mlx5_cq_since(cq, record.consumed) <
                                      layout->num_entries))) {
        return 0;
    }

    /* The last byte hands the entry over, and so is written by itself. */
    cqe = fab_mlx5_make_cqe(&wq->mlx5, wc,
                            (cq->produced & layout->num_entries) != 0);
    fab_mlx5_write(cq->object.client, end - sizeof(cqe), &cqe, sizeof(cqe) - 1);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    fab_mlx5_write(cq->object.client, end - 1, &cqe.op_own, 1);

    ++cq->produced;
    if (solicited || (wc->status != IBV_WC_SUCCESS)) {
        cq->mlx5.last_solicited = cq->produced;
    }

    /* If it has been armed since the record was read, its doorbell follows. */
    fab_mlx5_cq_check_arm(cq, &record);
    cq->object.client->on_completion();
    return 1;
}
