/* SPDX-License-Identifier: BSD-3-Clause */

/* The summary as text, and as JSON. */

#include "json.h"
#include "summary.h"

#include <inttypes.h>
#include <string.h>

/* The text keeps to one screen. */
#define XI_SUMMARY_MAX_ROWS 4

#define XI_SUMMARY_NUM_PATHS \
    (XI_REPORT_ADAPTER_BYTES - XI_REPORT_INLINE_BYTES + 1)

static const char *const xi_summary_paths[XI_SUMMARY_NUM_PATHS] = {
    "inline", "bounce", "mapped", "kernel", "served", "adapter"
};

typedef struct {
    char text[16];
} xi_summary_size_t;

static xi_summary_size_t xi_summary_size(double bytes)
{
    static const char *const units[] = { "B",   "KiB", "MiB", "GiB",
                                         "TiB", "PiB", "EiB" };
    xi_summary_size_t        size;
    size_t                   unit = 0;

    for (; (bytes >= 1000) && (unit + 1 < sizeof(units) / sizeof(*units));
         ++unit) {
        bytes /= 1024;
    }
    snprintf(size.text, sizeof(size.text), "%.*f %s",
             (unit > 0) && (bytes < 100), bytes, units[unit]);
    return size;
}

static void xi_summary_text_share(int width, double part, double whole)
{
    if (part == 0) {
        printf("%*s", width + 1, "-");
    } else if (part < whole / 200) {
        printf("%*s", width + 1, "<1%");
    } else {
        printf("%*.0f%%", width, 100 * part / whole);
    }
}

static void xi_summary_text_devices(const xi_summary_t *summary)
{
    const xi_summary_device_t *device,
            *end = summary->devices + summary->num_devices;
    double all   = 0;
    int    path;

    for (device = summary->devices; device < end; ++device) {
        all += xi_summary_bytes(&device->sums);
    }

    printf("\n%-18s %9s %5s", "device", "bytes", "share");
    for (path = 0; path < XI_SUMMARY_NUM_PATHS; ++path) {
        printf("%*s", (int)strlen(xi_summary_paths[path]) + 1,
               xi_summary_paths[path]);
    }
    putchar('\n');

    for (device = summary->devices;
         (device < end) && (device < summary->devices + XI_SUMMARY_MAX_ROWS);
         ++device) {
        /* A long name has a line of its own, since its end tells ports apart.
         */
        printf((strlen(device->sums.device) > 14) ? "%s\n              " :
                                                    "%-14s",
               device->sums.device);
        printf(" %-3.3s %9s", device->sums.mode,
               xi_summary_size(xi_summary_bytes(&device->sums)).text);
        xi_summary_text_share(5, xi_summary_bytes(&device->sums), all);
        for (path = 0; path < XI_SUMMARY_NUM_PATHS; ++path) {
            xi_summary_text_share(
                    (int)strlen(xi_summary_paths[path]),
                    (double)device->sums.counts[XI_REPORT_INLINE_BYTES + path],
                    xi_summary_bytes(&device->sums));
        }
        putchar('\n');
    }
    if (device < end) {
        printf("and %d more, which --json lists\n", (int)(end - device));
    }
}

static void xi_summary_text_totals(const xi_summary_t *summary)
{
    double   counts[XI_REPORT_NUM_COUNTS] = { 0 };
    unsigned i, count;

    for (i = 0; i < summary->num_devices; ++i) {
        for (count = 0; count < XI_REPORT_NUM_COUNTS; ++count) {
            counts[count] += (double)summary->devices[i].sums.counts[count];
        }
    }

    printf("\noperations: %.0f inline, %.0f bounced, %.0f zero-copy\n",
           counts[XI_REPORT_INLINE], counts[XI_REPORT_BOUNCE],
           counts[XI_REPORT_ZCOPY]);
    printf("refused for lack of room: %.0f; fallbacks: %.0f; shared "
           "memory: %s\n",
           counts[XI_REPORT_REFUSED], counts[XI_REPORT_FALLBACKS],
           xi_summary_size(counts[XI_REPORT_SHM_BYTES]).text);
}

/* With this in place of each end of a line */
static void xi_summary_print_advice(xi_advice_t advice, const char *newline)
{
    const char *next;

    for (next = xi_advice[advice].text; *next != '\0'; ++next) {
        fputs((*next == '\n') ? newline : (char[]){ *next, '\0' }, stdout);
    }
}

void xi_summary_print_text(const xi_summary_t *summary)
{
    unsigned advice = xi_summary_advise(summary), i;

    printf("ranks: %" PRIu64 "; hosts: %" PRIu64 "; report lines: %" PRIu64
           "; unreadable: %" PRIu64 "\n",
           summary->num_ranks, summary->num_hosts, summary->num_lines,
           summary->num_unreadable);
    if (summary->is_over_limit) {
        printf("Only %d devices are counted.\n", XI_SUMMARY_MAX_DEVICES);
    }

    xi_summary_text_devices(summary);
    xi_summary_text_totals(summary);
    puts((advice != 0) ? "\nadvice:" :
                         "\nNothing needs tuning. 'xrcinline-run "
                         "--compare' shows what the job gains.");
    for (i = 0; i < XI_NUM_ADVICE; ++i) {
        if ((advice >> i) & 1) {
            fputs("- ", stdout);
            xi_summary_print_advice(i, "\n  ");
            putchar('\n');
        }
    }
}

static void xi_summary_json_device(const xi_summary_device_t *device)
{
    const uint64_t *counts = device->sums.counts;
    int             path;

    xi_json_string("\n    {\"name\": ", device->sums.device);
    xi_json_string(", \"mode\": ", device->sums.mode);
    printf(", \"lines\": %" PRIu64
           ",\n     \"operations\": {\"inline\": %" PRIu64
           ", \"bounce\": %" PRIu64 ", \"zcopy\": %" PRIu64
           "},\n     \"bytes\": {",
           device->num_lines, counts[XI_REPORT_INLINE],
           counts[XI_REPORT_BOUNCE], counts[XI_REPORT_ZCOPY]);
    for (path = 0; path < XI_SUMMARY_NUM_PATHS; ++path) {
        printf("%s\"%s\": %" PRIu64, (path > 0) ? ", " : "",
               xi_summary_paths[path], counts[XI_REPORT_INLINE_BYTES + path]);
    }
    printf("},\n     \"refused\": %" PRIu64 ", \"fallbacks\": %" PRIu64
           ", \"shm_bytes\": %" PRIu64 "}",
           counts[XI_REPORT_REFUSED], counts[XI_REPORT_FALLBACKS],
           counts[XI_REPORT_SHM_BYTES]);
}

/* The device's busiest rank, if it has 1 MiB and four times the others' mean.
 * Returns whether it does. */
static int
xi_summary_json_outlier(const xi_summary_device_t *device, const char *comma)
{
    const xi_report_t *busiest = &device->busiest;
    double             bytes   = xi_summary_bytes(busiest);

    if ((device->num_busy < 3) || (bytes < (1 << 20)) ||
        (bytes * (double)(device->num_busy - 1) <
         4 * (xi_summary_bytes(&device->sums) - bytes))) {
        return 0;
    }

    printf("%s\n    {\"name\": \"bytes\", \"text\": \"%.0f bytes\"", comma,
           bytes);
    xi_json_string(", \"device\": ", busiest->device);
    xi_json_string(", \"host\": ", busiest->host);
    printf((busiest->rank == XI_REPORT_NO_RANK) ? ", \"rank\": null}" :
                                                  ", \"rank\": %" PRIu64 "}",
           busiest->rank);
    return 1;
}

void xi_summary_print_json(const xi_summary_t *summary)
{
    unsigned    advice = xi_summary_advise(summary), i;
    const char *comma  = "";

    printf("{\n  \"ranks\": %" PRIu64 ",\n  \"hosts\": %" PRIu64
           ",\n  \"lines\": %" PRIu64 ",\n  \"unreadable_lines\": %" PRIu64
           ",\n  \"over_limit\": %s,\n  \"devices\": [",
           summary->num_ranks, summary->num_hosts, summary->num_lines,
           summary->num_unreadable, summary->is_over_limit ? "true" : "false");
    for (i = 0; i < summary->num_devices; ++i) {
        fputs((i > 0) ? "," : "", stdout);
        xi_summary_json_device(&summary->devices[i]);
    }

    fputs("\n  ],\n  \"outliers\": [", stdout);
    for (i = 0; i < summary->num_devices; ++i) {
        comma = xi_summary_json_outlier(&summary->devices[i], comma) ? "," :
                                                                       comma;
    }

    fputs("\n  ],\n  \"advice\": [", stdout);
    for (i = 0; i < XI_NUM_ADVICE; ++i) {
        if ((advice >> i) & 1) {
            printf("\n    {\"name\": \"%s\", \"text\": \"", xi_advice[i].name);
            xi_summary_print_advice(i, " ");
            fputs((advice >> i > 1) ? "\"}," : "\"}", stdout);
        }
    }
    puts("\n  ]\n}");
}
