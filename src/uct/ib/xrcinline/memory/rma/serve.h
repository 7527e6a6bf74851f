/* SPDX-License-Identifier: BSD-3-Clause */

/* The target's side: serving the commands in its mailboxes. */

#ifndef UCT_XRCINLINE_SHM_RMA_SERVE_H_
#define UCT_XRCINLINE_SHM_RMA_SERVE_H_

#include <queue/duplexes.h>
#include <queue/rxq.h>
#include <uct/ib/xrcinline/base/report.h>
#include <uct/ib/xrcinline/memory/md/region.h>

#define UCT_XRCINLINE_SHM_NUM_CLIENTS 16

/* A process that shares its copies with us */
typedef struct {
    xi_process_t process;
    int          is_denied;
} uct_xrcinline_shm_client_t;

typedef struct {
    uct_xrcinline_shm_regions_t *regions;
    xi_duplexes_t               *duplexes;
    uct_xrcinline_counters_t    *counters;
    int                          may_copy; /* across processes */
    uct_xrcinline_shm_client_t
            clients[UCT_XRCINLINE_SHM_NUM_CLIENTS]; /* the latest, by the hash
                                                       of their id */
} uct_xrcinline_shm_server_t;

/* Returns how many commands made progress. */
unsigned
uct_xrcinline_shm_serve(uct_xrcinline_shm_server_t *server, xi_rxq_t *rxq);

#endif
