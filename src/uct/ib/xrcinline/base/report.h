/* SPDX-License-Identifier: BSD-3-Clause */

/* The counters of an interface, and the line that prints them. */

#ifndef UCT_XRCINLINE_REPORT_H_
#define UCT_XRCINLINE_REPORT_H_

#include <stddef.h>
#include <stdint.h>

typedef struct {
    unsigned now;
    unsigned peak;
} uct_xrcinline_gauge_t;

typedef struct {
    uint64_t inline_ops;
    uint64_t bounce_ops;
    uint64_t zcopy_ops;
    uint64_t mapped_bytes; /* copied through a mapping of a peer's memory */
    uct_xrcinline_gauge_t endpoints;
    uct_xrcinline_gauge_t send_qps;
    uct_xrcinline_gauge_t srqs;
} uct_xrcinline_counters_t;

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
