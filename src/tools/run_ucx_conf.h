/* SPDX-License-Identifier: BSD-3-Clause */

/* Telling a user's own ucx.conf from the site's. */

#ifndef XI_RUN_UCX_CONF_H_
#define XI_RUN_UCX_CONF_H_

/* The plugin adds itself to a UCX_TLS from a file, and keeps one from the
 * environment as it is. So put there the one that the user's own file sets. */
void xi_run_export_own_tls(void);

#endif
