/* SPDX-License-Identifier: BSD-3-Clause */

/* What xrcinline-run tells Open MPI. */

#ifndef XI_RUN_OMPI_H_
#define XI_RUN_OMPI_H_

/* Have UCX carry a job's messages wherever the ob1 component would have.
 * The command may be NULL. */
void xi_run_ompi_choose_ucx(const char *command, int has_verbs);

/* Have mpirun start every rank through xrcinline-run, with our settings. */
void xi_run_ompi_reach_ranks(void);

/* In such a rank, take those settings, except where it has its own. */
void xi_run_ompi_take_settings(void);

/* Pass one of our options on to the ranks. Returns whether it is given, here or
 * before mpirun. */
int xi_run_ompi_pass_option(const char *name, int is_given);

#endif
