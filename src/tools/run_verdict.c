/* SPDX-License-Identifier: BSD-3-Clause */

#include "run_verdict.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A difference must be beyond both. Loading the plugin takes a few ms. */
#define XI_RUN_LEAST_RATIO   1.01
#define XI_RUN_LEAST_SECONDS 0.01

const char *const xi_run_mode_names[XI_RUN_NUM_MODES] = {
    [XI_RUN_PLAIN]       = "plain",
    [XI_RUN_OFF]         = "off",
    [XI_RUN_ON]          = "xrcinline",
    [XI_RUN_SHARED_HEAP] = "shared-heap"
};

static int xi_run_compare_seconds(const void *first, const void *second)
{
    double difference = *(const double *)first - *(const double *)second;

    return (difference > 0) - (difference < 0);
}

static double xi_run_median(const xi_run_times_t *times, xi_run_mode_t mode)
{
    unsigned count = times->num_rounds;
    double   sorted[XI_RUN_MAX_ROUNDS];

    memcpy(sorted, times->seconds[mode], count * sizeof(*sorted));
    qsort(sorted, count, sizeof(*sorted), xi_run_compare_seconds);
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

/* Student's t for 95% on both sides. Beyond the table, its series is within
 * 0.3%. */
static double xi_run_student(unsigned freedom)
{
    static const double few[] = { 12.706, 4.303, 3.182, 2.776,
                                  2.571,  2.447, 2.365, 2.306 };

    return (freedom <= sizeof(few) / sizeof(*few)) ?
                   few[freedom - 1] :
                   (1.96 + (2.372 / freedom) + (2.823 / freedom / freedom));
}

/* The runs of a round meet the same machine, so it is their ratios that count.
 */
static void xi_run_print_speedup(const xi_run_times_t *times,
                                 xi_run_mode_t mode, xi_run_mode_t control)
{
    const char *verdict = "no difference that these rounds can show";
    unsigned    count   = times->num_rounds, i;
    double      sum = 0, squares = 0, each, mean, margin;

    for (i = 0; i < count; ++i) {
        each = log(times->seconds[control][i] / times->seconds[mode][i]);
        sum += each;
        squares += each * each;
    }

    mean = sum / count;
    printf("  %s over %s: %.2fx", xi_run_mode_names[mode],
           xi_run_mode_names[control], exp(mean));
    if (count > 1) {
        margin = xi_run_student(count - 1) *
                 sqrt(fmax(squares - (sum * mean), 0) / (count - 1) / count);
        printf(" (%.2f to %.2f)", exp(mean - margin), exp(mean + margin));
        if ((fabs(mean) - margin > log(XI_RUN_LEAST_RATIO)) &&
            (fabs(xi_run_median(times, control) - xi_run_median(times, mode)) >
             XI_RUN_LEAST_SECONDS)) {
            verdict = (mean > 0) ? "faster" : "slower";
        }
    }
    printf(": %s\n", verdict);
}

void xi_run_print_verdict(const xi_run_times_t *times)
{
    xi_run_mode_t mode;

    printf("Median times, of %u round%s:\n", times->num_rounds,
           (times->num_rounds == 1) ? "" : "s");
    for (mode = 0; mode < times->num_modes; ++mode) {
        printf("  %-11s %9.3f s\n", xi_run_mode_names[mode],
               xi_run_median(times, mode));
    }

    puts("Speed-ups, with 95% confidence:");
    xi_run_print_speedup(times, XI_RUN_ON, XI_RUN_PLAIN);
    xi_run_print_speedup(times, XI_RUN_ON, XI_RUN_OFF);
    if (times->num_modes > XI_RUN_SHARED_HEAP) {
        xi_run_print_speedup(times, XI_RUN_SHARED_HEAP, XI_RUN_ON);
    }

    if (times->num_senders > 0) {
        printf("xrcinline carried the traffic: %lu of its %lu interfaces sent "
               "some.\n",
               times->num_senders, times->num_reports);
    } else {
        printf("xrcinline carried no traffic%s: 'xrcinline-run xrcinline-info' "
               "may say why.\n",
               (times->num_reports == 0) ? " that the command's output shows" :
                                           "");
    }
}
