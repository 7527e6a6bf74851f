/* SPDX-License-Identifier: BSD-3-Clause */

/* A server and its client: two processes, each with a UCP worker. Any failure
 * ends the process. */

#ifndef TEST_UCP_PAIR_H_
#define TEST_UCP_PAIR_H_

#include <ucp/api/ucp.h>

extern ucp_context_h context;
extern ucp_worker_h  worker;
extern int           is_server;
extern int           num_failures; /* calls of the error handler */

extern const ucp_request_param_t no_options;

void must(ucs_status_t status);

/* Returns in both. The server is the parent. */
void fork_client(void);

/* Open the worker, and learn the other's address. */
void open_worker(uint64_t features);

ucp_ep_h connect_to_other(ucp_err_handling_mode_t mode);

/* These two pass bytes outside UCX. The second may call progress meanwhile. */
void tell(const void *bytes, size_t size);
void hear(void *bytes, size_t size, int calls_progress);

/* Wait for the other to get here too. */
void meet(void);

void progress_for(double seconds);

/* Gives UCS_ERR_TIMED_OUT after 5 s. */
ucs_status_t finish(ucs_status_ptr_t request);

/* In the server. It calls no progress. */
void wait_for_client(void);

#endif
