/* SPDX-License-Identifier: BSD-3-Clause */

/* What the times of a comparison show. */

#ifndef XI_RUN_VERDICT_H_
#define XI_RUN_VERDICT_H_

#define XI_RUN_MAX_ROUNDS 1000

typedef enum {
    XI_RUN_PLAIN,
    XI_RUN_OFF,
    XI_RUN_ON,
    XI_RUN_SHARED_HEAP,
    XI_RUN_NUM_MODES
} xi_run_mode_t;

extern const char *const xi_run_mode_names[XI_RUN_NUM_MODES];

typedef struct {
    unsigned num_modes;
    unsigned num_rounds; /* that are complete */
    double   seconds[XI_RUN_NUM_MODES][XI_RUN_MAX_ROUNDS];

    /* In the last run over xrcinline */
    unsigned long num_reports;
    unsigned long num_senders; /* those of them that show traffic */
} xi_run_times_t;

/* Needs a round or more. */
void xi_run_print_verdict(const xi_run_times_t *times);

#endif
