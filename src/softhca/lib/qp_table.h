/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The table in which a provider finds the QP of a completion, as hns keeps it.
 * A context has one slot for each QP number, however many handles it has to
 * that QP, and destroying any of them empties the slot. Only a profile with
 * SH_ONE_QP_SLOT has the table.
 */

#ifndef SH_QP_TABLE_H_
#define SH_QP_TABLE_H_

#include "verbs.h"

void sh_qp_table_fill(sh_qp_t *qp);

void sh_qp_table_empty(const sh_qp_t *qp);

/* Whether a completion of this QP can be polled */
int sh_qp_table_knows(const struct ibv_context *context, uint32_t qp_num);

#endif
