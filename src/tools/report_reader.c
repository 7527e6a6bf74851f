/* SPDX-License-Identifier: BSD-3-Clause */

#include "report_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <ucs/algorithm/crc.h>
#include <uct/ib/xrcinline/base/report_line.h>

#define XI_REPORT_START_LENGTH (sizeof(UCT_XRCINLINE_REPORT_START) - 1)

/* By this, a line is known that has lost its start. */
#define XI_REPORT_TAIL " shm_bytes="

static const char *const xi_report_keys[XI_REPORT_NUM_COUNTS] = {
    "inline",        "bounce",  "zcopy",        "inline_bytes",
    "bounce_bytes",  "mapped",  "kernel_bytes", "served_bytes",
    "adapter_bytes", "refused", "fallbacks",    "shm_bytes"
};

static int xi_report_take_number(const char *text, uint64_t *number)
{
    errno   = 0;
    *number = strtoull(text, NULL, 10);
    return (text[0] != '\0') && (text[strspn(text, "0123456789")] == '\0') &&
           (errno == 0);
}

static int xi_report_take_name(const char *text, char *name)
{
    const char *next = text;

    while ((*next > ' ') && (*next <= '~')) {
        ++next;
    }
    return (*next == '\0') && (snprintf(name, XI_REPORT_MAX_NAME, "%s", text) <
                               XI_REPORT_MAX_NAME);
}

/* Keys that the summary has no use for are skipped. */
static int xi_report_parse_key(char *word, xi_report_t *report)
{
    const char *key  = strsep(&word, "=");
    char       *name = (strcmp(key, "host") == 0) ? report->host :
                       (strcmp(key, "mode") == 0) ? report->mode :
                                                    NULL;
    int         i;

    if (word == NULL) {
        return 0;
    }
    if (name != NULL) {
        return xi_report_take_name(word, name);
    }
    if (strcmp(key, "rank") == 0) {
        return (strcmp(word, UCT_XRCINLINE_REPORT_NO_RANK) == 0) ||
               xi_report_take_number(word, &report->rank);
    }

    for (i = 0; i < XI_REPORT_NUM_COUNTS; ++i) {
        if (strcmp(key, xi_report_keys[i]) == 0) {
            return xi_report_take_number(word, &report->counts[i]);
        }
    }
    return 1;
}

/* If the line has its ending, and that fits, cut it there. */
static int xi_report_cut_at_ending(char *line)
{
    char *ending = strstr(line, UCT_XRCINLINE_REPORT_ENDING);
    char  expected[sizeof(UCT_XRCINLINE_REPORT_ENDING) +
                  UCT_XRCINLINE_REPORT_CRC_DIGITS];

    if (ending == NULL) {
        return 0;
    }

    snprintf(expected, sizeof(expected), UCT_XRCINLINE_REPORT_ENDING "%0*x",
             UCT_XRCINLINE_REPORT_CRC_DIGITS,
             ucs_crc32(0, line, ending - line));
    if (strncmp(ending, expected, strlen(expected)) != 0) {
        return 0;
    }

    *ending = '\0';
    return 1;
}

static int xi_report_parse(char *line, xi_report_t *report)
{
    char *words = line + XI_REPORT_START_LENGTH;

    *report = (xi_report_t){ .rank = XI_REPORT_NO_RANK };
    if (!xi_report_cut_at_ending(line) ||
        !xi_report_take_name(strsep(&words, " "), report->device)) {
        return 0;
    }

    while (words != NULL) {
        if (!xi_report_parse_key(strsep(&words, " "), report)) {
            return 0;
        }
    }
    return 1;
}

typedef struct {
    char              line[UCT_XRCINLINE_REPORT_MAX];
    size_t            length; /* 0 between report lines */
    uint64_t          num_heads;
    uint64_t          num_tails;
    xi_report_func_t *func;
    void             *arg;
} xi_report_reader_t;

static void xi_report_finish(xi_report_reader_t *reader)
{
    xi_report_t report;

    if (reader->length > 0) {
        reader->line[reader->length] = '\0';
        reader->length               = 0;
        ++reader->num_heads;
        reader->func(reader->arg,
                     xi_report_parse(reader->line, &report) ? &report : NULL);
    }
}

/* Whether this byte ends the word, whose first letter must not come again
 * within it */
static int xi_report_match(const char *word, size_t *matched, int byte)
{
    *matched = (byte == word[*matched]) ? (*matched + 1) : (byte == word[0]);
    return word[*matched] == '\0';
}

int xi_report_read_all(FILE *input, xi_report_func_t *func, void *arg)
{
    static const char  start[]  = UCT_XRCINLINE_REPORT_START;
    xi_report_reader_t reader   = { .func = func, .arg = arg };
    size_t             in_start = 0, in_tail = 0;
    int                byte;

    while ((byte = getc_unlocked(input)) != EOF) {
        /* Without these, UTF-16 reads as ASCII. */
        if (byte == '\0') {
            continue;
        }

        if ((byte == '\n') || (byte == '\r') ||
            (reader.length == sizeof(reader.line) - 1)) {
            xi_report_finish(&reader);
        } else if (reader.length > 0) {
            reader.line[reader.length++] = (char)byte;
        }

        reader.num_tails += xi_report_match(XI_REPORT_TAIL, &in_tail, byte);
        if (xi_report_match(start, &in_start, byte)) {
            xi_report_finish(&reader);
            memcpy(reader.line, start, XI_REPORT_START_LENGTH);
            reader.length = XI_REPORT_START_LENGTH;
        }
    }

    xi_report_finish(&reader);
    for (; reader.num_tails > reader.num_heads; --reader.num_tails) {
        func(arg, NULL);
    }
    return ferror(input) ? -1 : 0;
}
