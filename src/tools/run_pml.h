/* SPDX-License-Identifier: BSD-3-Clause */

/* How xrcinline-run has Open MPI choose UCX. It overrules the site's defaults,
 * and never the user. */

#ifndef XI_RUN_PML_H_
#define XI_RUN_PML_H_

/* UCX_TLS if it names xrcinline, or else NULL */
const char *xi_run_tls_with_xrcinline(void);

/* Have UCX carry a job's messages wherever the ob1 component would have, unless
 * no rank will use xrcinline and the job is no comparison. The command may be
 * NULL. */
void xi_run_choose_pml(const char *command, int has_verbs, int is_comparison);

#endif
