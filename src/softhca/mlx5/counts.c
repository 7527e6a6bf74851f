/* SPDX-License-Identifier: BSD-3-Clause */

/* What a process has cost its adapter. Time means nothing here, but counts do.
 */

#include "uverbs.h"

#include <softhca/lib/pin.h>
#include <stdatomic.h>

static atomic_int sh_num_qps, sh_most_qps, sh_num_commands;

void sh_counts_add_qps(int change)
{
    int count = atomic_fetch_add(&sh_num_qps, change) + change;

    if (count > sh_most_qps) {
        sh_most_qps = count;
    }
}

/* Those that mlx5 passes to its firmware to make an object, change it or read
 * it. It opens a QP and makes an address handle by itself. */
void sh_counts_add_command(uint32_t code)
{
    switch (code) {
    case IB_USER_VERBS_CMD_ALLOC_PD:
    case IB_USER_VERBS_CMD_REG_MR:
    case IB_USER_VERBS_CMD_OPEN_XRCD:
    case IB_USER_VERBS_CMD_CREATE_CQ:
    case IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_CQ:
    case IB_USER_VERBS_CMD_CREATE_SRQ:
    case IB_USER_VERBS_CMD_CREATE_XSRQ:
    case IB_USER_VERBS_CMD_CREATE_QP:
    case IB_USER_VERBS_CMD_MODIFY_QP:
    case IB_USER_VERBS_CMD_QUERY_QP:
        ++sh_num_commands;
        break;
    default:
        break;
    }
}

static __attribute__((destructor)) void sh_counts_print(void)
{
    if ((sh_num_commands > 0) && sh_settings()->prints_counts) {
        sh_say("counts: node=%u qps=%d locked_kib=%zu commands=%d",
               sh_settings()->node, sh_most_qps, sh_most_pinned() / 1024,
               sh_num_commands);
    }
}
