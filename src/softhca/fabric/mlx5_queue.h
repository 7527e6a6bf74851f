/* SPDX-License-Identifier: BSD-3-Clause */

/* Work requests as libmlx5 writes them, in the client's own memory and in the
 * formats of <infiniband/mlx5dv.h>. */

#ifndef FAB_MLX5_QUEUE_H_
#define FAB_MLX5_QUEUE_H_

#include "queue.h"

/* Give a queue the format of one of its kinds. Returns 0 or an errno. */
int fab_mlx5_wq_init(fab_wq_t *wq, fab_mlx5_kind_t kind, fab_client_t *client,
                     const sh_mlx5_queue_t *layout);

#endif
