// SPDX-License-Identifier: BSD-3-Clause

// What this process has asked of rdma_cm. The test program stands in front of
// the library to count that.

#ifndef TEST_TRANSPORT_CM_CALLS_H_
#define TEST_TRANSPORT_CM_CALLS_H_

#include <cstddef>

size_t requests_made();

// Connections that it has accepted, and not yet destroyed
size_t connections_accepted();

#endif
