/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "neighbours.h"

#include <os/lock.h>

XI_LOCK_DEFINE(uct_xrcinline_neighbours_lock)

static UCS_LIST_HEAD(uct_xrcinline_neighbours_all);

void uct_xrcinline_neighbours_join(uct_xrcinline_neighbours_t *member,
                                   const uct_priv_worker_t *worker, uint64_t id)
{
    member->worker = worker;
    member->id     = id;
    xi_lock(&uct_xrcinline_neighbours_lock);
    ucs_list_add_head(&uct_xrcinline_neighbours_all, &member->list);
    xi_unlock(&uct_xrcinline_neighbours_lock);
}

void uct_xrcinline_neighbours_leave(uct_xrcinline_neighbours_t *member)
{
    xi_lock(&uct_xrcinline_neighbours_lock);
    ucs_list_del(&member->list);
    xi_unlock(&uct_xrcinline_neighbours_lock);
}

uint64_t uct_xrcinline_neighbours_of(const uct_priv_worker_t *worker)
{
    uct_xrcinline_neighbours_t *member;
    uint64_t                    id = 0;

    xi_lock(&uct_xrcinline_neighbours_lock);
    ucs_list_for_each(member, &uct_xrcinline_neighbours_all, list) {
        if (member->worker == worker) {
            id = member->id;
            break;
        }
    }
    xi_unlock(&uct_xrcinline_neighbours_lock);
    return id;
}
