/* SPDX-License-Identifier: BSD-3-Clause */

/* ibv_modify_qp(): the legal changes of state, and their attributes. */

#include "qp.h"

#include <errno.h>
#include <string.h>

#define FAB_QP_INIT_MASK (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define FAB_QP_PATH_MASK \
    (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)

/* An XRC QP has only one of these roles. The kernel drops the other's
 * attributes before it checks, so masks written for RC work. */
#define FAB_QP_RESPONDER_MASK (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define FAB_QP_REQUESTER_MASK \
    (IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY)

#define FAB_QP_RUNNING_MASK \
    (IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER)

#define FAB_QP_ACCESS_FLAGS \
    (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
     IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

#define FAB_QP_UD_INIT_MASK    (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY)
#define FAB_QP_NUM_TRANSITIONS 5

typedef struct {
    enum ibv_qp_state from, to;
    unsigned          required, optional;
} fab_qp_transition_t;

static const fab_qp_transition_t
        fab_qp_ud_transitions[FAB_QP_NUM_TRANSITIONS] = {
            { IBV_QPS_RESET, IBV_QPS_INIT, FAB_QP_UD_INIT_MASK, 0 },
            { IBV_QPS_INIT, IBV_QPS_INIT, 0, FAB_QP_UD_INIT_MASK },
            { IBV_QPS_INIT, IBV_QPS_RTR, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY },
            { IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN,
              IBV_QP_CUR_STATE | IBV_QP_QKEY },
            { IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | IBV_QP_QKEY },
        };

static const fab_qp_transition_t fab_qp_transitions[FAB_QP_NUM_TRANSITIONS] = {
    { IBV_QPS_RESET, IBV_QPS_INIT, FAB_QP_INIT_MASK, 0 },
    { IBV_QPS_INIT, IBV_QPS_INIT, 0, FAB_QP_INIT_MASK },
    { IBV_QPS_INIT, IBV_QPS_RTR, FAB_QP_PATH_MASK | FAB_QP_RESPONDER_MASK,
      IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX },
    { IBV_QPS_RTR, IBV_QPS_RTS,
      IBV_QP_TIMEOUT | IBV_QP_SQ_PSN | FAB_QP_REQUESTER_MASK,
      FAB_QP_RUNNING_MASK },
    { IBV_QPS_RTS, IBV_QPS_RTS, 0, FAB_QP_RUNNING_MASK },
};

#define FAB_QP_FIELD(bit, name) \
    { \
        bit, offsetof(struct ibv_qp_attr, name), \
                sizeof(((struct ibv_qp_attr *)0)->name) \
    }

static const struct {
    unsigned bit;
    size_t   offset, size;
} fab_qp_fields[] = {
    FAB_QP_FIELD(IBV_QP_PKEY_INDEX, pkey_index),
    FAB_QP_FIELD(IBV_QP_PORT, port_num),
    FAB_QP_FIELD(IBV_QP_QKEY, qkey),
    FAB_QP_FIELD(IBV_QP_ACCESS_FLAGS, qp_access_flags),
    FAB_QP_FIELD(IBV_QP_AV, ah_attr),
    FAB_QP_FIELD(IBV_QP_PATH_MTU, path_mtu),
    FAB_QP_FIELD(IBV_QP_DEST_QPN, dest_qp_num),
    FAB_QP_FIELD(IBV_QP_RQ_PSN, rq_psn),
    FAB_QP_FIELD(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic),
    FAB_QP_FIELD(IBV_QP_MIN_RNR_TIMER, min_rnr_timer),
    FAB_QP_FIELD(IBV_QP_TIMEOUT, timeout),
    FAB_QP_FIELD(IBV_QP_SQ_PSN, sq_psn),
    FAB_QP_FIELD(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic),
    FAB_QP_FIELD(IBV_QP_RETRY_CNT, retry_cnt),
    FAB_QP_FIELD(IBV_QP_RNR_RETRY, rnr_retry),
};

#define FAB_COUNT(array) (sizeof(array) / sizeof(*(array)))

static unsigned fab_qp_ignored_mask(const fab_qp_t *qp)
{
    return (qp->type == IBV_QPT_XRC_SEND) ? FAB_QP_RESPONDER_MASK :
           (qp->type == IBV_QPT_XRC_RECV) ? FAB_QP_REQUESTER_MASK :
                                            0;
}

static int
fab_qp_mask_is_valid(const fab_qp_t *qp, enum ibv_qp_state to, unsigned mask)
{
    enum ibv_qp_state          from  = qp->attr.qp_state;
    const fab_qp_transition_t *legal = (qp->type == IBV_QPT_UD) ?
                                               fab_qp_ud_transitions :
                                               fab_qp_transitions;
    size_t                     i;

    if ((to == IBV_QPS_RESET) ||
        ((to == IBV_QPS_ERR) && (from != IBV_QPS_RESET))) {
        return mask == 0;
    }

    for (i = 0; i < FAB_QP_NUM_TRANSITIONS; ++i) {
        if ((legal[i].from == from) && (legal[i].to == to)) {
            return (mask & ~legal[i].optional) ==
                   (legal[i].required & ~fab_qp_ignored_mask(qp));
        }
    }
    return 0;
}

/* RoCE has no LIDs: a path needs a GRH, from a GID of the QP's own port. */
static int fab_qp_path_is_valid(const struct ibv_qp_attr *attr)
{
    return attr->ah_attr.is_global && (attr->ah_attr.grh.sgid_index == 0) &&
           (attr->ah_attr.port_num == attr->port_num) &&
           (attr->ah_attr.sl <= 15) && (attr->path_mtu >= IBV_MTU_256) &&
           (attr->path_mtu <= IBV_MTU_4096) &&
           (attr->dest_qp_num <= SH_MAX_PSN);
}

static int fab_qp_values_are_valid(const struct ibv_qp_attr *attr,
                                   unsigned mask, unsigned num_ports)
{
    return (!(mask & IBV_QP_PORT) ||
            ((attr->port_num >= 1) && (attr->port_num <= num_ports))) &&
           (!(mask & IBV_QP_AV) || fab_qp_path_is_valid(attr)) &&
           (attr->pkey_index == 0) &&
           !(attr->qp_access_flags & ~FAB_QP_ACCESS_FLAGS) &&
           (attr->max_dest_rd_atomic <= SH_MAX_RD_ATOMIC) &&
           (attr->max_rd_atomic <= SH_MAX_RD_ATOMIC) &&
           (attr->min_rnr_timer <= 31) && (attr->timeout <= 31) &&
           (attr->retry_cnt <= 7) && (attr->rnr_retry <= 7);
}

int fab_op_modify_qp(fab_call_t *call)
{
    const struct ibv_qp_attr *given = &call->msg.modify.attr;
    fab_qp_t                 *qp    = fab_qp_of_call(call);
    unsigned                  mask  = call->msg.modify.mask;
    enum ibv_qp_state         state;
    struct ibv_qp_attr        attr;
    size_t                    i;

    if (qp == NULL) {
        return EINVAL;
    }

    attr  = qp->attr;
    state = (mask & IBV_QP_STATE) ? given->qp_state : attr.qp_state;
    mask &= ~(IBV_QP_STATE | fab_qp_ignored_mask(qp));
    if ((mask &
         (IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE | IBV_QP_RATE_LIMIT)) ||
        ((state == IBV_QPS_SQD) && (attr.qp_state == IBV_QPS_RTS))) {
        return EOPNOTSUPP;
    }

    for (i = 0; i < FAB_COUNT(fab_qp_fields); ++i) {
        if (mask & fab_qp_fields[i].bit) {
            memcpy((char *)&attr + fab_qp_fields[i].offset,
                   (const char *)given + fab_qp_fields[i].offset,
                   fab_qp_fields[i].size);
        }
    }

    if (!fab_qp_mask_is_valid(qp, state, mask) ||
        !fab_qp_values_are_valid(&attr, mask, call->client->num_ports) ||
        ((mask & IBV_QP_CUR_STATE) && (given->cur_qp_state != attr.qp_state))) {
        return EINVAL;
    }

    attr.rq_psn &= SH_MAX_PSN;
    attr.sq_psn &= SH_MAX_PSN;
    qp->attr = attr;
    fab_qp_enter(qp, state);
    return 0;
}
