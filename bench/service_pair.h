/* SPDX-License-Identifier: BSD-3-Clause */

/* A client and a server that use UCP as services do: in peer error mode, with
 * active messages, and each with one large registered region. */

#ifndef BENCH_SERVICE_PAIR_H_
#define BENCH_SERVICE_PAIR_H_

#include <ucp/api/ucp.h>

#define REGION_SIZE ((size_t)256 << 20)

/* What lets the other side access some memory */
typedef struct {
    uint64_t address;
    char     key[1016];
} loan_t;

typedef struct {
    int           is_server;
    int           sleeps; /* on its worker, while it waits */
    ucp_context_h context;
    ucp_worker_h  worker;
    ucp_ep_h      ep;
    char         *region;
    ucp_mem_h     memory;
    uint64_t      remote; /* these two are the other's region */
    ucp_rkey_h    rkey;
} side_t;

extern side_t side;

void must(ucs_status_t status);

/* Returns in both processes. The region is from ucp_mem_map() if so asked, and
 * otherwise from malloc(). The handler gets every message. */
void pair_start(char **cpus, int allocates, ucp_am_recv_callback_t handler);

void pair_end(void);

/* Outside UCX: send these bytes, and wait for as many from the other side. */
void swap(void *bytes, size_t size);

/* One progress call, and then a sleep of up to this long if nothing happened */
void take_turn(int msec);

void finish(ucs_status_ptr_t request);

/* Allocates if the address is NULL. */
ucp_mem_h map(void *address, size_t size);

/* Of the region's start. Returns the loan's length. */
size_t lend(ucp_mem_h memory, loan_t *loan);

#endif
