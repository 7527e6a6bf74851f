/* SPDX-License-Identifier: BSD-3-Clause */

/* What xrcinline-info --summary makes of a job's report lines. Its size is
 * fixed. */

#ifndef XI_SUMMARY_H_
#define XI_SUMMARY_H_

#include "report_reader.h"

/* Past these, "is_over_limit" is set. */
#define XI_SUMMARY_MAX_DEVICES 64
#define XI_SUMMARY_MAX_HOSTS   (1 << 18)
#define XI_SUMMARY_MAX_RANKS   (1 << 25)

#define XI_SUMMARY_MAX_NOTES 6
#define XI_SUMMARY_MAX_TEXT  512

/* What a rank can stand out in */
typedef enum {
    XI_SUMMARY_BYTES,
    XI_SUMMARY_REFUSED,
    XI_SUMMARY_FALLBACKS,
    XI_SUMMARY_NUM_MEASURES
} xi_summary_measure_t;

typedef struct {
    uint64_t count;
    uint8_t  has[XI_SUMMARY_MAX_RANKS / 8];
} xi_summary_ranks_t;

/* A rank has a line for each of its workers. One with no number counts for each
 * line. */
typedef struct {
    xi_report_t         sums; /* with its name and mode */
    uint64_t            num_lines;
    uint64_t            num_unranked;
    xi_summary_ranks_t *ranks;
    xi_summary_ranks_t *busy_ranks;
    xi_report_t         idle; /* of a rank that is not busy, if there is one */
    int                 has_idle_line;
    xi_report_t         highest[XI_SUMMARY_NUM_MEASURES];
} xi_summary_device_t;

typedef struct {
    const char        *name;
    const xi_report_t *rank; /* that it is about, or NULL */
    char               text[XI_SUMMARY_MAX_TEXT];
} xi_summary_note_t;

typedef struct {
    xi_summary_note_t notes[XI_SUMMARY_MAX_NOTES];
    unsigned          count;
    unsigned          num_left_out;
} xi_summary_notes_t;

typedef struct {
    uint64_t            num_lines, num_unreadable;
    uint64_t            num_ranks, num_hosts;
    int                 is_over_limit;
    xi_summary_device_t devices[XI_SUMMARY_MAX_DEVICES];
    unsigned            num_devices;
    xi_summary_notes_t  outliers, advice;

    xi_summary_ranks_t ranks;
    uint64_t           host_hashes[2 * XI_SUMMARY_MAX_HOSTS];
} xi_summary_t;

/* summary.c: give it zeroed memory. Returns 0, or -1 with errno set. */
int xi_summary_read(xi_summary_t *summary, FILE *input);

uint64_t
xi_summary_measure(const xi_report_t *report, xi_summary_measure_t measure);

uint64_t xi_summary_operations(const xi_report_t *report);

/* summary_advice.c: fill in the outliers and the advice. */
void xi_summary_judge(xi_summary_t *summary);

/* summary_print.c */
void xi_summary_print_text(const xi_summary_t *summary);

void xi_summary_print_json(const xi_summary_t *summary);

#endif
