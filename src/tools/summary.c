/* SPDX-License-Identifier: BSD-3-Clause */

#include "summary.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    xi_summary_t *summary;
    void         *ranks, *hosts; /* the names seen, as trees of tsearch() */
    int           lacks_memory;
} xi_summary_reader_t;

double xi_summary_sum(const xi_report_t *report, xi_report_count_t first,
                      xi_report_count_t last)
{
    double sum = 0;

    for (; first <= last; ++first) {
        sum += (double)report->counts[first];
    }
    return sum;
}

static int xi_summary_compare_names(const void *left, const void *right)
{
    return strcmp(left, right);
}

static int
xi_summary_is_new(xi_summary_reader_t *reader, void **tree, const char *name)
{
    char *copy;

    if (tfind(name, tree, xi_summary_compare_names) != NULL) {
        return 0;
    }

    copy = strdup(name);
    if ((copy == NULL) ||
        (tsearch(copy, tree, xi_summary_compare_names) == NULL)) {
        free(copy);
        reader->lacks_memory = 1;
    }
    return 1;
}

static void xi_summary_add(xi_summary_t *summary, const xi_report_t *report)
{
    xi_summary_device_t *device = summary->devices;
    uint64_t            *sum;
    int                  i;

    while ((device < summary->devices + summary->num_devices) &&
           (strcmp(device->sums.device, report->device) != 0 ||
            strcmp(device->sums.mode, report->mode) != 0)) {
        ++device;
    }
    if (device == summary->devices + XI_SUMMARY_MAX_DEVICES) {
        summary->is_over_limit = 1;
        return;
    }

    if (device->num_lines++ == 0) {
        ++summary->num_devices;
        memcpy(device->sums.device, report->device, sizeof(report->device));
        memcpy(device->sums.mode, report->mode, sizeof(report->mode));
    }
    for (i = 0; i < XI_REPORT_NUM_COUNTS; ++i) {
        sum = &device->sums.counts[i];
        *sum += (report->counts[i] < ~*sum) ? report->counts[i] : ~*sum;
    }

    device->num_unranked += (report->rank == XI_REPORT_NO_RANK);
    device->num_busy += (xi_summary_bytes(report) > 0);
    if (xi_summary_bytes(report) > xi_summary_bytes(&device->busiest)) {
        device->busiest = *report;
    }
}

static void xi_summary_note(void *arg, const xi_report_t *report)
{
    xi_summary_reader_t *reader  = arg;
    xi_summary_t        *summary = reader->summary;
    char                 rank[24];

    if (report == NULL) {
        ++summary->num_unreadable;
        return;
    }

    snprintf(rank, sizeof(rank), "%" PRIu64, report->rank);
    ++summary->num_lines;
    summary->num_ranks += (report->rank != XI_REPORT_NO_RANK) &&
                          xi_summary_is_new(reader, &reader->ranks, rank);
    summary->num_hosts +=
            xi_summary_is_new(reader, &reader->hosts, report->host);
    xi_summary_add(summary, report);
}

static int xi_summary_busiest_first(const void *left, const void *right)
{
    const xi_report_t *ours = left, *theirs = right;
    double             more = xi_summary_bytes(ours) - xi_summary_bytes(theirs);
    int                order = strcmp(ours->device, theirs->device);

    if (more != 0) {
        return (more > 0) ? -1 : 1;
    }
    return (order != 0) ? order : strcmp(ours->mode, theirs->mode);
}

int xi_summary_read(xi_summary_t *summary, FILE *input)
{
    xi_summary_reader_t reader = { .summary = summary };
    int      ret      = xi_report_read_all(input, xi_summary_note, &reader);
    uint64_t unranked = 0;
    unsigned i;

    /* A process with no rank has a line for each of its devices. */
    for (i = 0; i < summary->num_devices; ++i) {
        if (summary->devices[i].num_unranked > unranked) {
            unranked = summary->devices[i].num_unranked;
        }
    }
    summary->num_ranks += unranked;

    qsort(summary->devices, summary->num_devices, sizeof(summary->devices[0]),
          xi_summary_busiest_first);
    tdestroy(reader.ranks, free);
    tdestroy(reader.hosts, free);
    return reader.lacks_memory ? -1 : ret;
}
