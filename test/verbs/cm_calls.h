// SPDX-License-Identifier: BSD-3-Clause

// What this process has asked of rdma_cm and of its QPs. The test program
// stands in front of the libraries to see that.

#ifndef TEST_TRANSPORT_CM_CALLS_H_
#define TEST_TRANSPORT_CM_CALLS_H_

#include <cstddef>
#include <infiniband/verbs.h>

// For a QP. Keepalives do not count.
size_t requests_made();

size_t qp_queries_made();

// What the last QP was connected with, and the last type of service, or -1
ibv_ah_attr last_path();
int         last_type_of_service();

// Connections that it has accepted, and not yet destroyed
size_t connections_accepted();

// Call the first before any QP is connected.
void watch_posts();
bool last_request_was_fenced();

#endif
