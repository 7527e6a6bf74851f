/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The verbs objects. Each starts with the structure that the program sees. The
 * sh_* functions are reached through verbs.h's inline functions, and so follow
 * the conventions of the ibv_* calls of the same names.
 */

#ifndef SH_VERBS_H_
#define SH_VERBS_H_

#include "context.h"

#include <stdatomic.h>

typedef struct {
    struct ibv_pd ibv;
    sh_object_t   object;
} sh_pd_t;

typedef struct {
    struct ibv_xrcd ibv;
    sh_object_t     object;
} sh_xrcd_t;

typedef struct sh_cq {
    struct ibv_cq     ibv;
    sh_object_t       object;
    LIST_ENTRY(sh_cq) link; /* in its context */
    xi_segment_t      segment;
    sh_ring_t         ring;
    pthread_mutex_t   lock;
    uint64_t          consumed;
    unsigned          empty_polls;
} sh_cq_t;

/* As on adapters, an entry is free only once its completion has been polled. */
typedef struct {
    sh_ring_t        ring;
    pthread_mutex_t  lock;
    uint64_t         produced;
    _Atomic uint64_t retired;
    uint32_t         max_sge;
} sh_wq_t;

typedef struct {
    struct ibv_srq ibv;
    sh_object_t    object;
    xi_segment_t   segment;
    sh_wq_t        wq;
    uint32_t       number; /* 0 unless XRC */
} sh_srq_t;

typedef struct sh_qp {
    struct ibv_qp     ibv;
    sh_object_t       object;
    xi_segment_t      segment;
    sh_wq_t           sq, rq;
    struct ibv_qp_cap cap;
    uint32_t          path_mtu; /* in bytes */
    int               signal_all;
    LIST_ENTRY(sh_qp) in_table; /* see qp_table.h */
} sh_qp_t;

/* device.c */
extern struct ibv_device *const sh_device;

/* query.c */
int sh_query_port(struct ibv_context *context, uint8_t port,
                  struct ibv_port_attr *attr, size_t attr_size);

/* memory.c */
struct ibv_xrcd     *
sh_open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr);
int sh_close_xrcd(struct ibv_xrcd *xrcd);

/* cq.c */
int sh_poll_cq(struct ibv_cq *cq, int max_entries, struct ibv_wc *wc);
int sh_req_notify_cq(struct ibv_cq *cq, int solicited_only);

/* Drop a queue's completions that nobody has polled, as mlx5 does. */
void sh_cq_purge(sh_context_t *context, const sh_wq_t *wq);

/* srq.c */
struct ibv_srq *sh_create_srq_ex(struct ibv_context          *context,
                                 struct ibv_srq_init_attr_ex *attr);
int             sh_get_srq_num(struct ibv_srq *srq, uint32_t *number);

/* qp.c */
struct ibv_qp *
sh_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
struct ibv_qp *
sh_open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr);

/* post.c */
void sh_wq_init(sh_wq_t *wq, sh_ring_t ring, void *memory, uint32_t max_sge);
int  sh_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr,
                  struct ibv_send_wr **bad_wr);
int  sh_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
                  struct ibv_recv_wr **bad_wr);
int  sh_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
                      struct ibv_recv_wr **bad_wr);

#endif
