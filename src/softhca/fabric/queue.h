/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Completion queues and work queues. Each is a shared ring of the soft HCA's
 * own library, or is in mlx5's format in the memory of a process that has
 * libmlx5.
 */

#ifndef FAB_QUEUE_H_
#define FAB_QUEUE_H_

#include "object.h"

typedef struct {
    fab_object_t   object;
    fab_channel_t *channel;
    xi_segment_t   segment;
    sh_ring_t      ring;
    uint64_t       produced;
    int            overran;
    struct {
        sh_mlx5_queue_t layout;
        uint64_t        last_solicited; /* "produced" after that completion */
        uint32_t        num_events;
        uint32_t        ignores_overrun;
    } mlx5;
} fab_cq_t;

/* A checked private copy of a work request */
typedef struct {
    sh_wqe_t wqe;
    struct {
        union ibv_gid gid;
        uint32_t      qp_num, qkey;
    } ud; /* where a datagram goes */
    union {
        struct ibv_sge list[SH_MAX_SGE];
        char           bytes[SH_MAX_INLINE];
    };
} fab_work_t;

/* The opcode of a request that cannot be executed */
#define FAB_WORK_INVALID UINT32_MAX

/* And of one that only completes */
#define FAB_WORK_NOP (UINT32_MAX - 1)

typedef enum {
    FAB_MLX5_SQ,
    FAB_MLX5_XRC_SQ,
    FAB_MLX5_UD_SQ,
    FAB_MLX5_RQ,
    FAB_MLX5_SRQ,
    FAB_MLX5_XRC_SRQ
} fab_mlx5_kind_t;

typedef struct {
    fab_mlx5_kind_t kind;
    fab_client_t   *client;
    sh_mlx5_queue_t layout;
    uint16_t        counter; /* entries consumed */
    uint16_t        index;   /* of the request at the head */
    /* Of that request, once it has been peeked at */
    uint16_t step, next_index;
    uint8_t  opcode;
    int      is_invalid;
} fab_mlx5_wq_t;

typedef struct fab_wq fab_wq_t;

/* The functions below say what these do. */
typedef struct {
    uint64_t (*backlog)(const fab_wq_t *wq);
    int (*peek)(fab_wq_t *wq, fab_work_t *work);
    void (*consume)(fab_wq_t *wq);
    int (*complete)(fab_wq_t *wq, fab_cq_t *cq, const struct ibv_wc *wc,
                    int solicited);
    void (*reset)(fab_wq_t *wq);
} fab_wq_format_t;

/* A send queue, a receive queue or an SRQ */
struct fab_wq {
    const fab_wq_format_t *format; /* NULL if there is no queue */
    sh_ring_t              ring;
    uint64_t               consumed;
    uint64_t               reported; /* consumed, and covered by a completion */
    uint64_t               cookie;
    fab_mlx5_wq_t          mlx5;
};

extern const fab_wq_format_t fab_ring_format;

/* A CQ that has once had no free entry raises an error, and takes no more. */
int fab_cq_has_room(fab_cq_t *cq, int has_free_entry);

/* Whether a work queue of this shape is within the device's limits */
int fab_wq_shape_is_valid(uint32_t max_wr, uint32_t max_sge);

/* What a stray write has spoiled becomes a list with no valid key. */
void fab_work_spoil(fab_work_t *work);

static inline int fab_mlx5_is_send_queue(const fab_mlx5_wq_t *wq)
{
    return wq->kind < FAB_MLX5_RQ;
}

/* Entries that are posted and not consumed */
static inline uint64_t fab_wq_backlog(const fab_wq_t *wq)
{
    return (wq->format != NULL) ? wq->format->backlog(wq) : 0;
}

/* Copy the next request, if there is one. */
static inline int fab_wq_peek(fab_wq_t *wq, fab_work_t *work)
{
    return (wq->format != NULL) && wq->format->peek(wq, work);
}

/* Consume the request that was peeked at, with no completion. */
static inline void fab_wq_consume(fab_wq_t *wq)
{
    wq->format->consume(wq);
}

/*
 * Consume it with a completion, which also frees the ones before it that had
 * none. Returns false if the CQ had no room.
 */
static inline int fab_wq_complete(fab_wq_t *wq, fab_cq_t *cq,
                                  const struct ibv_wc *wc, int solicited)
{
    return wq->format->complete(wq, cq, wc, solicited);
}

/* Drop every request without a completion, as a QP's reset does. */
static inline void fab_wq_reset(fab_wq_t *wq)
{
    if (wq->format != NULL) {
        wq->format->reset(wq);
    }
}

#endif
