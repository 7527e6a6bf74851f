/* SPDX-License-Identifier: BSD-3-Clause */

#include "qp_table.h"

/* The handles whose slot is filled, of all contexts */
static pthread_mutex_t sh_qp_table_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, sh_qp) sh_qp_table;

static int sh_qp_table_is_kept(void)
{
    return (sh_profile()->flags & SH_ONE_QP_SLOT) != 0;
}

void sh_qp_table_fill(sh_qp_t *qp)
{
    if (sh_qp_table_is_kept()) {
        pthread_mutex_lock(&sh_qp_table_lock);
        LIST_INSERT_HEAD(&sh_qp_table, qp, in_table);
        pthread_mutex_unlock(&sh_qp_table_lock);
    }
}

void sh_qp_table_empty(const sh_qp_t *qp)
{
    sh_qp_t *other;

    pthread_mutex_lock(&sh_qp_table_lock);
    LIST_FOREACH(other, &sh_qp_table, in_table) {
        if ((other->ibv.context == qp->ibv.context) &&
            (other->ibv.qp_num == qp->ibv.qp_num)) {
            LIST_REMOVE(other, in_table);
        }
    }
    pthread_mutex_unlock(&sh_qp_table_lock);
}

int sh_qp_table_knows(const struct ibv_context *context, uint32_t qp_num)
{
    const sh_qp_t *qp;
    int            found = 0;

    if (!sh_qp_table_is_kept()) {
        return 1;
    }

    pthread_mutex_lock(&sh_qp_table_lock);
    LIST_FOREACH(qp, &sh_qp_table, in_table) {
        found |= (qp->ibv.context == context) && (qp->ibv.qp_num == qp_num);
    }
    pthread_mutex_unlock(&sh_qp_table_lock);
    return found;
}
