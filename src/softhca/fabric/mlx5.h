/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The queues of an mlx5 adapter, in the formats of <infiniband/mlx5dv.h>. They
 * lie in the client's own memory, where libmlx5 fills and reads them.
 */

#ifndef FAB_MLX5_H_
#define FAB_MLX5_H_

#include "queue.h"

/* mlx5_queue.c */

/* Give a queue the format of one of its kinds. Returns 0 or an errno. */
int fab_mlx5_wq_init(fab_wq_t *wq, fab_mlx5_kind_t kind, fab_client_t *client,
                     const sh_mlx5_queue_t *layout);

/* Read a client's memory. False if the client has gone, or has unmapped it. */
int fab_mlx5_read(const fab_client_t *client, uint64_t address, void *bytes,
                  size_t size);

/* mlx5_cq.c */

int fab_mlx5_cq_init(fab_cq_t *cq, const sh_mlx5_queue_t *layout);

/* Complete the request at the head of a queue. False if the CQ had no room. */
int fab_mlx5_cq_push(fab_cq_t *cq, const fab_wq_t *wq, const struct ibv_wc *wc,
                     int solicited);

/* Raise a completion event if the CQ is armed for what it holds. */
void fab_mlx5_cq_notify(fab_cq_t *cq);

/* mlx5_uar.c: the page of doorbells, which no system call announces */

fab_handler_t fab_op_map_uar;

/* An adapter notices a doorbell before anything that its process does next. */
void fab_mlx5_notice_doorbells(void);

/* A client is about to ring, if it answers what it has just been given. */
void fab_mlx5_expect_doorbell(void);

/* Print one line on the client's standard error. */
__attribute__((format(printf, 2, 3))) void
fab_mlx5_say(const fab_client_t *client, const char *format, ...);

#endif
