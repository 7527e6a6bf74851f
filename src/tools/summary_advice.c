/* SPDX-License-Identifier: BSD-3-Clause */

/* What a job's figures advise. */

#include "summary.h"

#include <string.h>

/* Less than this costs a job nothing that it could measure. */
#define XI_SUMMARY_MIN_BYTES   (1 << 20)
#define XI_SUMMARY_MIN_REFUSED 100

const struct xi_advice xi_advice[XI_NUM_ADVICE] = {
    { "shared_heap",
      "Try 'xrcinline-run --compare --shared-heap': many bytes were in\n"
      "buffers that peers cannot map. If the option was on, they are not\n"
      "from malloc(), or it stepped aside." },
    { "private_buffers",
      "Many bytes were in buffers that peers cannot map. Take those from\n"
      "malloc(), and run with --shared-heap." },
    { "memory_queue",
      "Senders often found a queue full. Try UCX_XRCINLINE_SHM_LANE_SIZE=64k\n"
      "if a rank has a few senders, or UCX_XRCINLINE_SHM_LANES=64 if it has\n"
      "many." },
    { "verbs_queue",
      "Senders often lacked room or credits on an adapter. Try\n"
      "UCX_XRCINLINE_TX_QUEUE_LEN=1024 and UCX_XRCINLINE_TX_BUFS=1024, and\n"
      "for messages UCX_XRCINLINE_CREDITS=512 and\n"
      "UCX_XRCINLINE_RX_QUEUE_LEN=16384." },
    { "fallbacks",
      "A faster path failed at times. UCX_LOG_LEVEL=diag shows why." },
    { "unused",
      "xrcinline carried nothing. 'xrcinline-run xrcinline-info' shows which\n"
      "transport a job gets." },
    { "unreadable",
      "The figures leave out the unreadable lines. Keep each rank's output in\n"
      "its own file, as 'mpirun --output-filename' does." }
};

/* Buffers that can be mapped are served too, where that is faster. */
static unsigned xi_summary_advise_on_copies(const xi_report_t *sums)
{
    int    has_mapped = (sums->counts[XI_REPORT_MAPPED_BYTES] > 0);
    double copied     = xi_summary_sum(sums, XI_REPORT_KERNEL_BYTES,
                                   has_mapped ? XI_REPORT_KERNEL_BYTES :
                                                    XI_REPORT_SERVED_BYTES);

    return (unsigned)((copied >= XI_SUMMARY_MIN_BYTES) &&
                      (4 * copied >= xi_summary_bytes(sums)))
           << (has_mapped ? XI_ADVICE_PRIVATE_BUFFERS : XI_ADVICE_SHARED_HEAP);
}

unsigned xi_summary_advise(const xi_summary_t *summary)
{
    unsigned advice = (summary->num_unreadable > 0) << XI_ADVICE_UNREADABLE, i;
    double   all    = 0, operations, refused;
    const xi_report_t *sums;
    int                is_memory;

    for (i = 0; i < summary->num_devices; ++i) {
        sums       = &summary->devices[i].sums;
        is_memory  = (strcmp(sums->mode, "shm") == 0);
        refused    = (double)sums->counts[XI_REPORT_REFUSED];
        operations = xi_summary_sum(sums, XI_REPORT_INLINE, XI_REPORT_ZCOPY);
        all += operations;

        advice |= is_memory ? xi_summary_advise_on_copies(sums) : 0;
        advice |=
                ((refused >= XI_SUMMARY_MIN_REFUSED) &&
                 (100 * refused >= operations))
                << (is_memory ? XI_ADVICE_MEMORY_QUEUE : XI_ADVICE_VERBS_QUEUE);
        advice |= (sums->counts[XI_REPORT_FALLBACKS] > 0)
                  << XI_ADVICE_FALLBACKS;
    }
    return advice | ((all == 0) << XI_ADVICE_UNUSED);
}
