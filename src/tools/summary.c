/* SPDX-License-Identifier: BSD-3-Clause */

#include "summary.h"

#include <stdlib.h>
#include <string.h>

static uint64_t xi_summary_add(uint64_t left, uint64_t right)
{
    return (right > UINT64_MAX - left) ? UINT64_MAX : (left + right);
}

static uint64_t xi_summary_sum(const xi_report_t *report,
                               xi_report_count_t first, xi_report_count_t last)
{
    uint64_t sum = 0;

    for (; first <= last; ++first) {
        sum = xi_summary_add(sum, report->counts[first]);
    }
    return sum;
}

uint64_t xi_summary_operations(const xi_report_t *report)
{
    return xi_summary_sum(report, XI_REPORT_INLINE, XI_REPORT_ZCOPY);
}

uint64_t
xi_summary_measure(const xi_report_t *report, xi_summary_measure_t measure)
{
    return (measure == XI_SUMMARY_BYTES) ?
                   xi_summary_sum(report, XI_REPORT_INLINE_BYTES,
                                  XI_REPORT_ADAPTER_BYTES) :
                   report->counts[(measure == XI_SUMMARY_REFUSED) ?
                                          XI_REPORT_REFUSED :
                                          XI_REPORT_FALLBACKS];
}

static int xi_summary_ranks_have(const xi_summary_ranks_t *ranks, uint64_t rank)
{
    return (rank < XI_SUMMARY_MAX_RANKS) &&
           (ranks->has[rank / 8] & (1U << (rank % 8)));
}

static void xi_summary_ranks_add(xi_summary_ranks_t *ranks, uint64_t rank)
{
    ranks->count += !xi_summary_ranks_have(ranks, rank);
    if (rank < XI_SUMMARY_MAX_RANKS) {
        ranks->has[rank / 8] |= 1U << (rank % 8);
    }
}

/* The table is never more than half full. Its hash is FNV-1a. */
static void xi_summary_note_host(xi_summary_t *summary, const char *host)
{
    const size_t size = sizeof(summary->host_hashes) / sizeof(uint64_t);
    uint64_t     hash = UINT64_C(0xcbf29ce484222325);
    size_t       slot;

    for (; *host != '\0'; ++host) {
        hash = (hash ^ (uint8_t)*host) * UINT64_C(0x100000001b3);
    }
    hash += (hash == 0);

    for (slot = (hash ^ (hash >> 32)) % size; summary->host_hashes[slot] != 0;
         slot = (slot + 1) % size) {
        if (summary->host_hashes[slot] == hash) {
            return;
        }
    }

    if (summary->num_hosts == XI_SUMMARY_MAX_HOSTS) {
        summary->is_over_limit = 1;
    } else {
        summary->host_hashes[slot] = hash;
        ++summary->num_hosts;
    }
}

static xi_summary_device_t *
xi_summary_find_device(xi_summary_t *summary, const xi_report_t *report)
{
    xi_summary_device_t *device = summary->devices;

    for (; device < summary->devices + summary->num_devices; ++device) {
        if (!strcmp(device->sums.device, report->device) &&
            !strcmp(device->sums.mode, report->mode)) {
            return device;
        }
    }

    if ((summary->num_devices == XI_SUMMARY_MAX_DEVICES) ||
        ((device->ranks = calloc(2, sizeof(*device->ranks))) == NULL)) {
        summary->is_over_limit = 1;
        return NULL;
    }

    device->busy_ranks = device->ranks + 1;
    ++summary->num_devices;
    memcpy(device->sums.device, report->device, sizeof(report->device));
    memcpy(device->sums.mode, report->mode, sizeof(report->mode));
    return device;
}

static void
xi_summary_note_device(xi_summary_device_t *device, const xi_report_t *report)
{
    int i;

    ++device->num_lines;
    device->num_unranked += (report->rank == XI_REPORT_NO_RANK);
    for (i = 0; i < XI_REPORT_NUM_COUNTS; ++i) {
        device->sums.counts[i] =
                xi_summary_add(device->sums.counts[i], report->counts[i]);
    }

    for (i = 0; i < XI_SUMMARY_NUM_MEASURES; ++i) {
        if (xi_summary_measure(report, i) >
            xi_summary_measure(&device->highest[i], i)) {
            device->highest[i] = *report;
        }
    }

    xi_summary_ranks_add(device->ranks, report->rank);
    if (xi_summary_operations(report) > 0) {
        xi_summary_ranks_add(device->busy_ranks, report->rank);
        device->has_idle_line &=
                !xi_summary_ranks_have(device->busy_ranks, device->idle.rank);
    } else if (!device->has_idle_line &&
               !xi_summary_ranks_have(device->busy_ranks, report->rank)) {
        device->has_idle_line = 1;
        device->idle          = *report;
    }
}

/* If the rank whose line was kept has turned out to be busy, another one's host
 * is not known. */
static void xi_summary_find_idle(xi_summary_device_t *device)
{
    uint64_t rank = 0;

    if (device->has_idle_line ||
        (device->busy_ranks->count == device->ranks->count)) {
        return;
    }

    while ((rank < XI_SUMMARY_MAX_RANKS) &&
           (!xi_summary_ranks_have(device->ranks, rank) ||
            xi_summary_ranks_have(device->busy_ranks, rank))) {
        ++rank;
    }
    device->idle.rank =
            (rank < XI_SUMMARY_MAX_RANKS) ? rank : XI_REPORT_NO_RANK;
    device->idle.host[0] = '\0';
}

static void xi_summary_note(void *arg, const xi_report_t *report)
{
    xi_summary_t        *summary = arg;
    xi_summary_device_t *device;

    if (report == NULL) {
        ++summary->num_unreadable;
        return;
    }

    ++summary->num_lines;
    if (report->rank < XI_SUMMARY_MAX_RANKS) {
        xi_summary_ranks_add(&summary->ranks, report->rank);
    } else if (report->rank != XI_REPORT_NO_RANK) {
        summary->is_over_limit = 1;
    }
    xi_summary_note_host(summary, report->host);

    device = xi_summary_find_device(summary, report);
    if (device != NULL) {
        xi_summary_note_device(device, report);
    }
}

static int xi_summary_busiest_first(const void *left, const void *right)
{
    const xi_report_t *ours = left, *theirs = right;
    uint64_t           our_bytes = xi_summary_measure(ours, XI_SUMMARY_BYTES);
    uint64_t their_bytes         = xi_summary_measure(theirs, XI_SUMMARY_BYTES);
    int      order               = strcmp(ours->device, theirs->device);

    if (our_bytes != their_bytes) {
        return (our_bytes > their_bytes) ? -1 : 1;
    }
    return (order != 0) ? order : strcmp(ours->mode, theirs->mode);
}

int xi_summary_read(xi_summary_t *summary, FILE *input)
{
    uint64_t unranked = 0;
    unsigned i;

    if (xi_report_read_all(input, xi_summary_note, summary) != 0) {
        return -1;
    }

    /* A process with no rank has a line for each of its devices. */
    for (i = 0; i < summary->num_devices; ++i) {
        if (summary->devices[i].num_unranked > unranked) {
            unranked = summary->devices[i].num_unranked;
        }
        xi_summary_find_idle(&summary->devices[i]);
    }
    summary->num_ranks = summary->ranks.count + unranked;

    qsort(summary->devices, summary->num_devices, sizeof(summary->devices[0]),
          xi_summary_busiest_first);
    return 0;
}
