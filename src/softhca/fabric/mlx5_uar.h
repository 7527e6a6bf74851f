/* SPDX-License-Identifier: BSD-3-Clause */

/* The page of doorbells, which no system call announces. */

#ifndef FAB_MLX5_UAR_H_
#define FAB_MLX5_UAR_H_

#include "object.h"

fab_handler_t fab_op_map_uar;

/* An adapter notices a doorbell before anything that its process does next. */
void fab_mlx5_notice_doorbells(void);

#endif
