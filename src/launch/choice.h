/* SPDX-License-Identifier: BSD-3-Clause */

/* Whether UCX's settings leave xrcinline out, and telling the user so. */

#ifndef XI_CHOICE_H_
#define XI_CHOICE_H_

/* Set once the job has been told. Only such names reach Open MPI's other hosts.
 */
#define XI_CHOICE_TOLD "OMPI_MCA_xrcinline_told"

/* Whether a value of UCX_TLS allows the transport, as UCX itself reads it */
int xi_choice_allows_name(const char *tls);

/* Whether it allows the memory device, if "sm" and "shm" include that */
int xi_choice_allows_memory(const char *tls);

/* Whether a list such as UCX_SHM_DEVICES allows this device, or this port */
int xi_choice_allows_device(const char *devices, const char *name);

/* Say that this value leaves xrcinline out, unless another process of the job
 * says so. */
void xi_choice_tell(const char *variable, const char *value);

#endif
