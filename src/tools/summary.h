/* SPDX-License-Identifier: BSD-3-Clause */

/* What xrcinline-info --summary makes of a job's report lines: which paths the
 * bytes took, and what to try. */

#ifndef XI_SUMMARY_H_
#define XI_SUMMARY_H_

#include "report_reader.h"

/* Past this, "is_over_limit" is set. */
#define XI_SUMMARY_MAX_DEVICES 64

typedef enum {
    XI_ADVICE_SHARED_HEAP,
    XI_ADVICE_PRIVATE_BUFFERS,
    XI_ADVICE_MEMORY_QUEUE,
    XI_ADVICE_VERBS_QUEUE,
    XI_ADVICE_FALLBACKS,
    XI_ADVICE_UNUSED,
    XI_ADVICE_UNREADABLE,
    XI_NUM_ADVICE
} xi_advice_t;

/* The text has lines that fit a terminal. */
extern const struct xi_advice {
    const char *name, *text;
} xi_advice[XI_NUM_ADVICE];

typedef struct {
    xi_report_t sums; /* with its name and mode */
    xi_report_t busiest;
    uint64_t    num_lines, num_busy, num_unranked;
} xi_summary_device_t;

typedef struct {
    uint64_t            num_lines, num_unreadable, num_ranks, num_hosts;
    int                 is_over_limit;
    xi_summary_device_t devices[XI_SUMMARY_MAX_DEVICES]; /* busiest first */
    unsigned            num_devices;
} xi_summary_t;

/* summary.c: give it zeroed memory. Returns 0, or -1 with errno set. */
int xi_summary_read(xi_summary_t *summary, FILE *input);

/* The sum of these counts */
double xi_summary_sum(const xi_report_t *report, xi_report_count_t first,
                      xi_report_count_t last);

#define xi_summary_bytes(report) \
    xi_summary_sum(report, XI_REPORT_INLINE_BYTES, XI_REPORT_ADAPTER_BYTES)

/* summary_advice.c: a bit for each xi_advice_t that applies */
unsigned xi_summary_advise(const xi_summary_t *summary);

/* summary_print.c */
void xi_summary_print_text(const xi_summary_t *summary);

void xi_summary_print_json(const xi_summary_t *summary);

#endif
