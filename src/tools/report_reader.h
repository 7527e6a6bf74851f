/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Finding the report lines in a job's output, whatever stands around them. It
 * holds one line's bytes at a time.
 */

#ifndef XI_REPORT_READER_H_
#define XI_REPORT_READER_H_

#include <stdint.h>
#include <stdio.h>

#define XI_REPORT_MAX_NAME 72
#define XI_REPORT_NO_RANK  UINT64_MAX

typedef enum {
    /* Operations */
    XI_REPORT_INLINE,
    XI_REPORT_BOUNCE,
    XI_REPORT_ZCOPY,

    /* The bytes of each path */
    XI_REPORT_INLINE_BYTES,
    XI_REPORT_BOUNCE_BYTES,
    XI_REPORT_MAPPED_BYTES,
    XI_REPORT_KERNEL_BYTES,
    XI_REPORT_SERVED_BYTES,
    XI_REPORT_ADAPTER_BYTES,

    XI_REPORT_REFUSED,
    XI_REPORT_FALLBACKS,
    XI_REPORT_SHM_BYTES,
    XI_REPORT_NUM_COUNTS
} xi_report_count_t;

/* The names hold only printable ASCII. */
typedef struct {
    char     device[XI_REPORT_MAX_NAME];
    char     mode[XI_REPORT_MAX_NAME];
    char     host[XI_REPORT_MAX_NAME];
    uint64_t rank;
    uint64_t counts[XI_REPORT_NUM_COUNTS];
} xi_report_t;

/* It gets NULL for a line that is cut or damaged. */
typedef void xi_report_func_t(void *arg, const xi_report_t *report);

/* Returns 0, or -1 with errno set. */
int xi_report_read_all(FILE *input, xi_report_func_t *func, void *arg);

#endif
