/* SPDX-License-Identifier: BSD-3-Clause */

/* Many senders and one receiver, each on a core of its own, and what it costs
 */

#ifndef CONTENTION_WORKLOAD_H_
#define CONTENTION_WORKLOAD_H_

#include "cache.h"
#include "transport.h"

typedef struct {
    const transport_t *transport;

    int      in_steps; /* one message each, until all have arrived */
    size_t   length;
    unsigned num_senders;  /* below CORES_MAX */
    unsigned num_messages; /* to count, after half as many to warm up */
    uint64_t seed;
} workload_t;

typedef struct {
    cache_counts_t cache;

    uint64_t access_errors; /* sends that failed */
    uint64_t polls;         /* tests that left a request pending */
    uint64_t handovers; /* messages that follow another sender's in a FIFO */
    uint64_t ticks;
    uint64_t fewest_received; /* from any one sender */
    uint64_t longest_wait;    /* messages received while one was being sent */
} workload_counts_t;

/* Exits if it cannot run, if a message is out of order, or if none arrives. */
workload_counts_t workload_run(const workload_t *workload);

#endif
