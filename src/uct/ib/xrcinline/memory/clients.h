/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The initiators that a target has lately had to answer, and what it still owes
 * each. Answers wait here for room in their own client's queue, so one that
 * stops holds up no other.
 */

#ifndef UCT_XRCINLINE_SHM_CLIENTS_H_
#define UCT_XRCINLINE_SHM_CLIENTS_H_

#include "peers.h"

typedef struct {
    xi_range_t range; /* what is left to read, or else 0 for an address */
    uint64_t   position;
    uint64_t   value; /* the bytes, if they are not read */
    xi_fifo_t *fifo;  /* these two if it is optional: where its command was */
    uint64_t   record;
    xi_answer_status_t status;
    int                is_read;
} uct_xrcinline_shm_debt_t;

typedef struct {
    xi_segment_addr_t         queue;
    uct_xrcinline_shm_peer_t *peer;  /* or NULL */
    uct_xrcinline_shm_debt_t *debts; /* a ring */
    unsigned                  head, tail;
    int                       is_idle; /* since the last sweep */
    unsigned                  turn;
    xi_txq_mark_t             last_answer;
    int             was_long; /* so half as many may be on their way */
    ucs_list_link_t list;     /* points to itself unless it is owed any */
} uct_xrcinline_shm_client_t;

typedef struct {
    ucs_list_link_t              owed;
    uct_xrcinline_shm_peers_t   *peers;
    uct_xrcinline_shm_regions_t *regions;
    uct_xrcinline_table_t        by_id;
} uct_xrcinline_shm_clients_t;

void uct_xrcinline_shm_clients_init(uct_xrcinline_shm_clients_t *clients,
                                    uct_xrcinline_shm_peers_t   *peers,
                                    uct_xrcinline_shm_regions_t *regions);

void uct_xrcinline_shm_clients_cleanup(uct_xrcinline_shm_clients_t *clients);

/* The one that has sent this command. NULL if memory has run out. */
uct_xrcinline_shm_client_t *
uct_xrcinline_shm_clients_get(uct_xrcinline_shm_clients_t *clients,
                              const xi_command_t          *command);

void uct_xrcinline_shm_clients_owe(uct_xrcinline_shm_clients_t    *clients,
                                   uct_xrcinline_shm_client_t     *client,
                                   const uct_xrcinline_shm_debt_t *debt);

/* Send the answers that there is room for. Returns how many those were. */
unsigned uct_xrcinline_shm_clients_answer(uct_xrcinline_shm_clients_t *clients);

/* Forget those that are idle or gone, and try again to reach the others. */
void uct_xrcinline_shm_clients_sweep(uct_xrcinline_shm_clients_t *clients);

/* Hold the region of this range in *held_p, and release what was there if that
 * differs. Returns why it cannot be accessed, if so. */
xi_answer_status_t
uct_xrcinline_shm_clients_check(uct_xrcinline_shm_clients_t *clients,
                                const xi_range_t            *range,
                                uct_xrcinline_shm_region_t **held_p);

#endif
