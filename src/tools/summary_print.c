/* SPDX-License-Identifier: BSD-3-Clause */

/* The summary as text, and as JSON. */

#include "json.h"
#include "summary.h"

#include <inttypes.h>
#include <string.h>

/* The text keeps to one screen. */
#define XI_SUMMARY_WIDTH        80
#define XI_SUMMARY_MAX_ROWS     4
#define XI_SUMMARY_MAX_OUTLIERS 3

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

static double xi_summary_bytes(const xi_summary_device_t *device)
{
    return (double)xi_summary_measure(&device->sums, XI_SUMMARY_BYTES);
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
        all += xi_summary_bytes(device);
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
               xi_summary_size(xi_summary_bytes(device)).text);
        xi_summary_text_share(5, xi_summary_bytes(device), all);
        for (path = 0; path < XI_SUMMARY_NUM_PATHS; ++path) {
            xi_summary_text_share(
                    (int)strlen(xi_summary_paths[path]),
                    (double)device->sums.counts[XI_REPORT_INLINE_BYTES + path],
                    xi_summary_bytes(device));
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

/* An item of a list, broken at spaces */
static void xi_summary_text_item(const char *text)
{
    const size_t room = XI_SUMMARY_WIDTH - strlen("- ");
    const char  *mark = "- ", *space;
    size_t       length;

    for (; *text != '\0'; text += length + (text[length] == ' '), mark = "  ") {
        length = strlen(text);
        if (length > room) {
            space  = memrchr(text, ' ', room + 1);
            length = (space != NULL) ? (size_t)(space - text) : room;
        }
        printf("%s%.*s\n", mark, (int)length, text);
    }
}

static void xi_summary_text_outlier(const xi_summary_note_t *note)
{
    char text[2 * XI_SUMMARY_MAX_TEXT], rank[32] = "a rank";

    if (note->rank->rank != XI_REPORT_NO_RANK) {
        snprintf(rank, sizeof(rank), "rank %" PRIu64, note->rank->rank);
    }
    snprintf(text, sizeof(text), "%s%s%s: %s", rank,
             (note->rank->host[0] == '\0') ? "" : " on ", note->rank->host,
             note->text);
    xi_summary_text_item(text);
}

static void xi_summary_text_outliers(const xi_summary_notes_t *outliers)
{
    unsigned all = outliers->count + outliers->num_left_out, i;

    puts((all > 0) ? "\nstands out:" : "\nNo rank stands out.");
    for (i = 0; (i < all) && (i < XI_SUMMARY_MAX_OUTLIERS); ++i) {
        xi_summary_text_outlier(&outliers->notes[i]);
    }
    if (i < all) {
        printf("and %u more\n", all - i);
    }
}

void xi_summary_print_text(const xi_summary_t *summary)
{
    unsigned i;

    printf("ranks: %" PRIu64 "; hosts: %" PRIu64 "; report lines: %" PRIu64
           "; unreadable: %" PRIu64 "\n",
           summary->num_ranks, summary->num_hosts, summary->num_lines,
           summary->num_unreadable);
    if (summary->is_over_limit) {
        printf("Only %d devices, %d hosts and ranks below %d are counted.\n",
               XI_SUMMARY_MAX_DEVICES, XI_SUMMARY_MAX_HOSTS,
               XI_SUMMARY_MAX_RANKS);
    }

    xi_summary_text_devices(summary);
    xi_summary_text_totals(summary);
    xi_summary_text_outliers(&summary->outliers);
    puts((summary->advice.count > 0) ? "\nadvice:" :
                                       "\nNothing needs tuning. 'xrcinline-run "
                                       "--compare' shows what the job gains.");
    for (i = 0; i < summary->advice.count; ++i) {
        xi_summary_text_item(summary->advice.notes[i].text);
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

static void xi_summary_json_rank(const xi_report_t *report)
{
    xi_json_string(", \"device\": ", report->device);
    xi_json_string(", \"host\": ",
                   (report->host[0] == '\0') ? NULL : report->host);
    if (report->rank == XI_REPORT_NO_RANK) {
        fputs(", \"rank\": null", stdout);
    } else {
        printf(", \"rank\": %" PRIu64, report->rank);
    }
}

static void
xi_summary_json_notes(const char *key, const xi_summary_notes_t *notes)
{
    const xi_summary_note_t *note;

    printf(",\n  \"%s\": [", key);
    for (note = notes->notes; note < notes->notes + notes->count; ++note) {
        xi_json_string((note > notes->notes) ? ",\n    {\"name\": " :
                                               "\n    {\"name\": ",
                       note->name);
        if (note->rank != NULL) {
            xi_summary_json_rank(note->rank);
        }
        xi_json_string(", \"text\": ", note->text);
        putchar('}');
    }
    fputs("\n  ]", stdout);
}

void xi_summary_print_json(const xi_summary_t *summary)
{
    unsigned i;

    printf("{\n  \"ranks\": %" PRIu64 ",\n  \"hosts\": %" PRIu64
           ",\n  \"lines\": %" PRIu64 ",\n  \"unreadable_lines\": %" PRIu64
           ",\n  \"over_limit\": %s,\n  \"devices\": [",
           summary->num_ranks, summary->num_hosts, summary->num_lines,
           summary->num_unreadable, summary->is_over_limit ? "true" : "false");
    for (i = 0; i < summary->num_devices; ++i) {
        fputs((i > 0) ? "," : "", stdout);
        xi_summary_json_device(&summary->devices[i]);
    }
    fputs("\n  ]", stdout);

    xi_summary_json_notes("outliers", &summary->outliers);
    xi_summary_json_notes("advice", &summary->advice);
    puts("\n}");
}
