/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Which workers reach each other through the memory device. Each that has it
 * open has an id, and two are neighbours if theirs are the same. The verbs
 * devices of a worker leave its neighbours to the memory device.
 */

#ifndef UCT_XRCINLINE_NEIGHBOURS_H_
#define UCT_XRCINLINE_NEIGHBOURS_H_

#include <uct/base/uct_worker.h>

typedef struct {
    const uct_priv_worker_t *worker;
    uint64_t                 id; /* never 0 */
    ucs_list_link_t          list;
} uct_xrcinline_neighbours_t;

void uct_xrcinline_neighbours_join(uct_xrcinline_neighbours_t *member,
                                   const uct_priv_worker_t    *worker,
                                   uint64_t                    id);

void uct_xrcinline_neighbours_leave(uct_xrcinline_neighbours_t *member);

/* 0 unless the worker has the memory device open */
uint64_t uct_xrcinline_neighbours_of(const uct_priv_worker_t *worker);

#endif
