/* SPDX-License-Identifier: BSD-3-Clause */

/* Completions as libmlx5 reads them, in version 1 of their format. */

#ifndef FAB_MLX5_CQ_H_
#define FAB_MLX5_CQ_H_

#include "queue.h"

int fab_mlx5_cq_init(fab_cq_t *cq, const sh_mlx5_queue_t *layout);

/* Complete the request at the head of a queue. False if the CQ had no room. */
int fab_mlx5_cq_push(fab_cq_t *cq, const fab_wq_t *wq, const struct ibv_wc *wc,
                     int solicited);

/* Raise a completion event if the CQ is armed for what it holds. */
void fab_mlx5_cq_notify(fab_cq_t *cq);

#endif
