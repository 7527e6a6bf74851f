/* SPDX-License-Identifier: BSD-3-Clause */

/* How xrcinline-run reaches every rank that Open MPI starts. */

#ifndef XI_RUN_OMPI_H_
#define XI_RUN_OMPI_H_

/* Have mpirun start every rank through xrcinline-run, with our settings. */
void xi_run_ompi_reach_ranks(void);

/* In such a rank, take those settings, except where it has its own. */
void xi_run_ompi_take_settings(void);

/* Pass one of our options on to the ranks. Returns whether it is given, here or
 * before mpirun. */
int xi_run_ompi_pass_option(const char *name, int is_given);

#endif
