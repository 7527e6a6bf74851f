/* SPDX-License-Identifier: BSD-3-Clause */

/* What mpirun and srun tell a rank about its job. */

#ifndef XI_JOB_H_
#define XI_JOB_H_

/* Whether this process is a rank, and not what will start the ranks */
int xi_job_is_rank(void);

/* Its number, in digits, or NULL */
const char *xi_job_rank(void);

/* Whether this process is the one that speaks for its job: rank 0, or without
 * ranks the first of its process group to ask. It is so only once. */
int xi_job_take_the_word(void);

/* Not if that is unknown */
int xi_job_spans_nodes(void);

/* Whether every rank is sure to have this variable as we have it. NULL asks the
 * same of this node's files. */
int xi_job_shares(const char *variable);

#endif
