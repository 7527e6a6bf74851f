/* SPDX-License-Identifier: BSD-3-Clause */

/* The counters of an interface, and the line that prints them. */

#ifndef UCT_XRCINLINE_REPORT_H_
#define UCT_XRCINLINE_REPORT_H_

#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    unsigned now;
    unsigned peak;
} uct_xrcinline_gauge_t;

typedef struct {
    uint64_t ops;
    uint64_t bytes;
} uct_xrcinline_tally_t;

/* Each byte is counted once in a job: by its sender, or by the process that
 * copies it. */
typedef struct {
    uct_xrcinline_tally_t inlined;
    uct_xrcinline_tally_t bounced;
    uint64_t              zcopy_ops;
    uint64_t mapped_bytes;  /* copied through a mapping of a peer's memory */
    uint64_t kernel_bytes;  /* by process_vm_readv() and process_vm_writev() */
    uint64_t served_bytes;  /* through the queues, for peers' puts and gets */
    uint64_t adapter_bytes; /* zero-copy, on a verbs device */
    uint64_t refused;       /* sends that found no room */
    uint64_t fallbacks;     /* times that a slower path took over from one that
                               failed */
    uint64_t              shm_bytes; /* as the interface closes */
    uct_xrcinline_gauge_t endpoints;
    uct_xrcinline_gauge_t send_qps;
    uct_xrcinline_gauge_t srqs;
} uct_xrcinline_counters_t;

/* In one store, since a tiny message's stores all wait behind a cache miss. */
static inline void
uct_xrcinline_tally(uct_xrcinline_tally_t *tally, size_t bytes)
{
    typedef uint64_t pair_t __attribute__((vector_size(sizeof(*tally))));
    pair_t           pair;

    memcpy(&pair, tally, sizeof(pair));
    pair += (pair_t){ 1, bytes };
    memcpy(tally, &pair, sizeof(pair));
}

static inline void uct_xrcinline_gauge_up(uct_xrcinline_gauge_t *gauge)
{
    if (++gauge->now > gauge->peak) {
        gauge->peak = gauge->now;
    }
}

static inline void uct_xrcinline_gauge_down(uct_xrcinline_gauge_t *gauge)
{
    --gauge->now;
}

void uct_xrcinline_report(const char *device, const char *mode,
                          size_t                          max_inline,
                          const uct_xrcinline_counters_t *counters);

#endif
