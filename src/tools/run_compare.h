/* SPDX-License-Identifier: BSD-3-Clause */

/* xrcinline-run --compare: running a command in each mode, in turns. */

#ifndef XI_RUN_COMPARE_H_
#define XI_RUN_COMPARE_H_

#include "run_verdict.h"

#define XI_RUN_DEFAULT_ROUNDS 10

/* Returns only in a child, which is to become the command in that mode. */
xi_run_mode_t xi_run_compare(unsigned rounds, int has_shared_heap);

#endif
