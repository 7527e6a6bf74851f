/* SPDX-License-Identifier: BSD-3-Clause */

/* Which ranks stand out, and what the figures advise. */

#include "summary.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

/* A rank stands out with this many times the mean of the others. */
#define XI_SUMMARY_OUTLIER_FACTOR 4
#define XI_SUMMARY_MIN_RANKS      3

/* Less than this costs a job nothing that it could measure. */
#define XI_SUMMARY_MIN_BYTES   (1 << 20)
#define XI_SUMMARY_MIN_REFUSED 100

#define XI_SUMMARY_COPIED_SHARE  0.25
#define XI_SUMMARY_REFUSED_SHARE 0.01

static __attribute__((format(printf, 4, 5))) void
xi_summary_say(xi_summary_notes_t *notes, const char *name,
               const xi_report_t *rank, const char *format, ...)
{
    xi_summary_note_t *note = &notes->notes[notes->count];
    va_list            args;

    if (notes->count == XI_SUMMARY_MAX_NOTES) {
        ++notes->num_left_out;
        return;
    }

    ++notes->count;
    note->name = name;
    note->rank = rank;
    va_start(args, format);
    vsnprintf(note->text, sizeof(note->text), format, args);
    va_end(args);
}

static void xi_summary_find_outliers(xi_summary_notes_t        *notes,
                                     const xi_summary_device_t *device)
{
    static const struct {
        const char *name, *unit;
        double      least;
    } measures[]   = { { "bytes", "bytes", XI_SUMMARY_MIN_BYTES },
                       { "refused", "sends refused", XI_SUMMARY_MIN_REFUSED },
                       { "fallbacks", "fallbacks", 1 } };
    uint64_t ranks = device->ranks->count,
             idle  = ranks - device->busy_ranks->count;
    uint64_t highest;
    double   others;
    int      i;

    for (i = 0;
         (i < XI_SUMMARY_NUM_MEASURES) && (ranks >= XI_SUMMARY_MIN_RANKS);
         ++i) {
        highest = xi_summary_measure(&device->highest[i], i);
        others  = (double)(xi_summary_measure(&device->sums, i) - highest) /
                 (double)(ranks - 1);
        if (((double)highest >= measures[i].least) &&
            ((double)highest >= XI_SUMMARY_OUTLIER_FACTOR * others)) {
            xi_summary_say(notes, measures[i].name, &device->highest[i],
                           "%s on %s: %" PRIu64
                           ", where the others average %.*f",
                           measures[i].unit, device->sums.device, highest,
                           (others < 10) ? 2 : 0, others);
        }
    }

    if ((idle > 0) && (2 * idle < ranks)) {
        xi_summary_say(notes, "idle", &device->idle,
                       "sent nothing on %s; %" PRIu64 " of its %" PRIu64
                       " ranks did so",
                       device->sums.device, idle, ranks);
    }
}

static void
xi_summary_advise_on_copies(xi_summary_notes_t *advice, const xi_report_t *sums)
{
    double copied = (double)sums->counts[XI_REPORT_KERNEL_BYTES] +
                    (double)sums->counts[XI_REPORT_SERVED_BYTES];
    double all = (double)xi_summary_measure(sums, XI_SUMMARY_BYTES);

    if ((copied < XI_SUMMARY_MIN_BYTES) ||
        (copied < XI_SUMMARY_COPIED_SHARE * all)) {
        return;
    }

    if (sums->counts[XI_REPORT_MAPPED_BYTES] == 0) {
        xi_summary_say(
                advice, "shared_heap", NULL,
                "Try 'xrcinline-run --shared-heap', and time the whole job: "
                "%.0f%% of the bytes within nodes were in buffers that peers "
                "cannot map. If it was on, they are not from malloc(), or it "
                "stepped aside.",
                100 * copied / all);
    } else {
        xi_summary_say(advice, "private_buffers", NULL,
                       "%.0f%% of the bytes within nodes were in buffers that "
                       "peers cannot map. Take those from malloc(), and run "
                       "with --shared-heap.",
                       100 * copied / all);
    }
}

static int xi_summary_lacks_room(const xi_report_t *sums)
{
    uint64_t refused = sums->counts[XI_REPORT_REFUSED];

    return (refused >= XI_SUMMARY_MIN_REFUSED) &&
           ((double)refused >=
            XI_SUMMARY_REFUSED_SHARE * (double)xi_summary_operations(sums));
}

static void xi_summary_advise(xi_summary_t *summary)
{
    xi_summary_notes_t *advice      = &summary->advice;
    int                 has_traffic = 0, has_fallbacks = 0, is_adapter_full = 0;
    const xi_report_t  *sums;
    unsigned            i;

    for (i = 0; i < summary->num_devices; ++i) {
        sums = &summary->devices[i].sums;
        has_traffic |= (xi_summary_operations(sums) > 0);
        has_fallbacks |= (sums->counts[XI_REPORT_FALLBACKS] > 0);
        if (strcmp(sums->mode, "shm") != 0) {
            is_adapter_full |= xi_summary_lacks_room(sums);
            continue;
        }

        xi_summary_advise_on_copies(advice, sums);
        if (xi_summary_lacks_room(sums)) {
            xi_summary_say(
                    advice, "memory_queue", NULL,
                    "Senders often found a queue full. Try "
                    "UCX_XRCINLINE_SHM_LANE_SIZE=64k if a rank has a few "
                    "senders, or UCX_XRCINLINE_SHM_LANES=64 if it has many.");
        }
    }

    if (is_adapter_full) {
        xi_summary_say(advice, "verbs_queue", NULL,
                       "Senders often lacked room or credits on an adapter. "
                       "Try UCX_XRCINLINE_TX_QUEUE_LEN=1024 and "
                       "UCX_XRCINLINE_TX_BUFS=1024, and for messages "
                       "UCX_XRCINLINE_CREDITS=512 and "
                       "UCX_XRCINLINE_RX_QUEUE_LEN=16384.");
    }
    if (has_fallbacks) {
        xi_summary_say(advice, "fallbacks", NULL,
                       "A faster path failed at times. Run with "
                       "UCX_LOG_LEVEL=diag to see why.");
    }
    if (!has_traffic) {
        xi_summary_say(advice, "unused", NULL,
                       "xrcinline carried nothing. 'xrcinline-run "
                       "xrcinline-info' shows which transport a job gets.");
    }
    if (summary->num_unreadable > 0) {
        xi_summary_say(
                advice, "unreadable", NULL,
                "The figures leave out the unreadable lines. Keep each rank's "
                "output in its own file, as 'mpirun --output-filename' does.");
    }
}

void xi_summary_judge(xi_summary_t *summary)
{
    unsigned i;

    for (i = 0; i < summary->num_devices; ++i) {
        xi_summary_find_outliers(&summary->outliers, &summary->devices[i]);
    }
    xi_summary_advise(summary);
}
