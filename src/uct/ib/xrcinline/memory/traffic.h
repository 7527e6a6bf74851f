/* SPDX-License-Identifier: BSD-3-Clause */

/* Which peers are frequent: those with an eighth of an interface's recent
 * traffic, counted in buffers. Only they get a duplex or have long accesses
 * served, so an all-to-all takes no memory for either. */

#ifndef UCT_XRCINLINE_SHM_TRAFFIC_H_
#define UCT_XRCINLINE_SHM_TRAFFIC_H_

#include <ucs/sys/compiler_def.h>

#include <stdint.h>

#define UCT_XRCINLINE_SHM_EPOCH    512
#define UCT_XRCINLINE_SHM_FREQUENT (UCT_XRCINLINE_SHM_EPOCH / 8)

/* What a long access counts for, however long it is. With more, the order of
 * arrival could make one of 15 equal peers look frequent. */
#define UCT_XRCINLINE_SHM_ACCESS_TRAFFIC 8

/* One peer's. Zeroed memory is a record of nothing. */
typedef struct {
    uint64_t epoch;
    unsigned count;
    uint64_t frequent_until; /* the first epoch in which it is not */
} uct_xrcinline_shm_traffic_t;

/* Add to the peer's count and to the interface's total. Returns whether the
 * peer has just reached its eighth. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_traffic_add(uct_xrcinline_shm_traffic_t *traffic,
                              uint64_t *total, unsigned count)
{
    uint64_t epoch = *total / UCT_XRCINLINE_SHM_EPOCH;

    *total += count;
    traffic->count = count + ((traffic->epoch == epoch) ? traffic->count : 0);
    traffic->epoch = epoch;
    if (traffic->count < UCT_XRCINLINE_SHM_FREQUENT) {
        return 0;
    }

    traffic->count          = 0;
    traffic->frequent_until = epoch + 2;
    return 1;
}

static UCS_F_ALWAYS_INLINE int uct_xrcinline_shm_traffic_is_frequent(
        const uct_xrcinline_shm_traffic_t *traffic, uint64_t total)
{
    return total / UCT_XRCINLINE_SHM_EPOCH < traffic->frequent_until;
}

#endif
